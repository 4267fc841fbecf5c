//! The environment variables, the control functions and the files that a run leaves.

mod support;

use audited::{audited, section};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use support::run;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes every request on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as for the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as for the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[audited(show(label))]
fn step(n: u32, label: &str) -> u32 {
    n + label.len() as u32
}

#[test]
fn switched_off_nothing_happens() {
    #[audited(key = String::from("allocates"))]
    fn keyed() {}
    for value in ["", "0", " OFF "] {
        let ran = run(&[("CORESET_DEBUG", value)], || {
            let _s = section!(String::from("name"), pair = String::from("value"));
            let before = ALLOCATIONS.get();
            keyed();
            step(1, "");
            let _t = section!(String::from("name"));
            assert_eq!((ALLOCATIONS.get(), audited::is_enabled(), audited::save().unwrap()), (before, false, None));
        });
        assert!(ran.status.success() && ran.stderr.is_empty() && ran.files("").is_empty(), "{}", ran.stderr);
    }
}

#[test]
fn a_warm_call_allocates_nothing() {
    #[audited]
    async fn hopping(n: u32) {
        support::hop().await;
        std::hint::black_box(n);
    }
    let ran = run(&[], || {
        let round = || (0..100_000).for_each(|n| support::block_on(hopping(step(n % 100, "label"))));
        round();
        let before = ALLOCATIONS.get();
        round();
        // A time of a size never seen before can still grow a histogram, and an interruption
        // can make a call slow enough to be looked at closely.
        assert!(ALLOCATIONS.get() - before < 20, "{}", ALLOCATIONS.get() - before);
    });
    assert!(ran.status.success(), "{}", ran.stderr);
}

#[test]
fn enable_acts_as_1_unless_the_variable_says_0() {
    let scenario = || {
        step(1, "");
        audited::enable();
        step(2, "");
        audited::disable();
        step(3, "");
    };
    let ran = run(&[("CORESET_DEBUG", "")], scenario);
    assert!(ran.stderr.contains("▶ START") && ran.report().summary.total_calls == 1);
    assert_eq!(run(&[("CORESET_DEBUG", "no")], scenario).stderr, "");
    let ran = run(&[("CORESET_DEBUG", "maybe")], scenario);
    assert!(ran.stderr.lines().count() == 1 && ran.stderr.contains("report") && ran.files("").is_empty());
}

#[test]
fn a_run_with_no_call_says_how_to_add_one() {
    let ran = run(&[], || {});
    assert!(ran.stderr.contains("No audited function was called") && ran.stderr.contains("#[audited]"));
    assert_eq!(std::fs::read_to_string(ran.folder.path().join("audit-output/.gitignore")).unwrap(), "*\n");
}

#[test]
fn the_log_escapes_users_text_and_reaches_its_file() {
    let ran = run(&[("CORESET_DEBUG", "1"), ("CORESET_DEBUG_LOG_DIR", "logs")], || {
        let _s = section!("a\x1b[2J\nb");
        (0..1000).for_each(|_| _ = step(1, "north"));
    });
    assert!(!ran.stderr.contains('\x1b') && ran.stderr.contains("label=\"north\"") && ran.stderr.lines().count() < 40);
    assert_eq!(std::fs::read_to_string(&ran.files("logs")[0]).unwrap(), ran.stderr);
    assert_eq!(ran.report().multipliers[0].inputs[0].shown.as_deref(), Some("label=\"north\""));
}

#[test]
fn the_call_log_has_every_call() {
    let ran = run(&[("CORESET_DEBUG_CALL_LOG", "all")], || (0..5000).for_each(|n| _ = step(n, "")));
    let log = ran.files("audit-output/runs").into_iter().find(|path| path.extension().unwrap() == "jsonl").unwrap();
    let lines = std::fs::read_to_string(log).unwrap();
    assert_eq!(lines.lines().filter(|line| serde_json::from_str::<audited::report::Call>(line).is_ok()).count(), 5000);
}

#[test]
fn reset_forgets_and_the_output_folder_stays_put() {
    let ran = run(&[], || {
        let _s = section!("open");
        step(1, "");
        audited::reset();
        step(1, "");
        std::env::set_current_dir(std::env::temp_dir()).unwrap();
        assert!(std::fs::read_to_string(audited::save().unwrap().unwrap()).unwrap().contains("\"partial\":true"));
    });
    assert_eq!((ran.report().summary.total_calls, ran.report().multipliers.len()), (2, 0));
}
