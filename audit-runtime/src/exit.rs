//! The end of a function call, as the macro's code makes it.

use crate::clock::Ticks;
use crate::collector::{Flags, Outcome, QuickCall, Recorder, Returned, Stopped};
use crate::fingerprint::Fingerprint;
use crate::fingerprint::outcome::AnyErrorKind;
use crate::recording::{Footprint, How};
use crate::thread::{self, Taken};
use std::marker::PhantomData;

/// Ends a call without its result, and says whether it was open on this thread.
#[inline(never)]
pub(crate) fn close_unread(serial: u64, was_panicking: bool, returns_nothing: bool) -> bool {
    #[inline(never)]
    fn otherwise(taken: Taken, serial: u64, returned: &'static Returned) -> bool {
        close(taken, serial, |_| *returned)
    }
    let Some(taken) = thread::take() else { return false };
    if std::thread::panicking() && !was_panicking {
        return otherwise(taken, serial, &Returned { outcome: Outcome::BROKEN, ..Returned::NOTHING });
    }
    let returned = if returns_nothing { &Returned::NOTHING } else { &Returned::UNREAD };
    // The two differ in one field, so the rest stay constants.
    let read = |_| Returned { how: returned.how, ..Returned::NOTHING };
    let Some(mut taken) = close_plain(taken, serial, read) else { return true };
    taken.close_uncompared(serial, Flags::NONE) || otherwise(taken, serial, returned)
}

/// Ends a call in one of the commonest ways, or else hands the recorder back.
#[inline(always)]
fn close_plain(mut taken: Taken, serial: u64, read: impl Fn(Option<usize>) -> Returned) -> Option<Taken> {
    let Some(Stopped { call, end }) = taken.stop_plain(serial) else {
        return if taken.close_uncompared(serial, Flags::UNSEEN) { None } else { Some(taken) };
    };
    let returned = read(Some(call.fuel()));
    if !call.expects(&returned) {
        std::hint::cold_path();
        close_quickly(taken, end.unwrap_or(0), returned.outcome, returned.how, returned.work);
    } else if let Some(end) = end {
        close_timed(taken, call, end);
    } else {
        taken.close_plain(call);
    }
    None
}

/// `read` is given the most work that the result may take, if the result is wanted.
#[inline(always)]
fn close(taken: Taken, serial: u64, read: impl Fn(Option<usize>) -> Returned) -> bool {
    let end = taken.stop_innermost(serial);
    close_stopped(taken, serial, end, read)
}

#[inline(always)]
fn close_stopped(taken: Taken, serial: u64, end: Option<Ticks>, read: impl Fn(Option<usize>) -> Returned) -> bool {
    let Some(fuel) = taken.usual_fuel(serial) else {
        drop(taken);
        return close_unusual(serial, end, &{ read });
    };
    let Returned { outcome, how, work, .. } = read(fuel);
    let close = if taken.is_in_frame() { close_framed } else { close_quickly };
    close(taken, end.unwrap_or(0), outcome, how, work);
    true
}

#[inline(never)]
fn close_quickly(mut taken: Taken, end: Ticks, outcome: Outcome, how: Option<How>, work: usize) {
    taken.close_quickly(end, &Returned { outcome, how, work, ..Returned::NOTHING });
}

#[inline(never)]
fn close_framed(mut taken: Taken, end: Ticks, outcome: Outcome, how: Option<How>, work: usize) {
    taken.exit_innermost(end, &Returned { outcome, how, work, ..Returned::NOTHING });
    taken.rebase();
}

#[inline(never)]
fn close_timed(mut taken: Taken, call: QuickCall, end: Ticks) {
    taken.close_timed(call, end);
}

#[inline(never)]
fn close_unusual(serial: u64, end: Option<Ticks>, read: &dyn Fn(Option<usize>) -> Returned) -> bool {
    with_holder(|recorder| recorder.exit(serial, end, read))
}

#[inline(always)]
fn with_holder(end: impl FnOnce(&mut Recorder) -> bool) -> bool {
    let Some(mut held) = thread::holder() else { return false };
    let was_open = end(&mut held);
    held.release();
    was_open
}

/// A call that has its result, by its serial.
pub struct Exit(pub(crate) u64);

impl Exit {
    /// The call succeeded with a value, which `compared` stands for.
    #[inline]
    pub fn ok<T>(self, _: &T, compared: impl Fingerprint) {
        close_success(self.0, Success::<T, _>(compared, PhantomData));
    }

    /// See [`Exit::ok`].
    #[inline]
    pub fn ok_unmarked<T>(self, _: &T, compared: impl Fingerprint) {
        #[cold]
        #[inline(never)]
        fn of_its_type<T>(serial: u64, success: Success<T, impl Fingerprint>) {
            of_any_type(serial, &|fuel| success.read(fuel));
        }
        #[inline(never)]
        fn of_any_type(serial: u64, read: &dyn Fn(Option<usize>) -> Returned) {
            if let Some(taken) = thread::take() {
                close(taken, serial, read);
            }
        }
        of_its_type(self.0, Success::<T, _>(compared, PhantomData));
    }

    /// The call succeeded with a value that cannot be looked at.
    #[inline]
    pub fn unread(self) {
        close_unread(self.0, true, false);
    }

    /// The call returned an error.
    #[inline(never)]
    pub fn error(self, kind: &dyn AnyErrorKind) {
        let Some(mut taken) = thread::take() else { return };
        let end = taken.stop_innermost(self.0);
        if taken.count_familiar_error(self.0, kind) {
            close_stopped(taken, self.0, end, |_| Returned::ERROR);
        } else {
            drop(taken);
            with_holder(|recorder| recorder.exit_with_error(self.0, end, kind));
        }
    }
}

/// Like [`enter`](crate::call::enter), this holds only the commonest ways.
#[inline(never)]
fn close_success<T>(serial: u64, success: Success<T, impl Fingerprint>) {
    #[inline(never)]
    fn otherwise<T>(taken: Taken, serial: u64, success: Success<T, impl Fingerprint>) {
        close(taken, serial, |fuel| success.read(fuel));
    }
    if let Some(taken) = thread::take()
        && let Some(taken) = close_plain(taken, serial, |fuel| success.read(fuel))
    {
        otherwise(taken, serial, success);
    }
}

/// A result of type `T`, and what it is compared by.
struct Success<T, C>(C, PhantomData<T>);

impl<T, C: Fingerprint> Success<T, C> {
    #[inline(always)]
    fn read(&self, fuel: Option<usize>) -> Returned {
        if size_of::<T>() == 0 {
            return Returned::NOTHING;
        }
        let Some(fuel) = fuel else { return Returned::UNREAD };
        let digest = self.0.digest(fuel);
        Returned {
            outcome: if digest.how.is_proof() { Outcome::of(digest.value) } else { Outcome::UNCOMPARED },
            how: Some(digest.how),
            work: digest.work,
            size: Footprint { bytes: digest.size.bytes.max(size_of::<T>() as u64), ..digest.size },
            type_name: std::any::type_name::<T>(),
        }
    }
}
