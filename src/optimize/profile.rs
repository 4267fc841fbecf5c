//! What `optimize` measured and decided. Times are seconds.

use audit_report::parallel::{Prediction, ThreadCosts};
use serde::Serialize;

/// The reasoning behind a plan. Its `Display` is the plan's explanation.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Profile {
    /// The job.
    pub workload: Workload,
    /// The machine.
    pub system: System,
    /// The short real runs on several threads.
    pub trials: Vec<Trial>,
    /// What to do.
    pub decision: Decision,
    /// The rest of the job on the best number of threads, even if that is no better than one.
    pub prediction: Prediction,
    /// Why it stays serial, each with its figure.
    pub rejections: Vec<String>,
    /// What limits it.
    pub constraints: Vec<String>,
    /// What else to do.
    pub recommendations: Vec<String>,
    /// How long planning took. Most of that is work on the job itself.
    pub planning_time: f64,
}

/// The job.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Workload {
    /// How many items it has, if that is known.
    pub items: Option<usize>,
    /// How many were computed while planning.
    pub samples: usize,
    /// The mean time of one.
    pub time_per_item: f64,
    /// The standard deviation of that over the mean.
    pub spread: f64,
    /// The share of that time on a CPU, where the system tells.
    pub cpu_share: Option<f64>,
    /// The time to hand one item to a thread and its result back.
    pub hand_over: f64,
    /// The bytes of one result, with what resident memory grew by for each.
    pub result_bytes: u64,
    /// How far the first call raised the process's peak memory, where the system tells.
    pub peak_bytes_per_call: Option<u64>,
    /// The time of the whole job on one thread, if its length is known.
    pub serial_time: Option<f64>,
}

/// The machine, within a container's limits.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct System {
    /// Its cores.
    pub physical_cores: usize,
    /// Its hardware threads.
    pub logical_cores: usize,
    /// Its free bytes, where the system tells.
    pub free_memory: Option<u64>,
    /// What its threads cost.
    pub costs: ThreadCosts,
}

/// A short real run on several threads.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Trial {
    /// How many.
    pub workers: usize,
    /// How many threads' worth of work they got done.
    pub scaling: f64,
    /// Two standard errors of that, as a share of it.
    pub error: f64,
}

/// What to do.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Decision {
    /// The most workers that the cores could keep busy.
    pub cpu_limit: usize,
    /// The most that memory has room for, if that is known.
    pub memory_limit: Option<usize>,
    /// How many to use.
    pub workers: usize,
    /// How many items each takes at a time.
    pub chunk_size: usize,
    /// The speed-up with no overhead and no contention.
    pub theoretical_speedup: f64,
    /// The speed-up to expect.
    pub estimated_speedup: f64,
    /// The least and the most to expect.
    pub speedup_range: (f64, f64),
}
