//! The quick way, for a call that is like its node's last: one that is not due for attention, is not
//! inside another call of its function, and whose input is warm or is not tracked.
//!
//! Such a call gets no frame. What a frame would hold stays in its tally, and the tally goes on a
//! [`Chain`], above one that stands for the innermost frame. All else in the collector knows only
//! frames. So [`Recorder::catch_up`] makes frames of the open quick calls before any of that runs,
//! and [`Recorder::rebase`] comes after it.
//!
//! The commonest quick call is *plain*: an untimed repeat. It takes the same steps, inlined with its
//! flags known, which leaves no test of them. A debug build inlines less, as that is slow to compile.

use super::finish::Returned;
use super::frame::{Flags, Frame, Position};
use super::inputs::Outcome;
use super::lane::{Since, TallyRef};
use super::places::MAX_DEPTH;
use super::reading::{NOTABLE_WORK, Read, Reading};
use super::recorder::{Recorder, address};
use super::repeats::{Input, salt};
use crate::arguments::Arguments;
use crate::clock::{self, Ticks};
use crate::recording::How;
use crate::site::Site;
use crate::sync::Private;

/// A tally's open quick call.
#[derive(Default)]
pub(super) struct Quick {
    serial: Private,
    /// The place inside it.
    place: Private,
    flags: Private,
    expected: Private,
    key: Private,
    /// These two are set only if it is timed.
    start: Private,
    stolen: Private,
    /// Another open call can have the same place inside, so a run that starts here may displace one.
    pub shares_place: Private,
}

/// The tallies of the open quick calls.
pub(super) struct Chain {
    tallies: [TallyRef; 1 << u8::BITS],
    calls: u8,
}

// A call whose path is cut off is not quick, so the chain is no longer than a path.
const _: () = assert!(MAX_DEPTH < u8::MAX as u16);

impl Chain {
    pub fn new(base: TallyRef) -> Self {
        Self { tallies: [base; _], calls: 0 }
    }

    #[inline(always)]
    fn innermost(&self) -> TallyRef {
        self.tallies[usize::from(self.calls)]
    }

    #[inline(always)]
    fn push(&mut self, tally: TallyRef) {
        self.calls += 1;
        self.tallies[usize::from(self.calls)] = tally;
    }
}

impl Quick {
    #[inline(always)]
    fn expects(&self, returned: &Returned) -> bool {
        u64::from(returned.outcome.0) == self.expected.get() && returned.work <= NOTABLE_WORK
    }
}

const NOWHERE: u32 = u32::MAX - 1;
const PLAIN_AT_START: Flags = Flags::COMPARED;
const PLAIN: Flags = Flags::COMPARED.with(Flags::REPEAT);

/// A call that can take the quick way, as far as that is known without its input.
#[derive(Clone, Copy)]
pub(crate) struct QuickCall(TallyRef);

impl QuickCall {
    #[inline(always)]
    pub fn read(self, instance: u64, arguments: &mut (impl Arguments + ?Sized)) -> Read {
        Reading::of(arguments, instance, self.fuel(), &self.0.last_parts, None)
    }

    /// The most work that one value may take.
    #[inline(always)]
    pub fn fuel(self) -> usize {
        self.0.fuel.get() as usize
    }
}

impl Recorder {
    /// Plans a quick call of `site`, if `offered` is the address that it needs.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plan_quickly(&self, site: &'static Site, tally: TallyRef, offered: u64) -> Option<QuickCall> {
        let outer = self.chain.innermost();
        let may_displace = || outer.quick.shares_place.get() != 0 && !tally.runs.is_owned_by(outer.quick.serial.get());
        if offered != address(outer.quick.place.get() as u32, site) || tally.stats.open.get() != 0 || may_displace() {
            return None;
        }
        tally.countdown.set(tally.countdown.get().checked_sub(1)?);
        Some(QuickCall(tally))
    }

    /// Plans a quick call that is compared, if it is made from where the site's last one was.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plan_compared(&self, site: &'static Site) -> Option<QuickCall> {
        let tally = self.recent_tally(site);
        self.plan_quickly(site, tally, tally.compared_address.get())
    }

    /// Opens a planned call if it is plain, and returns its serial.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn open_plain(&mut self, QuickCall(tally): QuickCall, read: Read) -> Option<u64> {
        let input = if read.is_odd() || Flags::from_word(&tally.usual) != PLAIN_AT_START {
            None
        } else {
            self.recognise_at_a_glance(tally, read.key ^ self.salt, PLAIN_AT_START)
        }?;
        Some(self.link(tally, input, read.changed))
    }

    /// Opens a call of any flags if it can be a quick one, and returns its serial.
    #[inline(always)]
    pub fn enter_quickly(&mut self, site: &'static Site, instance: u64, arguments: &mut dyn Arguments) -> Option<u64> {
        let tally = self.known_tally(self.chain.innermost().quick.place.get() as u32, site)?;
        let call = self.plan_quickly(site, tally, tally.quick_address)?;
        let flags = Flags::from_word(&call.0.usual);
        Some(if flags.any(Flags::COMPARED) {
            self.open_quickly(call, flags, call.read(instance, arguments))
        } else {
            self.link(call.0, Input::none(flags), 0)
        })
    }

    /// Opens a planned call that is not plain.
    #[inline(always)]
    pub fn open_other(&mut self, call: QuickCall, read: Read) -> u64 {
        match Flags::from_word(&call.0.usual) {
            PLAIN_AT_START if !read.is_odd() => self.open_by_key(call.0, PLAIN_AT_START, read.key, read.changed),
            flags => self.open_quickly(call, flags, read),
        }
    }

    /// Opens a planned call, with a frame if its input asks for that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open_quickly(&mut self, QuickCall(tally): QuickCall, flags: Flags, read: Read) -> u64 {
        if !read.is_odd() {
            return self.open_by_key(tally, flags, read.key, read.changed);
        }
        let (flags, key) = self.notice(tally, flags, read);
        self.open_by_key(tally, flags, key, read.changed)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn open_by_key(&mut self, tally: TallyRef, flags: Flags, key: u64, changed: u64) -> u64 {
        match self.recognise(tally, key ^ self.salt, flags) {
            Some(input) if input.flags == Flags::UNSEEN => {
                self.link(tally, Input { flags: Flags::UNSEEN, ..input }, changed)
            }
            Some(input) => self.link(tally, input, changed),
            None => self.open_with_frame(tally, flags, key, changed),
        }
    }

    #[inline(never)]
    fn open_with_frame(&mut self, tally: TallyRef, flags: Flags, key: u64, changed: u64) -> u64 {
        self.with_frames(|recorder| recorder.open(tally, flags, key, changed))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn link(&mut self, tally: TallyRef, Input { key, expected, flags }: Input, changed: u64) -> u64 {
        let (quick, outer, serial) = (&tally.quick, self.chain.innermost(), self.serial + 1);
        self.serial = serial;
        self.chain.push(tally);
        quick.serial.set(serial);
        quick.place.set(tally.inside[flags.alike_index()].get());
        flags.into_word(&quick.flags);
        quick.expected.set(expected.0.into());
        quick.key.set(key);
        tally.count_start(outer.quick.serial.get(), changed);
        if flags.any(Flags::TIMED) {
            self.stolen += tally.toll.get();
            quick.stolen.set(self.stolen);
            let start = clock::now();
            quick.start.set(start);
            tally.since.set(Since::timed(start));
        } else {
            tally.since.set(if flags == PLAIN { clock::coarse() } else { Since::untimed(clock::coarse()) });
        }
        serial
    }

    /// The innermost call, if it is `serial` and plain, and has not been slow.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plain_call(&self, serial: u64) -> Option<QuickCall> {
        let tally = self.chain.innermost();
        (tally.quick.serial.get() == serial && clock::is_recent(tally.since.get())).then_some(QuickCall(tally))
    }

    /// Ends that call if it returned what was expected.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close_plain(&mut self, QuickCall(tally): QuickCall, returned: &Returned) -> bool {
        let is_expected = tally.quick.expects(returned);
        if is_expected {
            self.unlink(tally, PLAIN);
        }
        is_expected
    }

    /// Ends the innermost call if it is `serial`, and all there is to it is an input that is not tracked.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close_unseen(&mut self, serial: u64) -> bool {
        let tally = self.chain.innermost();
        let is_unseen = tally.quick.serial.get() == serial
            && Flags::from_word(&tally.quick.flags) == Flags::UNSEEN
            && clock::is_recent(Since::start(tally.since.get()));
        if is_unseen {
            self.unlink(tally, Flags::UNSEEN);
        }
        is_unseen
    }

    /// Reads the clock for the end of `serial`, if that is the innermost call and is timed. It is
    /// the first thing that such a call does, with a frame or without, lest our steps count as its time.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn stop_innermost(&self, serial: u64) -> Option<Ticks> {
        let tally = self.chain.innermost();
        let quick = &tally.quick;
        (quick.serial.get() == serial && Flags::from_word(&quick.flags).any(Flags::TIMED)).then(clock::now)
    }

    /// If `serial` is the innermost call and a quick one: the most work that its result may take,
    /// if that is wanted.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn quick_fuel(&self, serial: u64) -> Option<Option<usize>> {
        let tally = self.chain.innermost();
        (self.chain.calls > 0 && tally.quick.serial.get() == serial)
            .then(|| Flags::from_word(&tally.quick.flags).fuel(tally))
    }

    /// Ends the innermost call, a quick one.
    #[inline(always)]
    pub fn close_quickly(&mut self, end: Ticks, returned: &Returned) {
        let tally = self.chain.innermost();
        let (quick, flags) = (&tally.quick, Flags::from_word(&tally.quick.flags));
        match quick.expects(returned) {
            true if !flags.any(Flags::TIMED) && clock::is_recent(Since::start(tally.since.get())) => {
                self.unlink(tally, flags);
                self.count_usual(tally, flags, quick.key.get(), None);
            }
            true if flags.any(Flags::TIMED)
                && let Some(took) =
                    clock::briefly_between(self.busy_since(quick.start.get(), quick.stolen.get()), end) =>
            {
                self.unlink(tally, flags);
                self.count_usual(tally, flags, quick.key.get(), Some(took));
            }
            _ => self.close_with_frame(end, returned.outcome, returned.how, returned.work),
        }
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
        self.chain.calls -= 1;
        tally.count_end(flags);
    }

    fn with_frames<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.catch_up();
        let result = work(self);
        self.rebase();
        result
    }

    /// Gives each open quick call the frame that it would have had.
    #[inline(always)]
    pub fn catch_up(&mut self) {
        if self.chain.calls > 0 {
            (1..=usize::from(std::mem::take(&mut self.chain.calls)))
                .for_each(|index| self.make_frame(self.chain.tallies[index]));
        }
    }

    #[inline(never)]
    fn make_frame(&mut self, tally: TallyRef) {
        let quick = &tally.quick;
        let (flags, since) = (Flags::from_word(&quick.flags), tally.since.get());
        let (start, stolen) = match flags.any(Flags::TIMED) {
            true => (quick.start.get(), quick.stolen.get()),
            false => (Since::start(since), self.stolen),
        };
        tally.since.set(since | Since::FRAMED);
        tally.stats.open.add(flags.open_amount());
        self.frames.push(Frame {
            serial: quick.serial.get(),
            key: quick.key.get(),
            start,
            stolen,
            position: Position { place: quick.place.get() as u32, ..self.position() },
            tally,
            displaced: self.displaced.len() as u32,
            expected: Outcome(quick.expected.get() as u32),
            flags,
            weight: 1,
        });
    }

    /// Has the chain start from the frame that is now the innermost.
    #[inline]
    pub fn rebase(&mut self) {
        let (top, base) = (self.top(), &self.chain.tallies[0].quick);
        let is_marker = top.flags.any(Flags::MARKER);
        let shares_place = if is_marker { self.depth() > 0 } else { top.tally.quick.shares_place.get() != 0 };
        base.shares_place.set((shares_place || top.flags.any(Flags::NESTED)).into());
        base.serial.set(top.owner());
        Flags::TIMED.when(top.flags.any(Flags::TIMED)).into_word(&base.flags);
        // Only the long way hands a transient recorder back.
        base.place.set(if self.transient { NOWHERE } else { top.position.place }.into());
        self.salt = salt(top.position.scope);
    }
}
