//! Reuse distances: how many other inputs come between two calls with the same one. An LRU cache
//! hits just when that is less than its size.
//!
//! Calls only append to a trace, and only until it has enough. When it is full of many different
//! inputs it is thinned by fingerprint, as SHARDS does, and distances are scaled back up.

use super::budget::{Charge, Need};
use super::frame::{Flags, Frame};
use super::inputs::{Outcome, Unhashed};
use super::recorder::Recorder;
use crate::clock::Nanos;
use crate::recording::Origin;
use std::collections::{BTreeMap, HashMap, HashSet};

const MAX_TRACE: usize = 1 << 16;
/// Thinning a trace of fewer inputs than this would leave too few to tell by.
const THINNABLE: usize = 8192;
/// The calls to follow, for a function that the user chose and for one that nobody did.
const MAX_CALLS: (u64, u64) = (400_000, 5_000);
/// No cache is quicker than a call this short, so once that is clear the trace ends.
const TOO_CHEAP: f32 = 100.0;

#[derive(Default)]
pub(super) struct Trace {
    /// Keys, and how long their calls took.
    entries: Vec<(u64, f32)>,
    /// A key is followed if it has none of these bits.
    dropped: u64,
    pub calls: u64,
    pub is_over: bool,
    charge: Charge<{ Need::TRACES }>,
}

impl Trace {
    fn add(&mut self, key: u64, took: f32) {
        if self.entries.len() == self.entries.capacity() && !self.make_room() {
            self.is_over = true;
            return;
        }
        self.calls += 1;
        if key & self.dropped == 0 {
            self.entries.push((key, took));
        }
    }

    #[cold]
    fn make_room(&mut self) -> bool {
        let more = self.entries.len().max(4);
        if self.entries.len() < MAX_TRACE && self.charge.try_add(more * size_of::<(u64, f32)>()) {
            self.entries.reserve_exact(more);
            return true;
        }
        let can_thin = self.entries.iter().map(|entry| entry.0).collect::<HashSet<_, Unhashed>>().len() >= THINNABLE;
        if can_thin {
            let dropped = self.dropped << 1 | 1;
            self.entries.retain(|(key, _)| key & dropped == 0);
            self.dropped = dropped;
        }
        can_thin
    }

    pub fn copy(&self) -> Self {
        Self { entries: self.entries.clone(), charge: Charge::default(), ..*self }
    }

    /// The calls and their time, by the least cache size at which they hit.
    pub fn hits(&self) -> BTreeMap<u64, (u64, u64)> {
        // A Fenwick tree with a 1 at each key's latest use counts the keys used since any time.
        let mut tree = vec![0i32; self.entries.len() + 1];
        let change = |tree: &mut [i32], at: usize, by| {
            std::iter::successors(Some(at + 1), |at| Some(at + (at & at.wrapping_neg())))
                .take_while(|&at| at <= self.entries.len())
                .for_each(|at| tree[at] += by)
        };
        let before = |tree: &[i32], at: usize| {
            std::iter::successors(Some(at), |at| Some(at & at.wrapping_sub(1)))
                .take_while(|&at| at > 0)
                .map(|at| tree[at])
                .sum::<i32>()
        };
        let (scale, mut latest, mut hits) =
            (self.dropped + 1, HashMap::<u64, usize, Unhashed>::default(), BTreeMap::<u64, (u64, u64)>::new());
        for (now, &(key, took)) in self.entries.iter().enumerate() {
            if let Some(then) = latest.insert(key, now) {
                let others = (latest.len() as i32 - before(&tree, then + 1)) as u64;
                let hit = hits.entry(rounded_up(others * scale + 1)).or_default();
                *hit = (hit.0 + scale, hit.1 + took as u64 * scale);
                change(&mut tree, then, -1);
            }
            change(&mut tree, now, 1);
        }
        // By chance the sample has too many or too few of the hot keys, which are the ones that
        // come back soonest. So that is where the difference is made up.
        let (calls, time) = hits.values().fold((0, 0), |sum, hit| (sum.0 + hit.0, sum.1 + hit.1));
        let mut missing = self.calls as i64 - (self.entries.len() as u64 * scale) as i64;
        for hit in hits.values_mut() {
            let made_up = missing.max(-(hit.0 as i64));
            *hit = (hit.0.saturating_add_signed(made_up), hit.1.saturating_add_signed(made_up * (time / calls) as i64));
            missing -= made_up;
        }
        hits
    }
}

/// Sizes are exact up to 256, and within 1% from there.
fn rounded_up(size: u64) -> u64 {
    size.next_multiple_of(1 << size.ilog2().saturating_sub(7))
}

impl Recorder {
    /// Adds a call that has ended to its function's trace.
    #[inline(never)]
    pub(super) fn trace(&mut self, frame: &Frame, flags: Flags, outcome: Outcome, took: Option<Nanos>) {
        let (mean, local) = (self.nodes[frame.tally.node].cadence.mean(), &mut self.functions[frame.tally.function]);
        // A cache would have spared the calls inside a repeat, and would not keep a failure.
        if !local.traces || !outcome.is_success() || flags.any(Flags::WEAK | Flags::NESTED_ALIKE) {
            return;
        }
        let is_instrumented = local.shared.site.source.origin == Origin::Instrumented;
        let mut trace = local.shared.trace.lock();
        trace.is_over |= trace.calls >= if is_instrumented { MAX_CALLS.1 } else { MAX_CALLS.0 }
            || (trace.calls >= 20_000 && local.cadence.mean() < TOO_CHEAP);
        if !trace.is_over {
            trace.add(frame.key, took.map_or(mean, |took| took as f32));
        }
        local.traces = !trace.is_over;
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn distances_predict_a_real_lru_cache() {
        let keys: Vec<_> = (0..5000)
            .map(|n| crate::fingerprint::mix(n) % 200)
            .map(|key| crate::fingerprint::mix(key * key / 200))
            .collect();
        let mut trace = Trace::default();
        keys.iter().for_each(|&key| trace.add(key, 1.0));
        for size in [1, 7, 64, 150] {
            let mut cache = Vec::new();
            let is_hit = |key: &&u64| {
                let found = cache.iter().position(|cached| cached == *key).map(|at| cache.remove(at));
                cache.insert(0, **key);
                cache.truncate(size);
                found.is_some()
            };
            assert_eq!(
                trace.hits().range(..=size as u64).map(|(_, hit)| hit.0).sum::<u64>(),
                keys.iter().filter(is_hit).count() as u64
            );
        }
    }
}
