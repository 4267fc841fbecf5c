//! Arguments that are read before their call starts: a function that only builds a future has
//! them then, and its first poll does not.

use super::frame::Flags;
use super::reading::{Details, Parts, Read, Reading};
use super::recorder::Recorder;
use crate::arguments::Arguments;
use crate::clock;
use crate::site::Site;

pub(crate) struct ReadAhead {
    read: Read,
    parts: Box<[u64]>,
    details: Details,
}

impl Recorder {
    /// `None` means that the arguments are not worth their hashing.
    pub fn read_ahead(
        &mut self,
        site: &'static Site,
        instance: u64,
        arguments: &mut dyn Arguments,
    ) -> Option<ReadAhead> {
        let tally = self.tally(self.top().position.place, site)?;
        let (index, function) = (tally.node, tally.function);
        if self.is_costly_to_compare(index) && !self.draw_comparison(function, self.compare_one_in(index), 1) {
            return None;
        }
        self.off_the_clock(|recorder| {
            recorder.want_details(function);
            let (fuel, parts, start) = (recorder.functions[function].fuel, Parts::default(), clock::now());
            let read = Reading::of(arguments, instance, fuel, &parts, Some(&mut recorder.details));
            recorder.paid_for_hashing(function, clock::between(start, clock::now()), read.work);
            recorder.note_parts(function);
            recorder.details.are_wanted = false;
            let details = (*recorder.details).clone();
            Some(ReadAhead { read: Read { work: 0, ..read }, parts: parts.first(read.parts), details })
        })
    }

    /// Opens a call whose arguments were read ahead.
    pub fn open_read_ahead(&mut self, site: &'static Site, ahead: Option<ReadAhead>) -> Option<u64> {
        let (tally, flags) = self.plan(site)?;
        let flags = flags.without(Flags::COMPARED | Flags::MEASURED | Flags::UNSEEN | Flags::SKIPPED);
        let Some(ReadAhead { mut read, parts, details }) = ahead else {
            let flags = flags | (Flags::UNSEEN | Flags::SKIPPED).when(site.source.has_input);
            return Some(self.open_read(tally, flags, Read::default()));
        };
        *self.details = Details { are_wanted: self.details.are_wanted, ..details };
        read.changed = parts.iter().enumerate().map(|(index, &part)| tally.last_parts.replace(index, part)).sum();
        Some(self.open_read(tally, flags | Flags::COMPARED.when(site.source.has_input), read))
    }
}
