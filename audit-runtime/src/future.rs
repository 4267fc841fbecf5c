//! Async calls. Between polls, a call is parked in its future.

use crate::arguments::Arguments;
use crate::call::Call;
use crate::collector::{Outcome, Parked, ReadAhead};
use crate::exit::Exit;
use crate::site::Site;
use crate::steer::Slot;
use crate::switch::any_on;
use crate::thread;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll};

thread_local! {
    /// Carries a call's serial out of the async block that starts it, to the wrapper around that.
    static STARTED: Cell<u64> = const { Cell::new(0) };
}
const AWAITED: u64 = u64::MAX;

/// Hands over a future's output.
type ReadOutput<O> = fn(&O, Exit);

/// A future that is a call. It has no destructor of its own, and `inner` is dropped first, so what
/// the program can see of dropping is as it was.
#[must_use = "futures do nothing unless you `.await` or poll them"]
pub struct Audited<F, O> {
    inner: F,
    flight: Stowed,
    read: ReadOutput<O>,
    slot: Slot<O>,
}

#[derive(Default)]
enum Flight {
    /// The async block starts the call itself, when it is first polled.
    StartsInside,
    Deferred(Box<Deferred>),
    Suspended(Suspended),
    #[default]
    Unrecorded,
}

/// A [`Flight`] that is dropped by value, so that a future which never waits can stay in registers.
struct Stowed(ManuallyDrop<Flight>);

impl Stowed {
    #[inline(always)]
    fn new(flight: Flight) -> Self {
        Self(ManuallyDrop::new(flight))
    }
}

impl Drop for Stowed {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn abandon(_: Flight) {}
        if matches!(*self.0, Flight::Deferred(_) | Flight::Suspended(_)) {
            abandon(std::mem::take(&mut self.0));
        }
    }
}

struct Deferred {
    site: &'static Site,
    arguments: Option<ReadAhead>,
}

/// Open calls that no thread has. Dropping them cancels them.
pub(crate) struct Suspended(Option<Box<Parked>>);

impl Suspended {
    pub fn take_from_thread(serial: u64) -> Option<Self> {
        let mut held = thread::holder()?;
        let parked = held.park(serial)?;
        held.release();
        Some(Self(Some(parked)))
    }

    /// Puts the calls on this thread, and returns the outermost's serial, or 0.
    #[inline(never)]
    pub fn resume(mut self) -> u64 {
        let (Some(parked), Some(mut held)) = (self.0.take(), thread::recorder_if_any()) else { return 0 };
        if held.knows(&parked) || held.valid_for != crate::collector::Recorder::NEVER_VALID {
            held.resume(parked)
        } else {
            0
        }
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        let Some(parked) = self.0.take() else { return };
        let Some(mut held) = thread::recorder_if_any().filter(|held| held.knows(&parked)) else { return };
        let depth = held.depth();
        held.resume(parked);
        // The guards of its sections were dropped first, while no thread had them.
        thread::close_strays(&mut held);
        while held.depth() > depth {
            let Some(mut ending) = held.stop(held.innermost_serial()) else { break };
            (ending.returned.outcome, ending.cancelled) = (Outcome::BROKEN, true);
            held.finish(ending);
        }
        held.release();
    }
}

/// Wraps the body of an `async fn`, whose first statement asks [`awaited`].
#[inline(always)]
pub fn audit_async<F: Future<Output = O>, O>(slot: Slot<O>, inner: F, read: ReadOutput<O>) -> Audited<F, O> {
    Audited { inner, flight: Stowed::new(Flight::StartsInside), read, slot }
}

/// The site, if the wrapper that is being polled waits for a call of it to start.
#[inline]
pub fn awaited(site: &'static Site) -> Option<&'static Site> {
    crate::call::recorded(site).filter(|site| STARTED.get() == AWAITED && !site.is_aside())
}

/// The call of a plain function that returns a future.
pub struct Launch(Flight);

/// For a function that only builds its future: the call starts at the first poll.
#[inline(never)]
pub fn defer(site: &'static Site, instance: u64, arguments: &mut dyn Arguments) -> Launch {
    match any_on().then(thread::recorder).flatten().filter(|_| site.id() != 0 || !site.is_left_out()) {
        Some(mut held) => {
            let arguments = held.read_ahead(site, instance, arguments);
            Launch(Flight::Deferred(Box::new(Deferred { site, arguments })))
        }
        None => Launch::UNRECORDED,
    }
}

impl Call {
    /// Gives the call to the wrapper that awaits it.
    #[inline]
    pub fn hand_to_wrapper(self) {
        STARTED.set(self.into_serial());
    }

    /// For a function that did work of its own first: the call goes on in its future.
    #[inline(always)]
    pub fn launch(self) -> Launch {
        let serial = self.into_serial();
        Launch(
            (serial != 0)
                .then(|| Suspended::take_from_thread(serial))
                .flatten()
                .map(Flight::Suspended)
                .unwrap_or_default(),
        )
    }
}

impl Launch {
    /// See [`Call::UNRECORDED`].
    pub const UNRECORDED: Self = Self(Flight::Unrecorded);

    /// A deferred call is launched already.
    #[inline(always)]
    pub fn launch(self) -> Self {
        self
    }

    /// Makes the future that the function returns go on with the call.
    #[inline(always)]
    pub fn wrap<F: Future<Output = O>, O>(self, slot: Slot<O>, inner: F, read: ReadOutput<O>) -> Audited<F, O> {
        Audited { inner, flight: Stowed::new(self.0), read, slot }
    }

    /// The same for a boxed one, which keeps its type.
    #[inline(always)]
    pub fn wrap_boxed<B: Boxed<Output = O>, O>(self, slot: Slot<O>, inner: B, read: ReadOutput<O>) -> B {
        if matches!(self.0, Flight::Unrecorded) {
            inner
        } else {
            thread::muted(|| B::rebox(self.wrap(slot, inner, read)))
        }
    }
}

/// A boxed future, which can be wrapped and still have its type.
pub trait Boxed: Future + Sized {
    fn rebox(wrapped: Audited<Self, Self::Output>) -> Self;
}

macro_rules! boxed {
    ($([$($bound:tt)*]),*) => {$(
        impl<'a, O> Boxed for Pin<Box<dyn Future<Output = O> $($bound)* + 'a>> {
            fn rebox(wrapped: Audited<Self, O>) -> Self {
                let boxed: Pin<Box<dyn Future<Output = O> $($bound)* + '_>> = Box::pin(wrapped);
                // SAFETY: only the lifetime changes. The compiler wants `O: 'a` as the wrapper's type
                // names `O`, but it holds no `O`: only the box, valid for `'a`, and `'static` data.
                unsafe { std::mem::transmute(boxed) }
            }
        }
    )*};
}
boxed!([], [+ Send], [+ Send + Sync]);

impl<F: Future<Output = O>, O> Future for Audited<F, O> {
    type Output = O;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<O> {
        // SAFETY: `inner` is pinned whenever `self` is. Nothing moves it out, `Audited` has no
        // destructor, and it is `Unpin` only if `F` is.
        let (inner, flight, read) = unsafe {
            let this = self.get_unchecked_mut();
            (Pin::new_unchecked(&mut this.inner), &mut this.flight.0, this.read)
        };
        let polling = Polling::begin(std::mem::take(&mut **flight));
        let poll = inner.poll(context);
        let serial = polling.end();
        match &poll {
            _ if serial == 0 => {}
            Poll::Ready(output) => read(output, Exit(serial)),
            Poll::Pending => *flight = ManuallyDrop::new(Call(serial).launch().0),
        }
        poll
    }
}

/// A clone is a future of its own, and no call of the function.
impl<F: Clone, O> Clone for Audited<F, O> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), flight: Stowed::new(Flight::Unrecorded), read: self.read, slot: self.slot }
    }
}

/// One poll. If it is dropped, the poll panicked.
struct Polling {
    /// `AWAITED` while `STARTED` is ours.
    serial: u64,
    /// What that held before.
    displaced: u64,
}

impl Polling {
    #[inline(always)]
    fn begin(flight: Flight) -> Self {
        let (serial, displaced) = match flight {
            Flight::StartsInside if any_on() => {
                std::hint::cold_path();
                (AWAITED, STARTED.replace(AWAITED))
            }
            Flight::StartsInside | Flight::Unrecorded => (0, 0),
            Flight::Deferred(deferred) => (deferred.start(), 0),
            Flight::Suspended(suspended) => (suspended.resume(), 0),
        };
        Self { serial, displaced }
    }

    #[inline(always)]
    fn end(self) -> u64 {
        ManuallyDrop::new(self).take_serial()
    }

    #[inline(always)]
    fn take_serial(&self) -> u64 {
        if self.serial != AWAITED {
            return self.serial;
        }
        std::hint::cold_path();
        Some(STARTED.replace(self.displaced)).filter(|&serial| serial != AWAITED).unwrap_or(0)
    }
}

impl Drop for Polling {
    #[inline(always)]
    fn drop(&mut self) {
        drop(Call(self.take_serial()));
    }
}

impl Deferred {
    #[inline(never)]
    fn start(self: Box<Self>) -> u64 {
        thread::recorder().and_then(|mut held| held.open_read_ahead(self.site, self.arguments)).unwrap_or(0)
    }
}
