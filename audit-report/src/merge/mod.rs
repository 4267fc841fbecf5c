//! Many recordings into one. The order in which they come makes no difference, and memory follows
//! the functions and paths that they have between them, not their number.

mod metrics;

use audit_runtime::recording::{
    Declaration, FORMAT_VERSION, Function, Heap, Input, Inputs, Origin, Outcomes, Path, Recording, Reuse, Run,
    SAMPLE_SIZE,
};
use audit_runtime::recording::{TOP_INPUTS, least};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// For each function's first calls, and for checkpoints and limits.
const MAX_LISTED: usize = 1000;

#[cfg(test)]
mod tests;

/// Takes recordings one at a time.
#[derive(Default)]
pub struct Merger {
    merged: Recording,
    functions: BTreeMap<Declaration, usize>,
    /// By parent, function, stage and whether it is cut off.
    paths: BTreeMap<(Option<usize>, usize, Option<String>, bool), usize>,
}

impl Merger {
    /// Adds a recording.
    pub fn add(&mut self, recording: Recording) {
        let Recording { run, functions, paths, checkpoints, metrics, limits, .. } = recording;
        metrics::absorb(&mut self.merged.metrics, metrics, self.merged.run.processes == 0);
        add_run(&mut self.merged.run, run);
        keep_least(&mut self.merged.checkpoints, checkpoints, MAX_LISTED);
        let limits: BTreeSet<_> = self.merged.limits.drain(..).chain(limits).collect();
        self.merged.limits = limits.into_iter().take(MAX_LISTED).collect();
        let functions: Vec<_> = functions.into_iter().map(|function| self.add_function(function)).collect();
        let mut ids = Vec::with_capacity(paths.len());
        for path in paths {
            let id = self.add_path(renumber(path, &functions, &ids));
            ids.push(id);
        }
    }

    fn add_function(&mut self, function: Function) -> usize {
        // A run-time name is one row wherever it was used.
        let identity = match function.declaration.clone() {
            Declaration { name, origin: origin @ (Origin::Section | Origin::Tracked | Origin::Iterator), .. } => {
                Declaration { name, origin, ..Declaration::default() }
            }
            declaration => Declaration { uses: Vec::new(), ..declaration },
        };
        let functions = &mut self.merged.functions;
        let id = *self.functions.entry(identity).or_insert(functions.len());
        if id == functions.len() {
            functions.push(Function { declaration: function.declaration.clone(), ..Function::default() });
        }
        absorb_function(&mut functions[id], function);
        id
    }

    fn add_path(&mut self, path: Path) -> usize {
        let paths = &mut self.merged.paths;
        let id =
            *self.paths.entry((path.parent, path.function, path.stage.clone(), path.cut_off)).or_insert(paths.len());
        if id == paths.len() {
            paths.push(Path {
                parent: path.parent,
                function: path.function,
                stage: path.stage.clone(),
                folds_into: path.folds_into,
                cut_off: path.cut_off,
                first_at: u64::MAX,
                ..Path::default()
            });
        }
        paths[id].absorb(path);
        id
    }

    /// The merged recording, numbered in an order that depends only on its content.
    pub fn finish(self) -> Recording {
        let Self { mut merged, functions, .. } = self;
        let mut function_ids = vec![0; functions.len()];
        functions.values().enumerate().for_each(|(new, &old)| function_ids[old] = new);
        merged.functions = functions.values().map(|&old| std::mem::take(&mut merged.functions[old])).collect();
        merged.functions.iter_mut().for_each(|function| add_sample_to_top(&mut function.inputs));

        let mut old = std::mem::take(&mut merged.paths);
        let mut children: BTreeMap<Option<usize>, Vec<usize>> = BTreeMap::new();
        old.iter().enumerate().for_each(|(id, path)| children.entry(path.parent).or_default().push(id));
        children.values_mut().for_each(|ids| {
            ids.sort_by_key(|&id| Reverse((function_ids[old[id].function], &old[id].stage, old[id].cut_off)))
        });
        let (mut path_ids, mut pending) = (vec![0; old.len()], children.remove(&None).unwrap_or_default());
        while let Some(id) = pending.pop() {
            path_ids[id] = merged.paths.len();
            merged.paths.push(renumber(std::mem::take(&mut old[id]), &function_ids, &path_ids));
            pending.extend(children.remove(&Some(id)).unwrap_or_default());
        }
        Recording { format_version: FORMAT_VERSION, ..merged }
    }
}

fn renumber(mut path: Path, functions: &[usize], paths: &[usize]) -> Path {
    (path.function, path.parent, path.folds_into) =
        (functions[path.function], path.parent.map(|id| paths[id]), path.folds_into.map(|id| paths[id]));
    path.shares
        .iter_mut()
        .flat_map(|share| &mut share.inside)
        .for_each(|(_, function)| *function = functions[*function]);
    path.shares.sort_by(|a, b| (a.class, &a.inside).cmp(&(b.class, &b.inside)));
    path
}

fn add_run(run: &mut Run, other: Run) {
    if run.processes == 0 {
        return *run = other;
    }
    *run = Run {
        program: std::mem::take(&mut run.program).min(other.program),
        started_at: run.started_at.min(other.started_at),
        elapsed: run.elapsed + other.elapsed,
        processes: run.processes + other.processes,
        threads: run.threads.max(other.threads),
        cores: run.cores.max(other.cores),
        partial: run.partial || other.partial,
        key_id: if run.key_id == other.key_id { run.key_id } else { 0 },
    };
}

fn keep_least<T: Ord>(kept: &mut Vec<T>, more: Vec<T>, most: usize) {
    if !more.is_empty() {
        *kept = least(most, kept.drain(..).chain(more));
    }
}

fn absorb_function(function: &mut Function, other: Function) {
    function.declaration = std::mem::take(&mut function.declaration).min(other.declaration);
    for (index, part) in other.parts.into_iter().enumerate() {
        match function.parts.get_mut(index) {
            Some(known) => (known.how, known.work) = (known.how.max(part.how), known.work.max(part.work)),
            None => function.parts.push(part),
        }
    }
    function.result = function.result.max(other.result);
    function.returns_nothing |= other.returns_nothing;
    function.untraced_calls += other.untraced_calls;
    function.items += other.items;
    let (heap, more) = (function.heap, other.heap);
    function.heap = Heap {
        allocations: heap.allocations + more.allocations,
        bytes: heap.bytes + more.bytes,
        peak: heap.peak.max(more.peak),
        in_repeats: heap.in_repeats + more.in_repeats,
    };
    absorb_reuse(&mut function.reuse, other.reuse);
    function.stepped_aside |= other.stepped_aside;
    function.latency.absorb(&other.latency);
    keep_least(&mut function.first_calls, other.first_calls, MAX_LISTED);
    absorb_outcomes(&mut function.outcomes, other.outcomes);
    absorb_inputs(&mut function.inputs, other.inputs);
}

fn absorb_outcomes(outcomes: &mut Outcomes, other: Outcomes) {
    audit_runtime::recording::add_counts(&mut outcomes.errors, other.errors);
    outcomes.panics += other.panics;
    outcomes.cancelled += other.cancelled;
    outcomes.unfinished += other.unfinished;
    outcomes.cache_hits += other.cache_hits;
    outcomes.cache_misses += other.cache_misses;
    outcomes.retries += other.retries;
    outcomes.retries_succeeded += other.retries_succeeded;
    outcomes.retry_time += other.retry_time;
    outcomes.timeouts += other.timeouts;
    outcomes.silent_timeouts += other.silent_timeouts;
}

/// Each process would have a cache of its own, so their hits add up size by size.
fn absorb_reuse(reuse: &mut Reuse, other: Reuse) {
    reuse.calls += other.calls;
    reuse.is_cut_short |= other.is_cut_short;
    for (size, (calls, time)) in other.hits {
        let hit = reuse.hits.entry(size).or_default();
        *hit = (hit.0 + calls, hit.1 + time);
    }
    (reuse.key_time, reuse.key, reuse.result) =
        (reuse.key_time.max(other.key_time), reuse.key.max(other.key), reuse.result.max(other.result));
    reuse.result_is_shared |= other.result_is_shared;
}

fn absorb_inputs(inputs: &mut Inputs, other: Inputs) {
    inputs.distinct += other.distinct;
    inputs.one_in = inputs.one_in.max(other.one_in);
    inputs.skipped_calls += other.skipped_calls;
    inputs.unseen_repeats += other.unseen_repeats;
    inputs.unseen_lookalikes += other.unseen_lookalikes;
    inputs.variance = inputs.variance.saturating_add(other.variance);
    inputs.results_agree |= other.results_agree;
    inputs.results_differ |= other.results_differ;
    inputs.lookalike_results_differ |= other.lookalike_results_differ;
    keep_top(&mut inputs.top, other.top);
    inputs.sample.extend(other.sample);
    inputs.sample.sort();
    inputs.sample.dedup_by(|next, kept| {
        let is_same = (next.fingerprint, next.result) == (kept.fingerprint, kept.result);
        if is_same {
            (kept.calls, kept.processes) = (kept.calls + next.calls, kept.processes + next.processes);
        }
        is_same
    });
    inputs.sample.truncate(SAMPLE_SIZE);
}

/// Each input keeps the most calls that any one list gives it. Adding them up would depend on the
/// order, as an input can drop off the list and come back; the sample has the sums.
fn keep_top(top: &mut Vec<Input>, more: Vec<Input>) {
    top.extend(more);
    top.sort_by(|a, b| (b.calls, b.fingerprint, &b.shown).cmp(&(a.calls, a.fingerprint, &a.shown)));
    let mut seen = BTreeSet::new();
    top.retain(|input| seen.insert(input.fingerprint));
    top.truncate(TOP_INPUTS);
}

fn add_sample_to_top(inputs: &mut Inputs) {
    let shown = |fingerprint| {
        inputs.top.iter().find(|input| input.fingerprint == fingerprint).and_then(|input| input.shown.clone())
    };
    let shared = inputs.sample.iter().filter(|input| input.processes > 1);
    let shared = shared
        .map(|input| Input { fingerprint: input.fingerprint, calls: input.calls, shown: shown(input.fingerprint) })
        .collect();
    keep_top(&mut inputs.top, shared);
}
