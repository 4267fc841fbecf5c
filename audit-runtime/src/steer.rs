//! Helpers with which the macro's code keeps type inference, coercions and lints as they were.

use std::marker::PhantomData;

/// A function's return type, as a value, so that it can hold what only inference knows. It is
/// invariant, as the compiler passes a closure's signature only between types that are equal.
pub struct Slot<R>(PhantomData<fn(R) -> R>);

impl<R> Slot<R> {
    /// The only value.
    pub const NEW: Self = Self(PhantomData);

    /// Runs a function's body, so that its `return` and `?` come back to the caller of this.
    #[inline(always)]
    pub fn run(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    /// For a dead branch, which tells the compiler the type of the live ones.
    pub fn conjure(self) -> R {
        never()
    }

    /// The same for a function that returns a future of `R`.
    pub fn conjure_future<F: Future<Output = R>>(self) -> crate::future::Audited<F, R> {
        never()
    }

    /// Tells an expression which type it is to have.
    #[inline(always)]
    pub fn expect(self, value: R) -> R {
        value
    }
}

impl<R> Clone for Slot<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Slot<R> {}

/// For the `else` of an `if true` around a body, after which no code counts as unreachable.
#[inline(always)]
pub fn never() -> ! {
    unreachable!()
}

/// The type `!`, which stable Rust lets one write only as a return type.
pub type Never = <fn() -> ! as Returns>::Output;

pub trait Returns {
    type Output;
}

impl<R> Returns for fn() -> R {
    type Output = R;
}
