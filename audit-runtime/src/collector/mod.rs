//! Collects calls, aggregated in the thread that makes them.
//!
//! # Protocol
//!
//! A thread holds one [`Recorder`]: its open calls and its indexes, all private. What a report needs
//! is in the recorder's [`Lane`]. There are three kinds of shared state and no others:
//!
//! 1. **Words**, which only the recorder's holder writes, with a plain load and store. A reader may
//!    see one word before another, and so be off by the calls in progress, but never a torn value.
//! 2. **Tables** of words. Growing makes a new table and publishes it under a lock. A reader that
//!    still has the old one keeps it alive and sees an earlier state.
//! 3. **Locked data**: the lists of what exists, and each function's inputs across threads. A call
//!    goes there only when its path or input is new to its thread. No user code runs under a lock.
//!
//! Locks are taken in this order: the collector's lists, a function's inputs, a lane's lists, a
//! published table. A recorder outlives its thread and passes to the next through a lock, so memory
//! follows the threads alive at one time. Three shortcuts on the warm path are `unsafe`: `TallyRef`,
//! `Private` and `View::glance_as_writer`. All rest on the holder being the only one to change its lane.

mod account;
mod ahead;
mod budget;
mod chain;
mod enter;
mod finish;
mod frame;
mod heap;
mod inputs;
mod lane;
mod meters;
mod pace;
mod park;
mod phases;
mod places;
mod quick;
mod reading;
mod recent;
mod recorder;
mod repeats;
mod resources;
mod reuse;
mod runs;
mod since;
mod snapshot;
mod spread;
mod table;
mod workers;

pub(crate) use ahead::ReadAhead;
pub(crate) use finish::Returned;
pub(crate) use frame::{Flags, Position};
pub(crate) use inputs::Outcome;
pub(crate) use meters::MeterKind;
pub(crate) use park::Parked;
pub(crate) use phases::{OpenTask, Totals};
pub(crate) use quick::{QuickCall, Stopped};
pub(crate) use reading::Read;
pub use reading::{Details, Reading};
pub(crate) use recorder::Recorder;

use crate::clock::{self, Nanos};
use crate::recording::{Call, Checkpoint, Epoch, Footprint, Part, Tasks, Worker};
use crate::site::Site;
use crate::sync::Locked;
use budget::{Charge, Need};
use lane::Lane;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

const MAX_CHECKPOINTS: usize = 1000;

/// All that one run, or one `capture`, has collected.
pub struct Collector {
    id: u64,
    purpose: Purpose,
    started: Nanos,
    started_at: SystemTime,
    /// The time spent hashing large values, and the longest that one took.
    hashing: AtomicU64,
    longest_hash: AtomicU64,
    threads: Locked<Threads>,
    /// By id.
    functions: Locked<Vec<Option<Arc<Function>>>>,
    open_scopes: Locked<HashSet<u32>>,
    checkpoints: Locked<(Vec<Checkpoint>, u64)>,
    meter_names: Locked<HashSet<Arc<str>>>,
    ended_workers: Locked<BTreeMap<String, Worker>>,
    tasks: Locked<Tasks>,
    epochs: Locked<Vec<Epoch>>,
    samples: Locked<resources::Samples>,
    cpu_at_start: Option<Nanos>,
    /// Shared with those that take over a `capture` from this one at a `reset`: the latest of them.
    latest: Arc<Locked<Weak<Self>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Report,
    LiveLog,
    Capture,
}

#[derive(Default)]
struct Threads {
    lanes: Vec<Arc<Lane>>,
    idle: Vec<Box<Recorder>>,
    ever: u64,
    closed: bool,
}

/// What all threads share of one function.
struct Function {
    site: &'static Site,
    inputs: Locked<inputs::Inputs>,
    /// The size of `inputs`, to be read without its lock.
    input_bytes: AtomicUsize,
    /// An input that had only failed has since succeeded, or could do so unseen as inputs are sampled.
    doubts_failures: AtomicBool,
    /// How many calls have asked to be among the first.
    tickets: AtomicU32,
    untraced: AtomicU64,
    trace: Locked<reuse::Trace>,
    notes: Locked<Notes>,
}

/// What is written rarely, and only read for a report.
#[derive(Default)]
struct Notes {
    parts: Vec<Part>,
    first_calls: Vec<Call>,
    first_calls_cut: bool,
    error_names: HashMap<u64, String>,
    shown: HashMap<u64, String>,
    stepped_aside: bool,
    /// The sizes of the first calls' arguments and results, each added up with their number.
    key_sizes: (Footprint, u64),
    result_sizes: (Footprint, u64),
    result_is_shared: bool,
    charge: Charge<{ Need::DETAIL }>,
}

impl Collector {
    pub(crate) fn new(purpose: Purpose) -> Arc<Self> {
        Self::in_line(purpose, Arc::default())
    }

    fn in_line(purpose: Purpose, latest: Arc<Locked<Weak<Self>>>) -> Arc<Self> {
        static IDS: AtomicU64 = AtomicU64::new(0);
        clock::start();
        Arc::new(Self {
            id: IDS.fetch_add(1, Relaxed),
            purpose,
            started: clock::elapsed(),
            started_at: SystemTime::now(),
            hashing: AtomicU64::new(0),
            longest_hash: AtomicU64::new(0),
            threads: Locked::default(),
            functions: Locked::default(),
            open_scopes: Locked::default(),
            checkpoints: Locked::default(),
            meter_names: Locked::default(),
            ended_workers: Locked::default(),
            tasks: Locked::default(),
            epochs: Locked::default(),
            samples: Locked::default(),
            cpu_at_start: crate::os::process_cpu_time(),
            latest,
        })
    }

    pub(crate) fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub(crate) fn elapsed(&self) -> Nanos {
        clock::elapsed().saturating_sub(self.started)
    }

    /// A recorder for the calling thread: one that an ended thread left, or a new one.
    pub(crate) fn lend(self: &Arc<Self>) -> Box<Recorder> {
        let mut threads = self.threads.lock();
        let mut recorder = threads.idle.pop().unwrap_or_else(|| {
            let lane = Arc::<Lane>::default();
            threads.lanes.push(lane.clone());
            Box::new(Recorder::new(self.clone(), lane))
        });
        threads.ever += 1;
        recorder.serve_thread(threads.ever);
        drop(threads);
        recorder.begin_shift(None);
        recorder
    }

    /// Takes a recorder back. Its calls that are still open stay unfinished.
    pub(crate) fn give_back(mut recorder: Box<Recorder>) {
        recorder.catch_up();
        recorder.park_all();
        recorder.end_shift();
        let collector = recorder.collector.clone();
        let mut threads = collector.threads.lock();
        if !threads.closed {
            threads.idle.push(recorder);
        }
    }

    /// Lets the collector be freed once its last thread is done: idle recorders point back at it.
    pub(crate) fn close(&self) {
        let mut threads = self.threads.lock();
        threads.closed = true;
        threads.idle.clear();
    }

    /// The new collector lives for as long as the caller, or a recorder of it, holds it.
    pub(crate) fn start_afresh(&self) -> Arc<Self> {
        let next = Self::in_line(self.purpose, self.latest.clone());
        *self.latest.lock() = Arc::downgrade(&next);
        self.close();
        next
    }

    /// The collector that now does this one's job.
    pub(crate) fn successor(self: &Arc<Self>) -> Arc<Self> {
        self.latest.lock().upgrade().unwrap_or_else(|| self.clone())
    }

    fn function(&self, site: &'static Site) -> Arc<Function> {
        let id = site.register() as usize;
        let new = || Function {
            site,
            inputs: Locked::default(),
            input_bytes: AtomicUsize::new(0),
            doubts_failures: AtomicBool::new(false),
            tickets: AtomicU32::new(0),
            untraced: AtomicU64::new(0),
            trace: Locked::default(),
            notes: Locked::default(),
        };
        let functions = &mut *self.functions.lock();
        functions.resize(functions.len().max(id + 1), None);
        functions[id].get_or_insert_with(|| Arc::new(new())).clone()
    }

    /// Notes a checkpoint while there is room, and says how many have been set with this one.
    pub(crate) fn checkpoint(&self, name: &str, details: &str) -> u64 {
        let (kept, count) = &mut *self.checkpoints.lock();
        if kept.len() < MAX_CHECKPOINTS {
            kept.push(Checkpoint { at: self.elapsed(), name: name.to_owned(), details: details.to_owned() });
        }
        *count += 1;
        *count
    }
}

#[cfg(all(test, loom))]
mod model;
