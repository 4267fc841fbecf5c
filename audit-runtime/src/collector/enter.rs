//! The start of a call: [`Recorder::begin`], then the arguments are read, then [`Recorder::open`].

use super::frame::{Extra, Flags, Frame, Position, Run};
use super::inputs::Outcome;
use super::lane::{Since, Stats, TallyRef};
use super::places::places;
use super::reading::Reading;
use super::recorder::{RECENT, Recorder, address};
use super::repeats::Input;
use crate::clock;
use crate::fingerprint::fold;
use crate::site::Site;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// An untimed call whose hashing took more work than this has its node looked at again.
pub(super) const NOTABLE_WORK: usize = 2048;
const MAX_SHOWN_INPUTS: usize = 256;

/// A call between its two steps.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    tally: TallyRef,
    flags: Flags,
}

impl Recorder {
    /// Opens a call of `site` and returns its serial, or 0 if memory has run out and it is only
    /// counted. `read` hands over the arguments; `instance` tells a generic function's apart.
    ///
    /// This is [`Recorder::begin`] and [`Recorder::open`] for the usual case: with the flags known,
    /// the same code loses all its tests of them.
    #[inline(always)]
    pub fn enter(&mut self, site: &'static Site, instance: u64, mut read: impl FnMut(&mut Reading)) -> u64 {
        let Some(tally) = self.usual_tally(site, Flags::COMPARED) else {
            return self.enter_slowly(site, instance, &mut read);
        };
        self.reading.start();
        (self.reading.fuel, self.reading.detailed) = (tally.fuel.get() as usize, false);
        read(&mut self.reading);
        let key = self.key(instance);
        if self.is_odd() { self.open_otherwise(tally, Flags::COMPARED, key) } else { self.open_compared(tally, key) }
    }

    /// The same for what has no input. `describe` runs if the call is logged.
    #[inline(always)]
    pub fn enter_block(&mut self, site: &'static Site, mut describe: impl FnMut(&mut Reading)) -> u64 {
        match self.usual_tally(site, Flags::NONE) {
            Some(tally) => self.open_as(tally, Flags::NONE, 0),
            None => self.begin(site).map_or(0, |plan| {
                if plan.flags.any(Flags::LOGGED) {
                    describe(&mut self.reading);
                }
                self.open(plan, 0)
            }),
        }
    }

    /// The tally for an untimed call with just these flags, if that is what this call is to be.
    #[inline(always)]
    fn usual_tally(&self, site: &'static Site, flags: Flags) -> Option<TallyRef> {
        let tally = self.recent[site.id() as usize % RECENT];
        let countdown = tally.countdown.get().checked_sub(1)?;
        (tally.address == address(self.top().position.place, site) && Flags::from_word(&tally.usual) == flags).then(
            || {
                tally.countdown.set(countdown);
                tally
            },
        )
    }

    #[inline(never)]
    fn enter_slowly(&mut self, site: &'static Site, instance: u64, read: &mut dyn FnMut(&mut Reading)) -> u64 {
        let Some(plan) = self.begin(site) else { return 0 };
        if !plan.flags.any(Flags::SKIPPED) {
            read(&mut self.reading);
        }
        self.open(plan, instance)
    }

    /// Plans a call of `site`, and readies `reading` for its arguments.
    #[inline]
    pub fn begin(&mut self, site: &'static Site) -> Option<Plan> {
        let (place, recent) = (self.top().position.place, site.id() as usize % RECENT);
        if self.recent[recent].address != address(place, site) {
            if site.id() == 0 && self.off_the_clock(|_| site.is_left_out()) {
                return None;
            }
            let Some(tally) = self.tally(place, site) else {
                self.off_the_clock(|recorder| recorder.collector.function(site).untraced.fetch_add(1, Relaxed));
                return None;
            };
            self.recent[recent] = tally;
        }
        let tally = self.recent[recent];
        self.reading.start();
        (self.reading.fuel, self.reading.detailed) = (tally.fuel.get() as usize, false);
        if tally.countdown.get() == 0 {
            return Some(Plan { tally, flags: self.attend(tally) });
        }
        tally.countdown.sub(1);
        Some(Plan { tally, flags: Flags::from_word(&tally.usual) })
    }

    /// Opens the planned call, with the input in `reading`, and returns its serial.
    #[inline]
    pub fn open(&mut self, plan: Plan, instance: u64) -> u64 {
        self.open_otherwise(plan.tally, plan.flags, self.key(instance))
    }

    #[inline(always)]
    fn key(&self, instance: u64) -> u64 {
        self.reading.parts().iter().fold(instance, |key, part| fold(key ^ part))
    }

    #[inline(always)]
    fn is_odd(&self) -> bool {
        self.reading.weak || self.reading.work > NOTABLE_WORK
    }

    #[inline(never)]
    fn open_compared(&mut self, tally: TallyRef, key: u64) -> u64 {
        self.open_as(tally, Flags::COMPARED, key)
    }

    #[inline(never)]
    fn open_otherwise(&mut self, tally: TallyRef, mut flags: Flags, mut key: u64) -> u64 {
        if flags.any(Flags::MEASURED) {
            self.measure_arguments(tally);
        }
        if self.is_odd() {
            flags = self.notice(tally, flags);
            // An input that is compared weakly is never the same as one that is not.
            key = if flags.any(Flags::WEAK) { fold(!key) } else { key };
        }
        if self.reading.blank {
            flags = flags.without(Flags::COMPARED | Flags::MEASURED);
        }
        self.open_as(tally, flags, key)
    }

    #[inline(always)]
    fn open_as(&mut self, tally: TallyRef, flags: Flags, mut key: u64) -> u64 {
        let (Frame { position: Position { scope, .. }, runs, .. }, stats) = (*self.top(), &*tally.stats);
        let mut warm = None;
        if flags.any(Flags::COMPARED) {
            key = if scope == 0 { key } else { fold(key ^ fold(scope.into())) }.max(1);
            // SAFETY: `self` has the table, and changes it only in `open_cold`, where this is `None`.
            warm = (stats.untracked.get() == 0).then(|| unsafe { stats.warm.get_as_writer(key) }).flatten();
        }
        let follows_on = self.extend_run(tally, runs as usize);
        tally.calls.add(1);
        if !flags.any(Flags::COMPARED) {
            return self.push(tally, stats, scope, Input { key: 0, expected: Outcome::PENDING, flags });
        }
        if tally.all_vary.get() == 0 {
            self.watch_parts(tally, follows_on);
        }
        match warm {
            Some(entry) => self.push(tally, stats, scope, Input::of_warm(entry, key, flags)),
            None => self.open_cold(tally, key, flags),
        }
    }

    #[inline(never)]
    fn open_cold(&mut self, tally: TallyRef, key: u64, flags: Flags) -> u64 {
        let (stats, scope) = (&*tally.stats, self.position().scope);
        match self.classify(tally, key, flags) {
            input if input.flags == Flags::UNSEEN => {
                self.push(tally, stats, scope, Input { flags: Flags::UNSEEN, ..input })
            }
            input => self.push(tally, stats, scope, input),
        }
    }

    #[inline(always)]
    fn push(&mut self, tally: TallyRef, stats: &Stats, scope: u32, Input { key, expected, mut flags }: Input) -> u64 {
        let (open, place, start) = (stats.open.get(), tally.inside[flags.alike_index()].get() as u32, clock::coarse());
        stats.open.set(open + flags.open_amount());
        if open == 0 {
            tally.since.set(Since::pack(start, false));
        } else {
            flags |= nesting(open, flags);
        }
        self.serial += 1;
        let (serial, runs, position) = (self.serial, self.runs.len() as u32, Position { place, scope });
        self.frames.push(Frame {
            serial,
            key,
            start,
            stolen: self.stolen,
            position,
            tally,
            runs,
            expected,
            flags,
            weight: self.weight,
        });
        if place == 0 || flags.any(Flags::TIMED | Flags::SCOPE) {
            self.open_unusual();
        }
        serial
    }

    /// Counts a call in its parent's run of this node, and says whether the node's last call was
    /// in the same run.
    #[inline(always)]
    fn extend_run(&mut self, tally: TallyRef, parents_first: usize) -> bool {
        let mut index = tally.run.get() as usize;
        let is_open = self.runs.get(index).is_some_and(|run| run.tally == tally);
        if !is_open || index < parents_first {
            match (is_open || tally.runs_overlap.get() != 0).then(|| self.find_run(tally, parents_first)).flatten() {
                Some(found) => index = found,
                None => {
                    tally.run.set(self.runs.len() as u64);
                    tally.runs.first_or_second.add(1);
                    self.runs.push(Run { tally, calls: 1 });
                    return false;
                }
            }
        }
        let run = &mut self.runs[index];
        run.calls += 1;
        if run.calls <= 3 {
            (if run.calls == 2 { &tally.runs.first_or_second } else { &tally.runs.loops }).add(1);
        }
        tally.runs.longest.raise_to(run.calls);
        true
    }

    /// Under recursion or with futures, several runs of one node are open at a time.
    #[inline(never)]
    fn find_run(&self, tally: TallyRef, parents_first: usize) -> Option<usize> {
        tally.runs_overlap.set(1);
        let index = parents_first + self.runs.get(parents_first..)?.iter().position(|run| run.tally == tally)?;
        tally.run.set(index as u64);
        Some(index)
    }

    /// Notes which parts of the input have changed since the node's last call.
    #[inline(never)]
    fn watch_parts(&mut self, tally: TallyRef, follows_on: bool) {
        let (parts, last_parts) = (self.reading.parts(), &mut self.nodes[tally.node].last_parts);
        if last_parts.len() != parts.len() {
            *last_parts = parts.into();
            tally.first_parts.get_or_init(|| parts.into());
        }
        let mut changed = 0;
        for (bit, (&part, last)) in parts.iter().zip(last_parts).enumerate() {
            changed |= u64::from(part != std::mem::replace(last, part)) << bit;
        }
        let varied = if follows_on { &tally.varied_in_runs } else { &tally.varied_ever };
        varied.set(varied.get() | changed);
        tally.all_vary.set((tally.varied_in_runs.get() == (1 << parts.len()) - 1).into());
    }

    /// Has the next call looked at closely, if this one brought a surprise.
    #[inline]
    fn notice(&mut self, tally: TallyRef, flags: Flags) -> Flags {
        let (weak, work) = (self.reading.weak, self.reading.work);
        let newly_weak = weak && !std::mem::replace(&mut self.functions[tally.function].seen_weak, true);
        let unpaid = work > NOTABLE_WORK && !flags.any(Flags::MEASURED);
        if unpaid {
            self.paid_for_hashing(tally.function, work as u64, work);
        }
        if newly_weak || unpaid {
            self.hurry(tally);
        }
        flags | Flags::WEAK.when(weak)
    }

    /// The rest of opening the innermost call, where there is any.
    #[inline(never)]
    fn open_unusual(&mut self) {
        let mut frame = *self.top();
        let tally = frame.tally;
        if let Some(class) = frame.flags.class().filter(|_| frame.position.place == 0) {
            let class = Some(class).filter(|&class| self.functions[tally.function].may_cause[class as usize]);
            frame.position.place = crate::os::keeping_errno(|| places().inside(tally.caller, tally.path, class));
            tally.inside[frame.flags.alike_index()].set(frame.position.place.into());
        }
        if frame.flags.any(Flags::SCOPE) {
            static SCOPES: AtomicU32 = AtomicU32::new(1);
            frame.position.scope = SCOPES.fetch_add(1, Relaxed).max(1);
            self.collector.open_scopes.lock().insert(frame.position.scope);
        }
        if std::mem::take(&mut self.reading.detailed) {
            crate::os::keeping_errno(|| self.open_in_detail(&mut frame));
        }
        let depth = self.depth();
        let top = &mut self.frames[depth];
        (top.position, top.flags) = (frame.position, frame.flags);
        if frame.flags.any(Flags::TIMED) {
            top.start = clock::now();
            self.stolen += clock::read_cost() + self.paused.take().map_or(0, |paused| top.start.saturating_sub(paused));
            top.stolen = self.stolen;
            if !frame.flags.any(Flags::NESTED) {
                tally.since.set(Since::pack(top.start, true));
            }
        }
    }

    #[inline(never)]
    fn measure_arguments(&mut self, tally: TallyRef) {
        let cost = self.paused.map_or(0, |paused| clock::between(paused + clock::read_cost(), clock::now()));
        let hash = &mut self.functions[tally.function].hash;
        hash.arguments = (cost, self.reading.work);
        let key_time = &tally.stats.key_time;
        key_time.set(if self.reading.work == 0 {
            0
        } else if key_time.get() == 0 {
            cost
        } else {
            cost.min(key_time.get() + key_time.get() / 8)
        });
    }

    fn open_in_detail(&mut self, frame: &mut Frame) {
        self.note_parts(frame.tally.function);
        let shown = self.reading.shown.text();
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
                dims: self.reading.dims,
                key_size: self.reading.described.size,
            });
            if frame.flags.any(Flags::LOGGED) {
                let name = self.nodes[frame.tally.node].site.declaration().plain_name();
                crate::log::start(self.depth() - 1, began, &name, shown);
            }
        }
    }

    /// Reads the arguments of a call that will start later, when they are out of reach. `None`
    /// means that they are not worth their hashing.
    pub fn read_ahead(&mut self, site: &'static Site, read: impl FnOnce(&mut Reading)) -> Option<Reading> {
        let tally = self.tally(self.top().position.place, site)?;
        let (index, function) = (tally.node, tally.function);
        if self.is_costly_to_compare(index) && !self.draw_comparison(function, self.compare_one_in(index), 1) {
            return None;
        }
        self.off_the_clock(|recorder| {
            recorder.read_in_detail(function);
            recorder.reading.start();
            let start = clock::now();
            read(&mut recorder.reading);
            recorder.paid_for_hashing(function, clock::between(start, clock::now()), recorder.reading.work);
            recorder.note_parts(function);
            let reading = Reading { work: 0, ..recorder.reading.clone() };
            recorder.reading.detailed = false;
            Some(reading)
        })
    }

    /// Opens a call whose arguments were read ahead.
    pub fn open_read_ahead(&mut self, site: &'static Site, instance: u64, reading: Option<Reading>) -> Option<u64> {
        let mut plan = self.begin(site)?;
        let compared = Flags::COMPARED | Flags::MEASURED | Flags::UNSEEN | Flags::SKIPPED;
        plan.flags = plan.flags.without(compared)
            | if reading.is_some() { Flags::COMPARED } else { Flags::UNSEEN | Flags::SKIPPED }
                .when(site.source.has_input);
        if let Some(reading) = reading {
            self.reading = Reading { detailed: self.reading.detailed, ..reading };
        }
        Some(self.open(plan, instance))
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
        let runs = if flags.any(Flags::HANDED_OVER) { self.runs.len() as u32 } else { self.top().runs };
        self.tasks.extend(task.map(|task| (self.serial, task)));
        self.frames.push(Frame { serial: self.serial, position, runs, flags: flags | Flags::MARKER, ..self.frames[0] });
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
#[inline(always)]
fn nesting(open: u64, flags: Flags) -> Flags {
    if open == 0 {
        return Flags::NONE;
    }
    let repeats = open >> Stats::OPEN_REPEAT << (64 - (Stats::OPEN_LOOKALIKE - Stats::OPEN_REPEAT)) != 0;
    let alike = repeats || (open >> Stats::OPEN_LOOKALIKE != 0 && !flags.any(Flags::REPEAT));
    Flags::NESTED | Flags::NESTED_ALIKE.when(alike || flags.any(Flags::UNSEEN))
}
