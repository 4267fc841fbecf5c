//! Totals, for the run and for each function.

use super::facts::Facts;
use super::waste::Waste;
use super::{largest_first, map_of};
use crate::report::{Allocations, Bin, FunctionSummary, Outcomes, SuggestedDep, Summary};
use crate::units::{ratio, seconds};
use audit_runtime::histogram::Histogram;
use audit_runtime::recording::Function;

/// A dependency is suggested if the functions that seem to call it have this much of the run as self time.
const DEP_SHARE: f64 = 0.25;
const MAX_BINS: f64 = 24.0;

pub fn of(facts: &Facts, waste: &Waste) -> Summary {
    let called = facts.functions().filter(|&(id, _)| facts.calls(id) > 0);
    let functions = super::map_of(called.map(|(id, function)| (facts.name(id), describe(facts, waste, id, function))));
    Summary {
        total_calls: functions.values().map(|function| function.call_count).sum(),
        unique_functions: functions.len(),
        elapsed: facts.elapsed,
        wasted_duration: waste.busy,
        wasted_wait: waste.waited,
        functions,
    }
}

fn describe(facts: &Facts, waste: &Waste, id: usize, function: &Function) -> FunctionSummary {
    let (latency, outcomes) = (&function.latency, &function.outcomes);
    let (call_count, total_duration) = (facts.calls(id), facts.total_time(id));
    let waited: f64 = facts.paths_of(id).map(|(_, path)| seconds(path.waited)).sum();
    FunctionSummary {
        location: facts.location(id),
        call_count,
        total_duration,
        self_duration: facts.self_time(id),
        avg_duration: ratio(total_duration, call_count as f64),
        min_duration: latency.min / 1e9,
        max_duration: latency.max / 1e9,
        p50: latency.percentile(0.5) / 1e9,
        p99: latency.percentile(0.99) / 1e9,
        p99_9: latency.percentile(0.999) / 1e9,
        histogram: bins(latency, 1e-9),
        busy_duration: (total_duration - waited).max(0.0),
        sampled: facts.is_sampled(id),
        cache_hits: outcomes.cache_hits,
        cache_misses: outcomes.cache_misses,
        errors: outcomes.errors.clone(),
        retries: outcomes.retries,
        panics: outcomes.panics,
        cancelled: outcomes.cancelled,
        unfinished: outcomes.unfinished,
        outcomes: attempts(outcomes, call_count, total_duration),
        items: function.items,
        items_per_second: ratio(function.items as f64, total_duration),
        calls_per_second: ratio(call_count as f64, total_duration),
        allocations: Some(function.heap).filter(|heap| heap.allocations > 0).map(|heap| Allocations {
            count: heap.allocations,
            bytes: heap.bytes,
            peak_bytes: heap.peak,
            wasted_bytes: if waste.is_multiplier(id) { heap.in_repeats } else { 0 },
        }),
        instrumented: facts.is_instrumented(id),
    }
}

fn attempts(outcomes: &audit_runtime::recording::Outcomes, calls: u64, total_duration: f64) -> Outcomes {
    // It can be an estimate, and has a retry inside a retry twice.
    let retry_duration = seconds(outcomes.retry_time).min(total_duration);
    let (attempts, errors) = (calls.saturating_sub(outcomes.unfinished), outcomes.errors.values().sum::<u64>());
    let failures = errors + outcomes.panics + outcomes.cancelled + outcomes.silent_timeouts;
    Outcomes {
        attempts,
        first_try_successes: attempts.saturating_sub(failures + outcomes.retries_succeeded),
        timeouts: outcomes.timeouts,
        error_shares: map_of(
            outcomes.errors.iter().map(|(kind, &count)| (kind.clone(), ratio(count as f64, errors as f64))),
        ),
        retries_succeeded: outcomes.retries_succeeded,
        retries_failed: outcomes.retries.saturating_sub(outcomes.retries_succeeded),
        retry_duration,
        avg_retry_duration: ratio(retry_duration, outcomes.retries as f64),
    }
}

/// Few enough bars to draw: of equal ratio where the values span magnitudes, else of equal width.
pub fn bins(histogram: &Histogram, unit: f64) -> Vec<Bin> {
    let Histogram { min, max, .. } = *histogram;
    let least_positive = histogram.iter().map(|(value, _)| value).find(|&value| value > 0.0).unwrap_or(max);
    let scale = |value: f64| {
        if min >= 0.0 && max > least_positive * 20.0 { value.max(least_positive).ln() } else { value / 2.0 }
    };
    let bar =
        |value: f64| (ratio(scale(value) - scale(min), scale(max) - scale(min)) * MAX_BINS).min(MAX_BINS - 1.0) as u32;
    let values: Vec<_> = histogram.iter().collect();
    let bars = values.chunk_by(|a, b| bar(a.0) == bar(b.0));
    bars.map(|values| Bin { up_to: values[values.len() - 1].0 * unit, count: values.iter().map(|value| value.1).sum() })
        .collect()
}

pub fn suggested_deps(facts: &Facts) -> Vec<SuggestedDep> {
    let mut deps: Vec<SuggestedDep> = Vec::new();
    for (id, function) in largest_first(facts.functions().collect(), |&(id, _)| facts.self_time(id)) {
        for name in &function.declaration.uses {
            match deps.iter_mut().find(|dep| dep.name == *name) {
                Some(dep) => dep.duration += facts.self_time(id),
                None => deps.push(SuggestedDep {
                    name: name.clone(),
                    func_name: facts.name(id),
                    duration: facts.self_time(id),
                }),
            }
        }
    }
    deps.retain(|dep| dep.duration >= facts.elapsed * DEP_SHARE);
    largest_first(deps, |dep| dep.duration)
}
