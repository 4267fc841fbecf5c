//! Carries a call's position to another thread or task.

use crate::call::{self, Call};
use crate::collector::{Collector, Flags, OpenTask, Position};
use crate::future::Suspended;
use crate::thread::{self, Visit};
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

/// The enclosing call, stage, scope, task and `capture`, as [`context`] found them.
#[derive(Clone, Default)]
pub struct Context {
    position: Option<Position>,
    task: Option<Arc<OpenTask>>,
    capture: Option<Arc<Collector>>,
}

/// Where the calling code is, to be handed to the threads or tasks that it starts.
#[inline]
pub fn context() -> Context {
    match thread::with_recorder(|held| (held.position(), held.task().cloned())) {
        None => Context::default(),
        Some((position, task)) => Context { position: Some(position), task, capture: thread::capture() },
    }
}

impl Context {
    /// Runs `work` as if it were called where the context was taken.
    #[inline]
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _visit = self.visit();
        let _marker = Call(self.open_marker());
        work()
    }

    /// Makes `future` run as if it were awaited where the context was taken.
    pub fn attach<F: IntoFuture>(&self, future: F) -> Attached<F::IntoFuture> {
        Attached { inner: Some(future.into_future()), context: self.clone(), suspended: None }
    }

    fn visit(&self) -> Option<Visit> {
        let wanted = self.capture.as_ref()?.successor();
        let is_there = thread::capture().is_some_and(|here| Arc::ptr_eq(&here, &wanted));
        (!is_there).then(|| Visit::begin(&wanted))?
    }

    #[inline]
    fn open_marker(&self) -> u64 {
        self.position
            .and_then(|position| Some(thread::recorder()?.open_marker(position, self.task.clone(), Flags::HANDED_OVER)))
            .unwrap_or(0)
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}

// A collector's locks ignore poison, and no user code runs under them.
impl std::panic::UnwindSafe for Context {}
impl std::panic::RefUnwindSafe for Context {}

/// A future with a [`Context`], from [`Context::attach`].
#[must_use = "futures do nothing unless you `.await` or poll them"]
pub struct Attached<F> {
    /// `None` only while it is dropped.
    inner: Option<F>,
    context: Context,
    suspended: Option<Suspended>,
}

impl<F: Future> Future for Attached<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, task: &mut std::task::Context<'_>) -> Poll<F::Output> {
        // SAFETY: nothing below moves `inner`.
        let this = unsafe { self.get_unchecked_mut() };
        let Some(inner) = &mut this.inner else { return Poll::Pending };
        let _visit = this.context.visit();
        let marker = Call(this.suspended.take().map_or_else(|| this.context.open_marker(), Suspended::resume));
        // SAFETY: `inner` is pinned whenever `self` is: it is never moved out, and is dropped in place.
        let poll = unsafe { Pin::new_unchecked(inner) }.poll(task);
        if poll.is_pending() && marker.0 != 0 {
            this.suspended = Suspended::take_from_thread(call::Call::into_serial(marker));
        }
        poll
    }
}

impl<F> Drop for Attached<F> {
    /// Calls that this cancels have to be counted in the `capture` that saw them start.
    fn drop(&mut self) {
        let _visit = self.suspended.as_ref().and_then(|_| self.context.visit());
        self.inner = None;
        self.suspended = None;
    }
}
