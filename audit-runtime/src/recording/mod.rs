//! What a run leaves behind: plain, versioned data from which every report is made.
//!
//! Times are nanoseconds. Functions and paths refer to each other by index.

mod metrics;

pub use metrics::*;

use crate::histogram::Histogram;
use serde::Serialize;
use std::collections::{BTreeMap, BinaryHeap};

/// The version of the recording and report formats.
pub const FORMAT_VERSION: u32 = 1;

/// Everything that was collected.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Recording {
    /// See [`FORMAT_VERSION`].
    pub format_version: u32,
    /// The process, or the processes of a merged recording.
    pub run: Run,
    /// Each function that was called.
    pub functions: Vec<Function>,
    /// Each call path. A parent comes before its children.
    pub paths: Vec<Path>,
    /// The first checkpoints.
    pub checkpoints: Vec<Checkpoint>,
    /// All that is not about calls.
    pub metrics: Metrics,
    /// What was capped for the run as a whole.
    pub limits: Vec<Limit>,
}

/// The process that was recorded.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Run {
    /// The executable's file name.
    pub program: String,
    /// When recording began, in milliseconds since 1970.
    pub started_at: u64,
    /// How long it had run.
    pub elapsed: u64,
    /// How many processes the recording holds.
    pub processes: u64,
    /// The most threads that made calls at one time.
    pub threads: u64,
    /// The cores that the process could use.
    pub cores: u64,
    /// The process was still running, or it aborted.
    pub partial: bool,
    /// Equal for two recordings when their fingerprints can be compared.
    /// 0 for a merge of processes with different keys.
    pub key_id: u64,
}

/// How a value was compared, from the most trusted way to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub enum How {
    /// By content, through `Fingerprint`.
    #[default]
    Fingerprint,
    /// By content, through `AsRef<str | [u8] | Path>`.
    AsRef,
    /// By what its `Hash` reads.
    Hash,
    /// By what its `Serialize` writes.
    Serialize,
    /// By the start of its `Debug` text.
    Debug,
    /// By where it lies in memory.
    Address,
    /// In part: it holds a lock or cell that could not be opened.
    Locked,
    /// Not at all, or only in part: it offers no way.
    Unread,
    /// Not at all: it is nested too deeply.
    TooDeep,
    /// Not at all: it is too large.
    TooLarge,
    /// Not at all: reading it panicked, or the thread was already panicking.
    Panicked,
    /// Not at all: the `opaque` option says so.
    Opaque,
}

impl How {
    pub(crate) const ALL: [Self; 12] = [
        Self::Fingerprint,
        Self::AsRef,
        Self::Hash,
        Self::Serialize,
        Self::Debug,
        Self::Address,
        Self::Locked,
        Self::Unread,
        Self::TooDeep,
        Self::TooLarge,
        Self::Panicked,
        Self::Opaque,
    ];

    /// Whether equal fingerprints mean equal values.
    #[inline]
    pub fn is_proof(self) -> bool {
        self < Self::Debug
    }
}

/// What kind of thing was timed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// A function with the attribute.
    #[default]
    Attribute,
    /// A function that `cargo audited` instrumented.
    Instrumented,
    /// A `section!`.
    Section,
    /// A call that `track_call` reported.
    Tracked,
    /// The requests for an audited iterator's items.
    Iterator,
}

/// Whether a function takes `&mut`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub enum Mutates {
    /// It does not.
    #[default]
    Nothing,
    /// Only in arguments that are no part of its input.
    Skipped,
    /// It does.
    Input,
}

/// What the source says of a function.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Declaration {
    /// Its path as the compiler spells it. Empty where there is only a `name`.
    pub path: String,
    /// The name that the user gave it.
    pub name: Option<String>,
    /// Its source file.
    pub file: String,
    /// Its line there.
    pub line: u32,
    /// What kind of thing it is.
    pub origin: Origin,
    /// Why its findings are intended.
    pub accept: Option<String>,
    /// Whether it takes `&mut`.
    pub mutates: Mutates,
    /// Uninstrumented dependencies that it seems to call.
    pub uses: Vec<String>,
}

/// One function, over all its call paths.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Function {
    /// What the source says of it.
    pub declaration: Declaration,
    /// Its arguments, or their fields.
    pub parts: Vec<Part>,
    /// How its results were compared, if any was looked at.
    pub result: Option<How>,
    /// It returns `()` or `Ok(())`.
    pub returns_nothing: bool,
    /// What its inputs were.
    pub inputs: Inputs,
    /// How long its calls took.
    pub latency: Histogram,
    /// How its calls ended.
    pub outcomes: Outcomes,
    /// What its calls said they dealt with.
    pub items: u64,
    /// What its calls allocated.
    pub heap: Heap,
    /// How soon its inputs come back.
    pub reuse: Reuse,
    /// Calls that are in no path, because memory ran out.
    pub untraced_calls: u64,
    /// It proved trivial, and some of its calls were not even counted.
    pub stepped_aside: bool,
    /// Its first calls.
    pub first_calls: Vec<Call>,
}

/// An argument, or one field of one.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Part {
    /// The argument's name.
    pub argument: String,
    /// The field's name.
    pub field: Option<String>,
    /// The weakest way in which it was ever compared.
    pub how: How,
    /// The most work that hashing it took, in units of about a byte; 0 for a scalar.
    pub work: u64,
}

/// How a function's calls ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Outcomes {
    /// `Err` results by type and variant.
    pub errors: BTreeMap<String, u64>,
    /// Calls that panicked.
    pub panics: u64,
    /// Futures that were dropped before they finished.
    pub cancelled: u64,
    /// Calls that were still open.
    pub unfinished: u64,
    /// Calls that said `cache_hit`.
    pub cache_hits: u64,
    /// Calls that said `cache_miss`.
    pub cache_misses: u64,
    /// Calls whose input had so far only failed.
    pub retries: u64,
    /// Those of them that succeeded.
    pub retries_succeeded: u64,
    /// The time of all retries.
    pub retry_time: u64,
    /// Calls that timed out.
    pub timeouts: u64,
    /// Those of them that returned no error, and so are counted nowhere else.
    pub silent_timeouts: u64,
}

/// What is known of a function's inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Inputs {
    /// How many different ones there were.
    pub distinct: u64,
    /// The most repeated ones.
    pub top: Vec<Input>,
    /// Under a shared key: the inputs with the least fingerprints, by which processes are compared.
    pub sample: Vec<SampledInput>,
    /// One input in this many was tracked, by the end. 0 and 1 mean all.
    pub one_in: u64,
    /// Calls that were not compared, to save hashing.
    pub skipped_calls: u64,
    /// The estimated repeats among the calls that were not tracked or compared.
    pub unseen_repeats: u64,
    /// The same for calls that only look repeated.
    pub unseen_lookalikes: u64,
    /// The variance of `unseen_repeats`.
    pub variance: u64,
    /// Two calls with one input were seen to give equal results.
    pub results_agree: bool,
    /// One input, compared by content, gave different results.
    pub results_differ: bool,
    /// One input, compared weakly, gave different results.
    pub lookalike_results_differ: bool,
}

/// One input.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Input {
    /// Its keyed fingerprint.
    pub fingerprint: u64,
    /// Its calls, less retries and cache hits.
    pub calls: u64,
    /// The arguments that `show` names.
    pub shown: Option<String>,
}

/// The most inputs in [`Inputs::top`].
pub const TOP_INPUTS: usize = 10;
/// The most inputs in [`Inputs::sample`]. If it has this many, there may have been more.
pub const SAMPLE_SIZE: usize = 1024;

/// An input that succeeded, outside any scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct SampledInput {
    /// Its keyed fingerprint.
    pub fingerprint: u64,
    /// A keyed fingerprint of its result, or 0 if that is unknown.
    pub result: u64,
    /// Its calls.
    pub calls: u64,
    /// The processes that had it, with this result.
    pub processes: u64,
}

/// An input's size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Dims {
    /// The outer length.
    pub rows: u64,
    /// The inner length, if it has one.
    pub cols: Option<u64>,
}

/// One call.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Call {
    /// When it began, from the start of the run.
    pub at: u64,
    /// How long it took.
    pub duration: u64,
    /// When it ended.
    pub end: u64,
    /// The thread on which it ended, counted from 1.
    pub thread: u64,
    /// Its stage.
    pub stage: Option<String>,
    /// Its input's size.
    pub dims: Option<Dims>,
    /// What it said of its cache.
    pub cache_hit: Option<bool>,
    /// Its input's keyed fingerprint.
    pub fingerprint: Option<u64>,
    /// It repeated an earlier call.
    pub repeat: bool,
}

/// The calls of one function from one chain of callers.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Path {
    /// The caller's path.
    pub parent: Option<usize>,
    /// The function.
    pub function: usize,
    /// Its own stage or the one that it inherits.
    pub stage: Option<String>,
    /// For a recursive call, the enclosing path under which its own callees are recorded.
    pub folds_into: Option<usize>,
    /// Its real callers are unknown, because there were too many paths.
    pub cut_off: bool,
    /// When it was first called.
    pub first_at: u64,
    /// How often it was called.
    pub calls: u64,
    /// The sum of the calls' wall times.
    pub time: u64,
    /// The same, less calls inside another call of the function.
    pub outer_time: u64,
    /// The part of `outer_time` that futures spent suspended.
    pub waited: u64,
    /// Only some calls were timed.
    pub sampled: bool,
    /// Its calls can overlap in time: they were handed a context, or suspended.
    pub concurrent: bool,
    /// Its calls in a row from one call of the parent.
    pub runs: Runs,
    /// How each of the function's `parts` behaved here.
    pub parts: Vec<Variation>,
    /// Its repeats, by what enclosed them.
    pub shares: Vec<Share>,
}

/// A run is the calls that one call of a parent makes of one function. Three or more are a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Runs {
    /// The longest.
    pub longest: u64,
    /// How many were loops.
    pub loops: u64,
    /// The calls in those loops.
    pub calls_in_loops: u64,
}

/// How one part of the input changed on one path.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub enum Variation {
    /// Never: this is its keyed fingerprint.
    Never(u64),
    /// Only from one run to the next.
    BetweenRuns,
    /// Within a run.
    WithinRuns,
}

impl Variation {
    /// The variation of two sets of calls taken together.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::WithinRuns, _) | (_, Self::WithinRuns) => Self::WithinRuns,
            _ if self == other => self,
            _ => Self::BetweenRuns,
        }
    }
}

/// What a call is, apart from a first call with its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// Its input equals an earlier one by content.
    Repeat,
    /// Its input looks like an earlier one, without proof.
    Lookalike,
    /// Its input was not tracked or not compared.
    Unseen,
}

/// Calls of one class on one path, inside the same enclosing repeats.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Share {
    /// What the calls are.
    pub class: Class,
    /// The outermost functions whose repeats or lookalikes were open around them.
    pub inside: Vec<(Class, usize)>,
    /// How many there were.
    pub calls: u64,
    /// Their wall time, less those inside another such call of the function.
    pub time: u64,
    /// The part of `time` spent suspended.
    pub waited: u64,
}

/// A marker that the program set.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Checkpoint {
    /// When, from the start of the run.
    pub at: u64,
    /// Its name.
    pub name: String,
    /// Its pairs, as the log shows them.
    pub details: String,
}

/// Something that was capped, estimated or left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Limit {
    /// A fixed word for the kind of limit.
    pub kind: String,
    /// What happened, for a person to read.
    pub message: String,
    /// The functions that it concerns.
    pub functions: Vec<String>,
}

impl Limit {
    /// A limit that concerns no function in particular.
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), message: message.into(), functions: Vec::new() }
    }
}

impl Declaration {
    /// The given name, or else the path as a person would write it: `app::Forest::fit`.
    pub fn plain_name(&self) -> String {
        self.name.clone().unwrap_or_else(|| crate::names::plain(&self.path))
    }

    /// The given name, or else the function's own without its path.
    pub fn phase_name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.plain_name().rsplit("::").next().unwrap_or_default().to_owned())
    }
}

impl Part {
    /// Up to this much work, a part is never what makes hashing costly.
    pub const SMALL: u64 = 240;
}

impl Path {
    /// Adds the calls of `other`, which is the same path on another thread or in another process.
    pub fn absorb(&mut self, other: Path) {
        self.first_at = self.first_at.min(other.first_at);
        self.calls += other.calls;
        self.time += other.time;
        self.outer_time += other.outer_time;
        self.waited += other.waited;
        self.sampled |= other.sampled;
        self.concurrent |= other.concurrent;
        self.runs.longest = self.runs.longest.max(other.runs.longest);
        self.runs.loops += other.runs.loops;
        self.runs.calls_in_loops += other.runs.calls_in_loops;
        for (index, part) in other.parts.into_iter().enumerate() {
            match self.parts.get_mut(index) {
                Some(known) => *known = known.and(part),
                None => self.parts.push(part),
            }
        }
        for share in other.shares {
            match self.shares.binary_search_by(|known| (known.class, &known.inside).cmp(&(share.class, &share.inside)))
            {
                Ok(index) => {
                    let known = &mut self.shares[index];
                    known.calls += share.calls;
                    known.time += share.time;
                    known.waited += share.waited;
                }
                Err(index) => self.shares.insert(index, share),
            }
        }
    }
}

/// The `count` least of `items`, in order. A heap is far less to compile than a sort.
pub fn least<T: Ord>(count: usize, items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = BinaryHeap::new();
    for item in items {
        if kept.len() < count {
            kept.push(item);
        } else if let Some(mut greatest) = kept.peek_mut().filter(|greatest| item < **greatest) {
            *greatest = item;
        }
    }
    kept.into_sorted_vec()
}

#[test]
fn the_least_come_in_order() {
    assert_eq!(least(3, [5, 1, 4, 1, 9, 2]), [1, 1, 2]);
    assert_eq!(least(3, [2, 1]), [1, 2]);
}
