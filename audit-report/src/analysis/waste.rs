//! Decides which repeats are waste, and counts each instant of them once.

use super::facts::Facts;
use crate::units::{ratio, seconds};
use audit_runtime::recording::{Class, Origin, Share};

/// Repeats or lookalikes on one path, inside one set of enclosing ones.
pub struct Slice<'a> {
    pub path: usize,
    pub inside: &'a [(Class, usize)],
    /// These calls were not known to repeat when they ran, so nothing inside them knew either.
    pub is_inferred: bool,
    pub time: f64,
    pub waited: f64,
}

/// The calls of a class, with the estimated part of those that were not compared.
pub fn slices<'a>(facts: &Facts<'a>, function: usize, class: Class) -> Vec<Slice<'a>> {
    let inputs = &facts.function(function).inputs;
    let unseen = if class == Class::Repeat { inputs.unseen_repeats } else { inputs.unseen_lookalikes };
    let unseen_share = ratio(unseen as f64, facts.calls_of(function, Class::Unseen) as f64).min(1.0);
    let mut slices = Vec::new();
    for (path, shares) in facts.paths_of(function).map(|(id, path)| (id, &path.shares)) {
        for share in shares.iter().filter(|share| share.class == class || (share.class == Class::Unseen && unseen > 0))
        {
            // On another thread, the collector cannot know that a repeat is inside one of its own.
            let is_nested = share.inside.contains(&(class, function));
            let weight = facts.times[path].scale
                * if is_nested {
                    0.0
                } else if share.class == class {
                    1.0
                } else {
                    unseen_share
                };
            slices.push(Slice {
                path,
                inside: &share.inside,
                is_inferred: share.class != class,
                time: seconds(share.time) * weight,
                waited: seconds(share.waited) * weight,
            });
        }
    }
    let between = if class == Class::Repeat { facts.repeats_between_processes(function) } else { 0 };
    let share = ratio(between as f64, inputs.distinct as f64).min(1.0);
    for (id, path) in facts.paths_of(function).filter(|_| between > 0) {
        // They were first calls in their own processes, so they are taken to be like all of those.
        let first_calls = |all: f64, part: fn(&Share) -> u64| {
            (all - path.shares.iter().map(|share| seconds(part(share))).sum::<f64>()).max(0.0)
        };
        let (time, waited) = (
            first_calls(facts.outer_time(id), |share| share.time),
            first_calls(seconds(path.waited), |share| share.waited),
        );
        slices.push(Slice { path: id, inside: &[], is_inferred: true, time: time * share, waited: waited * share });
    }
    // Estimates must not make it more than the function took.
    let is_estimate = facts.is_sampled(function) || unseen > 0;
    let fit = ratio(facts.total_time(function), slices.iter().map(|slice| slice.time).sum());
    if is_estimate && fit < 1.0 {
        slices.iter_mut().for_each(|slice| (slice.time, slice.waited) = (slice.time * fit, slice.waited * fit));
    }
    slices
}

pub struct Waste {
    is_multiplier: Vec<bool>,
    /// For each path, the time of its repeats that no enclosing repeat accounts for.
    pub own: Vec<f64>,
    pub busy: f64,
    pub waited: f64,
}

impl Waste {
    pub fn new(facts: &Facts) -> Self {
        let is_multiplier = |id| {
            !facts.is_accepted(id)
                && !facts.function(id).inputs.results_differ
                && facts.calls_of(id, Class::Repeat) + facts.repeats_between_processes(id) > 0
        };
        let paths = &facts.recording.paths;
        let mut waste = Self {
            is_multiplier: facts.functions().map(|(id, _)| is_multiplier(id)).collect(),
            own: vec![0.0; paths.len()],
            busy: 0.0,
            waited: 0.0,
        };
        let all: Vec<_> = facts
            .functions()
            .filter(|&(id, _)| waste.is_multiplier(id))
            .flat_map(|(id, _)| slices(facts, id, Class::Repeat))
            .collect();
        // A repeat that was only estimated left no mark on the calls inside it. So of those, the
        // share that it took of its path is taken to be accounted for.
        let mut unmarked = vec![0.0; paths.len()];
        let mut marked = vec![0.0; paths.len()];
        for slice in &all {
            (if slice.is_inferred { &mut unmarked } else { &mut marked })[slice.path] += slice.time;
        }
        let clear_inside = |id: usize| 1.0 - ratio(unmarked[id], facts.path_time(id) - marked[id]).min(1.0);
        let mut external = 0.0;
        for slice in all.iter().filter(|slice| waste.cause(slice).is_none()).collect::<Vec<_>>() {
            let clear: f64 = facts.upwards(slice.path).skip(1).map(clear_inside).product();
            waste.own[slice.path] += slice.time * clear;
            waste.waited += slice.waited * clear;
            let is_external = facts.function(paths[slice.path].function).declaration.origin == Origin::Tracked;
            *(if is_external { &mut external } else { &mut waste.busy }) +=
                (slice.time - slice.waited).max(0.0) * clear;
        }
        // Calls timed elsewhere can be longer than this run; its own threads' cannot.
        waste.busy = waste.busy.min(facts.elapsed * facts.recording.run.threads as f64) + external;
        waste
    }

    pub fn is_multiplier(&self, function: usize) -> bool {
        self.is_multiplier[function]
    }

    /// The outermost multiplier inside whose repeats these calls lie.
    pub fn cause(&self, slice: &Slice) -> Option<usize> {
        slice
            .inside
            .iter()
            .find(|&&(class, function)| class == Class::Repeat && self.is_multiplier(function))
            .map(|&(_, function)| function)
    }
}

/// For each path, how much of its time `amounts` cover: on itself, beneath it or above it.
pub fn covered(facts: &Facts, amounts: &[f64]) -> Vec<f64> {
    let paths = &facts.recording.paths;
    let mut beneath = amounts.to_vec();
    for (id, path) in paths.iter().enumerate().rev() {
        if let Some(parent) = path.parent {
            beneath[parent] += beneath[id];
        }
    }
    // What recursion wastes is spent in all the paths under the one that it folds into.
    let mut at = amounts.to_vec();
    for (id, path) in paths.iter().enumerate() {
        if let Some(target) = path.folds_into {
            at[target] += amounts[id];
        }
    }
    let mut clear = vec![1.0; paths.len()];
    let cover = |id: usize| {
        let above = paths[id].parent.map_or(1.0, |parent| clear[parent]);
        let time = facts.path_time(id);
        clear[id] = above * (1.0 - ratio(at[id], time * above).min(1.0));
        (time * (1.0 - above) + beneath[id]).min(time)
    };
    (0..paths.len()).map(cover).collect()
}
