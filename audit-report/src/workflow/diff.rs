//! What changed from one run to another.

use crate::analysis::largest_first;
use crate::render::table::Table;
use crate::report::{Finding, FunctionSummary, Kind, Report};
use crate::units::{count, digits, duration, ratio, short};
use serde::Serialize;
use std::collections::{BTreeSet, HashMap};

/// One run of unchanged code differs from the next by up to this share, and by this share of the run.
const DRIFT: f64 = 0.15;
const FLOOR: f64 = 0.01;
/// Work that grows faster than this power of the input is worth a look.
const SUPERLINEAR: f64 = 1.5;

/// The differences between two reports.
#[derive(Debug, Serialize)]
pub struct Diff {
    /// The run as a whole.
    pub total: Change,
    /// The functions that changed by more than noise, or all costly ones if sizes were given.
    pub functions: Vec<Change>,
    /// How many others there are.
    pub unchanged: usize,
    /// Findings of the second run only.
    pub new: Vec<Finding>,
    /// Findings of the first run only.
    pub fixed: Vec<Finding>,
}

/// One function's figures, before and after.
#[derive(Debug, Serialize)]
pub struct Change {
    /// The function.
    pub name: String,
    /// Its calls.
    pub calls: [u64; 2],
    /// Its repeats.
    pub repeats: [u64; 2],
    /// Their time.
    pub wasted: [f64; 2],
    /// Its total time.
    pub time: [f64; 2],
    /// Its time differs by no more than two runs of the same code could.
    pub is_noise: bool,
    /// It stepped aside in that run, so its calls and time there are too low.
    pub is_lower_bound: [bool; 2],
    /// The power of the input's size with which its time grows.
    pub time_growth: Option<f64>,
    /// The same for its calls.
    pub call_growth: Option<f64>,
}

/// The variance of a function's total time, from how its calls' times are spread.
fn variance(function: &FunctionSummary) -> f64 {
    let (bins, calls) = (&function.histogram, function.histogram.iter().map(|bin| bin.count as f64).sum::<f64>());
    let mean = ratio(bins.iter().map(|bin| bin.up_to * bin.count as f64).sum(), calls);
    // Recursive calls lie inside each other, and would count many times over.
    bins.iter()
        .map(|bin| (bin.up_to - mean).powi(2) * bin.count as f64)
        .sum::<f64>()
        .min((function.total_duration * DRIFT).powi(2))
}

impl Diff {
    /// `sizes` are those of the two runs' inputs, if they differ.
    pub fn new(reports: [&Report; 2], sizes: Option<[f64; 2]>) -> Self {
        let elapsed = reports.map(|report| report.summary.elapsed);
        let floor = elapsed[0].max(elapsed[1]) * FLOOR;
        let growth = |[before, after]: [f64; 2]| {
            sizes
                .filter(|_| before > 0.0 && after > 0.0)
                .map(|[small, large]| (after / before).ln() / (large / small).ln())
        };
        let limited = |report: &Report, kinds: &[&str]| -> BTreeSet<String> {
            let limits = report.limits.iter().filter(|limit| kinds.contains(&&*limit.kind));
            limits.flat_map(|limit| limit.functions.clone()).collect()
        };
        let stepped_aside = reports.map(|report| limited(report, &["trivial"]));
        let change = |name: &str, calls: [u64; 2], repeats, wasted, time: [f64; 2], variance: f64| {
            let is_noise =
                (time[1] - time[0]).abs() <= (time[0].max(time[1]) * DRIFT).max(2.0 * variance.sqrt()).max(floor);
            Change {
                name: name.to_owned(),
                calls,
                repeats,
                wasted,
                time,
                is_noise,
                is_lower_bound: stepped_aside.each_ref().map(|names| names.contains(name)),
                time_growth: growth(time),
                call_growth: growth(calls.map(|calls| calls as f64)),
            }
        };
        let multipliers = reports
            .map(|report| report.multipliers.iter().map(|found| (&*found.func_name, found)).collect::<HashMap<_, _>>());
        let names: BTreeSet<_> = reports.iter().flat_map(|report| report.summary.functions.keys()).collect();
        let all = names.iter().map(|&name| {
            let (functions, found) = (
                reports.map(|report| report.summary.functions.get(name)),
                multipliers.each_ref().map(|found| found.get(name.as_str())),
            );
            let (calls, time) = (
                functions.map(|function| function.map_or(0, |it| it.call_count)),
                functions.map(|function| function.map_or(0.0, |it| it.total_duration)),
            );
            let (repeats, wasted) = (
                found.map(|found| found.map_or(0, |it| it.repeat_count)),
                found.map(|found| found.map_or(0.0, |it| it.wasted_duration)),
            );
            change(name, calls, repeats, wasted, time, functions.into_iter().flatten().map(variance).sum())
        });
        // A count that is a lower bound or an estimate differs from run to run by itself.
        let kinds = ["trivial", "partly_compared", "hashing", "inputs_sampled"];
        let inexact: BTreeSet<_> = reports.iter().flat_map(|report| limited(report, &kinds)).collect();
        let differ = |[a, b]: [u64; 2], name: &String| {
            a.abs_diff(b) as f64 > if inexact.contains(name) { a.max(b) as f64 / 2.0 } else { 0.0 }
        };
        let matters = |it: &Change| {
            if sizes.is_some() {
                it.time[0].max(it.time[1]) >= floor
            } else if it.is_lower_bound.contains(&true) {
                it.is_lower_bound.contains(&false) && !it.is_noise
            } else {
                !it.is_noise || differ(it.calls, &it.name) || differ(it.repeats, &it.name)
            }
        };
        let functions = largest_first(all.filter(matters).collect(), |it| (it.time[1] - it.time[0]).abs());
        let repeats = reports.map(|report| report.multipliers.iter().map(|found| found.repeat_count).sum());
        let total = change(
            "(the run)",
            reports.map(|report| report.summary.total_calls),
            repeats,
            reports.map(|report| report.summary.wasted_duration),
            elapsed,
            0.0,
        );
        Self {
            total,
            unchanged: names.len() - functions.len(),
            functions,
            new: only_in(reports[1], reports[0]),
            fixed: only_in(reports[0], reports[1]),
        }
    }

    /// The same for a person, with at most `most` rows in each table.
    pub fn tables(&self, most: usize) -> Vec<Table> {
        let pair =
            |[before, after]: [String; 2]| if before == after { before } else { format!("{before} → {after}") };
        let row = |change: &Change| {
            let verdict = match (change.time_growth, change.time) {
                (Some(power), _) => format!("n^{power:.1}{}", if power >= SUPERLINEAR { " superlinear" } else { "" }),
                _ if change.calls[0] == 0 => "new".to_owned(),
                _ if change.calls[1] == 0 => "gone".to_owned(),
                _ if change.is_lower_bound.contains(&true) => "unknown".to_owned(),
                _ if change.is_noise => "noise".to_owned(),
                (_, [before, after]) if after < before => format!("{}× faster", digits(ratio(before, after))),
                (_, [before, after]) => format!("{}× slower", digits(ratio(after, before))),
            };
            let wasted = if change.repeats == [0, 0] { String::new() } else { pair(change.wasted.map(duration)) };
            let bounded = |figures: [String; 2]| {
                pair([0, 1].map(|run| format!("{}{}", if change.is_lower_bound[run] { "≥" } else { "" }, figures[run])))
            };
            vec![
                short(&change.name).to_owned(),
                bounded(change.calls.map(count)),
                pair(change.repeats.map(count)),
                wasted,
                bounded(change.time.map(duration)),
                verdict,
            ]
        };
        let title = format!("Changes ({} other functions are as they were, or small)", self.unchanged);
        let changes = Table::new(
            &title,
            &["function", "calls", "repeats", "wasted", "time", "change"],
            std::iter::once(&self.total).chain(&self.functions).map(row),
            most,
        );
        let findings = |title, findings: &[Finding]| {
            let rows = findings.iter().map(|found| {
                vec![
                    short(&found.func_name).to_owned(),
                    found.kind.word().to_owned(),
                    duration(found.time_at_stake),
                    found.location.clone(),
                ]
            });
            (!findings.is_empty()).then(|| Table::new(title, &["function", "kind", "at stake", "where"], rows, most))
        };
        [Some(changes), findings("New findings", &self.new), findings("Fixed findings", &self.fixed)]
            .into_iter()
            .flatten()
            .collect()
    }
}

/// Which finding leads a chain, and whether a small one is listed, can change with timing. So one
/// counts only if the other run has nothing of its kind on that function at all.
fn only_in(report: &Report, other: &Report) -> Vec<Finding> {
    let multipliers = other.multipliers.iter().map(|found| (Kind::Multiplier, &found.func_name));
    let suspects = other.suspects.iter().map(|found| (Kind::Suspect, &found.func_name));
    let loops = other
        .nested_loops
        .iter()
        .map(|found| &found.func_name)
        .chain(other.constant_arguments.iter().map(|found| &found.func_name));
    let known: BTreeSet<_> = multipliers
        .chain(suspects)
        .chain(loops.flat_map(|name| [(Kind::Loop, name), (Kind::ConstantArgument, name)]))
        .collect();
    let is_exact = |name: &str| report.multipliers.iter().any(|found| found.func_name == name && found.exact);
    let counts = |found: &&Finding| {
        found.time_at_stake >= report.summary.elapsed * FLOOR
            || (found.kind == Kind::Multiplier && is_exact(found.func_name.as_str()))
    };
    report
        .findings
        .iter()
        .filter(|found| !known.contains(&(found.kind, &found.func_name)))
        .filter(counts)
        .cloned()
        .collect()
}
