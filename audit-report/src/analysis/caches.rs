//! Multipliers that a cache would help.

use super::facts::Facts;
use super::{Found, largest_first};
use crate::report::{CacheOpportunity, Multiplier};
use crate::units::ratio;
use audit_runtime::recording::Mutates;

pub fn find(facts: &Facts, multipliers: &Found<Multiplier>) -> Found<CacheOpportunity> {
    let found = multipliers.iter().filter_map(|(id, multiplier)| {
        let function = facts.function(*id);
        let lookups = function.outcomes.cache_hits + function.outcomes.cache_misses;
        let hit_rate = ratio(function.outcomes.cache_hits as f64, lookups as f64);
        // A skipped `&mut` in a function that reports on its cache is that cache.
        let mutates_its_cache =
            function.declaration.mutates == Mutates::Skipped && lookups > 0 && !function.returns_nothing;
        let is_pure = !facts.works_by_effect(*id) || mutates_its_cache;
        (is_pure && multiplier.caused_by.is_none() && hit_rate < 0.5).then(|| {
            (
                *id,
                CacheOpportunity {
                    func_name: facts.name(*id),
                    location: facts.location(*id),
                    saving: multiplier.wasted_duration,
                    hit_rate,
                },
            )
        })
    });
    largest_first(found.collect(), |(_, cache)| cache.saving)
}
