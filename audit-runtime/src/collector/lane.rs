//! What one recorder publishes. Only its holder writes these words.

use super::Function;
use super::chain::Quick;
use super::frame::Flags;
use super::places::Place;
use super::reading::Parts;
use super::runs::Runs;
use super::since::Since;
use super::spread::Latencies;
use super::table::View;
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
    pub can_be_quick: bool,
    /// Its address if a repeat among its calls is plain and the place inside one is known, and otherwise none.
    pub plain_address: Private,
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
    pub since: Since,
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
            self.since.end();
        }
        if let Some(class) = flags.class() {
            self.shares[class as usize].calls.add(1);
        }
        if flags.any(Flags::SKIPPED) {
            self.stats.skipped.add(1);
        }
        if flags.any(Flags::RETRY) {
            self.stats.retries.add(1);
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
        tally.plain_address.set(super::recorder::NO_ADDRESS);
        let tally = Arc::new(tally);
        self.tallies.lock().push(tally.clone());
        TallyRef(NonNull::from(&*tally))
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
    pub latency: Latencies,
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

    pub fn open_calls(&self) -> u64 {
        self.open.get() & ((1 << Self::OPEN_REPEAT) - 1)
    }
}
