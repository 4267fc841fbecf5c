//! Reuse distances: how many other inputs come between two calls with the same one. An LRU cache
//! hits just when that is less than its size.
//!
//! Calls only append to a trace, and only until it has enough. When it is full of many different
//! inputs it is thinned by fingerprint, as SHARDS does, and distances are scaled back up.

use super::budget::{Charge, Need};
use super::inputs::Unhashed;
use super::lane::TallyRef;
use super::recorder::Recorder;
use crate::clock::Nanos;
use crate::recording::{Origin, Reuse};
use crate::sync::Locked;
use std::collections::{BTreeMap, HashMap, HashSet};

const MAX_TRACE: usize = 1 << 16;
/// Thinning a trace of fewer inputs than this would leave too few to tell by.
const THINNABLE: usize = 8192;
/// The calls to follow, for a function that the user chose and for one that nobody did.
const MAX_CALLS: (u64, u64) = (400_000, 5_000);
/// No cache is quicker than a call this short, so once that is clear the trace ends.
const TOO_CHEAP: f32 = 100.0;

/// The calls and their time, by the least cache size at which they hit.
type Hits = BTreeMap<u64, (u64, u64)>;

#[derive(Default)]
pub(super) struct Trace {
    /// Keys, and how long their calls took.
    entries: Vec<(u64, f32)>,
    /// A key is followed if it has none of these bits.
    dropped: u64,
    calls: u64,
    is_over: bool,
    /// What is left of the entries once the trace is over and has been read.
    hits: Option<Hits>,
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

    /// Reads a trace. It works on a copy, so that no call waits meanwhile.
    pub fn read(shared: &Locked<Self>) -> Reuse {
        let copy = {
            let trace = shared.lock();
            Self { entries: trace.entries.clone(), hits: trace.hits.clone(), charge: Charge::default(), ..*trace }
        };
        let hits = copy.hits.clone().unwrap_or_else(|| copy.work_out_hits());
        if copy.is_over && copy.hits.is_none() {
            *shared.lock() = Self { calls: copy.calls, is_over: true, hits: Some(hits.clone()), ..Self::default() };
        }
        Reuse { calls: copy.calls, is_cut_short: copy.is_over, hits, ..Reuse::default() }
    }

    fn work_out_hits(&self) -> Hits {
        let (mut latest, mut uses) = (HashMap::<u64, usize, Unhashed>::default(), LatestUses::new(self.entries.len()));
        let mut by_distance = Vec::new();
        for (now, &(key, took)) in self.entries.iter().enumerate() {
            match latest.insert(key, now) {
                Some(then) => {
                    uses.flip(then);
                    let (calls, time) = &mut by_distance[latest.len() - 1 - uses.before(then)];
                    (*calls, *time) = (*calls + 1, *time + took as u64);
                }
                None => by_distance.push((0, 0)),
            }
            uses.flip(now);
        }
        let (scale, mut hits) = (self.dropped + 1, Hits::new());
        for (others, (calls, time)) in (0..).zip(by_distance).filter(|(_, (calls, _))| *calls > 0) {
            let hit = hits.entry(rounded_up(others * scale + 1)).or_default();
            *hit = (hit.0 + calls * scale, hit.1 + time * scale);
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

/// A bit at each key's latest use, counted by word and by group of words.
struct LatestUses {
    bits: Vec<u64>,
    in_word: Vec<u8>,
    in_group: Vec<u32>,
}

impl LatestUses {
    const WORDS_IN_GROUP: usize = 32;

    fn new(times: usize) -> Self {
        let words = times.div_ceil(64);
        Self { bits: vec![0; words], in_word: vec![0; words], in_group: vec![0; words.div_ceil(Self::WORDS_IN_GROUP)] }
    }

    fn flip(&mut self, time: usize) {
        let (word, bit) = (time / 64, 1 << (time % 64));
        self.bits[word] ^= bit;
        let change = if self.bits[word] & bit == 0 { -1 } else { 1 };
        let group = &mut self.in_group[word / Self::WORDS_IN_GROUP];
        (self.in_word[word], *group) =
            (self.in_word[word].wrapping_add_signed(change), group.wrapping_add_signed(change.into()));
    }

    /// How many keys were last used before `time`.
    fn before(&self, time: usize) -> usize {
        let (word, group) = (time / 64, time / 64 / Self::WORDS_IN_GROUP);
        let words: u32 = self.in_word[group * Self::WORDS_IN_GROUP..word].iter().copied().map(u32::from).sum();
        let bits = (self.bits[word] & ((1 << (time % 64)) - 1)).count_ones();
        (self.in_group[..group].iter().sum::<u32>() + words + bits) as usize
    }
}

/// Sizes are exact up to 256, and within 1% from there.
fn rounded_up(size: u64) -> u64 {
    size.next_multiple_of(1 << size.ilog2().saturating_sub(7))
}

impl Recorder {
    /// Adds a call that has succeeded to its function's trace.
    #[inline(never)]
    pub(super) fn trace(&mut self, tally: TallyRef, key: u64, took: Option<Nanos>) {
        let (mean, local) = (self.nodes[tally.node].cadence.mean(), &mut self.functions[tally.function]);
        if !local.traces || key == 0 {
            return;
        }
        let is_instrumented = local.shared.site.source.origin == Origin::Instrumented;
        let mut trace = crate::os::keeping_errno(|| local.shared.trace.lock());
        trace.is_over |= trace.calls >= if is_instrumented { MAX_CALLS.1 } else { MAX_CALLS.0 }
            || (trace.calls >= 20_000 && local.cadence.mean() < TOO_CHEAP);
        if !trace.is_over {
            trace.add(key, took.map_or(mean, |took| took as f32));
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
                trace.work_out_hits().range(..=size as u64).map(|(_, hit)| hit.0).sum::<u64>(),
                keys.iter().filter(is_hit).count() as u64
            );
        }
    }
}
