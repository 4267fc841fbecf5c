//! The published side of a histogram. Its writer keeps the table of buckets.

use super::budget::Need;
use super::table::{Table, View, gather, spread};
use crate::clock::Nanos;
use crate::histogram::{Histogram, bucket_of, bucket_of_positive};
use crate::sync::Word;

pub(super) type Buckets = Table<{ Need::COUNTS }>;

pub(super) struct Spread {
    min: Word,
    max: Word,
    buckets: View,
}

impl Default for Spread {
    fn default() -> Self {
        let [min, max] = [f64::INFINITY, f64::NEG_INFINITY].map(|extreme| Word::new(extreme.to_bits()));
        Self { min, max, buckets: View::default() }
    }
}

impl Spread {
    #[inline]
    pub fn add(&self, value: f64, count: u64, buckets: &mut Buckets) {
        if value < f64::from_bits(self.min.get()) {
            self.min.set(value.to_bits());
        }
        if value > f64::from_bits(self.max.get()) {
            self.max.set(value.to_bits());
        }
        buckets.count(spread((bucket_of(value) as u32).into()), count, &self.buckets);
    }

    pub fn read(&self) -> Histogram {
        let mut histogram = Histogram::default();
        self.buckets.for_each(|key, count| _ = histogram.buckets.insert(gather(key) as i32, count));
        // The extremes were written before any bucket that we saw.
        if !histogram.buckets.is_empty() {
            (histogram.min, histogram.max) = (f64::from_bits(self.min.get()), f64::from_bits(self.max.get()));
        }
        histogram
    }
}

/// The times of a function's calls.
///
/// A single call's time waits for the next one's. Finding its bucket is a long chain of steps that
/// would start at a reading of the clock, and the next reading would wait for all of them.
pub(super) struct Latencies {
    spread: Spread,
    waiting: Word,
}

/// As a signed number it is below every time, and so is never within the extremes.
const NO_TIME: Nanos = Nanos::MAX;

impl Default for Latencies {
    fn default() -> Self {
        Self { spread: Spread::default(), waiting: Word::new(NO_TIME) }
    }
}

/// A time that still has to go to [`Latencies::add_to_table`].
#[must_use]
pub(super) struct Uncounted(Nanos);

impl Latencies {
    /// Adds a time for `weight` calls, as far as that needs no search of the table.
    ///
    /// # Safety
    ///
    /// The caller has the table of buckets.
    #[inline(always)]
    pub unsafe fn add(&self, took: Nanos, weight: u64) -> Result<(), Uncounted> {
        let time = if weight == 1 { self.waiting.replace(took) } else { took };
        let (value, Spread { min, max, buckets }) = (time as i64 as f64, &self.spread);
        if !(f64::from_bits(min.get())..=f64::from_bits(max.get())).contains(&value) {
            return Err(Uncounted(time));
        }
        // SAFETY: there are extremes, so a value has been added, and that published the table.
        let bucket = unsafe { buckets.glance_as_writer(spread(bucket_of_positive(value).into())) };
        bucket.map(|bucket| bucket.add(weight)).ok_or(Uncounted(time))
    }

    pub fn add_to_table(&self, Uncounted(time): Uncounted, weight: u64, buckets: &mut Buckets) {
        if time != NO_TIME {
            self.spread.add(time as f64, weight, buckets);
        }
    }

    pub fn read(&self) -> Histogram {
        let (mut histogram, waiting) = (self.spread.read(), self.waiting.get());
        if waiting != NO_TIME {
            histogram.add(waiting as f64, 1);
        }
        histogram
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn latencies_are_at_every_step_those_of_a_plain_histogram() {
        let (latencies, mut buckets, mut expected) = (Latencies::default(), Buckets::default(), Histogram::default());
        let times = [(70, 1), (0, 1), (900, 5)].into_iter().chain((0..2000).map(|n| (n * n % 1021, 1 + n % 7 / 6)));
        for (took, weight) in times {
            // SAFETY: `buckets` is its table.
            if let Err(rest) = unsafe { latencies.add(took, weight) } {
                latencies.add_to_table(rest, weight, &mut buckets);
            }
            expected.add(took as f64, weight);
            assert_eq!(latencies.read(), expected);
        }
    }
}
