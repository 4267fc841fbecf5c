//! Runs: the calls that one open call, the run's *owner*, has made of one node. Three or more are a loop.
//!
//! A tally holds its latest run. Under recursion, or with futures, that can displace one whose owner
//! is still open. So an owner keeps what it displaced on a stack, and puts it back when it ends.

use super::lane::TallyRef;
use super::recorder::Recorder;
use crate::sync::{Private, Word};

#[derive(Default)]
pub(super) struct Runs {
    /// The latest run.
    owner: Private,
    calls: Word,
    /// Of those before it.
    longest: Word,
    /// How many calls were the first or second of their run, and how many the third.
    pub first_or_second: Word,
    pub loops: Word,
}

#[derive(Clone, Copy)]
pub(super) struct Run {
    owner: u64,
    calls: u64,
}

impl Runs {
    #[inline]
    pub fn is_owned_by(&self, owner: u64) -> bool {
        self.owner.get() == owner
    }

    pub fn longest(&self) -> u64 {
        self.calls.get().max(self.longest.get()).max(1)
    }

    /// Counts a call by `owner`, and says whether the node's last call was in the same run.
    #[inline]
    pub fn count(&self, owner: u64) -> bool {
        if !self.is_owned_by(owner) {
            self.replace(Run { owner, calls: 1 });
            self.first_or_second.add(1);
            return false;
        }
        let calls = self.calls.get() + 1;
        self.calls.set(calls);
        if calls <= 3 {
            std::hint::cold_path();
            (if calls == 2 { &self.first_or_second } else { &self.loops }).add(1);
        }
        true
    }

    #[inline]
    fn replace(&self, run: Run) -> Run {
        let latest = self.latest();
        self.longest.raise_to(latest.calls);
        self.owner.set(run.owner);
        self.calls.set(run.calls);
        latest
    }

    #[inline]
    fn latest(&self) -> Run {
        Run { owner: self.owner.get(), calls: self.calls.get() }
    }
}

impl Recorder {
    /// Keeps a node's latest run, if the innermost call is about to displace it.
    #[inline]
    pub(super) fn keep_displaced_run(&mut self, tally: TallyRef) {
        let parent = self.top();
        if !tally.runs.is_owned_by(parent.owner()) {
            // An owner displaces one run of each node, unless guards were dropped out of order.
            if self.displaced.len() > parent.displaced as usize + self.nodes.len() {
                self.displaced.truncate(parent.displaced as usize);
            }
            self.displaced.push((tally, tally.runs.latest()));
        }
    }

    /// Puts back the runs that were displaced from `first` on, and hands out those that did it.
    #[inline]
    pub(super) fn end_runs(&mut self, first: u32, mut ended: impl FnMut(&Self, TallyRef, Run)) {
        while self.displaced.len() > first as usize
            && let Some((tally, run)) = self.displaced.pop()
        {
            ended(self, tally, tally.runs.replace(run));
        }
    }

    /// Goes on with a run that was ended when its owner was suspended.
    pub(super) fn resume_run(&mut self, tally: TallyRef, run: Run) {
        self.displaced.push((tally, tally.runs.replace(run)));
    }
}
