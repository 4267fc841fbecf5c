//! Workers: the threads of one name. A lane passes from thread to thread, so a worker's figures are
//! what its lane gained while it had it.

use super::Collector;
use super::lane::Lane;
use super::recorder::Recorder;
use crate::clock::Nanos;
use crate::os::ThreadClock;
use crate::recording::Worker;
use crate::site::{MAX_NAME_BYTES, cut_to};
use std::collections::BTreeMap;

const MAX_WORKERS: usize = 256;

/// A thread's hold on a lane, under one name.
pub(super) struct Shift {
    name: String,
    clock: Option<ThreadClock>,
    /// The lane's totals when it began.
    before: Worker,
}

impl Lane {
    fn totals(&self, now: Nanos, clock: Option<ThreadClock>) -> Worker {
        let tallies = self.tallies.lock();
        let outermost = tallies.iter().filter(|tally| tally.is_outermost.get() != 0);
        let busy = outermost
            .map(|tally| (tally.outer_time.get() + tally.since.so_far()).saturating_sub(tally.waited.get()))
            .sum();
        Worker {
            calls: tallies.iter().map(|tally| tally.calls.get()).sum(),
            items: self.items.get(),
            lifetime: now,
            busy,
            cpu: clock.and_then(ThreadClock::read),
            is_declared: false,
        }
    }
}

impl Shift {
    fn so_far(&self, lane: &Lane, now: Nanos) -> Worker {
        let (totals, before) = (lane.totals(now, self.clock), &self.before);
        let lifetime = totals.lifetime.saturating_sub(before.lifetime);
        Worker {
            calls: totals.calls.saturating_sub(before.calls),
            items: totals.items.saturating_sub(before.items),
            lifetime,
            busy: totals.busy.saturating_sub(before.busy).min(lifetime),
            cpu: totals.cpu.zip(before.cpu).map(|(cpu, before)| cpu.saturating_sub(before)),
            is_declared: before.is_declared,
        }
    }
}

fn add(workers: &mut BTreeMap<String, Worker>, name: &str, worker: &Worker) {
    if worker.calls + worker.items > 0 || worker.is_declared {
        let has_room = workers.len() < MAX_WORKERS || workers.contains_key(name);
        workers.entry(if has_room { name } else { OTHER_WORKERS }.to_owned()).or_default().absorb(worker);
    }
}

pub(super) const OTHER_WORKERS: &str = "(other workers)";

/// std panics if it is asked after the thread's last destructor.
fn thread_name() -> Option<String> {
    crate::fingerprint::guarded(|| std::thread::current().name().map(str::to_owned))?
}

impl Recorder {
    /// Starts counting for a worker: `name`, or else this thread by its own name.
    pub fn begin_shift(&mut self, name: Option<&str>) {
        self.end_shift();
        let is_declared = name.is_some();
        let name = name.map(str::to_owned).or_else(thread_name).unwrap_or_else(|| format!("thread {}", self.thread));
        let clock = ThreadClock::of_this_thread();
        let before = Worker { is_declared, ..self.lane.totals(self.collector.elapsed(), clock) };
        *self.lane.shift.lock() = Some(Shift { name: cut_to(&name, MAX_NAME_BYTES).to_owned(), clock, before });
    }

    /// The name that `set_worker` gave this thread.
    pub fn declared_worker(&self) -> Option<String> {
        self.lane.shift.lock().as_ref().filter(|shift| shift.before.is_declared).map(|shift| shift.name.clone())
    }

    pub(super) fn end_shift(&mut self) {
        let mut ended = self.collector.ended_workers.lock();
        if let Some(shift) = self.lane.shift.lock().take() {
            add(&mut ended, &shift.name, &shift.so_far(&self.lane, self.collector.elapsed()));
        }
    }
}

impl Collector {
    pub(super) fn workers(&self) -> BTreeMap<String, Worker> {
        let lanes = self.threads.lock().lanes.clone();
        // Held throughout, so that a shift that ends meanwhile counts once.
        let ended = self.ended_workers.lock();
        let mut workers = ended.clone();
        for lane in lanes {
            if let Some(shift) = &*lane.shift.lock() {
                add(&mut workers, &shift.name, &shift.so_far(&lane, self.elapsed()));
            }
        }
        workers
    }
}
