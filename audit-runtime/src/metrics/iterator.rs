//! Audited iterators and streams. Each request for an item is a call, so the wait is its time and
//! the consumer's is the rest.

use super::with_recorder;
use crate::call::Call;
use crate::clock::{self, MICROSECOND, Ticks};
use crate::recording::Origin;
use std::borrow::Cow;
use std::panic::Location;

/// Items that come quicker than this are clocked in batches.
const QUICK: u64 = 5 * MICROSECOND;
const BATCH: u64 = 64;

/// Adds [`audited`](IteratorExt::audited) to every iterator.
pub trait IteratorExt: Iterator + Sized {
    /// Measures how long each item is waited for, and how long its consumer takes.
    #[track_caller]
    fn audited(self, name: impl Into<Cow<'static, str>>) -> AuditedIterator<Self> {
        AuditedIterator { inner: self, meter: Meter::new(name.into()) }
    }
}

impl<I: Iterator> IteratorExt for I {}

/// An iterator from [`IteratorExt::audited`].
#[must_use = "iterators are lazy and do nothing unless consumed"]
#[derive(Debug)]
pub struct AuditedIterator<I> {
    inner: I,
    meter: Meter,
}

impl<I: Iterator> Iterator for AuditedIterator<I> {
    type Item = I::Item;

    #[inline]
    fn next(&mut self) -> Option<I::Item> {
        self.meter.around(|| self.inner.next())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.inner.size_hint()
    }
}

impl<I: DoubleEndedIterator> DoubleEndedIterator for AuditedIterator<I> {
    #[inline]
    fn next_back(&mut self) -> Option<I::Item> {
        self.meter.around(|| self.inner.next_back())
    }
}

impl<I: ExactSizeIterator> ExactSizeIterator for AuditedIterator<I> {}
impl<I: std::iter::FusedIterator> std::iter::FusedIterator for AuditedIterator<I> {}

#[derive(Debug)]
struct Meter {
    name: Cow<'static, str>,
    at: &'static Location<'static>,
    /// When the clock was last read, and the items since.
    since: Option<Ticks>,
    unclocked: u64,
    batch: u64,
    has_yielded: bool,
}

impl Meter {
    #[track_caller]
    fn new(name: Cow<'static, str>) -> Self {
        Self { name, at: Location::caller(), since: None, unclocked: 0, batch: 1, has_yielded: false }
    }

    #[inline(always)]
    fn around<T>(&mut self, request: impl FnOnce() -> Option<T>) -> Option<T> {
        let call = self.request();
        let item = request();
        self.answer(call, item.is_some());
        item
    }

    #[inline(always)]
    fn request(&mut self) -> Call {
        if crate::thread::is_on() { self.open() } else { Call::UNRECORDED }
    }

    fn open(&mut self) -> Call {
        let call = crate::call::enter_named(Origin::Iterator, &self.name, None, self.at, ());
        self.since.get_or_insert_with(clock::now);
        call
    }

    #[inline(always)]
    fn answer(&mut self, call: Call, has_item: bool) {
        if call.0 != 0 {
            drop(call);
            self.unclocked += u64::from(has_item);
            if self.unclocked >= self.batch || !has_item {
                self.read_clock(has_item);
            }
        }
    }

    fn read_clock(&mut self, goes_on: bool) {
        let Some(since) = self.since.take() else { return };
        let (now, items) = (clock::now(), std::mem::take(&mut self.unclocked));
        let (span, is_first) = (clock::between(since, now), items > 0 && !self.has_yielded);
        with_recorder(|recorder| recorder.iterated(&self.name, items, span, is_first));
        self.batch = if span < QUICK * items && !is_first { (self.batch * 2).min(BATCH) } else { 1 };
        (self.since, self.has_yielded) = (goes_on.then_some(now), self.has_yielded || is_first);
    }
}

impl Drop for Meter {
    #[inline]
    fn drop(&mut self) {
        if self.since.is_some() {
            self.read_clock(false);
        }
    }
}

#[cfg(feature = "stream")]
pub use stream::{AuditedStream, StreamExt};

#[cfg(feature = "stream")]
mod stream {
    use super::{Call, Cow, Meter};
    use crate::future::Suspended;
    use futures_core::Stream;
    use std::pin::Pin;
    use std::task::{Context, Poll};

    /// Adds [`audited`](StreamExt::audited) to every stream.
    pub trait StreamExt: Stream + Sized {
        /// Measures how long each item is waited for, and how long its consumer takes.
        #[track_caller]
        fn audited(self, name: impl Into<Cow<'static, str>>) -> AuditedStream<Self> {
            AuditedStream { inner: self, request: None, meter: Meter::new(name.into()) }
        }
    }

    impl<S: Stream> StreamExt for S {}

    /// A stream from [`StreamExt::audited`].
    #[must_use = "streams do nothing unless polled"]
    pub struct AuditedStream<S> {
        inner: S,
        request: Option<Suspended>,
        meter: Meter,
    }

    impl<S: Stream> Stream for AuditedStream<S> {
        type Item = S::Item;

        fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<S::Item>> {
            // SAFETY: nothing below moves `inner`.
            let this = unsafe { self.get_unchecked_mut() };
            let call = this.request.take().map_or_else(|| this.meter.request(), |request| Call(request.resume()));
            // SAFETY: `inner` is pinned whenever `self` is, which has no destructor to move it.
            let poll = unsafe { Pin::new_unchecked(&mut this.inner) }.poll_next(context);
            match &poll {
                Poll::Ready(item) => this.meter.answer(call, item.is_some()),
                Poll::Pending if call.0 != 0 => this.request = Suspended::take_from_thread(call.into_serial()),
                Poll::Pending => {}
            }
            poll
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            self.inner.size_hint()
        }
    }
}
