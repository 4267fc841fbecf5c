//! What is counted of a call that has ended: its outcome, its time, and its line in the lists.

use super::finish::{Ending, SLOW_TO_LOG};
use super::frame::{Extra, Flags, Frame};
use super::inputs::Outcome;
use super::lane::TallyRef;
use super::places::places;
use super::recorder::Recorder;
use super::spread::Uncounted;
use crate::clock::Nanos;
use crate::fingerprint::outcome::AnyErrorKind;
use crate::recording::{Call, Class, Footprint};
use crate::sync::Word;

impl Recorder {
    #[inline(always)]
    pub(super) fn count_outcome(&mut self, frame: &Frame, flags: Flags, ending: &Ending) {
        let stats = &*frame.tally.stats;
        match (ending.returned.outcome, ending.returned.how) {
            (Outcome::BROKEN, _) if ending.timed_out_silently => stats.silent_timeouts.add(1),
            (Outcome::BROKEN, _) if ending.cancelled => stats.cancelled.add(1),
            (Outcome::BROKEN, _) => stats.panics.add(1),
            (Outcome::ERROR, _) => {}
            (_, Some(how)) if frame.flags.any(Flags::COMPARED) => stats.result.raise_to(how as u64 + 1),
            (_, Some(_)) => {}
            (_, None) => {
                stats.returns_nothing.set(1);
                // With no result and no proof of the input, it says too little to explain others.
                if flags.any(Flags::WEAK) {
                    self.rule_out_as_cause(frame.tally.function, Class::Lookalike);
                }
            }
        }
        if let Some(is_hit) = flags.cache_hit() {
            (if is_hit { &stats.cache_hits } else { &stats.cache_misses }).add(1);
        }
        if flags.any(Flags::RETRY) && ending.returned.outcome.is_success() {
            stats.retries_succeeded.add(1);
        }
        let class = flags.class().filter(|&class| class != Class::Unseen);
        if let Some(class) = class.filter(|_| flags.any(Flags::SAMPLE)) {
            stats.stood_for[class as usize].add(stats.untracked.get());
        }
        if flags.any(Flags::COMPARED) && flags.any(Flags::TIMED) && stats.skipped.get() > 0 {
            stats.late_calls.add(1);
            if let Some(class) = class {
                stats.late_repeats[class as usize].add(1);
            }
        }
    }

    /// Adds a call's time, for `weight` calls.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn count_time(&mut self, tally: TallyRef, flags: Flags, took: Nanos, weight: u64, waited: Nanos) {
        let time = took.saturating_mul(weight);
        let add = |times: &Word, waits: &Word| {
            times.add(time);
            if waited > 0 {
                waits.add(waited);
            }
        };
        tally.time.add(time);
        if flags.any(Flags::RETRY) {
            tally.stats.retry_time.add(time);
        }
        if let Some(class) = flags.class().filter(|_| !flags.any(Flags::NESTED_ALIKE)) {
            add(&tally.shares[class as usize].time, &tally.shares[class as usize].waited);
        }
        if !flags.any(Flags::NESTED) {
            add(&tally.outer_time, &tally.waited);
            if let Some(task) = self.task() {
                std::hint::cold_path();
                task.add_time(tally.path, took);
            }
        }
        if let Err(uncounted) = tally.stats.latency.add(took, weight) {
            self.count_latency(tally, uncounted, weight);
        }
    }

    #[cold]
    #[inline(never)]
    fn count_latency(&mut self, tally: TallyRef, uncounted: Uncounted, weight: u64) {
        tally.stats.latency.add_to_table(uncounted, weight, &mut self.functions[tally.function].latency);
    }

    /// Puts a call in the live log, the first calls and the call log, as far as each wants it.
    #[inline(never)]
    pub(super) fn write_down(&mut self, frame: &Frame, flags: Flags, ending: &Ending, extra: Extra, took: Nanos) {
        let node = &self.nodes[frame.tally.node];
        let is_slow =
            || self.logs() && took > SLOW_TO_LOG && places().paths[node.tally.path as usize].logs_slow_call(took);
        if flags.any(Flags::LOGGED) || is_slow() {
            crate::log::end(ending.index - 1, self.collector.elapsed(), &node.site.declaration().plain_name(), took);
        }
        if !flags.any(Flags::FIRST_CALLS | Flags::STREAMED) {
            return;
        }
        let call = Call {
            at: extra.began.saturating_sub(ending.took.unwrap_or(0)),
            duration: took,
            end: self.collector.elapsed(),
            thread: self.thread,
            stage: node.stage.map(str::to_owned),
            dims: extra.dims,
            cache_hit: flags.cache_hit(),
            fingerprint: (frame.key != 0).then(|| crate::settings().disguise(frame.key)),
            repeat: flags.any(Flags::REPEAT),
        };
        if flags.any(Flags::STREAMED) {
            crate::background::stream(&node.site.declaration(), &call);
        }
        if flags.any(Flags::FIRST_CALLS) {
            let local = &mut self.functions[frame.tally.function];
            let notes = &mut *local.shared.notes.lock();
            let add = |(sum, count): &mut (Footprint, u64), size| (*sum, *count) = (*sum + size, *count + 1);
            if flags.any(Flags::COMPARED) && ending.returned.outcome.is_success() {
                add(&mut notes.key_sizes, extra.key_size);
                add(&mut notes.result_sizes, ending.returned.size);
                notes.result_is_shared = ["&", "alloc::rc::Rc<", "alloc::sync::Arc<"]
                    .iter()
                    .any(|pointer| ending.returned.type_name.starts_with(pointer));
            }
            // One is always kept, or the first functions to run would leave the rest none.
            let bytes = size_of::<Call>() * 3 / 2 + node.stage.map_or(0, |stage| stage.len() + 16);
            if notes.first_calls.is_empty() || (!notes.first_calls_cut && notes.charge.try_add(bytes)) {
                notes.first_calls.push(call);
            } else {
                (notes.first_calls_cut, local.among_first) = (true, false);
            }
        }
    }

    /// Counts the error of the innermost call, if that is `serial` and a count is all that it asks for.
    #[inline]
    pub fn count_familiar_error(&mut self, serial: u64, kind: &dyn AnyErrorKind) -> bool {
        let Some(tally) = self.innermost_tally(serial).filter(|_| self.tasks.is_empty()) else { return false };
        let (local, id) = (&mut self.functions[tally.function], error_key(kind));
        let is_familiar = local.error_names.iter().any(|&(known, is_timeout, _)| known == id && !is_timeout);
        if is_familiar {
            local.errors.count(id, 1, &local.stats.errors);
        }
        is_familiar
    }

    /// Counts any error with which a stopped call ends.
    pub(super) fn count_error(&mut self, index: usize, kind: &dyn AnyErrorKind) {
        let (function, id) = (self.frames[index].tally.function, error_key(kind));
        let local = &mut self.functions[function];
        let known = local.error_names.iter().position(|known| known.0 == id).unwrap_or_else(|| {
            let name = crate::os::keeping_errno(|| kind.name());
            local.shared.notes.lock().error_names.insert(id, name.clone());
            local.errors.insert(id, 0, Some(&local.stats.errors));
            local.error_names.push((id, says_timeout(&name), name));
            local.error_names.len() - 1
        });
        local.errors.count(id, 1, &local.stats.errors);
        let (_, is_timeout, name) = &local.error_names[known];
        self.frames[index].flags |= Flags::TIMED_OUT.when(*is_timeout);
        self.tasks.last().inspect(|(_, task)| task.add_error(name));
    }
}

#[inline]
fn error_key(kind: &dyn AnyErrorKind) -> u64 {
    super::table::spread(kind.id() >> 1)
}

/// Whether an error's variant, or its type if it has none, names a timeout.
fn says_timeout(kind: &str) -> bool {
    let name = kind.rsplit("::").next().unwrap_or_default().to_lowercase();
    ["timeout", "timedout", "elapsed", "deadlineexceeded"].iter().any(|word| name.contains(word))
}
