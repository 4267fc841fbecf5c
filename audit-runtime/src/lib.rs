//! The collector behind [`audited`](https://docs.rs/audited). Depend on that crate, not this one.
//!
//! It takes calls and hands out a [`recording::Recording`]. It knows no finding and no format.

mod arguments;
mod background;
mod call;
mod capture;
mod clock;
mod collector;
mod context;
mod exit;
mod fingerprint;
mod future;
mod gpu;
pub mod histogram;
mod log;
mod marks;
mod metrics;
mod names;
mod os;
pub mod recording;
mod settings;
mod site;
mod steer;
mod switch;
mod sync;
mod thread;

pub use context::{Attached, Context, context};
pub use fingerprint::{Fingerprint, Fingerprinter};
pub use marks::{Section, TrackedCall, cache_hit, cache_miss, track_call};
pub use metrics::{
    Allocator, AuditedIterator, Epoch, IteratorExt, Task, epoch, items, record_timing, set_worker, timed_out,
};
#[cfg(feature = "stream")]
pub use metrics::{AuditedStream, StreamExt};
pub use names::{matches, printable};
pub use switch::{disable, enable, is_enabled, reset};

use settings::settings;

/// What the crate that saves and prints reports needs.
pub mod host {
    pub use crate::background::{Host, Occasion, install};
    pub use crate::capture::capture;
    pub use crate::log::{create_output_folder, say, timestamp, warn, warn_of_write};
    pub use crate::os::{
        kilobytes, memory, process_cpu_time, take_core, terminal_width, thread_cpu_time, write_to_file,
    };
    pub use crate::settings::{Settings, absolute, settings};
    pub use crate::switch::{is_forked_child, process_recording, recording};
    pub use crate::sync::lock;
    pub use crate::thread::muted;
}

/// What the macros' code refers to.
#[doc(hidden)]
pub mod expansion {
    pub use crate::arguments::{Argument, Describe, InTurn, Key, UnmarkedArgument};
    pub use crate::call::{Call, Guard, enter, enter_unmarked, instance, recorded, recorded_unmarked};
    pub use crate::collector::Reading;
    pub use crate::fingerprint::{Digest, Fingerprint, Fingerprinter, ladder, outcome, shape};
    pub use crate::future::{Launch, audit_async, awaited, defer};
    pub use crate::marks::{checkpoint, text};
    pub use crate::metrics::{count, observe};
    pub use crate::recording::{Mutates, Origin};
    pub use crate::site::{Site, Source};
    pub use crate::steer::{Never, Slot, never};
    pub use crate::thread::is_on;
    pub use std::any::type_name_of_val;
    pub use std::clone::Clone;
    pub use std::future::Future;
    pub use std::option::Option::{self, None, Some};
    pub use std::primitive::{f64, str, usize};
    pub use std::result::Result::{Err, Ok};
    pub use std::{cfg, stringify};
}

#[doc(hidden)]
pub const SOURCE_FOLDER: &str = env!("CARGO_MANIFEST_DIR");
