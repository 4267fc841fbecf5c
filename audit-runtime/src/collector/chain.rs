//! The open quick calls, and how they stand to the frames.
//!
//! What a frame would hold stays in the call's tally, and the tally goes on a [`Chain`], above one
//! that stands for the innermost frame. All but `quick` knows only frames. So [`Recorder::catch_up`]
//! makes frames of the open quick calls before any of that runs, and [`Recorder::rebase`] comes after it.

use super::frame::{Flags, Frame, Position};
use super::inputs::Outcome;
use super::lane::TallyRef;
use super::recorder::Recorder;
use super::repeats::salt;
use crate::sync::Private;

/// A place from which no call is quick.
const NOWHERE: u32 = u32::MAX - 1;

/// A tally's open quick call.
#[derive(Default)]
pub(super) struct Quick {
    pub serial: Private,
    /// The next on the chain. Only its base has none.
    outer: Private<Option<TallyRef>>,
    /// The place inside it.
    pub place: Private,
    pub flags: Private,
    pub expected: Private<Outcome>,
    pub key: Private,
    /// Set only if it is timed.
    pub stolen: Private,
    /// Another open call can have the same place inside, so a run that starts here may displace one.
    pub shares_place: Private,
}

/// The tallies of the open quick calls, each linked to the one outside it.
pub(super) struct Chain {
    pub innermost: TallyRef,
    base: TallyRef,
}

impl Chain {
    pub fn new(base: TallyRef) -> Self {
        Self { innermost: base, base }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.innermost == self.base
    }

    #[inline(always)]
    pub fn push(&mut self, tally: TallyRef) {
        tally.quick.outer.set(Some(std::mem::replace(&mut self.innermost, tally)));
    }

    /// Takes off `tally`, the innermost.
    #[inline(always)]
    pub fn pop(&mut self, tally: TallyRef) {
        self.innermost = tally.quick.outer.get().unwrap_or(tally);
    }

    fn take_innermost(&mut self) -> Option<TallyRef> {
        (!self.is_empty()).then_some(self.innermost).inspect(|&tally| self.pop(tally))
    }
}

impl Recorder {
    pub(super) fn with_frames<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.catch_up();
        let result = work(self);
        self.rebase();
        result
    }

    /// Gives each open quick call the frame that it would have had.
    #[inline(always)]
    pub fn catch_up(&mut self) {
        if !self.chain.is_empty() {
            self.make_frames();
        }
    }

    #[inline(never)]
    fn make_frames(&mut self) {
        // The outermost has to come first, so the links are turned round.
        let mut turned = Chain::new(self.chain.base);
        while let Some(tally) = self.chain.take_innermost() {
            turned.push(tally);
        }
        while let Some(tally) = turned.take_innermost() {
            self.make_frame(tally);
        }
    }

    fn make_frame(&mut self, tally: TallyRef) {
        let (quick, flags) = (&tally.quick, Flags::from_word(&tally.quick.flags));
        let (start, stolen) =
            (tally.since.start(flags), if flags.any(Flags::TIMED) { quick.stolen.get() } else { self.stolen });
        tally.since.give_frame();
        tally.stats.open.add(flags.open_amount());
        self.frames.push(Frame {
            serial: quick.serial.get(),
            key: quick.key.get(),
            start,
            stolen,
            position: Position { place: quick.place.get() as u32, ..self.position() },
            tally,
            displaced: self.displaced.len() as u32,
            expected: quick.expected.get(),
            flags,
            weight: 1,
        });
    }

    /// Has the chain start from the frame that is now the innermost.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn rebase(&mut self) {
        let (top, base) = (self.top(), &self.chain.base.quick);
        let is_marker = top.flags.any(Flags::MARKER);
        let shares_place = if is_marker { self.depth() > 0 } else { top.tally.quick.shares_place.get() != 0 };
        base.shares_place.set((shares_place || top.flags.any(Flags::NESTED)).into());
        base.serial.set(top.owner());
        self.chain.base.fuel.set(top.tally.fuel.get());
        // Only the long way hands a transient recorder back.
        (top.flags | Flags::UNUSUAL.when(self.transient)).into_word(&base.flags);
        base.place.set(if self.transient { NOWHERE } else { top.position.place }.into());
        self.salt = salt(top.position.scope);
    }
}
