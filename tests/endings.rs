//! However a run ends, it ends as it would have, and leaves its report.
#![cfg(all(unix, not(audited_portable)))]

mod support;

use audited::audited;
use std::alloc::{GlobalAlloc, Layout, System};
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use support::{child, finish, run};

/// Every scenario here also runs with an audited allocator.
struct Watched;

#[audited(accept = "sizes recur")]
// SAFETY: it passes every request on to the system's allocator.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as for the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

#[audited]
fn step(n: u32) -> u32 {
    100 / n
}

#[audited(skip(end))]
fn ending_with(end: impl FnOnce()) {
    step(1);
    end();
}

fn send(signal: i32) {
    // SAFETY: it takes no pointer.
    unsafe { libc::kill(libc::getpid(), signal) };
}

#[test]
fn exit_keeps_the_status_and_the_open_call() {
    let ran = run(&[], || ending_with(|| std::process::exit(3)));
    let report = ran.report();
    assert_eq!(
        (ran.status.code(), report.function("ending_with").unwrap().unfinished, report.partial),
        (Some(3), 1, false)
    );
}

#[test]
fn a_panic_is_counted() {
    let ran = run(&[], || _ = step(0));
    assert_eq!((ran.status.code(), ran.report().function("step").unwrap().panics), (Some(101), 1));
}

#[test]
fn a_fatal_signal_still_kills_a_busy_program() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let mut command = child(&[("SIGNAL", &signal.to_string())], || {
            std::thread::spawn(|| (1..u32::MAX).for_each(|n| _ = step(n)));
            ending_with(|| send(std::env::var("SIGNAL").unwrap().parse().unwrap()));
            (1..u32::MAX).for_each(|n| _ = step(n));
        });
        // SAFETY: `signal` is safe to call between fork and exec. A background job ignores SIGINT.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, move || {
                Ok(_ = libc::signal(signal, libc::SIG_DFL))
            })
        };
        let ran = finish(&mut command);
        assert!(ran.status.signal() == Some(signal) && ran.stderr.contains("AUDIT SUMMARY") && !ran.report().partial);
    }
}

#[test]
fn a_handler_that_chains_to_ours_keeps_the_signal() {
    let ran = run(&[], || {
        step(1);
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut signal = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()).unwrap();
            send(libc::SIGTERM);
            signal.recv().await;
        });
        step(2);
    });
    assert_eq!((ran.status.code(), ran.report().function("step").unwrap().call_count), (Some(0), 2));
}

#[test]
fn an_abort_or_a_kill_leaves_a_partial_report() {
    let ran = run(&[("HOW", "abort")], || {
        ending_with(|| {
            if std::env::var("HOW").unwrap() == "abort" {
                std::process::abort();
            }
            while !std::path::Path::new("audit-output/globals/performance_audit_report.json").exists() {
                std::thread::sleep(Duration::from_millis(20));
            }
            send(libc::SIGKILL);
        });
    });
    assert_eq!((ran.status.signal(), ran.report().partial), (Some(libc::SIGABRT), true));
    let ran = run(&[("HOW", "kill")], || {});
    assert_eq!((ran.status.signal(), ran.report().partial), (Some(libc::SIGKILL), true));
}

#[test]
fn a_forked_child_writes_nothing() {
    let ran = run(&[], || {
        ending_with(|| {
            // SAFETY: the child only computes and exits, and `status` outlives the wait.
            unsafe {
                if libc::fork() == 0 {
                    std::process::exit(step(100) as i32 - 1);
                }
                let mut status = -1;
                libc::wait(&mut status);
                assert_eq!(status, 0);
            }
        });
    });
    assert_eq!((ran.files("audit-output/runs").len(), ran.stderr.matches("AUDIT SUMMARY").count()), (1, 1));
    assert!(ran.report().limits.iter().any(|limit| limit.kind == "fork"));
}

#[test]
fn a_full_disk_is_named_and_leaves_no_torn_file() {
    let ran = run(&[("CORESET_DEBUG", "1"), ("CORESET_DEBUG_LOG_DIR", "logs")], || {
        // SAFETY: the limit outlives the call.
        unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 200, rlim_max: 200 }) };
        (1..10).for_each(|n| _ = step(n));
    });
    assert!(ran.status.success() && ran.stderr.contains("AUDIT SUMMARY"), "{:?}", ran.status);
    assert!(ran.stderr.contains("cannot write") && ran.files("audit-output/globals").is_empty());
}

#[test]
fn a_closed_or_broken_stderr_harms_nothing() {
    let ran = run(&[("CORESET_DEBUG", "1")], || {
        // SAFETY: only this test's own descriptors are touched, and `ends` outlives the call.
        unsafe {
            let mut ends = [0; 2];
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            libc::pipe(ends.as_mut_ptr());
            libc::dup2(ends[1], 2);
            libc::close(ends[0]);
            step(1);
            libc::close(2);
        }
        // This takes the number that stderr had.
        std::mem::forget(std::fs::File::create("data").unwrap());
        step(2);
    });
    assert!(ran.status.success() && ran.report().function("step").is_some());
    assert_eq!(std::fs::read(ran.folder.path().join("data")).unwrap(), b"");
}

#[test]
fn processes_that_share_a_folder_share_no_file() {
    let mut command = child(&[("CORESET_DEBUG_LOG_DIR", "logs")], || _ = step(1));
    let folder = tempfile::tempdir().unwrap();
    let children: Vec<_> = (0..6).map(|_| command.current_dir(&folder).spawn().unwrap()).collect();
    let statuses: Vec<_> = children.into_iter().map(|child| child.wait_with_output().unwrap().status).collect();
    let ran = support::Ran { status: statuses[0], stdout: String::new(), stderr: String::new(), folder };
    assert_eq!(ran.files("logs").len(), 6);
    assert_eq!((ran.files("audit-output/runs").len(), ran.report().function("step").unwrap().call_count), (6, 1));
}

#[test]
fn destructors_hooks_and_errno_are_safe() {
    static HOOK_RAN: AtomicBool = AtomicBool::new(false);
    struct Late;
    impl Drop for Late {
        fn drop(&mut self) {
            step(1);
        }
    }
    impl std::hash::Hash for Late {
        fn hash<H: std::hash::Hasher>(&self, _: &mut H) {
            panic!("never hashed by the program");
        }
    }
    #[audited]
    fn failing_call(_late: &Late) -> i32 {
        // SAFETY: it takes no pointer.
        unsafe { libc::close(-1) }
    }
    thread_local!(static LATE: Late = const { Late });
    let ran = run(&[("CORESET_DEBUG", "1"), ("CORESET_DEBUG_LOG_DIR", "/dev/null/logs")], || {
        std::panic::set_hook(Box::new(|_| HOOK_RAN.store(true, SeqCst)));
        let on_thread = || LATE.with(|late| (failing_call(late), std::io::Error::last_os_error().raw_os_error()));
        assert_eq!(
            (std::thread::spawn(on_thread).join().unwrap(), HOOK_RAN.load(SeqCst)),
            ((-1, Some(libc::EBADF)), false)
        );
    });
    assert!(ran.status.success() && ran.report().function("step").unwrap().call_count == 1, "{}", ran.stderr);
}
