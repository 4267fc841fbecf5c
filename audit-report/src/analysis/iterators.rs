//! Which side of an iterator holds the other up, and what would help.

use super::facts::Facts;
use super::map_of;
use super::metrics::{durations, in_seconds};
use crate::report::{Iteration, Verdict};
use crate::units::{digits, percent, ratio, seconds};
use audit_runtime::recording::{self, Origin};
use std::collections::BTreeMap;

/// A side with less of the time than this is not worth changing.
const NOTABLE: f64 = 0.15;

pub fn of(facts: &Facts) -> BTreeMap<String, Iteration> {
    let describe = |(name, iteration): (&String, &recording::Iteration)| {
        let (requests, _) = facts.functions().find(|(_, function)| {
            function.declaration.origin == Origin::Iterator && function.declaration.name.as_ref() == Some(name)
        })?;
        Some((name.clone(), describe(facts, requests, iteration)))
    };
    map_of(facts.recording.metrics.iterators.iter().filter_map(describe))
}

fn describe(facts: &Facts, requests: usize, iteration: &recording::Iteration) -> Iteration {
    let (span, first_items) = (seconds(iteration.span), seconds(iteration.first_items));
    let waited = facts.total_time(requests).min(span);
    // The wait for a first item is start-up, which no steady state has.
    let later_items = iteration.items.saturating_sub(iteration.runs);
    let wait = if later_items > 0 {
        (waited - first_items).max(0.0) / later_items as f64
    } else {
        ratio(waited, iteration.items as f64)
    };
    let consume = ratio(span - waited, iteration.items as f64);
    let idle = ratio(wait, wait + consume);
    // Threads that produce ahead leave the consumer no wait at all, unless they cannot keep up.
    let is_producer_bound = idle > if iteration.is_threaded { NOTABLE } else { 0.5 };
    let is_bursty = facts.function(requests).latency.percentile(0.5) / 1e9 < wait / 10.0;
    let prefetch_helps = if iteration.is_threaded {
        is_producer_bound && is_bursty && idle < 0.3
    } else {
        idle.min(1.0 - idle) > NOTABLE
    };
    let phases = if is_producer_bound { &iteration.producer } else { &iteration.consumer };
    let dominant_phase = phases.iter().max_by_key(|(_, time)| **time).map(|(name, _)| name.clone());
    let faster = dominant_phase.as_ref().map_or("that side".to_owned(), |phase| format!("`{phase}`"));
    let prefetch = match (prefetch_helps, iteration.is_threaded) {
        (false, _) => "Prefetching would not help.".to_owned(),
        (true, true) => "The waits come in bursts, so a longer queue would help too.".to_owned(),
        (true, false) => {
            format!("Producing on another thread would give up to {}×.", digits(1.0 / idle.max(1.0 - idle)))
        }
    };
    let advice = if is_producer_bound {
        format!(
            "The consumer waits {} of the time. Add workers, if there are cores for them, or make {faster} faster. {prefetch}",
            percent(idle)
        )
    } else {
        format!(
            "The consumer waits only {} of the time, so more workers would not help. Make {faster} faster. {prefetch}",
            percent(idle)
        )
    };
    Iteration {
        items: iteration.items,
        items_per_second: ratio(iteration.items as f64, span),
        time_to_first_item: ratio(first_items, iteration.runs as f64),
        wait_per_item: wait,
        consumer_per_item: consume,
        end_to_end: durations(&iteration.cycles),
        verdict: if is_producer_bound { Verdict::ProducerBound } else { Verdict::ConsumerBound },
        dominant_phase,
        producer_phases: in_seconds(&iteration.producer),
        consumer_phases: in_seconds(&iteration.consumer),
        more_workers_help: is_producer_bound,
        prefetch_helps,
        advice,
    }
}
