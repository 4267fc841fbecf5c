//! Saves the run: now and then while it lasts, and at its end, however it ends.
//!
//! All saving is done by one thread that blocks every signal. The thread that exits, or that a
//! signal interrupts, may be short of stack or inside the allocator; it only waits, and not forever.

use crate::recording::{Call, Declaration};
use crate::{os, switch};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::thread::Thread;
use std::time::{Duration, Instant};

const FIRST_SAVE: Duration = Duration::from_millis(500);
const BETWEEN_SAVES: Duration = Duration::from_secs(3);
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(30);
const PATIENCE_AT_SIGNAL: Duration = Duration::from_secs(4);

/// Why the run is being saved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occasion {
    /// It is still running.
    Meanwhile,
    /// It is ending.
    End,
    /// It is aborting.
    Abort,
}

/// What turns recordings into output. The runtime knows no more of it than this.
pub struct Host {
    /// Saves the process's recording.
    pub save: fn(Occasion),
    /// Writes one call to the call log.
    pub stream: fn(&Declaration, &Call),
}

static HOST: OnceLock<Host> = OnceLock::new();
static SAVER: OnceLock<Option<Thread>> = OnceLock::new();
static ENDING: AtomicBool = AtomicBool::new(false);
/// The signal that is ending the process, or 0.
static SIGNAL: AtomicI32 = AtomicI32::new(0);
static SAVED: AtomicBool = AtomicBool::new(false);

/// Connects the runtime to its host. To be called before `main`.
pub fn install(host: Host) {
    HOST.get_or_init(|| host);
    switch::start();
}

pub(crate) fn stream(function: &Declaration, call: &Call) {
    if let Some(host) = HOST.get() {
        (host.stream)(function, call);
    }
}

/// Runs once, when auditing is first switched on, which may be before `main`.
pub(crate) fn prepare() {
    crate::settings();
    os::at_exit(at_exit);
    os::watch_forks();
}

/// Runs at each thread's first call: until there is one, a process stays single-threaded.
pub(crate) fn start() {
    SAVER.get_or_init(|| spawn("audited-save", keep_saving).inspect(|_| os::catch_fatal_signals()));
}

pub(crate) fn spawn(name: &str, work: fn()) -> Option<Thread> {
    let thread = os::without_signals(|| {
        std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            crate::thread::mute_for_good();
            work();
        })
    });
    Some(thread.ok()?.thread().clone())
}

fn keep_saving() {
    let mut due = Instant::now() + FIRST_SAVE;
    while !ENDING.load(SeqCst) {
        if Instant::now() >= due {
            due = Instant::now() + BETWEEN_SAVES;
            save(Occasion::Meanwhile);
        }
        std::thread::park_timeout(due.saturating_duration_since(Instant::now()));
    }
    save(if os::is_abort(SIGNAL.load(SeqCst)) { Occasion::Abort } else { Occasion::End });
    SAVED.store(true, SeqCst);
    die_if_signalled();
}

fn save(occasion: Occasion) {
    if let Some(host) = HOST.get() {
        crate::fingerprint::guarded(|| (host.save)(occasion));
    }
}

extern "C" fn at_exit() {
    if switch::is_forked_child() {
        return;
    }
    crate::thread::mute_for_good();
    ENDING.store(true, SeqCst);
    start();
    match SAVER.get() {
        Some(Some(saver)) => {
            saver.unpark();
            wait_until_saved(PATIENCE_AT_EXIT);
        }
        _ => save(Occasion::End),
    }
    die_if_signalled();
}

/// Runs in a signal handler, in place of the signal's default action.
#[cfg_attr(not(all(unix, not(audited_portable))), expect(dead_code))]
pub(crate) fn on_fatal_signal(signal: i32) {
    if switch::is_forked_child() {
        return os::die_of(signal);
    }
    // `timeout` and a closing terminal send theirs twice, so a second one waits like the first.
    let _ = SIGNAL.compare_exchange(0, signal, SeqCst, SeqCst);
    ENDING.store(true, SeqCst);
    switch::alert_threads_for_the_last_time();
    if let Some(Some(saver)) = SAVER.get() {
        saver.unpark();
    }
    // Inside the toolkit this thread may hold a lock that saving needs. It stops at its next call.
    if !crate::thread::is_busy() || os::is_abort(signal) || SAVED.load(SeqCst) {
        wait_if_dying();
    }
}

/// Keeps the program from going on past the point where the signal would have ended it.
pub(crate) fn wait_if_dying() {
    if SIGNAL.load(SeqCst) != 0 {
        wait_until_saved(PATIENCE_AT_SIGNAL);
        die_if_signalled();
    }
}

fn wait_until_saved(patience: Duration) {
    let start = Instant::now();
    while !SAVED.load(SeqCst) && start.elapsed() < patience {
        std::thread::sleep(Duration::from_micros(100));
    }
}

fn die_if_signalled() {
    match SIGNAL.load(SeqCst) {
        0 => {}
        signal => os::die_of(signal),
    }
}
