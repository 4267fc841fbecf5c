//! What a program can say by hand: sections, checkpoints, cache marks and calls timed elsewhere.

use crate::arguments::Describe;
use crate::call;
use crate::collector::{Flags, Returned};
use crate::fingerprint::shape::{self, Dims};
use crate::fingerprint::{Digest, FULL_FUEL, Fingerprint, guarded, mix};
use crate::log::Pairs;
use crate::recording::{How, Origin};
use crate::switch::any_on;
use crate::thread;
use std::borrow::Cow;
use std::panic::Location;
use std::time::Duration;

/// The live log shows this many checkpoints, and then every one whose number is a power of two.
const LOGGED_CHECKPOINTS: u64 = 50;

/// A timed block, which ends when this is dropped.
#[must_use = "the section ends at once unless it is kept: `let _s = section!(…)`"]
#[derive(Debug)]
pub struct Section {
    serial: u64,
    was_panicking: bool,
}

impl Section {
    #[doc(hidden)]
    pub const OFF: Self = Self { serial: 0, was_panicking: false };

    pub(crate) fn of_marker(serial: u64) -> Self {
        Self { serial, was_panicking: false }
    }

    #[doc(hidden)]
    #[track_caller]
    #[inline]
    pub fn open(name: &str, stage: Option<&str>, mut describe: impl FnMut(&mut Pairs)) -> Self {
        let describe = Describe(|details| _ = details.are_logged.then(|| guarded(|| describe(details.show()))));
        let call = call::enter_named(Origin::Section, name, stage, Location::caller(), describe);
        Self { serial: call.into_serial(), was_panicking: std::thread::panicking() }
    }
}

impl Drop for Section {
    #[inline(always)]
    fn drop(&mut self) {
        if self.serial != 0 && !crate::exit::close_unread(self.serial, self.was_panicking, true) {
            thread::close_elsewhere(self.serial);
        }
    }
}

#[doc(hidden)]
#[inline(always)]
pub fn text<T: AsRef<str> + ?Sized>(name: &T) -> &str {
    name.as_ref()
}

#[doc(hidden)]
pub fn checkpoint(name: &str, describe: impl FnOnce(&mut Pairs)) {
    let Some(mut recorder) = thread::recorder() else { return };
    recorder.off_the_clock(|recorder| {
        let (name, mut pairs) = (crate::site::cut_to(name, Pairs::MAX_VALUE_BYTES), Pairs::default());
        guarded(|| describe(&mut pairs));
        let number = recorder.collector.checkpoint(name, pairs.text());
        if recorder.logs() && (number <= LOGGED_CHECKPOINTS || number.is_power_of_two()) {
            crate::log::checkpoint(recorder.depth(), recorder.collector.elapsed(), name, pairs.text());
        } else if recorder.logs() && number == LOGGED_CHECKPOINTS + 1 {
            crate::log::fold(recorder.depth(), recorder.collector.elapsed(), "checkpoints");
        }
    });
    recorder.release();
}

/// Says that the current call was answered from a cache, and so is no repeat.
#[inline]
pub fn cache_hit() {
    mark(Flags::CACHE_HIT);
}

/// Says that the current call's cache had no answer.
#[inline]
pub fn cache_miss() {
    mark(Flags::CACHE_MISS);
}

#[inline]
fn mark(flags: Flags) {
    if let Some(mut recorder) = any_on().then(thread::holder).flatten() {
        recorder.mark(flags);
    }
}

/// Reports a call that was timed elsewhere. Nothing is noted until [`TrackedCall::record`].
#[track_caller]
#[inline]
pub fn track_call<'a>(name: impl Into<Cow<'a, str>>, duration: Duration) -> TrackedCall<'a> {
    TrackedCall {
        name: name.into(),
        duration,
        at: Location::caller(),
        stage: None,
        dims: None,
        input: None,
        cache_hit: None,
    }
}

/// A call that [`track_call`] is describing.
#[must_use = "it is not noted until `.record()`"]
#[derive(Debug)]
pub struct TrackedCall<'a> {
    name: Cow<'a, str>,
    duration: Duration,
    at: &'static Location<'static>,
    stage: Option<Cow<'a, str>>,
    dims: Option<Dims>,
    input: Option<(u64, How)>,
    cache_hit: Option<bool>,
}

impl<'a> TrackedCall<'a> {
    /// Its stage, in place of the enclosing one.
    #[inline]
    pub fn stage(self, stage: impl Into<Cow<'a, str>>) -> Self {
        Self { stage: Some(stage.into()), ..self }
    }

    /// Its input's size.
    #[inline]
    pub fn dims(self, rows: impl TryInto<u64>, cols: impl TryInto<u64>) -> Self {
        Self { dims: shape::given(rows, cols), ..self }
    }

    /// Its input, or one more part of it. Without one, a call is never a repeat.
    #[inline]
    pub fn input<T: Fingerprint + ?Sized>(mut self, value: &T) -> Self {
        if let Some(mut recorder) = any_on().then(thread::recorder).flatten() {
            let digest = recorder.off_the_clock(|_| value.digest(FULL_FUEL));
            let (earlier, how) = self.input.unwrap_or((1, How::Fingerprint));
            self.input = Some((mix(earlier) ^ digest.value, how.max(digest.how)));
        }
        self
    }

    /// Whether a cache answered it.
    #[inline]
    pub fn cache_hit(self, hit: bool) -> Self {
        Self { cache_hit: Some(hit), ..self }
    }

    /// Notes the call.
    #[inline]
    pub fn record(self) {
        if any_on() {
            self.try_record();
        }
    }

    fn try_record(&self) -> Option<()> {
        let mut recorder = thread::recorder()?;
        let site = recorder.site_named(Origin::Tracked, &self.name, self.stage.as_deref(), self.at);
        let serial = match self.input {
            Some((value, how)) => recorder.enter(site, 0, &mut (Digest::free(value, how), self.dims)),
            None => recorder.enter_blank(site, &mut { self.dims }),
        };
        let mut ending = (serial != 0).then(|| recorder.stop(serial))??;
        if let Some(hit) = self.cache_hit {
            recorder.mark(if hit { Flags::CACHE_HIT } else { Flags::CACHE_MISS });
        }
        (ending.returned, ending.took) = (Returned::UNREAD, Some(crate::clock::nanos_in(self.duration)));
        recorder.finish(ending);
        recorder.release();
        Some(())
    }
}
