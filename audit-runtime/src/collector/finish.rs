//! The end of a call: its clock stops, its result is read, and it leaves the stack.

use super::frame::{Extra, Flags, Frame};
use super::inputs::Outcome;
use super::lane::TallyRef;
use super::reading::NOTABLE_WORK;
use super::recorder::Recorder;
use crate::clock::{self, MILLISECOND, Nanos, Ticks};
use crate::fingerprint::outcome::AnyErrorKind;
use crate::recording::{Footprint, How};

/// The live log shows a call this slow even when its path is folded.
pub(super) const SLOW_TO_LOG: Nanos = 100 * MILLISECOND;

/// What a call gave back.
#[derive(Clone, Copy)]
pub(crate) struct Returned {
    pub outcome: Outcome,
    /// `None` for a call that returns nothing.
    pub how: Option<How>,
    pub work: usize,
    pub size: Footprint,
    pub type_name: &'static str,
}

impl Returned {
    pub const NOTHING: Self = Self {
        outcome: Outcome::UNCOMPARED,
        how: None,
        work: 0,
        size: Footprint { bytes: 0, blocks: 0 },
        type_name: "",
    };
    pub const ERROR: Self = Self { outcome: Outcome::ERROR, ..Self::NOTHING };
    pub const UNREAD: Self = Self { how: Some(How::Unread), ..Self::NOTHING };
}

/// A call whose clock has stopped, and what is known of its end.
pub(crate) struct Ending {
    pub(super) index: usize,
    end: Ticks,
    pub returned: Returned,
    pub cancelled: bool,
    pub(super) timed_out_silently: bool,
    /// For a call that was timed elsewhere.
    pub took: Option<Nanos>,
}

impl Ending {
    fn new(index: usize, end: Ticks, returned: Returned) -> Self {
        Self { index, end, returned, cancelled: false, timed_out_silently: false, took: None }
    }
}

impl Flags {
    /// The most work that the call's result may take, if that is wanted.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn fuel(self, tally: TallyRef) -> Option<usize> {
        self.any(Self::COMPARED).then(|| tally.fuel.get() as usize)
    }

    /// Whether a call's time needs no special care. `start` is on the call's own clock.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn was_brief(self, start: u64, end: Ticks) -> bool {
        if self.any(Self::TIMED) { clock::is_brief(start, end) } else { clock::is_recent(start) }
    }

    /// A cache would not keep a failure or a weak input, and would have spared the calls inside a
    /// repeat. So those stay out of the trace.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn after(self, outcome: Outcome) -> Self {
        self.without(Self::TRACED.when(!outcome.is_success() || self.any(Self::WEAK | Self::NESTED_ALIKE)))
    }
}

impl Recorder {
    /// Ends a call that has a frame, and says whether it was open on this thread. `read` is given the
    /// most work that the result may take, if the result is wanted.
    pub fn exit(&mut self, serial: u64, end: Option<Ticks>, read: &dyn Fn(Option<usize>) -> Returned) -> bool {
        let Some(ending) = self.stop_at(serial, end) else { return false };
        let Frame { tally, flags, .. } = self.frames[ending.index];
        self.finish(Ending { returned: read(flags.fuel(tally)), ..ending });
        true
    }

    /// Ends the innermost call, which has a frame and none of the unusual flags.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn exit_innermost(&mut self, end: Ticks, returned: &Returned) {
        let Frame { tally, flags, key, expected, start, stolen, displaced, .. } = *self.top();
        if !(flags.was_brief(start, end) && self.brings_no_news(tally, flags, expected, returned)) {
            return self.finish_innermost(end, *returned);
        }
        // `remove_frame` would add 3 ns.
        self.frames.pop();
        tally.stats.open.sub(flags.open_amount());
        self.end_runs(displaced, |_, _, _| ());
        tally.count_end(flags);
        self.count_usual(tally, flags.after(returned.outcome), key, (start, stolen), end);
    }

    /// Whether a result is the expected one, or says nothing that is not known.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn brings_no_news(&self, tally: TallyRef, flags: Flags, expected: Outcome, returned: &Returned) -> bool {
        returned.work <= NOTABLE_WORK
            && match returned.outcome {
                outcome if outcome == expected => true,
                Outcome::ERROR => !flags.any(Flags::COMPARED),
                outcome if outcome.is_value() && expected.is_value() => {
                    self.functions[tally.function].differs[usize::from(flags.any(Flags::WEAK))]
                }
                _ => false,
            }
    }

    /// [`Recorder::exit`] for a call whose error is yet to be counted.
    pub fn exit_with_error(&mut self, serial: u64, end: Option<Ticks>, kind: &dyn AnyErrorKind) -> bool {
        let Some(ending) = self.stop_at(serial, end) else { return false };
        self.count_error(ending.index, kind);
        self.finish(Ending { returned: Returned::ERROR, ..ending });
        true
    }

    /// Stops the clock of an open call, if it is this thread's. It need not be the innermost, as
    /// a section's guard can be dropped in any order.
    #[inline]
    pub fn stop(&self, serial: u64) -> Option<Ending> {
        self.stop_at(serial, None)
    }

    /// The same, where the clock may have been read already.
    #[inline]
    fn stop_at(&self, serial: u64, end: Option<Ticks>) -> Option<Ending> {
        let index = self.index_of(serial)?;
        let end = end.or_else(|| self.frames[index].flags.any(Flags::TIMED).then(clock::now));
        Some(Ending::new(index, end.unwrap_or(0), Returned::NOTHING))
    }

    #[inline]
    pub(super) fn index_of(&self, serial: u64) -> Option<usize> {
        self.frames.iter().rposition(|frame| frame.serial == serial)
    }

    /// Ends a call as of an earlier time.
    pub fn finish_as_of(&mut self, serial: u64, end: Ticks) -> bool {
        let Some(mut ending) = self.stop(serial) else { return false };
        ending.took = self.busy_time(&self.frames[ending.index], end);
        self.finish(ending);
        true
    }

    /// Counts the time and the input of a call that was brief and brought nothing new.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn count_usual(
        &mut self,
        tally: TallyRef,
        flags: Flags,
        key: u64,
        (start, stolen): (Ticks, Ticks),
        end: Ticks,
    ) {
        let mut time = None;
        if flags.any(Flags::TIMED) {
            let took = clock::briefly_between(self.busy_since(start, stolen), end);
            self.stolen += clock::read_cost();
            self.count_time(tally, flags, took, 1, 0);
            time = Some(took);
        }
        if flags.any(Flags::TRACED) {
            self.trace(tally, key, time);
        }
    }

    pub(super) fn finish_innermost(&mut self, end: Ticks, returned: Returned) {
        self.finish(Ending::new(self.depth(), end, returned));
    }

    /// Ends any call.
    #[inline(never)]
    pub fn finish(&mut self, mut ending: Ending) {
        let frame = self.remove_frame(ending.index);
        if frame.flags.any(Flags::MARKER) {
            return self.tasks.retain(|(serial, _)| *serial != frame.serial);
        }
        if frame.flags.any(Flags::TIMED_OUT) {
            frame.tally.stats.timeouts.add(1);
            self.task().inspect(|task| task.add_timeout());
            // Whatever it returned, it has failed, and the next call with this input is a retry.
            ending.timed_out_silently = ending.returned.outcome.is_success();
            ending.returned.outcome = if ending.timed_out_silently { Outcome::BROKEN } else { ending.returned.outcome };
        }
        let function = frame.tally.function;
        if frame.flags.any(Flags::MEASURED) {
            let (arguments, work) = std::mem::take(&mut self.functions[function].hash.arguments);
            let result = if ending.returned.work > 0 {
                clock::between(ending.end + clock::read_cost(), clock::now())
            } else {
                0
            };
            self.paid_for_hashing(function, arguments + result, work + ending.returned.work);
        } else if ending.returned.work > NOTABLE_WORK {
            self.paid_for_hashing(function, ending.returned.work as u64, ending.returned.work);
            self.hurry(frame.tally);
        } else {
            self.functions[function].hash.matters |= ending.returned.work > 0;
        }
        let busy = ending.took.or_else(|| self.busy_time(&frame, ending.end));
        let lengthy = Flags::COLD | Flags::EXTRA | Flags::SCOPE | Flags::MEASURED;
        if frame.flags.any(lengthy) || busy.is_some_and(|busy| busy > SLOW_TO_LOG) {
            crate::os::keeping_errno(|| self.conclude(&frame, &ending, busy));
            if frame.flags.any(Flags::TIMED) && ending.took.is_none() {
                self.stolen += clock::now().saturating_sub(ending.end);
            }
        } else {
            self.conclude(&frame, &ending, busy);
        }
        if frame.flags.any(Flags::TIMED) {
            self.stolen += clock::read_cost();
        }
    }

    /// Takes a frame off the stack with its runs, from under others if need be.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn remove_frame(&mut self, index: usize) -> Frame {
        let frame = self.frames[index];
        if index == self.depth() {
            self.frames.truncate(index)
        } else {
            _ = self.frames.remove(index)
        }
        if !frame.flags.any(Flags::MARKER) {
            frame.tally.stats.open.sub(frame.flags.open_amount());
        } else if !frame.flags.any(Flags::HANDED_OVER) {
            return frame;
        }
        if index == self.frames.len() {
            self.end_runs(frame.displaced, |_, _, _| ());
        } else {
            self.close_gap(&frame, index);
        }
        frame
    }

    /// Mends the frames from `index` on, which lay above `frame`.
    #[cold]
    fn close_gap(&mut self, frame: &Frame, index: usize) {
        let (first, above) = (frame.displaced as usize, &mut self.frames[index..]);
        let end = above
            .iter()
            .map(|inner| inner.displaced as usize)
            .find(|&start| start > first)
            .unwrap_or(first)
            .min(self.displaced.len());
        self.displaced.drain(first.min(end)..end);
        above.iter_mut().for_each(|inner| {
            inner.displaced = inner.displaced.saturating_sub(end.saturating_sub(first) as u32).max(frame.displaced)
        });
        // As in `s = section!("step")`, what seemed to be inside it was only its successor.
        let is_successor = |inner: &&mut Frame| {
            !(frame.flags | inner.flags).any(Flags::MARKER) && inner.tally.function == frame.tally.function
        };
        if let Some(next) = above.iter_mut().find(is_successor).filter(|_| !frame.flags.any(Flags::NESTED)) {
            next.flags = next.flags.without(Flags::NESTED);
        }
    }

    /// When a timed call would have begun, had the toolkit taken none of its time.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn busy_since(&self, start: Ticks, stolen: Ticks) -> Ticks {
        start.wrapping_add(self.stolen.wrapping_sub(stolen) + clock::read_cost())
    }

    /// The time that a call has run without the toolkit's own, if it is known.
    pub(super) fn busy_time(&self, frame: &Frame, end: Ticks) -> Option<Nanos> {
        if frame.flags.any(Flags::TIMED) {
            return Some(clock::between(self.busy_since(frame.start, frame.stolen), end));
        }
        let stolen = self.stolen.wrapping_sub(frame.stolen);
        let passed = clock::roughly_since(frame.start);
        (passed >= clock::SLOW)
            .then(|| passed.saturating_sub(clock::between(0, stolen)))
            .filter(|&busy| busy >= clock::SLOW)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn conclude(&mut self, frame: &Frame, ending: &Ending, busy: Option<Nanos>) {
        let flags =
            if frame.flags.any(Flags::COMPARED) { self.settle(frame, ending.returned.outcome) } else { frame.flags };
        frame.tally.count_end(flags);
        self.count_outcome(frame, flags, ending);
        if flags.any(Flags::SCOPE) {
            self.collector.open_scopes.lock().remove(&frame.position.scope);
        }
        let extra = self.take_extra(frame);
        if flags.after(ending.returned.outcome).any(Flags::TRACED) {
            self.trace(frame.tally, frame.key, busy.map(|busy| busy + extra.waited));
        }
        if let Some(busy) = busy {
            let took = busy + extra.waited;
            let weight = self.learn(frame, flags, took);
            self.count_time(frame.tally, flags, took, weight, extra.waited);
            if flags.any(Flags::EXTRA) || took > SLOW_TO_LOG {
                self.write_down(frame, flags, ending, extra, took);
            }
        }
    }

    #[inline]
    pub(super) fn take_extra(&mut self, frame: &Frame) -> Extra {
        let index =
            frame.flags.any(Flags::EXTRA).then(|| self.extras.iter().rposition(|extra| extra.serial == frame.serial));
        index.flatten().map(|index| self.extras.remove(index)).unwrap_or_default()
    }
}
