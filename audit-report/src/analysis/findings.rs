//! Ranks all kinds of finding, so that the cause comes before its wrappers and its helpers.
//!
//! Time is claimed in order of certainty: by multipliers, then by suspects, then by loops and
//! constant arguments. Each gets only what the surer ones left, so a loop around a multiplier, or
//! one inside it, does not stand beside it with the same time.

use super::facts::Facts;
use super::loops::{FoundLoop, time_in_loops};
use super::waste::{Waste, covered, slices};
use super::{Found, largest_first, suspects, wording};
use crate::report::{CacheOpportunity, ConstantArgument, Finding, Kind, Multiplier, Reason, Suspect};
use crate::units::ratio;
use audit_runtime::recording::{Class, How};
use std::collections::{BTreeMap, HashMap, HashSet};

/// How much of the time at stake a fix is expected to save, against a multiplier's.
const SUSPECT: f64 = 0.6;
const LOOP: f64 = 0.3;
const DOUBTFUL_SUSPECT: f64 = 0.15;
/// A function is only a wrapper if one finding beneath it has this much of its time.
const WRAPPER_SHARE: f64 = 0.7;

pub struct Sources<'a> {
    pub multipliers: &'a Found<Multiplier>,
    pub suspects: &'a Found<Suspect>,
    pub loops: &'a [FoundLoop],
    pub constants: &'a Found<ConstantArgument>,
    pub caches: &'a Found<CacheOpportunity>,
}

struct Candidate {
    function: usize,
    kind: Kind,
    weight: f64,
    /// The time at stake, by path.
    stakes: BTreeMap<usize, f64>,
    time: f64,
    /// It can name work to hoist, and not only a loop.
    has_constant: bool,
    includes: Vec<String>,
    detail_and_advice: (String, String),
}

impl Candidate {
    fn new(
        facts: &Facts,
        function: usize,
        kind: Kind,
        weight: f64,
        stakes: impl Iterator<Item = (usize, f64)>,
        detail_and_advice: (String, String),
    ) -> Self {
        let mut by_path: BTreeMap<usize, f64> = BTreeMap::new();
        stakes.for_each(|(path, stake)| *by_path.entry(path).or_default() += stake);
        let time = by_path.values().sum::<f64>().min(facts.total_time(function));
        Self {
            function,
            kind,
            weight,
            stakes: by_path,
            time,
            has_constant: false,
            includes: Vec::new(),
            detail_and_advice,
        }
    }
}

pub fn rank(facts: &Facts, waste: &Waste, sources: &Sources) -> Vec<Finding> {
    let mut claimed = waste.own.clone();
    let mut candidates = proven(facts, waste, sources);
    let suspected = suspected(facts, waste, sources.suspects, &unclaimed(facts, &claimed));
    for (path, stake) in
        suspected.iter().filter(|candidate| candidate.weight == SUSPECT).flat_map(|candidate| &candidate.stakes)
    {
        claimed[*path] += stake;
    }
    candidates.extend(suspected);
    // What repeats because something else does is that one's finding, whatever is left of its time.
    let explained: HashSet<_> = candidates
        .iter()
        .filter(|candidate| candidate.weight > LOOP)
        .flat_map(|candidate| candidate.includes.clone())
        .collect();
    let mut looped = looped(facts, sources, &unclaimed(facts, &claimed));
    looped.retain(|candidate| !explained.contains(&facts.name(candidate.function)));
    candidates.extend(without_wrappers(facts, looped));

    // A function has one entry, but proof is never dropped for a guess.
    let mut has_entry = vec![false; facts.recording.functions.len()];
    let mut ranked = largest_first(candidates, |candidate| candidate.time * candidate.weight);
    ranked.retain(|candidate| {
        !std::mem::replace(&mut has_entry[candidate.function], true) || candidate.kind == Kind::Multiplier
    });
    let finding = |candidate: Candidate| {
        let stake = |path| candidate.stakes.get(&path).copied().unwrap_or(0.0);
        Finding {
            kind: candidate.kind,
            func_name: facts.name(candidate.function),
            location: facts.location(candidate.function),
            callers: facts.callers(candidate.function, stake),
            call_path: facts.call_path(candidate.function, stake),
            time_at_stake: candidate.time,
            includes: candidate.includes,
            detail: candidate.detail_and_advice.0,
            advice: candidate.detail_and_advice.1,
        }
    };
    ranked.into_iter().map(finding).collect()
}

/// For each path, the share of its time that is still to be claimed.
fn unclaimed(facts: &Facts, claimed: &[f64]) -> Vec<f64> {
    covered(facts, claimed)
        .into_iter()
        .enumerate()
        .map(|(path, covered)| 1.0 - ratio(covered, facts.path_time(path)))
        .collect()
}

fn proven(facts: &Facts, waste: &Waste, sources: &Sources) -> Vec<Candidate> {
    let mut effects: HashMap<&str, Vec<String>> = HashMap::new();
    for (_, multiplier) in sources.multipliers {
        if let Some(cause) = &multiplier.caused_by {
            effects.entry(cause).or_default().push(multiplier.func_name.clone());
        }
    }
    let mut caches = vec![None; facts.recording.functions.len()];
    for (id, cache) in sources.caches {
        caches[*id] = Some(cache);
    }
    let causes = sources.multipliers.iter().filter(|(_, multiplier)| multiplier.caused_by.is_none());
    let candidates = causes.map(|(id, multiplier)| {
        let stakes = facts.paths_of(*id).map(|(path, _)| (path, waste.own[path]));
        let words = wording::multiplier(
            multiplier,
            facts.paths_of(*id).map(|(path, _)| waste.own[path]).sum(),
            facts.works_by_effect(*id),
            facts.repeats_between_processes(*id),
            caches[*id],
        );
        Candidate {
            includes: effects.remove(&*multiplier.func_name).unwrap_or_default(),
            ..Candidate::new(facts, *id, Kind::Multiplier, 1.0, stakes, words)
        }
    });
    candidates.collect()
}

fn suspected(facts: &Facts, waste: &Waste, suspects: &Found<Suspect>, unclaimed: &[f64]) -> Vec<Candidate> {
    let mut weights = vec![0.0; facts.recording.functions.len()];
    for (id, suspect) in suspects {
        weights[*id] = weigh(facts, *id, suspect);
    }
    let mut effects = vec![Vec::new(); weights.len()];
    let mut candidates = Vec::new();
    for (id, suspect) in suspects {
        let (mut stakes, mut cause) = (Vec::new(), None);
        for slice in slices(facts, *id, suspects::class_of(suspect.reason)) {
            let is_plausible = |&&(class, outer): &&(Class, usize)| {
                class == Class::Lookalike && outer != *id && weights[outer] == SUSPECT
            };
            match slice.inside.iter().find(is_plausible) {
                Some(&(_, outer)) => cause = Some(outer),
                None if waste.cause(&slice).is_some() => {}
                // The part of the path that is proven waste is no part of what is only suspected.
                None => stakes.push((slice.path, slice.time.min(facts.path_time(slice.path) * unclaimed[slice.path]))),
            }
        }
        match cause.filter(|_| stakes.iter().all(|&(_, stake)| stake == 0.0)) {
            Some(cause) => effects[cause].push(suspect.func_name.clone()),
            None => candidates.push(Candidate::new(
                facts,
                *id,
                Kind::Suspect,
                weights[*id],
                stakes.into_iter(),
                wording::suspect(suspect),
            )),
        }
    }
    for candidate in &mut candidates {
        candidate.includes = std::mem::take(&mut effects[candidate.function]);
    }
    candidates
}

fn weigh(facts: &Facts, id: usize, suspect: &Suspect) -> f64 {
    let function = facts.function(id);
    let has_moved_on = suspect.reason == Reason::ResultsDiffer || function.inputs.lookalike_results_differ;
    // Whatever it changes is just what we could not see.
    let changes_the_unseen = facts.is_instrumented(id)
        && (function.returns_nothing
            || (function.result.is_none_or(|how| !how.is_proof())
                && (facts.works_by_effect(id) || function.parts.iter().all(|part| part.how == How::Unread))));
    if has_moved_on || changes_the_unseen { DOUBTFUL_SUSPECT } else { SUSPECT }
}

/// One candidate for each function with a loop or a constant argument.
fn looped(facts: &Facts, sources: &Sources, unclaimed: &[f64]) -> Vec<Candidate> {
    let loops = sources.loops.iter().map(|found| {
        let stakes = found.paths.iter().map(|&path| (path, time_in_loops(facts, path) * unclaimed[path]));
        Candidate {
            has_constant: !found.entry.constant_args.is_empty(),
            ..Candidate::new(facts, found.function, Kind::Loop, LOOP, stakes, wording::looped(&found.entry))
        }
    });
    let constants = sources.constants.iter().map(|(id, constant)| {
        let stakes = facts.paths_of(*id).map(|(path, _)| (path, facts.outer_time(path) * unclaimed[path]));
        Candidate {
            has_constant: true,
            ..Candidate::new(facts, *id, Kind::ConstantArgument, LOOP, stakes, wording::constant(constant))
        }
    });
    let mut best = Vec::from_iter(facts.recording.functions.iter().map(|_| None::<Candidate>));
    for candidate in loops.chain(constants) {
        let known = &mut best[candidate.function];
        // A loop says more, so it stays unless it has clearly less of the time.
        if known.as_ref().is_none_or(|known| known.time < candidate.time * WRAPPER_SHARE) {
            *known = Some(candidate);
        }
    }
    best.into_iter().flatten().collect()
}

/// Folds each candidate that only passes its time on into the one that it passes it to.
fn without_wrappers(facts: &Facts, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut owners = vec![None; facts.recording.paths.len()];
    for (index, candidate) in candidates.iter().enumerate() {
        candidate.stakes.keys().for_each(|&path| owners[path] = Some(index));
    }
    // By outer and inner candidate: the inner one's time beneath the outer, and how far beneath.
    let mut beneath: HashMap<(usize, usize), (f64, usize)> = HashMap::new();
    for (inner, candidate) in candidates.iter().enumerate() {
        for (&path, &stake) in candidate.stakes.iter().filter(|(_, stake)| **stake > facts.elapsed * 1e-4) {
            for (distance, outer) in
                facts.upwards(path).enumerate().filter_map(|(distance, id)| Some((distance, owners[id]?)))
            {
                let entry = beneath.entry((outer, inner)).or_default();
                *entry = (entry.0 + stake, entry.1.max(distance));
            }
        }
    }
    // For each wrapper: how far beneath it the candidate that it wraps is, and which that is. Of equals, the first.
    let mut wrapped: Vec<Option<(usize, usize)>> = vec![None; candidates.len()];
    for (&(outer, inner), &(time, distance)) in &beneath {
        let says_as_much = candidates[inner].has_constant || !candidates[outer].has_constant;
        let is_mutual = beneath.contains_key(&(inner, outer));
        if !is_mutual
            && says_as_much
            && time >= candidates[outer].time * WRAPPER_SHARE
            && wrapped[outer].is_none_or(|(known, other)| (known, inner) < (distance, other))
        {
            wrapped[outer] = Some((distance, inner));
        }
    }
    for outer in (0..wrapped.len()).filter(|&index| wrapped[index].is_some()) {
        let chain = std::iter::successors(Some(outer), |&index| wrapped[index].map(|next| next.1));
        let (innermost, name) =
            (chain.take(wrapped.len() + 1).last().unwrap_or(outer), facts.name(candidates[outer].function));
        candidates[innermost].includes.push(name);
    }
    let mut wrapped = wrapped.iter();
    candidates.retain(|_| wrapped.next() == Some(&None));
    candidates
}
