//! `Fingerprint` for arrays: equal shapes and elements are equal, whatever the memory layout.

use super::shape::{Dims, Grid};
use super::{Fingerprint, Fingerprinter};

macro_rules! arrays {
    ($($ndarray:ident),*) => {$(
        impl<S: $ndarray::Data<Elem: Fingerprint>, D: $ndarray::Dimension> Fingerprint for $ndarray::ArrayBase<S, D> {
            fn fingerprint(&self, to: &mut Fingerprinter) {
                to.add(self.shape());
                match self.as_slice() {
                    Some(elements) => S::Elem::fingerprint_all(elements, to),
                    None => {
                        let _ = self.iter().all(|element| {
                            to.add(element);
                            !to.stopped
                        });
                    }
                }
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
