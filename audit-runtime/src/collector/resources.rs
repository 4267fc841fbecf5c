//! Memory, CPU and GPU over time, read by a thread of their own.

use super::Collector;
use crate::clock::{MILLISECOND, Nanos};
use crate::recording::{Resources, Sample, add_counts, least};
use crate::sync::lock;
use crate::{gpu, os};
use std::cmp::Reverse;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::Thread;
use std::time::Duration;

/// A reading takes some 100 µs, as its thread wakes with cold caches. So only a young run, which would
/// otherwise have too few, gets them at the shorter interval.
const SHORT_INTERVAL: Nanos = 100 * MILLISECOND;
const INTERVAL: Nanos = 400 * MILLISECOND;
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

impl Samples {
    fn next_at(&self) -> Nanos {
        let last = self.taken.last().map_or(0, |last| last.at);
        last + ((last / 10).clamp(SHORT_INTERVAL, INTERVAL) << self.doublings)
    }

    fn add(&mut self, sample: Sample) {
        self.taken.push(sample);
        if self.taken.len() == MAX_SAMPLES {
            self.taken = self.taken.drain(..).skip(1).step_by(2).collect();
            self.doublings += 1;
        }
    }
}

fn keep_sampling() {
    loop {
        let watched: Vec<_> = lock(&WATCHED).iter().filter_map(Weak::upgrade).collect();
        match watched.into_iter().map(|collector| collector.sample_if_due()).min() {
            Some(wait) => std::thread::park_timeout(Duration::from_nanos(wait)),
            None => std::thread::park(),
        }
    }
}

impl Collector {
    /// Has the resources sampled for as long as this collector lives.
    pub(crate) fn watch_resources(self: &Arc<Self>) {
        static SAMPLER: OnceLock<Option<Thread>> = OnceLock::new();
        if std::mem::replace(&mut self.samples.lock().is_watched, true) {
            return;
        }
        let mut watched = lock(&WATCHED);
        watched.retain(|collector| collector.strong_count() > 0);
        watched.push(Arc::downgrade(self));
        drop(watched);
        SAMPLER
            .get_or_init(|| crate::background::spawn("audited-sample", keep_sampling))
            .iter()
            .for_each(Thread::unpark);
    }

    /// Returns the time until the next is due.
    fn sample_if_due(&self) -> Nanos {
        let wait = || self.samples.lock().next_at().saturating_sub(self.elapsed());
        if wait() == 0 {
            let sample = self.sample();
            self.samples.lock().add(sample);
        }
        wait()
    }

    fn sample(&self) -> Sample {
        let by_cpu = self.workers().into_iter().filter_map(|(name, worker)| Some((Reverse(worker.cpu?), name)));
        let mut workers = Default::default();
        add_counts(&mut workers, least(MAX_WORKERS, by_cpu).into_iter().map(|(Reverse(cpu), name)| (name, cpu)));
        let gpus = gpu::read();
        let cpu = os::process_cpu_time().zip(self.cpu_at_start).map(|(now, start)| now.saturating_sub(start));
        Sample { at: self.elapsed(), memory: os::resident_memory(), cpu, workers, gpus }
    }

    pub(super) fn resources(&self) -> Resources {
        let (last, gpus) = (self.sample(), gpu::names());
        let mut samples = self.samples.lock().taken.clone();
        samples.retain(|sample| sample.at + SHORT_INTERVAL / 4 < last.at);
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

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_run_of_any_length_has_enough_samples_all_along_and_not_too_many() {
        let (mut samples, second) = (Samples::default(), 1000 * MILLISECOND);
        for (length, at_least) in [(second, 10), (10 * second, 35), (3600 * second, 120), (500_000 * second, 120)] {
            while samples.next_at() <= length {
                samples.add(Sample { at: samples.next_at(), ..Sample::default() });
            }
            assert!((at_least..MAX_SAMPLES).contains(&samples.taken.len()), "{}", samples.taken.len());
            assert!(samples.taken.windows(2).all(|pair| pair[1].at - pair[0].at <= length / 10));
        }
    }
}
