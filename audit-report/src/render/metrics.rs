//! The summary's lines on a pipeline. Each part shows only when it has data.

use super::page::{ADVICE, BOLD, CAUTION, DIM, PLAIN, Page};
use crate::analysis::largest_first;
use crate::report::{Distribution, Report, Task, Verdict};
use crate::units::{bytes, count, counted, digits, duration, listed, percent, ratio, short};

/// A pool whose fastest worker is this much faster than its slowest has one that lags.
const LAGGING: f64 = 1.3;

/// Shows at most `most` rows of each part.
pub fn render(page: &mut Page, report: &Report, most: usize) {
    type Rows = fn(&Report) -> Vec<String>;
    let parts: [(&str, Rows); 8] = [
        ("Iterators", iterators),
        ("Throughput", throughput),
        ("Epochs", epochs),
        ("Tasks", tasks),
        ("Outcomes", outcomes),
        ("Counters", counters),
        ("Values", values),
        ("Allocations", allocations),
    ];
    let parts: Vec<_> =
        parts.into_iter().map(|(heading, rows)| (heading, rows(report))).filter(|(_, rows)| !rows.is_empty()).collect();
    if parts.is_empty() && report.resources.gpus.is_empty() {
        return;
    }
    page.title("PIPELINE METRICS");
    for (heading, rows) in parts {
        page.line(&[(BOLD, heading)]);
        for row in rows.iter().take(most) {
            let text = row.trim_start();
            let (indent, style) =
                (" ".repeat(2 + row.len() - text.len()), if text.starts_with('→') { ADVICE } else { PLAIN });
            page.wrapped(&indent, style, text);
        }
        if rows.len() > most {
            page.line(&[(DIM, &format!("  and {} more in the report", rows.len() - most))]);
        }
    }
    let resources = &report.resources;
    let memory = resources.peak_bytes.map(|peak| format!("{} of memory at most", bytes(peak)));
    let cpu = resources.cpu_use.map(|cores| format!("{} cores in use", digits(cores)));
    let gpus = resources
        .gpus
        .iter()
        .map(|gpu| format!("{} {} busy, with {}", gpu.name, percent(gpu.mean_use), bytes(gpu.peak_bytes)));
    let no_gpu = resources.no_gpu.as_ref().filter(|why| why.contains("NVIDIA")).map(|why| format!("no GPU: {why}"));
    let all: Vec<_> = memory.into_iter().chain(cpu).chain(gpus).chain(no_gpu).collect();
    if !all.is_empty() {
        page.wrapped(
            "Resources: ",
            if resources.gpus.iter().any(|gpu| gpu.mean_use < 0.5) { CAUTION } else { PLAIN },
            &all.join("; "),
        );
    }
}

fn iterators(report: &Report) -> Vec<String> {
    let rows = report.iterators.iter().flat_map(|(name, iterator)| {
        let verdict = if iterator.verdict == Verdict::ProducerBound { "producer-bound" } else { "consumer-bound" };
        let phase = iterator.dominant_phase.as_ref().map(|phase| format!(", mostly in {phase}")).unwrap_or_default();
        let [first, wait, consumer, cycle] = [iterator.time_to_first_item, iterator.wait_per_item, iterator.consumer_per_item, iterator.end_to_end.mean].map(duration);
        let items = counted(iterator.items, "item");
        [format!("{name}: {verdict}{phase}. {items}, the first after {first}, then one each {cycle}: {wait} waiting and {consumer} consuming."), format!("→ {}", iterator.advice)]
    });
    rows.collect()
}

fn throughput(report: &Report) -> Vec<String> {
    let functions = largest_first(
        report.summary.functions.iter().filter(|(_, function)| function.items > 0).collect(),
        |(_, function)| function.total_duration,
    );
    let functions = functions.into_iter().take(3).map(|(name, function)| {
        format!(
            "{}: {}, {} a second while it runs.",
            short(name),
            counted(function.items, "item"),
            digits(function.items_per_second)
        )
    });
    let pools =
        report.workers.chunk_by(|a, b| a.pool == b.pool).filter(|pool| pool.iter().any(|worker| worker.items > 0)).map(
            |pool| {
                let rate = digits(pool.iter().map(|worker| worker.items_per_second).sum());
                let slowest = pool
                    .iter()
                    .min_by(|a, b| a.relative_rate.total_cmp(&b.relative_rate))
                    .filter(|worker| worker.imbalance > LAGGING || worker.items == 0);
                match (pool, slowest) {
                    ([only], _) => format!("{}: {rate} items a second.", only.name),
                    (_, Some(slowest)) => format!(
                        "{} × {}: {rate} items a second. {} lags, at {} of the mean.",
                        pool.len(),
                        pool[0].pool,
                        slowest.name,
                        percent(slowest.relative_rate)
                    ),
                    (_, None) => format!("{} × {}: {rate} items a second, evenly.", pool.len(), pool[0].pool),
                }
            },
        );
    pools.chain(functions).collect()
}

fn epochs(report: &Report) -> Vec<String> {
    let all = &report.epochs;
    let shown =
        all.iter().enumerate().filter(|&(index, _)| index < 3 || index + 2 >= all.len()).map(|(index, epoch)| {
            let rate = if epoch.items > 0 {
                format!(", {} items a second", digits(epoch.items_per_second))
            } else {
                String::new()
            };
            let remark = match index {
                _ if epoch.ratio < 1.2 => String::new(),
                0 => format!(": {}× the median, a warm-up", digits(epoch.ratio)),
                _ => format!(": {}× the median", digits(epoch.ratio)),
            };
            format!("{}: {}{rate}{remark}", epoch.number, duration(epoch.duration))
        });
    shown.collect()
}

fn tasks(report: &Report) -> Vec<String> {
    let tasks = &report.tasks;
    let outlier = |task: &Task| {
        let cause = task.cause.as_ref().and_then(|name| Some((name, task.phases.get(name)?))).map_or(
            "outside its phases".to_owned(),
            |(name, phase)| {
                let against = phase.ratio.map_or("which the typical task does not have".to_owned(), |ratio| {
                    format!("{}× its usual", digits(ratio))
                });
                format!("{} in {name}, {against}", percent(phase.share))
            },
        );
        let met = [(task.errors.values().sum(), "error"), (task.timeouts, "timeout")]
            .into_iter()
            .filter(|met| met.0 > 0)
            .map(|(number, noun)| format!("; {}", counted(number, noun)));
        format!(
            "  {}: {}, {}× the median; {cause}{}.",
            task.id,
            duration(task.duration),
            digits(task.ratio),
            met.collect::<String>()
        )
    };
    let total = format!(
        "{}, median {}, slowest {}. {}.",
        counted(tasks.count, "task"),
        duration(tasks.durations.p50),
        duration(tasks.durations.max),
        counted(tasks.outliers.len() as u64, "outlier")
    );
    (tasks.count > 0).then_some(total).into_iter().chain(tasks.outliers.iter().map(outlier)).collect()
}

fn outcomes(report: &Report) -> Vec<String> {
    // Where every function is instrumented, errors are how parsers and the like find their way.
    let failing = report.summary.functions.iter().filter(|(_, function)| {
        !function.instrumented && (function.outcomes.timeouts > 0 || !function.errors.is_empty())
    });
    let rows = largest_first(failing.collect(), |(_, function)| function.total_duration).into_iter().map(
        |(name, function)| {
            let outcomes = &function.outcomes;
            let at_once = percent(ratio(outcomes.first_try_successes as f64, outcomes.attempts as f64));
            let mut row = format!(
                "{}: {}, {at_once} right at the first try, {}.",
                short(name),
                counted(outcomes.attempts, "attempt"),
                counted(outcomes.timeouts, "timeout")
            );
            let errors = largest_first(function.errors.iter().collect(), |(_, number)| **number as f64).into_iter();
            let errors: Vec<_> = errors
                .map(|(kind, number)| {
                    format!(
                        "{} {} ({})",
                        short(kind),
                        count(*number),
                        percent(*outcomes.error_shares.get(kind).unwrap_or(&0.0))
                    )
                })
                .collect();
            if !errors.is_empty() {
                row += &format!(" Errors: {}.", listed(&errors, 3));
            }
            if function.retries > 0 {
                let (total, mean) = (duration(outcomes.retry_duration), duration(outcomes.avg_retry_duration));
                row += &format!(
                    " Retries: {} succeeded and {} failed, in {total} ({mean} each).",
                    count(outcomes.retries_succeeded),
                    count(outcomes.retries_failed)
                );
            }
            row
        },
    );
    rows.collect()
}

fn counters(report: &Report) -> Vec<String> {
    let all = crate::analysis::sorted_by(report.counters.iter().collect(), |a, b| a.0.split('.').cmp(b.0.split('.')));
    let last_part = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
    let rows = all.into_iter().map(|(name, counter)| {
        let share = counter
            .share
            .zip(counter.parent.as_ref())
            .map(|(share, parent)| format!(" ({:.1}% of {})", share * 100.0, last_part(parent)));
        format!(
            "{}{}: {}{}",
            "  ".repeat(name.matches('.').count().min(6)),
            last_part(name),
            count(counter.count),
            share.unwrap_or_default()
        )
    });
    rows.collect()
}

fn values(report: &Report) -> Vec<String> {
    let row = |(name, value): (&String, &Distribution)| {
        let [mean, min, p50, p99, max] = [value.mean, value.min, value.p50, value.p99, value.max]
            .map(if value.is_timing { duration } else { digits });
        let odd = [(value.nan, "NaN"), (value.infinite, "infinite")]
            .into_iter()
            .filter(|odd| odd.0 > 0)
            .map(|(number, kind)| format!(", and {} {kind}", count(number)));
        format!(
            "{name}: {}, mean {mean}, min {min}, median {p50}, p99 {p99}, max {max}{}",
            counted(value.count, "value"),
            odd.collect::<String>()
        )
    };
    report.values.iter().map(row).collect()
}

fn allocations(report: &Report) -> Vec<String> {
    let allocating =
        report.summary.functions.iter().filter_map(|(name, function)| Some((name, function.allocations?))).collect();
    let rows = largest_first(allocating, |(_, heap)| heap.bytes as f64).into_iter().map(|(name, heap)| {
        let wasted =
            if heap.wasted_bytes > 0 { format!(", {} in repeats", bytes(heap.wasted_bytes)) } else { String::new() };
        format!(
            "{}: {} in {}, at most {} at a time{wasted}",
            short(name),
            bytes(heap.bytes),
            counted(heap.count, "allocation"),
            bytes(heap.peak_bytes)
        )
    });
    rows.collect()
}
