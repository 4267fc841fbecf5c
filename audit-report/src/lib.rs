//! Turns a recording of [`audited`](https://docs.rs/audited) into findings. Depend on that crate,
//! not this one.
//!
//! Analysis is a pure function of the recording: it reads no clock and no file.

mod analysis;
#[cfg(feature = "workflow")]
mod merge;
pub mod parallel;
pub mod render;
mod report;
pub mod store;
#[doc(hidden)]
pub mod units;
#[cfg(feature = "workflow")]
pub mod workflow;

pub use analysis::function_names;
pub use audit_runtime::recording::{How, Limit, Recording, Run};
#[cfg(feature = "workflow")]
pub use merge::Merger;
pub use report::*;

#[doc(hidden)]
pub const SOURCE_FOLDER: &str = env!("CARGO_MANIFEST_DIR");
