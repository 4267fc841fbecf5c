//! Says what was capped or estimated.

use super::facts::Facts;
use crate::units::{count, short};
use audit_runtime::recording::Limit;
use audit_runtime::recording::Part;

pub fn of(facts: &Facts) -> Vec<Limit> {
    let mut limits = facts.recording.limits.clone();
    if facts.recording.run.partial {
        limits.insert(
            0,
            Limit::new("partial", "The run had not ended, or it aborted. This is the last state that was saved."),
        );
    }
    if facts.recording.run.processes > 1 && facts.recording.run.key_id == 0 {
        limits.push(Limit::new(
            "keys",
            "These processes did not all share a CORESET_DEBUG_KEY, so repeats between them were not looked for.",
        ));
    }
    for (id, function) in facts.functions() {
        let (name, inputs) = (facts.name(id), &function.inputs);
        let mut add = |kind, message| limits.push(Limit { functions: vec![name.clone()], ..Limit::new(kind, message) });
        if inputs.one_in > 1 {
            add(
                "inputs_sampled",
                format!(
                    "{} had too many inputs to keep, so 1 in {} was tracked and its repeats are estimated.",
                    short(&name),
                    count(inputs.one_in)
                ),
            );
        }
        if inputs.skipped_calls > 0 && !facts.is_instrumented(id) {
            let (costly, fix) =
                match function.parts.iter().max_by_key(|part| part.work).filter(|part| part.work > Part::SMALL) {
                    Some(part) => {
                        (format!("`{}`", super::facts::part_name(part)), "`key = …` can name a cheaper input")
                    }
                    None => ("its result".to_owned(), "`opaque(return)` spares that"),
                };
            let (skipped, name) = (count(inputs.skipped_calls), short(&name));
            add(
                "hashing",
                format!(
                    "{skipped} of the calls of {name} were not compared, because hashing {costly} costs too much. {fix}."
                ),
            );
        }
    }
    type Applies<'a> = &'a dyn Fn(usize) -> bool;
    let shared: [(&str, &str, Applies); 5] = [
        (
            "partly_compared",
            "Only some calls of these functions were compared, because hashing costs too much. Their repeats are estimated.",
            &|id| facts.is_instrumented(id) && facts.function(id).inputs.skipped_calls > 0,
        ),
        ("timing_sampled", "These functions are hot and short, so a random share of their calls was timed.", &|id| {
            facts.is_sampled(id)
        }),
        (
            "trivial",
            "These functions proved trivial and stepped aside. Their counts and times are lower bounds.",
            &|id| facts.function(id).stepped_aside,
        ),
        (
            "paths",
            "The call tree grew too deep or too large, so some calls of these functions have no known caller.",
            &|id| facts.paths_of(id).any(|(_, path)| path.cut_off),
        ),
        ("memory", "The memory budget ran out, so some calls of these functions were only counted.", &|id| {
            facts.function(id).untraced_calls > 0
        }),
    ];
    for (kind, message, applies) in shared {
        let functions: Vec<_> =
            facts.functions().filter(|&(id, _)| applies(id)).map(|(id, _)| facts.name(id)).collect();
        if !functions.is_empty() {
            limits.push(Limit { functions, ..Limit::new(kind, message) });
        }
    }
    limits
}
