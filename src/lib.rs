//! Finds work that a program need not have done.
//!
//! ```
//! use audited::audited;
//!
//! #[audited(stage = "features")]
//! fn mean(values: &[f64]) -> f64 {
//!     values.iter().sum::<f64>() / values.len() as f64
//! }
//!
//! let (_, report) = audited::capture(|| mean(&[1.0, 2.0]) + mean(&[1.0, 2.0]));
//! assert_eq!(report.multiplier("mean").unwrap().repeat_count, 1);
//! ```
//!
//! Run a program with `CORESET_DEBUG=1`, and at exit it prints what was repeated, where, and what a
//! fix would save. Switched off, a call costs one load.

mod macros;
pub mod optimize;
mod output;
#[cfg(feature = "prometheus")]
pub mod prometheus;

pub use audit_macros::{Fingerprint, audited};
pub use audit_report::Report;
pub use audit_runtime::{
    Allocator, AuditedIterator, Epoch, IteratorExt, Task, epoch, items, record_timing, set_worker, timed_out,
};
pub use audit_runtime::{
    Attached, Context, Fingerprint, Fingerprinter, Section, TrackedCall, cache_hit, cache_miss, context, disable,
    enable, is_enabled, reset, track_call,
};
#[cfg(feature = "stream")]
pub use audit_runtime::{AuditedStream, StreamExt};
pub use optimize::{Optimizer, Plan, optimize};
pub use output::{save, set_output_dir};

/// The types that a [`Report`] is made of.
pub mod report {
    pub use audit_report::{
        Accepted, Allocations, Bin, CacheOpportunity, CachePoint, Call, Compared, ConstantArgument, Counter,
        Distribution, Epoch, Evidence, Finding, FunctionSummary, Gpu, How, Input, Iteration, Kind, Limit, Loop, Marker,
        Multiplier, Outcomes, Priority, Reason, Remedy, Resources, Run, Sample, SuggestedDep, Summary, Suspect, Task,
        TaskPhase, Tasks, TreeNode, Verdict, Worker,
    };
}

use audit_runtime::host;

/// The analysis so far, while other threads run on. Inside [`capture`], it is that capture's.
pub fn report() -> Report {
    let recording = host::recording();
    host::muted(move || Report::from(&recording))
}

/// Audits just `work` and whatever it hands its [`context`] to, whatever the switches say.
///
/// It writes no file and sees nothing of other threads, so tests that use it can run in parallel.
/// With [`Report::assert_no_multipliers`] it makes a regression test.
pub fn capture<T>(work: impl FnOnce() -> T) -> (T, Report) {
    let (result, recording) = host::capture(work);
    (result, host::muted(move || Report::from(&recording)))
}

#[doc(hidden)]
pub mod __private {
    pub use audit_macros::AuditedClone;

    /// The folders of this crate and its three parts, from which `cargo audited` takes its copy.
    pub const SOURCE_FOLDERS: [&str; 4] = [
        env!("CARGO_MANIFEST_DIR"),
        audit_macros::source_folder!(),
        audit_runtime::SOURCE_FOLDER,
        audit_report::SOURCE_FOLDER,
    ];

    pub use audit_runtime::expansion::*;
}

/// The manual's snippets compile and run.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/metrics.md")]
#[doc = include_str!("../docs/advice.md")]
struct Manual;
