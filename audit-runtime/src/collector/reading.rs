//! Reads the arguments of the call that is starting.

use crate::arguments::Arguments;
use crate::fingerprint::{Digest, Fingerprint, fold};
use crate::log::Pairs;
use crate::recording::{Dims, Footprint, How, Part};
use crate::sync::Private;
use std::sync::OnceLock;

/// Parts past this many still count for the input, but are not told apart.
pub(super) const MAX_PARTS: usize = 32;
const LAST_PART: usize = MAX_PARTS - 1;
const NEAR_PARTS: usize = 4;
/// A call whose hashing took more work than this has its node looked at again.
pub(super) const NOTABLE_WORK: usize = 2048;

/// The arguments of one call, while they are read. It lives on the stack, so that for a warm call
/// of plain values all of it stays in registers.
pub struct Reading<'a> {
    read: Read,
    /// The last part that is told apart, together with all after it.
    rest: u64,
    fuel: usize,
    last: &'a Parts,
    details: Option<&'a mut Details>,
}

/// What came of reading them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Read {
    pub key: u64,
    pub parts: usize,
    /// A bit for each part that differs from the last call's.
    pub changed: u64,
    pub work: usize,
    pub weak: bool,
}

impl Read {
    #[inline(always)]
    pub fn is_odd(&self) -> bool {
        self.weak || self.work > NOTABLE_WORK
    }
}

/// The fingerprints of one call's parts: its arguments, or their fields.
#[derive(Default)]
pub(super) struct Parts {
    near: [Private; NEAR_PARTS],
    far: OnceLock<Box<[Private; MAX_PARTS - NEAR_PARTS]>>,
}

impl Parts {
    #[inline(always)]
    fn at(&self, index: usize) -> &Private {
        self.near.get(index).unwrap_or_else(|| &self.far.get_or_init(Box::default)[index - NEAR_PARTS])
    }

    /// Sets one, and returns its bit if that changed it.
    #[inline(always)]
    pub fn replace(&self, index: usize, value: u64) -> u64 {
        let part = self.at(index);
        let changed = part.get() != value;
        part.set(value);
        u64::from(changed) << index
    }

    pub fn first(&self, count: usize) -> Box<[u64]> {
        (0..count.min(MAX_PARTS)).map(|index| self.at(index).get()).collect()
    }
}

impl<'a> Reading<'a> {
    /// Reads `arguments` over the `last` ones. `instance` tells a generic function's apart.
    #[inline(always)]
    pub(super) fn of(
        arguments: &mut (impl Arguments + ?Sized),
        instance: u64,
        fuel: usize,
        last: &'a Parts,
        details: Option<&'a mut Details>,
    ) -> Read {
        let mut reading = Self { read: Read { key: instance, ..Read::default() }, rest: 0, fuel, last, details };
        arguments.read(&mut reading);
        if reading.read.parts > LAST_PART {
            reading.read.changed |= last.replace(LAST_PART, reading.rest);
        }
        reading.read
    }

    /// Reads one element of a list.
    #[inline(always)]
    pub fn element(&mut self, mut element: impl Arguments) {
        element.read(self);
    }

    /// Reads an argument.
    #[inline(always)]
    pub fn argument<T: Fingerprint + ?Sized>(&mut self, value: &T) {
        value.read_as(self);
        if let Some(details) = &mut self.details {
            details.labels = details.labels.get(1..).unwrap_or_default();
        }
    }

    /// Reads one field of an argument.
    #[inline(never)]
    pub fn field<T: Fingerprint>(&mut self, field: &'static str, value: T) {
        self.add_apart(Some(field), &value.digest(self.fuel));
    }

    /// Reads an argument as a whole.
    #[inline(always)]
    pub(crate) fn whole<T: Fingerprint + ?Sized>(&mut self, value: &T) {
        self.add(None, &value.digest(self.fuel));
    }

    /// One copy of [`Reading::add`] for the fields of all types.
    #[inline(never)]
    pub(crate) fn add_apart(&mut self, field: Option<&'static str>, digest: &Digest) {
        self.add(field, digest);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn add(&mut self, field: Option<&'static str>, digest: &Digest) {
        let (index, read) = (self.read.parts, &mut self.read);
        if index < LAST_PART {
            read.changed |= self.last.replace(index, digest.value);
        } else {
            self.rest = fold(self.rest ^ digest.value);
        }
        (read.key, read.parts, read.work) = (digest.after(read.key), index + 1, read.work + digest.work);
        read.weak |= !digest.how.is_proof();
        if let Some(details) = &mut self.details {
            details.note(index, field, digest);
        }
    }

    /// Where sizes and shown values go, if they are wanted.
    #[inline(always)]
    pub(crate) fn details(&mut self) -> Option<&mut Details> {
        self.details.as_deref_mut()
    }
}

/// What is found out about only a few calls.
#[derive(Clone, Default)]
pub struct Details {
    /// They are being taken for the call that is starting.
    pub(super) are_wanted: bool,
    pub(crate) are_logged: bool,
    /// The names of the arguments that are still to come.
    pub(super) labels: &'static [&'static str],
    pub(crate) dims: Option<Dims>,
    pub(crate) shown: Pairs,
    /// What is known of the function's parts, by index, and what this call has added to that.
    pub(super) known: [Option<(How, u8)>; MAX_PARTS],
    pub(super) news: Vec<(usize, Part)>,
    /// The size of all of this call's parts.
    pub(super) size: Footprint,
}

impl Details {
    /// Runs a `dims` expression.
    pub fn given_dims(&mut self, dims: impl FnOnce() -> Option<Dims>) {
        self.dims = crate::fingerprint::guarded(dims).flatten();
    }

    /// The values that the user asked to see.
    pub fn show(&mut self) -> &mut Pairs {
        &mut self.shown
    }

    #[inline(never)]
    fn note(&mut self, index: usize, field: Option<&str>, &Digest { how, work, size, .. }: &Digest) {
        self.size = self.size + Footprint { bytes: size.bytes.max(8), ..size };
        let index = index.min(LAST_PART);
        let work = work.max(size.bytes.min(Part::SMALL) as usize);
        let magnitude = work.checked_ilog2().unwrap_or(0) as u8;
        let known = self.known[index];
        let now = known.map_or((how, magnitude), |known| (known.0.max(how), known.1.max(magnitude)));
        if known != Some(now) {
            self.known[index] = Some(now);
            let argument = self.labels.first().copied().unwrap_or("key").to_owned();
            self.news.push((index, Part { argument, field: field.map(str::to_owned), how, work: work as u64 }));
        }
    }
}
