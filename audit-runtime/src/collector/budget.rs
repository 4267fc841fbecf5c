//! The memory budget. What matters less is refused sooner, so that counts are the last to suffer.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What memory is wanted for.
pub(crate) struct Need;

impl Need {
    /// Each function's first calls, and shown values.
    pub const DETAIL: usize = 0;
    /// A thread's own copy of the inputs that it repeats.
    pub const WARM: usize = 1;
    /// The inputs that have been seen.
    pub const INPUTS: usize = 2;
    /// The call tree.
    pub const PATHS: usize = 3;
    /// Counts and times by function.
    pub const COUNTS: usize = 4;
    /// The order of inputs, for sizing caches.
    pub const TRACES: usize = 5;
    /// Counts by the nanosecond, which only make timing quicker.
    pub const SHORT_TIMES: usize = 6;
}

/// For each need, in percent of the budget: how much it may hold, and how much all needs together
/// may hold for it to get more. The rest is for the allocator's overhead and for making reports.
const LIMITS: [(usize, usize); 7] = [(8, 50), (20, 65), (55, 68), (25, 75), (80, 80), (10, 40), (1, 25)];

static HELD: [AtomicUsize; LIMITS.len()] = [const { AtomicUsize::new(0) }; _];

/// Whether `bytes` more are within the budget. Threads that ask at once can overshoot a little.
pub(crate) fn allows(need: usize, bytes: usize) -> bool {
    let percent = crate::settings().memory / 100;
    let (own, total) = LIMITS[need];
    let all: usize = HELD.iter().map(|held| held.load(Relaxed)).sum();
    HELD[need].load(Relaxed) + bytes <= own * percent && all + bytes <= total * percent
}

/// Whether a need holds so little of its share that it can trade memory for speed.
pub(crate) fn has_plenty(need: usize) -> bool {
    HELD[need].load(Relaxed) <= LIMITS[need].0 * (crate::settings().memory / 100) / 4
}

/// Memory that counts against the budget until this is dropped.
#[derive(Default)]
pub(crate) struct Charge<const NEED: usize>(usize);

impl<const NEED: usize> Charge<NEED> {
    pub fn try_add(&mut self, bytes: usize) -> bool {
        let allowed = allows(NEED, bytes);
        if allowed {
            self.add(bytes);
        }
        allowed
    }

    pub fn add(&mut self, bytes: usize) {
        self.set(self.0 + bytes);
    }

    pub fn set(&mut self, bytes: usize) {
        HELD[NEED].fetch_add(bytes.wrapping_sub(self.0), Relaxed);
        self.0 = bytes;
    }
}

impl<const NEED: usize> Drop for Charge<NEED> {
    fn drop(&mut self) {
        self.set(0);
    }
}
