//! Cache advice and `optimize`. How well the predictions hold is for the benchmark `advice`.

use audited::report::Remedy;
use audited::{audited, capture, optimize};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

fn lookups(keys: impl IntoIterator<Item = u32>) -> audited::report::CacheOpportunity {
    let record = |key: u32| audited::track_call("lookup", Duration::from_millis(1)).input(&key).record();
    capture(|| keys.into_iter().for_each(record)).1.cache_opportunities.remove(0)
}

#[test]
fn the_simplest_fix_that_is_enough_is_advised() {
    let scan = lookups((0..1000).map(|n| n % 100));
    assert_eq!((scan.remedy, scan.advised.size, scan.advised.hit_rate, scan.curve.len()), (Remedy::Lru, 100, 0.9, 1));
    assert!(scan.saving < 0.9 && scan.saving > 0.899);
    assert_eq!(lookups((0..1000).map(|n| n / 10)).remedy, Remedy::RememberLast);
    assert_eq!(lookups([7; 10]).remedy, Remedy::Hoist);
}

#[test]
fn a_cache_that_costs_more_than_it_saves_is_not_advised() {
    let record = |key: u32| audited::track_call("cheap", Duration::from_nanos(5)).input(&key).record();
    let cheap = capture(|| (0..100).for_each(|n| record(n % 5))).1.cache_opportunities.remove(0);
    assert_eq!((cheap.remedy, cheap.saving), (Remedy::TooCheap, 0.0));
}

#[test]
fn a_loop_is_rated_or_has_its_objection() {
    #[audited]
    fn fill(rows: &mut Vec<u32>) {
        rows.push(1);
    }
    let mut rows = Vec::new();
    let ((), report) = capture(|| (0..5).for_each(|_| fill(&mut rows)));
    assert_eq!(report.nested_loops[0].parallel_objection.as_deref(), Some("each call takes `&mut`"));
}

#[test]
fn every_item_is_computed_once_and_comes_back_in_order() {
    for (length, wait) in [(0, 0), (1, 0), (2, 500), (300, 500), (300_000, 0)] {
        let counts: Vec<_> = (0..length).map(|_| AtomicU32::new(0)).collect();
        // Neither its items nor the iterator can be copied, and it does not know its length.
        let data = (0..length).filter(|_| true).map(Box::new);
        let mut plan = optimize(|n| (counts[*n].fetch_add(1, Relaxed), sleep(Duration::from_micros(wait)), *n).2, data);
        assert!(length > 2 || plan.workers == 1);
        plan.workers = plan.workers.max(2);
        assert!(plan.run().into_iter().eq(0..length) && counts.iter().all(|count| count.load(Relaxed) == 1));
    }
}

#[test]
fn waiting_wants_many_workers_and_a_lock_wants_one() {
    let wait = |_| sleep(Duration::from_millis(2));
    let plan = optimize(wait, 0..2000);
    assert!(plan.workers > 2 || cfg!(audited_portable), "{}", plan.explain());
    let lock = Mutex::new(());
    let plan = optimize(|n| lock.lock().map(|_held| wait(n)).is_ok(), 0..2000);
    assert!(plan.profile.trials[0].scaling < 2.0 && plan.explain().contains("Contention"), "{}", plan.explain());
}

#[test]
fn the_first_of_few_long_items_is_not_left_to_run_alone() {
    let (started, others) = (AtomicU32::new(0), 5);
    // The first ends only once another has begun, or it gives up.
    let meet = |_| {
        started.fetch_add(1, Relaxed);
        (0..2000).any(|_| (sleep(Duration::from_millis(5)), started.load(Relaxed) > 1).1)
    };
    if std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1) {
        assert_eq!(optimize(meet, 0..=others).run(), [true; 6]);
    }
}

#[test]
fn a_panic_comes_out_of_running_the_plan() {
    let plan = optimize(|n: u32| assert!(n > 1000, "bad item"), 0..100);
    assert!(plan.workers == 1 && plan.profile.rejections[0].contains("panicked"));
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| plan.run())).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"bad item"));
}

#[test]
fn the_explanation_has_seven_sections_and_the_profile_is_data() {
    let plan = optimize(|n| n + 1, &[1, 2, 3]);
    assert_eq!(plan.explain().lines().filter(|line| !line.starts_with(' ')).count(), 7);
    assert_eq!(serde_json::to_value(&plan.profile).unwrap()["workload"]["items"], 3);
}
