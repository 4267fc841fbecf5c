//! Functions that look repeated without proof.

use super::facts::{Facts, arguments_where, part_name};
use super::waste::{Waste, slices};
use super::{Found, largest_first};
use crate::report::{Reason, Suspect};
use audit_runtime::recording::{Class, How, Part};

pub fn find(facts: &Facts, waste: &Waste) -> Found<Suspect> {
    let candidates = facts.functions().filter(|&(id, _)| !waste.is_multiplier(id) && !facts.is_accepted(id));
    largest_first(candidates.filter_map(|(id, _)| Some((id, describe(facts, id)?))).collect(), |(_, suspect)| {
        suspect.time_at_stake
    })
}

pub fn class_of(reason: Reason) -> Class {
    if reason == Reason::WeakInput { Class::Lookalike } else { Class::Repeat }
}

fn describe(facts: &Facts, id: usize) -> Option<Suspect> {
    let function = facts.function(id);
    let reason = if function.inputs.results_differ { Reason::ResultsDiffer } else { Reason::WeakInput };
    let seen = facts.calls_of(id, class_of(reason));
    // Among functions that nobody chose, most with hidden state look like this, and none repeats.
    let is_explained =
        facts.is_instrumented(id) && reason == Reason::WeakInput && function.inputs.lookalike_results_differ;
    // And where nothing is known of a part, nor of any result, nothing suggests a repeat.
    let is_blind = facts.is_instrumented(id)
        && function.result.is_none_or(|how| !how.is_proof())
        && function.parts.iter().any(|part| part.how == How::Unread);
    // An iterator moves on at every call, whether or not we can see where it is.
    let is_iterator = facts.is_instrumented(id) && function.declaration.path.contains("Iterator>::next");
    if seen == 0 || is_explained || is_iterator || (is_blind && reason == Reason::WeakInput && function.returns_nothing)
    {
        return None;
    }
    let unseen =
        if reason == Reason::WeakInput { function.inputs.unseen_lookalikes } else { function.inputs.unseen_repeats };
    let weak_part = function.parts.iter().find(|part| !part.how.is_proof());
    Some(Suspect {
        func_name: facts.name(id),
        location: facts.location(id),
        call_path: facts.call_path(id, |path| facts.path_time(path)),
        reason,
        arguments: arguments_where(&facts.all_variations(id), |parts| parts.iter().any(|(part, _)| !part.how.is_proof())),
        call_count: facts.calls(id),
        lookalike_count: seen + unseen.min(facts.calls_of(id, Class::Unseen)),
        time_at_stake: slices(facts, id, class_of(reason)).iter().map(|slice| slice.time).sum(),
        compared: facts.compared(id),
        advice: match (reason, weak_part) {
            (Reason::WeakInput, Some(part)) => settle(part, facts.is_instrumented(id)),
            (Reason::WeakInput, None) => "An argument could not be read in some calls. Say what the input is with `key = …`.".to_owned(),
            (Reason::ResultsDiffer, _) => "It reads a clock, a random seed or hidden state. Name that too with `key = (…)`; or, if that is its purpose, say `accept = \"why\"`.".to_owned(),
        },
    })
}

/// The one-line change that would give proof.
fn settle(part: &Part, is_instrumented: bool) -> String {
    let (name, argument) = (part_name(part), &part.argument);
    match part.how {
        how if is_instrumented => {
            let by_dep = if how == How::Unread { "add the crate of its type with `--dep`, or " } else { "" };
            format!(
                "If `{name}` is the same each time, this is repeated work: keep the result. To be sure, {by_dep}name the input with `#[audited(key = …)]`."
            )
        }
        How::Debug | How::Address | How::Unread => format!(
            "Put `#[derive(Fingerprint)]` on the type of `{name}`, or say `skip({argument})` if it does not affect the result, or name the input with `key = …`."
        ),
        How::Locked => format!(
            "`{name}` holds a lock that could not be opened. Name the input with `key = …`, or say `skip({argument})`."
        ),
        How::Opaque => format!("`{name}` is `opaque`. Name what identifies it with `key = …`."),
        _ => format!("`{name}` could not be read to its end. Name what identifies it with `key = …`."),
    }
}
