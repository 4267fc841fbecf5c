//! Comparing a value that has no `Fingerprint` through what it does have.

use super::{Digest, Fingerprint, Fingerprinter};
use crate::recording::How;
use std::fmt::{self, Debug, Write};
use std::hash::{Hash, Hasher};

/// How much `Debug` text stands in for a value.
const DEBUG_BYTES: usize = 4096;

/// A second panic inside a panic hook aborts, so a panicking thread runs none of the user's code.
#[inline]
pub(super) fn may_run_user_code(to: &mut Fingerprinter) -> bool {
    let panicking = std::thread::panicking();
    if panicking {
        to.stop(How::Panicked);
    }
    !panicking
}

pub struct ByHash<'a, T: ?Sized>(pub(super) &'a T);

impl<T: Hash + ?Sized> Fingerprint for ByHash<'_, T> {
    fn fingerprint(&self, to: &mut Fingerprinter) {
        feed_hash(&|hasher| self.0.hash(hasher), to);
    }

    #[inline]
    fn digest(&self, fuel: usize) -> Digest {
        Fingerprinter::digest_with(|to| run_hash(|hasher| self.0.hash(hasher), to), 0, fuel)
    }
}

#[inline(never)]
fn feed_hash(hash: &dyn Fn(&mut AsHasher), to: &mut Fingerprinter) {
    // Apart, because a hand-written `Hash` need not mark where it ends.
    let value = to.apart(&|to| to.guarding(|to| run_hash(hash, to)));
    to.add(&value);
}

#[inline]
fn run_hash(hash: impl Fn(&mut AsHasher), to: &mut Fingerprinter) {
    if may_run_user_code(to) {
        to.note(How::Hash);
        hash(&mut AsHasher(to));
    }
}

pub(super) struct AsHasher<'a>(pub(super) &'a mut Fingerprinter);

impl AsHasher<'_> {
    /// `Hash` cannot fail, so unwinding is the only way out of one that does not end.
    #[inline]
    fn checked(&mut self) -> &mut Fingerprinter {
        if !self.0.may_go_on() {
            super::guard::break_off();
        }
        self.0
    }
}

macro_rules! write_numbers {
    ($($method:ident: $type:ty),*) => {$(
        #[inline]
        fn $method(&mut self, number: $type) {
            self.checked().word(number as u64, size_of::<$type>());
        }
    )*};
}

impl Hasher for AsHasher<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.checked().bytes(bytes);
    }

    write_numbers!(write_u8: u8, write_u16: u16, write_u32: u32, write_u64: u64, write_usize: usize);

    fn finish(&self) -> u64 {
        0
    }
}

/// A value seen through `AsRef`.
pub struct ByView<'a, T: ?Sized, V: ?Sized>(pub(super) &'a T, pub(super) fn(&T) -> &V);

impl<T: ?Sized, V: Fingerprint + ?Sized> Fingerprint for ByView<'_, T, V> {
    fn fingerprint(&self, to: &mut Fingerprinter) {
        if may_run_user_code(to) {
            to.note(How::AsRef);
            to.add(self.1(self.0));
        }
    }
}

pub struct ByDebug<'a, T: ?Sized>(pub(super) &'a T);

impl<T: Debug + ?Sized> Fingerprint for ByDebug<'_, T> {
    fn fingerprint(&self, to: &mut Fingerprinter) {
        if may_run_user_code(to) {
            to.note(How::Debug);
            // An error only means that we have read enough.
            let _ = write!(DebugText { to, room: DEBUG_BYTES }, "{:?}", self.0);
        }
    }
}

struct DebugText<'a> {
    to: &'a mut Fingerprinter,
    room: usize,
}

impl Write for DebugText<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let taken = text.len().min(self.room);
        self.to.run(&text.as_bytes()[..taken]);
        // Formatting costs far more than the bytes that it makes.
        self.to.spend(16);
        self.room -= taken;
        if self.room > 0 && self.to.may_go_on() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// A value of which only this much is known.
pub struct Stub(pub(super) usize, pub(super) How);

impl Stub {
    /// A value that the user told us not to read.
    pub const OPAQUE: Self = Self(0, How::Opaque);
    /// A value that is not safe to read.
    pub const UNREAD: Self = Self(0, How::Unread);
}

impl Fingerprint for Stub {
    #[inline]
    fn fingerprint(&self, to: &mut Fingerprinter) {
        to.note(self.1);
        to.length(self.0);
    }

    #[inline]
    fn digest(&self, _: usize) -> Digest {
        Digest::free(self.0 as u64, self.1)
    }
}
