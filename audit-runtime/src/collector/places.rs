//! Where in the program a call is made, as numbers that hold on every thread.
//!
//! A *path* is a chain of sites, with recursion folded. A *place* is a path together with the
//! functions whose repeats are open there. Whether a repeat is waste is known only at the end (its
//! results may differ later), so time is kept by place and the analysis decides.

use super::budget::{Charge, Need};
use crate::clock::Nanos;
use crate::recording::Class;
use crate::site::Site;
use crate::sync::lock;
use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard};

/// Deeper paths are cut off, which keeps every report within what JSON readers accept.
pub(super) const MAX_DEPTH: u16 = 56;
/// What a path or a place takes, with its index.
const ENTRY_BYTES: usize = 160;

pub(super) const TOP: u32 = 0;
/// The parent of calls whose real path did not fit.
pub(super) const CUT_OFF: u32 = 1;

#[derive(Clone, Copy, Default)]
pub(super) struct Path {
    pub parent: u32,
    pub site: Option<&'static Site>,
    pub function: u32,
    pub stage: Option<&'static str>,
    pub folds_into: Option<u32>,
    depth: u16,
    logged_calls: u16,
    logged_slow_calls: u16,
    slowest_logged: Nanos,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub path: u32,
    /// Function ids, outermost first, with 0 for none.
    pub repeats: [u32; 3],
    pub lookalikes: [u32; 2],
}

pub(super) struct Places {
    pub paths: Vec<Path>,
    path_ids: HashMap<(u32, u32), u32>,
    places: Vec<Place>,
    place_ids: HashMap<Place, u32>,
    charge: Charge<{ Need::PATHS }>,
}

pub(super) fn places() -> MutexGuard<'static, Places> {
    static PLACES: LazyLock<Mutex<Places>> = LazyLock::new(|| {
        Mutex::new(Places {
            paths: vec![Path::default(); 2],
            path_ids: HashMap::new(),
            places: vec![Place::default()],
            place_ids: [(Place::default(), TOP)].into(),
            charge: Charge::default(),
        })
    });
    lock(&PLACES)
}

impl Places {
    pub fn place(&self, id: u32) -> Place {
        self.places[id as usize]
    }

    pub fn id(&mut self, place: Place) -> u32 {
        *self.place_ids.entry(place).or_insert_with(|| {
            self.charge.add(ENTRY_BYTES);
            self.places.push(place);
            self.places.len() as u32 - 1
        })
    }

    /// Where calls from `place` are counted when they get no path of their own. The outermost
    /// repeat is kept, so that waste is still counted once.
    pub fn cut_off(&mut self, place: u32) -> u32 {
        let outermost = self.place(place).repeats[0];
        self.id(Place { path: CUT_OFF, repeats: [outermost, 0, 0], ..Place::default() })
    }

    /// The path of a call of `site` from `parent`.
    pub fn step(&mut self, parent: u32, site: &'static Site, function: u32) -> u32 {
        if let Some(&known) = self.path_ids.get(&(parent, site.id())) {
            return known;
        }
        let caller = self.paths[parent as usize];
        let stage = site.source.stage.or(caller.stage);
        let folds_into = upwards(&self.paths, parent)
            .find(|&id| (self.paths[id as usize].function, self.paths[id as usize].stage) == (function, stage));
        if caller.depth >= MAX_DEPTH && folds_into.is_none() {
            return self.step(CUT_OFF, site, function);
        }
        self.charge.add(ENTRY_BYTES);
        self.paths.push(Path {
            parent,
            site: Some(site),
            function,
            stage,
            folds_into,
            depth: caller.depth + 1,
            ..Path::default()
        });
        let id = self.paths.len() as u32 - 1;
        self.path_ids.insert((parent, site.id()), id);
        id
    }

    /// Whether a path leads through its own function, in whatever stage, or may do as it is cut off.
    pub fn may_nest(&self, path: u32) -> bool {
        let Path { parent, function, .. } = self.paths[path as usize];
        parent == CUT_OFF || upwards(&self.paths, parent).any(|id| self.paths[id as usize].function == function)
    }

    /// The place inside a call on `path` from `caller`, if the call is of `class`.
    pub fn inside(&mut self, caller: Place, path: u32, class: Option<Class>) -> u32 {
        let Path { function, folds_into, .. } = self.paths[path as usize];
        let mut place = Place { path: folds_into.unwrap_or(path), ..caller };
        let chain = match class {
            Some(Class::Repeat) => &mut place.repeats[..],
            // Inside a proven repeat, it hardly matters what else looks like one.
            Some(Class::Lookalike) if place.repeats[0] == 0 => &mut place.lookalikes[..],
            _ => &mut [],
        };
        if let Some(slot) = chain.iter_mut().find(|slot| **slot == 0 || **slot == function) {
            *slot = function;
        }
        self.id(place)
    }
}

/// A path, then its parent, and so on.
pub(super) fn upwards(paths: &[Path], path: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(path), |&id| Some(paths[id as usize].parent)).take_while(|&id| id > CUT_OFF)
}

impl Path {
    /// Counts a call for the live log, and says which one it is on this path.
    pub fn next_logged_call(&mut self) -> u16 {
        self.logged_calls = self.logged_calls.saturating_add(1);
        self.logged_calls
    }

    /// The first few slow calls are logged, and after those only one that doubles the record.
    pub fn logs_slow_call(&mut self, took: Nanos) -> bool {
        let logs = self.logged_slow_calls < 10 || took / 2 > self.slowest_logged;
        if logs {
            self.logged_slow_calls += 1;
            self.slowest_logged = self.slowest_logged.max(took);
        }
        logs
    }
}
