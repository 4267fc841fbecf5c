//! `count!` and `observe!` beside the `metrics` crate with its Prometheus recorder, and hashing
//! beside raw XXH64.

use audited::{Fingerprint, count, observe};
use std::hint::black_box;
use suite::least_of;

const CALLS: u32 = 4_000_000;

fn nanoseconds(threads: u32, mark: impl Fn(u32) + Sync) -> f64 {
    let context = audited::context();
    let work = || context.run(|| (0..CALLS).for_each(|n| mark(black_box(n))));
    least_of(3, || std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)))) / f64::from(CALLS)
        * 1e9
}

fn against_raw(bytes: usize, value: &impl Fingerprint) -> String {
    let (raw, times) = (vec![1u8; bytes], (256 << 20) / bytes);
    let ours = least_of(5, || (0..times).for_each(|_| _ = black_box(black_box(value).digest(usize::MAX))));
    let theirs = least_of(5, || (0..times).for_each(|_| _ = black_box(xxhash_rust::xxh64::xxh64(black_box(&raw), 0))));
    format!("{:.0}%", theirs / ours * 100.0)
}

fn main() {
    let off = [nanoseconds(1, |_| count!("rows")), nanoseconds(1, |n| observe!("depth", n % 100))];
    let recorder = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder().unwrap();
    println!("| ns for each | off | audited | metrics | ratio |\n| --- | ---: | ---: | ---: | ---: |");
    for threads in [1, 2] {
        let ours = audited::capture(|| {
            [nanoseconds(threads, |_| count!("rows")), nanoseconds(threads, |n| observe!("depth", n % 100))]
        })
        .0;
        let theirs = [
            nanoseconds(threads, |_| metrics::counter!("rows").increment(1)),
            nanoseconds(threads, |n| metrics::histogram!("depth").record(n % 100)),
        ];
        recorder.run_upkeep();
        for (index, name) in ["count!", "observe!"].into_iter().enumerate() {
            println!(
                "| `{name}` on {threads} | {:.1} | {:.1} | {:.1} | {:.2} |",
                off[index],
                ours[index],
                theirs[index],
                ours[index] / theirs[index]
            );
        }
    }
    println!(
        "\n| speed against XXH64 | `&[f64]` | `Vec<Vec<f64>>`, rows of 1 KB | `ndarray` |\n| --- | ---: | ---: | ---: |"
    );
    for (name, bytes) in [("1 KB", 1 << 10), ("64 KB", 1 << 16), ("64 MB", 1 << 26)] {
        let (flat, rows, array) = (
            vec![1.5; bytes / 8],
            vec![vec![1.5; 128]; bytes / 1024],
            ndarray::Array2::from_elem((bytes / 1024, 128), 1.5),
        );
        println!(
            "| {name} | {} | {} | {} |",
            against_raw(bytes, &&flat[..]),
            against_raw(bytes, &rows),
            against_raw(bytes, &array)
        );
    }
}
