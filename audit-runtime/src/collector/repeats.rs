//! Tells whether a call repeats an earlier one.
//!
//! An input that this thread has seen repeated is *warm*: it has an entry in the thread's own table,
//! and its calls are counted there with no lock. Any other input goes to the shared table.
//!
//! An input that keeps failing is warm too. That holds only until any failed input of its function
//! succeeds, on whatever thread, or the shared table drops inputs; from then on, that is asked.

use super::frame::{Flags, Frame};
use super::inputs::{Arrival, Inputs, Outcome, Seen};
use super::lane::TallyRef;
use super::recorder::{Local, Recorder};
use super::table::spread;
use super::{Collector, Function};
use crate::recording::Class;
use crate::sync::Word;
use std::sync::atomic::Ordering::Relaxed;

/// A warm entry is its calls, above two marks, above the outcome to expect.
pub(super) struct Warm(pub u64);

impl Warm {
    /// The input stands for itself alone, and not for a sample. A free slot has no such mark, nor has a failure.
    const ITSELF: u64 = 1 << Outcome::BITS;
    const WEAK: u64 = Self::ITSELF << 1;
    pub const CALL: u64 = Self::WEAK << 1;

    pub fn calls(&self) -> u64 {
        self.0 / Self::CALL
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn outcome(&self) -> Outcome {
        Outcome((self.0 & (Self::ITSELF - 1)) as u32)
    }

    pub fn is_weak(&self) -> bool {
        self.0 & Self::WEAK != 0
    }
}

/// While inputs are sampled, one call in this many is tried as a candidate for a hot input.
const SIFT_ONE_IN: u32 = 32;
const CANDIDATES: usize = 2048;
/// A candidate's slot holds its key, with its lead over its rivals in place of the low bits.
const LEAD: u64 = 7;
const LEAD_TO_WIN: u64 = 4;

/// What is known of a call's input as it starts.
#[derive(Clone, Copy)]
pub(super) struct Input {
    pub key: u64,
    pub expected: Outcome,
    pub flags: Flags,
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn repeat_flag(flags: Flags) -> Flags {
    if flags.any(Flags::WEAK) { Flags::LOOKALIKE } else { Flags::REPEAT }
}

/// What a scope adds to the keys of the inputs in it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn salt(scope: u32) -> u64 {
    if scope == 0 { 0 } else { crate::fingerprint::fold(scope.into()) }
}

impl Input {
    /// Counts a call in its input's warm entry, which held `before`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn of_warm(entry: &Word, before: u64, key: u64, flags: Flags) -> Self {
        entry.set(before.wrapping_add(Warm::CALL));
        Self { key, expected: Warm(before).outcome(), flags: flags | repeat_flag(flags) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn none(flags: Flags) -> Self {
        Self { key: 0, expected: Outcome::UNCOMPARED, flags }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn unseen(key: u64, flags: Flags) -> Self {
        Self { key, expected: Outcome::UNCOMPARED, flags: flags.without(Flags::COMPARED) | Flags::UNSEEN }
    }
}

impl Recorder {
    /// Classifies a call whose input is warm, and where it should be in the thread's own table.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn recognise_at_a_glance(&mut self, tally: TallyRef, key: u64, flags: Flags) -> Option<Input> {
        // SAFETY: `self` has the table, and does not change it here.
        let entry = unsafe { tally.stats.warm.glance_as_writer(key) }?;
        let before = entry.get();
        (before & Warm::ITSELF != 0).then(|| Input::of_warm(entry, before, key, flags))
    }

    /// Classifies a call, if that takes no more than a look at the thread's own table.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn recognise(&mut self, tally: TallyRef, key: u64, flags: Flags) -> Option<Input> {
        let local = &self.functions[tally.function];
        match local.warm.get(key).map(|entry| (entry, entry.get())) {
            Some((_, before)) if Warm(before).outcome() == Outcome::ERROR => {
                let retry = Input { key, expected: Outcome::ERROR, flags: flags | Flags::RETRY };
                (!local.shared.doubts_failures.load(Relaxed)).then_some(retry)
            }
            Some((entry, before)) => {
                let has_place = tally.inside[repeat_flag(flags).alike_index()].get() != 0;
                (has_place && before & Warm::ITSELF != 0).then(|| Input::of_warm(entry, before, key, flags))
            }
            None => (key & tally.stats.untracked.get() != 0 && !self.is_tried(key)).then(|| Input::unseen(key, flags)),
        }
    }

    /// The serial moves on at every call, so mixed with the key it makes a fair enough coin.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_tried(&self, key: u64) -> bool {
        spread(key ^ self.serial) < u64::MAX / u64::from(SIFT_ONE_IN)
    }

    /// Classifies a call that was not recognised.
    #[inline(never)]
    pub(super) fn classify(&mut self, tally: TallyRef, key: u64, flags: Flags) -> Input {
        // Tables take 0 for a free slot.
        let (key, untracked) = (key.max(1), tally.stats.untracked.get());
        if untracked != 0 && !(self.is_tried(key) && self.sift(tally.function, key, flags)) {
            let warm = self.functions[tally.function].warm.get(key);
            if let Some(entry) = warm.filter(|entry| Warm(entry.get()).outcome().is_success()) {
                return Input::of_warm(
                    entry,
                    entry.get(),
                    key,
                    flags | Flags::SAMPLE.when(entry.get() & Warm::ITSELF == 0),
                );
            }
            if key & untracked != 0 {
                return Input::unseen(key, flags);
            }
        }
        Input { key, expected: Outcome::PENDING, flags: self.ask_shared(tally.function, key, flags) }
    }

    /// Tries a call's input as a hot one, by majority vote in its slot, and says whether it won.
    #[inline(never)]
    fn sift(&mut self, function: usize, key: u64, flags: Flags) -> bool {
        let scope = self.position().scope;
        let local = &mut self.functions[function];
        if local.candidates.is_empty() {
            if !local.candidates_charge.try_add(CANDIDATES * 8) {
                return false;
            }
            local.candidates = vec![0; CANDIDATES].into();
        }
        let slot = &mut local.candidates[(key >> 40) as usize % CANDIDATES];
        let lead = *slot & LEAD;
        if (*slot ^ key) & !LEAD != 0 {
            *slot = if lead > 1 { *slot - 1 } else { key & !LEAD | 1 };
            return false;
        }
        *slot = if lead + 1 < LEAD_TO_WIN { *slot + 1 } else { 0 };
        if *slot != 0 || local.warm.get(key).is_some_and(|warm| warm.get() & Warm::ITSELF != 0) {
            return false;
        }
        let missed = (LEAD_TO_WIN as u32 - 1) * SIFT_ONE_IN;
        crate::os::keeping_errno(|| local.shared.inputs.lock().promote(key, flags.any(Flags::WEAK), scope, missed))
    }

    /// Returns the call's new flags.
    #[inline(never)]
    fn ask_shared(&mut self, function: usize, key: u64, flags: Flags) -> Flags {
        let scope = self.position().scope;
        // Such calls are the few and, being first calls, often the slow: each is timed.
        self.pause();
        let local = &mut self.functions[function];
        let shared = local.shared.clone();
        let arrival = crate::os::keeping_errno(|| {
            let mut inputs = shared.inputs.lock();
            while inputs.is_full_for(key) {
                drop(inputs);
                self.collector.make_room(&shared);
                inputs = shared.inputs.lock();
            }
            if local.stats.untracked.get() != inputs.untracked {
                local.start_over(&mut inputs);
            }
            inputs.arrive(key, flags.any(Flags::WEAK), scope)
        });
        let flags = match arrival {
            Arrival::New => flags | Flags::COLD,
            Arrival::Retry => flags | Flags::COLD | Flags::RETRY,
            Arrival::Repeat { hot } => {
                flags | Flags::COLD | repeat_flag(flags) | Flags::SAMPLE.when(!hot && local.stats.untracked.get() != 0)
            }
            Arrival::Untracked => Input::unseen(key, flags).flags,
        };
        flags | Flags::TIMED | Flags::ALONE
    }

    /// Tells the tables how a compared call ended, and returns its flags as they should have been.
    pub(super) fn settle(&mut self, frame: &Frame, outcome: Outcome) -> Flags {
        let local = &mut self.functions[frame.tally.function];
        let (weak, is_hit) = (frame.flags.any(Flags::WEAK), frame.flags.any(Flags::CACHE_HIT));
        let alike = Flags::REPEAT | Flags::LOOKALIKE;
        let mut flags = frame.flags.without(alike.when(is_hit));
        let differs = if frame.flags.any(Flags::COLD | Flags::RETRY) {
            let shared = local.shared.clone();
            let mut inputs = shared.inputs.lock();
            let settled = inputs.settle(frame.key, outcome, frame.flags.any(alike), is_hit);
            if settled.has_recovered {
                shared.doubts_failures.store(true, Relaxed);
            }
            if settled.was_retry {
                flags = flags.without(alike) | Flags::RETRY;
            }
            let is_usable = |seen: &Seen| seen.outcome.is_success() || !shared.doubts_failures.load(Relaxed);
            if let Some(seen) =
                settled.warm.filter(is_usable).filter(|_| local.stats.untracked.get() == inputs.untracked)
            {
                if local.warm.is_full() && local.warm.len() >= 1024 && inputs.has_scopes() {
                    local.start_over(&mut inputs);
                }
                local.keep_warm(frame.key, seen);
            }
            settled.differs
        } else if is_hit {
            if let Some(warm) = local.warm.get(frame.key).filter(|warm| warm.get() >= Warm::CALL) {
                warm.sub(Warm::CALL);
            }
            false
        } else {
            outcome.contradicts(frame.expected)
        };
        let class = usize::from(weak);
        if differs && !std::mem::replace(&mut local.differs[class], true) {
            local.shared.inputs.lock().results_differ[class] = true;
            self.rule_out_as_cause(frame.tally.function, if weak { Class::Lookalike } else { Class::Repeat });
        }
        flags
    }
}

impl Local {
    /// Hands the warm counts to the shared table and takes up its present sample.
    fn start_over(&mut self, inputs: &mut Inputs) {
        self.warm
            .drain(&self.stats.warm, |key, entry| inputs.add_calls(key, Warm(entry).calls(), Warm(entry).is_weak()));
        self.stats.untracked.set(inputs.untracked);
        for (key, seen) in inputs.hot.iter().filter_map(|key| inputs.seen.get_key_value(key)) {
            if seen.outcome.0 >= Outcome::UNCOMPARED.0 {
                self.keep_warm(*key, *seen);
            }
        }
    }

    fn keep_warm(&mut self, key: u64, seen: Seen) {
        let is_itself = seen.outcome.is_success() && (self.stats.untracked.get() == 0 || seen.hot);
        let marks = if is_itself { Warm::ITSELF } else { 0 } | if seen.weak { Warm::WEAK } else { 0 };
        let entry = marks | u64::from(seen.outcome.0);
        match self.warm.get(key) {
            Some(known) => known.set(known.get() & !(Warm::CALL - 1) | entry),
            None if seen.hot || self.warm.has_room() => self.warm.insert(key, entry, Some(&self.stats.warm)),
            None => {}
        }
    }
}

impl Collector {
    /// Makes room for one more input of `function`, at the cost of the largest table if need be.
    #[cold]
    fn make_room(&self, function: &Function) {
        if function.change_inputs(|inputs| {
            (inputs.has_scopes() && inputs.sweep(&self.open_scopes.lock())) || inputs.make_room()
        }) {
            return;
        }
        let largest =
            self.functions.lock().iter().flatten().max_by_key(|other| other.input_bytes.load(Relaxed)).cloned();
        let bytes = |function: &Function| function.input_bytes.load(Relaxed);
        // A table of nothing but hot inputs does not shrink.
        let has_shrunk = largest.filter(|largest| bytes(largest) > bytes(function)).is_some_and(|largest| {
            let before = bytes(&largest);
            largest.change_inputs(Inputs::halve);
            bytes(&largest) < before
        });
        if !has_shrunk {
            function.change_inputs(Inputs::halve);
        }
    }
}

impl Function {
    fn change_inputs<T>(&self, change: impl FnOnce(&mut Inputs) -> T) -> T {
        let mut inputs = self.inputs.lock();
        let result = change(&mut inputs);
        self.doubts_failures.fetch_or(inputs.untracked != 0, Relaxed);
        self.input_bytes.store(inputs.bytes(), Relaxed);
        result
    }
}
