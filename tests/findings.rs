//! What is found, and what must not be.

mod support;

use audited::report::{Evidence, How, Kind, Reason};
use audited::{Fingerprint, audited, capture, section};
use std::hint::black_box;
use std::time::Duration;
use support::{block_on, hop, poll_once};

#[audited]
fn square(n: u64) -> u64 {
    n.wrapping_mul(n)
}

#[test]
fn a_derived_type_is_as_strong_as_its_weakest_field() {
    struct Handle;
    #[derive(Fingerprint)]
    enum Shape<T> {
        Dot,
        Line(T, #[fingerprint(skip)] u32),
        Group { parts: Vec<Shape<T>> },
    }
    #[derive(Fingerprint)]
    struct Holder(f32, Handle);
    #[audited]
    fn size(shape: &Shape<f64>) -> u32 {
        match shape {
            Shape::Line(_, id) => *id.min(&1),
            _ => 0,
        }
    }
    #[audited]
    fn weigh(holder: Holder) -> f32 {
        holder.0
    }
    let (_, report) = capture(|| {
        _ = [Shape::Dot, Shape::Line(1.0, 1), Shape::Line(1.0, 2), Shape::Line(2.0, 1), Shape::Group { parts: vec![] }]
            .map(|shape| size(&shape));
        [1.0, 1.0, 2.0].map(|weight| weigh(Holder(weight, Handle)))
    });
    let size = report.multiplier("size").unwrap();
    assert_eq!((size.repeat_count, size.distinct_inputs, size.evidence), (1, 4, Evidence::Confirmed));
    let weigh = &report.suspects[0];
    assert_eq!((weigh.reason, weigh.lookalike_count, weigh.compared[0].by), (Reason::WeakInput, 1, How::Unread));
}

#[test]
fn instances_of_a_generic_function_do_not_repeat_each_other_even_if_they_borrow() {
    struct Sizer<T>(T);
    impl<T> Sizer<T> {
        #[audited]
        fn is_small(limit: usize) -> bool {
            size_of::<T>() < limit
        }
    }
    fn with_borrowed<T>(_: &T) -> bool {
        Sizer::<&T>::is_small(99)
    }
    let text = String::from("local");
    let (_, report) =
        capture(|| [with_borrowed(&&text[..]), with_borrowed(&1), Sizer::<u8>::is_small(99), with_borrowed(&2)]);
    let found = &report.multipliers[0];
    assert_eq!((found.repeat_count, found.distinct_inputs), (1, 3));
}

#[test]
fn an_error_is_named_by_its_variant_and_never_by_its_message() {
    #[derive(Debug)]
    enum Derived {
        Refused(#[expect(dead_code)] String),
    }
    enum Chatty {
        Said(String),
        _Silent,
    }
    impl std::fmt::Debug for Chatty {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str(if let Self::Said(text) = self { text } else { "" })
        }
    }
    #[audited]
    fn derived() -> Result<(), Derived> {
        Err(Derived::Refused("Secret".into()))
    }
    #[audited]
    fn chatty() -> Result<(), Chatty> {
        Err(Chatty::Said("Secret".into()))
    }
    #[audited]
    fn io() -> std::io::Result<()> {
        Err(std::io::Error::new(std::io::ErrorKind::NotFound, "Secret"))
    }
    let (_, report) = capture(|| (derived().is_ok(), chatty().is_ok(), io().is_ok()));
    let kind = |name| report.function(name).unwrap().errors.keys().next().unwrap().clone();
    assert!(kind("io").ends_with("Error::NotFound") && kind("chatty").ends_with("Chatty::#0"));
    assert!(cfg!(audited_portable) || kind("derived").ends_with("Derived::Refused"), "{}", kind("derived"));
    assert!(!serde_json::to_string(&report).unwrap().contains("Secret"));
}

#[test]
fn interleaved_futures_keep_their_own_loops_and_sections() {
    #[audited]
    async fn job(id: u64) {
        let _s = section!("steps");
        for step in 0..4 {
            square(id * 10 + step);
            hop().await;
        }
    }
    let (_, report) = capture(|| {
        let mut jobs = [Box::pin(job(1)), Box::pin(job(2))];
        (0..5).for_each(|_| jobs.iter_mut().for_each(|job| _ = poll_once(job.as_mut())));
    });
    let found = &report.nested_loops[0];
    assert_eq!((found.consecutive_calls, found.call_count, found.parent.as_deref()), (4, 8, Some("steps")));
    assert!(report.summary.functions.values().all(|function| function.unfinished == 0));
}

#[test]
fn loops_in_loops_multiply_even_under_recursion() {
    #[audited]
    fn walk(depth: u64, id: u64) {
        for child in 0..3 {
            square(id * 3 + child);
            if depth > 0 {
                walk(depth - 1, id * 3 + child + 1);
            }
        }
    }
    let (_, report) = capture(|| (0..5).for_each(|root| walk(2, root * 1000)));
    let inner = report.nested_loops.iter().find(|found| found.func_name.ends_with("square")).unwrap();
    assert_eq!((inner.consecutive_calls, inner.call_count, inner.iterations), (3, 5 * 13 * 3, 15));
}

#[test]
fn a_future_that_moves_between_threads_is_one_call() {
    #[audited]
    async fn wander() -> u64 {
        hop().await;
        square(1)
    }
    let (_, report) = capture(|| {
        let mut future = Box::pin(audited::context().attach(wander()));
        assert!(poll_once(future.as_mut()).is_pending());
        assert_eq!(audited::report().function("wander").unwrap().unfinished, 1);
        std::thread::spawn(move || block_on(future)).join().unwrap()
    });
    let wander = report.function("wander").unwrap();
    assert_eq!((wander.call_count, wander.unfinished, report.timing_tree[0].children[0].call_count), (1, 0, 1));
}

#[test]
fn sections_can_end_in_any_order_and_on_any_thread() {
    #[audited]
    fn begin(name: &str) -> audited::Section {
        section!(name, stage = format!("{name} stage"))
    }
    let (_, report) = capture(|| {
        let (a, b, c) = (begin("a"), section!("b"), section!("c"));
        drop(a);
        std::thread::spawn(move || drop(c)).join().unwrap();
        drop(b);
        square(1)
    });
    assert!(report.summary.functions.values().all(|function| function.unfinished == 0));
    assert!(report.timing_tree.last().unwrap().name.ends_with("square"));
}

#[test]
fn a_capture_sees_only_its_own_work_and_can_be_reset() {
    let (inner, outer) = capture(|| {
        let _s = section!("open");
        square(1);
        audited::reset();
        std::thread::spawn(|| square(1)).join().unwrap();
        square(1);
        capture(|| square(1) + square(1)).1
    });
    outer.assert_no_multipliers();
    assert_eq!((outer.summary.total_calls, outer.timing_tree[0].children.len()), (2, 1));
    assert!(std::panic::catch_unwind(|| inner.assert_no_multipliers()).is_err());
}

#[test]
fn hot_calls_are_counted_exactly_and_their_times_fit_their_parent() {
    #[audited]
    fn parent() {
        (0..300_000).for_each(|n| _ = black_box(square(n % 700)));
    }
    let (_, report) = capture(parent);
    let found = report.multiplier("square").unwrap();
    assert_eq!((found.repeat_count, found.inputs[0].call_count, found.exact), (299_300, 429, true));
    assert!(report.timing_tree[0].children[0].total_duration <= report.timing_tree[0].total_duration);
    assert_eq!(report.all_calls.len(), 1001);
}

#[test]
fn ended_scopes_do_not_use_up_the_exact_limit() {
    #[audited(scope)]
    fn request() {
        black_box(square(1) + square(1));
    }
    let (_, report) = capture(|| (0..130_000).for_each(|_| request()));
    let found = report.multiplier("square").unwrap();
    assert_eq!((found.repeat_count, found.exact), (130_000, true));
}

#[test]
fn a_costly_call_with_one_fixed_argument_is_a_finding() {
    #[audited]
    fn matches(pattern: &str, row: u64) -> bool {
        std::thread::sleep(Duration::from_millis(2));
        pattern.len() as u64 == row
    }
    #[audited]
    fn visit(row: u64) -> bool {
        matches("a+", row)
    }
    let (_, report) = capture(|| (0..10).filter(|&row| visit(row)).count());
    let first = &report.findings[0];
    assert_eq!(
        (first.kind, first.func_name.ends_with("matches"), report.findings.len()),
        (Kind::ConstantArgument, true, 1)
    );
}

#[test]
fn a_costly_comparison_gives_way_and_a_slow_function_keeps_its_own() {
    #[audited]
    fn cheap(table: &[u64], index: usize) -> u64 {
        table[index]
    }
    #[audited]
    fn slow(table: &[u64]) -> usize {
        std::thread::sleep(Duration::from_millis(20));
        table.len()
    }
    let table = vec![1; 1 << 19];
    let (_, report) = capture(|| {
        for round in 0..10 {
            (0..5000).for_each(|index| _ = cheap(&table, round * 5000 + index));
            slow(&table[..1000]);
        }
    });
    let found: Vec<_> = report.multipliers.iter().map(|found| (found.repeat_count, found.exact)).collect();
    assert_eq!(found, [(9, true)]);
    assert!(report.limits.iter().any(|limit| limit.kind == "hashing" && limit.message.contains("`table`")));
}

#[test]
fn a_cache_mark_inside_a_section_is_the_functions() {
    #[audited]
    fn lookup(_id: u32) -> u32 {
        let _s = section!("probe");
        audited::cache_hit();
        1
    }
    let (_, report) = capture(|| lookup(1) + lookup(1));
    assert_eq!((report.multipliers.len(), report.function("lookup").unwrap().cache_hits), (0, 2));
}

#[test]
fn guards_that_replace_each_other_keep_their_time_and_hide_no_loop() {
    let (_, report) = capture(|| {
        let mut guards = (section!("step"), audited::task!(0));
        for id in 1..5 {
            std::thread::sleep(Duration::from_millis(10));
            guards = (section!("step"), audited::task!(id));
        }
        drop(guards);
        for id in 0..50 {
            let _t = audited::task!(id);
            square(id);
        }
    });
    assert!(report.function("step").unwrap().total_duration >= 0.039, "{report}");
    assert!(report.nested_loops.iter().any(|found| found.consecutive_calls == 50));
}
