//! An open call.

use super::inputs::Outcome;
use super::lane::{Stats, TallyRef};
use crate::clock::{Nanos, Ticks};
use crate::recording::{Class, Dims, Footprint};
use crate::sync::Private;

/// Where a call made now would be: its place, and the scope in which it could repeat.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Position {
    pub(super) place: u32,
    pub(super) scope: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    /// Names this call among all calls of the process.
    pub serial: u64,
    /// The input's fingerprint; for a marker, its [`Frame::owner`].
    pub key: u64,
    /// On the precise clock if the call is timed, and on the coarse one if not.
    pub start: u64,
    /// The recorder's own time at the start, so that what it adds since can be taken off.
    pub stolen: Ticks,
    /// The position inside the call.
    pub position: Position,
    pub tally: TallyRef,
    /// Where the runs that it has displaced begin, in the recorder's stack of them.
    pub displaced: u32,
    /// The outcome that this input had before.
    pub expected: Outcome,
    pub flags: Flags,
    /// How many calls this one's time stands for.
    pub weight: u32,
}

impl Frame {
    /// The serial of the call that owns the runs that start here.
    #[inline]
    pub fn owner(&self) -> u64 {
        if self.flags.any(Flags::MARKER) { self.key } else { self.serial }
    }
}

/// What only a few calls need, kept apart so that the rest stay small.
#[derive(Clone, Copy, Default)]
pub(super) struct Extra {
    pub serial: u64,
    pub began: Nanos,
    pub waited: Nanos,
    pub dims: Option<Dims>,
    pub key_size: Footprint,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Flags(u32);

impl Flags {
    pub const NONE: Self = Self(0);
    /// The input is tracked, so the result is wanted.
    pub const COMPARED: Self = Self(1);
    pub const REPEAT: Self = Self(1 << 1);
    pub const LOOKALIKE: Self = Self(1 << 2);
    pub const UNSEEN: Self = Self(1 << 3);
    /// Inside another call of the same function.
    pub const NESTED: Self = Self(1 << 4);
    /// Inside another repeat, or lookalike, of the same function.
    pub const NESTED_ALIKE: Self = Self(1 << 5);
    /// Some part of the input was compared weakly.
    pub const WEAK: Self = Self(1 << 6);
    pub const TIMED: Self = Self(1 << 7);
    /// Not compared, to save hashing.
    pub const SKIPPED: Self = Self(1 << 8);
    /// It goes into the trace of its function's inputs.
    pub const TRACED: Self = Self(1 << 9);
    /// Its input has so far only failed.
    pub const RETRY: Self = Self(1 << 10);

    // A call with any of the following is no quick call, and has more to do at its end.
    /// Its node learns from it, and it stands for the untimed calls before it.
    pub const ATTENDED: Self = Self(1 << 11);
    /// The input was looked up in the shared table, which waits to hear the outcome.
    pub const COLD: Self = Self(1 << 12);
    /// The input stands for others that are not tracked.
    pub const SAMPLE: Self = Self(1 << 13);
    /// The cost of comparing it is measured.
    pub const MEASURED: Self = Self(1 << 14);
    pub const FIRST_CALLS: Self = Self(1 << 15);
    pub const STREAMED: Self = Self(1 << 16);
    pub const LOGGED: Self = Self(1 << 17);
    /// It has an [`Extra`].
    pub const EXTRA: Self = Self(1 << 18);
    pub const SCOPE: Self = Self(1 << 19);
    pub const CACHE_HIT: Self = Self(1 << 20);
    pub const CACHE_MISS: Self = Self(1 << 21);
    /// No call at all: it only holds a position, for a context or the thread's top level.
    pub const MARKER: Self = Self(1 << 22);
    /// It is timed because of what it is and not by chance, so it stands for no other call.
    pub const ALONE: Self = Self(1 << 23);
    pub const TIMED_OUT: Self = Self(1 << 24);
    /// A marker that brought its position from another thread or task.
    pub const HANDED_OVER: Self = Self(1 << 25);
    pub const UNUSUAL: Self = Self(!(Self::ATTENDED.0 - 1));

    #[inline]
    pub fn any(self, of: Self) -> bool {
        self.0 & of.0 != 0
    }

    #[inline]
    pub const fn with(self, these: Self) -> Self {
        Self(self.0 | these.0)
    }

    #[inline]
    pub fn without(self, these: Self) -> Self {
        Self(self.0 & !these.0)
    }

    #[inline]
    pub fn when(self, condition: bool) -> Self {
        Self(if condition { self.0 } else { 0 })
    }

    #[inline]
    pub fn class(self) -> Option<Class> {
        if self.any(Self::REPEAT) {
            Some(Class::Repeat)
        } else if self.any(Self::LOOKALIKE) {
            Some(Class::Lookalike)
        } else {
            self.any(Self::UNSEEN).then_some(Class::Unseen)
        }
    }

    /// What the call adds to its function's `open` word.
    #[inline]
    pub fn open_amount(self) -> u64 {
        1 | u64::from(self.any(Self::REPEAT)) << Stats::OPEN_REPEAT
            | u64::from(self.any(Self::LOOKALIKE)) << Stats::OPEN_LOOKALIKE
    }

    /// 1 for a repeat, 2 for a lookalike, and otherwise 0.
    #[inline]
    pub fn alike_index(self) -> usize {
        (self.0 >> 1) as usize & 3
    }

    #[inline]
    pub fn from_word(word: &Private) -> Self {
        Self(word.get() as u32)
    }

    #[inline]
    pub fn into_word(self, word: &Private) {
        word.set(self.0.into());
    }

    pub fn cache_hit(self) -> Option<bool> {
        self.any(Self::CACHE_HIT | Self::CACHE_MISS).then_some(self.any(Self::CACHE_HIT))
    }
}

impl std::ops::BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        self.with(other)
    }
}

impl std::ops::BitOrAssign for Flags {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
