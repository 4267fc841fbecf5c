//! Past each limit, counts stay exact and the report says what it gave up. `benches/loads` has the
//! same loads at full size, with their memory.

mod support;

use audited::{Report, audited, section};
use support::{hop, poll_once, run};

#[audited]
fn identity(n: u64) -> u64 {
    n
}

fn has_limit(report: &Report, kind: &str) -> bool {
    report.limits.iter().any(|limit| limit.kind == kind)
}

#[test]
fn with_little_memory_repeats_are_estimated_and_none_is_invented() {
    #[audited]
    fn twice(n: u64) -> u64 {
        n
    }
    let ran = run(&[("CORESET_DEBUG_MEMORY_MB", "2")], || {
        (0..400_000).for_each(|n| _ = identity(n) ^ twice(if n % 50 == 0 { u64::MAX } else { n % 200_000 }));
    });
    let report = ran.report();
    let [twice] = &report.multipliers[..] else { panic!("{report}") };
    assert!(!twice.exact && twice.call_count == 400_000 && has_limit(&report, "inputs_sampled"));
    assert!(twice.repeat_count.abs_diff(203_999) < 16_000 && twice.error > 0.0, "{twice:?}");
    assert!(twice.inputs[0].call_count.abs_diff(8000) < 800);
}

#[test]
fn run_time_names_past_the_limit_share_a_row() {
    let report = run(&[], || (0..20_000).for_each(|n| drop(section!(format!("name {n}"))))).report();
    assert_eq!((report.summary.total_calls, report.summary.unique_functions), (20_000, 4097));
    assert!(has_limit(&report, "names"));
}

#[test]
fn when_even_paths_do_not_fit_calls_are_still_counted() {
    fn descend(depth: u32) {
        for name in (0..60).filter(|_| depth > 0) {
            let _s = section!(format!("{depth}.{name}"));
            descend(depth - 1);
        }
    }
    let report = run(&[("CORESET_DEBUG_MEMORY_MB", "1")], || descend(3)).report();
    assert_eq!(report.summary.total_calls, 60 + 3600 + 216_000);
    assert!(has_limit(&report, "paths"));
}

#[test]
fn ended_threads_leave_their_recorders_to_the_next() {
    let report = run(&[], || (0..2000).for_each(|n| _ = std::thread::spawn(move || identity(n)).join())).report();
    assert_eq!((report.summary.total_calls, report.run.threads, report.nested_loops.len()), (2000, 1, 0));
}

#[test]
fn deep_recursion_and_many_tasks_are_counted() {
    #[audited]
    fn down(n: u32) -> u32 {
        if n == 0 { 0 } else { down(n - 1) + 1 }
    }
    #[audited]
    async fn task(_id: u32) {
        hop().await;
    }
    let ran = run(&[], || {
        std::thread::Builder::new().stack_size(8 << 20).spawn(|| down(10_000)).unwrap().join().unwrap();
        let mut tasks: Vec<_> = (0..10_000).map(|id| Box::pin(task(id))).collect();
        tasks.iter_mut().for_each(|task| _ = poll_once(task.as_mut()));
        tasks.truncate(7000);
        tasks[..4000].iter_mut().for_each(|task| _ = poll_once(task.as_mut()));
        std::mem::forget(tasks);
    });
    let report = ran.report();
    let (down, task) = (report.function("down").unwrap(), report.function("task").unwrap());
    assert!(down.call_count == 10_001 && down.total_duration <= report.summary.elapsed);
    assert_eq!((task.call_count, task.cancelled, task.unfinished), (10_000, 3000, 3000));
}
