//! The collector's synchronisation, swapped for loom's when it is model-checked.

#[cfg(loom)]
pub(crate) use loom::sync::{Mutex, MutexGuard, atomic::AtomicU64};
#[cfg(not(loom))]
pub(crate) use std::sync::{Mutex, MutexGuard, atomic::AtomicU64};

use std::cell::Cell;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Locks what no user's code runs under, so that poison says nothing.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A lock inside a collector.
#[derive(Default)]
pub(crate) struct Locked<T>(Mutex<T>);

impl<T> Locked<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A number that one thread writes and any thread reads. Adding needs no atomic instruction.
#[derive(Default)]
pub(crate) struct Word(AtomicU64);

impl Word {
    pub fn new(value: u64) -> Self {
        Self(AtomicU64::new(value))
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline]
    pub fn replace(&self, value: u64) -> u64 {
        let before = self.get();
        self.set(value);
        before
    }

    #[inline]
    pub fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }

    #[inline]
    pub fn sub(&self, amount: u64) {
        self.add(amount.wrapping_neg());
    }

    #[inline]
    pub fn include(&self, bits: u64) {
        self.set(self.get() | bits);
    }

    #[inline]
    pub fn raise_to(&self, value: u64) {
        if value > self.get() {
            self.set(value);
        }
    }

    /// Sets it so that whoever sees the value through [`Word::follow`] sees all earlier writes.
    #[inline]
    pub fn publish(&self, value: u64) {
        self.0.store(value, Release);
    }

    pub fn follow(&self) -> u64 {
        self.0.load(Acquire)
    }
}

/// A value in shared data that no thread but the recorder's holder ever looks at. Unlike a
/// [`Word`]'s, its loads can be dropped or fused by the compiler.
#[derive(Default)]
pub(crate) struct Private<T = u64>(Cell<T>);

// SAFETY: by the collector's protocol only one thread at a time uses it, and a recorder passes from
// one thread to the next through a lock.
unsafe impl<T: Send> Sync for Private<T> {}

impl<T: Copy> Private<T> {
    #[inline]
    pub fn get(&self) -> T {
        self.0.get()
    }

    #[inline]
    pub fn set(&self, value: T) {
        self.0.set(value);
    }
}
