//! What running a loop on several threads will save. `optimize` feeds this model with what it has
//! measured, and a report's loops with what was recorded.

use serde::Serialize;

/// A speed-up below this is not worth the risk of being wrong.
pub const WORTH_IT: f64 = 1.15;
/// A chunk should take this many times its dispatch, and each worker should get this many.
const CHUNK_PER_DISPATCH: f64 = 200.0;
const CHUNKS_PER_WORKER: f64 = 16.0;

/// A loop. Times are seconds.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// How many items it has.
    pub items: f64,
    /// The mean time of one.
    pub per_item: f64,
    /// The time of the slowest.
    pub slowest: f64,
    /// What it takes to hand one item to a thread and its result back.
    pub hand_over: f64,
}

/// What threads cost. Times are seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct ThreadCosts {
    /// Starting and ending one.
    pub thread_start: f64,
    /// Giving one a chunk.
    pub dispatch: f64,
}

impl ThreadCosts {
    /// For a machine that cannot be measured.
    pub const TYPICAL: Self = Self { thread_start: 50e-6, dispatch: 1e-6 };
}

/// A loop's time on some workers. Times are seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Prediction {
    /// The items in one chunk.
    pub chunk_size: usize,
    /// The time that a chunk should take.
    pub chunk_target: f64,
    /// The time of the work itself, with the wait for the last chunk.
    pub compute: f64,
    /// The time to start the workers.
    pub start: f64,
    /// The time to hand items and results over.
    pub hand_over: f64,
    /// The time to dispatch chunks.
    pub dispatch: f64,
}

impl Prediction {
    /// `scaling` is how many workers' worth of work the `workers` get done.
    pub fn new(job: Job, costs: ThreadCosts, workers: usize, scaling: f64) -> Self {
        let (serial, workers) = (job.items * job.per_item, workers as f64);
        let chunk_target =
            (costs.dispatch * CHUNK_PER_DISPATCH).min(serial / (workers * CHUNKS_PER_WORKER)).max(job.per_item);
        let chunk_size = (chunk_target / job.per_item.max(1e-10)).floor().max(1.0);
        let (chunks, chunk) = ((job.items / chunk_size).ceil(), chunk_size * job.per_item);
        // Even chunks run in whole rounds. An uneven one can start last, and then keeps the others waiting.
        let in_rounds = (chunks / workers).ceil() * chunk * workers / scaling;
        let with_straggler =
            (serial / scaling + (job.slowest - job.per_item).max(0.0) * (1.0 - 1.0 / workers) / 2.0).max(job.slowest);
        Self {
            chunk_size: chunk_size as usize,
            chunk_target,
            compute: in_rounds.min(serial / scaling + chunk).max(with_straggler),
            start: workers * costs.thread_start,
            hand_over: job.items * job.hand_over,
            dispatch: chunks * costs.dispatch / workers,
        }
    }

    /// All that is not the work itself.
    pub fn overhead(&self) -> f64 {
        self.start + self.hand_over + self.dispatch
    }

    /// The whole time.
    pub fn time(&self) -> f64 {
        self.compute + self.overhead()
    }

    /// Start, hand-over and dispatch as whole percentages of the overhead, which add up to 100.
    pub fn overhead_shares(&self) -> [u32; 3] {
        let up_to = |time: f64| (crate::units::ratio(time, self.overhead()) * 100.0).round() as u32;
        let (first, second) = (up_to(self.start), up_to(self.start + self.hand_over));
        [first, second - first, 100 - second]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn speedup(items: f64, per_item: f64, workers: usize) -> f64 {
        let prediction = Prediction::new(
            Job { items, per_item, slowest: per_item, hand_over: 5e-9 },
            ThreadCosts::TYPICAL,
            workers,
            workers as f64,
        );
        assert_eq!(prediction.overhead_shares().iter().sum::<u32>(), 100);
        items * per_item / prediction.time()
    }

    #[test]
    fn rounds_and_overheads_limit_the_speedup() {
        assert!((speedup(1e5, 1e-4, 8) - 8.0).abs() < 0.1);
        assert!((speedup(3.0, 1.0, 2) - 1.5).abs() < 0.01);
        assert!(speedup(1e7, 2e-9, 8) < 1.0 && speedup(10.0, 1e-6, 8) < 1.0);
    }
}
