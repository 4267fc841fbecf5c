//! Decides how to run a function over some data: on how many threads, in what chunks, or serially.
//!
//! The larger functions here that are not generic are `#[inline]`, so that only a program that calls
//! `optimize` compiles them.

mod decide;
mod explain;
mod measure;
mod profile;
mod system;
mod trial;
mod window;

pub use audit_report::parallel::{Prediction, ThreadCosts};
pub use profile::{Decision, Profile, System, Trial, Workload};

use std::any::Any;
use window::Window;

/// Samples `f` over `data` and plans the rest. It works whether or not auditing is on.
///
/// ```
/// let plan = audited::optimize(|n: u64| (0..n).sum::<u64>(), 0..2000);
/// println!("{}", plan.explain());
/// assert_eq!(plan.into_iter().nth(4), Some(6));
/// ```
///
/// The sampled items are real work: they are picked from all over the data, some run on other
/// threads, and their results stay in the plan. So every item is computed once, but not in order.
pub fn optimize<F, I, R>(f: F, data: I) -> Plan<F, I::IntoIter, R>
where
    I: IntoIterator<Item: Send>,
    F: Fn(I::Item) -> R + Sync,
    R: Send,
{
    Optimizer::new().optimize(f, data)
}

/// [`optimize`] with options.
#[derive(Clone, Copy, Debug, Default)]
pub struct Optimizer {
    verbose: bool,
}

impl Optimizer {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Narrates on stderr while it measures.
    pub fn verbose(self, verbose: bool) -> Self {
        Self { verbose }
    }

    /// See [`optimize`].
    pub fn optimize<F, I, R>(self, f: F, data: I) -> Plan<F, I::IntoIter, R>
    where
        I: IntoIterator<Item: Send>,
        F: Fn(I::Item) -> R + Sync,
        R: Send,
    {
        let narrate = |line: String| {
            if self.verbose {
                audit_runtime::host::warn(&line);
            }
        };
        let mut rest = data.into_iter().fuse();
        let (profile, window, panic) = decide::plan(&f, &mut rest, &narrate);
        let Decision { workers, chunk_size, estimated_speedup, .. } = profile.decision;
        Plan { workers, chunk_size, estimated_speedup, profile, f, window, rest, panic }
    }
}

/// How to run a job, with the part of it that is done already.
///
/// Finish it with `run` (feature `rayon`), or iterate over it to get the results one at a time on
/// this thread. If `f` panicked while it was sampled, either of those goes on with that panic.
#[must_use = "the job is not done until the plan is run or iterated"]
pub struct Plan<F, I: Iterator, R> {
    /// How many threads to use; 1 means to stay serial.
    pub workers: usize,
    /// How many items a thread takes at a time.
    pub chunk_size: usize,
    /// How much faster than a plain loop the whole job will be, planning included.
    pub estimated_speedup: f64,
    /// What was measured, and why the plan is as it is.
    pub profile: Profile,
    f: F,
    window: Window<I::Item, R>,
    rest: std::iter::Fuse<I>,
    panic: Option<Box<dyn Any + Send>>,
}

impl<F: Fn(I::Item) -> R, I: Iterator, R> Plan<F, I, R> {
    /// The reasoning, in seven sections.
    pub fn explain(&self) -> String {
        self.profile.to_string()
    }

    /// Does the rest of the job with `workers` and `chunk_size`, and returns all results in order.
    #[cfg(feature = "rayon")]
    pub fn run(self) -> Vec<R>
    where
        F: Sync,
        I::Item: Send,
        R: Send,
    {
        use rayon::prelude::*;
        let pool = (self.workers > 1 && self.panic.is_none())
            .then(|| rayon::ThreadPoolBuilder::new().num_threads(self.workers).build());
        let Some(Ok(pool)) = pool else {
            // Two plain loops, which the compiler can vectorise as it would the user's own.
            let Results { f, window, rest } = self.into_iter();
            let mut results = Vec::with_capacity(window.len() + rest.size_hint().0);
            results.extend(window.map(|slot| slot.finish(&f)));
            results.extend(rest.map(f));
            return results;
        };
        let Self { workers, chunk_size, f, window, mut rest, .. } = self;
        let (chunk_size, context) = (chunk_size.max(1), crate::context());
        let f = |item| context.run(|| f(item));
        // The data is pulled a batch at a time, as it may not fit in memory all at once.
        let batch_size = window.len().max(chunk_size.saturating_mul(workers * 32));
        let mut results = Vec::with_capacity(window.len() + rest.size_hint().0);
        pool.install(|| {
            results.par_extend(
                window
                    .into_slots()
                    .into_par_iter()
                    .with_min_len(chunk_size)
                    .with_max_len(2 * chunk_size - 1)
                    .map(|slot| slot.finish(f)),
            )
        });
        let mut batch = Vec::new();
        loop {
            batch.extend(rest.by_ref().take(batch_size));
            if batch.is_empty() {
                return results;
            }
            pool.install(|| {
                results.par_extend(batch.par_drain(..).with_min_len(chunk_size).with_max_len(2 * chunk_size - 1).map(f))
            });
        }
    }
}

impl<F, I: Iterator, R> std::fmt::Debug for Plan<F, I, R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Plan")
            .field("workers", &self.workers)
            .field("chunk_size", &self.chunk_size)
            .field("estimated_speedup", &self.estimated_speedup)
            .finish_non_exhaustive()
    }
}

impl<F: Fn(I::Item) -> R, I: Iterator, R> IntoIterator for Plan<F, I, R> {
    type Item = R;
    type IntoIter = Results<F, I, R>;

    fn into_iter(self) -> Results<F, I, R> {
        if let Some(panic) = self.panic {
            std::panic::resume_unwind(panic);
        }
        Results { f: self.f, window: self.window.into_slots().into_iter(), rest: self.rest }
    }
}

/// A plan's results in order, each computed when it is asked for unless it was sampled.
pub struct Results<F, I: Iterator, R> {
    f: F,
    window: std::vec::IntoIter<window::Slot<I::Item, R>>,
    rest: std::iter::Fuse<I>,
}

impl<F: Fn(I::Item) -> R, I: Iterator, R> Iterator for Results<F, I, R> {
    type Item = R;

    #[inline]
    fn next(&mut self) -> Option<R> {
        self.window.next().map(|slot| slot.finish(&self.f)).or_else(|| self.rest.next().map(&self.f))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let (least, most) = self.rest.size_hint();
        (least.saturating_add(self.window.len()), most.and_then(|most| most.checked_add(self.window.len())))
    }
}
