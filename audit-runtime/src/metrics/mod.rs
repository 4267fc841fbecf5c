//! What a pipeline can say beside its calls: counts, values, items, workers, epochs and tasks.

mod allocator;
mod iterator;

pub use allocator::Allocator;
pub use iterator::{AuditedIterator, IteratorExt};
#[cfg(feature = "stream")]
pub use iterator::{AuditedStream, StreamExt};

use crate::collector::{Collector, MeterKind, OpenTask, Position, Totals};
use crate::log::Pairs;
use crate::marks::Section;
use crate::switch::is_forked_child;
use crate::thread::{muted, with_recorder, with_recorder_as_it_is};
use std::sync::Arc;
use std::time::Duration;

#[doc(hidden)]
#[inline(always)]
pub fn count(name: &str, amount: impl TryInto<u64>) {
    with_recorder_as_it_is(|recorder| recorder.count(name, amount.try_into().unwrap_or(0)));
}

#[doc(hidden)]
#[inline(always)]
pub fn observe(name: &str, value: f64) {
    with_recorder_as_it_is(|recorder| recorder.observe(MeterKind::Value, name, value));
}

/// Notes a duration under a name. Inside a task it is also one of the task's phases.
#[inline]
pub fn record_timing(name: impl AsRef<str>, duration: Duration) {
    with_recorder(|recorder| {
        recorder.observe(MeterKind::Timing, name.as_ref(), duration.as_secs_f64());
        recorder.task().inspect(|task| task.add_timing(name.as_ref(), crate::clock::nanos_in(duration)));
    });
}

/// Says that the current call, and so this thread's worker, has dealt with `amount` more items.
#[inline]
pub fn items(amount: impl TryInto<u64>) {
    with_recorder(|recorder| recorder.items(amount.try_into().unwrap_or(0)));
}

/// Names this thread's worker from here on. Without it, the worker has the thread's name.
#[inline]
pub fn set_worker(name: impl AsRef<str>) {
    with_recorder(|recorder| {
        if recorder.declared_worker().as_deref() != Some(name.as_ref()) {
            recorder.off_the_clock(|recorder| recorder.begin_shift(Some(name.as_ref())));
        }
    });
}

/// Says that the current call has timed out, where its error's type or variant does not.
#[inline]
pub fn timed_out() {
    with_recorder(|recorder| recorder.timed_out());
}

/// An epoch, which ends when this is dropped.
#[must_use = "the epoch ends at once unless it is kept: `let _e = epoch();`"]
pub struct Epoch(Option<Box<(Arc<Collector>, Totals, Position)>>);

/// Begins an epoch: a stretch of the run, on all threads, that is compared with the others.
#[inline]
pub fn epoch() -> Epoch {
    Epoch(with_recorder(|recorder| {
        recorder.off_the_clock(|recorder| {
            Box::new((recorder.collector.clone(), recorder.collector.totals(), recorder.position()))
        })
    }))
}

impl Drop for Epoch {
    #[inline]
    fn drop(&mut self) {
        if let Some(begun) = self.0.take().filter(|_| !is_forked_child()) {
            muted(move || begun.0.end_epoch(&begun.1, begun.2));
        }
    }
}

/// A task, which ends when this is dropped.
#[must_use = "the task ends at once unless it is kept: `let _t = task!(id);`"]
pub struct Task(Option<(Section, Arc<OpenTask>)>);

impl Task {
    #[doc(hidden)]
    pub const OFF: Self = Self(None);

    #[doc(hidden)]
    pub fn open(write_id: impl FnOnce(&mut dyn std::fmt::Write) -> std::fmt::Result) -> Self {
        let begun = with_recorder(|recorder| {
            let mut id = Pairs::default();
            id.add_value(write_id);
            recorder.begin_task(id.text().to_owned())
        });
        Self(begun.map(|(serial, task)| (Section::of_marker(serial), task)))
    }
}

impl Drop for Task {
    #[inline]
    fn drop(&mut self) {
        if let Some((marker, task)) = self.0.take().filter(|_| !is_forked_child()) {
            drop(marker);
            muted(move || task.end());
        }
    }
}
