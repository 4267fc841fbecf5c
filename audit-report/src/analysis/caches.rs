//! Multipliers that a cache would help: by how much at each size, net of what the cache costs.

use super::facts::Facts;
use super::{Found, largest_first};
use crate::report::{CacheOpportunity, CachePoint, Multiplier, Remedy};
use crate::units::{ratio, seconds};
use audit_runtime::recording::{Footprint, Mutates, Reuse, Variation};

// What an LRU cache costs, in seconds. The benchmark `advice` holds the model to a real one.
const LOOKUP: f64 = 12e-9;
/// Evicting one entry and adding another.
const INSERT: f64 = 35e-9;
/// By this much a timed call can seem longer than it is, and so be spared less.
const CLOCK_DOUBT: f64 = 10e-9;
/// Allocating one block and filling it.
const BLOCK: f64 = 36e-9;
const COPIED_BYTE: f64 = 0.04e-9;
/// An entry's links and its slot in the table, and an allocator's overhead for a block.
const ENTRY_BYTES: u64 = 48;
const BLOCK_BYTES: u64 = 16;

/// The advised size gets this much of the best saving.
const ENOUGH: f64 = 0.95;
/// A saving of less than this share of the function's time could as well be a loss.
const WORTH_IT: f64 = 0.1;

pub fn find(facts: &Facts, multipliers: &Found<Multiplier>) -> Found<CacheOpportunity> {
    let found = multipliers.iter().filter_map(|(id, multiplier)| {
        let function = facts.function(*id);
        let lookups = function.outcomes.cache_hits + function.outcomes.cache_misses;
        let hit_rate = ratio(function.outcomes.cache_hits as f64, lookups as f64);
        // A skipped `&mut` in a function that reports on its cache is that cache.
        let mutates_its_cache =
            function.declaration.mutates == Mutates::Skipped && lookups > 0 && !function.returns_nothing;
        let is_pure = !facts.works_by_effect(*id) || mutates_its_cache;
        let has_whole_key = function.parts.iter().all(|part| part.how.is_proof());
        // No cache reaches from one process to another.
        let own_repeats = multiplier.repeat_count - facts.repeats_between_processes(*id);
        let wasted_duration = multiplier.wasted_duration * ratio(own_repeats as f64, multiplier.repeat_count as f64);
        let multiplier = &Multiplier { repeat_count: own_repeats, wasted_duration, ..multiplier.clone() };
        (is_pure && own_repeats > 0 && has_whole_key && multiplier.caused_by.is_none() && hit_rate < 0.5)
            .then(|| (*id, describe(facts, *id, multiplier, hit_rate)))
    });
    largest_first(found.collect(), |(_, cache)| cache.saving)
}

fn cloning(size: Footprint) -> f64 {
    size.blocks as f64 * BLOCK + size.bytes as f64 * COPIED_BYTE
}

/// The hit rate and the net saving at each size at which they change.
fn curve(reuse: &Reuse, multiplier: &Multiplier) -> (Vec<CachePoint>, f64) {
    // With no trace to go by, all that is known is that a cache of everything would always hit.
    let everything = super::map_of([(multiplier.distinct_inputs.max(1), (multiplier.repeat_count, 1))]);
    let hits = if reuse.hits.is_empty() { &everything } else { &reuse.hits };
    let (all_hits, all_time) = hits.values().fold((0.0, 0.0), |sum, hit| (sum.0 + hit.0 as f64, sum.1 + hit.1 as f64));
    let (calls, repeats) = if reuse.is_cut_short || reuse.hits.is_empty() {
        (multiplier.call_count as f64, multiplier.repeat_count as f64)
    } else {
        (reuse.calls as f64, all_hits)
    };
    // A hit hashes the key and then compares it.
    let (lookup, clone) =
        (LOOKUP + 2.0 * seconds(reuse.key_time), if reuse.result_is_shared { 0.0 } else { cloning(reuse.result) });
    let (mut hit_calls, mut hit_time) = (0.0, 0.0);
    let point = |(&size, &(more_calls, more_time)): (&u64, &(u64, u64))| {
        (hit_calls, hit_time) = (hit_calls + more_calls as f64, hit_time + more_time as f64);
        let hits = repeats * ratio(hit_calls, all_hits);
        let spared = if all_time > 0.0 { hit_time / all_time } else { ratio(hit_calls, all_hits) };
        let cost =
            calls * (lookup + clone) + hits * CLOCK_DOUBT + (calls - hits).max(0.0) * (INSERT + cloning(reuse.key));
        CachePoint { size, hit_rate: ratio(hits, calls).min(1.0), saving: multiplier.wasted_duration * spared - cost }
    };
    (hits.iter().map(point).collect(), lookup + clone)
}

fn describe(facts: &Facts, id: usize, multiplier: &Multiplier, hit_rate: f64) -> CacheOpportunity {
    let reuse = &facts.function(id).reuse;
    let (mut curve, cost_per_hit) = curve(reuse, multiplier);
    let best = curve.iter().map(|point| point.saving).fold(f64::MIN, f64::max);
    let advised =
        curve.iter().find(|point| point.saving >= best * ENOUGH).or(curve.last()).copied().unwrap_or_default();
    let is_constant_in_loops = |(_, path): (usize, &audit_runtime::recording::Path)| {
        path.runs.calls_in_loops == path.calls && !path.parts.contains(&Variation::WithinRuns)
    };
    let remedy = match advised.size {
        _ if best < multiplier.wasted_duration * WORTH_IT => Remedy::TooCheap,
        1 if facts.paths_of(id).all(is_constant_in_loops) => Remedy::Hoist,
        1 => Remedy::RememberLast,
        _ => Remedy::Lru,
    };
    // Neighbours that differ by less than half a point say the same.
    let (last, mut kept) = (curve.last().map(|point| point.size), f64::MIN);
    curve.retain(|point| {
        let stays = point.hit_rate - kept >= 0.005
            || point.size == advised.size
            || point.size.is_power_of_two()
            || Some(point.size) == last;
        kept = if stays { point.hit_rate } else { kept };
        stays
    });
    let Footprint { bytes, blocks } = reuse.key + reuse.result;
    CacheOpportunity {
        func_name: facts.name(id),
        location: facts.location(id),
        saving: if remedy == Remedy::TooCheap { 0.0 } else { best },
        hit_rate,
        remedy,
        advised,
        memory_bytes: advised.size.saturating_mul(ENTRY_BYTES + bytes + blocks * BLOCK_BYTES),
        cost_per_hit,
        curve,
    }
}
