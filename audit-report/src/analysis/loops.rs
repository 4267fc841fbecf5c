//! Three or more direct calls of one function from one call of a parent.

use super::facts::{Facts, arguments_where};
use super::{largest_first, sorted_by};
use crate::parallel::{Job, Prediction, ThreadCosts, WORTH_IT};
use crate::report::Loop;
use crate::units::{digits, duration, ratio};
use audit_runtime::recording::{Mutates, Origin, Variation};

/// The time to move a small item to a thread and its result back.
const HAND_OVER: f64 = 5e-9;
const NOTICEABLE: f64 = 1.02;

pub struct FoundLoop {
    pub function: usize,
    pub paths: Vec<usize>,
    pub entry: Loop,
}

pub fn find(facts: &Facts) -> Vec<FoundLoop> {
    let is_loop = |&id: &usize| {
        let path = facts.path(id);
        let is_iterator = facts.function(path.function).declaration.origin == Origin::Iterator;
        path.runs.loops > 0 && !is_iterator && !path.cut_off && !facts.is_accepted(path.function)
    };
    let call = |&id: &usize| (facts.path(id).function, facts.path(id).parent.map(|parent| facts.path(parent).function));
    let loops = sorted_by((0..facts.recording.paths.len()).filter(is_loop).collect(), |a, b| call(a).cmp(&call(b)));
    let found = loops.chunk_by(|a, b| call(a) == call(b)).map(|paths| {
        let ((function, parent), paths) =
            (call(&paths[0]), largest_first(paths.to_vec(), |&id| time_in_loops(facts, id)));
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
    let call_count = runs().map(|runs| runs.calls_in_loops).sum();
    let mut found = Loop {
        func_name: facts.name(function),
        location: facts.location(function),
        call_path: facts.chain(paths[0]),
        parent: parent.map(|parent| facts.name(parent)),
        consecutive_calls: runs().map(|runs| runs.longest).max().unwrap_or(0),
        call_count,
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
        iterations: product(&nesting).min(call_count),
        nesting,
        parallel_speedup: None,
        parallel_objection: None,
    };
    match rate(facts, function, paths, &found) {
        Ok(speedup) => found.parallel_speedup = Some(speedup),
        Err(objection) => found.parallel_objection = Some(objection),
    }
    found
}

/// The calls that loops within loops would make, if each were always at its longest.
pub fn product(nesting: &[(String, u64)]) -> u64 {
    nesting.iter().fold(1, |product, (_, calls)| product.saturating_mul(*calls))
}

/// The whole run's speed-up with this loop in parallel, or the reason against.
fn rate(facts: &Facts, id: usize, paths: &[usize], found: &Loop) -> Result<f64, String> {
    let (function, cores) = (facts.function(id), facts.recording.run.cores as usize);
    let is_concurrent = |path| facts.upwards(path).any(|id| facts.path(id).concurrent);
    // Where other threads have much of the work, a faster loop need not make a faster run.
    let busy = || facts.recording.metrics.workers.values().map(|worker| crate::units::seconds(worker.busy));
    let beside = busy().sum::<f64>() - busy().fold(0.0, f64::max);
    let is_shared =
        found.total_duration > facts.elapsed || (facts.recording.run.threads > 1 && beside > facts.elapsed / 10.0);
    let objections = [
        (function.declaration.mutates != Mutates::Nothing, "each call takes `&mut`"),
        (function.inputs.results_differ, "its results depend on hidden state"),
        (paths.iter().any(|&path| is_concurrent(path)) || is_shared, "it already runs beside other work"),
        (paths.iter().any(|&path| facts.path(path).waited > 0), "it is async; await the calls together"),
        (cores < 2, "there is one core"),
    ];
    if let Some((_, objection)) = objections.into_iter().find(|objection| objection.0) {
        return Err(objection.to_owned());
    }
    let loops = paths.iter().map(|&path| facts.path(path).runs.loops as f64).sum::<f64>();
    let (items, per_item) = (found.call_count as f64 / loops, ratio(found.total_duration, found.call_count as f64));
    let job = Job {
        items,
        per_item,
        slowest: (function.latency.percentile(1.0 - 0.5 / items) / 1e9).min(items * per_item),
        hand_over: HAND_OVER,
    };
    let workers = cores.min(items as usize).max(1);
    let parallel = Prediction::new(job, ThreadCosts::TYPICAL, workers, workers as f64).time() * loops;
    if ratio(found.total_duration, parallel) < WORTH_IT {
        return Err(format!(
            "at {} a loop, threads would give only {}×",
            duration(items * per_item),
            digits(ratio(found.total_duration, parallel))
        ));
    }
    let speedup = ratio(facts.elapsed, facts.elapsed - found.total_duration + parallel);
    if speedup < NOTICEABLE { Err("it is too little of the run".to_owned()) } else { Ok(speedup) }
}
