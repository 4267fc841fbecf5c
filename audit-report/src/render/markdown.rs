//! The summary as Markdown, for an issue or a pull request.

use super::table::Table;
use crate::analysis::largest_first;
use crate::report::Report;
use crate::units::{count, duration};

/// At most `most` rows in each table.
pub fn render(report: &Report, most: usize) -> String {
    let summary = &report.summary;
    let findings = report.findings.iter().map(|found| {
        vec![
            found.func_name.clone(),
            found.kind.word().to_owned(),
            duration(found.time_at_stake),
            found.location.clone(),
            found.detail.clone(),
            found.advice.clone(),
        ]
    });
    let functions =
        largest_first(summary.functions.iter().collect(), |(_, function)| function.total_duration).into_iter();
    let functions = functions.map(|(name, it)| {
        vec![
            name.clone(),
            count(it.call_count),
            duration(it.total_duration),
            duration(it.self_duration),
            duration(it.p50),
            duration(it.p99),
        ]
    });
    let limits = report.limits.iter().map(|limit| vec![limit.kind.clone(), limit.message.clone()]);
    let tables = [
        Some(Table::new(
            "Findings",
            &["function", "kind", "at stake", "where", "what was seen", "what to do"],
            findings,
            most,
        ))
        .filter(|_| !report.findings.is_empty()),
        Some(Table::new("Functions", &["function", "calls", "total", "self", "median", "p99"], functions, most)),
        Some(Table::new("Limits", &["kind", "what it means"], limits, most)).filter(|_| !report.limits.is_empty()),
    ];
    let tables: Vec<_> = tables.iter().flatten().map(Table::markdown).collect();
    format!(
        "## Performance audit\n\n**{} wasted** on repeats in a run of {}, with {} calls.\n\n{}",
        duration(summary.wasted_duration),
        duration(summary.elapsed),
        count(summary.total_calls),
        tables.join("\n")
    )
}
