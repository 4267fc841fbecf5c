//! A thread's private side of the collector, and how it grows.

use super::budget::{self, Charge, Need};
use super::chain::Chain;
use super::frame::{Extra, Flags, Frame, Position};
use super::lane::{Lane, Stats, Tally, TallyRef};
use super::meters::name_key;
use super::pace::{Cadence, HashCost, Random};
use super::park::Parked;
use super::places::{MAX_DEPTH, places};
use super::reading::{Details, MAX_PARTS};
use super::recent::Recent;
use super::runs::Run;
use super::spread::Buckets;
use super::table::{Table, spread};
use super::{Collector, Function, Purpose};
use crate::clock::{self, Ticks};
use crate::recording::{Class, How, Origin};
use crate::site::{MAX_NAMES, Site};
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Everything that one thread needs to record a call.
pub(crate) struct Recorder {
    pub collector: Arc<Collector>,
    /// The generation of the switches under which this recorder may start calls.
    pub valid_for: u64,
    /// Its thread is past its destructors, so it goes back whenever no call is open.
    pub transient: bool,
    pub(super) details: Box<Details>,
    pub(super) lane: Arc<Lane>,
    pub(super) thread: u64,
    /// The open calls, above a marker for the top level.
    pub(super) frames: Vec<Frame>,
    pub(super) extras: Vec<Extra>,
    pub(super) chain: Chain,
    /// What the innermost frame's scope adds to a key.
    pub(super) salt: u64,
    pub(super) displaced: Vec<(TallyRef, Run)>,
    /// The open tasks, each with the serial of the marker that holds it.
    pub(super) tasks: Vec<(u64, Arc<super::OpenTask>)>,
    pub(super) tasks_begun: u64,
    pub(super) meters: super::meters::Meters,
    pub(super) heap: super::heap::Held,
    pub(super) serial: u64,
    /// How many calls the time of the call that is starting will stand for.
    pub(super) weight: u32,
    pub(super) recent: Recent,
    /// The time that the toolkit itself has taken on this thread.
    pub(super) stolen: Ticks,
    /// When the toolkit began some slow work for the call that is starting.
    pub(super) paused: Option<Ticks>,
    pub(super) random: Random,
    pub(super) nodes: Vec<Node>,
    /// Place and site, to an index in `nodes`.
    pub(super) node_index: Table<{ Need::PATHS }>,
    pub(super) functions: Vec<Local>,
    function_index: Table<{ Need::COUNTS }>,
    names: Vec<&'static Site>,
    name_index: Table<{ Need::COUNTS }>,
    #[expect(clippy::vec_box, reason = "it is the allocations that are kept")]
    pub(super) spare: Vec<Box<Parked>>,
    paths_charge: Charge<{ Need::PATHS }>,
    counts_charge: Charge<{ Need::COUNTS }>,
}

pub(super) const NO_ADDRESS: u64 = u64::MAX;

/// The private side of a [`Tally`].
pub(super) struct Node {
    pub tally: TallyRef,
    pub site: &'static Site,
    pub place: u32,
    pub stage: Option<&'static str>,
    pub cadence: Cadence,
    pub announces: bool,
}

/// One function, as one thread sees it.
pub(super) struct Local {
    pub stats: Arc<Stats>,
    pub shared: Arc<Function>,
    /// The inputs that this thread has seen repeated: see `repeats`.
    pub warm: Table<{ Need::WARM }>,
    pub candidates: Box<[u64]>,
    pub candidates_charge: Charge<{ Need::COUNTS }>,
    /// Whether its repeats, and its lookalikes, can still turn out to be the cause of others.
    pub may_cause: [bool; 2],
    pub differs: [bool; 2],
    pub seen_weak: bool,
    pub fuel: usize,
    pub latency: Buckets,
    pub errors: Table<{ Need::COUNTS }>,
    pub known_parts: Vec<Option<(How, u8)>>,
    pub among_first: bool,
    pub traces: bool,
    /// Each kind of error: its key, whether it is a timeout, and its name.
    pub error_names: Vec<(u64, bool, String)>,
    pub hash: HashCost,
    /// The mean time of its outermost calls.
    pub cadence: Cadence,
    /// The calls and time since it was last judged trivial or not.
    pub trial: (u64, u64),
}

/// What a node and a function take, with what they point to.
const NODE_BYTES: usize = size_of::<Node>() * 3 / 2 + size_of::<Tally>() + 96;
const FUNCTION_BYTES: usize = size_of::<Local>() * 3 / 2 + size_of::<Stats>() + size_of::<Function>() + 256;

#[inline(always)]
pub(super) fn address(place: u32, site: &Site) -> u64 {
    u64::from(place) << 32 | u64::from(site.id())
}

#[inline(always)]
fn node_key(place: u32, site: &Site) -> u64 {
    spread(address(place, site))
}

impl Recorder {
    /// No generation has this number.
    pub const NEVER_VALID: u64 = u64::MAX - 1;

    pub(super) fn new(collector: Arc<Collector>, lane: Arc<Lane>) -> Self {
        // Each recorder has a range of serials to itself: a week's worth at full speed.
        static RANGES: AtomicU64 = AtomicU64::new(0);
        let serial = RANGES.fetch_add(1, Relaxed) << 46;
        let none = lane.add(Tally { address: NO_ADDRESS, ..Tally::default() });
        let top_level = Frame {
            serial: 0,
            key: 0,
            start: 0,
            stolen: 0,
            position: Position::default(),
            tally: none,
            displaced: 0,
            expected: Default::default(),
            flags: Flags::MARKER,
            weight: 0,
        };
        let mut counts_charge = Charge::default();
        counts_charge.add(size_of::<Self>() + 1024);
        Self {
            collector,
            valid_for: Self::NEVER_VALID,
            transient: false,
            details: Box::default(),
            lane,
            thread: 0,
            frames: vec![top_level],
            extras: Vec::new(),
            chain: Chain::new(none),
            salt: 0,
            displaced: Vec::new(),
            tasks: Vec::new(),
            tasks_begun: 0,
            meters: Default::default(),
            heap: Default::default(),
            serial,
            weight: 0,
            recent: Recent::new(none),
            stolen: 0,
            paused: None,
            random: Random::new(),
            nodes: Vec::new(),
            node_index: Table::default(),
            functions: Vec::new(),
            function_index: Table::default(),
            names: Vec::new(),
            name_index: Table::default(),
            spare: Vec::new(),
            paths_charge: Charge::default(),
            counts_charge,
        }
    }

    /// The last thread's top-level calls are no loop with this one's.
    pub(super) fn serve_thread(&mut self, number: u64) {
        (self.thread, self.valid_for, self.transient) = (number, Self::NEVER_VALID, false);
        self.serial += 1;
        self.frames[0].key = self.serial;
        self.displaced.clear();
        self.rebase();
    }

    #[inline(always)]
    pub(super) fn top(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    /// It leaves room for the frames of quick calls, which an allocator may be the one to make.
    #[inline(always)]
    pub(super) fn push_frame(&mut self, frame: Frame) {
        self.frames.reserve(1 + usize::from(MAX_DEPTH));
        self.frames.push(frame);
    }

    /// The innermost call on this thread of a function; or, if there is none, of a section.
    pub(super) fn current_call(&mut self) -> Option<&mut Frame> {
        let own = || self.frames.iter().enumerate().rev().take_while(|(_, frame)| !frame.flags.any(Flags::HANDED_OVER));
        let mut calls = own().filter(|(_, frame)| !frame.flags.any(Flags::MARKER)).peekable();
        let innermost = calls.peek()?.0;
        let is_block = |frame: &Frame| {
            matches!(self.nodes[frame.tally.node].site.source.origin, Origin::Section | Origin::Iterator)
        };
        let index = calls.find(|(_, frame)| !is_block(frame)).map_or(innermost, |(index, _)| index);
        self.frames.get_mut(index)
    }

    pub fn position(&self) -> Position {
        self.top().position
    }

    /// How many calls are open.
    #[inline]
    pub fn depth(&self) -> usize {
        self.frames.len() - 1
    }

    pub fn logs(&self) -> bool {
        self.collector.purpose == Purpose::LiveLog
    }

    /// Takes the time from here until the call starts off the account of every open call.
    #[inline]
    pub(super) fn pause(&mut self) {
        self.paused.get_or_insert_with(clock::now);
    }

    /// Runs work of the toolkit's own, between calls.
    pub fn off_the_clock<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let start = clock::now();
        let result = crate::os::keeping_errno(|| work(self));
        self.stolen += clock::now().saturating_sub(start);
        result
    }

    #[inline(always)]
    pub fn site_named(
        &mut self,
        origin: Origin,
        name: &str,
        stage: Option<&str>,
        at: &'static Location,
    ) -> &'static Site {
        let key = name_key(name, stage.map_or(0, |stage| name_key(stage, 0)) ^ (origin as u64) << 32);
        match self.name_index.get(key) {
            Some(index) => self.names[index.get() as usize],
            None => self.learn_name(key, origin, name, stage, at),
        }
    }

    #[cold]
    fn learn_name(
        &mut self,
        key: u64,
        origin: Origin,
        name: &str,
        stage: Option<&str>,
        at: &'static Location,
    ) -> &'static Site {
        self.off_the_clock(|recorder| {
            let site = Site::named(origin, name, stage, at);
            if !site.is_overflow() && recorder.names.len() < MAX_NAMES && recorder.name_index.has_room() {
                recorder.name_index.insert(key, recorder.names.len() as u64, None);
                recorder.names.push(site);
            }
            site
        })
    }

    /// The tally for a call of `site` from `place`, if there has been one.
    #[inline(always)]
    pub(super) fn known_tally(&mut self, place: u32, site: &Site) -> Option<TallyRef> {
        let address = address(place, site);
        if let Some(tally) = self.recent.find(address, |tally| tally.address) {
            return Some(tally);
        }
        let tally = self.nodes[self.node_index.get(node_key(place, site))?.get() as usize].tally;
        self.recent.keep(tally);
        Some(tally)
    }

    /// The tally for a call of `site` from `place`, unless memory has run out.
    #[inline(always)]
    pub(super) fn tally(&mut self, place: u32, site: &'static Site) -> Option<TallyRef> {
        self.known_tally(place, site)
            .or_else(|| self.find_room_for_node(place, site).map(|index| self.nodes[index].tally))
    }

    #[cold]
    fn find_room_for_node(&mut self, place: u32, site: &'static Site) -> Option<usize> {
        self.off_the_clock(|recorder| {
            site.register();
            let room = budget::allows(Need::PATHS, NODE_BYTES) && recorder.node_index.has_room();
            if room {
                recorder.paths_charge.add(NODE_BYTES);
                return Some(recorder.add_node(place, site));
            }
            let cut_off = places().cut_off(place);
            let known = recorder.node_index.get(node_key(cut_off, site)).map(|index| index.get() as usize);
            let node = known
                .or_else(|| recorder.counts_charge.try_add(NODE_BYTES).then(|| recorder.add_node(cut_off, site)))?;
            // While there is memory for it, the next such call is spared this detour.
            if recorder.node_index.get(node_key(place, site)).is_none()
                && (!recorder.node_index.is_full() || budget::allows(Need::COUNTS, recorder.node_index.len() * 64))
            {
                recorder.node_index.insert(node_key(place, site), node as u64, None);
            }
            Some(node)
        })
    }

    /// The tally of a call that began elsewhere, and so has to have one.
    pub(super) fn tally_at_any_cost(&mut self, place: u32, site: &'static Site) -> TallyRef {
        self.tally(place, site).unwrap_or_else(|| {
            self.counts_charge.add(NODE_BYTES);
            let index = self.add_node(place, site);
            self.nodes[index].tally
        })
    }

    fn add_node(&mut self, place: u32, site: &'static Site) -> usize {
        let function_id = site.register();
        let function = self.local(function_id, site);
        let (caller, path, stage, inside, may_nest) = {
            let mut places = places();
            let caller = places.place(place);
            let path = places.step(caller.path, site, function_id);
            (caller, path, places.paths[path as usize].stage, places.inside(caller, path, None), places.may_nest(path))
        };
        let (stats, first_at) = (self.functions[function].stats.clone(), self.collector.elapsed());
        let tally = self.lane.add(Tally {
            address: address(place, site),
            can_be_quick: !may_nest && !site.source.scope,
            stats,
            path,
            caller,
            first_at,
            node: self.nodes.len(),
            function,
            ..Tally::default()
        });
        tally.inside[0].set(inside.into());
        tally.quick.shares_place.set(may_nest.into());
        self.nodes.push(Node { tally, site, place, stage, cadence: Cadence::default(), announces: self.logs() });
        self.node_index.insert(node_key(place, site), self.nodes.len() as u64 - 1, None);
        self.nodes.len() - 1
    }

    fn local(&mut self, function_id: u32, site: &'static Site) -> usize {
        let key = spread(function_id.into());
        if let Some(index) = self.function_index.get(key) {
            return index.get() as usize;
        }
        self.counts_charge.add(FUNCTION_BYTES);
        let (shared, stats) = (self.collector.function(site), Arc::<Stats>::default());
        self.lane.functions.lock().push((shared.clone(), stats.clone()));
        self.function_index.insert(key, self.functions.len() as u64, None);
        let warm = Table::published_to(&stats.warm);
        self.functions.push(Local {
            stats,
            shared,
            warm,
            candidates: Box::default(),
            candidates_charge: Charge::default(),
            may_cause: [site.source.accept.is_none(); 2],
            differs: [false; 2],
            seen_weak: false,
            fuel: super::pace::fuel(site, 0.0),
            latency: Table::default(),
            errors: Table::default(),
            known_parts: Vec::new(),
            among_first: true,
            traces: true,
            error_names: Vec::new(),
            hash: HashCost::default(),
            cadence: Cadence::default(),
            trial: (0, 0),
        });
        self.functions.len() - 1
    }

    /// From now on, a function's repeats or lookalikes are not taken to explain those inside them.
    pub(super) fn rule_out_as_cause(&mut self, function: usize, class: Class) {
        if std::mem::take(&mut self.functions[function].may_cause[class as usize]) {
            self.nodes
                .iter()
                .filter(|node| node.tally.function == function)
                .for_each(|node| node.tally.inside[class as usize + 1].set(node.tally.inside[0].get()));
        }
    }

    /// Has the parts of a function's next input described, beside being fingerprinted.
    pub(super) fn want_details(&mut self, function: usize) {
        let (local, details) = (&self.functions[function], &mut *self.details);
        (details.are_wanted, details.labels) = (true, local.shared.site.source.labels);
        details.known = [None; MAX_PARTS];
        details.known[..local.known_parts.len()].copy_from_slice(&local.known_parts);
        (details.size, details.dims) = Default::default();
        details.shown.clear();
    }

    /// Publishes what the last detailed reading found out about a function's parts.
    pub(super) fn note_parts(&mut self, function: usize) {
        if self.details.news.is_empty() {
            return;
        }
        let local = &mut self.functions[function];
        local.known_parts = self.details.known.iter().copied().take_while(Option::is_some).collect();
        let parts = &mut local.shared.notes.lock().parts;
        for (index, part) in self.details.news.drain(..) {
            match parts.get_mut(index) {
                Some(known) => (known.how, known.work) = (known.how.max(part.how), known.work.max(part.work)),
                None => parts.push(part),
            }
        }
    }
}
