//! Counters, values and iterators: what is kept by name, and not by call path.

use super::budget::{Charge, Need};
use super::recorder::Recorder;
use super::spread::{Buckets, Spread};
use super::table::Table;
use crate::clock::Nanos;
use crate::site::{MAX_NAME_BYTES, MAX_NAMES, OTHER_NAMES, cut_to};
use crate::sync::Word;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum MeterKind {
    Counter,
    Value,
    Timing,
    Iterator,
}

/// What one thread publishes under one name.
pub(super) struct Meter {
    pub count: Word,
    /// The bits of a float.
    pub total: Word,
    pub spread: Spread,
    pub nan: Word,
    pub infinite: Word,
    /// For an iterator: how many yielded, and their waits for their first items.
    pub runs: Word,
    pub first_items: Word,
    pub kind: MeterKind,
    pub name: Arc<str>,
}

#[derive(Default)]
pub(super) struct Meters {
    all: Vec<(Arc<Meter>, Buckets)>,
    index: Table<{ Need::COUNTS }>,
    charge: Charge<{ Need::COUNTS }>,
}

/// Hashes a name in a way that the compiler can work out ahead for a literal.
#[inline(always)]
pub(super) fn name_key(name: &str, seed: u64) -> u64 {
    let (words, rest) = name.as_bytes().as_chunks();
    let last = rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let mix = |key, word| crate::fingerprint::fold(key ^ word);
    mix(words.iter().map(|word| u64::from_le_bytes(*word)).fold(mix(seed, name.len() as u64), mix), last) | 1
}

impl Recorder {
    #[inline(always)]
    fn meter(&mut self, kind: MeterKind, name: &str) -> &mut (Arc<Meter>, Buckets) {
        let key = name_key(name, (kind as u64) << 32);
        let index = match self.meters.index.get(key) {
            Some(index) => index.get() as usize,
            None => self.add_meter(kind, name, key),
        };
        &mut self.meters.all[index]
    }

    #[cold]
    fn add_meter(&mut self, kind: MeterKind, name: &str, key: u64) -> usize {
        self.off_the_clock(|recorder| {
            let (meters, short) = (&mut recorder.meters, cut_to(name, MAX_NAME_BYTES));
            let mut names = recorder.collector.meter_names.lock();
            let has_room = (names.len() < MAX_NAMES || names.contains(short))
                && meters.all.len() < MAX_NAMES
                && meters.charge.try_add(size_of::<Meter>() + 256);
            let (name, key) =
                if has_room { (short, key) } else { (OTHER_NAMES, name_key(OTHER_NAMES, (kind as u64) << 32)) };
            if let Some(index) = meters.index.get(key) {
                return index.get() as usize;
            }
            let name = names.get(name).cloned().unwrap_or_else(|| name.into());
            names.insert(name.clone());
            drop(names);
            let [count, total, nan, infinite, runs, first_items] = Default::default();
            let meter = Arc::new(Meter {
                count,
                total,
                spread: Spread::default(),
                nan,
                infinite,
                runs,
                first_items,
                kind,
                name,
            });
            recorder.lane.meters.lock().push(meter.clone());
            meters.index.insert(key, meters.all.len() as u64, None);
            meters.all.push((meter, Table::default()));
            meters.all.len() - 1
        })
    }

    #[inline(always)]
    pub fn count(&mut self, name: &str, amount: u64) {
        let count = &self.meter(MeterKind::Counter, name).0.count;
        count.set(count.get().saturating_add(amount));
    }

    #[inline(always)]
    pub fn observe(&mut self, kind: MeterKind, name: &str, value: f64) {
        let (meter, buckets) = self.meter(kind, name);
        if !value.is_finite() {
            return (if value.is_nan() { &meter.nan } else { &meter.infinite }).add(1);
        }
        meter.count.add(1);
        meter.total.set((f64::from_bits(meter.total.get()) + value).to_bits());
        meter.spread.add(value, 1, buckets);
    }

    /// Notes that an iterator took `span` for `items` more items. Only a first item comes alone.
    pub fn iterated(&mut self, name: &str, items: u64, span: Nanos, is_first: bool) {
        let (meter, buckets) = self.meter(MeterKind::Iterator, name);
        meter.count.add(items);
        meter.total.set((f64::from_bits(meter.total.get()) + span as f64).to_bits());
        if is_first {
            meter.runs.add(1);
            meter.first_items.add(span);
        } else if items > 0 {
            meter.spread.add(span as f64 / items as f64, items, buckets);
        }
    }

    /// Counts items for the innermost call and for this thread's worker.
    #[inline]
    pub fn items(&mut self, amount: u64) {
        let call = self.frames.iter().rev().find(|frame| !frame.flags.any(super::Flags::MARKER));
        call.map_or(&self.lane.loose_items, |call| &call.tally.stats.items).add(amount);
        self.lane.items.add(amount);
    }
}
