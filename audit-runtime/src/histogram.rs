//! A histogram of any finite numbers, whose percentiles are within 1%.

use serde::Serialize;
use std::collections::BTreeMap;

/// A bucket is a float's sign, exponent and first six bits of mantissa: 1/64 wide at most, so its
/// middle is within 0.8% of everything in it.
const DROPPED_BITS: u32 = 52 - 6;

/// Counts by bucket, with the exact extremes.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "deserialize", derive(serde::Deserialize))]
pub struct Histogram {
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// How many values fell in each bucket. Buckets sort as their values do.
    pub buckets: BTreeMap<i32, u64>,
}

#[inline]
pub(crate) fn bucket_of(value: f64) -> i32 {
    let magnitude = (value.abs().to_bits() >> DROPPED_BITS) as i32;
    if value < 0.0 { -magnitude } else { magnitude }
}

impl Histogram {
    /// Adds `value`, `count` times.
    pub fn add(&mut self, value: f64, count: u64) {
        (self.min, self.max) =
            if self.buckets.is_empty() { (value, value) } else { (self.min.min(value), self.max.max(value)) };
        *self.buckets.entry(bucket_of(value)).or_default() += count;
    }

    /// Adds all that `other` holds.
    pub fn absorb(&mut self, other: &Self) {
        if self.buckets.is_empty() {
            return self.clone_from(other);
        }
        if !other.buckets.is_empty() {
            self.min = self.min.min(other.min);
            self.max = self.max.max(other.max);
        }
        for (bucket, count) in &other.buckets {
            *self.buckets.entry(*bucket).or_default() += count;
        }
    }

    /// How many values it holds.
    pub fn count(&self) -> u64 {
        self.buckets.values().sum()
    }

    /// Each bucket's middle and count, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = (f64, u64)> {
        self.buckets.iter().map(|(&bucket, &count)| {
            let bits = (u64::from(bucket.unsigned_abs()) << DROPPED_BITS) | 1 << (DROPPED_BITS - 1);
            let middle = f64::from_bits(bits) * f64::from(bucket.signum());
            (middle.max(self.min).min(self.max), count)
        })
    }

    /// The least value that `share` of all values do not exceed; 0 if there are none.
    pub fn percentile(&self, share: f64) -> f64 {
        let rank = (share * self.count() as f64).ceil() as u64;
        let mut seen = 0;
        let reached = self.iter().find(|(_, count)| {
            seen += count;
            seen >= rank
        });
        reached.map_or(0.0, |(value, _)| value)
    }
}
