//! Time: the CPU's counter where it can be trusted, and a coarse tick for calls that read no clock.
//!
//! Nothing waits to calibrate. The counter's rate is its progress since the start over the system
//! clock's, which is good to a fraction of a percent at once and is refined as the run goes on.

mod coarse;

pub(crate) use coarse::*;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A reading of the counter, or the difference of two.
pub(crate) type Ticks = u64;
pub(crate) type Nanos = u64;

pub(crate) const MICROSECOND: Nanos = 1_000;
pub(crate) const MILLISECOND: Nanos = 1_000_000;

/// A millisecond at most.
const BRIEF: Ticks = 1 << 19;

static USES_COUNTER: AtomicBool = AtomicBool::new(false);
/// Nanoseconds per tick, times 2^32.
static RATE: AtomicU64 = AtomicU64::new(1 << 32);
static CALIBRATED_OVER: AtomicU64 = AtomicU64::new(i64::MAX as u64);
static READ_COST: AtomicU64 = AtomicU64::new(0);
static ORIGIN: OnceLock<(Instant, Ticks)> = OnceLock::new();

/// Fixes the origin. Every other function here comes after it.
pub(crate) fn start() {
    ORIGIN.get_or_init(|| {
        let Some(origin) = counter::is_steady().then(paired_reading) else {
            return (Instant::now(), 0);
        };
        // Enough readings to learn what one costs are also enough for a first rate.
        let mut gaps = [0; 511].map(|_| counter::read().abs_diff(counter::read()));
        gaps.sort_unstable();
        let typical = &gaps[..gaps.len() * 9 / 10];
        READ_COST.store(typical.iter().sum::<u64>() / typical.len() as u64, Relaxed);
        USES_COUNTER.store(true, Relaxed);
        calibrate_from(origin);
        origin
    });
}

/// Both clocks at one instant: the best of a few tries, as the thread can be interrupted.
fn paired_reading() -> (Instant, Ticks) {
    let tries = [(); 4].map(|()| (counter::read(), Instant::now(), counter::read()));
    let (before, instant, after) =
        tries.into_iter().min_by_key(|(before, _, after)| after.wrapping_sub(*before)).unwrap_or(tries[0]);
    (instant, before.midpoint(after))
}

fn calibrate_from((instant, ticks): (Instant, Ticks)) {
    let (now, now_ticks) = paired_reading();
    let Some(rate) = ((now - instant).as_nanos() << 32).checked_div(now_ticks.saturating_sub(ticks).into()) else {
        return;
    };
    CALIBRATED_OVER.store(now_ticks - ticks, Relaxed);
    // A counter that jumped (a suspend, a migration) must not spoil a rate that was good.
    let known = u128::from(RATE.load(Relaxed));
    if ORIGIN.get().is_none() || rate.abs_diff(known) < known / 16 {
        RATE.store(rate as u64, Relaxed);
    }
}

/// Refines the counter's rate.
#[cold]
pub(crate) fn calibrate() {
    if let Some(&origin) = ORIGIN.get().filter(|_| uses_counter()) {
        calibrate_from(origin);
    }
}

#[inline]
pub(crate) fn now() -> Ticks {
    if uses_counter() { now_by_counter() } else { elapsed() }
}

#[inline]
pub(crate) fn uses_counter() -> bool {
    USES_COUNTER.load(Relaxed)
}

/// [`now`], where [`uses_counter`] is known. With no call in it, it leaves no registers to save.
#[inline(always)]
pub(crate) fn now_by_counter() -> Ticks {
    counter::read()
}

/// The system clock's time since the start.
#[inline(never)]
pub(crate) fn elapsed() -> Nanos {
    ORIGIN.get().map_or(0, |(origin, _)| origin.elapsed().as_nanos() as Nanos)
}

/// What one reading adds to a measured span.
#[inline]
pub(crate) fn read_cost() -> Ticks {
    READ_COST.load(Relaxed)
}

/// The time from `start` to `end`: never negative, and never longer than the run.
#[inline]
pub(crate) fn between(start: Ticks, end: Ticks) -> Nanos {
    // A span deserves a rate that was measured over at least as long.
    if end.wrapping_sub(start) as i64 > CALIBRATED_OVER.load(Relaxed) as i64 {
        calibrate();
    }
    span(start, end, RATE.load(Relaxed), elapsed)
}

/// Whether a span needs none of the care of [`between`].
#[inline(always)]
pub(crate) fn is_brief(start: Ticks, end: Ticks) -> bool {
    end.wrapping_sub(start) < BRIEF
}

/// [`between`] for a span that [`is_brief`], or a part of one.
#[inline(always)]
pub(crate) fn briefly_between(start: Ticks, end: Ticks) -> Nanos {
    ((end.wrapping_sub(start) as i64).max(0) as Ticks).wrapping_mul(RATE.load(Relaxed)) >> 32
}

#[inline]
fn span(start: Ticks, end: Ticks, rate: u64, limit: impl FnOnce() -> Nanos) -> Nanos {
    let ticks = (end.wrapping_sub(start) as i64).max(0) as u128;
    let nanos = Nanos::try_from((ticks * u128::from(rate)) >> 32).unwrap_or(Nanos::MAX);
    if nanos > MILLISECOND { nanos.min(limit()) } else { nanos }
}

/// The time from the origin to a reading.
pub(crate) fn since_start(reading: Ticks) -> Nanos {
    span(ORIGIN.get().map_or(0, |origin| origin.1), reading, RATE.load(Relaxed), || Nanos::MAX)
}

/// A duration that the program gave, cut to two years so that sums of them cannot overflow soon.
pub(crate) fn nanos_in(duration: Duration) -> Nanos {
    duration.as_nanos().min(1 << 56) as Nanos
}

pub(crate) fn ticks_in(time: Nanos) -> Ticks {
    (time as f64 * (1u64 << 32) as f64 / RATE.load(Relaxed) as f64) as Ticks
}

#[cfg(all(target_arch = "x86_64", not(audited_portable)))]
mod counter {
    use std::arch::x86_64::{__cpuid, _rdtsc};

    /// Whether the counter keeps one rate through frequency changes and sleep states.
    pub fn is_steady() -> bool {
        const POWER_LEAF: u32 = 0x8000_0007;
        __cpuid(0x8000_0000).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx & (1 << 8) != 0
    }

    #[inline]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        unsafe { _rdtsc() }
    }
}

#[cfg(not(all(target_arch = "x86_64", not(audited_portable))))]
mod counter {
    pub fn is_steady() -> bool {
        false
    }

    pub fn read() -> u64 {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: u64 = 1 << 32;

    #[test]
    fn a_clock_that_steps_back_gives_no_time() {
        assert_eq!(span(1_000, 400, ONE, || Nanos::MAX), 0);
    }

    #[test]
    fn a_clock_that_leaps_gives_no_more_than_the_run() {
        assert_eq!(span(0, 1 << 62, 8 * ONE, || 5 * MILLISECOND), 5 * MILLISECOND);
    }

    #[test]
    fn a_counter_that_wraps_still_measures() {
        assert_eq!(span(u64::MAX - 9, 30, ONE / 2, || Nanos::MAX), 20);
    }
}
