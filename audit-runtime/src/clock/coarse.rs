//! A clock that costs one load, by which an untimed call finds that it was slow. It moves in *beats*.
//!
//! A thread of its own keeps it going. But waking that takes 20 µs and more, so a busy thread of the
//! program's beats a little before it would, and puts its alarm off.

use super::{MILLISECOND, Nanos, elapsed};
use crate::os::Alarm;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

const BEAT: Nanos = 8 * MILLISECOND;
/// A beat may come this much sooner or later. A busy thread gets attention within twice this.
const LEEWAY: Nanos = MILLISECOND;
/// An untimed call that seems this long was slow, and did not merely meet a beat.
pub(crate) const SLOW: Nanos = 7 * MILLISECOND;

static CLOCK: Coarse = Coarse::new();
static ALARM: OnceLock<Alarm> = OnceLock::new();

struct Coarse {
    /// It is never 0, which stands for no time.
    time: AtomicU64,
    /// When it last moved, on the system clock.
    last_beat: AtomicU64,
}

impl Coarse {
    const fn new() -> Self {
        Self { time: AtomicU64::new(BEAT), last_beat: AtomicU64::new(0) }
    }

    /// Beats, unless it is too soon, as another thread may have just done so.
    fn beat(&self, now: Nanos) {
        if let Ok(last) = self.last_beat.fetch_update(Relaxed, Relaxed, |last| is_due(last, now).then_some(now)) {
            // A late beat counts as a short one, or whichever call it met would look slow.
            self.time.fetch_add((now - last).min(BEAT + LEEWAY), Release);
        }
    }

    #[inline]
    fn since(&self, start: Nanos, now: impl FnOnce() -> Nanos) -> Nanos {
        match self.time.load(Acquire).saturating_sub(start) {
            0 => 0,
            beats => beats - BEAT / 2 + now().saturating_sub(self.last_beat.load(Relaxed)),
        }
    }
}

#[inline]
fn is_due(last_beat: Nanos, now: Nanos) -> bool {
    now >= last_beat + BEAT - LEEWAY
}

/// The coarse time. It stands still until [`keep_coarse_time`] is called.
#[inline]
pub(crate) fn coarse() -> Nanos {
    CLOCK.time.load(Relaxed)
}

/// Whether [`coarse`] has stood still since this reading of it.
#[inline(always)]
pub(crate) fn is_recent(start: Nanos) -> bool {
    coarse() == start
}

/// The time since a reading of [`coarse`], to within about half a beat; 0 if it has stood still.
#[inline]
pub(crate) fn roughly_since(start: Nanos) -> Nanos {
    CLOCK.since(start, elapsed)
}

fn beat() {
    CLOCK.beat(elapsed());
    crate::site::readmit_trivial(coarse());
}

/// The work that spares the clock's thread its next waking, if it is time for that.
#[inline]
pub(crate) fn due_beat() -> Option<impl FnOnce()> {
    let alarm = ALARM.get().filter(|_| is_due(CLOCK.last_beat.load(Relaxed), elapsed()))?;
    Some(|| {
        beat();
        alarm.set(Duration::from_nanos(BEAT + LEEWAY));
    })
}

/// Starts the thread behind [`coarse`], and says whether it runs.
pub(crate) fn keep_coarse_time() -> bool {
    fn keep_beating() {
        let alarm = Alarm::of_this_thread().map(|alarm| ALARM.get_or_init(|| alarm));
        let interval = Duration::from_nanos(BEAT);
        loop {
            alarm.map_or_else(|| std::thread::sleep(interval), |alarm| alarm.sleep(interval));
            beat();
        }
    }
    static RUNNING: OnceLock<bool> = OnceLock::new();
    *RUNNING.get_or_init(|| crate::background::spawn("audited-clock", keep_beating).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long a call from `start` to `end` seems, given the tries at a beat. All are in milliseconds.
    fn seems(start: u64, end: u64, tries: impl Iterator<Item = u64> + Clone) -> Nanos {
        let clock = Coarse::new();
        let run =
            |from, to| tries.clone().filter(|at| (from..=to).contains(at)).for_each(|at| clock.beat(at * MILLISECOND));
        run(0, start);
        let began = clock.time.load(Relaxed);
        run(start + 1, end);
        clock.since(began, || end * MILLISECOND)
    }

    #[test]
    fn a_slow_call_is_measured_to_half_a_beat_whoever_beats() {
        for (start, length) in (0..40).flat_map(|start| (11..60).map(move |length| (start, length))) {
            for step in [1, 8, 9] {
                let time = seems(start, start + length, (0..100).step_by(step));
                assert!(time >= SLOW && time.abs_diff(length * MILLISECOND) <= BEAT / 2, "{start} {length} {step}");
            }
        }
    }

    #[test]
    fn a_short_call_is_not_slow_for_meeting_a_late_beat_or_two_at_once() {
        assert!((1..SLOW).contains(&seems(499, 500, [8, 500, 500].into_iter())));
    }
}
