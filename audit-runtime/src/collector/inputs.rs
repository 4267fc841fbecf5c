//! The inputs that one function has had, on any thread.
//!
//! Past the limit, inputs are sampled by their fingerprint and never by call: an input is tracked in
//! all of its calls or in none, so a repeat that is seen is real. Hot inputs are tracked on top of
//! the sample, as chance would otherwise decide whether they show at all.

use super::budget::{self, Charge, Need};
use crate::recording::TOP_INPUTS;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hasher};

/// Repeats are exact up to this many inputs: what a table of 2^17 slots holds.
const EXACT_LIMIT: usize = 114_688;
/// A table may have this many whatever the budget says.
const FLOOR: usize = 14;
const MAX_HOT: usize = 1024;
/// An input inside a scope is soon gone, so it has to repeat this often to be worth a warm copy.
const WARM_IN_SCOPE: u32 = 32;

/// How a call ended, in 24 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Outcome(pub(super) u32);

impl Outcome {
    pub(super) const BITS: u32 = 24;
    /// No call has ended yet.
    pub const PENDING: Self = Self(0);
    /// A panic or a cancellation.
    pub const BROKEN: Self = Self(1);
    pub const ERROR: Self = Self(2);
    /// A success whose value is unknown.
    pub const UNCOMPARED: Self = Self(3);

    #[inline(always)]
    pub fn of(fingerprint: u64) -> Self {
        Self((fingerprint.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - Self::BITS)) as u32 | 4)
    }

    #[inline]
    pub fn is_success(self) -> bool {
        self.0 >= Self::UNCOMPARED.0
    }

    #[inline]
    pub(super) fn is_value(self) -> bool {
        self.0 > Self::UNCOMPARED.0
    }

    /// Whether this outcome shows that the input does not decide the result.
    pub fn contradicts(self, earlier: Self) -> bool {
        (self.is_value() && earlier.is_value() && self != earlier) || (self == Self::ERROR && earlier.is_success())
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    pub calls: u32,
    pub outcome: Outcome,
    pub scope: u32,
    pub weak: bool,
    pub hot: bool,
}

#[derive(Default)]
pub(super) struct Inputs {
    pub seen: HashMap<u64, Seen, Unhashed>,
    /// An input is in the sample if it has none of these bits.
    pub untracked: u64,
    pub hot: Vec<u64>,
    has_scopes: bool,
    /// The most repeated inputs of scopes that have ended, by their calls.
    pub retired: Vec<(u64, u64)>,
    pub distinct: u64,
    pub results_agree: bool,
    /// For inputs compared by content, and weakly.
    pub results_differ: [bool; 2],
    charge: Charge<{ Need::INPUTS }>,
}

pub(super) enum Arrival {
    New,
    Retry,
    Repeat { hot: bool },
    Untracked,
}

/// What the end of a call turned out to mean.
#[derive(Default)]
pub(super) struct Settled {
    /// It began while the first call was open, and that one failed.
    pub was_retry: bool,
    pub differs: bool,
    /// The input had only failed, and has now succeeded.
    pub has_recovered: bool,
    /// The input is worth keeping in the thread's own table.
    pub warm: Option<Seen>,
}

impl Inputs {
    /// Whether a new input needs [`Inputs::make_room`] first.
    pub fn is_full_for(&self, key: u64) -> bool {
        self.seen.len() == self.seen.capacity() && key & self.untracked == 0 && !self.seen.contains_key(&key)
    }

    pub fn arrive(&mut self, key: u64, weak: bool, scope: u32) -> Arrival {
        match self.seen.get(&key) {
            Some(seen) if matches!(seen.outcome, Outcome::BROKEN | Outcome::ERROR) => Arrival::Retry,
            // A hot input that was picked up late is known to the table before any call is.
            Some(seen) if seen.hot && seen.outcome == Outcome::PENDING => Arrival::New,
            Some(seen) => Arrival::Repeat { hot: seen.hot },
            None if key & self.untracked != 0 => Arrival::Untracked,
            None => {
                self.seen.insert(key, Seen { scope, weak, ..Seen::default() });
                self.has_scopes |= scope != 0;
                self.distinct += if weak { 0 } else { self.untracked.wrapping_add(1) };
                Arrival::New
            }
        }
    }

    /// Notes how a call ended. A cache hit says nothing of the result, and does not count.
    pub fn settle(&mut self, key: u64, outcome: Outcome, is_repeat: bool, is_hit: bool) -> Settled {
        let Some(seen) = self.seen.get_mut(&key) else { return Settled::default() };
        let outcome = if is_hit { Outcome::UNCOMPARED } else { outcome };
        let earlier = seen.outcome;
        let was_retry = is_repeat && !earlier.is_success() && (earlier != Outcome::PENDING || !outcome.is_success());
        let differs = outcome.contradicts(earlier) && (is_repeat || outcome.is_success());
        self.results_differ[usize::from(seen.weak)] |= differs;
        self.results_agree |= !seen.weak && outcome.is_value() && outcome == earlier;
        if !earlier.is_value() && outcome.0 > earlier.0 {
            seen.outcome = outcome;
        }
        let repeated = is_repeat && !was_retry;
        if !is_hit && (outcome.is_success() || repeated) {
            seen.calls = seen.calls.saturating_add(1);
        }
        let lasts = seen.scope == 0 || seen.calls >= WARM_IN_SCOPE;
        let warm = match seen.outcome {
            Outcome::ERROR => earlier == Outcome::ERROR && lasts,
            known => known.is_success() && (seen.hot || (repeated && lasts)),
        };
        let has_recovered = matches!(earlier, Outcome::BROKEN | Outcome::ERROR) && outcome.is_success();
        Settled { was_retry, differs, has_recovered, warm: warm.then_some(*seen) }
    }

    /// Tracks an input that has shown itself hot, after about `calls` calls.
    pub fn promote(&mut self, key: u64, weak: bool, scope: u32, calls: u32) -> bool {
        let known = self.seen.get(&key).map(|seen| seen.hot);
        if known != Some(true)
            && self.hot.len() < MAX_HOT.min(self.seen.capacity() / 4)
            && (known.is_some() || self.seen.len() < self.seen.capacity())
        {
            self.seen.entry(key).or_insert(Seen { calls, scope, weak, ..Seen::default() }).hot = true;
            self.hot.push(key);
            return true;
        }
        known == Some(true)
    }

    /// Adds calls that a thread had counted on its own.
    pub fn add_calls(&mut self, key: u64, calls: u64, weak: bool) {
        match self.seen.get_mut(&key) {
            Some(seen) => seen.calls = seen.calls.saturating_add(calls.try_into().unwrap_or(u32::MAX)),
            None if !weak => keep_top(&mut self.retired, calls, key),
            None => {}
        }
    }

    pub fn has_scopes(&self) -> bool {
        self.has_scopes && self.seen.len() >= 1024
    }

    /// Forgets the inputs of scopes that have ended, which cannot repeat any more, if they are
    /// enough to be worth it.
    pub fn sweep(&mut self, open: &HashSet<u32>) -> bool {
        let lives = |seen: &Seen| seen.scope == 0 || open.contains(&seen.scope);
        if self.seen.values().filter(|seen| lives(seen)).count() > self.seen.len() * 3 / 4 {
            return false;
        }
        let mut retired = std::mem::take(&mut self.retired);
        self.keep(|key, seen| {
            let lives = lives(seen);
            if !lives && !seen.weak {
                keep_top(&mut retired, seen.calls.into(), key);
            }
            lives
        });
        self.retired = retired;
        true
    }

    /// Grows the table, or at the limit samples it. `false` means that the budget is in the way.
    pub fn make_room(&mut self) -> bool {
        let len = self.seen.len();
        if len >= EXACT_LIMIT {
            self.halve();
        } else if len < FLOOR || budget::allows(Need::INPUTS, bytes_for(len * 2)) {
            self.seen.reserve(1);
        } else {
            return false;
        }
        self.charge.set(self.bytes());
        true
    }

    /// Drops half of the sample.
    pub fn halve(&mut self) {
        if self.untracked == 0 {
            // Until now every input was known, so this is the one fair chance to pick the hot ones.
            let calls: u64 = self.seen.values().map(|seen| u64::from(seen.calls)).sum();
            let hot_from = (calls / (MAX_HOT / 2).min(self.seen.len() / 4).max(1) as u64).max(8);
            for (key, seen) in self.seen.iter_mut().filter(|(_, seen)| u64::from(seen.calls) > hot_from) {
                seen.hot = true;
                self.hot.push(*key);
            }
        }
        self.untracked = self.untracked << 1 | 1;
        let untracked = self.untracked;
        self.keep(|key, seen| seen.hot || key & untracked == 0);
    }

    /// Rebuilds the table, as removing in place would leave it full of tombstones.
    fn keep(&mut self, mut wanted: impl FnMut(u64, &Seen) -> bool) {
        let kept: Vec<_> =
            std::mem::take(&mut self.seen).into_iter().filter(|(key, seen)| wanted(*key, seen)).collect();
        self.seen.reserve(kept.len() + 1);
        self.seen.extend(kept);
        self.hot.retain(|key| self.seen.contains_key(key));
        self.charge.set(self.bytes());
    }

    pub fn bytes(&self) -> usize {
        bytes_for(self.seen.capacity())
    }
}

fn bytes_for(capacity: usize) -> usize {
    capacity * 8 / 7 * (size_of::<(u64, Seen)>() + 1)
}

/// Keeps `top` the repeated inputs with the most calls, most first.
pub(super) fn keep_top(top: &mut Vec<(u64, u64)>, calls: u64, key: u64) {
    if calls > 1 && top.get(TOP_INPUTS - 1).is_none_or(|&(least, _)| calls > least) {
        top.insert(top.partition_point(|&(more, _)| more >= calls), (calls, key));
        top.truncate(TOP_INPUTS);
    }
}

pub(super) type Unhashed = BuildHasherDefault<AlreadyMixed>;

#[derive(Default)]
pub(super) struct AlreadyMixed(u64);

impl Hasher for AlreadyMixed {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(self.0 ^ u64::from(byte)));
    }

    /// The low bits of sampled keys are all 0, so the table gets the high ones in their place.
    fn write_u64(&mut self, key: u64) {
        self.0 = key ^ (key >> 40);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
