//! Each thread's hold on its recorder.
//!
//! The recorder is taken out of its slot while the toolkit runs. So an audited call made meanwhile,
//! by a `Hash`, an allocator or a signal handler, finds no recorder and is not recorded.

use crate::clock::Ticks;
use crate::collector::{Collector, Purpose, Recorder};
use crate::switch;
use crate::sync::lock;
use std::cell::Cell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};
use std::sync::{Arc, Mutex};

struct Slot {
    recorder: Cell<Option<Box<Recorder>>>,
    /// With no recorder in the slot: the toolkit is running, as against never having run here.
    taken: Cell<bool>,
}

thread_local! {
    /// It has no destructor, so it can be used from anyone else's.
    static SLOT: ManuallyDrop<Slot> = const { ManuallyDrop::new(Slot { recorder: Cell::new(None), taken: Cell::new(false) }) };
    static FAREWELL: Farewell = const { Farewell };
}

/// Sections that were opened on one thread and dropped on another, with when they ended.
static STRAYS: Mutex<VecDeque<(u64, Ticks)>> = Mutex::new(VecDeque::new());
const MAX_STRAYS: usize = 4096;

/// The thread's recorder, out of its slot until this is dropped. Its quick calls have no frames.
pub(crate) struct Taken(ManuallyDrop<Box<Recorder>>);

/// The same, with a frame for each open call.
pub(crate) struct Held(Taken);

impl Taken {
    #[inline(always)]
    fn new(recorder: Box<Recorder>) -> Self {
        compiler_fence(SeqCst);
        Self(ManuallyDrop::new(recorder))
    }

    #[inline(always)]
    pub fn hold(mut self) -> Held {
        self.catch_up();
        Held(self)
    }

    /// Whether it may start calls, without another look at the switches.
    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        self.valid_for == switch::generation()
    }
}

impl Held {
    /// Lets go after the start of a call.
    #[inline(always)]
    pub fn release_into_call(self) {
        let mut held = ManuallyDrop::new(self);
        held.rebase();
        held.start_sample_now();
        // SAFETY: `held` is neither used nor dropped after this.
        drop(unsafe { std::ptr::read(&held.0) });
    }

    /// Lets go after the end of a call.
    #[inline(always)]
    pub fn release(self) {
        if self.transient {
            drop(self);
            say_farewell(false);
        }
    }
}

impl Deref for Taken {
    type Target = Recorder;

    #[inline(always)]
    fn deref(&self) -> &Recorder {
        &self.0
    }
}

impl DerefMut for Taken {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Recorder {
        &mut self.0
    }
}

impl Drop for Taken {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        // SAFETY: `self` is being dropped, so its box is not used again.
        let recorder = unsafe { ManuallyDrop::take(&mut self.0) };
        // The slot is empty, so there is nothing to drop and no need to check.
        std::mem::forget(swap(Some(recorder)));
    }
}

impl Deref for Held {
    type Target = Taken;

    #[inline(always)]
    fn deref(&self) -> &Taken {
        &self.0
    }
}

impl DerefMut for Held {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Taken {
        &mut self.0
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        self.rebase();
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn take() -> Option<Taken> {
    swap(None).map(Taken::new)
}

/// Only the slot's address is asked of `with`, as more is not inlined wherever a path is marked cold.
#[cfg_attr(not(debug_assertions), inline(always))]
fn swap(recorder: Option<Box<Recorder>>) -> Option<Box<Recorder>> {
    // SAFETY: it has no destructor, so it lasts as long as this thread.
    unsafe { &*SLOT.with(std::ptr::from_ref) }.recorder.replace(recorder)
}

/// The recorder as it is, for ending a call.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn holder() -> Option<Held> {
    take().map(Taken::hold)
}

/// The recorder, if a new call is to be recorded.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn recorder() -> Option<Held> {
    match holder() {
        Some(held) if held.is_valid() => Some(held),
        stale => {
            drop(stale);
            refresh().then(holder)?
        }
    }
}

/// Does something with the recorder that leaves no call open, if calls are being recorded.
#[inline(always)]
pub(crate) fn with_recorder<T>(act: impl FnOnce(&mut Held) -> T) -> Option<T> {
    let mut held = switch::any_on().then(recorder)??;
    let result = act(&mut held);
    held.release();
    Some(result)
}

/// The same for what does not look at the open calls, and so need not give them frames.
#[inline(always)]
pub(crate) fn with_recorder_as_it_is(act: impl FnOnce(&mut Recorder)) {
    match take().filter(|taken| taken.is_valid() && !taken.transient) {
        Some(mut taken) => act(&mut taken),
        None => _ = with_recorder(|held| act(held)),
    }
}

/// Whether a call that starts now is recorded.
#[inline(always)]
pub fn is_on() -> bool {
    switch::any_on() && (take().is_some_and(|taken| taken.is_valid()) || refresh())
}

/// The recorder, even if no new calls are being recorded.
#[inline]
pub(crate) fn recorder_if_any() -> Option<Held> {
    recorder().or_else(holder)
}

/// Brings the thread's recorder into line with the switches, and says whether it takes new calls.
#[cold]
fn refresh() -> bool {
    if is_busy() {
        return false;
    }
    crate::background::wait_if_dying();
    let mut away = Away::begin();
    crate::os::keeping_errno(|| {
        let generation = match &mut away.recorder {
            Some(recorder) if recorder.collector.purpose() == Purpose::Capture => {
                let collector = recorder.collector.successor();
                move_to(&collector, &mut away.recorder);
                Some(switch::generation())
            }
            _ => {
                let (collector, generation) = switch::current()?;
                move_to(&collector, &mut away.recorder);
                crate::background::start();
                generation
            }
        };
        let recorder = away.recorder.as_mut()?;
        recorder.transient = recorder.collector.purpose() != Purpose::Capture && FAREWELL.try_with(|_| ()).is_err();
        recorder.valid_for = generation.unwrap_or(Recorder::NEVER_VALID);
        recorder.collector.watch_resources();
        close_strays(recorder);
        generation
    })
    .is_some()
}

fn move_to(collector: &Arc<Collector>, slot: &mut Option<Box<Recorder>>) {
    if slot.as_ref().is_some_and(|recorder| Arc::ptr_eq(&recorder.collector, collector)) {
        return;
    }
    let (worker, open_calls) =
        slot.take().map(|mut outdated| (outdated.declared_worker(), outdated.park_all())).unwrap_or_default();
    let recorder = slot.insert(collector.lend());
    if worker.is_some() {
        recorder.begin_shift(worker.as_deref());
    }
    if let Some(open_calls) = open_calls {
        recorder.resume(open_calls);
    }
}

/// Has the thread that opened a section close it.
#[cold]
pub(crate) fn close_elsewhere(serial: u64) {
    if switch::is_forked_child() {
        return;
    }
    muted(|| {
        let mut strays = lock(&STRAYS);
        if strays.len() == MAX_STRAYS {
            strays.pop_front();
        }
        strays.push_back((serial, crate::clock::now()));
    });
    switch::alert_threads();
}

pub(crate) fn close_strays(recorder: &mut Recorder) {
    if recorder.depth() > 0 {
        lock(&STRAYS).retain(|&(serial, end)| !recorder.finish_as_of(serial, end));
    }
}

/// Whether the toolkit is running on this thread.
pub(crate) fn is_busy() -> bool {
    take().is_none() && SLOT.with(|slot| slot.taken.get())
}

/// The slot's content, set aside until this is dropped. Meanwhile the thread records nothing.
struct Away {
    recorder: Option<Box<Recorder>>,
    was_busy: bool,
}

impl Away {
    fn begin() -> Self {
        let was_busy = is_busy();
        let mut recorder = SLOT.with(|slot| {
            slot.taken.set(true);
            slot.recorder.take()
        });
        recorder.iter_mut().for_each(|recorder| recorder.catch_up());
        Self { recorder, was_busy }
    }
}

impl Drop for Away {
    fn drop(&mut self) {
        if !switch::is_forked_child() {
            self.recorder.iter_mut().for_each(|recorder| recorder.rebase());
            SLOT.with(|slot| {
                let taken = self.was_busy || self.recorder.is_some();
                slot.recorder.set(self.recorder.take());
                slot.taken.set(taken);
            });
        }
    }
}

/// Runs code of the toolkit's own, whose allocations must not be recorded.
pub fn muted<T>(work: impl FnOnce() -> T) -> T {
    let mut away = Away::begin();
    match &mut away.recorder {
        Some(recorder) => recorder.off_the_clock(|_| work()),
        None => work(),
    }
}

/// For the toolkit's own threads, and a forked child's.
pub(crate) fn mute_for_good() {
    SLOT.with(|slot| {
        slot.taken.set(true);
        std::mem::forget(slot.recorder.take());
    });
}

/// The collector of the `capture` that this thread is in.
pub(crate) fn capture() -> Option<Arc<Collector>> {
    take().filter(|taken| taken.collector.purpose() == Purpose::Capture).map(|taken| taken.collector.successor())
}

/// A stay of this thread in a `capture`, with its own recorder set aside.
pub(crate) struct Visit(#[expect(dead_code, reason = "held for its destructor")] Away);

impl Visit {
    pub fn begin(collector: &Arc<Collector>) -> Option<Self> {
        let away = Some(Away::begin()).filter(|away| !away.was_busy)?;
        drop(Taken::new(collector.successor().lend()));
        Some(Self(away))
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        if let Some(recorder) = SLOT.with(|slot| slot.recorder.take()) {
            Collector::give_back(recorder);
        }
    }
}

struct Farewell;

impl Drop for Farewell {
    fn drop(&mut self) {
        say_farewell(true);
    }
}

#[cold]
fn say_farewell(even_with_open_calls: bool) {
    let mut away = Away::begin();
    if let Some(mut recorder) = away.recorder.take_if(|recorder| even_with_open_calls || recorder.depth() == 0) {
        close_strays(&mut recorder);
        Collector::give_back(recorder);
    }
}
