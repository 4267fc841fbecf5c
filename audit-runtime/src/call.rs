//! The start of a function call, as the macro's code makes it. `exit` has its end.
//!
//! A whole program's functions, the *unmarked* ones, take the same path through one copy of the
//! code for all of them: a few nanoseconds slower, and many times quicker to compile.

use crate::arguments::Arguments;
use crate::collector::{QuickCall, Read};
use crate::exit::{Exit, close_unread};
use crate::fingerprint::word_of;
use crate::recording::Origin;
use crate::site::Site;
use crate::switch::any_on;
use crate::thread::{self, Held, Taken};
use std::any::TypeId;
use std::panic::Location;

/// An open call, by its serial; 0 if it is not recorded. Dropping it ends the call with no result.
pub struct Call(pub(crate) u64);

/// The site, if a call of it may be recorded.
#[inline]
pub fn recorded(site: &'static Site) -> Option<&'static Site> {
    if !any_on() {
        return None;
    }
    std::hint::cold_path();
    Some(site)
}

/// The same where auditing is as a rule on, and the quickest calls are those that have stepped aside.
#[inline]
pub fn recorded_unmarked(site: &'static Site) -> Option<&'static Site> {
    if site.is_aside() { None } else { Some(site) }
}

/// Tells a generic function's instances apart: a closure's type differs with every generic
/// parameter of the function around it. One that captures nothing is `'static` even if those are not.
#[inline]
pub fn instance<Closure: 'static>(_: &Closure) -> u64 {
    word_of(&TypeId::of::<Closure>())
}

/// Starts a call. The arguments are read only if they are wanted.
///
/// This is compiled for each list of arguments, so it holds only the way of a plain call. All else
/// is a last call to shared code, which also leaves it no registers to save. Most lists are longer
/// than two words, and for those it holds no more than their reading.
#[inline(never)]
pub fn enter<A: Arguments>(site: &'static Site, instance: u64, mut arguments: A) -> Call {
    #[cold]
    #[inline(never)]
    fn otherwise(site: &'static Site, instance: u64, mut arguments: impl Arguments) -> Call {
        enter_any(site, instance, &mut arguments)
    }
    if let Some(taken) = thread::take()
        && taken.is_valid()
        && let Some(call) = taken.plan_compared(site)
    {
        let Read { key, changed, work, weak, .. } = call.read(instance, &mut arguments);
        return if const { size_of::<A>() <= size_of::<[usize; 2]>() } {
            open(taken, call, key, changed, work, weak)
        } else {
            open_apart(taken, call, key, changed, work, weak)
        };
    }
    otherwise(site, instance, arguments)
}

/// Opens a planned call. What was read comes field by field, so as to stay in registers.
#[inline(always)]
fn open(mut taken: Taken, call: QuickCall, key: u64, changed: u64, work: usize, weak: bool) -> Call {
    #[inline(never)]
    fn not_plain(mut taken: Taken, call: QuickCall, key: u64, changed: u64, work: usize, weak: bool) -> Call {
        Call(taken.open_other(call, Read { key, changed, work, weak, ..Read::default() }))
    }
    if let Some(serial) = taken.open_plain(call, Read { key, changed, work, weak, ..Read::default() }) {
        return Call(serial);
    }
    std::hint::cold_path();
    not_plain(taken, call, key, changed, work, weak)
}

#[inline(never)]
fn open_apart(taken: Taken, call: QuickCall, key: u64, changed: u64, work: usize, weak: bool) -> Call {
    open(taken, call, key, changed, work, weak)
}

#[inline(never)]
fn enter_any(site: &'static Site, instance: u64, arguments: &mut dyn Arguments) -> Call {
    let Some(mut taken) = thread::take().filter(Taken::is_valid) else {
        return thread::recorder().map_or(Call::UNRECORDED, |held| enter_with_frame(held, site, instance, arguments));
    };
    match taken.enter_quickly(site, instance, arguments) {
        Some(serial) => Call(serial),
        None => enter_with_frame(taken.hold(), site, instance, arguments),
    }
}

#[inline(never)]
fn enter_with_frame(mut held: Held, site: &'static Site, instance: u64, arguments: &mut dyn Arguments) -> Call {
    let serial = held.enter(site, instance, arguments);
    if serial != 0 {
        held.release_into_call();
    }
    Call(serial)
}

/// [`enter`] for a block with a run-time name, once [`thread::is_on`] has said yes.
#[inline(always)]
pub(crate) fn enter_named(
    origin: Origin,
    name: &str,
    stage: Option<&str>,
    at: &'static Location,
    mut details: impl Arguments,
) -> Call {
    let site = thread::take().map(|mut taken| taken.site_named(origin, name, stage, at));
    site.map_or(Call::UNRECORDED, |site| enter_any(site, 0, &mut details))
}

/// See [`enter`].
#[cold]
#[inline(never)]
pub fn enter_unmarked(site: &'static Site, instance: u64, arguments: &mut dyn Arguments) -> Call {
    if any_on() { enter_any(site, instance, arguments) } else { Call::UNRECORDED }
}

impl Call {
    /// A call that nobody looks at.
    pub const UNRECORDED: Self = Self(0);

    /// The call, if its result is to be handed over.
    #[inline]
    pub fn ending(self) -> Option<Exit> {
        let serial = self.into_serial();
        if serial == 0 {
            return None;
        }
        std::hint::cold_path();
        Some(Exit(serial))
    }

    /// For a function whose result is not looked at: the call ends when the guard is dropped.
    #[inline(never)]
    pub fn guard<const RETURNS_NOTHING: bool>(self) -> Guard<RETURNS_NOTHING> {
        Guard { serial: self.into_serial(), was_panicking: std::thread::panicking() }
    }

    #[inline(always)]
    pub(crate) fn into_serial(self) -> u64 {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if self.0 != 0 {
            close_unread(self.0, false, false);
        }
    }
}

/// Ends a call when it is dropped.
pub struct Guard<const RETURNS_NOTHING: bool> {
    serial: u64,
    was_panicking: bool,
}

impl<const RETURNS_NOTHING: bool> Guard<RETURNS_NOTHING> {
    /// See [`Call::UNRECORDED`].
    pub const UNRECORDED: Self = Self { serial: 0, was_panicking: false };
}

impl<const RETURNS_NOTHING: bool> Drop for Guard<RETURNS_NOTHING> {
    #[inline]
    fn drop(&mut self) {
        if self.serial != 0 {
            close_unread(self.serial, self.was_panicking, RETURNS_NOTHING);
        }
    }
}
