//! Calls on hot paths take a quicker way than the first thousand do, and must count the same.

mod support;

use audited::{audited, capture, section};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

/// Enough calls for a path to be hot.
const WARM_UP: usize = 1300;

#[derive(Clone, Debug)]
struct Call {
    function: usize,
    input: u8,
    /// How often it is made in a row, once the paths are warm.
    times: usize,
    callees: Vec<Call>,
}

const NAMES: [&str; 6] = ["first", "second", "cached", "waits", "block", "fails"];
const CACHED: usize = 2;
const BLOCK: usize = 4;
const FAILS: usize = 5;

#[audited(skip(inside))]
fn first(input: u8, inside: &dyn Fn()) -> u8 {
    inside();
    input
}

#[audited(skip(inside))]
fn second(input: u8, inside: &dyn Fn()) -> u8 {
    inside();
    input
}

#[audited(skip(inside))]
fn cached(input: u8, inside: &dyn Fn()) -> u8 {
    inside();
    if input == 0 {
        audited::cache_hit();
    }
    input
}

#[audited(skip(inside))]
async fn waits(input: u8, inside: &dyn Fn()) -> u8 {
    inside();
    support::hop().await;
    inside();
    input
}

#[audited(skip(inside))]
fn fails(input: u8, inside: &dyn Fn()) -> Result<u8, ()> {
    inside();
    input.checked_sub(1).ok_or(())
}

fn make(calls: &[Call], is_warm: bool) {
    for call in calls {
        let inside = || make(&call.callees, is_warm);
        for _ in 0..if is_warm { call.times } else { 1 } {
            match NAMES[call.function] {
                "waits" => _ = support::block_on(waits(call.input, &inside)),
                "fails" => _ = fails(call.input, &inside),
                "block" => drop((section!("block"), inside())),
                _ => _ = [first, second, cached][call.function](call.input, &inside),
            }
        }
    }
}

#[derive(Default)]
struct Model {
    calls: [u64; 6],
    repeats: [u64; 6],
    errors: u64,
    seen: HashSet<(usize, u8)>,
    /// By parent and callee: the most calls that one call of the parent made.
    longest: HashMap<(usize, usize), u64>,
}

impl Model {
    fn make(&mut self, calls: &[Call], is_warm: bool, made: &mut [u64; 6]) {
        for call in calls {
            for _ in 0..if is_warm { call.times } else { 1 } {
                let can_repeat =
                    call.function != BLOCK && ![(CACHED, 0), (FAILS, 0)].contains(&(call.function, call.input));
                self.errors += u64::from((call.function, call.input) == (FAILS, 0));
                made[call.function] += 1;
                self.calls[call.function] += 1;
                self.repeats[call.function] += u64::from(!self.seen.insert((call.function, call.input)) && can_repeat);
                let mut inside = [0; 6];
                for _ in 0..if NAMES[call.function] == "waits" { 2 } else { 1 } {
                    self.make(&call.callees, is_warm, &mut inside);
                }
                for (callee, calls) in inside.into_iter().enumerate() {
                    let longest = self.longest.entry((call.function, callee)).or_default();
                    *longest = calls.max(*longest);
                }
            }
        }
    }
}

fn graphs() -> impl Strategy<Value = Vec<Call>> {
    let call = |callees| {
        (0..NAMES.len(), 0..3u8, 1..6usize, callees).prop_map(|(function, input, times, callees)| Call {
            function,
            input,
            times,
            callees,
        })
    };
    let leaf = call(Just(Vec::new()).boxed());
    prop::collection::vec(
        leaf.prop_recursive(3, 8, 3, move |inner| call(prop::collection::vec(inner, 0..3).boxed())),
        1..4,
    )
}

fn check(graph: &[Call]) {
    let (rounds, mut model) = (|| (0..WARM_UP + 3).map(|round| round >= WARM_UP), Model::default());
    rounds().for_each(|is_warm| model.make(graph, is_warm, &mut [0; 6]));
    let ((), report) = capture(|| rounds().for_each(|is_warm| make(graph, is_warm)));
    for (function, name) in NAMES.into_iter().enumerate() {
        let found = report.function(name).map_or((0, 0), |found| (found.call_count, found.unfinished));
        assert_eq!(found, (model.calls[function], 0), "{}", name);
        assert_eq!(report.multiplier(name).map_or(0, |found| found.repeat_count), model.repeats[function], "{}", name);
    }
    let failures = report.function("fails").map_or((0, 0), |found| (found.errors.values().sum(), found.retries));
    assert_eq!(failures, (model.errors, model.errors.saturating_sub(1)));
    let is_loop = |&(&(parent, callee), &calls): &(&(usize, usize), &u64)| calls >= 3 && parent != callee;
    for (&(parent, callee), &calls) in model.longest.iter().filter(is_loop) {
        let loops = report.nested_loops.iter().filter(|found| {
            found.func_name.ends_with(NAMES[callee])
                && found.parent.as_ref().is_some_and(|name| name.ends_with(NAMES[parent]))
        });
        assert_eq!(
            loops.map(|found| found.consecutive_calls).max(),
            Some(calls),
            "{} > {}",
            NAMES[parent],
            NAMES[callee]
        );
    }
}

/// Runs a scenario here, where hot calls are sampled, and in a process that times every call.
fn sampled_and_timed(scenario: fn()) {
    timed(scenario);
    scenario();
}

fn timed(scenario: fn()) {
    let ran = support::run(&[("CORESET_DEBUG_TIMING", "every")], scenario);
    assert!(ran.status.success(), "{}", ran.stderr);
}

#[test]
fn calls_repeats_and_loops_match_brute_force() {
    sampled_and_timed(|| {
        let config = Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        proptest!(config, |(graph in graphs())| check(&graph));
    });
}

#[test]
fn a_loop_goes_on_after_a_recursive_call_has_made_the_same_calls() {
    let call = |function, times, callees| Call { function, input: 1, times, callees };
    check(&[call(0, 1, vec![call(1, 4, vec![]), call(0, 1, vec![call(1, 1, vec![])]), call(1, 5, vec![])])]);
}

#[test]
fn when_every_call_is_timed_each_is_in_the_totals_the_histogram_and_its_task() {
    timed(|| {
        const CALLS: u64 = 150_000;
        let spent = Cell::new(0.0);
        // Some are too long for the quick way.
        let spin = |n: u64| {
            let (start, micros) = (Instant::now(), if n % 10_000 == 9_999 { 2000 } else { 2 });
            while start.elapsed() < Duration::from_micros(micros) {}
            spent.set(spent.get() + start.elapsed().as_secs_f64());
        };
        let calls = || (0..CALLS / 2).for_each(|n| _ = first(1, &|| _ = second(1, &|| spin(n))));
        let start = Instant::now();
        let (in_task, report) = capture(|| {
            calls();
            let (_task, before) = (audited::task!(1), spent.get());
            calls();
            spent.get() - before
        });
        // The cost of reading the clock, which is taken off, is known only on average.
        let (least, most) = (spent.get() * 0.97, start.elapsed().as_secs_f64());
        for function in ["first", "second"].map(|name| report.function(name).unwrap()) {
            assert_eq!(function.histogram.iter().map(|bin| bin.count).sum::<u64>(), CALLS);
            assert!(!function.sampled && (least..most).contains(&function.total_duration), "{least}: {function:?}");
            assert!(function.p50 > 1.9e-6 && function.max_duration > 1.9e-3, "{function:?}");
        }
        assert!(report.multiplier("first").unwrap().wasted_duration > least * 0.99, "{report}");
        assert!(report.tasks.slowest[0].phases["first"].duration > in_task * 0.97, "{:?}", report.tasks);
    });
}

#[test]
fn when_every_call_is_timed_the_shortest_are_in_the_histogram_too() {
    #[audited]
    fn touch(input: u64) {
        std::hint::black_box(input);
    }
    timed(|| {
        let (_, report) = capture(|| (0..50_000).for_each(|n| touch(n % 7)));
        let function = report.function("touch").unwrap();
        assert_eq!(function.histogram.iter().map(|bin| bin.count).sum::<u64>(), 50_000);
    });
}

#[test]
fn an_argument_that_first_varies_late_is_not_called_constant() {
    #[audited]
    fn scale(value: usize, factor: usize, offset: usize) -> usize {
        value * factor + offset
    }
    let inputs = (0..20_000).map(|n| (n % 3, 1 + usize::from(n > 10_000 && n % 1000 == 0)));
    let (_, report) = capture(|| inputs.map(|(value, factor)| scale(value, factor, 7)).sum::<usize>());
    assert_eq!(report.nested_loops[0].constant_args, ["offset"]);
}

#[test]
fn a_result_that_first_differs_late_takes_the_proof_away() {
    #[audited(skip(now))]
    fn read(key: usize, now: usize) -> bool {
        key + now == 90_000
    }
    sampled_and_timed(|| {
        let (_, report) = capture(|| (0..100_000).filter(|&now| read(1, now)).count());
        assert!(report.multipliers.is_empty() && report.suspects.len() == 1, "{report}");
    });
}

#[audited(skip(is_up))]
fn connect(host: u32, is_up: bool) -> Result<u32, ()> {
    is_up.then_some(host).ok_or(())
}

fn on_another_thread(work: impl FnOnce() + Send) {
    let context = audited::context();
    std::thread::scope(|threads| _ = threads.spawn(|| context.run(work)));
}

#[test]
fn a_success_is_not_missed_for_an_input_that_kept_failing_and_then_left_the_sample() {
    // By chance an input stays in the sample, so several are tried.
    for host in 0..3 {
        let calls = |is_up| (0..20_000).for_each(|_| _ = connect(host, is_up));
        let (_, report) = capture(|| {
            calls(false);
            on_another_thread(|| {
                (100..500_000).for_each(|other| _ = connect(other, true));
                calls(true);
            });
            calls(false);
        });
        assert!(report.multipliers.is_empty() && report.suspects.len() == 1, "{report}");
        assert!(report.function("connect").unwrap().retries <= 20_000);
    }
}

#[test]
fn an_input_that_kept_failing_is_repeated_once_any_thread_has_succeeded_with_it() {
    let calls = |times, is_up| (0..times).for_each(|_| _ = connect(1, is_up));
    let elsewhere = || on_another_thread(|| calls(1, true));
    for succeed_once in [&(|| calls(1, true)) as &dyn Fn(), &elsewhere] {
        let after_failures = |is_up| capture(|| (calls(50_000, false), succeed_once(), calls(500, is_up))).1;
        let report = after_failures(true);
        let connect = report.function("connect").unwrap();
        assert_eq!((connect.retries, connect.outcomes.retries_succeeded), (50_000, 1));
        assert_eq!(report.multiplier("connect").unwrap().repeat_count, 500);
        let report = after_failures(false);
        assert!(report.multipliers.is_empty() && report.suspects.len() == 1, "{report}");
    }
}

#[test]
fn another_thread_sees_a_hot_call_that_hangs() {
    #[audited(skip(hang))]
    fn step(key: u8, hang: &dyn Fn()) -> u8 {
        hang();
        key
    }
    sampled_and_timed(|| {
        _ = capture(|| {
            (0..100_000).for_each(|_| _ = step(1, &|| ()));
            let context = audited::context();
            step(1, &|| {
                std::thread::sleep(Duration::from_millis(100));
                let report =
                    std::thread::scope(|threads| threads.spawn(|| context.run(audited::report)).join().unwrap());
                let step = report.function("step").unwrap();
                assert!(step.unfinished == 1 && step.total_duration > 0.02, "{step:?}");
            });
        })
    });
}

#[test]
fn a_call_that_is_not_compared_takes_no_hashing_time_off_its_parent() {
    #[audited]
    fn nap(rows: &[u8]) -> usize {
        std::thread::sleep(Duration::from_micros(20));
        rows.len()
    }
    let rows = vec![0; 1 << 20];
    let (_, report) = capture(|| first(0, &|| (0..5000).for_each(|_| _ = nap(&rows))));
    assert!(report.limits.iter().any(|limit| limit.kind == "hashing"));
    assert!(report.function("first").unwrap().total_duration > 5000.0 * 20e-6, "{report}");
}
