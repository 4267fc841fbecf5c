//! Picks the best comparison that a type allows, with no trait bound.
//!
//! Each rung is a type that derefs to the next and has a method `pick` only where its bound holds.
//! Method lookup walks down the derefs and takes the first that applies. That happens where the
//! macro is expanded, so inside a generic function it sees only the declared bounds.

use super::Fingerprint;
pub use super::foreign::Stub;
use super::foreign::{ByDebug, ByHash, ByView};
use super::serialize::BySerialize;
use crate::recording::How;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::marker::PhantomData;
use std::path::Path;

/// Declares a chain of rungs, top first, and the function that steps onto it.
macro_rules! rungs {
    ($start:ident: $top:ident $($rung:ident)*) => {
        #[inline]
        pub fn $start<T: ?Sized>(value: &T) -> $top<'_, T> {
            $top::new(value)
        }
        $crate::fingerprint::ladder::rungs!(@ $top $($rung)*);
    };
    (@ $last:ident) => {
        pub struct $last<'a, T: ?Sized, Mode = ()>(&'a T, std::marker::PhantomData<Mode>);
        impl<'a, T: ?Sized, Mode> $last<'a, T, Mode> {
            #[inline(always)]
            fn new(value: &'a T) -> Self {
                Self(value, std::marker::PhantomData)
            }
            #[inline(always)]
            fn value(&self) -> &'a T {
                self.0
            }
        }
    };
    (@ $rung:ident $next:ident $($rest:ident)*) => {
        pub struct $rung<'a, T: ?Sized, Mode = ()>($next<'a, T, Mode>);
        impl<'a, T: ?Sized, Mode> $rung<'a, T, Mode> {
            #[inline(always)]
            fn new(value: &'a T) -> Self {
                Self($next::new(value))
            }
        }
        impl<'a, T: ?Sized, Mode> std::ops::Deref for $rung<'a, T, Mode> {
            type Target = $next<'a, T, Mode>;
            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
        $crate::fingerprint::ladder::rungs!(@ $next $($rest)*);
    };
}
pub(super) use rungs;

rungs!(argument: Copied Own Hashed Serialized Text Binary Located Debugged Pointed Bottom);

/// A result: `Debug` text would prove nothing, so it is not made.
pub struct ByContent(PhantomData<()>);
/// Code that nobody marked by hand: its `Serialize`, `AsRef` and `Debug` may do anything.
pub struct Unmarked(PhantomData<()>);

/// The modes that run the user's `Serialize` and `AsRef`.
pub trait Marked {}
impl Marked for () {}
impl Marked for ByContent {}

#[inline]
pub fn result<T: ?Sized>(value: &T) -> Copied<'_, T, ByContent> {
    Copied::new(value)
}

#[inline]
pub fn unmarked<T: ?Sized>(value: &T) -> Copied<'_, T, Unmarked> {
    Copied::new(value)
}

/// For `dyn` types. A trait written for `dyn Trait` holds only for `'static`, which lookup cannot
/// see and the borrow checker would then refuse.
#[inline]
pub fn by_address<T: ?Sized>(value: &T) -> Pointed<'_, T> {
    Pointed::new(value)
}

/// What fits a register or two. Handing over a copy leaves the variable free to stay in them.
pub trait Small: Fingerprint + Copy {}
impl<T: Fingerprint + ?Sized> Small for &T {}
macro_rules! small {
    ($($type:ty),*) => {$(impl Small for $type {})*};
}
small!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64, bool, char);

impl<T: Small, M> Copied<'_, T, M> {
    #[inline]
    pub fn pick(&self) -> T {
        *self.value()
    }
}

impl<'a, T: Fingerprint + ?Sized, M> Own<'a, T, M> {
    #[inline]
    pub fn pick(&self) -> &'a T {
        self.value()
    }
}

impl<'a, T: Hash + ?Sized, M> Hashed<'a, T, M> {
    #[inline]
    pub fn pick(&self) -> ByHash<'a, T> {
        ByHash(self.value())
    }
}

impl<'a, T: serde::Serialize + ?Sized, M: Marked> Serialized<'a, T, M> {
    #[inline]
    pub fn pick(&self) -> BySerialize<'a, T> {
        BySerialize(self.value())
    }
}

macro_rules! views {
    ($($rung:ident: $view:ty),*) => {$(
        impl<'a, T: AsRef<$view> + ?Sized, M: Marked> $rung<'a, T, M> {
            #[inline]
            pub fn pick(&self) -> ByView<'a, T, $view> {
                ByView(self.value(), T::as_ref)
            }
        }
    )*};
}
views!(Text: str, Binary: [u8], Located: Path);

impl<'a, T: Debug + ?Sized> Debugged<'a, T> {
    #[inline]
    pub fn pick(&self) -> ByDebug<'a, T> {
        ByDebug(self.value())
    }
}

/// What leads to a value elsewhere.
pub trait Pointer: std::ops::Deref {}
impl<T: ?Sized> Pointer for &T {}
impl<T: ?Sized> Pointer for &mut T {}
impl<T: ?Sized> Pointer for Box<T> {}
impl<T: ?Sized> Pointer for std::rc::Rc<T> {}
impl<T: ?Sized> Pointer for std::sync::Arc<T> {}
impl<T> Pointer for Vec<T> {}
impl<P: Pointer> Pointer for std::pin::Pin<P> {}

impl<T: Pointer, M> Pointed<'_, T, M> {
    #[inline]
    pub fn pick(&self) -> Stub {
        let target: &T::Target = self.value();
        // Hashing the pointer takes in its length or its vtable too.
        let place = super::word_of(&std::ptr::from_ref(target)) as usize;
        // A trait object with no data is all in its vtable, and an empty slice in its length.
        let is_bare = size_of_val(target) == 0 && size_of::<&T::Target>() > size_of::<&()>();
        Stub(place, if is_bare { How::Fingerprint } else { How::Address })
    }
}

impl<T: ?Sized, M> Bottom<'_, T, M> {
    #[inline]
    pub fn pick(&self) -> Stub {
        Stub(0, How::Unread)
    }
}

rungs!(shown: ShownDebug ShownDisplay ShownNot);

impl<T: Debug + ?Sized> ShownDebug<'_, T> {
    pub fn write(&self, to: &mut dyn std::fmt::Write) -> std::fmt::Result {
        write!(to, "{:?}", self.value())
    }
}

impl<T: Display + ?Sized> ShownDisplay<'_, T> {
    pub fn write(&self, to: &mut dyn std::fmt::Write) -> std::fmt::Result {
        write!(to, "{}", self.value())
    }
}

impl<T: ?Sized> ShownNot<'_, T> {
    pub fn write(&self, to: &mut dyn std::fmt::Write) -> std::fmt::Result {
        to.write_str("(no Debug or Display)")
    }
}

rungs!(label: LabelDisplay LabelDebug);

impl<T: Display + ?Sized> LabelDisplay<'_, T> {
    pub fn write(&self, to: &mut dyn std::fmt::Write) -> std::fmt::Result {
        write!(to, "{}", self.value())
    }
}

impl<T: Debug + ?Sized> LabelDebug<'_, T> {
    pub fn write(&self, to: &mut dyn std::fmt::Write) -> std::fmt::Result {
        write!(to, "{:?}", self.value())
    }
}
