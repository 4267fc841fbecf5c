//! Charges allocations to the calls that are open.

use super::frame::Flags;
use super::recorder::Recorder;

/// Calls further down the stack than this are passed over, except for the innermost.
const MAX_DEPTH: usize = 64;

/// What this thread holds, and what it held when each open call began.
pub(super) struct Held {
    now: i64,
    /// By depth: a call's serial, and `now` at its start.
    bases: [(u64, i64); MAX_DEPTH + 1],
}

impl Default for Held {
    fn default() -> Self {
        Self { now: 0, bases: [(0, 0); MAX_DEPTH + 1] }
    }
}

impl Held {
    /// What other tasks allocate while a call is suspended is not the call's.
    pub fn forget_from(&mut self, depth: usize) {
        if self.now != 0 {
            self.bases[depth.min(MAX_DEPTH)..].fill((0, 0));
        }
    }
}

impl Recorder {
    /// Notes that `freed` bytes were given back and `allocated` taken. Calls pay nothing for this:
    /// one that is new here began since the last allocation, when the thread held what it still does.
    #[inline]
    pub fn heap_changed(&mut self, freed: usize, allocated: Option<usize>) {
        let (before, size) = (self.heap.now, allocated.unwrap_or(0) as u64);
        self.heap.now += size as i64 - freed as i64;
        let outer = self.frames.iter().take(MAX_DEPTH).chain(self.frames.get(MAX_DEPTH..).and_then(<[_]>::last));
        for (frame, base) in outer.zip(&mut self.heap.bases).filter(|(frame, _)| !frame.flags.any(Flags::MARKER)) {
            if base.0 != frame.serial {
                *base = (frame.serial, before);
            }
            let stats = &frame.tally.stats;
            if allocated.is_some() && !frame.flags.any(Flags::NESTED) {
                stats.allocations.add(1);
                stats.allocated.add(size);
                stats.peak.raise_to((self.heap.now - base.1).max(0) as u64);
            }
            if frame.flags.any(Flags::REPEAT) && !frame.flags.any(Flags::NESTED_ALIKE) {
                stats.allocated_in_repeats.add(size);
            }
        }
    }
}
