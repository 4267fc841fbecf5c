//! Merging what is not about calls.

use super::{MAX_LISTED, keep_least};
use audit_runtime::recording::{KEPT_TASKS, Metrics, Resources, Tasks, add_counts};

pub fn absorb(metrics: &mut Metrics, other: Metrics, is_first: bool) {
    add_counts(&mut metrics.counters, other.counters);
    other.values.into_iter().for_each(|(name, value)| metrics.values.entry(name).or_default().absorb(&value));
    other.workers.into_iter().for_each(|(name, worker)| metrics.workers.entry(name).or_default().absorb(&worker));
    other
        .iterators
        .into_iter()
        .for_each(|(name, iteration)| metrics.iterators.entry(name).or_default().absorb(iteration));
    keep_least(&mut metrics.epochs, other.epochs, MAX_LISTED);
    absorb_tasks(&mut metrics.tasks, other.tasks);
    metrics.resources =
        if is_first { other.resources } else { both(std::mem::take(&mut metrics.resources), other.resources) };
}

fn absorb_tasks(tasks: &mut Tasks, other: Tasks) {
    tasks.count += other.count;
    tasks.durations.absorb(&other.durations);
    keep_least(&mut tasks.sample, other.sample, KEPT_TASKS.1);
    tasks.slowest.extend(other.slowest);
    tasks.slowest.sort_by(|a, b| (b.duration, b).cmp(&(a.duration, a)));
    tasks.slowest.truncate(KEPT_TASKS.0);
}

/// Readings over time are of one process, so a merge has none.
fn both(a: Resources, b: Resources) -> Resources {
    Resources {
        memory: a.memory.max(b.memory),
        peak_memory: a.peak_memory.max(b.peak_memory),
        cpu: a.cpu.into_iter().chain(b.cpu).reduce(|a, b| a + b),
        no_gpu: Some("a merged recording has no readings over time".to_owned()),
        ..Resources::default()
    }
}
