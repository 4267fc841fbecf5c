//! The start of a call: [`Recorder::begin`], then the arguments are read, then [`Recorder::open`].

use super::frame::{Extra, Flags, Frame, Position, Run};
use super::inputs::Outcome;
use super::lane::{Since, Stats};
use super::places::places;
use super::reading::Reading;
use super::recorder::Recorder;
use crate::clock;
use crate::fingerprint::mix;
use crate::recording::Class;
use crate::site::Site;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// An untimed call whose hashing took more work than this has its node looked at again.
const NOTABLE_WORK: usize = 2048;
const MAX_SHOWN_INPUTS: usize = 256;

/// A call between its two steps.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    node: u32,
    flags: Flags,
    weight: u32,
}

impl Plan {
    /// Whether anything will look at the arguments.
    #[inline(always)]
    pub fn reads(self) -> bool {
        self.flags.any(Flags::COMPARED | Flags::TIMED) && !self.flags.any(Flags::SKIPPED)
    }

    pub fn is_logged(self) -> bool {
        self.flags.any(Flags::LOGGED)
    }
}

impl Recorder {
    /// Plans a call of `site`. `None` means that it is only counted, as memory has run out.
    #[inline]
    pub fn begin(&mut self, site: &'static Site) -> Option<Plan> {
        let Some(index) = self.node(self.top().position.place, site) else {
            self.count_untraced(site);
            return None;
        };
        let node = &mut self.nodes[index];
        let (flags, weight) = if node.cadence.countdown > 0 {
            node.cadence.countdown -= 1;
            self.reading.reset(self.functions[node.function as usize].fuel, false);
            (node.usual, 0)
        } else {
            self.attend(index)
        };
        Some(Plan { node: index as u32, flags, weight })
    }

    #[cold]
    fn count_untraced(&mut self, site: &'static Site) {
        self.off_the_clock(|recorder| recorder.collector.function(site).untraced.fetch_add(1, Relaxed));
    }

    /// Opens the planned call, with the input in `reading`, and returns its serial. `instance`
    /// tells a generic function's instances apart.
    #[inline(never)]
    pub fn open(&mut self, plan: Plan, instance: u64) -> u64 {
        if plan.flags.any(Flags::MEASURED) {
            self.measure_arguments(plan);
        }
        let index = plan.node as usize;
        let Frame { position: Position { scope, .. }, runs, .. } = *self.top();
        let follows_on = self.extend_run(index, runs as usize);
        let node = &self.nodes[index];
        node.tally.calls.add(1);
        self.serial += 1;
        let mut frame = Frame {
            serial: self.serial,
            key: 0,
            start: 0,
            stolen: 0,
            position: Position { place: node.inside[0], scope },
            node: plan.node,
            function: node.function,
            runs: self.runs.len() as u32,
            expected: Outcome::PENDING,
            flags: plan.flags,
            weight: plan.weight,
        };
        if frame.flags.any(Flags::COMPARED) {
            self.compare(&mut frame, instance, follows_on);
        }
        let open = &self.functions[frame.function as usize].stats.open;
        frame.flags |= nesting(open.get(), frame.flags);
        open.add(frame.flags.open_amount());
        if frame.flags.any(Flags::TIMED | Flags::SCOPE) {
            self.open_unusual(frame);
        } else {
            self.push(frame, clock::coarse());
        }
        self.serial
    }

    #[inline(always)]
    fn push(&mut self, mut frame: Frame, start: u64) {
        (frame.start, frame.stolen) = (start, self.stolen);
        if !frame.flags.any(Flags::NESTED) {
            self.nodes[frame.node as usize].tally.since.set(Since::pack(start, frame.flags.any(Flags::TIMED)));
        }
        self.frames.push(frame);
    }

    /// Counts a call in its parent's run of this node, and says whether the node's last call was
    /// in the same run.
    #[inline(always)]
    fn extend_run(&mut self, index: usize, parents_first: usize) -> bool {
        let node = &mut self.nodes[index];
        let latest = node.run as usize;
        let run = match self.runs.get_mut(latest) {
            Some(run) if run.node == index as u32 && latest >= parents_first => run,
            other => {
                node.runs_overlap |= other.is_some_and(|run| run.node == index as u32);
                let found = if node.runs_overlap { self.runs[parents_first..].iter().position(|run| run.node == index as u32) } else { None };
                let Some(offset) = found else {
                    node.run = self.runs.len() as u32;
                    self.runs.push(Run { node: index as u32, calls: 1 });
                    return false;
                };
                node.run = (parents_first + offset) as u32;
                &mut self.runs[parents_first + offset]
            }
        };
        run.calls += 1;
        match run.calls {
            4.. => node.tally.runs.past_third.add(1),
            3 => node.tally.runs.loops.add(1),
            _ => {}
        }
        node.tally.runs.longest.raise_to(run.calls);
        true
    }

    /// Works out the input's key, which of its parts changed, and whether it is a repeat.
    #[inline(always)]
    fn compare(&mut self, frame: &mut Frame, instance: u64, follows_on: bool) {
        let node = &mut self.nodes[frame.node as usize];
        let parts = self.reading.parts();
        if node.last_parts.len() != parts.len() || self.reading.blank {
            if self.reading.blank {
                return frame.flags = frame.flags.without(Flags::COMPARED | Flags::MEASURED);
            }
            node.last_parts = parts.into();
            node.tally.first_parts.get_or_init(|| parts.into());
        }
        let mut key = instance ^ u64::from(frame.position.scope).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut changed = 0;
        for (bit, (&part, last)) in parts.iter().zip(&mut node.last_parts).enumerate() {
            key = mix(key) ^ part;
            changed |= u64::from(part != *last) << bit;
            *last = part;
        }
        let varied = if follows_on { &node.tally.varied_in_runs } else { &node.tally.varied_ever };
        varied.set(varied.get() | changed);
        frame.key = mix(key ^ u64::from(self.reading.weak)).max(1);
        if self.reading.weak || self.reading.work > NOTABLE_WORK {
            frame.flags |= self.notice(frame.node as usize, frame.flags);
        }
        self.classify(frame);
        let class = match frame.flags.class() {
            Some(Class::Repeat) => Class::Repeat,
            Some(Class::Lookalike) => Class::Lookalike,
            _ => return,
        };
        if self.functions[frame.function as usize].may_cause[class as usize] {
            frame.position.place = match self.nodes[frame.node as usize].inside[class as usize + 1] {
                0 => self.find_place_inside(frame.node as usize, class),
                known => known,
            };
        }
    }

    /// Has the next call looked at closely, if this one brought a surprise.
    #[inline(never)]
    fn notice(&mut self, index: usize, flags: Flags) -> Flags {
        let (weak, work) = (self.reading.weak, self.reading.work);
        let function = self.nodes[index].function as usize;
        let newly_weak = weak && !std::mem::replace(&mut self.functions[function].seen_weak, true);
        let unpaid = work > NOTABLE_WORK && !flags.any(Flags::MEASURED);
        if unpaid {
            self.paid_for_hashing(function, work as u64, work);
        }
        if newly_weak || unpaid {
            self.nodes[index].cadence.hurry();
        }
        Flags::WEAK.when(weak)
    }

    #[cold]
    fn find_place_inside(&mut self, index: usize, class: Class) -> u32 {
        let node = &mut self.nodes[index];
        let place = crate::os::keeping_errno(|| places().inside(node.tally.caller, node.tally.path, Some(class)));
        node.inside[class as usize + 1] = place;
        place
    }

    #[inline(never)]
    fn open_unusual(&mut self, mut frame: Frame) {
        if frame.flags.any(Flags::SCOPE) {
            static SCOPES: AtomicU32 = AtomicU32::new(1);
            frame.position.scope = SCOPES.fetch_add(1, Relaxed).max(1);
            self.collector.open_scopes.lock().insert(frame.position.scope);
        }
        if !frame.flags.any(Flags::TIMED) {
            return self.push(frame, clock::coarse());
        }
        if self.reading.detailed {
            crate::os::keeping_errno(|| self.open_in_detail(&mut frame));
        }
        let start = clock::now();
        self.stolen += clock::read_cost() + self.paused.take().map_or(0, |paused| start.saturating_sub(paused));
        self.push(frame, start);
    }

    #[inline(never)]
    fn measure_arguments(&mut self, plan: Plan) {
        let cost = self.paused.map_or(0, |paused| clock::between(paused + clock::read_cost(), clock::now()));
        let hash = &mut self.functions[self.nodes[plan.node as usize].function as usize].hash;
        hash.arguments = (cost, self.reading.work);
    }

    fn open_in_detail(&mut self, frame: &mut Frame) {
        self.note_parts(frame.function as usize);
        let shown = self.reading.shown.text();
        if !shown.is_empty() && frame.flags.any(Flags::REPEAT) {
            let notes = &mut *self.functions[frame.function as usize].shared.notes.lock();
            if notes.shown.len() < MAX_SHOWN_INPUTS && !notes.shown.contains_key(&frame.key) && notes.charge.try_add(shown.len() + 64) {
                notes.shown.insert(frame.key, shown.to_owned());
            }
        }
        if frame.flags.any(Flags::FIRST_CALLS | Flags::STREAMED | Flags::LOGGED) {
            let began = self.collector.elapsed();
            frame.flags |= Flags::EXTRA;
            self.extras.push(Extra { serial: frame.serial, began, waited: 0, dims: self.reading.dims });
            if frame.flags.any(Flags::LOGGED) {
                let name = self.nodes[frame.node as usize].site.declaration().plain_name();
                crate::log::start(self.depth(), began, &name, shown);
            }
        }
    }

    /// Reads the arguments of a call that will start later, when they are out of reach. `None`
    /// means that they are not worth their hashing.
    pub fn read_ahead(&mut self, site: &'static Site, read: impl FnOnce(&mut Reading)) -> Option<Reading> {
        let index = self.node(self.top().position.place, site)?;
        let function = self.nodes[index].function as usize;
        if self.is_costly_to_compare(index) && !self.draw_comparison(function, self.compare_one_in(index), 1) {
            return None;
        }
        self.off_the_clock(|recorder| {
            recorder.read_in_detail(function);
            let start = clock::now();
            read(&mut recorder.reading);
            recorder.paid_for_hashing(function, clock::between(start, clock::now()), recorder.reading.work);
            recorder.note_parts(function);
            Some(Reading { work: 0, ..recorder.reading.clone() })
        })
    }

    /// Opens a call whose arguments were read ahead.
    pub fn open_read_ahead(&mut self, site: &'static Site, instance: u64, reading: Option<Reading>) -> Option<u64> {
        let mut plan = self.begin(site)?;
        let compared = Flags::COMPARED | Flags::MEASURED | Flags::UNSEEN | Flags::SKIPPED;
        plan.flags = plan.flags.without(compared) | if reading.is_some() { Flags::COMPARED } else { Flags::UNSEEN | Flags::SKIPPED }.when(site.source.has_input);
        if let Some(reading) = reading {
            self.reading = reading;
        }
        Some(self.open(plan, instance))
    }

    /// Opens a frame that only holds a position, for the calls of a context.
    pub fn open_marker(&mut self, position: Position) -> u64 {
        self.serial += 1;
        self.frames.push(Frame { serial: self.serial, position, runs: self.runs.len() as u32, flags: Flags::MARKER, ..Frame::default() });
        self.serial
    }

    /// Says something about the innermost open call.
    pub fn mark(&mut self, flags: Flags) {
        let Some(frame) = self.frames.last_mut().filter(|frame| !frame.flags.any(Flags::MARKER)) else { return };
        frame.flags = frame.flags.without(Flags::CACHE_HIT | Flags::CACHE_MISS) | flags;
        if flags.any(Flags::CACHE_HIT) {
            // It is no repeat after all, so it hides nothing that it goes on to call.
            frame.position.place = self.nodes[frame.node as usize].inside[0];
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
