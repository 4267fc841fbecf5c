//! `Fingerprint` for arrays: equal shapes and elements are equal, whatever the memory layout.

use super::shape::{Dims, Grid};
use super::{Digest, Fingerprint, Fingerprinter, SHORT, digest_bytes, fed_digest};
use crate::recording::How;
use xxhash_rust::xxh64::Xxh64;

/// What [`digest_bytes`] would give if these numbers lay in a row. `address` stands for too many.
fn digest_scattered<'a, T: Fingerprint + 'a>(
    numbers: impl ExactSizeIterator<Item = &'a T>,
    address: usize,
    fuel: usize,
) -> Digest {
    let bytes = numbers.len().saturating_mul(size_of::<T>());
    if bytes > fuel.max(SHORT) {
        return Digest::free(address as u64, How::TooLarge);
    }
    let (mut long, mut piece, mut filled) = (Xxh64::new(0), [0; 256], 0);
    numbers.for_each(|number| {
        piece[filled..][..size_of::<T>()].copy_from_slice(number.number_bytes());
        filled = (filled + size_of::<T>()) % piece.len();
        if filled == 0 {
            long.update(&piece);
        }
    });
    if bytes <= SHORT {
        return digest_bytes(&piece[..bytes], fuel);
    }
    long.update(&piece[..filled]);
    Digest::of_run(long.digest(), bytes, bytes)
}

macro_rules! arrays {
    ($($ndarray:ident),*) => {$(
        impl<S: $ndarray::Data<Elem: Fingerprint>, D: $ndarray::Dimension> Fingerprint for $ndarray::ArrayBase<S, D> {
            fn fingerprint(&self, to: &mut Fingerprinter) {
                to.add(self.shape());
                match self.as_slice() {
                    _ if !S::Elem::is_number() => to.each(self.iter()),
                    Some(elements) => S::Elem::fingerprint_all(elements, to),
                    None => to.digested_run(digest_scattered(self.iter(), self.address(), to.fuel_left())),
                }
            }

            fn digest(&self, fuel: usize) -> Digest {
                if !S::Elem::is_number() {
                    return fed_digest(self, fuel);
                }
                let elements = match self.as_slice() {
                    Some(elements) => S::Elem::digest_all(elements, fuel),
                    None => digest_scattered(self.iter(), self.address(), fuel),
                };
                self.shape().digest(fuel).then(elements)
            }

            fn address(&self) -> usize {
                self.as_ptr().addr()
            }
        }

        impl<S: $ndarray::Data, D: $ndarray::Dimension> Grid for $ndarray::ArrayBase<S, D> {
            fn dims(&self) -> Option<Dims> {
                let mut axes = self.shape().iter().map(|&length| length as u64);
                Some(Dims { rows: axes.next()?, cols: axes.next() })
            }
        }
    )*};
}
arrays!(ndarray16, ndarray17);
