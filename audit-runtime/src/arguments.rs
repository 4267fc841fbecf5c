//! A call's arguments as the macro's code hands them over: a list, `(first, (second, ()))`.
//!
//! Its type names only the arguments' types. So functions with one signature share one copy of the
//! code that reads them, where a closure would make a copy for each.

use crate::collector::{Details, Reading};
use crate::fingerprint::{Digest, Fingerprint, guarded};
use crate::recording::{Dims, How};

/// The list, or one element of it.
pub trait Arguments {
    fn read(&mut self, reading: &mut Reading);
}

impl Arguments for () {
    #[inline(always)]
    fn read(&mut self, _: &mut Reading) {}
}

/// An element under a `cfg`, which may have made it `()`.
impl<A: Arguments> Arguments for (A,) {
    #[inline(always)]
    fn read(&mut self, reading: &mut Reading) {
        self.0.read(reading);
    }
}

impl<A: Arguments, Rest: Arguments> Arguments for (A, Rest) {
    #[inline(always)]
    fn read(&mut self, reading: &mut Reading) {
        self.0.read(reading);
        self.1.read(reading);
    }
}

impl Arguments for &mut dyn Arguments {
    #[inline(always)]
    fn read(&mut self, reading: &mut Reading) {
        (**self).read(reading);
    }
}

/// One argument.
pub struct Argument<T>(pub T);

impl<T: Fingerprint> Arguments for Argument<T> {
    #[inline(always)]
    fn read(&mut self, reading: &mut Reading) {
        reading.argument(&self.0);
    }
}

/// One argument of a whole program's function. All lists share one copy of the code for its type.
pub struct UnmarkedArgument<T>(pub T);

impl<T: Fingerprint> Arguments for UnmarkedArgument<T> {
    #[inline(never)]
    fn read(&mut self, reading: &mut Reading) {
        reading.argument(&self.0);
    }
}

/// A list whose elements are made one at a time, as an option's expression may borrow mutably.
pub struct InTurn<F: FnMut(&mut Reading)>(pub F);

impl<F: FnMut(&mut Reading)> Arguments for InTurn<F> {
    #[inline(always)]
    fn read(&mut self, reading: &mut Reading) {
        self.0(reading);
    }
}

/// A `key` expression. One that panics leaves the input unknown.
pub struct Key<F: FnMut(&mut Reading)>(pub F);

impl<F: FnMut(&mut Reading)> Arguments for Key<F> {
    #[inline(always)]
    fn read(&mut self, reading: &mut Reading) {
        if guarded(|| self.0(reading)).is_none() {
            Digest::free(0, How::Panicked).read(reading);
        }
    }
}

/// An argument that has been fingerprinted already.
impl Arguments for Digest {
    fn read(&mut self, reading: &mut Reading) {
        reading.add_apart(None, self);
    }
}

/// An offer of the input's size. The first holds.
impl Arguments for Option<Dims> {
    #[inline(always)]
    fn read(&mut self, reading: &mut Reading) {
        if let Some(details) = reading.details() {
            details.dims = details.dims.or(*self);
        }
    }
}

/// `dims` and `show`, which run only for the calls that are described.
pub struct Describe<F: FnMut(&mut Details)>(pub F);

impl<F: FnMut(&mut Details)> Arguments for Describe<F> {
    #[inline(always)]
    fn read(&mut self, reading: &mut Reading) {
        reading.details().map(&mut self.0);
    }
}
