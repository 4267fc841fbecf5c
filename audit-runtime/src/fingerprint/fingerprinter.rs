//! Folds the parts of a value into one word, as they come.
//!
//! Each part is mixed with its position, and the results are summed. So no part waits for the
//! mixing of the one before, and there is no buffer to fill.

use super::{Digest, Fingerprint, ODD, SHORT, digest_bytes, fold, guard, guarded};
use crate::recording::{Footprint, How};

/// Where a [`Fingerprint`] writes its content.
pub struct Fingerprinter {
    sum: u64,
    /// The position: the bytes that went in as small parts. They count as work and as size.
    fed: usize,
    how: How,
    /// The work and the size beyond that.
    work: usize,
    size: Footprint,
    fuel: usize,
    stack_floor: usize,
    stopped: bool,
}

impl Fingerprinter {
    /// The fingerprint of a whole value, for which `address` stands if it cannot be read to its end.
    #[doc(hidden)]
    #[inline(always)]
    pub fn digest_with(feed: impl FnOnce(&mut Self), address: usize, fuel: usize) -> Digest {
        let mut to = Self::above(guard::stack_floor(), fuel);
        to.guarding(feed);
        to.digest(address)
    }

    /// Runs code of the user's, which may panic.
    #[inline(always)]
    pub(super) fn guarding(&mut self, feed: impl FnOnce(&mut Self)) {
        if guarded(|| feed(self)).is_none() {
            self.stop(How::Panicked);
        }
    }

    #[inline]
    fn above(stack_floor: usize, fuel: usize) -> Self {
        Self {
            sum: 0,
            fed: 0,
            how: How::Fingerprint,
            work: 0,
            size: Footprint::default(),
            fuel,
            stack_floor,
            stopped: false,
        }
    }

    /// Adds one part of the value.
    #[inline]
    pub fn add<T: Fingerprint + ?Sized>(&mut self, part: &T) {
        if self.may_go_on() {
            part.fingerprint(self);
        }
    }

    /// [`Fingerprinter::add`] for the types of a whole program, where inlining costs minutes to compile.
    #[doc(hidden)]
    #[inline(never)]
    pub fn add_field<T: Fingerprint + ?Sized>(&mut self, part: &T) {
        self.add(part);
    }

    /// Adds a sequence, in order.
    pub fn sequence<T: Fingerprint>(&mut self, items: impl IntoIterator<Item = T>) {
        let mut count = 0;
        for item in items {
            if !self.may_go_on() {
                return;
            }
            // A mark before each item and another at the end delimit it without a length.
            self.word(1, 1);
            item.fingerprint(self);
            count += 1;
        }
        self.word(0, 1);
        self.length(count);
    }

    /// Adds a collection whose order means nothing.
    pub fn unordered<T: Fingerprint>(&mut self, items: impl IntoIterator<Item = T>) {
        let mut sum = 0u64;
        for item in items {
            if !self.may_go_on() {
                return;
            }
            sum = sum.wrapping_add(self.apart(&|to| item.fingerprint(to)));
        }
        self.word(sum, 8);
    }

    /// Says that a part that matters cannot be read, so that equal fingerprints prove nothing.
    pub fn unreadable(&mut self) {
        self.note(How::Unread);
    }

    /// Fingerprints something on its own, out of the same fuel.
    #[inline(never)]
    pub(super) fn apart(&mut self, feed: &dyn Fn(&mut Self)) -> u64 {
        let mut inner = self.branch();
        feed(&mut inner);
        self.join(&mut inner)
    }

    pub(super) fn branch(&self) -> Self {
        Self::above(self.stack_floor, self.fuel_left())
    }

    pub(super) fn join(&mut self, branch: &mut Self) -> u64 {
        self.stopped |= branch.stopped;
        let digest = branch.digest(0);
        self.note(digest.how);
        self.spend(digest.work + 32);
        self.size = self.size + digest.size;
        digest.value
    }

    #[inline]
    pub(super) fn each<'a, T: Fingerprint + 'a>(&mut self, values: impl IntoIterator<Item = &'a T>) {
        for value in values {
            if !self.may_go_on() {
                return;
            }
            value.fingerprint(self);
        }
    }

    #[inline]
    pub(super) fn length(&mut self, length: usize) {
        self.size.blocks += 1;
        self.word(length as u64, 8);
    }

    /// Adds a block of bytes of any length.
    #[inline]
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.size.blocks += 1;
        self.fed += 8;
        self.run(bytes);
    }

    /// Adds bytes as their own fingerprint, which takes in their length.
    #[inline(never)]
    pub(super) fn run(&mut self, bytes: &[u8]) {
        self.digested_run(digest_bytes(bytes, self.fuel_left()));
    }

    #[inline(always)]
    pub(super) fn digested_run(&mut self, run: Digest) {
        if run.how == How::TooLarge {
            return self.stop(run.how);
        }
        let width = run.size.bytes.clamp(1, 8);
        // A short run comes with no work, which is right only where it stands alone.
        self.spend(run.work.max(SHORT.min(run.size.bytes as usize) / 4));
        self.size.bytes += run.size.bytes.saturating_sub(width);
        self.word(run.value, width as usize);
    }

    /// Adds a word that stands for `width` bytes, at least one.
    #[inline]
    pub(super) fn word(&mut self, word: u64, width: usize) {
        self.fed += width;
        self.sum = self.sum.wrapping_add(term(word, self.fed));
    }

    pub(super) fn spend(&mut self, work: usize) {
        self.work += work;
    }

    #[inline]
    pub(super) fn fuel_left(&self) -> usize {
        self.fuel.saturating_sub(self.work + self.fed)
    }

    #[inline]
    pub(super) fn may_go_on(&mut self) -> bool {
        let is_deep = guard::stack_position() < self.stack_floor;
        if is_deep || self.stopped || self.is_overdrawn() {
            self.stop(if is_deep { How::TooDeep } else { How::TooLarge });
            return false;
        }
        true
    }

    #[inline]
    fn is_overdrawn(&self) -> bool {
        self.work + self.fed > self.fuel
    }

    /// A value is as weak as its weakest part.
    #[inline]
    pub(super) fn note(&mut self, how: How) {
        self.how = self.how.max(how);
    }

    /// It is inlined, or its caller could not keep `self` in registers.
    #[inline]
    pub(super) fn stop(&mut self, why: How) {
        std::hint::cold_path();
        if !self.stopped {
            self.note(why);
            self.stopped = true;
        }
    }

    #[inline(always)]
    fn digest(&mut self, address: usize) -> Digest {
        if self.is_overdrawn() {
            self.stop(How::TooLarge);
        }
        Digest {
            // A bare sum would let the items of an unordered collection swap parts.
            value: fold(if self.stopped { address as u64 } else { self.sum }),
            is_mixed: true,
            how: self.how,
            work: self.work + self.fed,
            size: Footprint { bytes: self.size.bytes + self.fed as u64, ..self.size },
        }
    }
}

/// What a word adds to the sum. After one [`fold`], a change of one bit would too often add the same at two positions.
#[inline]
pub(super) fn term(word: u64, position: usize) -> u64 {
    fold(fold(word ^ (position as u64).wrapping_mul(ODD)))
}
