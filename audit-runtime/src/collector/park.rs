//! Takes open calls off a thread and puts them back, on that thread or another.
//!
//! This is all that makes an async call differ from a plain one. It also carries open calls over to
//! the new collector after a `reset`.

use super::frame::{Extra, Flags, Frame};
use super::lane::TallyRef;
use super::recorder::Recorder;
use super::runs::Run;
use super::since::Way;
use crate::clock::{self, Nanos, Ticks};
use crate::site::Site;

/// How many emptied [`Parked`] a recorder keeps, so that suspending allocates nothing.
const MAX_SPARE: usize = 256;

/// A suspended call, with the sections that are open inside it.
#[derive(Default)]
pub(crate) struct Parked {
    collector: u64,
    at: Ticks,
    frames: Vec<ParkedFrame>,
    /// The latest first.
    runs: Vec<(Address, Run)>,
    tasks: Vec<(u64, std::sync::Arc<super::OpenTask>)>,
}

/// A node's place and site, which mean the same on every thread.
type Address = (u32, &'static Site);

struct ParkedFrame {
    frame: Frame,
    /// `None` for a marker.
    address: Option<Address>,
    extra: Extra,
    busy: Nanos,
    /// What it added to its tally's `parked_starts`.
    start: Nanos,
}

impl Recorder {
    fn address(&self, tally: TallyRef) -> Address {
        let node = &self.nodes[tally.node];
        (node.place, node.site)
    }

    /// Suspends an open call and all inside it.
    pub fn park(&mut self, serial: u64) -> Option<Box<Parked>> {
        self.index_of(serial).map(|index| self.park_from(index))
    }

    /// Suspends all open calls.
    pub fn park_all(&mut self) -> Option<Box<Parked>> {
        (self.depth() > 0).then(|| self.park_from(1))
    }

    fn park_from(&mut self, first: usize) -> Box<Parked> {
        let mut parked = self.spare.pop().unwrap_or_default();
        (parked.collector, parked.at) = (self.collector.id, clock::now());
        let (first_run, now) = (self.frames[first].displaced, clock::since_start(parked.at));
        for index in first..self.frames.len() {
            let mut frame = self.frames[index];
            frame.displaced = frame.displaced.saturating_sub(first_run);
            if frame.flags.any(Flags::MARKER) {
                parked.frames.push(ParkedFrame { frame, address: None, extra: Extra::default(), busy: 0, start: 0 });
                continue;
            }
            let extra = Extra { serial: frame.serial, ..self.take_extra(&frame) };
            let busy = self.busy_time(&frame, parked.at).unwrap_or(0);
            let start = now.saturating_sub(busy + extra.waited);
            let tally = frame.tally;
            tally.stats.open.sub(frame.flags.open_amount());
            tally.concurrent.set(1);
            tally.quick.shares_place.set(1);
            tally.parked.add(1);
            if !frame.flags.any(Flags::NESTED) {
                tally.since.end();
                tally.parked_outer.add(1);
                tally.parked_starts.add(start);
            }
            frame.flags |= Flags::TIMED | Flags::ALONE | Flags::EXTRA;
            parked.frames.push(ParkedFrame { frame, address: Some(self.address(frame.tally)), extra, busy, start });
        }
        self.end_runs(first_run, |recorder, tally, run| parked.runs.push((recorder.address(tally), run)));
        parked.tasks.extend(
            self.tasks.extract_if(.., |(serial, _)| self.frames[first..].iter().any(|frame| frame.serial == *serial)),
        );
        self.heap.forget_from(first);
        self.frames.truncate(first);
        parked
    }

    /// Whether `parked` was suspended under this recorder's collector.
    pub fn knows(&self, parked: &Parked) -> bool {
        parked.collector == self.collector.id
    }

    /// Goes on with suspended calls, and returns the outermost's serial. Those that another
    /// collector saw begin count as beginning now, with no input.
    pub fn resume(&mut self, mut parked: Box<Parked>) -> u64 {
        let (is_known, first_run) = (self.knows(&parked), self.displaced.len() as u32);
        let serial = parked.frames.first().map_or(0, |parked| parked.frame.serial);
        for &((place, site), run) in parked.runs.iter().rev().filter(|_| is_known) {
            let tally = self.tally_at_any_cost(place, site);
            self.resume_run(tally, run);
        }
        self.tasks.append(&mut parked.tasks);
        let now = clock::now();
        for ParkedFrame { mut frame, address, mut extra, busy, start } in parked.frames.drain(..) {
            frame.displaced = first_run + if is_known { frame.displaced } else { 0 };
            frame.tally = self.frames[0].tally;
            if let Some((place, site)) = address {
                let tally = self.tally_at_any_cost(place, site);
                let is_outer = !frame.flags.any(Flags::NESTED);
                (frame.tally, frame.stolen) = (tally, self.stolen);
                tally.quick.shares_place.set(1);
                if is_known {
                    frame.start = now.wrapping_sub(clock::ticks_in(busy));
                    extra.waited += clock::between(parked.at, now);
                    tally.parked.sub(1);
                    tally.parked_outer.sub(is_outer.into());
                    tally.parked_starts.sub(if is_outer { start } else { 0 });
                } else {
                    frame.start = now;
                    frame.flags = Flags::TIMED
                        | Flags::ALONE
                        | Flags::EXTRA
                        | Flags::NESTED.when(!is_outer)
                        | Flags::SCOPE.when(site.source.scope);
                    extra = Extra { serial: frame.serial, ..Extra::default() };
                    tally.calls.add(1);
                    tally.runs.first_or_second.add(1);
                    if site.source.scope {
                        self.collector.open_scopes.lock().insert(frame.position.scope);
                    }
                }
                tally.stats.open.add(frame.flags.open_amount());
                if is_outer {
                    tally.since.begin_timed(Way::Framed, frame.start.wrapping_sub(clock::ticks_in(extra.waited)));
                }
                self.extras.push(extra);
            }
            self.push_frame(frame);
        }
        if self.spare.len() < MAX_SPARE {
            parked.runs.clear();
            self.spare.push(parked);
        }
        serial
    }

    /// The serial of the innermost open call.
    pub fn innermost_serial(&self) -> u64 {
        self.top().serial
    }
}
