//! Time by phase: for each task, for each epoch, and on either side of an iterator.

use super::Collector;
use super::frame::Flags;
use super::lane::Lane;
use super::meters::MeterKind;
use super::places::{CUT_OFF, Path, places, upwards};
use super::recorder::Recorder;
use crate::clock::{self, Nanos, Ticks};
use crate::recording::{self, Epoch, KEPT_TASKS, Origin, Phases, Task, add_counts, least};
use crate::sync::Locked;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// Tasks that merely overlap look nested, and must not keep each other alive without end.
const MAX_TASK_DEPTH: u8 = 4;
const MAX_PHASES: usize = 64;
/// This many of the first epochs are kept, and as many of the last.
pub(super) const KEPT_EPOCHS: usize = 250;

/// A task that has not ended. Any thread with its context adds to it.
pub(crate) struct OpenTask {
    collector: Arc<Collector>,
    outer: Option<Arc<OpenTask>>,
    depth: u8,
    /// The path in which it began. Its phases are named from there on.
    path: u32,
    start: Ticks,
    state: Locked<(Task, Vec<(u32, Nanos)>)>,
}

impl OpenTask {
    fn each(self: &Arc<Self>, mut change: impl FnMut(&mut Task, &mut Vec<(u32, Nanos)>)) {
        for task in std::iter::successors(Some(self), |task| task.outer.as_ref()) {
            let (task, paths) = &mut *task.state.lock();
            change(task, paths);
        }
    }

    pub(super) fn add_time(self: &Arc<Self>, path: u32, time: Nanos) {
        self.each(|_, paths| match paths.iter().position(|known| known.0 == path) {
            Some(index) => paths[index].1 += time,
            None if paths.len() < MAX_PHASES => paths.push((path, time)),
            None => {}
        });
    }

    pub fn add_timing(self: &Arc<Self>, name: &str, time: Nanos) {
        self.each(|task, _| add_bounded(&mut task.phases, name, time));
    }

    pub(super) fn add_error(self: &Arc<Self>, kind: &str) {
        self.each(|task, _| add_bounded(&mut task.errors, kind, 1));
    }

    pub(super) fn add_timeout(self: &Arc<Self>) {
        self.each(|task, _| task.timeouts += 1);
    }

    pub fn end(&self) {
        let (mut task, paths) = std::mem::take(&mut *self.state.lock());
        task.duration = clock::between(self.start, clock::now());
        let tasks = &mut *self.collector.tasks.lock();
        tasks.count += 1;
        tasks.durations.add(task.duration as f64, 1);
        let slow_at = tasks.slowest.partition_point(|other| other.duration >= task.duration);
        let sample_at = tasks.sample.partition_point(|other| other.lot <= task.lot);
        for (list, at, most) in
            [(&mut tasks.slowest, slow_at, KEPT_TASKS.0), (&mut tasks.sample, sample_at, KEPT_TASKS.1)]
        {
            if at < most {
                let mut task = task.clone();
                let known = &places().paths;
                add_counts(&mut task.phases, paths.iter().map(|&(path, time)| (dotted(known, path, self.path), time)));
                list.insert(at, task);
                list.truncate(most);
            }
        }
    }
}

fn add_bounded(counts: &mut BTreeMap<String, u64>, name: &str, amount: u64) {
    if counts.len() < MAX_PHASES || counts.contains_key(name) {
        add_counts(counts, [(crate::site::cut_to(name, crate::site::MAX_NAME_BYTES).to_owned(), amount)]);
    }
}

fn own_name(path: &Path) -> String {
    path.site.map(|site| site.declaration().phase_name()).unwrap_or_default()
}

/// `load.decode`, for the path of `decode` under `load` under `root`.
fn dotted(known: &[Path], path: u32, root: u32) -> String {
    let mut names: Vec<_> =
        upwards(known, path).take_while(|&id| id != root).map(|id| own_name(&known[id as usize])).collect();
    names.reverse();
    names.join(".")
}

impl Recorder {
    #[inline]
    pub fn task(&self) -> Option<&Arc<OpenTask>> {
        self.tasks.last().map(|(_, task)| task)
    }

    /// Begins a task, and returns the serial of the marker that holds it.
    pub fn begin_task(&mut self, id: String) -> (u64, Arc<OpenTask>) {
        let task = Task { lot: self.random.below(u32::MAX), id, ..Task::default() };
        let call = self.frames.iter().rev().find(|frame| !frame.flags.any(Flags::MARKER));
        let path = call.map_or_else(|| places().place(self.position().place).path, |call| call.tally.path);
        let outer = self.task().filter(|outer| outer.depth < MAX_TASK_DEPTH).cloned();
        self.tasks_begun += 1;
        let open = Arc::new(OpenTask {
            collector: self.collector.clone(),
            depth: outer.as_ref().map_or(0, |outer| outer.depth + 1),
            outer,
            path,
            start: clock::now(),
            state: Locked::default(),
        });
        open.state.lock().0 = task;
        (self.open_marker(self.position(), Some(open.clone()), Flags::NONE), open)
    }

    /// Says that the innermost call, or else the task, has timed out.
    pub fn timed_out(&mut self) {
        match self.current_call() {
            Some(frame) => frame.flags |= Flags::TIMED_OUT,
            None => self.task().into_iter().for_each(OpenTask::add_timeout),
        }
    }
}

/// A collector's running totals, of which an epoch is the difference.
pub(crate) struct Totals {
    at: Nanos,
    calls: u64,
    time_by_path: HashMap<u32, Nanos>,
    /// By function or iterator.
    items: HashMap<usize, u64>,
}

impl Collector {
    pub(crate) fn totals(&self) -> Totals {
        let mut totals = Totals { at: self.elapsed(), calls: 0, time_by_path: HashMap::new(), items: HashMap::new() };
        let lanes = self.threads.lock().lanes.clone();
        for lane in lanes {
            for tally in lane.tallies.lock().iter().filter(|tally| tally.calls.get() + tally.outer_time.get() > 0) {
                totals.calls += tally.calls.get();
                *totals.time_by_path.entry(tally.path).or_default() += tally.outer_time.get();
            }
            let mut add = |source, items| *totals.items.entry(source).or_default() += items;
            add(0, lane.loose_items.get());
            lane.functions
                .lock()
                .iter()
                .for_each(|(function, stats)| add(Arc::as_ptr(function).addr(), stats.items.get()));
            lane.meters
                .lock()
                .iter()
                .filter(|meter| meter.kind == MeterKind::Iterator)
                .for_each(|meter| add(1 + 2 * meter.name.as_ptr().addr(), meter.count.get()));
        }
        totals
    }

    /// Notes an epoch that began at `before`, in `place`.
    pub(crate) fn end_epoch(&self, before: &Totals, position: super::Position) {
        let after = self.totals();
        let gain = |now: &u64, then: Option<&u64>| now.saturating_sub(*then.unwrap_or(&0));
        // What a program calls its items says more than how many batches an iterator gave.
        let items = |of_iterators| {
            after
                .items
                .iter()
                .filter(|(source, _)| (*source % 2 == 1) == of_iterators)
                .map(|(source, items)| gain(items, before.items.get(source)))
                .max()
                .filter(|&items| items > 0)
        };
        let times = after
            .time_by_path
            .iter()
            .map(|(path, time)| (gain(time, before.time_by_path.get(path)), *path))
            .filter(|gained| gained.0 > 0);
        let longest = least(MAX_PHASES, times.map(Reverse));
        let mut phases = Phases::new();
        {
            let places = places();
            let root = places.place(position.place).path;
            add_counts(
                &mut phases,
                longest.into_iter().map(|Reverse((time, path))| (dotted(&places.paths, path, root), time)),
            );
        }
        let epochs = &mut *self.epochs.lock();
        let number = epochs.last().map_or(1, |last| last.number + 1);
        if epochs.len() == 2 * KEPT_EPOCHS {
            epochs.remove(KEPT_EPOCHS);
        }
        let (duration, calls) = (after.at - before.at, after.calls.saturating_sub(before.calls));
        epochs.push(Epoch {
            number,
            at: before.at,
            duration,
            calls,
            items: items(false).or(items(true)).unwrap_or(0),
            phases,
        });
    }
}

/// Splits all self time into what an iterator's items wait for, and what their consumer does.
pub(super) fn split(name: &str, lanes: &[Arc<Lane>], known: &[Path], iteration: &mut recording::Iteration) {
    let is_request = |path: u32| {
        known
            .get(path as usize)
            .and_then(|path| path.site)
            .is_some_and(|site| site.source.origin == Origin::Iterator && site.source.name == Some(name))
    };
    for lane in lanes {
        let mut own: HashMap<u32, i64> = HashMap::new();
        for tally in
            lane.tallies.lock().iter().filter(|tally| tally.time.get() > 0 && (tally.path as usize) < known.len())
        {
            let path = known[tally.path as usize];
            *own.entry(path.folds_into.unwrap_or(tally.path)).or_default() += tally.time.get() as i64;
            *own.entry(path.parent).or_default() -= tally.time.get() as i64;
        }
        let consumers: Vec<_> =
            own.keys().copied().filter(|&path| is_request(path)).map(|path| known[path as usize].parent).collect();
        for (&id, &time) in own.iter().filter(|&(&id, &time)| time > 0 && !is_request(id)) {
            let path = &known[id as usize];
            let is_between_items = || {
                consumers.iter().any(|&consumer| {
                    consumer != id && (consumer <= CUT_OFF || upwards(known, id).any(|above| above == consumer))
                })
            };
            let side = match upwards(known, id).any(is_request) {
                true => &mut iteration.producer,
                false if consumers.is_empty() => {
                    iteration.is_threaded = true;
                    &mut iteration.producer
                }
                false if is_between_items() => &mut iteration.consumer,
                false => continue,
            };
            // A stage names a phase where it begins; one that spans the whole pipeline names none.
            let shared_stage = |stage| consumers.iter().any(|&consumer| known[consumer as usize].stage == Some(stage));
            let phase = path.site.and_then(|site| site.source.stage).filter(|&stage| !shared_stage(stage));
            add_bounded(side, &phase.map_or_else(|| own_name(path), str::to_owned), time as u64);
        }
    }
}
