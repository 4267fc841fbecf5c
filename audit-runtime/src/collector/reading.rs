//! The arguments of the call that is starting, as the macro's code hands them over.

use crate::fingerprint::{Digest, Fingerprint, guarded, mix};
use crate::log::Pairs;
use crate::recording::{Dims, Footprint, How, Part};

/// Parts past this many still count for the input, but are not told apart.
pub(super) const MAX_PARTS: usize = 32;

/// The arguments of one call.
#[derive(Clone, Default)]
pub struct Reading {
    pub(super) values: [u64; MAX_PARTS],
    pub(super) count: usize,
    pub(super) weak: bool,
    pub(super) work: usize,
    pub(super) fuel: usize,
    /// Sizes and shown values are wanted too.
    pub(super) detailed: bool,
    pub(super) dims: Option<Dims>,
    pub(crate) shown: Pairs,
    pub(super) described: Box<Described>,
    /// The call has no input at all, though its function can have.
    pub(crate) blank: bool,
}

impl Reading {
    /// Reads an argument.
    #[inline(always)]
    pub fn argument<T: Fingerprint>(&mut self, name: &'static str, value: T) {
        value.read_as(name, self);
    }

    /// [`Reading::argument`] for a whole program's functions, which share a copy for each type.
    #[inline(never)]
    pub fn unmarked_argument<T: Fingerprint>(&mut self, name: &'static str, value: T) {
        self.argument(name, value);
    }

    /// Reads one field of an argument.
    #[inline(never)]
    pub fn field<T: Fingerprint>(&mut self, argument: &'static str, field: &'static str, value: T) {
        self.part(argument, Some(field), &value);
    }

    /// Reads an argument, or one field of it, as a whole.
    #[inline(always)]
    pub fn part<T: Fingerprint + ?Sized>(&mut self, argument: &'static str, field: Option<&'static str>, value: &T) {
        self.digest(argument, field, value.digest(self.fuel));
    }

    #[inline(always)]
    pub(crate) fn digest(&mut self, argument: &'static str, field: Option<&'static str>, digest: Digest) {
        let index = self.count;
        self.count += 1;
        match self.values.get_mut(index) {
            Some(value) => *value = digest.value,
            None => self.values[MAX_PARTS - 1] = mix(self.values[MAX_PARTS - 1]) ^ digest.value,
        }
        self.work += digest.work;
        self.weak |= !digest.how.is_proof();
        if self.detailed {
            self.described.note(index, argument, field, digest);
        }
    }

    /// Runs a `key` expression. One that panics leaves the input unknown.
    #[inline(always)]
    pub fn key(&mut self, read: impl FnOnce(&mut Self)) {
        if guarded(|| read(self)).is_none() {
            self.digest("key", None, Digest::free(0, How::Panicked));
        }
    }

    /// Whether [`Reading::dims`] and [`Reading::show`] have a listener.
    #[inline(always)]
    pub fn wants_details(&self) -> bool {
        self.detailed
    }

    /// Offers the input's size. The first offer holds.
    #[inline]
    pub fn dims(&mut self, dims: Option<Dims>) {
        self.dims = self.dims.or(dims);
    }

    /// Runs a `dims` expression.
    pub fn given_dims(&mut self, dims: impl FnOnce() -> Option<Dims>) {
        self.dims = guarded(dims).flatten();
    }

    /// The values that the user asked to see.
    pub fn show(&mut self) -> &mut Pairs {
        &mut self.shown
    }

    #[inline(always)]
    pub(super) fn parts(&self) -> &[u64] {
        &self.values[..self.count.min(MAX_PARTS)]
    }

    #[inline(always)]
    pub(super) fn start(&mut self) {
        (self.count, self.work, self.weak, self.blank) = (0, 0, false, false);
    }
}

/// What is known of a function's parts, by index, and what this call has added to that.
#[derive(Clone, Default)]
pub(super) struct Described {
    pub known: [Option<(How, u8)>; MAX_PARTS],
    pub news: Vec<(usize, Part)>,
    /// The size of all of this call's parts.
    pub size: Footprint,
}

impl Described {
    #[inline(never)]
    fn note(&mut self, index: usize, argument: &str, field: Option<&str>, Digest { how, work, size, .. }: Digest) {
        self.size = Footprint { bytes: self.size.bytes + size.bytes.max(8), blocks: self.size.blocks + size.blocks };
        let index = index.min(MAX_PARTS - 1);
        let work = work.max(size.bytes.min(240) as usize);
        let magnitude = work.checked_ilog2().unwrap_or(0) as u8;
        let known = self.known[index];
        let now = known.map_or((how, magnitude), |known| (known.0.max(how), known.1.max(magnitude)));
        if known != Some(now) {
            self.known[index] = Some(now);
            let part = Part { argument: argument.to_owned(), field: field.map(str::to_owned), how, work: work as u64 };
            self.news.push((index, part));
        }
    }
}
