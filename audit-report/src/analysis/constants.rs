//! Costly functions with an argument that never changes, though whole calls need not repeat.

use super::facts::{Facts, arguments_where};
use super::{Found, largest_first};
use crate::report::ConstantArgument;
use audit_runtime::recording::{Part, Variation};

/// A call that takes less has no work worth hoisting.
const COSTLY_CALL: f64 = 2e-6;
const COSTLY_SHARE: f64 = 0.01;

pub fn find(facts: &Facts) -> Found<ConstantArgument> {
    let found = facts.functions().filter_map(|(id, function)| {
        let (call_count, total_duration) = (facts.calls(id), facts.total_time(id));
        let compared = call_count.saturating_sub(function.inputs.skipped_calls);
        if compared < 3
            || total_duration < (COSTLY_CALL * call_count as f64).max(COSTLY_SHARE * facts.elapsed)
            || facts.is_accepted(id)
        {
            return None;
        }
        let variations = facts.all_variations(id);
        let never = |varied: &Option<Variation>| matches!(varied, Some(Variation::Never(_)));
        let constant_args = arguments_where(&variations, |parts| {
            parts.iter().all(|(part, varied)| part.how.is_proof() && never(varied))
        });
        // A flag or a number is the same in the calls of many a function that nobody chose.
        let is_substantial = |part: &Part| part.work > 0 && constant_args.contains(&part.argument);
        // If nothing varies, it is a multiplier or a suspect.
        let is_finding = !constant_args.is_empty()
            && (!facts.is_instrumented(id) || function.parts.iter().any(is_substantial))
            && !variations.iter().all(|(_, varied)| never(varied));
        let call_path = facts.call_path(id, |path| facts.path_time(path));
        is_finding.then(|| {
            (
                id,
                ConstantArgument {
                    func_name: facts.name(id),
                    location: facts.location(id),
                    call_path,
                    call_count,
                    total_duration,
                    constant_args,
                    compared: facts.compared(id),
                },
            )
        })
    });
    largest_first(found.collect(), |(_, found)| found.total_duration)
}
