//! `Fingerprint` for values with no parts: numbers, text, times and addresses.

use super::{Digest, Fingerprint, Fingerprinter, digest_bytes};
use crate::recording::How;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{self, Ordering::Relaxed};

/// Only the primitive integers and floats.
trait Number {}

#[inline(always)]
fn bytes_of<T: Number>(values: &[T]) -> &[u8] {
    // SAFETY: a number has no padding, so all of the slice's bytes are initialised.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Number for $type {}

        impl Fingerprint for $type {
            #[inline]
            fn fingerprint(&self, to: &mut Fingerprinter) {
                to.word(self.digest(0).value, size_of::<Self>());
            }

            #[inline]
            fn fingerprint_all(values: &[Self], to: &mut Fingerprinter) {
                to.run(bytes_of(values));
            }

            fn is_number() -> bool {
                true
            }

            #[inline]
            fn number_bytes(&self) -> &[u8] {
                bytes_of(std::slice::from_ref(self))
            }

            #[inline]
            fn digest_all(values: &[Self], fuel: usize) -> Digest {
                digest_bytes(bytes_of(values), fuel)
            }

            #[inline(always)]
            fn digest(&self, fuel: usize) -> Digest {
                digest_number(&self.to_ne_bytes(), fuel)
            }
        }
    )*};
}
numbers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);

/// A number that fits the fingerprint is its own.
#[inline(always)]
fn digest_number(bytes: &[u8], fuel: usize) -> Digest {
    let mut word = [0; 8];
    match word.get_mut(..bytes.len()) {
        Some(room) => room.copy_from_slice(bytes),
        None => return digest_bytes(bytes, fuel),
    }
    Digest::free(u64::from_ne_bytes(word), How::Fingerprint)
}

/// Types that are compared as some simpler value.
macro_rules! compared_as {
    ($($($type:ty),+ => |$value:ident| $simpler:expr;)*) => {$($(
        impl Fingerprint for $type {
            #[inline]
            fn fingerprint(&self, to: &mut Fingerprinter) {
                let $value = self;
                $simpler.fingerprint(to);
            }

            #[inline(always)]
            fn digest(&self, fuel: usize) -> Digest {
                let $value = self;
                $simpler.digest(fuel)
            }
        }
    )+)*};
}
compared_as! {
    (), std::ops::RangeFull, std::marker::PhantomPinned, std::convert::Infallible => |_nothing| 0u8;
    bool => |value| u8::from(*value);
    char => |value| u32::from(*value);
    std::cmp::Ordering => |value| (*value as i8);
    std::time::Duration => |value| value.as_nanos();
    str, String => |value| Bytes(value.as_bytes());
    CStr, CString => |value| Bytes(value.to_bytes());
    OsStr, OsString => |value| Bytes(value.as_encoded_bytes());
    Path, PathBuf => |value| value.as_os_str();
    NonZero<u8>, NonZero<u16>, NonZero<u32>, NonZero<u64>, NonZero<u128>, NonZero<usize>,
    NonZero<i8>, NonZero<i16>, NonZero<i32>, NonZero<i64>, NonZero<i128>, NonZero<isize> => |value| value.get();
    atomic::AtomicBool, atomic::AtomicU8, atomic::AtomicU16, atomic::AtomicU32, atomic::AtomicU64,
    atomic::AtomicUsize, atomic::AtomicI8, atomic::AtomicI16, atomic::AtomicI32, atomic::AtomicI64,
    atomic::AtomicIsize => |value| value.load(Relaxed);
}

struct Bytes<'a>(&'a [u8]);

impl Fingerprint for Bytes<'_> {
    #[inline]
    fn fingerprint(&self, to: &mut Fingerprinter) {
        to.bytes(self.0);
    }

    #[inline(always)]
    fn digest(&self, fuel: usize) -> Digest {
        digest_bytes(self.0, fuel)
    }
}

/// Types whose private content only their `Hash` shows.
macro_rules! hashed {
    ($($type:ty),*) => {$(
        impl Fingerprint for $type {
            fn fingerprint(&self, to: &mut Fingerprinter) {
                std::hash::Hash::hash(self, &mut super::foreign::AsHasher(to));
            }
        }
    )*};
}
hashed!(
    std::time::Instant,
    std::time::SystemTime,
    std::net::IpAddr,
    std::net::Ipv4Addr,
    std::net::Ipv6Addr,
    std::net::SocketAddr,
    std::any::TypeId
);

impl<T: ?Sized> Fingerprint for std::marker::PhantomData<T> {
    fn fingerprint(&self, _: &mut Fingerprinter) {}
}

/// A pointer proves nothing: what it points at changes, and addresses are reused.
impl<T: ?Sized> Fingerprint for *const T {
    fn fingerprint(&self, to: &mut Fingerprinter) {
        to.note(How::Address);
        to.length(self.addr());
    }
}

impl<T: ?Sized> Fingerprint for *mut T {
    fn fingerprint(&self, to: &mut Fingerprinter) {
        self.cast_const().fingerprint(to);
    }
}

impl<T: ?Sized> Fingerprint for std::ptr::NonNull<T> {
    fn fingerprint(&self, to: &mut Fingerprinter) {
        self.as_ptr().fingerprint(to);
    }
}
