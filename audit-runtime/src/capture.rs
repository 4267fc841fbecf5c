//! Auditing one closure into a collector of its own.

use crate::collector::{Collector, Purpose};
use crate::recording::{FORMAT_VERSION, Recording};
use crate::switch::{self, Capturing};
use crate::thread::{self, Visit, muted};
use std::sync::Arc;

/// Runs `work` and returns what it, and whatever it hands its context to, did.
pub fn capture<T>(work: impl FnOnce() -> T) -> (T, Recording) {
    let Some(_capturing) = Capturing::begin() else {
        return (work(), Recording { format_version: FORMAT_VERSION, ..Recording::default() });
    };
    let collector = Closing(muted(|| Collector::new(Purpose::Capture)));
    let visit = Visit::begin(&collector.0);
    let result = work();
    drop(visit);
    (result, muted(|| collector.0.successor().recording()))
}

/// Closes the collector even if the closure panics.
struct Closing(Arc<Collector>);

impl Drop for Closing {
    fn drop(&mut self) {
        muted(|| self.0.successor().close());
    }
}

/// Starts the enclosing `capture` afresh, and says whether there is one.
pub(crate) fn reset() -> bool {
    let Some(collector) = thread::capture() else { return false };
    let _next = muted(|| collector.start_afresh());
    switch::alert_threads();
    drop(thread::recorder());
    true
}
