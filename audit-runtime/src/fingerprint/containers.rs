//! `Fingerprint` for what holds other values: pointers, collections, tuples and cells.

use super::{Digest, Fingerprint, Fingerprinter};
use crate::collector::Reading;
use crate::recording::{Footprint, How};
use std::borrow::Cow;
use std::cell::{Cell, OnceCell, Ref, RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::ops::{self, Deref};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// Types that are compared as what they point at.
macro_rules! pointers {
    ($([$($generics:tt)*] $type:ty $({ $($more:item)* })?;)*) => {$(
        impl<$($generics)*> Fingerprint for $type {
            $($($more)*)?

            #[inline]
            fn fingerprint(&self, to: &mut Fingerprinter) {
                to.add(&**self);
            }

            #[inline(always)]
            fn digest(&self, fuel: usize) -> Digest {
                (**self).digest(fuel)
            }

            #[inline(always)]
            fn read_as(&self, reading: &mut Reading) {
                (**self).read_as(reading);
            }

            fn variant(&self) -> Option<&'static str> {
                (**self).variant()
            }
        }
    )*};
}
pointers! {
    [T: Fingerprint + ?Sized] &T;
    [T: Fingerprint + ?Sized] &mut T;
    [T: Fingerprint + ?Sized] Box<T>;
    [T: Fingerprint + ?Sized] Rc<T>;
    [T: Fingerprint + ?Sized] Arc<T>;
    [T: Fingerprint + ?Sized] Ref<'_, T>;
    [T: Fingerprint + ?Sized] RefMut<'_, T>;
    [T: Fingerprint + ?Sized] MutexGuard<'_, T>;
    [T: Fingerprint + ?Sized] RwLockReadGuard<'_, T>;
    [T: Fingerprint + ?Sized] RwLockWriteGuard<'_, T>;
    [T: Fingerprint + ToOwned + ?Sized] Cow<'_, T>;
    [T: Fingerprint] Vec<T> {
        fn digest_all(rows: &[Self], fuel: usize) -> Digest {
            if T::is_number() { super::digest_rows(rows, fuel) } else { super::fed_digest(rows, fuel) }
        }
    };
}

impl<P: Deref<Target: Fingerprint>> Fingerprint for Pin<P> {
    fn fingerprint(&self, to: &mut Fingerprinter) {
        to.add(&**self);
    }
}

impl<T: Fingerprint> Fingerprint for [T] {
    #[inline]
    fn fingerprint(&self, to: &mut Fingerprinter) {
        to.length(self.len());
        // Values of no size are all alike, and there can be more of them than there is time.
        let shown = if size_of::<T>() == 0 { self.len().min(1) } else { self.len() };
        T::fingerprint_all(&self[..shown], to);
    }

    #[inline(always)]
    fn digest(&self, fuel: usize) -> Digest {
        T::digest_all(self, fuel)
    }

    fn address(&self) -> usize {
        self.as_ptr().addr().rotate_left(24) ^ self.len()
    }
}

impl<T: Fingerprint, const N: usize> Fingerprint for [T; N] {
    #[inline]
    fn fingerprint(&self, to: &mut Fingerprinter) {
        T::fingerprint_all(self, to);
    }

    #[inline]
    fn fingerprint_all(arrays: &[Self], to: &mut Fingerprinter) {
        T::fingerprint_all(arrays.as_flattened(), to);
    }
}

/// Types that are compared by the given steps.
macro_rules! fed {
    ($([$($generics:tt)*] $type:ty => |$value:ident, $to:ident| $feed:expr;)*) => {$(
        impl<$($generics)*> Fingerprint for $type {
            #[inline]
            fn fingerprint(&self, $to: &mut Fingerprinter) {
                let $value = self;
                $feed
            }
        }
    )*};
}
fed! {
    [T: Fingerprint] VecDeque<T> => |items, to| to.sequence(items);
    [T: Fingerprint] LinkedList<T> => |items, to| to.sequence(items);
    [T: Fingerprint] BTreeSet<T> => |items, to| to.sequence(items);
    [K: Fingerprint, V: Fingerprint] BTreeMap<K, V> => |items, to| to.sequence(items);
    [T: Fingerprint] BinaryHeap<T> => |items, to| to.unordered(items);
    [T: Fingerprint, S] HashSet<T, S> => |items, to| to.unordered(items);
    [K: Fingerprint, V: Fingerprint, S] HashMap<K, V, S> => |items, to| to.unordered(items);
    [T: Fingerprint] std::slice::Iter<'_, T> => |rest, to| to.add(rest.as_slice());
    [T: Fingerprint] std::vec::IntoIter<T> => |rest, to| to.add(rest.as_slice());
    [] std::str::Chars<'_> => |rest, to| to.add(rest.as_str());
    [] std::str::CharIndices<'_> => |rest, to| to.add(&(rest.offset(), rest.as_str()));
    [T: Fingerprint] std::io::Cursor<T> => |cursor, to| to.add(&(cursor.position(), cursor.get_ref()));
    [T: Fingerprint] ops::Range<T> => |range, to| to.add(&(&range.start, &range.end));
    [T: Fingerprint] ops::RangeFrom<T> => |range, to| to.add(&range.start);
    [T: Fingerprint] ops::RangeTo<T> => |range, to| to.add(&range.end);
    // Its end bound tells an exhausted range from a fresh one.
    [T: Fingerprint] ops::RangeInclusive<T> => |range, to| {
        let fresh = matches!(ops::RangeBounds::end_bound(range), ops::Bound::Included(_));
        to.add(&(range.start(), range.end(), fresh));
    };
    [T: Fingerprint] std::cmp::Reverse<T> => |value, to| to.add(&value.0);
    [T: Fingerprint] std::num::Wrapping<T> => |value, to| to.add(&value.0);
    [T: Fingerprint, E: Fingerprint] Result<T, E> => |result, to| match result {
        Ok(value) => to.add(&(true, value)),
        Err(error) => to.add(&(false, error)),
    };
    [T: Fingerprint + Copy] Cell<T> => |cell, to| to.add(&cell.get());
    [T: Fingerprint] OnceCell<T> => |cell, to| to.add(&cell.get());
    [T: Fingerprint] OnceLock<T> => |cell, to| to.add(&cell.get());
    [T: Fingerprint + ?Sized] RefCell<T> => |cell, to| if_free(cell, cell.try_borrow().ok(), to);
    [T: Fingerprint + ?Sized] Mutex<T> => |lock, to| if_free(lock, lock.try_lock().ok(), to);
    [T: Fingerprint + ?Sized] RwLock<T> => |lock, to| if_free(lock, lock.try_read().ok(), to);
    // Following one would as a rule lead back to where we came from.
    [T: ?Sized] std::rc::Weak<T> => |weak, to| to.add(&weak.as_ptr());
    [T: ?Sized] std::sync::Weak<T> => |weak, to| to.add(&weak.as_ptr());
}

impl<T: Fingerprint> Fingerprint for Option<T> {
    #[inline]
    fn fingerprint(&self, to: &mut Fingerprinter) {
        match self {
            Some(value) => to.add(&(true, value)),
            None => to.add(&false),
        }
    }

    #[inline]
    fn digest(&self, fuel: usize) -> Digest {
        self.as_ref().map_or(Digest::NONE, |value| value.digest(fuel).wrapped())
    }
}

fn if_free<L: ?Sized>(lock: &L, content: Option<impl Fingerprint>, to: &mut Fingerprinter) {
    match content {
        // A panic must not unwind through the guard, or it would poison the program's lock.
        Some(content) => to.guarding(|to| to.add(&content)),
        None => {
            to.note(How::Locked);
            to.length((&raw const *lock).addr());
        }
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Fingerprint, $($rest: Fingerprint),*> Fingerprint for ($first, $($rest),*) {
            #[inline]
            #[allow(non_snake_case)]
            fn fingerprint(&self, to: &mut Fingerprinter) {
                let ($first, $($rest),*) = self;
                $first.fingerprint(to);
                $($rest.fingerprint(to);)*
            }

            #[inline]
            #[allow(non_snake_case)]
            fn digest(&self, fuel: usize) -> Digest {
                let ($first, $($rest),*) = self;
                if !($first::is_number() $(&& $rest::is_number())*) {
                    return super::fed_digest(self, fuel);
                }
                let size = Footprint { bytes: size_of::<Self>() as u64, blocks: 0 };
                Digest { size, ..$first.digest(fuel)$(.then($rest.digest(fuel)))* }
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L);
