//! Memory, CPU and GPU over time, read by a thread of their own.

use super::Collector;
use crate::clock::{MILLISECOND, Nanos};
use crate::recording::{Resources, Sample, add_counts, least};
use crate::sync::lock;
use crate::{gpu, os};
use std::cmp::Reverse;
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;

const FIRST_INTERVAL: Nanos = 100 * MILLISECOND;
/// At this many, every other one is dropped and the interval doubles.
const MAX_SAMPLES: usize = 240;
/// Only the busiest workers are followed over time.
const MAX_WORKERS: usize = 32;

static WATCHED: Mutex<Vec<Weak<Collector>>> = Mutex::new(Vec::new());

#[derive(Default)]
pub(super) struct Samples {
    taken: Vec<Sample>,
    doublings: u32,
    is_watched: bool,
}

impl Collector {
    /// Has the resources sampled for as long as this collector lives.
    pub(crate) fn watch_resources(self: &Arc<Self>) {
        static SAMPLER: Once = Once::new();
        if std::mem::replace(&mut self.samples.lock().is_watched, true) {
            return;
        }
        let mut watched = lock(&WATCHED);
        watched.retain(|collector| collector.strong_count() > 0);
        watched.push(Arc::downgrade(self));
        drop(watched);
        SAMPLER.call_once(|| {
            crate::background::spawn("audited-sample", || {
                loop {
                    std::thread::sleep(Duration::from_nanos(FIRST_INTERVAL));
                    let watched: Vec<_> = lock(&WATCHED).iter().filter_map(Weak::upgrade).collect();
                    watched.iter().for_each(|collector| collector.sample_if_due());
                }
            });
        });
    }

    fn sample_if_due(&self) {
        let due = |samples: &Samples| {
            samples.taken.last().map_or(0, |last| last.at + (FIRST_INTERVAL << samples.doublings) - FIRST_INTERVAL / 2)
        };
        if self.elapsed() < due(&self.samples.lock()) {
            return;
        }
        let sample = self.sample();
        let samples = &mut *self.samples.lock();
        samples.taken.push(sample);
        if samples.taken.len() == MAX_SAMPLES {
            samples.taken = samples.taken.drain(..).skip(1).step_by(2).collect();
            samples.doublings += 1;
        }
    }

    fn sample(&self) -> Sample {
        let by_cpu = self.workers().into_iter().filter_map(|(name, worker)| Some((Reverse(worker.cpu?), name)));
        let mut workers = Default::default();
        add_counts(&mut workers, least(MAX_WORKERS, by_cpu).into_iter().map(|(Reverse(cpu), name)| (name, cpu)));
        let gpus = gpu::read();
        let cpu = os::process_cpu_time().zip(self.cpu_at_start).map(|(now, start)| now.saturating_sub(start));
        Sample { at: self.elapsed(), memory: os::memory().map(|memory| memory.0), cpu, workers, gpus }
    }

    pub(super) fn resources(&self) -> Resources {
        let (last, gpus) = (self.sample(), gpu::names());
        let mut samples = self.samples.lock().taken.clone();
        samples.retain(|sample| sample.at + FIRST_INTERVAL / 4 < last.at);
        let (memory, cpu) = (last.memory, last.cpu);
        samples.push(last);
        Resources {
            memory,
            peak_memory: os::memory().map(|memory| memory.1),
            cpu,
            no_gpu: gpus.as_ref().err().cloned(),
            gpus: gpus.unwrap_or_default(),
            samples,
        }
    }
}
