//! The start of a call that gets a frame: it is planned, its arguments are read, and it is opened.

use super::frame::{Extra, Flags, Frame, Position};
use super::lane::{Stats, TallyRef};
use super::places::places;
use super::reading::{NOTABLE_WORK, Read, Reading};
use super::recorder::Recorder;
use super::repeats::{Input, salt};
use super::since::Way;
use crate::arguments::Arguments;
use crate::clock;
use crate::site::Site;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const MAX_SHOWN_INPUTS: usize = 256;

impl Recorder {
    /// Opens a call of `site` and returns its serial, or 0 if memory has run out and it is only
    /// counted. `instance` tells a generic function's apart.
    #[inline]
    pub fn enter(&mut self, site: &'static Site, instance: u64, arguments: &mut dyn Arguments) -> u64 {
        self.enter_without(Flags::NONE, site, instance, arguments)
    }

    /// The same for a call that has no input, though its function can have.
    pub fn enter_blank(&mut self, site: &'static Site, details: &mut dyn Arguments) -> u64 {
        self.enter_without(Flags::COMPARED | Flags::MEASURED, site, 0, details)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enter_without(
        &mut self,
        unwanted: Flags,
        site: &'static Site,
        instance: u64,
        arguments: &mut dyn Arguments,
    ) -> u64 {
        let Some((tally, flags)) = self.plan(site) else { return 0 };
        let details = Some(&mut *self.details).filter(|details| details.are_wanted);
        let read = match flags.any(Flags::SKIPPED) {
            true => Read::default(),
            false => Reading::of(arguments, instance, tally.fuel.get() as usize, &tally.last_parts, details),
        };
        self.open_read(tally, flags.without(unwanted), read)
    }

    /// The tally and the flags for a call of `site`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn plan(&mut self, site: &'static Site) -> Option<(TallyRef, Flags)> {
        let tally = self.known_tally(self.position().place, site).or_else(|| self.first_tally(site))?;
        if tally.countdown.get() == 0 {
            return Some((tally, self.attend(tally)));
        }
        tally.countdown.set(tally.countdown.get() - 1);
        Some((tally, Flags::from_word(&tally.usual)))
    }

    #[inline(never)]
    fn first_tally(&mut self, site: &'static Site) -> Option<TallyRef> {
        if site.id() == 0 && self.off_the_clock(|_| site.is_left_out()) {
            return None;
        }
        let tally = self.tally(self.position().place, site);
        if tally.is_none() {
            self.off_the_clock(|recorder| recorder.collector.function(site).untraced.fetch_add(1, Relaxed));
        }
        tally
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn open_read(&mut self, tally: TallyRef, flags: Flags, mut read: Read) -> u64 {
        if flags.any(Flags::MEASURED) {
            self.measure_arguments(tally, read.work);
        }
        if flags.any(Flags::COMPARED) && tally.first_parts.get().is_none() {
            let parts = read.parts;
            tally.first_parts.get_or_init(move || tally.last_parts.first(parts));
            read.changed = 0;
        }
        let (flags, key) = self.notice(tally, flags, read);
        self.open(tally, flags, key, if flags.any(Flags::COMPARED) { read.changed } else { 0 })
    }

    #[inline(never)]
    pub(super) fn open(&mut self, tally: TallyRef, flags: Flags, key: u64, changed: u64) -> u64 {
        let (owner, scope) = (self.top().owner(), self.position().scope);
        self.keep_displaced_run(tally);
        tally.count_start(owner, changed);
        let key = key ^ salt(scope);
        let input = match flags.any(Flags::COMPARED) {
            true => self.recognise(tally, key, flags).unwrap_or_else(|| self.classify(tally, key, flags)),
            false => Input::none(flags),
        };
        self.push(tally, scope, input)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn push(&mut self, tally: TallyRef, scope: u32, Input { key, expected, flags }: Input) -> u64 {
        let (open, place) = (tally.stats.open.get(), tally.inside[flags.alike_index()].get() as u32);
        tally.stats.open.set(open + flags.open_amount());
        let is_usual = place != 0 && !flags.any(Flags::UNUSUAL);
        let is_timed = is_usual && flags.any(Flags::TIMED);
        if is_timed {
            self.stolen += tally.toll.get();
        }
        let start = if is_timed { clock::now() } else { clock::coarse() };
        if open == 0 && is_timed {
            tally.since.begin_timed(Way::Framed, start);
        } else if open == 0 {
            tally.since.begin_untimed(Way::Framed, start);
        }
        let (serial, flags) = (self.serial + 1, flags | nesting(open, flags));
        let (displaced, position, stolen) = (self.displaced.len() as u32, Position { place, scope }, self.stolen);
        self.serial = serial;
        self.push_frame(Frame { serial, key, start, stolen, position, tally, displaced, expected, flags, weight: 1 });
        if is_usual { serial } else { self.open_unusual() }
    }

    /// Takes the steps since the innermost call was opened off its time, if it is a sample that stands
    /// for others. They are slow then, as they are seldom taken.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn start_sample_now(&mut self) {
        let top = self.top();
        if top.weight > 1 {
            let before = top.start;
            self.stolen += clock::now().saturating_sub(before);
        }
    }

    /// The flags and the key for an input.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn notice(&mut self, tally: TallyRef, flags: Flags, read: Read) -> (Flags, u64) {
        if read.work > NOTABLE_WORK || (read.weak && !self.functions[tally.function].seen_weak) {
            self.notice_surprise(tally, flags, read.weak, read.work);
        }
        // An input that is compared weakly is never the same as one that is not.
        (flags | Flags::WEAK.when(read.weak), if read.weak { !read.key } else { read.key })
    }

    /// After an input that is the first weak one, or larger than was paid for, the next call gets attention.
    #[inline(never)]
    fn notice_surprise(&mut self, tally: TallyRef, flags: Flags, weak: bool, work: usize) {
        let newly_weak = weak && !std::mem::replace(&mut self.functions[tally.function].seen_weak, true);
        let unpaid = work > NOTABLE_WORK && !flags.any(Flags::MEASURED);
        if unpaid {
            self.paid_for_hashing(tally.function, work as u64, work);
        }
        if newly_weak || unpaid {
            self.hurry(tally);
        }
    }

    /// The place inside a call with these flags.
    pub(super) fn place_inside(&self, tally: TallyRef, flags: Flags) -> u32 {
        let inside = &tally.inside[flags.alike_index()];
        if inside.get() == 0 {
            let class = flags.class().filter(|&class| self.functions[tally.function].may_cause[class as usize]);
            inside.set(crate::os::keeping_errno(|| places().inside(tally.caller, tally.path, class)).into());
        }
        inside.get() as u32
    }

    /// The rest of opening the innermost call, where there is any.
    #[inline(never)]
    fn open_unusual(&mut self) -> u64 {
        let mut frame = *self.top();
        let tally = frame.tally;
        frame.position.place = self.place_inside(tally, frame.flags);
        if frame.flags.any(Flags::SCOPE) {
            static SCOPES: AtomicU32 = AtomicU32::new(1);
            frame.position.scope = SCOPES.fetch_add(1, Relaxed).max(1);
            self.collector.open_scopes.lock().insert(frame.position.scope);
        }
        if std::mem::take(&mut self.details.are_wanted) {
            crate::os::keeping_errno(|| self.open_in_detail(&mut frame));
        }
        let depth = self.depth();
        let top = &mut self.frames[depth];
        (top.position, top.flags) = (frame.position, frame.flags);
        if frame.flags.any(Flags::ATTENDED) {
            top.weight = self.weight;
        }
        if frame.flags.any(Flags::TIMED) {
            top.start = clock::now();
            self.stolen += clock::read_cost() + self.paused.take().map_or(0, |paused| top.start.saturating_sub(paused));
            top.stolen = self.stolen;
            if !frame.flags.any(Flags::NESTED) {
                tally.since.begin_timed(Way::Framed, top.start);
            }
        }
        frame.serial
    }

    #[inline(never)]
    fn measure_arguments(&mut self, tally: TallyRef, work: usize) {
        let cost = self.paused.map_or(0, |paused| clock::between(paused + clock::read_cost(), clock::now()));
        let hash = &mut self.functions[tally.function].hash;
        hash.arguments = (cost, work);
        let key_time = &tally.stats.key_time;
        key_time.set(if work == 0 {
            0
        } else if key_time.get() == 0 {
            cost
        } else {
            cost.min(key_time.get() + key_time.get() / 8)
        });
    }

    fn open_in_detail(&mut self, frame: &mut Frame) {
        self.note_parts(frame.tally.function);
        let shown = self.details.shown.text();
        if !shown.is_empty() && frame.flags.any(Flags::REPEAT) {
            let notes = &mut *self.functions[frame.tally.function].shared.notes.lock();
            if notes.shown.len() < MAX_SHOWN_INPUTS
                && !notes.shown.contains_key(&frame.key)
                && notes.charge.try_add(shown.len() + 64)
            {
                notes.shown.insert(frame.key, shown.to_owned());
            }
        }
        if frame.flags.any(Flags::FIRST_CALLS | Flags::STREAMED | Flags::LOGGED) {
            let began = self.collector.elapsed();
            frame.flags |= Flags::EXTRA;
            self.extras.push(Extra {
                serial: frame.serial,
                began,
                waited: 0,
                dims: self.details.dims,
                key_size: self.details.size,
            });
            if frame.flags.any(Flags::LOGGED) {
                let name = self.nodes[frame.tally.node].site.declaration().plain_name();
                crate::log::start(self.depth() - 1, began, &name, shown);
            }
        }
    }

    /// Opens a frame that only holds a position, for the calls of a context or a task.
    pub fn open_marker(
        &mut self,
        position: Position,
        task: Option<std::sync::Arc<super::OpenTask>>,
        flags: Flags,
    ) -> u64 {
        self.serial += 1;
        // The calls in a task are still its caller's direct calls, and so can be a loop.
        let (key, displaced) = match flags.any(Flags::HANDED_OVER) {
            true => (self.serial, self.displaced.len() as u32),
            false => (self.top().owner(), self.top().displaced),
        };
        self.tasks.extend(task.map(|task| (self.serial, task)));
        let flags = flags | Flags::MARKER;
        self.push_frame(Frame { serial: self.serial, key, position, displaced, flags, ..self.frames[0] });
        self.serial
    }

    /// Says something about the innermost open call.
    pub fn mark(&mut self, flags: Flags) {
        let Some(frame) = self.current_call() else { return };
        frame.flags = frame.flags.without(Flags::CACHE_HIT | Flags::CACHE_MISS) | flags;
        if flags.any(Flags::CACHE_HIT) {
            // It is no repeat after all, so it hides nothing that it goes on to call.
            frame.position.place = frame.tally.inside[0].get() as u32;
        }
    }
}

/// Whether a call lies inside others of its function, given that function's `open` word.
#[cfg_attr(not(debug_assertions), inline(always))]
fn nesting(open: u64, flags: Flags) -> Flags {
    if open == 0 {
        return Flags::NONE;
    }
    let repeats = open >> Stats::OPEN_REPEAT << (64 - (Stats::OPEN_LOOKALIKE - Stats::OPEN_REPEAT)) != 0;
    let alike = repeats || (open >> Stats::OPEN_LOOKALIKE != 0 && !flags.any(Flags::REPEAT));
    Flags::NESTED | Flags::NESTED_ALIKE.when(alike || flags.any(Flags::UNSEEN))
}
