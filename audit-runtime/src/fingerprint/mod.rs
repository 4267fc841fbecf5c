//! Turns a value into 64 bits that are equal when the values are, and says how far to trust them.

mod containers;
mod fingerprinter;
mod foreign;
mod guard;
#[doc(hidden)]
pub mod ladder;
#[cfg(feature = "ndarray")]
mod ndarray;
#[doc(hidden)]
pub mod outcome;
mod scalars;
mod serialize;
#[doc(hidden)]
pub mod shape;

pub use fingerprinter::Fingerprinter;
pub(crate) use guard::{guarded, note_new_site};

use crate::collector::Reading;
use crate::recording::{Footprint, How};
use std::hash::{BuildHasher, Hash, Hasher};
use xxhash_rust::{xxh3::xxh3_64, xxh64::xxh64};

/// How a type is compared. Derive it, or feed every part that tells two values apart.
pub trait Fingerprint {
    /// Feeds the value's content to `to`.
    fn fingerprint(&self, to: &mut Fingerprinter);

    /// Feeds a run of values. Numbers override it to go in as one run of bytes.
    #[doc(hidden)]
    fn fingerprint_all(values: &[Self], to: &mut Fingerprinter)
    where
        Self: Sized,
    {
        to.each(values);
    }

    /// Whether it is such a number.
    #[doc(hidden)]
    fn is_number() -> bool
    where
        Self: Sized,
    {
        false
    }

    /// The bytes of such a number.
    #[doc(hidden)]
    fn number_bytes(&self) -> &[u8] {
        &[]
    }

    /// The whole value's fingerprint. Small types override it, so as to be read in registers.
    #[doc(hidden)]
    fn digest(&self, fuel: usize) -> Digest {
        fed_digest(self, fuel)
    }

    /// The same for a run of values that is a whole argument.
    #[doc(hidden)]
    fn digest_all(values: &[Self], fuel: usize) -> Digest
    where
        Self: Sized,
    {
        fed_digest(values, fuel)
    }

    /// The stand-in for a value that could not be read to its end.
    #[doc(hidden)]
    fn address(&self) -> usize {
        0
    }

    /// Hands the value over as an argument. Instrumented structs override it to go field by field.
    #[doc(hidden)]
    #[inline(always)]
    fn read_as(&self, reading: &mut Reading) {
        reading.whole(self);
    }

    /// The name of an instrumented enum's variant.
    #[doc(hidden)]
    fn variant(&self) -> Option<&'static str> {
        None
    }
}

#[inline]
fn fed_digest<T: Fingerprint + ?Sized>(value: &T, fuel: usize) -> Digest {
    digest_of(&|to| value.fingerprint(to), value.address(), fuel)
}

/// Not generic, so that it is compiled once and not for every type of every program.
#[inline(never)]
fn digest_of(feed: &dyn Fn(&mut Fingerprinter), address: usize, fuel: usize) -> Digest {
    Fingerprinter::digest_with(feed, address, fuel)
}

/// One value's fingerprint.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digest {
    pub value: u64,
    /// The value is a hash, as against a number or an address that stands for itself.
    is_mixed: bool,
    pub how: How,
    /// The fuel that it took.
    pub work: usize,
    pub size: Footprint,
}

impl Digest {
    /// Not 0, which [`fold`] makes of its own constants.
    const NONE: Self = Self::free(ODD, How::Fingerprint);

    #[inline]
    pub(crate) const fn free(value: u64, how: How) -> Self {
        Self { value, is_mixed: false, how, work: 0, size: Footprint { bytes: 0, blocks: 0 } }
    }

    /// That of a run of `length` bytes.
    #[inline(always)]
    const fn of_run(hash: u64, length: usize, work: usize) -> Self {
        let size = Footprint { bytes: length as u64, blocks: 1 };
        Self { value: hash, is_mixed: true, how: How::Fingerprint, work, size }
    }

    /// A well mixed key for what `before` stands for and then this. A hash needs no second mixing.
    /// A list starts from its function's `instance`, without which `(a, Some(b))` would be `(b, Some(a))`.
    #[inline(always)]
    pub(crate) fn after(&self, before: u64) -> u64 {
        if self.is_mixed { before.wrapping_mul(ODD) ^ self.value } else { fold(before ^ self.value) }
    }

    /// This one inside something that has no other content. Each such layer changes it.
    #[inline]
    fn wrapped(self) -> Self {
        Self { value: fold(self.value), is_mixed: false, ..self }
    }

    /// This one with another after it.
    #[inline]
    fn then(self, next: Self) -> Self {
        let (how, work, size) = (self.how.max(next.how), self.work + next.work, self.size + next.size);
        Self { value: fold(self.value) ^ next.value, is_mixed: next.is_mixed, how, work, size }
    }
}

const ODD: u64 = 0xd6e8_feb8_6659_fd93;
/// Up to here bytes are two words, and one multiplication is enough.
const TINY: usize = 16;
/// XXH3 collides on longer structured inputs (see the tests), so XXH64 takes over from here.
const SHORT: usize = 240;
/// A run of bytes hashes about this many times faster than the same bytes one field at a time.
const BULK_DISCOUNT: usize = 16;
/// The most work that one value gets: about a gigabyte of small fields. It also ends the walk of a
/// graph whose shared nodes would be visited exponentially often.
pub(crate) const FULL_FUEL: usize = 1 << 30;

/// The fingerprint of a run of bytes that stands alone.
#[cfg_attr(not(debug_assertions), inline(always))]
fn digest_bytes(bytes: &[u8], fuel: usize) -> Digest {
    if bytes.len() <= SHORT {
        return Digest::of_run(hash_short(bytes), bytes.len(), 0);
    }
    std::hint::cold_path();
    let work = bytes.len() / BULK_DISCOUNT;
    if work > fuel {
        return Digest { is_mixed: true, ..Digest::free(hash_place(bytes), How::TooLarge) };
    }
    Digest::of_run(xxh64(bytes, 0), bytes.len(), work)
}

#[inline(never)]
fn hash_place(bytes: &[u8]) -> u64 {
    mix(mix(bytes.as_ptr().addr() as u64) ^ bytes.len() as u64)
}

/// The same for rows of numbers, which need no [`Fingerprinter`] either.
fn digest_rows<T: Fingerprint>(rows: &[Vec<T>], fuel: usize) -> Digest {
    const WORK_PER_ROW: usize = 16;
    let own = Footprint { bytes: size_of_val(rows) as u64, blocks: 1 };
    let mut all = Digest { size: own, ..Digest::free(rows.len() as u64, How::Fingerprint) };
    for row in rows {
        all.work += WORK_PER_ROW;
        all = all.then(T::digest_all(row, fuel.saturating_sub(all.work)));
        if all.work > fuel || all.how == How::TooLarge {
            return Digest { value: rows.address() as u64, is_mixed: false, how: How::TooLarge, ..all };
        }
    }
    all
}

#[inline(always)]
fn hash_short(bytes: &[u8]) -> u64 {
    #[inline(never)]
    fn longer(bytes: &[u8]) -> u64 {
        xxh3_64(bytes)
    }
    if bytes.len() > TINY {
        return longer(bytes);
    }
    let mut hasher = foldhash::fast::FixedState::with_seed(0).build_hasher();
    hasher.write(bytes);
    hasher.finish()
}

/// Spreads every bit over the word. It is one-to-one, so it makes no collision of its own.
#[inline]
pub(crate) fn mix(mut word: u64) -> u64 {
    word = (word ^ (word >> 32)).wrapping_mul(ODD);
    word = (word ^ (word >> 32)).wrapping_mul(ODD);
    word ^ (word >> 32)
}

/// A quicker [`mix`], for the path that every call takes. It collides no more than by chance, though sums of it do.
#[inline(always)]
pub(crate) fn fold(word: u64) -> u64 {
    let product = u128::from(word ^ 0xa076_1d64_78bd_642f) * u128::from(word.rotate_left(32) ^ 0xe703_7ed1_a0b4_28db);
    product as u64 ^ (product >> 64) as u64
}

/// A word for an id, an address or a discriminant: what hashes as a number or two.
#[inline]
pub(crate) fn word_of(value: &impl Hash) -> u64 {
    struct Words(u64);
    impl Hasher for Words {
        #[inline]
        fn write(&mut self, bytes: &[u8]) {
            bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
        }

        #[inline]
        fn write_u64(&mut self, word: u64) {
            self.0 = self.0.rotate_left(24) ^ word;
        }

        #[inline]
        fn write_usize(&mut self, word: usize) {
            self.write_u64(word as u64);
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }
    let mut words = Words(0);
    value.hash(&mut words);
    words.0
}

#[cfg(all(test, not(loom)))]
mod tests;
