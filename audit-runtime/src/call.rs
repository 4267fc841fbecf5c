//! The recording path of a function call, as the macro's code takes it.

use crate::collector::{Ending, Outcome, Reading};
use crate::fingerprint::Fingerprint;
use crate::fingerprint::outcome::AnyErrorKind;
use crate::recording::{Footprint, How};
use crate::site::Site;
use crate::switch::any_on;
use crate::thread::{self, Held};
use std::hash::{Hash, Hasher};

/// An open call, by its serial; 0 if it is not recorded. Dropping it ends the call with no result.
pub struct Call(pub(crate) u64);

/// Starts a call. `read` hands over the arguments, and runs only if they are wanted.
#[inline(always)]
pub fn enter(site: &'static Site, read: impl FnMut(&mut Reading)) -> Call {
    Call(if is_recorded(site) { open(site, read) } else { 0 })
}

/// A call of one of a whole program's functions. It takes the same path, through one copy of the
/// code for all of them: a few nanoseconds slower, and many times quicker to compile.
pub struct UnmarkedCall(Call);

/// [`enter`] for those.
#[inline(always)]
pub fn enter_unmarked<F: FnMut(&mut Reading)>(site: &'static Site, mut read: F) -> UnmarkedCall {
    #[inline(never)]
    fn open(site: &'static Site, instance: fn() -> u64, read: &mut dyn FnMut(&mut Reading)) -> u64 {
        thread::recorder().map_or(0, |mut held| held.enter(site, instance(), read))
    }
    UnmarkedCall(Call(if is_recorded(site) { open(site, instance::<F>, &mut read) } else { 0 }))
}

impl UnmarkedCall {
    /// See [`Call::exit`].
    #[inline(always)]
    pub fn exit<R>(self, result: &R, read: impl Fn(&R, &mut Exit)) {
        #[inline(never)]
        fn close(serial: u64, read: &dyn Fn(&mut Exit)) {
            close_inline(serial, read);
        }
        let serial = self.0.into_serial();
        if serial != 0 {
            close(serial, &|exit| read(result, exit));
        }
    }

    /// For the endings that are one copy of the code anyway.
    #[inline(always)]
    pub fn plain(self) -> Call {
        self.0
    }
}

#[inline(always)]
pub(crate) fn is_recorded(site: &'static Site) -> bool {
    any_on() && !site.is_aside()
}

#[inline(never)]
pub(crate) fn open<F: FnMut(&mut Reading)>(site: &'static Site, read: F) -> u64 {
    thread::recorder().map_or(0, |mut held| held.enter(site, instance::<F>(), read))
}

/// A closure's type differs with every generic parameter of the function around it.
#[inline(always)]
pub(crate) fn instance<Closure>() -> u64 {
    struct Fold(u64);
    impl Hasher for Fold {
        #[inline(always)]
        fn write(&mut self, bytes: &[u8]) {
            bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
        }

        #[inline(always)]
        fn write_u64(&mut self, word: u64) {
            self.0 = self.0.rotate_left(8) ^ word;
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }
    let mut fold = Fold(0);
    typeid::of::<Closure>().hash(&mut fold);
    fold.0
}

impl Call {
    /// Ends the call. `read` hands over the result.
    #[inline(always)]
    pub fn exit<R>(self, result: &R, read: impl FnOnce(&R, &mut Exit)) {
        let serial = self.into_serial();
        if serial != 0 {
            close(serial, |exit| read(result, exit));
        }
    }

    /// For a function whose result is not looked at: the call ends when the guard is dropped.
    #[inline(always)]
    pub fn guard<const RETURNS_NOTHING: bool>(self) -> Guard<RETURNS_NOTHING> {
        let serial = self.into_serial();
        Guard { serial, was_panicking: serial != 0 && std::thread::panicking() }
    }

    #[inline(always)]
    pub(crate) fn into_serial(self) -> u64 {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0 != 0 {
            break_off(self.0);
        }
    }
}

#[cold]
fn break_off(serial: u64) {
    close_unread(serial, false, false);
}

/// Ends a call when it is dropped.
pub struct Guard<const RETURNS_NOTHING: bool> {
    serial: u64,
    was_panicking: bool,
}

impl<const RETURNS_NOTHING: bool> Drop for Guard<RETURNS_NOTHING> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.serial != 0 {
            close_unread(self.serial, self.was_panicking, RETURNS_NOTHING);
        }
    }
}

/// Ends a call without its result, and says whether it was open on this thread.
#[inline(never)]
pub(crate) fn close_unread(serial: u64, was_panicking: bool, returns_nothing: bool) -> bool {
    close_inline(serial, |exit| {
        if std::thread::panicking() && !was_panicking {
            exit.ending.outcome = Outcome::BROKEN;
        } else if !returns_nothing {
            exit.unread();
        }
    })
}

#[inline(never)]
pub(crate) fn close(serial: u64, read: impl FnOnce(&mut Exit)) {
    close_inline(serial, read);
}

#[inline(always)]
fn close_inline(serial: u64, read: impl FnOnce(&mut Exit)) -> bool {
    let Some(held) = thread::holder() else { return false };
    let Some(ending) = held.stop(serial) else { return false };
    let mut exit = Exit { held, ending };
    read(&mut exit);
    exit.finish();
    true
}

/// A call that is ending.
pub struct Exit {
    held: Held,
    pub(crate) ending: Ending,
}

impl Exit {
    /// The call succeeded with `value`, which `compared` stands for.
    #[inline(always)]
    pub fn ok<T: ?Sized>(&mut self, value: &T, compared: impl Fingerprint) {
        if size_of_val(value) == 0 && size_of::<&T>() == size_of::<&()>() {
            return;
        }
        self.unread();
        if let Some(fuel) = self.ending.fuel {
            let digest = compared.digest(fuel);
            (self.ending.how, self.ending.work) = (Some(digest.how), digest.work);
            self.ending.size = Footprint { bytes: digest.size.bytes.max(size_of_val(value) as u64), ..digest.size };
            self.ending.type_name = std::any::type_name::<T>();
            if digest.how.is_proof() {
                self.ending.outcome = Outcome::of(digest.value);
            }
        }
    }

    /// The call succeeded with a value that cannot be looked at.
    #[inline(always)]
    pub fn unread(&mut self) {
        self.ending.how = Some(How::Unread);
    }

    /// The call returned an error.
    #[inline(never)]
    pub fn error(&mut self, kind: impl AnyErrorKind) {
        self.ending.outcome = Outcome::ERROR;
        self.held.count_error(&self.ending, &kind);
    }

    #[inline(always)]
    fn finish(mut self) {
        self.held.finish(self.ending);
        self.held.release();
    }
}
