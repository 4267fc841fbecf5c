//! Takes the advice, and measures whether it came true.

use audited::audited;
use audited::report::Remedy;
use lru::LruCache;
use rand::prelude::*;
use std::hint::black_box;
use std::sync::Mutex;
use std::time::Duration;
use suite::{least_of, seconds, spin};

/// A function that may call itself, through whatever stands in front of it.
type Body<R> = fn(u64, &mut dyn FnMut(u64) -> R) -> R;

fn plain<R>(key: u64, body: Body<R>) -> R {
    body(key, &mut |key| plain(key, body))
}

#[audited(skip(body))]
fn watched<R: audited::Fingerprint>(key: u64, body: Body<R>) -> R {
    body(key, &mut |key| watched(key, body))
}

/// `counts` are its calls and hits.
fn cached<R: Clone>(key: u64, body: Body<R>, cache: &mut LruCache<u64, R>, counts: &mut (f64, f64)) -> R {
    counts.0 += 1.0;
    if let Some(result) = cache.get(&key) {
        counts.1 += 1.0;
        return result.clone();
    }
    let result = body(key, &mut |key| cached(key, body, cache, counts));
    cache.put(key, result.clone());
    result
}

/// Prints a row for the advised size, and one for a tenth of it. Returns the speed-ups' errors.
fn cache<R: audited::Fingerprint + Clone>(name: &str, keys: Vec<u64>, body: Body<R>) -> Vec<f64> {
    let body = black_box(body);
    let before = least_of(3, || keys.iter().for_each(|&key| drop(black_box(plain(key, body)))));
    let ((), report) = audited::capture(|| keys.iter().for_each(|&key| drop(black_box(watched(key, body)))));
    let (advice, total) = (&report.cache_opportunities[0], report.function("watched").unwrap().total_duration);
    let smaller = advice.curve.iter().rfind(|point| point.size <= advice.advised.size / 10).filter(|_| advice.remedy == Remedy::Lru);
    let row = |point: &audited::report::CachePoint| {
        let mut counts = (0.0, 0.0);
        let after = least_of(3, || {
            let mut cache = LruCache::new((point.size as usize).try_into().unwrap());
            keys.iter().for_each(|&key| drop(black_box(cached(key, body, &mut cache, &mut counts))));
        });
        let (predicted, measured) = (total / (total - point.saving), before / after);
        let advised = if point.size == advice.advised.size { format!("{:?}", advice.remedy) } else { "(a smaller size)".to_owned() };
        println!("| {name} | {advised} | {} | {:.1}% | {:.1}% | {predicted:.2}× | {measured:.2}× |", point.size, point.hit_rate * 100.0, counts.1 / counts.0 * 100.0);
        (advice.remedy != Remedy::TooCheap).then_some((predicted / measured - 1.0).abs())
    };
    std::iter::once(&advice.advised).chain(smaller).filter_map(row).collect()
}

fn parallel<T: Send + Clone, R: Send>(name: &str, items: impl Iterator<Item = T> + Clone, f: impl Fn(T) -> R + Sync) -> f64 {
    let serial = least_of(2, || items.clone().map(&f).collect::<Vec<_>>());
    let mut runs: Vec<_> = (0..3).map(|_| {
        let mut planned = (0, 0.0, 0.0);
        let took = seconds(|| {
            let plan = audited::optimize(&f, items.clone());
            planned = (plan.workers, plan.estimated_speedup, plan.profile.planning_time);
            plan.run()
        });
        (took, planned)
    }).collect();
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (took, (workers, predicted, planning)) = runs[1];
    println!("| {name} | {serial:.2} s | {workers} | {predicted:.2}× | {:.2}× | {:.1}% |", serial / took, planning / serial * 100.0);
    (predicted * took / serial - 1.0).abs()
}

fn summarise(mut errors: Vec<f64>) {
    errors.sort_by(f64::total_cmp);
    println!("\nError of the predicted speed-up: {:.0}% at the median, {:.0}% at worst.\n", errors[errors.len() / 2] * 100.0, errors[errors.len() - 1] * 100.0);
}

fn main() {
    let mut random = StdRng::seed_from_u64(1);
    let mut zipf = |keys: f64, exponent, calls| (&mut random).sample_iter(rand_distr::Zipf::new(keys, exponent).unwrap()).take(calls).map(|key| key as u64).collect();
    println!("| cache workload | advice | size | predicted hits | measured | predicted speed-up | measured |\n| --- | --- | ---: | ---: | ---: | ---: | ---: |");
    let errors = [
        cache("uniform, 2,000 keys", zipf(2e3, 0.0, 40_000), |key, _| spin(key, 6000)),
        cache("Zipf, 10,000 keys", zipf(1e4, 1.0, 60_000), |key, _| spin(key, 4000)),
        cache("Zipf, 1 M keys, sampled", zipf(1e6, 0.9, 380_000), |key, _| spin(key, 1200)),
        cache("a scan past a hot set", (0..60_000).map(|n| if n % 2 == 0 { n / 2 % 5000 } else { 1_000_000 + n / 2 % 20 }).collect(), |key, _| spin(key, 4000)),
        cache("recursion", vec![20], |n, call| if n < 2 { spin(n, 20_000) } else { call(n - 1) ^ call(n - 2) ^ spin(n, 20_000) }),
        cache("a costly clone", zipf(50.0, 0.0, 10_000), |key, _| (0..400).map(|n| format!("{:x}", spin(key + n, 30))).collect::<Vec<_>>()),
        cache("a large result", zipf(200.0, 0.8, 20_000), |key, _| vec![spin(key, 8000); 8192]),
        cache("too cheap", zipf(500.0, 0.0, 2_000_000), |key, _| key * 3),
    ];
    summarise(errors.concat());

    println!("| parallel workload | serial time | workers | predicted speed-up | measured | planning |\n| --- | ---: | ---: | ---: | ---: | ---: |");
    let (lock, memory) = (Mutex::new(()), vec![1u64; 64 << 20]);
    summarise(vec![
        parallel("CPU-bound", 0..20_000, |n| spin(n, 40_000)),
        parallel("short items", 0..4_000_000, |n| spin(n, 200)),
        parallel("tiny items", 0..400_000_000u32, |n| black_box(n) as u8),
        parallel("skewed", 0..5000, |n| spin(n, if spin(n, 2) % 20 == 0 { 2_000_000 } else { 50_000 })),
        parallel("growing", 0..4000, |n| spin(n, n * 100)),
        parallel("mutex-bound", 0..10_000, |n| lock.lock().map(|_held| spin(n, 70_000)).ok()),
        parallel("bandwidth-bound", 0..4096, |n| memory.chunks(1 << 19).nth(n * 37 % 128).unwrap().iter().sum::<u64>()),
        parallel("sleeping", 0..1500, |_| std::thread::sleep(Duration::from_millis(2))),
        parallel("large results", 0..2000, |n| vec![spin(n, 200_000); 1 << 16]),
        parallel("few items", 0..9, |n| spin(n, 90_000_000)),
    ]);
}
