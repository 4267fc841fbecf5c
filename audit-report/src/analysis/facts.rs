//! What every kind of finding needs to know of a recording.

use super::timing::{self, PathTime};
use super::{largest_first, names};
use crate::report::Compared;
use crate::units::seconds;
use audit_runtime::recording::{Class, Function, Mutates, Origin, Part, Path, Recording, Variation};
use std::collections::BTreeMap;

pub struct Facts<'a> {
    pub recording: &'a Recording,
    pub elapsed: f64,
    names: Vec<String>,
    /// For each path, and last for the top level, in the order of first calls.
    children: Vec<Vec<usize>>,
    /// For each function.
    paths: Vec<Vec<usize>>,
    pub times: Vec<PathTime>,
    totals: Vec<f64>,
}

impl<'a> Facts<'a> {
    pub fn new(recording: &'a Recording) -> Self {
        let mut children = vec![Vec::new(); recording.paths.len() + 1];
        let mut paths = vec![Vec::new(); recording.functions.len()];
        for (id, path) in recording.paths.iter().enumerate() {
            children[path.parent.unwrap_or(recording.paths.len())].push(id);
            paths[path.function].push(id);
        }
        for ids in children.iter_mut().chain(&mut paths) {
            *ids = largest_first(std::mem::take(ids), |&id| -(recording.paths[id].first_at as f64));
        }
        let times = timing::of(recording, &children);
        let mut facts = Self {
            recording,
            elapsed: seconds(recording.run.elapsed),
            names: names::unique(&recording.functions),
            children,
            paths,
            times,
            totals: Vec::new(),
        };
        facts.totals = facts.functions().map(|(id, _)| facts.add_up_total(id)).collect();
        facts
    }

    fn add_up_total(&self, function: usize) -> f64 {
        let total =
            self.paths_of(function).map(|(id, _)| self.outer_time(id)).sum::<f64>().max(self.self_time(function));
        let is_bounded = self.is_sampled(function) && self.paths_of(function).all(|(_, path)| !path.concurrent);
        if is_bounded { total.min(self.elapsed * self.recording.run.threads as f64) } else { total }
    }

    pub fn functions(&self) -> impl Iterator<Item = (usize, &'a Function)> + use<'a> {
        self.recording.functions.iter().enumerate()
    }

    pub fn function(&self, id: usize) -> &'a Function {
        &self.recording.functions[id]
    }

    pub fn path(&self, id: usize) -> &'a Path {
        &self.recording.paths[id]
    }

    pub fn paths_of(&self, function: usize) -> impl Iterator<Item = (usize, &'a Path)> {
        self.paths[function].iter().map(|&id| (id, self.path(id)))
    }

    pub fn children(&self, path: Option<usize>) -> &[usize] {
        &self.children[path.unwrap_or(self.recording.paths.len())]
    }

    /// The path itself, then its parent, and so on.
    pub fn upwards(&self, path: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(path), |&id| self.path(id).parent)
    }

    pub fn name(&self, function: usize) -> String {
        self.names[function].clone()
    }

    pub fn location(&self, function: usize) -> String {
        let declaration = &self.function(function).declaration;
        format!("{}:{}", declaration.file, declaration.line)
    }

    pub fn calls(&self, function: usize) -> u64 {
        self.paths_of(function).map(|(_, path)| path.calls).sum::<u64>() + self.function(function).untraced_calls
    }

    /// The calls of a class that were seen, as against estimated.
    pub fn calls_of(&self, function: usize, class: Class) -> u64 {
        self.paths_of(function)
            .flat_map(|(_, path)| &path.shares)
            .filter(|share| share.class == class)
            .map(|share| share.calls)
            .sum()
    }

    /// First calls in one process with an input, and a result, that another had too.
    pub fn repeats_between_processes(&self, function: usize) -> u64 {
        let inputs = &self.function(function).inputs;
        // With no argument and next to no result, it is a `main`: its input is the process's own.
        if self.function(function).parts.is_empty() && self.function(function).reuse.result.bytes <= 8 {
            return 0;
        }
        let seen: u64 = inputs.sample.iter().map(|input| input.processes.saturating_sub(1)).sum();
        let covered = inputs
            .sample
            .get(audit_runtime::recording::SAMPLE_SIZE - 1)
            .map_or(1.0, |last| last.fingerprint as f64 / u64::MAX as f64);
        ((seen as f64 * inputs.one_in.max(1) as f64 / covered) as u64).min(inputs.distinct.saturating_sub(1))
    }

    /// The time of a path's calls that are not inside another call of the function.
    pub fn outer_time(&self, path: usize) -> f64 {
        let is_recursive = self.path(path).folds_into.is_some();
        if is_recursive { 0.0 } else { seconds(self.path(path).outer_time) * self.times[path].scale }
    }

    /// The time of all of a path's calls, but no more than the function took.
    pub fn path_time(&self, path: usize) -> f64 {
        (seconds(self.path(path).time) * self.times[path].scale).min(self.total_time(self.path(path).function))
    }

    pub fn total_time(&self, function: usize) -> f64 {
        self.totals[function]
    }

    pub fn self_time(&self, function: usize) -> f64 {
        self.paths_of(function).map(|(id, _)| self.times[id].own).sum()
    }

    pub fn is_sampled(&self, function: usize) -> bool {
        self.paths_of(function).any(|(_, path)| path.sampled)
    }

    pub fn is_accepted(&self, function: usize) -> bool {
        self.function(function).declaration.accept.is_some()
    }

    pub fn is_instrumented(&self, function: usize) -> bool {
        self.function(function).declaration.origin == Origin::Instrumented
    }

    pub fn works_by_effect(&self, function: usize) -> bool {
        let function = self.function(function);
        function.returns_nothing || function.declaration.mutates != Mutates::Nothing
    }

    /// The names along a path, outermost first.
    pub fn chain(&self, path: usize) -> Vec<String> {
        let mut names: Vec<_> = self.upwards(path).map(|id| self.name(self.path(id).function)).collect();
        names.reverse();
        names
    }

    /// The chain that leads to a function where it weighs most.
    pub fn call_path(&self, function: usize, weight: impl Fn(usize) -> f64) -> Vec<String> {
        let paths = largest_first(self.paths[function].clone(), |&id| weight(id));
        paths.first().map(|&id| self.chain(id)).unwrap_or_default()
    }

    /// A function's direct callers, by weight and then by time.
    pub fn callers(&self, function: usize, weight: impl Fn(usize) -> f64) -> Vec<String> {
        let mut callers: BTreeMap<usize, f64> = BTreeMap::new();
        for (id, path) in self.paths_of(function) {
            if let Some(parent) = path.parent {
                *callers.entry(self.path(parent).function).or_default() += weight(id) + self.path_time(id) * 1e-6;
            }
        }
        largest_first(callers.into_iter().collect(), |caller| caller.1)
            .into_iter()
            .map(|(id, _)| self.name(id))
            .collect()
    }

    /// Each part of a function's input, with how it varied over some of its paths.
    pub fn variations(&self, function: usize, paths: &[usize]) -> Vec<(&'a Part, Option<Variation>)> {
        let over_paths =
            |index| paths.iter().filter_map(|&id| self.path(id).parts.get(index).copied()).reduce(Variation::and);
        self.function(function).parts.iter().enumerate().map(|(index, part)| (part, over_paths(index))).collect()
    }

    pub fn all_variations(&self, function: usize) -> Vec<(&'a Part, Option<Variation>)> {
        self.variations(function, &self.paths[function])
    }

    pub fn compared(&self, function: usize) -> Vec<Compared> {
        let describe = |(part, variation)| Compared {
            name: part_name(part),
            by: part.how,
            varies: !matches!(variation, Some(Variation::Never(_)) | None),
        };
        self.all_variations(function).into_iter().map(describe).collect()
    }
}

pub fn part_name(part: &Part) -> String {
    part.field.as_ref().map_or(part.argument.clone(), |field| format!("{}.{field}", part.argument))
}

/// The arguments for whose parts, taken together, `test` holds.
pub fn arguments_where<T>(parts: &[(&Part, T)], test: impl Fn(&[(&Part, T)]) -> bool) -> Vec<String> {
    parts
        .chunk_by(|a, b| a.0.argument == b.0.argument)
        .filter(|parts| test(parts))
        .map(|parts| parts[0].0.argument.clone())
        .collect()
}
