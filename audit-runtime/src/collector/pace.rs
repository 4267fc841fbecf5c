//! Decides which calls are timed and which are compared, so that neither slows the program.

use super::frame::{Flags, Frame};
use super::lane::TallyRef;
use super::places::places;
use super::recorder::{NO_ADDRESS, Recorder};
use super::spread::Latencies;
use crate::clock::{self, MICROSECOND, MILLISECOND, Nanos};
use crate::fingerprint::FULL_FUEL;
use crate::recording::Origin;
use crate::site::Site;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;

/// How many of each function's calls are kept one by one.
pub(super) const FIRST_CALLS: u32 = 1000;
/// How many of each path's calls the live log shows.
const LOGGED_CALLS: u16 = 3;
/// Timing a call costs about 1% of one this long.
const WORTH_TIMING: f32 = 10.0 * MICROSECOND as f32;
/// A path is not sampled until this many of its calls were timed.
const PROOF_OF_HEAT: u32 = 64;
/// A hot path gets attention once in this much of its own time, but at least once in so many calls.
const BETWEEN_LOOKS: f32 = MILLISECOND as f32;
const MAX_SAMPLED_GAP: f32 = 256.0;
/// Where every call is timed, no estimate rests on the calls that get attention.
const MAX_TIMED_GAP: f32 = 2048.0;
/// The gap widens by one call with each so many samples, so that a short run has enough of them.
const SAMPLES_PER_STEP: f32 = 16.0;
const OUTLIER: Nanos = 50 * MICROSECOND;
const DOUBTED_OUTLIERS: u32 = 4;
/// An instrumented function is trivial if this many calls take less than this each.
const TRIAL_CALLS: u64 = 256;
const TRIVIAL: Nanos = 150;

/// xorshift64*. A fixed gap between samples would lock onto the program's own period.
pub(super) struct Random(u64);

impl Random {
    pub fn new() -> Self {
        // A model checker replays a run, and needs the same choices each time.
        Self(if cfg!(loom) { 1 } else { RandomState::new().hash_one(0) | 1 })
    }

    /// A number from 0 up to, but not including, `bound`.
    #[inline]
    pub fn below(&mut self, bound: u32) -> u32 {
        self.0 ^= self.0 >> 12;
        self.0 ^= self.0 << 25;
        self.0 ^= self.0 >> 27;
        (((self.0.wrapping_mul(0x2545_f491_4f6c_dd1d) >> 32) * u64::from(bound)) >> 32) as u32
    }
}

/// How long calls take, and when the next is due for attention.
#[derive(Default)]
pub(super) struct Cadence {
    /// How many calls will have passed by then, and whether they go untimed.
    gap: u32,
    is_sampled: bool,
    samples: u32,
    mean: f32,
    outliers: u32,
    /// The calls that the last sample, an outlier, was not taken to stand for.
    doubted: u32,
}

impl Cadence {
    #[inline]
    fn observe(&mut self, took: Nanos) {
        self.samples = self.samples.saturating_add(1);
        let share = if self.samples < 256 { 1.0 / self.samples as f32 } else { 1.0 / 256.0 };
        self.mean += (took as i64 as f32 - self.mean) * share;
    }

    /// How many calls a timed one stands for. The slowest are caught anyway, so they stand for
    /// themselves; and so do the first outliers, which are more often the scheduler's doing. But if
    /// the next call is as slow, the calls became so, about halfway since the sample before.
    #[inline]
    fn weigh(&mut self, took: Nanos, weight: u32) -> u64 {
        let doubted = std::mem::take(&mut self.doubted);
        match took {
            ..OUTLIER => weight.into(),
            clock::SLOW.. => 1,
            _ if doubted > 0 => {
                self.outliers = DOUBTED_OUTLIERS;
                (weight + doubted / 2).into()
            }
            _ if weight > 1 && self.outliers < DOUBTED_OUTLIERS => {
                (self.outliers, self.doubted) = (self.outliers + 1, weight - 1);
                1
            }
            _ => weight.into(),
        }
    }

    pub fn mean(&self) -> f32 {
        self.mean
    }

    /// How many calls to leave, on average, from one that gets attention to the next.
    fn mean_gap(&self, is_sampled: bool) -> f32 {
        let most = if is_sampled { MAX_SAMPLED_GAP } else { MAX_TIMED_GAP };
        (BETWEEN_LOOKS / self.mean.max(1.0)).min(self.samples as f32 / SAMPLES_PER_STEP).clamp(1.0, most)
    }

    fn known_mean(&self) -> Option<f32> {
        (self.samples > 0).then_some(self.mean.max(1.0))
    }
}

/// What comparing one of a function's calls costs.
#[derive(Default)]
pub(super) struct HashCost {
    /// The time and work that the latest arguments took, to which the result adds its own.
    pub arguments: (Nanos, usize),
    latest: Option<Nanos>,
    typical: Nanos,
    /// Its values are more than scalars and short strings.
    pub matters: bool,
    skipped_in_a_row: u64,
    /// After this many skipped calls, one is compared whatever it costs, for the estimate's sake.
    patience: u64,
}

/// The most work that one value of a call may take. Where nobody chose the function, a value
/// that takes far longer to read than the call to run is not worth reading.
pub(super) fn fuel(site: &Site, mean: f32) -> usize {
    match site.source.origin {
        Origin::Instrumented => ((mean / 32.0) as usize).next_power_of_two().clamp(1 << 16, FULL_FUEL),
        _ => FULL_FUEL,
    }
}

/// One call in how many to compare, when hashing costs `ratio` times the call itself and the
/// budget is overdrawn by `over`, counted in the costs of large hashes.
///
/// The ratio that is tolerated halves with each such unit. So the worst offender is held back
/// first, and holds the overdraft so low that a slower function is not held back at all.
fn one_in(ratio: f32, over: f32, floor: f32) -> f32 {
    if over <= 0.0 { 1.0 } else { (ratio / (10.0 - over).exp2().max(floor)).max(1.0) }
}

impl Recorder {
    /// Plans a call that is due for attention, and when the next will be. Returns the call's flags.
    #[inline(never)]
    pub(super) fn attend(&mut self, tally: TallyRef) -> Flags {
        let (index, function) = (tally.node, tally.function);
        let settings = crate::settings();
        if let Some(beat) = clock::due_beat() {
            self.off_the_clock(|_| beat());
        }
        self.recent.keep(tally);
        let mut markers = self.frames.iter().rev().take_while(|frame| frame.flags.any(Flags::MARKER));
        tally.is_outermost.set((markers.clone().count() == self.frames.len()).into());
        let handed_over = markers.any(|frame| frame.flags.any(Flags::HANDED_OVER));
        // A task's phases are compared one task with another, for which an estimate will not do.
        let is_phase = !self.tasks.is_empty()
            && tally.calls.get() <= 16 * self.tasks_begun.max(64)
            && self.top().flags.any(Flags::MARKER | Flags::TIMED);
        let node = &mut self.nodes[index];
        let local = &mut self.functions[function];
        let calls_since_last = node.cadence.gap + 1;
        self.weight = if node.cadence.is_sampled { calls_since_last } else { 1 };
        tally.fuel.set(local.fuel as u64);
        let mut usual = Flags::SCOPE.when(node.site.source.scope)
            | (Flags::COMPARED | Flags::TRACED.when(local.traces)).when(node.site.source.has_input);
        let mut flags = usual | Flags::TIMED | Flags::ATTENDED;
        if handed_over {
            node.tally.concurrent.set(1);
        }
        if local.among_first {
            local.among_first = local.shared.tickets.fetch_add(1, Relaxed) < FIRST_CALLS;
            flags |= Flags::FIRST_CALLS.when(local.among_first);
        }
        flags |= Flags::STREAMED.when(settings.call_log && self.collector.purpose != super::Purpose::Capture);
        flags |=
            Flags::MEASURED.when(flags.any(Flags::COMPARED) && (local.hash.matters || local.hash.latest.is_none()));

        let is_hot =
            !local.among_first && node.cadence.samples >= PROOF_OF_HEAT && node.site.source.origin != Origin::Tracked;
        let samples = is_hot
            && !is_phase
            && node.cadence.mean < WORTH_TIMING
            && !settings.time_every_call
            && clock::keep_coarse_time();
        let wants_each = flags.any(Flags::STREAMED) || node.site.source.shows || is_phase;
        let mut mean_gap = if samples || (is_hot && !wants_each) { node.cadence.mean_gap(samples) } else { 1.0 };
        usual |= Flags::TIMED.when(!samples);
        if !samples && mean_gap >= 2.0 && node.cadence.mean < Latencies::SHORT as f32 {
            local.stats.latency.expect_short_times();
        }

        if flags.any(Flags::MEASURED) && self.is_costly_to_compare(index) {
            // Costly hashing has to be measured, so only the calls that get attention are compared.
            let one_in = self.compare_one_in(index);
            mean_gap = mean_gap.min(one_in);
            usual = usual.without(Flags::COMPARED) | Flags::UNSEEN | Flags::SKIPPED;
            if !self.draw_comparison(function, one_in / mean_gap.floor(), calls_since_last) {
                flags = flags.without(Flags::COMPARED | Flags::MEASURED) | Flags::UNSEEN | Flags::SKIPPED;
            }
        }
        usual.into_word(&tally.usual);
        let hashing = if usual.any(Flags::COMPARED) { self.functions[function].hash.typical } else { 0 };
        tally.toll.set(clock::read_cost() + clock::ticks_in(hashing));
        let is_compared = usual.any(Flags::COMPARED) && mean_gap >= 2.0 && self.place_inside(tally, Flags::REPEAT) != 0;
        let can_be_plain = is_compared && tally.can_be_quick && (samples || clock::uses_counter());
        tally.plain_address.set(if can_be_plain { tally.address } else { NO_ADDRESS });
        let node = &mut self.nodes[index];
        let gap = if mean_gap >= 2.0 { self.random.below(2 * mean_gap as u32 - 1) } else { 0 };
        tally.countdown.set(gap.into());
        (node.cadence.gap, node.cadence.is_sampled) = (gap, samples);
        if samples && gap > 0 {
            node.tally.sampled.set(1);
        }
        if node.announces {
            flags |= self.announce(index);
        }
        let detailed = flags.any(Flags::FIRST_CALLS | Flags::STREAMED | Flags::LOGGED | Flags::MEASURED);
        if detailed || self.nodes[index].site.source.shows || self.functions[function].seen_weak {
            self.pause();
            self.want_details(function);
            self.details.are_logged = flags.any(Flags::LOGGED);
        }
        flags
    }

    /// Has a node's next call attended to.
    pub(super) fn hurry(&mut self, tally: TallyRef) {
        self.nodes[tally.node].cadence.gap -= tally.countdown.get() as u32;
        tally.countdown.set(0);
    }

    #[cold]
    fn announce(&mut self, index: usize) -> Flags {
        self.pause();
        let (depth, node) = (self.depth(), &mut self.nodes[index]);
        let number = places().paths[node.tally.path as usize].next_logged_call();
        node.announces = number <= LOGGED_CALLS;
        if number == LOGGED_CALLS + 1 {
            crate::log::fold(depth, self.collector.elapsed(), &node.site.declaration().plain_name());
        }
        Flags::LOGGED.when(node.announces)
    }

    pub(super) fn is_costly_to_compare(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        self.functions[node.tally.function].hash.typical > costly_hash(node.site)
    }

    pub(super) fn compare_one_in(&self, index: usize) -> f32 {
        let node = &self.nodes[index];
        let local = &self.functions[node.tally.function];
        // Until a call ends we assume that it is slow, unless it is just going ever deeper.
        let unknown = if local.stats.open_calls() < 16 { f32::INFINITY } else { MICROSECOND as f32 };
        let own_time = node.cadence.known_mean().or(local.cadence.known_mean()).unwrap_or(unknown);
        let inside_repeat = node.tally.caller.repeats[0] != 0 || node.tally.caller.lookalikes[0] != 0;
        let (head_start, floor) = match node.site.source.origin {
            // What lies inside a repeat is already known to be waste, so it gives way first.
            Origin::Instrumented if inside_repeat => (-20.0, 1e-4),
            Origin::Instrumented => (30.0, 1e-2),
            _ => (200.0, 1e-2),
        };
        let allowed = head_start * MILLISECOND as f32 + self.collector.elapsed() as f32 / 20.0;
        let over = self.collector.hashing.load(Relaxed) as f32 - allowed;
        let unit = self.collector.longest_hash.load(Relaxed).max(2 * MILLISECOND);
        one_in(local.hash.typical as f32 / own_time, over / unit as f32, floor)
    }

    pub(super) fn draw_comparison(&mut self, function: usize, one_in: f32, calls_since_last: u32) -> bool {
        let cost = &mut self.functions[function].hash;
        cost.skipped_in_a_row += u64::from(calls_since_last);
        let overdue = cost.skipped_in_a_row > cost.patience.max(64) && cost.typical < 10 * MILLISECOND;
        if overdue {
            cost.patience = cost.skipped_in_a_row * 3;
        }
        let compares = overdue || one_in <= 1.0 || (self.random.below(1 << 30) as f32) < (1 << 30) as f32 / one_in;
        if compares {
            cost.skipped_in_a_row = 0;
        }
        compares
    }

    /// Notes that comparing one call took `cost`, for `work` units of hashing.
    pub(super) fn paid_for_hashing(&mut self, function: usize, cost: Nanos, work: usize) {
        let local = &mut self.functions[function];
        // One slow reading can be an interruption. Two are not, and nor is much work.
        let plausible =
            if work == 0 { 0 } else { local.hash.latest.unwrap_or(cost).min(cost).max(cost.min(work as u64 / 2)) };
        local.hash.typical =
            if local.hash.latest.is_some() { (local.hash.typical * 3 + plausible) / 4 } else { plausible };
        local.hash.latest = Some(cost);
        local.hash.matters = work > 0 || local.hash.typical > 0;
        if plausible > costly_hash(local.shared.site) {
            self.collector.hashing.fetch_add(cost, Relaxed);
            self.collector.longest_hash.fetch_max(plausible, Relaxed);
        }
    }

    /// Learns from the time of a call that took the long way, and says how many calls it stands for.
    #[inline]
    pub(super) fn learn(&mut self, frame: &Frame, flags: Flags, took: Nanos) -> u64 {
        let cadence = &mut self.nodes[frame.tally.node].cadence;
        let by_chance = flags.any(Flags::TIMED) && !flags.any(Flags::ALONE);
        let weight = if by_chance { cadence.weigh(took, frame.weight) } else { 1 };
        cadence.observe(took);
        if cadence.doubted > 0 {
            self.hurry(frame.tally);
        }
        if !flags.any(Flags::NESTED) {
            self.judge(frame.tally.function, took, weight);
        }
        weight
    }

    /// Learns from the time of an outermost call of a function.
    #[inline]
    fn judge(&mut self, function: usize, took: Nanos, weight: u64) {
        let local = &mut self.functions[function];
        local.cadence.observe(took);
        let site = local.shared.site;
        if site.source.origin != Origin::Instrumented {
            return;
        }
        local.fuel = local.fuel.max(fuel(site, local.cadence.mean));
        local.trial = (local.trial.0 + weight, local.trial.1 + took * weight);
        if local.trial.0 >= TRIAL_CALLS {
            let (calls, time) = std::mem::take(&mut local.trial);
            if time < calls * TRIVIAL && !crate::settings().time_every_call && clock::keep_coarse_time() {
                local.shared.notes.lock().stepped_aside = true;
                site.step_aside();
            }
        }
    }
}

/// From here on, hashing counts against the budget.
fn costly_hash(site: &Site) -> Nanos {
    if site.source.origin == Origin::Instrumented { TRIVIAL } else { MICROSECOND }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_outlier_stands_for_itself_and_a_lasting_change_for_half_its_gap() {
        let weights = |samples: [(Nanos, u32); 3]| {
            let mut cadence = Cadence::default();
            samples.map(|(took, weight)| cadence.weigh(took, weight))
        };
        assert_eq!(weights([(MILLISECOND, 201), (10, 1), (10, 300)]), [1, 1, 300]);
        assert_eq!(weights([(MILLISECOND, 201), (MILLISECOND, 1), (MILLISECOND, 30)]), [1, 101, 30]);
    }

    #[test]
    fn within_the_budget_every_call_is_compared() {
        assert_eq!(one_in(1e6, -0.1, 0.01), 1.0);
    }

    #[test]
    fn the_function_whose_hashing_costs_most_gives_way_first() {
        assert!(one_in(1e6, 1.0, 0.01) > 1000.0);
        assert_eq!(one_in(0.5, 1.0, 0.01), 1.0);
        assert_eq!(one_in(0.005, 100.0, 0.01), 1.0);
    }
}
