//! Reads a collector into a [`Recording`], while its threads run on.

use super::inputs::{Inputs, keep_top};
use super::lane::{Lane, Stats, Tally};
use super::meters::MeterKind;
use super::phases::KEPT_EPOCHS;
use super::places::{self, CUT_OFF, TOP};
use super::repeats::Warm;
use super::reuse::Trace;
use super::workers::OTHER_WORKERS;
use super::{Collector, Function, MAX_CHECKPOINTS};
use crate::clock::{self, Nanos};
use crate::recording::{
    self, Class, FORMAT_VERSION, How, Input, Limit, Path, Recording, Run, Runs, SAMPLE_SIZE, SampledInput, Share,
    Variation,
};
use crate::recording::{Footprint, Heap, Iteration, KEPT_TASKS, Metrics, Reuse, Value, add_counts, least};
use crate::settings;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::UNIX_EPOCH;

const CLASSES: [Class; 3] = [Class::Repeat, Class::Lookalike, Class::Unseen];

impl Collector {
    /// All that has been collected so far.
    pub fn recording(&self) -> Recording {
        clock::calibrate();
        let lanes = self.threads.lock().lanes.clone();
        // In this order, whatever a tally refers to is in the lists that are read after it.
        let tallies: Vec<_> = lanes.iter().flat_map(|lane| lane.tallies.lock().clone()).collect();
        let lane_stats: Vec<_> = lanes.iter().flat_map(|lane| lane.functions.lock().clone()).collect();
        let functions = self.functions.lock().clone();
        let mut stats = vec![Vec::new(); functions.len()];
        for (function, lane_stats) in lane_stats {
            stats[function.site.register() as usize].push(lane_stats);
        }
        let mut builder = Builder {
            known: places::places().paths.clone(),
            function_index: HashMap::new(),
            path_index: HashMap::new(),
            recording: Recording { format_version: FORMAT_VERSION, ..Recording::default() },
        };
        for function in functions.iter().flatten() {
            let id = function.site.register();
            builder.function_index.insert(id, builder.recording.functions.len());
            builder.recording.functions.push(read_function(function, &stats[id as usize]));
        }
        builder.add_tallies(&tallies, self.elapsed());
        let mut recording = builder.recording;
        recording.metrics = self.metrics(&lanes, &builder.known);
        recording.run = Run {
            program: std::env::args_os()
                .next()
                .and_then(|path| Some(std::path::Path::new(&path).file_name()?.to_string_lossy().into_owned()))
                .unwrap_or_default(),
            started_at: self.started_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
            elapsed: self.elapsed(),
            processes: 1,
            threads: lanes.len() as u64,
            cores: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64),
            partial: false,
            key_id: settings().key_id(),
        };
        let (checkpoints, count) = self.checkpoints.lock().clone();
        recording.checkpoints = checkpoints;
        let metrics = &recording.metrics;
        let limits = [
            (
                metrics.workers.contains_key(OTHER_WORKERS),
                "workers",
                format!("There were too many workers to list, so the rest share the row `{OTHER_WORKERS}`."),
            ),
            (
                metrics.epochs.last().is_some_and(|last| last.number > metrics.epochs.len() as u64),
                "epochs",
                format!("Only the first and the last {KEPT_EPOCHS} epochs are kept."),
            ),
            (
                metrics.tasks.count > KEPT_TASKS.1 as u64,
                "tasks",
                format!("Phases are kept for the {} slowest tasks and {} at random.", KEPT_TASKS.0, KEPT_TASKS.1),
            ),
            (
                count > MAX_CHECKPOINTS as u64,
                "checkpoints",
                format!("Only the first {MAX_CHECKPOINTS} of {count} checkpoints are kept."),
            ),
            (
                functions.iter().flatten().any(|function| function.site.is_overflow())
                    || self.meter_names.lock().contains(crate::site::OTHER_NAMES),
                "names",
                format!("Run-time names after the first {} share the row `(other names)`.", crate::site::MAX_NAMES),
            ),
            (
                functions.iter().flatten().any(|function| function.notes.lock().first_calls_cut),
                "all_calls",
                "Memory for `all_calls` ran out, so it holds fewer calls of some functions.".to_owned(),
            ),
            (
                crate::switch::has_forked(),
                "fork",
                "The program forked. Nothing that its children did is recorded.".to_owned(),
            ),
        ];
        recording.limits =
            limits.into_iter().filter(|limit| limit.0).map(|(_, kind, message)| Limit::new(kind, message)).collect();
        recording
    }

    fn metrics(&self, lanes: &[Arc<Lane>], known: &[places::Path]) -> Metrics {
        let epochs = self.epochs.lock().clone();
        let tasks = self.tasks.lock().clone();
        let mut metrics =
            Metrics { workers: self.workers(), epochs, tasks, resources: self.resources(), ..Metrics::default() };
        for meter in lanes.iter().flat_map(|lane| lane.meters.lock().clone()) {
            let (name, count, total, histogram) =
                (meter.name.to_string(), meter.count.get(), f64::from_bits(meter.total.get()), meter.spread.read());
            match meter.kind {
                MeterKind::Counter => add_counts(&mut metrics.counters, [(name, count)]),
                MeterKind::Iterator => {
                    let iteration = Iteration {
                        runs: meter.runs.get(),
                        items: count,
                        first_items: meter.first_items.get(),
                        span: total as u64,
                        cycles: histogram,
                        ..Iteration::default()
                    };
                    metrics.iterators.entry(name).or_default().absorb(iteration);
                }
                kind => {
                    let value = Value {
                        is_timing: kind == MeterKind::Timing,
                        count,
                        total,
                        nan: meter.nan.get(),
                        infinite: meter.infinite.get(),
                        histogram,
                    };
                    metrics.values.entry(name).or_default().absorb(&value);
                }
            }
        }
        metrics.iterators.iter_mut().for_each(|(name, iteration)| super::phases::split(name, lanes, known, iteration));
        metrics
    }
}

struct Builder {
    known: Vec<places::Path>,
    function_index: HashMap<u32, usize>,
    path_index: HashMap<u32, usize>,
    recording: Recording,
}

impl Builder {
    fn add_tallies(&mut self, tallies: &[Arc<Tally>], elapsed: Nanos) {
        // A call can be suspended on one thread and resumed on another, so these add up by path.
        let mut parked: Vec<[u64; 3]> = Vec::new();
        for tally in tallies {
            let sums = [&tally.parked, &tally.parked_outer, &tally.parked_starts].map(|word| word.get());
            if tally.calls.get() == 0 && tally.time.get() == 0 && sums == [0; 3] {
                continue;
            }
            let (index, calls) = (self.path(tally.path), self.read_tally(tally, elapsed));
            self.recording.paths[index].absorb(calls);
            self.recording.functions[self.recording.paths[index].function].outcomes.unfinished +=
                u64::from(tally.since.is_open_without_frame());
            parked.resize(self.recording.paths.len(), [0; 3]);
            parked[index].iter_mut().zip(sums).for_each(|(sum, word)| *sum = sum.wrapping_add(word));
        }
        let now = clock::since_start(clock::now());
        for (index, [calls, outer_calls, starts]) in parked.into_iter().enumerate() {
            let path = &mut self.recording.paths[index];
            let positive = |word: u64| (word as i64).max(0) as u64;
            let time = positive(now.wrapping_mul(outer_calls).wrapping_sub(starts))
                .min(positive(outer_calls).saturating_mul(elapsed));
            path.time += time;
            path.outer_time += time;
            path.waited += time;
            self.recording.functions[path.function].outcomes.unfinished += positive(calls);
        }
    }

    /// The index of a path, which is added with its ancestors if it is new.
    fn path(&mut self, id: u32) -> usize {
        if let Some(&index) = self.path_index.get(&id) {
            return index;
        }
        let known = self.known[id as usize];
        let parent = (known.parent > CUT_OFF).then(|| self.path(known.parent));
        // A context can name a parent that was called before this collector began.
        let function = *self.function_index.entry(known.function).or_insert_with(|| {
            let declaration = known.site.map(|site| site.declaration()).unwrap_or_default();
            self.recording.functions.push(recording::Function { declaration, ..Default::default() });
            self.recording.functions.len() - 1
        });
        let folds_into = known.folds_into.map(|id| self.path(id));
        let stage = known.stage.map(str::to_owned);
        self.recording.paths.push(Path {
            parent,
            function,
            stage,
            folds_into,
            cut_off: parent.is_none() && known.parent != TOP,
            first_at: u64::MAX,
            ..Path::default()
        });
        self.path_index.insert(id, self.recording.paths.len() - 1);
        self.recording.paths.len() - 1
    }

    fn read_tally(&self, tally: &Tally, elapsed: Nanos) -> Path {
        let sampled = tally.sampled.get() != 0;
        let open = tally.since.so_far().min(elapsed);
        let (time, outer_time) = (tally.time.get() + open, tally.outer_time.get() + open);
        // One thread cannot have spent more than the run in calls that do not overlap.
        let ceiling = if sampled && tally.concurrent.get() == 0 { elapsed } else { u64::MAX };
        let thrice = tally.runs.loops.get();
        let chain = |class, ids: &[u32]| -> Vec<_> {
            ids.iter().filter_map(|id| Some((class, *self.function_index.get(id)?))).collect()
        };
        let shares =
            CLASSES.into_iter().zip(&tally.shares).filter(|(_, share)| share.calls.get() > 0).map(|(class, share)| {
                Share {
                    class,
                    inside: [
                        chain(Class::Repeat, &tally.caller.repeats),
                        chain(Class::Lookalike, &tally.caller.lookalikes),
                    ]
                    .concat(),
                    calls: share.calls.get(),
                    time: share.time.get().min(ceiling),
                    waited: share.waited.get(),
                }
            });
        let variation = |(bit, &first): (usize, &u64)| match (
            tally.varied_in_runs.get() >> bit & 1,
            tally.varied_ever.get() >> bit & 1,
        ) {
            (1, _) => Variation::WithinRuns,
            (_, 1) => Variation::BetweenRuns,
            _ => Variation::Never(settings().disguise(first)),
        };
        Path {
            first_at: tally.first_at,
            calls: tally.calls.get(),
            time: time - (outer_time.saturating_sub(ceiling)).min(time),
            outer_time: outer_time.min(ceiling),
            waited: tally.waited.get(),
            sampled,
            concurrent: tally.concurrent.get() != 0,
            runs: Runs {
                longest: tally.runs.longest(),
                loops: thrice,
                // A run's third call brings the two before it into the loop.
                calls_in_loops: (tally.calls.get() + 2 * thrice).saturating_sub(tally.runs.first_or_second.get()),
            },
            parts: tally
                .first_parts
                .get()
                .map(|parts| parts.iter().enumerate().map(variation).collect())
                .unwrap_or_default(),
            shares: shares.collect(),
            ..Path::default()
        }
    }
}

fn read_function(function: &Function, lanes: &[Arc<Stats>]) -> recording::Function {
    let sum = |word: &dyn Fn(&Stats) -> u64| lanes.iter().map(|stats| word(stats)).sum::<u64>();
    let mut inputs = read_inputs(&function.inputs.lock(), lanes);
    inputs.skipped_calls = sum(&|stats| stats.skipped.get());
    [inputs.unseen_repeats, inputs.unseen_lookalikes] = [0, 1].map(|class| {
        // Calls that were skipped are taken to be like those compared since the skipping began.
        let (late, late_repeats) =
            (sum(&|stats| stats.late_calls.get()), sum(&|stats| stats.late_repeats[class].get()));
        let share = if late < 3 { 0.0 } else { late_repeats as f64 / late as f64 };
        if class == 0 && inputs.skipped_calls > 0 {
            // Both the share and the skipped calls themselves are uncertain.
            let (smoothed, skipped) = ((late_repeats + 1) as f64 / (late + 2) as f64, inputs.skipped_calls as f64);
            let variance = smoothed * (1.0 - smoothed) * (skipped * skipped / (late + 1) as f64 + skipped);
            inputs.variance += variance.ceil() as u64;
        }
        sum(&|stats| stats.stood_for[class].get()) + (inputs.skipped_calls as f64 * share).round() as u64
    });
    let mut errors = Vec::new();
    let mut latency = crate::histogram::Histogram::default();
    for stats in lanes {
        stats.errors.for_each(|id, count| errors.push((id, count)));
        latency.absorb(&stats.latency.read());
    }
    let reuse = if inputs.top.is_empty() { Reuse::default() } else { Trace::read(&function.trace) };
    let notes = function.notes.lock();
    let most = |word: &dyn Fn(&Stats) -> u64| lanes.iter().map(|stats| word(stats)).max().unwrap_or(0);
    let mean = |(sum, count): (Footprint, u64)| Footprint {
        bytes: sum.bytes / count.max(1),
        blocks: sum.blocks.div_ceil(count.max(1)),
    };
    for input in &mut inputs.top {
        input.shown = notes.shown.get(&input.fingerprint).cloned();
        input.fingerprint = settings().disguise(input.fingerprint);
    }
    let mut outcomes = recording::Outcomes {
        errors: BTreeMap::new(),
        panics: sum(&|stats| stats.panics.get()),
        cancelled: sum(&|stats| stats.cancelled.get()),
        unfinished: sum(&Stats::open_calls),
        cache_hits: sum(&|stats| stats.cache_hits.get()),
        cache_misses: sum(&|stats| stats.cache_misses.get()),
        retries: sum(&|stats| stats.retries.get()),
        retries_succeeded: sum(&|stats| stats.retries_succeeded.get()),
        retry_time: sum(&|stats| stats.retry_time.get()),
        timeouts: sum(&|stats| stats.timeouts.get()),
        silent_timeouts: sum(&|stats| stats.silent_timeouts.get()),
    };
    for (id, count) in errors {
        *outcomes.errors.entry(notes.error_names.get(&id).cloned().unwrap_or_default()).or_default() += count;
    }
    let weakest_result = most(&|stats| stats.result.get());
    recording::Function {
        declaration: function.site.declaration(),
        parts: notes.parts.clone(),
        result: How::ALL.get((weakest_result as usize).wrapping_sub(1)).copied(),
        returns_nothing: sum(&|stats| stats.returns_nothing.get()) > 0 && weakest_result == 0,
        inputs,
        latency,
        outcomes,
        items: sum(&|stats| stats.items.get()),
        heap: Heap {
            allocations: sum(&|stats| stats.allocations.get()),
            bytes: sum(&|stats| stats.allocated.get()),
            peak: most(&|stats| stats.peak.get()),
            in_repeats: sum(&|stats| stats.allocated_in_repeats.get()),
        },
        reuse: Reuse {
            key_time: most(&|stats| stats.key_time.get()),
            key: mean(notes.key_sizes),
            result: mean(notes.result_sizes),
            result_is_shared: notes.result_is_shared,
            ..reuse
        },
        untraced_calls: function.untraced.load(Relaxed),
        stepped_aside: notes.stepped_aside,
        first_calls: notes.first_calls.clone(),
    }
}

/// Runs under the inputs' lock, so that no count is on its way from a warm table to the shared one.
fn read_inputs(inputs: &Inputs, lanes: &[Arc<Stats>]) -> recording::Inputs {
    let mut warm: HashMap<u64, u64, super::inputs::Unhashed> = HashMap::default();
    for stats in lanes {
        stats.warm.for_each(|key, entry| *warm.entry(key).or_default() += Warm(entry).calls());
    }
    let (mut top, mut squares, mut sample) = (inputs.retired.clone(), 0.0, Vec::new());
    for (key, seen) in inputs.seen.iter().filter(|(_, seen)| !seen.weak) {
        let calls = u64::from(seen.calls) + warm.get(key).unwrap_or(&0);
        keep_top(&mut top, calls, *key);
        if settings().key_is_shared && seen.scope == 0 && seen.outcome.is_success() && key & inputs.untracked == 0 {
            let result = if seen.outcome.is_value() {
                settings().disguise(!key ^ u64::from(seen.outcome.0)) >> 40 | 1
            } else {
                0
            };
            sample.push(SampledInput { fingerprint: settings().disguise(*key), result, calls, processes: 1 });
        }
        squares += if seen.hot { 0.0 } else { (calls.saturating_sub(1) as f64).powi(2) };
    }
    let one_in = inputs.untracked.saturating_add(1);
    recording::Inputs {
        distinct: inputs.distinct,
        top: top.into_iter().map(|(calls, fingerprint)| Input { fingerprint, calls, shown: None }).collect(),
        sample: least(SAMPLE_SIZE, sample),
        one_in,
        variance: (squares * one_in as f64 * inputs.untracked as f64) as u64,
        results_agree: inputs.results_agree,
        results_differ: inputs.results_differ[0],
        lookalike_results_differ: inputs.results_differ[1],
        ..recording::Inputs::default()
    }
}
