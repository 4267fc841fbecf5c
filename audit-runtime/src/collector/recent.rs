//! The tallies that a thread has used lately, to be found by their address in a step or two.

use super::lane::{Tally, TallyRef};
use super::table::spread;

const SITES: usize = 256;
const ADDRESSES: usize = 512;

pub(super) struct Recent {
    /// It is tried first, as the processor can load from it before it knows the place.
    by_site: [TallyRef; SITES],
    /// For a function that is called from several places in turn.
    by_address: [TallyRef; ADDRESSES],
}

#[inline(always)]
fn site_index(address: u64) -> usize {
    address as usize % SITES
}

#[inline(always)]
fn address_index(address: u64) -> usize {
    (spread(address) >> (u64::BITS - ADDRESSES.ilog2())) as usize
}

impl Recent {
    /// `none` is a tally with no address.
    pub fn new(none: TallyRef) -> Self {
        Self { by_site: [none; _], by_address: [none; _] }
    }

    /// The tally that `offers` this address, if it is here.
    #[inline(always)]
    pub fn find(&self, address: u64, offers: impl Fn(&Tally) -> u64) -> Option<TallyRef> {
        let tally = self.by_site[site_index(address)];
        if offers(&tally) == address {
            return Some(tally);
        }
        std::hint::cold_path();
        let tally = self.by_address[address_index(address)];
        (offers(&tally) == address).then_some(tally)
    }

    #[inline]
    pub fn keep(&mut self, tally: TallyRef) {
        self.by_site[site_index(tally.address)] = tally;
        self.by_address[address_index(tally.address)] = tally;
    }
}
