//! The report, as programs see it and as it is saved. Durations are seconds.

mod metrics;

pub use metrics::*;

use audit_runtime::recording::{How, Limit, Run};
use serde::Serialize;
use std::collections::BTreeMap;

/// What a run did, and which of it need not have been done.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Report {
    /// The version of this format.
    pub format_version: u32,
    /// The run had not ended, or it aborted.
    pub partial: bool,
    /// The process that was recorded.
    pub run: Run,
    /// Every kind of finding, in the order in which to look at them.
    pub findings: Vec<Finding>,
    /// Totals, for the run and for each function.
    pub summary: Summary,
    /// Functions with proven repeats, by wasted time.
    pub multipliers: Vec<Multiplier>,
    /// Functions that look repeated without proof, by time at stake.
    pub suspects: Vec<Suspect>,
    /// Functions whose findings are intended.
    pub accepted: Vec<Accepted>,
    /// Loops of calls, by time.
    pub nested_loops: Vec<Loop>,
    /// Costly functions with an argument that never changes, by time.
    pub constant_arguments: Vec<ConstantArgument>,
    /// Multipliers that a cache would help, by saving.
    pub cache_opportunities: Vec<CacheOpportunity>,
    /// Dependencies that were not instrumented, and in which much time seems to go.
    pub suggested_deps: Vec<SuggestedDep>,
    /// Time by call path, in the order of first calls.
    pub timing_tree: Vec<TreeNode>,
    /// Counters and their dotted prefixes, by name.
    pub counters: BTreeMap<String, Counter>,
    /// Observed values and timings, by name.
    pub values: BTreeMap<String, Distribution>,
    /// Workers, pool by pool.
    pub workers: Vec<Worker>,
    /// Audited iterators and streams, by name.
    pub iterators: BTreeMap<String, Iteration>,
    /// Epochs, in order.
    pub epochs: Vec<Epoch>,
    /// Tasks.
    pub tasks: Tasks,
    /// Memory, CPU and GPU.
    pub resources: Resources,
    /// The first checkpoints.
    pub checkpoints: Vec<Marker>,
    /// Each function's first calls, in order of time.
    pub all_calls: Vec<Call>,
    /// What was capped, estimated or left out.
    pub limits: Vec<Limit>,
}

impl Report {
    /// The totals of the function with this name, or whose path ends with it.
    pub fn function(&self, name: &str) -> Option<&FunctionSummary> {
        let functions = &self.summary.functions;
        functions
            .get(name)
            .or_else(|| functions.iter().find(|(full, _)| is_named(full, name)).map(|(_, function)| function))
    }

    /// The multiplier with this name, or whose path ends with it.
    pub fn multiplier(&self, name: &str) -> Option<&Multiplier> {
        self.multipliers.iter().find(|multiplier| is_named(&multiplier.func_name, name))
    }

    /// Seconds by dotted phase: `solve.presolve` for `presolve` under `solve`, and each name that
    /// `record_timing` was given.
    pub fn phases(&self) -> BTreeMap<String, f64> {
        let timings = self.values.iter().filter(|(_, value)| value.is_timing);
        let mut phases = crate::analysis::map_of(timings.map(|(name, value)| (name.clone(), value.total)));
        let mut pending: Vec<_> = self.timing_tree.iter().map(|node| (node.phase.clone(), node)).collect();
        while let Some((name, node)) = pending.pop() {
            pending.extend(node.children.iter().map(|child| (format!("{name}.{}", child.phase), child)));
            *phases.entry(name).or_default() += node.total_duration;
        }
        phases
    }

    /// Panics, naming each one, if any function repeated an input. Suspects and accepted functions
    /// do not count.
    #[track_caller]
    pub fn assert_no_multipliers(&self) {
        let describe = |m: &Multiplier| {
            format!(
                "\n  {} ({}): {} of {} calls repeat an input",
                m.func_name, m.location, m.repeat_count, m.call_count
            )
        };
        let found: String = self.multipliers.iter().map(describe).collect();
        assert!(
            found.is_empty(),
            "work was repeated:{found}\nIf that is intended, say why with #[audited(accept = \"…\")]."
        );
        assert!(self.run.processes > 0, "nothing was audited: auditing is switched off, or the feature `off` is on");
    }
}

/// Whether `full` is `name`, or a path that ends with it.
pub fn is_named(full: &str, name: &str) -> bool {
    full.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
}

/// What kind of finding it is, and so in which list its details are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// See [`Report::multipliers`].
    Multiplier,
    /// See [`Report::suspects`].
    Suspect,
    /// See [`Report::nested_loops`].
    Loop,
    /// See [`Report::constant_arguments`].
    ConstantArgument,
}

impl Kind {
    /// Its name for a person.
    pub fn word(self) -> &'static str {
        match self {
            Self::Multiplier => "multiplier",
            Self::Suspect => "suspect",
            Self::Loop => "loop",
            Self::ConstantArgument => "constant argument",
        }
    }
}

/// One thing to look at.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub kind: Kind,
    /// The function.
    pub func_name: String,
    /// Its `file:line`.
    pub location: String,
    /// Its direct callers, costliest first.
    pub callers: Vec<String>,
    /// The costliest chain of calls that led to it, ending with itself.
    pub call_path: Vec<String>,
    /// The time that it concerns and no surer finding explains.
    pub time_at_stake: f64,
    /// Functions above or below it that are the same finding.
    pub includes: Vec<String>,
    /// What was seen.
    pub detail: String,
    /// What to do.
    pub advice: String,
}

/// The run's totals.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Summary {
    /// All calls, sections included.
    pub total_calls: u64,
    /// How many functions were called.
    pub unique_functions: usize,
    /// How long the run had lasted.
    pub elapsed: f64,
    /// The busy time of all repeats, with no instant of a thread counted twice.
    pub wasted_duration: f64,
    /// The time for which async repeats were suspended.
    pub wasted_wait: f64,
    /// Each function, by name.
    pub functions: BTreeMap<String, FunctionSummary>,
}

/// One function's totals.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct FunctionSummary {
    /// Its `file:line`.
    pub location: String,
    /// Its calls, unfinished ones too.
    pub call_count: u64,
    /// Its wall time, with recursion counted once.
    pub total_duration: f64,
    /// The part of that outside other audited calls.
    pub self_duration: f64,
    /// The mean call.
    pub avg_duration: f64,
    /// The shortest timed call.
    pub min_duration: f64,
    /// The longest timed call.
    pub max_duration: f64,
    /// The median call.
    pub p50: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The 99.9th percentile.
    pub p99_9: f64,
    /// How call times are spread.
    pub histogram: Vec<Bin>,
    /// Its time less the time for which it was suspended.
    pub busy_duration: f64,
    /// Only some calls were timed.
    pub sampled: bool,
    /// Calls that said `cache_hit`.
    pub cache_hits: u64,
    /// Calls that said `cache_miss`.
    pub cache_misses: u64,
    /// `Err` results by type and variant.
    pub errors: BTreeMap<String, u64>,
    /// Calls whose input had so far only failed.
    pub retries: u64,
    /// Calls that panicked.
    pub panics: u64,
    /// Futures that were dropped before they finished.
    pub cancelled: u64,
    /// Calls that were still open.
    pub unfinished: u64,
    /// How its attempts went.
    pub outcomes: Outcomes,
    /// What its calls said they dealt with.
    pub items: u64,
    /// Its items over its total duration.
    pub items_per_second: f64,
    /// Its calls over its total duration.
    pub calls_per_second: f64,
    /// What it allocated, if the allocator is wrapped and it did.
    pub allocations: Option<Allocations>,
    /// `cargo audited` put the attribute on it.
    pub instrumented: bool,
}

/// One bar of a histogram.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Bin {
    /// The greatest value in it.
    pub up_to: f64,
    /// How many values are in it.
    pub count: u64,
}

/// How sure it is that a repeat was needless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The results were equal too.
    Confirmed,
    /// The results could not be compared, or the function works by effect.
    Likely,
}

/// How often the most repeated input was used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    /// Twice.
    Low,
    /// From 3 calls.
    Medium,
    /// From 10 calls.
    High,
}

/// A function that was called again with an input that it had had.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Multiplier {
    /// The function.
    pub func_name: String,
    /// Its `file:line`.
    pub location: String,
    /// The costliest chain of calls that led to it.
    pub call_path: Vec<String>,
    /// How sure it is.
    pub evidence: Evidence,
    /// How often its most repeated input was used.
    pub priority: Priority,
    /// All its calls.
    pub call_count: u64,
    /// Those that were repeats.
    pub repeat_count: u64,
    /// How many different inputs it had.
    pub distinct_inputs: u64,
    /// Whether those two are counts, as against estimates.
    pub exact: bool,
    /// Two standard errors of an estimated `repeat_count`, as a share of it.
    pub error: f64,
    /// The wall time of its repeats.
    pub wasted_duration: f64,
    /// The part of that spent suspended.
    pub wasted_wait: f64,
    /// The stages in which it was called.
    pub stages: Vec<String>,
    /// The multiplier inside whose repeats all of its own lie.
    pub caused_by: Option<String>,
    /// Its most repeated inputs.
    pub inputs: Vec<Input>,
    /// How each argument was compared.
    pub compared: Vec<Compared>,
    /// How its result was compared, if it has one.
    pub result_compared: Option<How>,
}

/// One input of a function.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Input {
    /// Its keyed fingerprint.
    pub fingerprint: String,
    /// Its calls, less retries and cache hits.
    pub call_count: u64,
    /// The arguments that `show` names.
    pub shown: Option<String>,
}

/// How one argument, or one field of it, was compared.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Compared {
    /// `rows`, or `self.index`.
    pub name: String,
    /// The weakest way that was used.
    pub by: How,
    /// Whether it ever changed.
    pub varies: bool,
}

/// Why a function is only a suspect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// An argument was compared weakly or not at all.
    WeakInput,
    /// One input gave different results.
    ResultsDiffer,
}

/// A function that looks repeated without proof.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Suspect {
    /// The function.
    pub func_name: String,
    /// Its `file:line`.
    pub location: String,
    /// The costliest chain of calls that led to it.
    pub call_path: Vec<String>,
    /// What is missing.
    pub reason: Reason,
    /// The arguments that were not compared by content.
    pub arguments: Vec<String>,
    /// All its calls.
    pub call_count: u64,
    /// Those that look repeated.
    pub lookalike_count: u64,
    /// Their time.
    pub time_at_stake: f64,
    /// How each argument was compared.
    pub compared: Vec<Compared>,
    /// The change that would settle it.
    pub advice: String,
}

/// A function whose findings are intended.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Accepted {
    /// The function.
    pub func_name: String,
    /// Its `file:line`.
    pub location: String,
    /// The reason that the source gives.
    pub why: String,
    /// Its repeats.
    pub repeat_count: u64,
}

/// Three or more direct calls of one function from one call of a parent.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Loop {
    /// The function.
    pub func_name: String,
    /// Its `file:line`.
    pub location: String,
    /// The costliest chain of calls that led to it.
    pub call_path: Vec<String>,
    /// The caller; `None` at a thread's top level.
    pub parent: Option<String>,
    /// The most calls that one call of the parent made.
    pub consecutive_calls: u64,
    /// The calls in all such loops.
    pub call_count: u64,
    /// Their time.
    pub total_duration: f64,
    /// The stage in which most of that went.
    pub stage: Option<String>,
    /// Arguments that stayed the same throughout each loop.
    pub constant_args: Vec<String>,
    /// Arguments that changed.
    pub varying_args: Vec<String>,
    /// The loops around it and itself, outermost first, each with its `consecutive_calls`.
    pub nesting: Vec<(String, u64)>,
    /// Their product, but no more than the calls that were made.
    pub iterations: u64,
    /// How much faster the whole run would be with the loop on all cores, if its calls are independent.
    pub parallel_speedup: Option<f64>,
    /// Or else, why it should stay as it is.
    pub parallel_objection: Option<String>,
}

/// A costly function with a part of its input that never changes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct ConstantArgument {
    /// The function.
    pub func_name: String,
    /// Its `file:line`.
    pub location: String,
    /// The costliest chain of calls that led to it.
    pub call_path: Vec<String>,
    /// Its calls.
    pub call_count: u64,
    /// Their time.
    pub total_duration: f64,
    /// The arguments that were the same in every call.
    pub constant_args: Vec<String>,
    /// How each argument was compared.
    pub compared: Vec<Compared>,
}

/// A multiplier that a cache would help.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct CacheOpportunity {
    /// The function.
    pub func_name: String,
    /// Its `file:line`.
    pub location: String,
    /// The most time that a cache would save, net of its own cost.
    pub saving: f64,
    /// The hit rate of the cache that it has now, from `cache_hit` and `cache_miss`.
    pub hit_rate: f64,
    /// The simplest fix that is enough.
    pub remedy: Remedy,
    /// The smallest LRU cache that gets 95% of the saving.
    pub advised: CachePoint,
    /// What that would hold.
    pub memory_bytes: u64,
    /// The time to hash, look up and clone for one hit.
    pub cost_per_hit: f64,
    /// By rising size. Between two sizes, the smaller holds.
    pub curve: Vec<CachePoint>,
}

/// What to do about a cache opportunity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// Call it once, before the loop.
    Hoist,
    /// Keep the last input and its result.
    RememberLast,
    /// Keep the most recently used inputs and their results.
    Lru,
    /// A cache would cost about what it saves, or more.
    TooCheap,
}

/// What an LRU cache of one size would do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct CachePoint {
    /// Its entries.
    pub size: u64,
    /// The share of calls that it would answer.
    pub hit_rate: f64,
    /// The time that it would save, net of its own cost.
    pub saving: f64,
}

/// A dependency that is worth instrumenting.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct SuggestedDep {
    /// The package, as `--dep` takes it.
    pub name: String,
    /// The costliest function that seems to call it.
    pub func_name: String,
    /// The self time of all that do.
    pub duration: f64,
}

/// The calls of one function along one path.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct TreeNode {
    /// The function.
    pub name: String,
    /// Its name without its path.
    pub phase: String,
    /// Its stage.
    pub stage: Option<String>,
    /// Its calls, recursive ones too.
    pub call_count: u64,
    /// Their wall time, with recursion counted once.
    pub total_duration: f64,
    /// The part of that outside its children.
    pub self_duration: f64,
    /// Its time less the time for which it was suspended.
    pub busy_duration: f64,
    /// The part of `total_duration` that went into repeats: its own, its callers' or its callees'.
    pub wasted_duration: f64,
    /// Only some calls were timed.
    pub sampled: bool,
    /// What it called.
    pub children: Vec<TreeNode>,
}

/// A checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Marker {
    /// Its name.
    pub name: String,
    /// When it was set, from the start of the run.
    pub timestamp: f64,
    /// Its pairs.
    pub details: String,
}

/// One call.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Call {
    /// The function.
    pub func_name: String,
    /// When it began, from the start of the run.
    pub timestamp: f64,
    /// How long it took.
    pub duration: f64,
    /// When it ended. That is later than its duration says, by the toolkit's own time meanwhile.
    pub end: f64,
    /// The thread on which it ended, counted from 1.
    pub thread: u64,
    /// Its stage.
    pub stage: Option<String>,
    /// Its input's outer length.
    pub rows: Option<u64>,
    /// Its input's inner length.
    pub cols: Option<u64>,
    /// What it said of its cache.
    pub cache_hit: Option<bool>,
    /// Its input's keyed fingerprint.
    pub fingerprint: Option<String>,
    /// It repeated an earlier call.
    pub repeat: bool,
}

impl Call {
    /// A recorded call, as the report and the call log give it.
    pub fn new(func_name: String, call: &audit_runtime::recording::Call) -> Self {
        use crate::units::{hex, seconds};
        Self {
            func_name,
            timestamp: seconds(call.at),
            duration: seconds(call.duration),
            end: seconds(call.end),
            thread: call.thread,
            stage: call.stage.clone(),
            rows: call.dims.map(|dims| dims.rows),
            cols: call.dims.and_then(|dims| dims.cols),
            cache_hit: call.cache_hit,
            fingerprint: call.fingerprint.map(hex),
            repeat: call.repeat,
        }
    }
}
