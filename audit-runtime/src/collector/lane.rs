//! What one recorder publishes. Only its holder writes these words.

use super::Function;
use super::budget::Need;
use super::frame::Flags;
use super::places::Place;
use super::quick::Quick;
use super::reading::Parts;
use super::runs::Runs;
use super::table::{Table, View, gather, spread};
use crate::clock::{self, Nanos, Ticks};
use crate::histogram::{Histogram, bucket_of};
use crate::sync::{Locked, Private, Word};
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

#[derive(Default)]
pub(super) struct Lane {
    pub tallies: Locked<Vec<Arc<Tally>>>,
    pub functions: Locked<Vec<(Arc<Function>, Arc<Stats>)>>,
    pub meters: Locked<Vec<Arc<super::meters::Meter>>>,
    pub shift: Locked<Option<super::workers::Shift>>,
    /// All items, and those that were counted outside any call.
    pub items: Word,
    pub loose_items: Word,
}

/// The calls of one site from one place.
///
/// What a warm call needs comes first and is reached from here in one step, as the time of such a
/// call is mostly that of following pointers. Readers must not touch the fields before `calls`, but for `stats`.
#[derive(Default)]
#[repr(C)]
pub(super) struct Tally {
    /// Its place and site in one word.
    pub address: u64,
    /// The same if its calls can take the quick way, and otherwise no address.
    pub quick_address: u64,
    /// And again if they are compared, and the place inside a repeat is known.
    pub compared_address: Private,
    pub stats: Arc<Stats>,
    /// The calls that pass before the next gets attention, and the flags that they have.
    pub countdown: Private,
    pub usual: Private,
    /// The most work that one value may take.
    pub fuel: Private,
    /// The toolkit's own ticks in a usual call that is timed.
    pub toll: Private,
    /// The place inside a call, by [`Flags::alike_index`]; 0 until needed.
    pub inside: [Private; 4],
    pub quick: Quick,
    pub last_parts: Parts,
    pub calls: Word,
    /// A bit for each part of the input.
    pub varied_in_runs: Word,
    pub varied_ever: Word,
    /// When the open call began, if it is its function's outermost: see [`Since`].
    pub since: Word,
    pub runs: Runs,
    /// By [`Class`](crate::recording::Class).
    pub shares: [ShareTally; 3],
    pub time: Word,
    pub outer_time: Word,
    pub waited: Word,
    /// Calls suspended, less calls resumed. Only the sum over all lanes means anything.
    pub parked: Word,
    /// The same for outermost calls, and the sum of the times at which those began.
    pub parked_outer: Word,
    pub parked_starts: Word,
    pub sampled: Word,
    pub concurrent: Word,
    /// No other call was open on the thread.
    pub is_outermost: Word,
    pub first_parts: OnceLock<Box<[u64]>>,
    pub first_at: u64,
    pub path: u32,
    pub caller: Place,
    /// Its indexes in the recorder's nodes and functions.
    pub node: usize,
    pub function: usize,
}

impl Tally {
    /// What every call does at its start, under `owner`. `changed` has a bit for each part of its input.
    #[inline]
    pub fn count_start(&self, owner: u64, changed: u64) {
        self.calls.add(1);
        if self.runs.count(owner) { self.varied_in_runs.include(changed) } else { self.varied_ever.include(changed) }
    }

    /// What every call does at its end.
    #[inline]
    pub fn count_end(&self, flags: Flags) {
        if !flags.any(Flags::NESTED) {
            self.since.set(0);
        }
        if let Some(class) = flags.class() {
            self.shares[class as usize].calls.add(1);
        }
        if flags.any(Flags::SKIPPED) {
            self.stats.skipped.add(1);
        }
    }
}

/// A tally of the recorder's own lane.
///
/// One is only made of a tally that is in a lane's list, from which nothing is ever removed, and is
/// only followed by the recorder that keeps that lane alive. A parked call takes one away with it,
/// but gets a new one before it goes on.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct TallyRef(NonNull<Tally>);

// SAFETY: it is a shared reference in all but its lifetime, and `Tally` is `Sync`.
unsafe impl Send for TallyRef {}
// SAFETY: as for `Send`.
unsafe impl Sync for TallyRef {}

impl std::ops::Deref for TallyRef {
    type Target = Tally;

    #[inline]
    fn deref(&self) -> &Tally {
        // SAFETY: the lane is alive, as the type's description argues, and so is the tally.
        unsafe { self.0.as_ref() }
    }
}

impl Lane {
    pub fn add(&self, tally: Tally) -> TallyRef {
        tally.compared_address.set(super::recorder::NO_ADDRESS);
        let tally = Arc::new(tally);
        self.tallies.lock().push(tally.clone());
        TallyRef(NonNull::from(&*tally))
    }
}

/// A start time in one word: 0 for none. The high bits say what kind of call began, and a plain
/// quick one has none of them.
pub(super) struct Since;

impl Since {
    const TIMED: u64 = 1 << 63;
    const UNTIMED: u64 = 1 << 62;
    /// The call has a frame, and so is among its function's `open` ones.
    pub const FRAMED: u64 = 1 << 61;

    #[inline]
    pub fn timed(start: Ticks) -> u64 {
        Self::start(start) | Self::TIMED
    }

    #[inline]
    pub fn untimed(start: Nanos) -> u64 {
        start | Self::UNTIMED
    }

    #[inline]
    pub fn start(word: u64) -> u64 {
        word & (Self::FRAMED - 1)
    }

    pub fn so_far(word: u64) -> Nanos {
        match word {
            0 => 0,
            Self::TIMED.. => clock::between(Self::start(word), Self::start(clock::now())),
            _ => clock::roughly_since(Self::start(word)),
        }
    }
}

#[derive(Default)]
pub(super) struct ShareTally {
    pub calls: Word,
    pub time: Word,
    pub waited: Word,
}

/// One function's calls, over all places.
#[derive(Default)]
pub(super) struct Stats {
    /// Its calls on this thread's stack: see [`Stats::OPEN_REPEAT`].
    pub open: Word,
    /// An input is tracked if it has none of these bits.
    pub untracked: Word,
    latency: Spread,
    /// The time of a call that is not in `latency` yet, plus one.
    latest_time: Word,
    pub errors: View,
    pub warm: View,
    /// The weakest [`How`](crate::recording::How) of its results, plus one.
    pub result: Word,
    pub returns_nothing: Word,
    pub panics: Word,
    pub cancelled: Word,
    pub cache_hits: Word,
    pub cache_misses: Word,
    pub retries: Word,
    pub retries_succeeded: Word,
    pub retry_time: Word,
    pub timeouts: Word,
    pub silent_timeouts: Word,
    pub items: Word,
    pub allocations: Word,
    pub allocated: Word,
    pub peak: Word,
    pub allocated_in_repeats: Word,
    /// The time that hashing the arguments takes of late.
    pub key_time: Word,
    /// The repeats and lookalikes that sampled inputs stand for, beyond their own.
    pub stood_for: [Word; 2],
    pub skipped: Word,
    /// Calls compared since one was first skipped, and the repeats and lookalikes among them.
    pub late_calls: Word,
    pub late_repeats: [Word; 2],
}

impl Stats {
    /// `open` counts all calls in its low bits, and repeats and lookalikes above them.
    pub const OPEN_REPEAT: u32 = 24;
    pub const OPEN_LOOKALIKE: u32 = 44;

    /// Adds a call's time to the latencies, for `weight` calls.
    ///
    /// A single call's time waits for the next one's. Finding its bucket is a long chain of steps
    /// that would start at a reading of the clock, and the next reading would wait for all of them.
    #[inline(always)]
    pub fn add_latency(&self, mut took: Nanos, weight: u64, buckets: &mut Table<{ Need::COUNTS }>) {
        if weight == 1 {
            let waiting = self.latest_time.get().checked_sub(1);
            self.latest_time.set(took.wrapping_add(1));
            let Some(waiting) = waiting else { return };
            took = waiting;
        }
        self.latency.add(took as i64 as f64, weight, buckets);
    }

    pub fn latencies(&self) -> Histogram {
        let mut histogram = self.latency.read();
        self.latest_time.get().checked_sub(1).inspect(|&took| histogram.add(took as f64, 1));
        histogram
    }

    pub fn open_calls(&self) -> u64 {
        self.open.get() & ((1 << Self::OPEN_REPEAT) - 1)
    }
}

/// The published side of a histogram.
pub(super) struct Spread {
    min: Word,
    max: Word,
    buckets: View,
}

impl Default for Spread {
    fn default() -> Self {
        let spread = Self { min: Word::default(), max: Word::default(), buckets: View::default() };
        spread.min.set(f64::INFINITY.to_bits());
        spread.max.set(f64::NEG_INFINITY.to_bits());
        spread
    }
}

impl Spread {
    #[inline]
    pub fn add(&self, value: f64, count: u64, buckets: &mut Table<{ Need::COUNTS }>) {
        if value < f64::from_bits(self.min.get()) {
            self.min.set(value.to_bits());
        }
        if value > f64::from_bits(self.max.get()) {
            self.max.set(value.to_bits());
        }
        buckets.count(spread((bucket_of(value) as u32).into()), count, &self.buckets);
    }

    pub fn read(&self) -> Histogram {
        let mut histogram = Histogram::default();
        self.buckets.for_each(|key, count| _ = histogram.buckets.insert(gather(key) as i32, count));
        // The extremes were written before any bucket that we saw.
        if !histogram.buckets.is_empty() {
            (histogram.min, histogram.max) = (f64::from_bits(self.min.get()), f64::from_bits(self.max.get()));
        }
        histogram
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_time_that_waits_is_still_among_the_latencies() {
        let (stats, mut buckets, mut expected) = (Stats::default(), Table::default(), Histogram::default());
        for (took, weight) in [(70, 1), (0, 1), (900, 5), (70, 1), (5000, 1)] {
            stats.add_latency(took, weight, &mut buckets);
            expected.add(took as f64, weight);
            assert_eq!(stats.latencies(), expected);
        }
    }
}
