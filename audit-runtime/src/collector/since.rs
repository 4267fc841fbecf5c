//! When a tally's open call began, if it is its function's outermost. From this a report knows the
//! time of a call that has not ended.

use super::frame::Flags;
use crate::clock::{self, Nanos, Ticks};
use crate::sync::Word;

#[derive(Default)]
pub(super) struct Since {
    /// 0 if no call is open. Otherwise its [`Way`], with [`TIMED`] or its start on the coarse clock.
    state: Word,
    /// The start of a timed call.
    ticks: Word,
}

/// How a call is kept. A plain one sets no bit, so that one comparison of the state tells it.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(super) enum Way {
    Plain = 0,
    Quick = 1 << 62,
    /// It is among its function's `open` calls.
    Framed = 1 << 61,
}

const TIMED: u64 = 1 << 63;
const COARSE_BITS: u64 = Way::Framed as u64 - 1;

impl Since {
    #[inline(always)]
    pub fn begin_untimed(&self, way: Way, start: Nanos) {
        self.state.set(way as u64 | start);
    }

    #[inline(always)]
    pub fn begin_timed(&self, way: Way, start: Ticks) {
        self.ticks.set(start);
        self.state.publish(way as u64 | TIMED);
    }

    #[inline(always)]
    pub fn give_frame(&self) {
        self.state.publish(self.state.get() | Way::Framed as u64);
    }

    #[inline(always)]
    pub fn end(&self) {
        self.state.set(0);
    }

    /// The start of a call with these flags, on its own clock.
    #[inline(always)]
    pub fn start(&self, flags: Flags) -> u64 {
        if flags.any(Flags::TIMED) { self.ticks() } else { self.coarse() }
    }

    /// The start of an untimed call, on the coarse clock.
    #[inline(always)]
    pub fn coarse(&self) -> Nanos {
        self.state.get() & COARSE_BITS
    }

    /// The start of a timed call.
    #[inline(always)]
    pub fn ticks(&self) -> Ticks {
        self.ticks.get()
    }

    #[inline(always)]
    pub fn is_plain_and_recent(&self) -> bool {
        clock::is_recent(self.state.get())
    }

    #[inline(always)]
    pub fn is_plain_and_timed(&self) -> bool {
        self.state.get() == TIMED
    }

    pub fn is_open_without_frame(&self) -> bool {
        matches!(self.state.get(), state if state != 0 && state & Way::Framed as u64 == 0)
    }

    pub fn so_far(&self) -> Nanos {
        match self.state.follow() {
            0 => 0,
            TIMED.. => clock::between(self.ticks(), clock::now()),
            state => clock::roughly_since(state & COARSE_BITS),
        }
    }
}
