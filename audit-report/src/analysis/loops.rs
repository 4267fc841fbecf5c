//! Three or more direct calls of one function from one call of a parent.

use super::facts::{Facts, arguments_where};
use super::largest_first;
use crate::report::Loop;
use crate::units::ratio;
use audit_runtime::recording::Variation;
use std::collections::BTreeMap;

pub struct FoundLoop {
    pub function: usize,
    pub paths: Vec<usize>,
    pub entry: Loop,
}

pub fn find(facts: &Facts) -> Vec<FoundLoop> {
    let mut groups: BTreeMap<(usize, Option<usize>), Vec<usize>> = BTreeMap::new();
    for (id, path) in facts.recording.paths.iter().enumerate() {
        if path.runs.loops > 0 && !path.cut_off && !facts.is_accepted(path.function) {
            groups.entry((path.function, path.parent.map(|parent| facts.path(parent).function))).or_default().push(id);
        }
    }
    let found = groups.into_iter().map(|((function, parent), paths)| {
        let paths = largest_first(paths, |&id| time_in_loops(facts, id));
        FoundLoop { function, entry: describe(facts, function, parent, &paths), paths }
    });
    largest_first(found.collect(), |found| found.entry.total_duration)
}

pub fn time_in_loops(facts: &Facts, path: usize) -> f64 {
    facts.path_time(path) * ratio(facts.path(path).runs.calls_in_loops as f64, facts.path(path).calls as f64).min(1.0)
}

fn describe(facts: &Facts, function: usize, parent: Option<usize>, paths: &[usize]) -> Loop {
    let runs = || paths.iter().map(|&id| facts.path(id).runs);
    let variations = facts.variations(function, paths);
    let around = facts.upwards(paths[0]).map(|id| facts.path(id)).filter(|path| path.runs.loops > 0);
    let mut nesting: Vec<_> = around.map(|path| (facts.name(path.function), path.runs.longest)).collect();
    nesting.reverse();
    Loop {
        func_name: facts.name(function),
        location: facts.location(function),
        call_path: facts.chain(paths[0]),
        parent: parent.map(|parent| facts.name(parent)),
        consecutive_calls: runs().map(|runs| runs.longest).max().unwrap_or(0),
        call_count: runs().map(|runs| runs.calls_in_loops).sum(),
        total_duration: paths.iter().map(|&id| time_in_loops(facts, id)).sum::<f64>().min(facts.total_time(function)),
        stage: facts.path(paths[0]).stage.clone(),
        // What was only compared weakly may have changed unseen.
        constant_args: arguments_where(&variations, |parts| {
            parts.iter().all(|(part, varied)| {
                part.how.is_proof() && varied.is_some_and(|varied| varied != Variation::WithinRuns)
            })
        }),
        varying_args: arguments_where(&variations, |parts| {
            parts.iter().any(|(_, varied)| *varied == Some(Variation::WithinRuns))
        }),
        iterations: nesting.iter().fold(1, |product: u64, (_, calls)| product.saturating_mul(*calls)),
        nesting,
    }
}
