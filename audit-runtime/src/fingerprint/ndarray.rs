//! `Fingerprint` for arrays: equal shapes and elements are equal, whatever the memory layout.

use super::shape::{Dims, Grid};
use super::{Digest, Fingerprint, Fingerprinter, SHORT, digest_of, fed_digest};

fn feed_each<'a, T: Fingerprint + 'a>(mut elements: impl Iterator<Item = &'a T>, to: &mut Fingerprinter) {
    while !to.stopped
        && let Some(element) = elements.next()
    {
        to.add(element);
    }
}

macro_rules! arrays {
    ($($ndarray:ident),*) => {$(
        impl<S: $ndarray::Data<Elem: Fingerprint>, D: $ndarray::Dimension> Fingerprint for $ndarray::ArrayBase<S, D> {
            fn fingerprint(&self, to: &mut Fingerprinter) {
                to.add(self.shape());
                let each = |to: &mut Fingerprinter| feed_each(self.iter(), to);
                match self.as_slice() {
                    Some(elements) => S::Elem::fingerprint_all(elements, to),
                    // In one piece, these would have been a long run of bytes.
                    None if S::Elem::is_number() && self.len().saturating_mul(size_of::<S::Elem>()) > SHORT => {
                        let run = to.apart(&each);
                        to.add(&run);
                    }
                    None => each(to),
                }
            }

            fn digest(&self, fuel: usize) -> Digest {
                if !S::Elem::is_number() {
                    return fed_digest(self, fuel);
                }
                let elements = match self.as_slice() {
                    Some(elements) => S::Elem::digest_all(elements, fuel),
                    None => digest_of(&|to| feed_each(self.iter(), to), self.address(), fuel),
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
