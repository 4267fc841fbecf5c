//! The published side of a histogram. Its writer keeps the table of buckets.

use super::budget::{Charge, Need};
use super::table::{Table, View, gather, spread};
use crate::clock::Nanos;
use crate::histogram::{Histogram, bucket_of};
use crate::sync::Word;
use std::sync::OnceLock;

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
/// A single call's time waits for the next one's. Counting it is a chain of steps that would start
/// at a reading of the clock, and the next reading would wait for all of them.
pub(super) struct Latencies {
    spread: Spread,
    waiting: Word,
    short: OnceLock<ShortTimes>,
}

const NO_TIME: Nanos = Nanos::MAX;

impl Default for Latencies {
    fn default() -> Self {
        Self { spread: Spread::default(), waiting: Word::new(NO_TIME), short: OnceLock::new() }
    }
}

/// A time that still has to go to [`Latencies::add_to_table`].
#[must_use]
pub(super) struct Uncounted(Nanos);

/// A count for each number of nanoseconds. Finding a bucket would add a third to our own steps in a timed call.
struct ShortTimes {
    counts: Box<[Word; Latencies::SHORT]>,
    _charge: Charge<{ Need::SHORT_TIMES }>,
}

impl Latencies {
    /// Times below this can be counted in one step.
    pub const SHORT: usize = 512;

    /// Has them so counted from now on, if there is memory for it.
    pub fn expect_short_times(&self) {
        let mut charge = Charge::default();
        if self.short.get().is_none() && charge.try_add(Self::SHORT * size_of::<Word>()) {
            let counts = Box::new(std::array::from_fn(|_| Word::default()));
            self.short.get_or_init(|| ShortTimes { counts, _charge: charge });
        }
    }

    /// Adds a time for `weight` calls, as far as that needs no search of the table.
    #[inline(always)]
    pub fn add(&self, took: Nanos, weight: u64) -> Result<(), Uncounted> {
        let time = if weight == 1 { self.waiting.replace(took) } else { took };
        let count = || self.short.get()?.counts.get(usize::try_from(time).ok()?);
        count().map(|count| count.add(weight)).ok_or(Uncounted(time))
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
        for (took, count) in self.short.get().map_or(&[][..], |short| &*short.counts).iter().enumerate() {
            if let count @ 1.. = count.get() {
                histogram.add(took as f64, count);
            }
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
        for n in 1..1500 {
            let (took, weight) = (n * n * n % 1021, 1 + n % 7 / 6);
            if n == 20 {
                latencies.expect_short_times();
            }
            if let Err(rest) = latencies.add(took, weight) {
                assert!(n < 20 || rest.0 >= 512);
                latencies.add_to_table(rest, weight, &mut buckets);
            }
            expected.add(took as f64, weight);
            assert_eq!(latencies.read(), expected);
        }
    }
}
