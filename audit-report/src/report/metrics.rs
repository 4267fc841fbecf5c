//! The report's parts on counters, values, workers, iterators, epochs, tasks and resources.

use super::Bin;
use serde::Serialize;
use std::collections::BTreeMap;

/// A counter, or a dotted prefix of some.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Counter {
    /// Its own count and those of all under it.
    pub count: u64,
    /// The name without its last part.
    pub parent: Option<String>,
    /// Its share of the parent's count.
    pub share: Option<f64>,
}

/// How some numbers are spread. Percentiles are within 1%.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Distribution {
    /// They are durations, in seconds.
    pub is_timing: bool,
    /// How many were finite.
    pub count: u64,
    /// Their sum.
    pub total: f64,
    /// Their mean.
    pub mean: f64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
    /// The median.
    pub p50: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The 99.9th percentile.
    pub p99_9: f64,
    /// How many were NaN, and so are in none of the above.
    pub nan: u64,
    /// The same for infinities.
    pub infinite: u64,
    /// The finite ones.
    pub histogram: Vec<Bin>,
}

/// The threads of one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Worker {
    /// What `set_worker` said, or else the thread's name.
    pub name: String,
    /// Its calls.
    pub calls: u64,
    /// Its items.
    pub items: u64,
    /// The time from its first call to its end.
    pub duration: f64,
    /// The part of that in audited calls.
    pub busy_duration: f64,
    /// Its calls over its duration.
    pub calls_per_second: f64,
    /// Its items over its duration.
    pub items_per_second: f64,
    /// Its CPU time, where the system tells.
    pub cpu_duration: Option<f64>,
    /// The workers whose names differ from its own only in their digits.
    pub pool: String,
    /// Its rate over the mean of its pool: of items, or of calls where nobody counts items.
    pub relative_rate: f64,
    /// Its pool's highest rate over its lowest.
    pub imbalance: f64,
}

/// Which side of an iterator holds the other up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The consumer waits for items.
    ProducerBound,
    /// Items wait for the consumer.
    ConsumerBound,
}

/// The iterators or streams of one name.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Iteration {
    /// How many items they yielded.
    pub items: u64,
    /// Over the time for which they were in use.
    pub items_per_second: f64,
    /// The mean wait for the first item.
    pub time_to_first_item: f64,
    /// The mean wait for a later one.
    pub wait_per_item: f64,
    /// The consumer's mean time between two requests.
    pub consumer_per_item: f64,
    /// The time from one item to the next.
    pub end_to_end: Distribution,
    /// Which side holds the other up.
    pub verdict: Verdict,
    /// The phase with the most time on that side.
    pub dominant_phase: Option<String>,
    /// Self time by phase, where the items come from.
    pub producer_phases: BTreeMap<String, f64>,
    /// Self time by phase, between items on the consuming thread.
    pub consumer_phases: BTreeMap<String, f64>,
    /// Whether more producing threads would help.
    pub more_workers_help: bool,
    /// Whether producing ahead, or further ahead, would help.
    pub prefetch_helps: bool,
    /// What to do.
    pub advice: String,
}

/// One epoch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Epoch {
    /// Counted from 1.
    pub number: u64,
    /// When it began.
    pub timestamp: f64,
    /// How long it took.
    pub duration: f64,
    /// Its duration over the median epoch's.
    pub ratio: f64,
    /// The calls made meanwhile, on all threads.
    pub calls: u64,
    /// The most items that any one function counted meanwhile, or else that an iterator yielded.
    pub items: u64,
    /// Its items over its duration.
    pub items_per_second: f64,
    /// Time by dotted phase, on all threads.
    pub phases: BTreeMap<String, f64>,
}

/// The tasks that have ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Tasks {
    /// How many.
    pub count: u64,
    /// How long they took.
    pub durations: Distribution,
    /// Each phase's median time.
    pub typical: BTreeMap<String, f64>,
    /// Those that took three times the median or more, slowest first.
    pub outliers: Vec<Task>,
    /// The slowest.
    pub slowest: Vec<Task>,
    /// Some at random.
    pub sample: Vec<Task>,
}

/// One task.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Task {
    /// What the program calls it.
    pub id: String,
    /// How long it took.
    pub duration: f64,
    /// Its duration over the median task's.
    pub ratio: f64,
    /// Its phases, by dotted name.
    pub phases: BTreeMap<String, TaskPhase>,
    /// The phase with the most time of its own.
    pub slowest_phase: Option<String>,
    /// The phases that took over 25% of it.
    pub major_phases: Vec<String>,
    /// The phase whose own time exceeds the typical by most.
    pub cause: Option<String>,
    /// The errors that its calls returned, by kind.
    pub errors: BTreeMap<String, u64>,
    /// Its timeouts.
    pub timeouts: u64,
}

/// One phase of one task.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct TaskPhase {
    /// Its time.
    pub duration: f64,
    /// Its share of the task.
    pub share: f64,
    /// Its time over the typical task's, if that has the phase.
    pub ratio: Option<f64>,
}

/// How a function's attempts went.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Outcomes {
    /// Its calls that have ended, retries too.
    pub attempts: u64,
    /// Those that succeeded and were no retry.
    pub first_try_successes: u64,
    /// Those that timed out.
    pub timeouts: u64,
    /// Each kind of error's share of all its errors.
    pub error_shares: BTreeMap<String, f64>,
    /// Retries that succeeded.
    pub retries_succeeded: u64,
    /// Retries that failed.
    pub retries_failed: u64,
    /// The time of all retries.
    pub retry_duration: f64,
    /// The mean retry.
    pub avg_retry_duration: f64,
}

/// What a function's calls allocated, with their callees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Allocations {
    /// How many allocations and reallocations.
    pub count: u64,
    /// Their bytes.
    pub bytes: u64,
    /// The most that one call held at a time.
    pub peak_bytes: u64,
    /// The bytes of its repeats, if it is a multiplier.
    pub wasted_bytes: u64,
}

/// What the process used. What the system does not tell is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Resources {
    /// Resident bytes at the end.
    pub resident_bytes: Option<u64>,
    /// The most that were ever resident.
    pub peak_bytes: Option<u64>,
    /// The CPU time of all threads.
    pub cpu_duration: Option<f64>,
    /// That over the elapsed time: 1 is one core.
    pub cpu_use: Option<f64>,
    /// Each GPU.
    pub gpus: Vec<Gpu>,
    /// Why there is none.
    pub no_gpu: Option<String>,
    /// Readings, in the order of their times.
    pub samples: Vec<Sample>,
}

/// One GPU, as all processes used it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Gpu {
    /// Its model.
    pub name: String,
    /// The mean share of the time for which it was busy.
    pub mean_use: f64,
    /// The most memory that was seen in use.
    pub peak_bytes: u64,
}

/// One reading of the resources.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Sample {
    /// When.
    pub timestamp: f64,
    /// Resident bytes.
    pub resident_bytes: Option<u64>,
    /// CPU use since the last reading: 1 is one core.
    pub cpu_use: Option<f64>,
    /// The same for each worker.
    pub workers: BTreeMap<String, f64>,
    /// Each GPU's use, and its used bytes.
    pub gpus: Vec<(f64, u64)>,
}
