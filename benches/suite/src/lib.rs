//! What the suite's programs share.

use std::time::Instant;

/// Work of about 1.6 ns a round, of which each waits for the last.
#[inline(never)]
pub fn spin(seed: u64, rounds: u64) -> u64 {
    (0..rounds).fold(seed | 1, |x, _| (x ^ (x >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let result = std::hint::black_box(work());
    let took = start.elapsed().as_secs_f64();
    drop(result);
    took
}

pub fn least_of<T>(runs: usize, mut work: impl FnMut() -> T) -> f64 {
    (0..runs).map(|_| seconds(&mut work)).fold(f64::MAX, f64::min)
}
