//! The size of an argument, where it is a slice, a nested `Vec` or an array.

use super::ladder::rungs;
pub use crate::recording::Dims;

pub trait Rows {
    fn rows(&self) -> usize;
}

pub trait Grid {
    fn dims(&self) -> Option<Dims>;
}

macro_rules! sequences {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<T, $($generics)*> Rows for $type {
            fn rows(&self) -> usize {
                self.len()
            }
        }

        impl<T: Rows, $($generics)*> Grid for $type {
            fn dims(&self) -> Option<Dims> {
                Some(Dims { rows: self.len() as u64, cols: Some(self.first().map_or(0, T::rows) as u64) })
            }
        }
    )*};
}
sequences!([] [T], [] Vec<T>, [const N: usize] [T; N]);

macro_rules! pointers {
    ($($type:ty),*) => {$(
        impl<T: Rows + ?Sized> Rows for $type {
            fn rows(&self) -> usize {
                (**self).rows()
            }
        }

        impl<T: Grid + ?Sized> Grid for $type {
            fn dims(&self) -> Option<Dims> {
                (**self).dims()
            }
        }
    )*};
}
pointers!(&T, &mut T, Box<T>, std::rc::Rc<T>, std::sync::Arc<T>);

rungs!(of: Nested Flat Shapeless);

impl<T: Grid + ?Sized> Nested<'_, T> {
    #[inline]
    pub fn dims(&self) -> Option<Dims> {
        self.value().dims()
    }
}

impl<T: Rows + ?Sized> Flat<'_, T> {
    #[inline]
    pub fn dims(&self) -> Option<Dims> {
        Some(Dims { rows: self.value().rows() as u64, cols: None })
    }
}

impl<T: ?Sized> Shapeless<'_, T> {
    #[inline]
    pub fn dims(&self) {}
}

/// The value of a `dims` option, in whatever integer types the user has at hand.
pub fn given(rows: impl TryInto<u64>, cols: impl TryInto<u64>) -> Option<Dims> {
    Some(Dims { rows: rows.try_into().ok()?, cols: cols.try_into().ok() })
}
