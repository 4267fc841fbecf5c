//! From a recording to a report: first what all findings share, then one file for each kind.

mod caches;
mod constants;
mod facts;
mod findings;
mod iterators;
mod limits;
mod loops;
mod metrics;
mod multipliers;
mod names;
mod summary;
mod suspects;
mod tasks;
mod timing;
mod tree;
mod waste;
mod wording;

#[cfg(test)]
pub(crate) mod tests;

use crate::report::{Call, Marker, Report};
use crate::units::seconds;
use audit_runtime::recording::{FORMAT_VERSION, Recording};
use facts::Facts;
pub use names::unique as function_names;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use waste::Waste;

impl From<&Recording> for Report {
    fn from(recording: &Recording) -> Self {
        let facts = Facts::new(recording);
        let waste = Waste::new(&facts);
        let multipliers = multipliers::find(&facts, &waste);
        let suspects = suspects::find(&facts, &waste);
        let loops = loops::find(&facts);
        let constants = constants::find(&facts);
        let caches = caches::find(&facts, &multipliers);
        let findings = findings::rank(
            &facts,
            &waste,
            &findings::Sources {
                multipliers: &multipliers,
                suspects: &suspects,
                loops: &loops,
                constants: &constants,
                caches: &caches,
            },
        );
        let all_calls: Vec<_> = facts
            .functions()
            .flat_map(|(id, function)| function.first_calls.iter().map(move |call| (id, call)))
            .collect();
        let all_calls = largest_first(all_calls, |(_, call)| -(call.at as f64));
        Self {
            format_version: FORMAT_VERSION,
            partial: recording.run.partial,
            run: recording.run.clone(),
            findings,
            summary: summary::of(&facts, &waste),
            accepted: multipliers::accepted(&facts),
            multipliers: without_ids(multipliers),
            suspects: without_ids(suspects),
            nested_loops: loops.into_iter().map(|found| found.entry).collect(),
            constant_arguments: without_ids(constants),
            cache_opportunities: without_ids(caches),
            suggested_deps: summary::suggested_deps(&facts),
            counters: metrics::counters(&recording.metrics),
            values: metrics::values(&recording.metrics),
            workers: metrics::workers(&recording.metrics),
            iterators: iterators::of(&facts),
            epochs: metrics::epochs(&recording.metrics),
            tasks: tasks::of(&recording.metrics.tasks),
            resources: metrics::resources(&recording.metrics.resources, facts.elapsed),
            timing_tree: tree::of(&facts, &waste),
            checkpoints: recording
                .checkpoints
                .iter()
                .map(|mark| Marker {
                    name: mark.name.clone(),
                    timestamp: seconds(mark.at),
                    details: mark.details.clone(),
                })
                .collect(),
            all_calls: all_calls.into_iter().map(|(id, call)| Call::new(facts.name(id), call)).collect(),
            limits: limits::of(&facts),
        }
    }
}

/// Findings of one kind, each with the index of its function.
type Found<T> = Vec<(usize, T)>;

fn without_ids<T>(found: Found<T>) -> Vec<T> {
    found.into_iter().map(|(_, finding)| finding).collect()
}

/// Sorts the largest first, and leaves equals in their order.
pub(crate) fn largest_first<T>(items: Vec<T>, size: impl Fn(&T) -> f64) -> Vec<T> {
    let mut sizes = Vec::with_capacity(items.len());
    for item in &items {
        sizes.push(size(item));
    }
    rearranged(items, order(sizes.len(), &|a, b| sizes[b].total_cmp(&sizes[a])))
}

/// `sort_by`, through [`order`].
pub(crate) fn sorted_by<T>(items: Vec<T>, compare: impl Fn(&T, &T) -> Ordering) -> Vec<T> {
    let order = order(items.len(), &|a, b| compare(&items[a], &items[b]));
    rearranged(items, order)
}

/// Sorts indexes. It is not generic, as each copy of the sort adds to every user's build.
fn order(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order = Vec::from_iter(0..length);
    order.sort_by(|&a, &b| compare(a, b));
    order
}

/// Puts `items[order[n]]` at `n`.
fn rearranged<T>(mut items: Vec<T>, mut order: Vec<usize>) -> Vec<T> {
    for start in 0..order.len() {
        let mut at = start;
        while order[at] != start {
            items.swap(at, order[at]);
            at = std::mem::replace(&mut order[at], at);
        }
        order[at] = at;
    }
    items
}

/// `collect`, without the copy of the sort that each use of that makes for a `BTreeMap`.
pub(crate) fn map_of<K: Ord, V>(entries: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, V> {
    let mut map = BTreeMap::new();
    map.extend(entries);
    map
}
