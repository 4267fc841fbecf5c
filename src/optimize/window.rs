//! The first items of the data, held so that they can be sampled in any order.

use std::time::{Duration, Instant};

const MAX_ITEMS: usize = 1 << 17;
const MAX_BYTES: usize = 4 << 20;
/// A slow iterator is not made to run far ahead.
const MAX_PULL: Duration = Duration::from_millis(4);

pub enum Slot<T, R> {
    Todo(T),
    Taken,
    Done(R),
}

impl<T, R> Slot<T, R> {
    #[inline]
    pub fn finish(self, f: impl FnOnce(T) -> R) -> R {
        match self {
            Self::Todo(item) => f(item),
            Self::Done(result) => result,
            Self::Taken => unreachable!("an item stays taken only if `f` panicked, and then no plan goes on"),
        }
    }
}

pub struct Window<T, R> {
    slots: Vec<Slot<T, R>>,
    pub todo: usize,
    /// Where the next block starts, as a share of the window.
    position: f64,
    /// The data has no more.
    pub is_all: bool,
    /// The time that the iterator took for each item.
    pub pull_time: f64,
}

impl<T, R> Window<T, R> {
    pub fn fill(data: &mut impl Iterator<Item = T>) -> Self {
        let (start, most) = (Instant::now(), MAX_ITEMS.min(MAX_BYTES / size_of::<Slot<T, R>>().max(1)).max(64));
        let (mut slots, mut is_all) = (Vec::with_capacity(data.size_hint().0.min(most)), false);
        while !is_all && slots.len() < most && (slots.len() < 8 || start.elapsed() < MAX_PULL) {
            let wanted = (slots.len() * 2).clamp(1, most);
            slots.extend(data.by_ref().take(wanted - slots.len()).map(Slot::Todo));
            is_all = slots.len() < wanted || data.size_hint().1 == Some(0);
        }
        Self {
            todo: slots.len(),
            pull_time: start.elapsed().as_secs_f64() / slots.len().max(1) as f64,
            slots,
            position: 0.0,
            is_all,
        }
    }

    /// Pulls items until `todo` are waiting, or the data ends.
    pub fn top_up(&mut self, data: &mut impl Iterator<Item = T>, todo: usize) {
        let before = self.len();
        self.slots.extend(data.take(todo.saturating_sub(self.todo)).map(Slot::Todo));
        self.todo += self.len() - before;
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Takes up to `count` neighbours. Golden-ratio steps spread the blocks evenly however many
    /// are taken, so data that gets costlier along the way is still sampled fairly.
    pub fn take(&mut self, count: usize) -> (Vec<usize>, Vec<T>) {
        let (len, start) = (self.len(), (self.position * self.len() as f64) as usize);
        self.position = (self.position + 0.618_033_988_749_895).fract();
        let places: Vec<_> = (start..len)
            .chain(0..start)
            .filter(|&at| matches!(self.slots[at], Slot::Todo(_)))
            .take(count.min(self.todo))
            .collect();
        self.todo -= places.len();
        let items = places
            .iter()
            .filter_map(|&at| {
                if let Slot::Todo(item) = std::mem::replace(&mut self.slots[at], Slot::Taken) {
                    Some(item)
                } else {
                    None
                }
            })
            .collect();
        (places, items)
    }

    pub fn put(&mut self, places: Vec<usize>, results: Vec<R>) {
        places.into_iter().zip(results).for_each(|(at, result)| self.slots[at] = Slot::Done(result));
    }

    pub fn into_slots(self) -> Vec<Slot<T, R>> {
        self.slots
    }
}
