//! Takes the advice, and measures whether it came true.

use audited::audited;
use audited::report::Remedy;
use lru::LruCache;
use rand::prelude::*;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use std::hint::black_box;
use std::process::Command;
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
    let smaller = advice
        .curve
        .iter()
        .rfind(|point| point.size <= advice.advised.size / 10)
        .filter(|_| advice.remedy == Remedy::Lru);
    let row = |point: &audited::report::CachePoint| {
        let mut counts = (0.0, 0.0);
        let after = least_of(3, || {
            let mut cache = LruCache::new((point.size as usize).try_into().unwrap());
            keys.iter().for_each(|&key| drop(black_box(cached(key, body, &mut cache, &mut counts))));
        });
        let (predicted, measured) = (total / (total - point.saving), before / after);
        let advised = if point.size == advice.advised.size {
            format!("{:?}", advice.remedy)
        } else {
            "(a smaller size)".to_owned()
        };
        println!(
            "| {name} | {advised} | {} | {:.1}% | {:.1}% | {predicted:.2}× | {measured:.2}× |",
            point.size,
            point.hit_rate * 100.0,
            counts.1 / counts.0 * 100.0
        );
        (predicted / measured - 1.0).abs()
    };
    std::iter::once(&advice.advised).chain(smaller).map(row).collect()
}

/// Does a job as planned, or on the workers and in the chunks that `way` gives. Each runs in a process of its own, or it would inherit the last one's heap.
fn parallel<T: Send, R: Send>(
    items: impl Iterator<Item = T>,
    in_rayon: impl IndexedParallelIterator<Item = T>,
    f: impl Fn(T) -> R + Sync + Send,
    way: &[usize],
) {
    let mut planned = (0, 0, 0.0);
    let took = seconds(|| match *way {
        [1, _] => items.map(&f).collect(),
        [workers, chunk] => ThreadPoolBuilder::new()
            .num_threads(workers)
            .build()
            .unwrap()
            .install(|| in_rayon.with_min_len(chunk).with_max_len(2 * chunk - 1).map(f).collect()),
        _ => {
            let plan = audited::optimize(&f, items);
            planned = (plan.workers, plan.chunk_size, plan.estimated_speedup);
            plan.run()
        }
    });
    println!("{took} {} {} {}", planned.0, planned.1, planned.2);
}

const PARALLEL: [&str; 11] = [
    "CPU-bound",
    "short items",
    "tiny items",
    "skewed",
    "growing",
    "mutex-bound",
    "bandwidth-bound",
    "sleeping",
    "large results",
    "few items",
    "few that sleep",
];

fn workload(name: &str, way: &[usize]) {
    macro_rules! job {
        ($items:expr, $f:expr) => {
            parallel((0..$items as u32).map(u64::from), (0..$items as u32).into_par_iter().map(u64::from), $f, way)
        };
    }
    let lock = Mutex::new(());
    match name {
        "CPU-bound" => job!(20_000, |n| spin(n, 40_000)),
        "short items" => job!(4_000_000, |n| spin(n, 200)),
        "tiny items" => job!(600_000_000, |n| black_box(n) as u8),
        "skewed" => job!(5000, |n| spin(n, if spin(n, 2) % 20 == 0 { 2_000_000 } else { 50_000 })),
        "growing" => job!(4000, |n| spin(n, n * 100)),
        "mutex-bound" => job!(10_000, |n| lock.lock().map(|_held| spin(n, 70_000)).ok()),
        "bandwidth-bound" => {
            let memory = vec![1u64; 64 << 20];
            job!(6000, |n| memory.chunks(1 << 19).nth(n as usize * 37 % 128).unwrap().iter().sum::<u64>())
        }
        "sleeping" => job!(1500, |_| std::thread::sleep(Duration::from_millis(2))),
        "large results" => job!(2000, |n| vec![spin(n, 200_000); 1 << 16]),
        "few items" => job!(8, |n| spin(n, 100_000_000)),
        "few that sleep" => job!(6, |_| std::thread::sleep(Duration::from_millis(250))),
        other => panic!("no workload is called {other}"),
    }
}

/// Prints a row, and returns the error of its speed-up.
fn parallel_row(name: &str) -> f64 {
    let run = |way: &[f64]| -> [f64; 4] {
        let output = Command::new(std::env::current_exe().unwrap())
            .arg(name)
            .args(way.iter().map(f64::to_string))
            .output()
            .unwrap();
        let numbers: Vec<_> =
            String::from_utf8(output.stdout).unwrap().split_whitespace().map(|word| word.parse().unwrap()).collect();
        numbers.try_into().unwrap()
    };
    // The three ways take turns, so that all meet the machine in the same state.
    let rounds = [(); 5].map(|()| {
        let (serial, [took, workers, chunk, predicted]) = (run(&[1.0, 1.0])[0], run(&[]));
        [serial, took, workers, predicted, if workers > 1.0 { run(&[workers, chunk])[0] } else { serial }]
    });
    let [serial, took, workers, predicted, unplanned] = std::array::from_fn(|column| {
        let mut figures = rounds.map(|round| round[column]);
        figures.sort_by(f64::total_cmp);
        figures[2]
    });
    println!(
        "| {name} | {serial:.2} s | {workers} | {predicted:.2}× | {:.2}× | {:.1}% |",
        serial / took,
        (took - unplanned) / serial * 100.0
    );
    (predicted * took / serial - 1.0).abs()
}

fn summarise(mut errors: Vec<f64>) {
    errors.sort_by(f64::total_cmp);
    println!(
        "\nError of the predicted speed-up: {:.0}% at the median, {:.0}% at worst.\n",
        errors[errors.len() / 2] * 100.0,
        errors[errors.len() - 1] * 100.0
    );
}

fn main() {
    if let [name, way @ ..] = &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        return workload(name, &way.iter().map(|number| number.parse().unwrap()).collect::<Vec<_>>());
    }
    let mut random = StdRng::seed_from_u64(1);
    let mut zipf = |keys: f64, exponent, calls| {
        (&mut random)
            .sample_iter(rand_distr::Zipf::new(keys, exponent).unwrap())
            .take(calls)
            .map(|key| key as u64)
            .collect()
    };
    println!(
        "| cache workload | advice | size | predicted hits | measured | predicted speed-up | measured |\n| --- | --- | ---: | ---: | ---: | ---: | ---: |"
    );
    let errors =
        [
            cache("uniform, 2,000 keys", zipf(2e3, 0.0, 40_000), |key, _| spin(key, 6000)),
            cache("Zipf, 10,000 keys", zipf(1e4, 1.0, 60_000), |key, _| spin(key, 4000)),
            cache("Zipf, 1 M keys, sampled", zipf(1e6, 0.9, 380_000), |key, _| spin(key, 1200)),
            cache(
                "a scan past a hot set",
                (0..60_000).map(|n| if n % 2 == 0 { n / 2 % 5000 } else { 1_000_000 + n / 2 % 20 }).collect(),
                |key, _| spin(key, 4000),
            ),
            cache("recursion", vec![20], |n, call| {
                if n < 2 { spin(n, 20_000) } else { call(n - 1) ^ call(n - 2) ^ spin(n, 20_000) }
            }),
            cache("a costly clone", zipf(50.0, 0.0, 10_000), |key, _| {
                (0..400).map(|n| format!("{:x}", spin(key + n, 30))).collect::<Vec<_>>()
            }),
            cache("a large result", zipf(200.0, 0.8, 20_000), |key, _| vec![spin(key, 8000); 8192]),
            cache("too cheap", zipf(500.0, 0.0, 2_000_000), |key, _| key * 3),
        ];
    summarise(errors.concat());

    println!(
        "| parallel workload | serial time | workers | predicted speed-up | measured | planning |\n| --- | ---: | ---: | ---: | ---: | ---: |"
    );
    summarise(PARALLEL.map(parallel_row).into());
}
