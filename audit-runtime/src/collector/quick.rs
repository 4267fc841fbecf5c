//! The quick way, for a call that is like its node's last: one that is not due for attention, is not
//! inside another call of its function, and whose input is warm or is not tracked. Such a call gets no
//! frame, but a link in the `chain`.
//!
//! The commonest quick call is *plain*: a repeat, either untimed or timed by the CPU's counter. It takes
//! the same steps, inlined with its flags known, which leaves no test of them. A debug build inlines
//! less, as that is slow to compile.

use super::finish::Returned;
use super::frame::Flags;
use super::inputs::Outcome;
use super::lane::TallyRef;
use super::reading::{NOTABLE_WORK, Read, Reading};
use super::recorder::{Recorder, address};
use super::repeats::Input;
use super::since::Way;
use crate::arguments::Arguments;
use crate::clock::{self, Ticks};
use crate::recording::How;
use crate::site::Site;

const PLAIN_AT_START: Flags = Flags::COMPARED;
const PLAIN: Flags = Flags::COMPARED.with(Flags::REPEAT);
const PLAIN_TIMED: Flags = PLAIN.with(Flags::TIMED);

/// A call that can take the quick way, as far as that is known without its input.
#[derive(Clone, Copy)]
pub(crate) struct QuickCall(TallyRef);

impl QuickCall {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn read(self, instance: u64, arguments: &mut (impl Arguments + ?Sized)) -> Read {
        Reading::of(arguments, instance, self.fuel(), &self.0.last_parts, None)
    }

    /// The most work that one value may take.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fuel(self) -> usize {
        self.0.fuel.get() as usize
    }

    /// Whether its result brings nothing new.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn expects(self, returned: &Returned) -> bool {
        returned.outcome == self.0.quick.expected.get() && returned.work <= NOTABLE_WORK
    }
}

/// A plain call whose result is yet to be read.
pub(crate) struct Stopped {
    pub call: QuickCall,
    /// `None` if it is not timed.
    pub end: Option<Ticks>,
}

impl Recorder {
    /// Plans a quick call on `tally`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plan_quickly(&self, tally: TallyRef) -> Option<QuickCall> {
        let outer = self.chain.innermost;
        let may_displace = || outer.quick.shares_place.get() != 0 && !tally.runs.is_owned_by(outer.quick.serial.get());
        if tally.stats.open.get() != 0 || may_displace() {
            return None;
        }
        tally.countdown.set(tally.countdown.get().checked_sub(1)?);
        Some(QuickCall(tally))
    }

    /// Plans a quick call that is compared, if one was made from here lately.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plan_compared(&self, site: &'static Site) -> Option<QuickCall> {
        let address = address(self.chain.innermost.quick.place.get() as u32, site);
        self.plan_quickly(self.recent.find(address, |tally| tally.plain_address.get())?)
    }

    /// Opens a planned call if it is plain, and returns its serial.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn open_plain(&mut self, QuickCall(tally): QuickCall, read: Read) -> Option<u64> {
        let usual = Flags::from_word(&tally.usual);
        if read.is_odd() || usual.without(Flags::TIMED) != PLAIN_AT_START {
            return None;
        }
        let input = self.recognise_at_a_glance(tally, read.key ^ self.salt, PLAIN_AT_START)?;
        let serial = self.link(tally, input, read.changed);
        if usual.any(Flags::TIMED) {
            std::hint::cold_path();
            PLAIN_TIMED.into_word(&tally.quick.flags);
            self.take_toll(tally);
            tally.since.begin_timed(Way::Plain, clock::now_by_counter());
        } else {
            tally.since.begin_untimed(Way::Plain, clock::coarse());
        }
        Some(serial)
    }

    /// Opens a call of any flags if it can be a quick one, and returns its serial.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn enter_quickly(&mut self, site: &'static Site, instance: u64, arguments: &mut dyn Arguments) -> Option<u64> {
        let tally = self.known_tally(self.chain.innermost.quick.place.get() as u32, site)?;
        let call = if tally.can_be_quick { self.plan_quickly(tally) } else { None }?;
        let flags = Flags::from_word(&call.0.usual);
        Some(if flags.any(Flags::COMPARED) {
            self.open_quickly(call, flags, call.read(instance, arguments))
        } else {
            self.open_input(call.0, Input::none(flags), 0)
        })
    }

    /// Opens a planned call that is not plain.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn open_other(&mut self, call: QuickCall, read: Read) -> u64 {
        match Flags::from_word(&call.0.usual) {
            PLAIN_AT_START if !read.is_odd() => self.open_by_key(call.0, PLAIN_AT_START, read.key, read.changed),
            flags => self.open_quickly(call, flags, read),
        }
    }

    /// Opens a planned call, with a frame if its input asks for that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open_quickly(&mut self, QuickCall(tally): QuickCall, flags: Flags, read: Read) -> u64 {
        let (flags, key) = self.notice(tally, flags, read);
        self.open_by_key(tally, flags, key, read.changed)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open_by_key(&mut self, tally: TallyRef, flags: Flags, key: u64, changed: u64) -> u64 {
        match self.recognise(tally, key ^ self.salt, flags) {
            Some(input) if input.flags == Flags::UNSEEN => {
                self.open_input(tally, Input { flags: Flags::UNSEEN, ..input }, changed)
            }
            Some(input) => self.open_input(tally, input, changed),
            None => self.open_with_frame(tally, flags, key, changed),
        }
    }

    #[inline(never)]
    fn open_with_frame(&mut self, tally: TallyRef, flags: Flags, key: u64, changed: u64) -> u64 {
        self.with_frames(|recorder| recorder.open(tally, flags, key, changed))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open_input(&mut self, tally: TallyRef, input: Input, changed: u64) -> u64 {
        let serial = self.link(tally, input, changed);
        let way = |is_plain| if is_plain { Way::Plain } else { Way::Quick };
        if input.flags.any(Flags::TIMED) {
            self.take_toll(tally);
            tally.since.begin_timed(way(input.flags == PLAIN_TIMED && clock::uses_counter()), clock::now());
        } else {
            tally.since.begin_untimed(way(input.flags == PLAIN), clock::coarse());
        }
        serial
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn link(&mut self, tally: TallyRef, Input { key, expected, flags }: Input, changed: u64) -> u64 {
        let (quick, outer, serial) = (&tally.quick, self.chain.innermost, self.serial + 1);
        self.serial = serial;
        self.chain.push(tally);
        quick.serial.set(serial);
        quick.place.set(tally.inside[flags.alike_index()].get());
        flags.into_word(&quick.flags);
        quick.expected.set(expected);
        quick.key.set(key);
        tally.count_start(outer.quick.serial.get(), changed);
        serial
    }

    /// Takes our own steps for a timed call off its callers' time.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_toll(&mut self, tally: TallyRef) {
        self.stolen += tally.toll.get();
        tally.quick.stolen.set(self.stolen);
    }

    /// Stops the innermost call, if it is `serial` and plain, and has not been slow.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn stop_plain(&self, serial: u64) -> Option<Stopped> {
        let call = QuickCall(self.chain.innermost);
        if call.0.quick.serial.get() != serial {
            return None;
        }
        if call.0.since.is_plain_and_recent() {
            return Some(Stopped { call, end: None });
        }
        std::hint::cold_path();
        let end = call.0.since.is_plain_and_timed().then(clock::now_by_counter)?;
        clock::is_brief(call.0.since.ticks(), end).then_some(Stopped { call, end: Some(end) })
    }

    /// Ends that call, which returned what was expected.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close_plain(&mut self, QuickCall(tally): QuickCall) {
        self.unlink(tally, PLAIN);
    }

    /// The same if it was timed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close_timed(&mut self, QuickCall(tally): QuickCall, end: Ticks) {
        self.close_usual(tally, PLAIN_TIMED, end);
    }

    /// Ends the innermost call if it is `serial` and has just these flags, which ask for no more than a count.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close_uncompared(&mut self, serial: u64, flags: Flags) -> bool {
        let tally = self.chain.innermost;
        let is_such = tally.quick.serial.get() == serial
            && Flags::from_word(&tally.quick.flags) == flags
            && clock::is_recent(tally.since.coarse());
        if is_such {
            self.unlink(tally, flags);
        }
        is_such
    }

    /// Reads the clock for the end of `serial`, if that is the innermost call and is timed. It is
    /// the first thing that such a call does, with a frame or without, lest our steps count as its time.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn stop_innermost(&self, serial: u64) -> Option<Ticks> {
        let tally = self.chain.innermost;
        let quick = &tally.quick;
        (quick.serial.get() == serial && Flags::from_word(&quick.flags).any(Flags::TIMED)).then(clock::now)
    }

    /// The tally of `serial`, if that is the innermost call, with a frame or without.
    #[inline]
    pub(super) fn innermost_tally(&self, serial: u64) -> Option<TallyRef> {
        match self.chain.is_empty() {
            true => (self.top().serial == serial).then(|| self.top().tally),
            false => (self.chain.innermost.quick.serial.get() == serial).then_some(self.chain.innermost),
        }
    }

    /// If `serial` is the innermost call and has none of the unusual flags: the most work that its
    /// result may take, if that is wanted.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn usual_fuel(&self, serial: u64) -> Option<Option<usize>> {
        let tally = self.chain.innermost;
        let flags = Flags::from_word(&tally.quick.flags);
        (tally.quick.serial.get() == serial && !flags.any(Flags::UNUSUAL)).then(|| flags.fuel(tally))
    }

    /// Whether the innermost call has a frame.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_in_frame(&self) -> bool {
        self.chain.is_empty()
    }

    /// Ends the innermost call, a quick one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close_quickly(&mut self, end: Ticks, returned: &Returned) {
        let tally = self.chain.innermost;
        let flags = Flags::from_word(&tally.quick.flags);
        let is_brief = flags.was_brief(tally.since.start(flags), end);
        if is_brief && self.brings_no_news(tally, flags, tally.quick.expected.get(), returned) {
            self.close_usual(tally, flags.after(returned.outcome), end);
        } else {
            self.close_with_frame(end, returned.outcome, returned.how, returned.work);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn close_usual(&mut self, tally: TallyRef, flags: Flags, end: Ticks) {
        let start = (tally.since.ticks(), tally.quick.stolen.get());
        self.unlink(tally, flags);
        self.count_usual(tally, flags, tally.quick.key.get(), start, end);
    }

    /// Ends the innermost call, a quick one that has brought a surprise.
    #[cold]
    fn close_with_frame(&mut self, end: Ticks, outcome: Outcome, how: Option<How>, work: usize) {
        self.with_frames(|recorder| {
            recorder.finish_innermost(end, Returned { outcome, how, work, ..Returned::NOTHING })
        });
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn unlink(&mut self, tally: TallyRef, flags: Flags) {
        self.chain.pop(tally);
        tally.count_end(flags);
    }
}
