//! One row for each function. Durations are seconds.

use super::table::Table;
use crate::report::Report;
use std::collections::HashMap;

const HEADER: [&str; 12] =
    ["function", "location", "calls", "repeats", "errors", "wasted", "total", "self", "mean", "p50", "p99", "max"];

/// The costliest function comes first.
pub fn render(report: &Report) -> String {
    let repeats: HashMap<_, _> = report
        .multipliers
        .iter()
        .map(|found| (&found.func_name, (found.repeat_count, found.wasted_duration)))
        .collect();
    let functions = crate::analysis::largest_first(report.summary.functions.iter().collect(), |(_, function)| {
        function.total_duration
    });
    let rows = functions.into_iter().map(|(name, it)| {
        let (repeats, wasted) = repeats.get(name).copied().unwrap_or_default();
        let counts = [it.call_count, repeats, it.errors.values().sum()].map(|count| count.to_string());
        let times = [wasted, it.total_duration, it.self_duration, it.avg_duration, it.p50, it.p99, it.max_duration]
            .map(|time| format!("{time:.9}"));
        [name.clone(), it.location.clone()].into_iter().chain(counts).chain(times).collect()
    });
    Table::new("", &HEADER, rows, usize::MAX).csv()
}
