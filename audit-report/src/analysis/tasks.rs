//! Outlier tasks, against the typical one, phase by phase.

use super::map_of;
use super::metrics::{durations, in_seconds, median};
use crate::report::{Task, TaskPhase, Tasks};
use crate::units::{ratio, seconds};
use audit_runtime::recording;
use std::collections::{BTreeMap, HashSet};

const OUTLIER_RATIO: f64 = 3.0;
const MAJOR_SHARE: f64 = 0.25;

type Times = BTreeMap<String, f64>;

pub fn of(tasks: &recording::Tasks) -> Tasks {
    let durations = durations(&tasks.durations);
    let names: HashSet<_> = tasks.sample.iter().flat_map(|task| task.phases.keys()).collect();
    let typical_time =
        |name: &String| median(tasks.sample.iter().map(|task| seconds(task.phases.get(name).copied().unwrap_or(0))));
    let typical =
        map_of(names.into_iter().map(|name| (name.clone(), typical_time(name))).filter(|(_, time)| *time > 0.0));
    let describe = |tasks: &[recording::Task]| {
        tasks.iter().map(|task| describe(task, durations.p50, &typical)).collect::<Vec<_>>()
    };
    let (slowest, sample) = (describe(&tasks.slowest), describe(&tasks.sample));
    let outliers = slowest.iter().filter(|task| task.ratio >= OUTLIER_RATIO && tasks.count >= 3).cloned().collect();
    Tasks { count: tasks.count, durations, typical, outliers, slowest, sample }
}

/// A phase's time outside the phases directly under it.
fn own_time(phases: &Times, name: &str) -> f64 {
    let is_under = |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'));
    let is_child = |inner: &str| {
        is_under(inner, name) && !phases.keys().any(|between| is_under(between, name) && is_under(inner, between))
    };
    phases.get(name).unwrap_or(&0.0)
        - phases.iter().filter(|(inner, _)| is_child(inner)).map(|(_, time)| time).sum::<f64>()
}

fn describe(task: &recording::Task, typical_duration: f64, typical: &Times) -> Task {
    let (duration, times) = (seconds(task.duration), in_seconds(&task.phases));
    let greatest =
        |size: &dyn Fn(&str) -> f64| times.keys().map(|name| (name, size(name))).max_by(|a, b| a.1.total_cmp(&b.1));
    let phase = |(name, &time): (&String, &f64)| {
        (
            name.clone(),
            TaskPhase {
                duration: time,
                share: ratio(time, duration),
                ratio: typical.get(name).map(|usual| time / usual),
            },
        )
    };
    // Time that was lost between the phases is not to be blamed on one of them.
    let cause = greatest(&|name| own_time(&times, name) - own_time(typical, name))
        .filter(|&(_, excess)| excess > (duration - typical_duration).max(0.0) * MAJOR_SHARE);
    Task {
        id: task.id.clone(),
        duration,
        ratio: ratio(duration, typical_duration),
        phases: map_of(times.iter().map(phase)),
        slowest_phase: greatest(&|name| own_time(&times, name)).map(|(name, _)| name.clone()),
        major_phases: times
            .iter()
            .filter(|(_, time)| **time > duration * MAJOR_SHARE)
            .map(|(name, _)| name.clone())
            .collect(),
        cause: cause.map(|(name, _)| name.clone()),
        errors: task.errors.clone(),
        timeouts: task.timeouts,
    }
}
