//! A map of words that one thread writes with no lock while others read it.

use super::budget::{self, Charge};
use crate::sync::{Locked, Word};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

#[derive(Default)]
#[repr(align(16))]
struct Slot {
    /// 0 while the slot is free.
    key: Word,
    value: Word,
}

const SLOT_BYTES: usize = size_of::<Slot>();
const _: () = assert!(SLOT_BYTES.is_power_of_two());
/// The bits of a key from here up say where it belongs.
const HOME_SHIFT: u32 = 40;
/// Up to here a table is kept emptier while there is memory to spare, as a second probe is slow.
const SMALL: usize = 1 << 14;

/// The writer's side. Keys must not be 0, and their high bits must be well mixed.
pub(crate) struct Table<const NEED: usize> {
    slots: Arc<[Slot]>,
    len: usize,
    charge: Charge<NEED>,
}

/// The readers' side.
#[derive(Default)]
pub(crate) struct View {
    /// The slots in `published` and the offset of the last, for the writer to reach without the lock.
    first: AtomicPtr<Slot>,
    last: AtomicUsize,
    published: Locked<Option<Arc<[Slot]>>>,
}

/// Makes a key of a number that is not `u64::MAX`.
#[inline]
pub(crate) fn spread(number: u64) -> u64 {
    number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Undoes [`spread`].
pub(crate) fn gather(key: u64) -> u64 {
    key.wrapping_mul(0xf1de_83e1_9937_733d).wrapping_sub(1)
}

impl<const NEED: usize> Default for Table<NEED> {
    fn default() -> Self {
        Self::with_size(2)
    }
}

impl<const NEED: usize> Table<NEED> {
    fn with_size(size: usize) -> Self {
        let mut charge = Charge::default();
        charge.add(size * size_of::<Slot>());
        Self { slots: (0..size).map(|_| Slot::default()).collect(), len: 0, charge }
    }

    pub fn published_to(view: &View) -> Self {
        let table = Self::default();
        view.publish(&table.slots);
        table
    }

    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<&Word> {
        let (slot, found) = probe(&self.slots, key);
        found.then_some(&slot.value)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_full(&self) -> bool {
        let size = self.slots.len();
        let is_roomy = size <= SMALL && NEED != budget::Need::COUNTS && budget::has_plenty(NEED);
        // The first key has to grow it, as that is when it is published.
        self.len == 0 || self.len >= if is_roomy { size / 8 } else { size / 2 }
    }

    /// Whether one more key fits the table or the budget.
    pub fn has_room(&self) -> bool {
        !self.is_full() || budget::allows(NEED, 2 * size_of_val(&*self.slots))
    }

    /// Adds a key that is not there yet.
    #[cold]
    pub fn insert(&mut self, key: u64, value: u64, view: Option<&View>) {
        if self.is_full() {
            let mut grown = Self::with_size(self.slots.len() * 2);
            entries(&self.slots).for_each(|(key, value)| grown.place(key, value));
            if let Some(view) = view {
                view.publish(&grown.slots);
            }
            *self = grown;
        }
        self.place(key, value);
    }

    fn place(&mut self, key: u64, value: u64) {
        let (slot, _) = probe(&self.slots, key);
        slot.value.set(value);
        slot.key.publish(key);
        self.len += 1;
    }

    /// Adds to a key's count, unless the key is new and there is no room.
    #[inline]
    pub fn count(&mut self, key: u64, amount: u64, view: &View) {
        match self.get(key) {
            Some(count) => count.add(amount),
            None if self.len == 0 || self.has_room() => self.insert(key, amount, Some(view)),
            None => {}
        }
    }

    /// Empties the table into `each`.
    pub fn drain(&mut self, view: &View, mut each: impl FnMut(u64, u64)) {
        entries(&self.slots).for_each(|(key, value)| each(key, value));
        self.charge.set(0);
        *self = Self::published_to(view);
    }
}

/// The key's slot, or the free one where it would go.
#[cfg_attr(not(debug_assertions), inline(always))]
fn probe(slots: &[Slot], key: u64) -> (&Slot, bool) {
    let (home, mut step) = ((key >> HOME_SHIFT) as usize, 0);
    loop {
        // In this order the first slots that are tried share a cache line.
        let slot = &slots[(home ^ step) & (slots.len() - 1)];
        match slot.key.get() {
            found if found == key => return (slot, true),
            0 => return (slot, false),
            _ => step += 1,
        }
    }
}

fn entries(slots: &[Slot]) -> impl Iterator<Item = (u64, u64)> {
    slots.iter().map(|slot| (slot.key.follow(), slot.value.get())).filter(|&(key, _)| key != 0)
}

impl View {
    fn publish(&self, slots: &Arc<[Slot]>) {
        let mut published = self.published.lock();
        self.first.store(slots.as_ptr().cast_mut(), Relaxed);
        self.last.store((slots.len() - 1) * SLOT_BYTES, Relaxed);
        *published = Some(slots.clone());
    }

    /// [`Table::get`] for a key that is in its first slot or the next, as nearly all are.
    ///
    /// # Safety
    ///
    /// The caller has a table that is published to this, and does not change it while the result lives.
    #[inline(always)]
    pub unsafe fn glance_as_writer(&self, key: u64) -> Option<&Word> {
        let (first, last) = (self.first.load(Relaxed), self.last.load(Relaxed));
        let offset = (key >> (HOME_SHIFT - SLOT_BYTES.ilog2())) as usize & last;
        // SAFETY: only the caller publishes, so these are the slots that `published` keeps alive.
        // Their number is a power of two from 2 on, so both offsets are those of one.
        let at = |offset| unsafe { &*first.byte_add(offset) };
        // Which of the two it is cannot be predicted, so no branch asks.
        let slot = at(std::hint::select_unpredictable(at(offset).key.get() == key, offset, offset ^ SLOT_BYTES));
        (slot.key.get() == key).then_some(&slot.value)
    }

    pub fn for_each(&self, mut each: impl FnMut(u64, u64)) {
        let slots = self.published.lock().clone();
        entries(slots.as_deref().unwrap_or_default()).for_each(|(key, value)| each(key, value));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_view_sees_every_count_through_growth() {
        let (mut table, view) = (Table::<{ budget::Need::COUNTS }>::default(), View::default());
        (0..3000).for_each(|n| table.count(spread(n % 1000), n % 1000, &view));
        let mut seen = Vec::new();
        view.for_each(|key, count| seen.push((gather(key), count)));
        seen.sort_unstable();
        assert_eq!(seen, (0..1000).map(|n| (n, 3 * n)).collect::<Vec<_>>());
    }
}
