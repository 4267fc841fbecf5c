//! The part of a recording that is not about repeats: what a pipeline did, and on what.

use crate::histogram::Histogram;
use serde::Serialize;
use std::collections::BTreeMap;

/// Time by phase. A phase is a chain of names with dots between them.
pub type Phases = BTreeMap<String, u64>;

/// How many of the slowest tasks are kept, and how many at random.
pub const KEPT_TASKS: (usize, usize) = (50, 200);

/// Counters, values, workers, iterators, epochs, tasks and resources.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Metrics {
    /// By name.
    pub counters: BTreeMap<String, u64>,
    /// By name.
    pub values: BTreeMap<String, Value>,
    /// By name.
    pub workers: BTreeMap<String, Worker>,
    /// By name.
    pub iterators: BTreeMap<String, Iteration>,
    /// The first and the last ones, in order.
    pub epochs: Vec<Epoch>,
    /// All tasks in sum, and some one by one.
    pub tasks: Tasks,
    /// Memory, CPU and GPU.
    pub resources: Resources,
}

/// The numbers that were observed under one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Value {
    /// They are durations, in seconds.
    pub is_timing: bool,
    /// How many were finite.
    pub count: u64,
    /// Their sum.
    pub total: f64,
    /// How many were NaN.
    pub nan: u64,
    /// How many were infinite.
    pub infinite: u64,
    /// The finite ones.
    pub histogram: Histogram,
}

/// The threads of one name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Worker {
    /// Their calls.
    pub calls: u64,
    /// Their items.
    pub items: u64,
    /// The time from each one's first call to its end.
    pub lifetime: u64,
    /// The part of that in audited calls.
    pub busy: u64,
    /// Their CPU time, where the system tells.
    pub cpu: Option<u64>,
    /// `set_worker` gave the name.
    pub is_declared: bool,
}

/// The iterators or streams of one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Iteration {
    /// How many of them yielded anything.
    pub runs: u64,
    /// What they yielded.
    pub items: u64,
    /// Their waits for their first items, added up.
    pub first_items: u64,
    /// The time from each one's first request to its last.
    pub span: u64,
    /// The time from one item to the next.
    pub cycles: Histogram,
    /// Self time where the items come from.
    pub producer: Phases,
    /// Self time between items on the consuming thread.
    pub consumer: Phases,
    /// Other threads made calls meanwhile, so the items are taken to come from those.
    pub is_threaded: bool,
}

/// One epoch.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Epoch {
    /// Counted from 1.
    pub number: u64,
    /// When it began.
    pub at: u64,
    /// How long it took.
    pub duration: u64,
    /// The calls made meanwhile, on all threads.
    pub calls: u64,
    /// The most items that any one function counted meanwhile, or else that an iterator yielded.
    pub items: u64,
    /// The time of the calls that ended meanwhile.
    pub phases: Phases,
}

/// The tasks that have ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Tasks {
    /// How many.
    pub count: u64,
    /// How long they took.
    pub durations: Histogram,
    /// The slowest.
    pub slowest: Vec<Task>,
    /// Those that drew the lowest lots.
    pub sample: Vec<Task>,
}

/// One task.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Task {
    /// A random number.
    pub lot: u32,
    /// What the program calls it.
    pub id: String,
    /// How long it took.
    pub duration: u64,
    /// Where that went.
    pub phases: Phases,
    /// The errors that its calls returned, by kind.
    pub errors: BTreeMap<String, u64>,
    /// Its timeouts.
    pub timeouts: u64,
}

/// What the process used.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Resources {
    /// Resident bytes at the end, where the system tells.
    pub memory: Option<u64>,
    /// The most that were ever resident.
    pub peak_memory: Option<u64>,
    /// The CPU time of all threads.
    pub cpu: Option<u64>,
    /// The GPUs' names.
    pub gpus: Vec<String>,
    /// Why nothing is known of any GPU.
    pub no_gpu: Option<String>,
    /// Readings, in the order of their times.
    pub samples: Vec<Sample>,
}

/// One reading of the resources.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Sample {
    /// When.
    pub at: u64,
    /// Resident bytes.
    pub memory: Option<u64>,
    /// The process's CPU time so far.
    pub cpu: Option<u64>,
    /// Each worker's CPU time so far.
    pub workers: BTreeMap<String, u64>,
    /// Each GPU's use in percent, and its used bytes.
    pub gpus: Vec<(u32, u64)>,
}

/// What a function's calls allocated, with their callees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Heap {
    /// How many allocations and reallocations.
    pub allocations: u64,
    /// Their bytes.
    pub bytes: u64,
    /// The most that one call held at a time.
    pub peak: u64,
    /// The bytes of calls that were repeats.
    pub in_repeats: u64,
}

/// How soon a function's inputs come back, and what caching them would cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Reuse {
    /// The calls that were followed. Those inside a repeat of the function are not.
    pub calls: u64,
    /// Calls came after those.
    pub is_cut_short: bool,
    /// By the least size of LRU cache that would have had the input: the calls, and their time.
    pub hits: BTreeMap<u64, (u64, u64)>,
    /// The time to hash one call's arguments.
    pub key_time: u64,
    /// The size of one call's arguments.
    pub key: Footprint,
    /// The size of one result.
    pub result: Footprint,
    /// The result is a reference, an `Rc` or an `Arc`, and so free to clone.
    pub result_is_shared: bool,
}

/// How much a value holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Footprint {
    /// Its bytes.
    pub bytes: u64,
    /// The strings and slices that they are in.
    pub blocks: u64,
}

impl std::ops::Add for Footprint {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(other.bytes), blocks: self.blocks.saturating_add(other.blocks) }
    }
}

impl Worker {
    /// Adds another thread of the same name.
    pub fn absorb(&mut self, other: &Self) {
        self.calls += other.calls;
        self.items += other.items;
        self.lifetime += other.lifetime;
        self.busy += other.busy;
        self.cpu = self.cpu.into_iter().chain(other.cpu).reduce(|a, b| a + b);
        self.is_declared |= other.is_declared;
    }
}

impl Value {
    /// Adds the numbers of another thread or process.
    pub fn absorb(&mut self, other: &Self) {
        self.is_timing |= other.is_timing;
        self.count += other.count;
        // JSON has no infinity.
        self.total = (self.total + other.total).clamp(f64::MIN, f64::MAX);
        self.nan += other.nan;
        self.infinite += other.infinite;
        self.histogram.absorb(&other.histogram);
    }
}

impl Iteration {
    /// Adds the iterators of another thread or process.
    pub fn absorb(&mut self, other: Self) {
        self.runs += other.runs;
        self.items += other.items;
        self.first_items += other.first_items;
        self.span += other.span;
        self.cycles.absorb(&other.cycles);
        add_counts(&mut self.producer, other.producer);
        add_counts(&mut self.consumer, other.consumer);
        self.is_threaded |= other.is_threaded;
    }
}

/// Adds each count to the one of its name.
pub fn add_counts(counts: &mut BTreeMap<String, u64>, more: impl IntoIterator<Item = (String, u64)>) {
    for (name, count) in more {
        let sum = counts.entry(name).or_default();
        *sum = sum.saturating_add(count);
    }
}
