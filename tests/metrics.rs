//! Counters, values, workers, iterators, epochs, tasks, outcomes, resources and allocations.

mod support;

use audited::report::Verdict;
use audited::{IteratorExt, audited, capture, count, observe, section, task};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::hint::black_box;
use std::thread::{self, sleep};
use std::time::Duration;
use support::{block_on, hop, poll_once};

#[global_allocator]
static ALLOCATOR: audited::Allocator = audited::Allocator::new(std::alloc::System);

fn phase(name: &str, milliseconds: u64) {
    let _s = section!(name);
    sleep(Duration::from_millis(milliseconds));
}

fn on_threads(threads: u32, work: impl Fn(u32) + Sync) {
    let context = audited::context();
    thread::scope(|scope| {
        (0..threads).for_each(|number| {
            _ = scope.spawn({
                let (context, work) = (&context, &work);
                move || context.run(|| work(number))
            })
        })
    });
}

#[test]
fn counters_roll_up_and_are_exact_under_threads() {
    let ((), report) = capture(|| {
        on_threads(4, |_| (0..10_000).for_each(|n| count!(if n % 4 == 0 { "io.error.disk" } else { "io.error.net" })));
        count!("io", 10_000usize);
    });
    let counter = |name: &str| (report.counters[name].count, report.counters[name].share);
    assert_eq!(
        [counter("io"), counter("io.error"), counter("io.error.disk")],
        [(50_000, None), (40_000, Some(0.8)), (10_000, Some(0.25))]
    );
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn percentiles_are_within_a_percent_of_sorted_data(mut values in prop::collection::vec((-1.0..1.0f64, -30..30i32).prop_map(|(x, e)| x * 10f64.powi(e)), 1..2000)) {
        let ((), report) = capture(|| values.iter().chain(&[f64::NAN, f64::INFINITY]).for_each(|&value| observe!("x", value)));
        values.sort_by(f64::total_cmp);
        let found = &report.values["x"];
        prop_assert_eq!((found.count, found.nan, found.infinite, found.min, found.max), (values.len() as u64, 1, 1, values[0], values[values.len() - 1]));
        prop_assert_eq!(found.histogram.iter().map(|bin| bin.count).sum::<u64>(), found.count);
        for (share, percentile) in [(0.5, found.p50), (0.99, found.p99), (0.999, found.p99_9)] {
            let exact = values[(share * values.len() as f64).ceil() as usize - 1];
            prop_assert!((percentile - exact).abs() <= exact.abs() / 100.0, "{} against {}", percentile, exact);
        }
    }
}

#[test]
fn items_go_to_their_function_and_their_worker() {
    #[audited]
    fn decode(_worker: u32, rows: u32) {
        audited::items(rows);
    }
    let ((), report) = capture(|| {
        on_threads(3, |number| {
            audited::set_worker(format!("w{number}"));
            decode(number, 10 * (number + 1));
        });
    });
    let workers: Vec<_> =
        report.workers.iter().map(|worker| (&*worker.name, &*worker.pool, worker.calls, worker.items)).collect();
    assert_eq!(
        (workers, report.function("decode").unwrap().items),
        (vec![("w0", "w", 1, 10), ("w1", "w", 1, 20), ("w2", "w", 1, 30)], 60)
    );
}

#[test]
fn an_iterator_names_the_side_and_the_phase_that_hold_it_up() {
    for (produce, consume, verdict, dominant) in
        [(20, 0, Verdict::ProducerBound, "load"), (0, 20, Verdict::ConsumerBound, "train")]
    {
        let ((), report) = capture(|| {
            (0..6).inspect(|_| phase("load", produce)).audited("rows").for_each(|_| phase("train", consume))
        });
        let rows = &report.iterators["rows"];
        assert_eq!((rows.items, rows.verdict, rows.dominant_phase.as_deref()), (6, verdict, Some(dominant)));
    }
}

#[test]
fn a_stream_and_a_quick_iterator_count_every_item() {
    use futures_util::StreamExt as _;
    let (_, report) = capture(|| {
        let stream = futures_util::stream::iter(0..5).then(|_| hop());
        (
            block_on(audited::StreamExt::audited(stream, "events").count()),
            (0..).audited("numbers").take(100_001).count(),
        )
    });
    assert_eq!((report.iterators["events"].items, report.iterators["numbers"].items), (5, 100_001));
    assert!(report.findings.is_empty());
}

#[test]
fn an_epoch_has_the_work_of_all_threads() {
    let ((), report) = capture(|| {
        for rows in [5, 7] {
            let _e = audited::epoch();
            on_threads(2, |_| {
                let _s = section!("read");
                audited::items(rows);
                phase("parse", 1);
            });
        }
    });
    let epochs: Vec<_> = report
        .epochs
        .iter()
        .map(|epoch| (epoch.number, epoch.calls, epoch.items, epoch.phases.contains_key("read.parse")))
        .collect();
    assert_eq!(epochs, [(1, 4, 10, true), (2, 4, 14, true)]);
}

#[test]
fn an_outlier_task_is_explained_also_among_interleaved_ones() {
    #[audited]
    fn connect(_id: u32) -> std::io::Result<()> {
        Err(std::io::ErrorKind::TimedOut.into())
    }
    let job = |id: u32| async move {
        let _t = task!(format!("job {id}"));
        hop().await;
        let _s = section!("solve");
        phase("presolve", if id == 0 { 300 } else { 0 });
        audited::record_timing("remote.wait", Duration::from_micros(5));
        _ = id == 0 && connect(id).is_ok();
    };
    let ((), report) = capture(|| {
        let mut jobs: Vec<_> = (0..9).map(|id| Box::pin(audited::context().attach(job(id)))).collect();
        (0..2).for_each(|_| jobs.iter_mut().rev().for_each(|job| _ = poll_once(job.as_mut())));
    });
    let outlier = &report.tasks.outliers[0];
    assert_eq!((report.tasks.count, &*outlier.id, outlier.cause.as_deref()), (9, "job 0", Some("solve.presolve")));
    assert_eq!(
        (outlier.major_phases.join(" "), outlier.timeouts, outlier.errors.len()),
        ("solve solve.presolve".to_owned(), 1, 1)
    );
    assert!(report.phases()["solve.presolve"] >= 0.3 && (report.phases()["remote.wait"] - 45e-6).abs() < 1e-9);
}

#[test]
fn retries_and_timeouts_are_told_apart() {
    #[audited(skip(fate))]
    fn call(_id: u32, fate: char) -> Result<Option<u8>, ()> {
        if fate == 't' {
            audited::timed_out();
        }
        if fate == 'e' { Err(()) } else { Ok((fate == 's').then_some(1)) }
    }
    let (_, report) = capture(|| [(1, 's'), (2, 'e'), (2, 't'), (2, 's'), (3, 't')].map(|(id, fate)| call(id, fate)));
    let outcomes = &report.function("call").unwrap().outcomes;
    assert_eq!(
        (
            outcomes.attempts,
            outcomes.first_try_successes,
            outcomes.timeouts,
            outcomes.retries_succeeded,
            outcomes.retries_failed
        ),
        (5, 1, 2, 1, 1)
    );
    assert!(report.multipliers.is_empty() && report.suspects.is_empty());
}

#[test]
fn allocations_are_the_programs_own_and_repeats_have_their_share() {
    #[audited]
    fn scratch(size: usize) -> usize {
        black_box(vec![0u8; size]).len() + black_box(vec![0u8; size]).len()
    }
    #[audited]
    fn outer() -> usize {
        let held = black_box(vec![0u8; 50]);
        [1000, 1000, 10].into_iter().map(scratch).sum::<usize>() + held.len()
    }
    let (_, report) = capture(outer);
    let heap = |name| {
        report
            .function(name)
            .unwrap()
            .allocations
            .map(|heap| (heap.count, heap.bytes, heap.peak_bytes, heap.wasted_bytes))
    };
    assert_eq!((heap("scratch"), heap("outer")), (Some((6, 4020, 2000, 2000)), Some((7, 4070, 2050, 0))));
}

/// `time` reads the same counters of the kernel, through `wait4`.
#[cfg(all(target_os = "linux", not(audited_portable)))]
#[test]
fn cpu_and_memory_agree_with_the_kernel() {
    let mut command = support::child(&[], || {
        let _s = section!("work");
        let block = black_box(vec![1u8; 200 << 20]);
        on_threads(2, |_| _ = black_box(block.iter().step_by(8).fold(0, |sum, byte| sum ^ byte)));
    });
    let folder = tempfile::tempdir().unwrap();
    #[expect(clippy::zombie_processes, reason = "`wait4` reaps it")]
    let child = command.current_dir(&folder).spawn().unwrap();
    // SAFETY: all zeros is a valid `rusage`, and both pointers outlive the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut 0, 0, &mut usage);
        usage
    };
    let resources = support::Ran { status: Default::default(), stdout: String::new(), stderr: String::new(), folder }
        .report()
        .resources;
    let cpu =
        [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum::<f64>();
    assert!((resources.cpu_duration.unwrap() / cpu - 1.0).abs() < 0.1, "{resources:?} against {cpu}");
    assert!((resources.peak_bytes.unwrap() as f64 / (usage.ru_maxrss * 1024) as f64 - 1.0).abs() < 0.1);
}
