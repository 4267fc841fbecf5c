//! The reasons for a plan, and its explanation.

use super::profile::Profile;
use audit_report::units::{bytes, count, digits, duration, percent};
use std::fmt;

/// Items whose times spread more than this are uneven.
const UNEVEN: f64 = 0.5;
/// Threads that get less than this share of their number done hold each other up.
const CONTENDED: f64 = 0.75;

/// `speedup` is what the best number of threads would give, and `held` how many items were at hand.
#[inline]
pub fn give_reasons(profile: &mut Profile, speedup: f64, has_panicked: bool, held: usize) {
    let Profile { workload, system, trials, decision, prediction, .. } = &*profile;
    let (per_item, is_serial) = (duration(workload.time_per_item), decision.workers == 1);
    let contention = trials.iter().find(|trial| trial.scaling < trial.workers as f64 * CONTENDED);
    let contention = contention.map(|trial| {
        format!(
            "Contention: {} threads did the work of only {}. A lock or memory bandwidth holds them up.",
            trial.workers,
            digits(trial.scaling)
        )
    });
    let is_tiny = workload.hand_over > workload.time_per_item / 4.0;
    let results = workload
        .items
        .map(|items| (items as u64).saturating_mul(workload.result_bytes))
        .zip(system.free_memory)
        .filter(|(needed, free)| *needed > free / 2);
    let only_if = |reasons: Vec<(bool, String)>| {
        reasons.into_iter().filter(|reason| reason.0).map(|reason| reason.1).collect::<Vec<_>>()
    };

    let left = workload.items.map(|items| items - workload.samples);
    let mut rejections = only_if(vec![
        (has_panicked, format!("The function panicked within the first {} samples.", workload.samples)),
        (
            left.is_some_and(|left| left < 2) && !has_panicked,
            format!(
                "Too few items: {} in all, and {} left after sampling.",
                workload.items.unwrap_or(0),
                left.unwrap_or(0)
            ),
        ),
        (decision.cpu_limit == 1, "There is 1 core, and the work needs it.".to_owned()),
        (
            decision.memory_limit == Some(1),
            format!("Memory has room for 1 call of {}.", bytes(workload.peak_bytes_per_call.unwrap_or(0))),
        ),
        (
            is_tiny && held > 1,
            format!("An item takes {per_item}, and handing it over {}.", duration(workload.hand_over)),
        ),
        (contention.is_some(), contention.clone().unwrap_or_default()),
    ]);
    if rejections.is_empty() {
        let job = workload.serial_time.map(|time| format!(" of a job of {}", duration(time))).unwrap_or_default();
        rejections.push(format!(
            "Threads would give only {}×: they and this planning cost {}{job}.",
            digits(speedup),
            duration(prediction.overhead() + profile.planning_time)
        ));
    }
    let constraints = only_if(vec![
        (
            results.is_some(),
            results
                .map(|(needed, free)| format!("The results need {}, and {} is free.", bytes(needed), bytes(free)))
                .unwrap_or_default(),
        ),
        (workload.items.is_none(), "The length is unknown, so the job is taken to be long.".to_owned()),
        (
            workload.items.is_none_or(|items| items > held),
            format!("The samples are from the first {} items.", count(held as u64)),
        ),
        (contention.is_some(), contention.clone().unwrap_or_default()),
        (
            workload.spread > UNEVEN,
            format!("The items are uneven: their times spread by {}.", percent(workload.spread)),
        ),
        (
            decision.workers > system.logical_cores,
            format!(
                "The work mostly waits ({} on a CPU), so more workers than cores win.",
                percent(workload.cpu_share.unwrap_or(0.0))
            ),
        ),
    ]);
    let line = format!(
        "rayon::ThreadPoolBuilder::new().num_threads({}).build()?.install(|| data.into_par_iter().with_min_len({}).map(f).collect::<Vec<_>>())",
        decision.workers, decision.chunk_size
    );
    let recommendations = only_if(vec![
        (is_serial, "Stay serial: data.into_iter().map(f).collect::<Vec<_>>()".to_owned()),
        (!is_serial, format!("Call `run()`, or use: {line}")),
        (
            results.is_some(),
            "Stream the results: iterate over the plan, or use `for_each` in place of `map` and `collect`.".to_owned(),
        ),
        (
            is_tiny && held > 1000,
            "Batch the items, so that nothing is handed over for each: data.par_chunks(10_000).map(…)".to_owned(),
        ),
        (contention.is_some(), "Hold locks for less of each item, or touch less memory, and plan again.".to_owned()),
        (
            workload.spread > UNEVEN && !is_serial,
            format!(
                "Keep the chunks small, with .with_max_len({}), and put the costliest items first.",
                decision.chunk_size
            ),
        ),
    ]);
    (profile.rejections, profile.constraints, profile.recommendations) =
        (if is_serial { rejections } else { Vec::new() }, constraints, recommendations);
}

impl fmt::Display for Profile {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, system, decision, prediction, .. } = self;
        let known = |text: Option<String>| text.unwrap_or_else(|| "unknown".to_owned());
        let row = |label: &str, value: String| format!("{label:<24}{value}");
        let [start, hand_over, dispatch] = prediction.overhead_shares();
        let overhead = |time, share| format!("{} ({share}% of the overhead)", duration(time));
        let trials = self.trials.iter().map(|trial| {
            row("measured scaling", format!("{} threads do the work of {}", trial.workers, digits(trial.scaling)))
        });
        let sections = [
            (
                "Workload",
                vec![
                    row(
                        "time per item",
                        format!("{} ± {}", duration(workload.time_per_item), percent(workload.spread)),
                    ),
                    row("hand-over per item", duration(workload.hand_over)),
                    row("result size", bytes(workload.result_bytes)),
                    row("peak memory per call", known(workload.peak_bytes_per_call.map(bytes))),
                    row("items", known(workload.items.map(|items| count(items as u64)))),
                    row("samples", format!("{}, in {}", count(workload.samples as u64), duration(self.planning_time))),
                    row("estimated serial time", known(workload.serial_time.map(duration))),
                ],
            ),
            (
                "System",
                vec![
                    row("cores", format!("{} physical, {} logical", system.physical_cores, system.logical_cores)),
                    row("free memory", known(system.free_memory.map(bytes))),
                    row("thread start", duration(system.costs.thread_start)),
                    row("dispatch per chunk", duration(system.costs.dispatch)),
                ],
            ),
            (
                "Decision",
                vec![
                    row("limit from CPU", decision.cpu_limit.to_string()),
                    row("limit from memory", known(decision.memory_limit.map(|limit| count(limit as u64)))),
                    row("workers", decision.workers.to_string()),
                    row(
                        "chunk size",
                        format!(
                            "{}, for chunks of {}",
                            count(decision.chunk_size as u64),
                            duration(prediction.chunk_target)
                        ),
                    ),
                ],
            ),
            (
                "Prediction",
                trials
                    .chain([
                        row("theoretical speed-up", format!("{}×", digits(decision.theoretical_speedup))),
                        row(
                            "estimated speed-up",
                            format!(
                                "{}× ({} to {})",
                                digits(decision.estimated_speedup),
                                digits(decision.speedup_range.0),
                                digits(decision.speedup_range.1)
                            ),
                        ),
                        row("efficiency", percent(decision.estimated_speedup / decision.workers as f64)),
                        row("in parallel: compute", duration(prediction.compute)),
                        row("  start", overhead(prediction.start, start)),
                        row("  hand-over", overhead(prediction.hand_over, hand_over)),
                        row("  dispatch", overhead(prediction.dispatch, dispatch)),
                    ])
                    .collect(),
            ),
            ("Rejection reasons", self.rejections.clone()),
            ("Active constraints", self.constraints.clone()),
            ("Recommendations", self.recommendations.clone()),
        ];
        for (number, (heading, lines)) in (1..).zip(sections) {
            writeln!(
                f,
                "{number}. {heading}\n   {}",
                if lines.is_empty() { "None.".to_owned() } else { lines.join("\n   ") }
            )?;
        }
        Ok(())
    }
}
