//! Time, waste and throughput over many runs.

use crate::render::table::Table;
use crate::report::Report;
use crate::units::{count, digits, duration, ratio};
use serde::Serialize;
use std::time::{Duration, UNIX_EPOCH};

/// One run.
#[derive(Clone, Debug, Serialize)]
pub struct Point {
    /// When it began, in milliseconds since 1970.
    pub started_at: u64,
    /// The executable.
    pub program: String,
    /// It had not ended.
    pub partial: bool,
    /// How long it took.
    pub elapsed: f64,
    /// The time of its repeats.
    pub wasted: f64,
    /// Its calls.
    pub calls: u64,
    /// Its items over its time, or its calls where it counts no items.
    pub throughput: f64,
    /// Whether that is of items.
    pub counts_items: bool,
}

impl From<&Report> for Point {
    fn from(report: &Report) -> Self {
        let (summary, by_workers) = (&report.summary, report.workers.iter().map(|worker| worker.items).sum::<u64>());
        let items = summary
            .functions
            .values()
            .map(|function| function.items)
            .max()
            .filter(|&items| items > 0)
            .unwrap_or(by_workers);
        Self {
            started_at: report.run.started_at,
            program: report.run.program.clone(),
            partial: report.partial,
            elapsed: summary.elapsed,
            wasted: summary.wasted_duration,
            calls: summary.total_calls,
            throughput: ratio(if items > 0 { items } else { summary.total_calls } as f64, summary.elapsed),
            counts_items: items > 0,
        }
    }
}

/// One row for each run, with a bar whose dark part is the waste.
pub fn table(points: &[Point]) -> Table {
    const BAR: f64 = 20.0;
    let longest = points.iter().map(|point| point.elapsed).fold(0.0, f64::max);
    let row = |point: &Point| {
        let [all, wasted] =
            [point.elapsed, point.wasted.min(point.elapsed)].map(|time| (ratio(time, longest) * BAR).round() as usize);
        vec![
            audit_runtime::host::timestamp(UNIX_EPOCH + Duration::from_millis(point.started_at.min(1 << 47))),
            point.program.clone() + if point.partial { " (partial)" } else { "" },
            duration(point.elapsed),
            duration(point.wasted),
            count(point.calls),
            format!("{} {}/s", digits(point.throughput), if point.counts_items { "items" } else { "calls" }),
            "█".repeat(wasted) + &"░".repeat(all.saturating_sub(wasted)),
        ]
    };
    Table::new(
        "Runs, oldest first",
        &["started", "program", "time", "wasted", "calls", "throughput", "█ wasted, ░ the rest"],
        points.iter().map(row),
        usize::MAX,
    )
}
