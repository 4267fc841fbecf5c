//! Functions with proven repeats.

use super::facts::Facts;
use super::waste::{Slice, Waste, slices};
use super::{Found, largest_first};
use crate::report::{Accepted, Evidence, Input, Multiplier, Priority};
use crate::units::{hex, ratio};
use audit_runtime::recording::{Class, Function, SAMPLE_SIZE};

pub fn find(facts: &Facts, waste: &Waste) -> Found<Multiplier> {
    let found = facts
        .functions()
        .filter(|&(id, _)| waste.is_multiplier(id))
        .map(|(id, function)| (id, describe(facts, waste, id, function)));
    // A cause comes before what it causes, even where they waste the same.
    largest_first(found.collect(), |(_, multiplier)| {
        multiplier.wasted_duration + if multiplier.caused_by.is_none() { 1e-12 } else { 0.0 }
    })
}

fn describe(facts: &Facts, waste: &Waste, id: usize, function: &Function) -> Multiplier {
    let inputs = &function.inputs;
    let slices = slices(facts, id, Class::Repeat);
    let repeat_count = repeat_count(facts, id);
    let mut stages: Vec<String> = Vec::new();
    for stage in facts.paths_of(id).filter_map(|(_, path)| path.stage.as_ref()) {
        if !stages.contains(stage) {
            stages.push(stage.clone());
        }
    }
    Multiplier {
        func_name: facts.name(id),
        location: facts.location(id),
        call_path: facts.call_path(id, |path| waste.own[path] + facts.path_time(path) * 1e-6),
        evidence: if (inputs.results_agree
            || inputs.sample.iter().any(|input| input.processes > 1 && input.result != 0))
            && !facts.works_by_effect(id)
        {
            Evidence::Confirmed
        } else {
            Evidence::Likely
        },
        priority: match inputs.top.first().map_or(2, |input| input.calls) {
            10.. => Priority::High,
            3.. => Priority::Medium,
            _ => Priority::Low,
        },
        call_count: facts.calls(id),
        repeat_count,
        distinct_inputs: inputs.distinct.saturating_sub(facts.repeats_between_processes(id)).max(1),
        exact: (inputs.sample.len() < SAMPLE_SIZE || facts.repeats_between_processes(id) == 0)
            && inputs.one_in <= 1
            && inputs.skipped_calls == 0
            && !function.stepped_aside
            && function.untraced_calls == 0,
        error: ratio(2.0 * (inputs.variance as f64).sqrt(), repeat_count as f64),
        wasted_duration: slices.iter().map(|slice| slice.time).sum(),
        wasted_wait: slices.iter().map(|slice| slice.waited).sum(),
        stages,
        caused_by: cause(facts, waste, id, &slices).map(|cause| facts.name(cause)),
        inputs: inputs
            .top
            .iter()
            .map(|input| Input {
                fingerprint: hex(input.fingerprint),
                call_count: input.calls,
                shown: input.shown.clone(),
            })
            .collect(),
        compared: facts.compared(id),
        result_compared: function.result,
    }
}

fn repeat_count(facts: &Facts, function: usize) -> u64 {
    facts.repeats_between_processes(function)
        + facts.calls_of(function, Class::Repeat)
        + facts.function(function).inputs.unseen_repeats.min(facts.calls_of(function, Class::Unseen))
}

/// The multiplier that explains most of a function's repeats, if others explain them all.
fn cause(facts: &Facts, waste: &Waste, function: usize, slices: &[Slice]) -> Option<usize> {
    let outermost = slices.iter().filter(|slice| !slice.inside.contains(&(Class::Repeat, function)));
    let explain = |slice: &Slice| {
        // Under a multiplier whose repeats are estimated, we cannot know which ones we were in.
        let is_estimated = |&id: &usize| {
            id != function
                && waste.is_multiplier(id)
                && facts.function(id).inputs.unseen_repeats + facts.repeats_between_processes(id) > 0
        };
        let estimated = || facts.upwards(slice.path).map(|id| facts.path(id).function).filter(is_estimated).last();
        let is_covered = waste.own[slice.path] < slice.time * 0.1;
        Some((waste.cause(slice).or_else(|| estimated().filter(|_| is_covered))?, slice.time))
    };
    let causes: Vec<_> = outermost.map(explain).collect::<Option<_>>()?;
    largest_first(causes, |cause| cause.1).first().map(|cause| cause.0)
}

pub fn accepted(facts: &Facts) -> Vec<Accepted> {
    let has_findings = |id| {
        facts.calls_of(id, Class::Repeat) + facts.calls_of(id, Class::Lookalike) > 0
            || facts.paths_of(id).any(|(_, path)| path.runs.loops > 0)
    };
    let accepted = facts.functions().filter_map(|(id, function)| {
        let why = function.declaration.accept.clone().filter(|_| has_findings(id))?;
        Some(Accepted {
            func_name: facts.name(id),
            location: facts.location(id),
            why,
            repeat_count: repeat_count(facts, id),
        })
    });
    accepted.collect()
}
