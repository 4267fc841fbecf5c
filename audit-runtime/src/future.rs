//! Async calls. Between polls, a call is parked in its future.

use crate::arguments::Arguments;
use crate::call::{Call, Exit};
use crate::collector::{Outcome, Parked, ReadAhead};
use crate::site::Site;
use crate::steer::Slot;
use crate::switch::any_on;
use crate::thread;
use std::cell::Cell;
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
    flight: Flight,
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
    Audited { inner, flight: Flight::StartsInside, read, slot }
}

/// The site, if the wrapper that is being polled waits for a call of it to start.
#[inline]
pub fn awaited(site: &'static Site) -> Option<&'static Site> {
    (any_on() && STARTED.get() == AWAITED && !site.is_aside()).then_some(site)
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
        Audited { inner, flight: self.0, read, slot }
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
            (Pin::new_unchecked(&mut this.inner), &mut this.flight, this.read)
        };
        let mut polling = Polling::begin(flight);
        let poll = inner.poll(context);
        let serial = polling.end();
        match &poll {
            _ if serial == 0 => {}
            Poll::Ready(output) => read(output, Exit(serial)),
            Poll::Pending => *flight = Call(serial).launch().0,
        }
        poll
    }
}

/// A clone is a future of its own, and no call of the function.
impl<F: Clone, O> Clone for Audited<F, O> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), flight: Flight::Unrecorded, read: self.read, slot: self.slot }
    }
}

/// One poll. If it is dropped before its end, the poll panicked.
struct Polling {
    serial: u64,
    /// What `STARTED` held before, while it is ours.
    displaced: Option<u64>,
}

impl Polling {
    #[inline(always)]
    fn begin(flight: &mut Flight) -> Self {
        match std::mem::take(flight) {
            Flight::StartsInside if any_on() => Self { serial: 0, displaced: Some(STARTED.replace(AWAITED)) },
            Flight::StartsInside | Flight::Unrecorded => Self { serial: 0, displaced: None },
            Flight::Deferred(deferred) => Self { serial: deferred.start(), displaced: None },
            Flight::Suspended(suspended) => Self { serial: suspended.resume(), displaced: None },
        }
    }

    #[inline(always)]
    fn end(&mut self) -> u64 {
        match self.displaced.take().map(|displaced| STARTED.replace(displaced)) {
            Some(AWAITED) => 0,
            Some(serial) => serial,
            None => std::mem::take(&mut self.serial),
        }
    }
}

impl Drop for Polling {
    #[inline(always)]
    fn drop(&mut self) {
        drop(Call(self.end()));
    }
}

impl Deferred {
    fn start(self) -> u64 {
        thread::recorder().and_then(|mut held| held.open_read_ahead(self.site, self.arguments)).unwrap_or(0)
    }
}
