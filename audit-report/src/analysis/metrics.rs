//! Counters, values, workers, epochs and resources.

use super::summary::bins;
use super::{largest_first, map_of, sorted_by};
use crate::report::{Counter, Distribution, Epoch, Gpu, Resources, Sample, Worker};
use crate::units::{ratio, seconds};
use audit_runtime::histogram::Histogram;
use audit_runtime::recording::{self, Metrics, Phases, Value};
use std::collections::BTreeMap;

pub fn counters(metrics: &Metrics) -> BTreeMap<String, Counter> {
    let parent = |name: &str| name.rsplit_once('.').map(|(parent, _)| parent.to_owned());
    let mut totals = BTreeMap::new();
    for (name, &count) in &metrics.counters {
        recording::add_counts(
            &mut totals,
            std::iter::successors(Some(name.clone()), |name| parent(name)).map(|name| (name, count)),
        );
    }
    let counter = |(name, &count): (&String, &u64)| {
        let parent = parent(name);
        (
            name.clone(),
            Counter { count, share: parent.as_ref().map(|parent| ratio(count as f64, totals[parent] as f64)), parent },
        )
    };
    map_of(totals.iter().map(counter))
}

/// `unit` is what one of the histogram's units is in the report's.
pub fn distribution(histogram: &Histogram, unit: f64, count: u64, total: f64) -> Distribution {
    let [p50, p99, p99_9] = [0.5, 0.99, 0.999].map(|share| histogram.percentile(share) * unit);
    let (min, max, mean) = (histogram.min * unit, histogram.max * unit, ratio(total, count as f64));
    Distribution {
        is_timing: true,
        count,
        total,
        mean,
        min,
        max,
        p50,
        p99,
        p99_9,
        nan: 0,
        infinite: 0,
        histogram: bins(histogram, unit),
    }
}

/// Of nanoseconds whose sum is known only through the histogram.
pub fn durations(histogram: &Histogram) -> Distribution {
    distribution(
        histogram,
        1e-9,
        histogram.count(),
        histogram.iter().map(|(nanos, count)| nanos * count as f64 / 1e9).sum(),
    )
}

pub fn values(metrics: &Metrics) -> BTreeMap<String, Distribution> {
    let describe = |&Value { is_timing, count, total, nan, infinite, ref histogram }: &Value| Distribution {
        is_timing,
        nan,
        infinite,
        ..distribution(histogram, 1.0, count, total)
    };
    map_of(metrics.values.iter().map(|(name, value)| (name.clone(), describe(value))))
}

pub fn workers(metrics: &Metrics) -> Vec<Worker> {
    let describe = |(name, worker): (&String, &recording::Worker)| {
        let duration = seconds(worker.lifetime);
        Worker {
            name: name.clone(),
            calls: worker.calls,
            items: worker.items,
            duration,
            busy_duration: seconds(worker.busy),
            calls_per_second: ratio(worker.calls as f64, duration),
            items_per_second: ratio(worker.items as f64, duration),
            cpu_duration: worker.cpu.map(seconds),
            pool: name.replace(|c: char| c.is_ascii_digit(), "").trim_end_matches(['-', '_', ' ', '#']).to_owned(),
            ..Worker::default()
        }
    };
    let by_pool = |a: &Worker, b: &Worker| a.pool.cmp(&b.pool).then(a.name.len().cmp(&b.name.len()));
    let mut workers = sorted_by(metrics.workers.iter().map(describe).collect(), by_pool);
    for pool in workers.chunk_by_mut(|a, b| a.pool == b.pool) {
        let counts_items = pool.iter().any(|worker| worker.items > 0);
        let rates: Vec<_> = pool
            .iter()
            .map(|worker| if counts_items { worker.items_per_second } else { worker.calls_per_second })
            .collect();
        let working = || rates.iter().copied().filter(|&rate| rate > 0.0);
        let (mean, imbalance) = (
            rates.iter().sum::<f64>() / rates.len() as f64,
            working().reduce(f64::max).unwrap_or(1.0) / working().reduce(f64::min).unwrap_or(1.0),
        );
        pool.iter_mut()
            .zip(&rates)
            .for_each(|(worker, &rate)| (worker.relative_rate, worker.imbalance) = (ratio(rate, mean), imbalance));
    }
    workers
}

pub fn in_seconds(phases: &Phases) -> BTreeMap<String, f64> {
    map_of(phases.iter().map(|(name, &time)| (name.clone(), seconds(time))))
}

/// The lower of the two middle values, so that it is one that occurred.
pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let values = largest_first(values.collect(), |value| -value);
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

pub fn epochs(metrics: &Metrics) -> Vec<Epoch> {
    let typical = median(metrics.epochs.iter().map(|epoch| seconds(epoch.duration)));
    let describe = |epoch: &recording::Epoch| {
        let (duration, &recording::Epoch { number, calls, items, .. }) = (seconds(epoch.duration), epoch);
        Epoch {
            number,
            timestamp: seconds(epoch.at),
            duration,
            ratio: ratio(duration, typical),
            calls,
            items,
            items_per_second: ratio(items as f64, duration),
            phases: in_seconds(&epoch.phases),
        }
    };
    metrics.epochs.iter().map(describe).collect()
}

pub fn resources(resources: &recording::Resources, elapsed: f64) -> Resources {
    let start = recording::Sample::default();
    let sample = |(before, now): (&recording::Sample, &recording::Sample)| {
        let used =
            |cpu: u64, earlier: u64| ratio(cpu.saturating_sub(earlier) as f64, now.at.saturating_sub(before.at) as f64);
        Sample {
            timestamp: seconds(now.at),
            resident_bytes: now.memory,
            cpu_use: now.cpu.map(|cpu| used(cpu, before.cpu.unwrap_or(0))),
            workers: map_of(
                now.workers
                    .iter()
                    .map(|(name, &cpu)| (name.clone(), used(cpu, before.workers.get(name).copied().unwrap_or(0)))),
            ),
            gpus: now.gpus.iter().map(|&(percent, bytes)| (f64::from(percent) / 100.0, bytes)).collect(),
        }
    };
    let samples: Vec<_> =
        std::iter::once(&start).chain(&resources.samples).zip(&resources.samples).map(sample).collect();
    let gpu = |(index, name): (usize, &String)| {
        // The intervals differ, so each reading counts for the time since the one before.
        let (mut before, mut covered, mut used, mut peak_bytes) = (0.0, 0.0, 0.0, 0);
        for sample in &samples {
            let interval = sample.timestamp - std::mem::replace(&mut before, sample.timestamp);
            if let Some(&(share, bytes)) = sample.gpus.get(index) {
                (covered, used, peak_bytes) = (covered + interval, used + share * interval, bytes.max(peak_bytes));
            }
        }
        Gpu { name: name.clone(), mean_use: ratio(used, covered), peak_bytes }
    };
    Resources {
        resident_bytes: resources.memory,
        peak_bytes: resources.peak_memory,
        cpu_duration: resources.cpu.map(seconds),
        cpu_use: resources.cpu.map(|cpu| ratio(seconds(cpu), elapsed)),
        gpus: resources.gpus.iter().enumerate().map(gpu).collect(),
        no_gpu: resources.no_gpu.clone(),
        samples,
    }
}
