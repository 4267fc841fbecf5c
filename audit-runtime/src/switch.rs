//! Whether anything is being recorded, and into which collector.

use crate::collector::{Collector, Purpose};
use crate::recording::{FORMAT_VERSION, Recording};
use crate::settings::Mode;
use crate::sync::lock;
use crate::thread::muted;
use std::sync::atomic::{
    AtomicBool, AtomicU64,
    Ordering::{Relaxed, SeqCst},
};
use std::sync::{Arc, Mutex};

/// 0 while nothing is recorded. It changes whenever recorders have to look at the switches again.
static GENERATION: AtomicU64 = AtomicU64::new(1);
static IS_FORKED_CHILD: AtomicBool = AtomicBool::new(false);
static HAS_FORKED: AtomicBool = AtomicBool::new(false);
static STATE: Mutex<State> =
    Mutex::new(State { mode: None, enabled: false, captures: 0, generations: 1, collector: None });

struct State {
    /// `None` until the variable has been read for good.
    mode: Option<Mode>,
    enabled: bool,
    captures: usize,
    generations: u64,
    collector: Option<Arc<Collector>>,
}

/// The one load that a call pays when nothing is recorded.
#[inline(always)]
pub fn any_on() -> bool {
    generation() != 0
}

#[inline(always)]
pub(crate) fn generation() -> u64 {
    if cfg!(feature = "off") { 0 } else { GENERATION.load(Relaxed) }
}

/// Reads or changes the state, once `CORESET_DEBUG` has been read.
fn with_state<T>(act: impl FnOnce(&mut State) -> T) -> Option<T> {
    // A forked child may have inherited any of our locks in a held state.
    if cfg!(feature = "off") || IS_FORKED_CHILD.load(Relaxed) {
        return None;
    }
    muted(|| {
        let mut state = lock(&STATE);
        if state.mode.is_none() {
            state.adopt(read_mode());
        }
        Some(act(&mut state))
    })
}

fn read_mode() -> Mode {
    crate::os::with_variable(c"CORESET_DEBUG", |value| {
        Mode::parse(value).unwrap_or_else(|| {
            let value = String::from_utf8_lossy(value);
            crate::log::warn(&format!("CORESET_DEBUG={value:?} means nothing, so auditing is off. Use 1, true, yes or on; report; or 0, false, no or off."));
            Mode::Never
        })
    })
}

impl State {
    fn adopt(&mut self, mode: Mode) {
        self.mode = Some(mode);
        self.set_enabled(matches!(mode, Mode::Live | Mode::Report));
    }

    fn set_enabled(&mut self, enabled: bool) {
        self.enabled = enabled && self.mode != Some(Mode::Never);
        if self.enabled && self.collector.is_none() {
            self.collector =
                Some(Collector::new(if self.mode == Some(Mode::Report) { Purpose::Report } else { Purpose::LiveLog }));
            crate::background::prepare();
        }
        self.announce();
    }

    fn announce(&mut self) {
        self.generations += 1;
        GENERATION.store(if self.enabled || self.captures > 0 { self.generations } else { 0 }, SeqCst);
    }
}

/// Runs before `main`. An unset variable is read again at the first call, as programs load `.env` files.
pub(crate) fn start() {
    if !cfg!(feature = "off") && crate::os::with_variable(c"CORESET_DEBUG", |value| !value.is_empty()) {
        with_state(|_| ());
    }
}

/// The process's collector, and the generation if it is taking new calls.
pub(crate) fn current() -> Option<(Arc<Collector>, Option<u64>)> {
    with_state(|state| Some((state.collector.clone()?, state.enabled.then_some(state.generations))))?
}

/// Makes every thread look at the switches before its next call.
pub(crate) fn alert_threads() {
    with_state(State::announce);
}

/// The same from a signal handler, for a process that is about to end.
pub(crate) fn alert_threads_for_the_last_time() {
    GENERATION.store(u64::MAX, SeqCst);
}

/// Starts auditing, as `CORESET_DEBUG=1` would. It does nothing if that variable says `0`.
pub fn enable() {
    with_state(|state| state.set_enabled(true));
}

/// Stops recording new calls. What has been recorded is still reported at exit.
pub fn disable() {
    with_state(|state| state.set_enabled(false));
}

/// Whether a call made here and now would be recorded.
#[inline]
pub fn is_enabled() -> bool {
    any_on() && (crate::thread::capture().is_some() || with_state(|state| state.enabled) == Some(true))
}

/// Forgets all that has been recorded, or inside a `capture` all that it has. Open calls count as
/// starting now.
pub fn reset() {
    if crate::capture::reset() {
        return;
    }
    with_state(|state| {
        if let Some(collector) = &mut state.collector {
            std::mem::replace(collector, Collector::new(collector.purpose())).close();
            state.announce();
        }
    });
    // Carries this thread's open calls over now, and not at its next call.
    drop(crate::thread::recorder_if_any());
}

/// What has been recorded so far: by the enclosing `capture`, or else by the process.
pub fn recording() -> Recording {
    let captured = crate::thread::capture().map(|collector| muted(|| collector.recording()));
    captured.or_else(process_recording).unwrap_or(Recording { format_version: FORMAT_VERSION, ..Recording::default() })
}

/// What the process has recorded so far, if it was ever switched on.
pub fn process_recording() -> Option<Recording> {
    current().map(|(collector, _)| muted(|| collector.recording()))
}

/// Keeps calls coming to the runtime for as long as it lives, whatever the switches say.
pub(crate) struct Capturing(());

impl Capturing {
    pub fn begin() -> Option<Self> {
        with_state(|state| {
            state.captures += 1;
            state.announce();
            Self(())
        })
    }
}

impl Drop for Capturing {
    fn drop(&mut self) {
        with_state(|state| {
            state.captures -= 1;
            state.announce();
        });
    }
}

#[cfg_attr(not(all(unix, not(audited_portable))), expect(dead_code))]
pub(crate) fn note_fork(in_child: bool) {
    HAS_FORKED.store(true, Relaxed);
    if in_child {
        IS_FORKED_CHILD.store(true, Relaxed);
        GENERATION.store(0, Relaxed);
        crate::thread::mute_for_good();
    }
}

pub(crate) fn has_forked() -> bool {
    HAS_FORKED.load(Relaxed)
}

/// Whether this process is a fork of the one that was switched on. It must take none of our locks.
pub fn is_forked_child() -> bool {
    IS_FORKED_CHILD.load(Relaxed)
}
