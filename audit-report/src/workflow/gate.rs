//! A gate for CI. Its budgets are counts and never times, so it does not flake.

use crate::render::table::Table;
use crate::report::{Multiplier, Report, is_named};
use crate::units::{count, counted};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};

/// The most calls and repeats that are allowed.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budgets {
    /// For the whole run.
    #[serde(default)]
    pub total: Budget,
    /// By the end of a function's path.
    #[serde(default)]
    pub functions: BTreeMap<String, Budget>,
}

/// One budget.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// The most calls.
    pub calls: Option<u64>,
    /// The most repeats.
    pub repeats: Option<u64>,
}

/// Something that is not allowed.
#[derive(Debug, PartialEq)]
pub struct Breach {
    /// The function, or the run.
    pub name: String,
    /// Its `file:line`.
    pub location: String,
    /// What is wrong.
    pub problem: String,
}

/// Every multiplier is a breach that is not in `baseline`; with budgets and no baseline, only the
/// budgets count. An error says why the report cannot be judged.
pub fn check(report: &Report, baseline: Option<&Report>, budgets: Option<&Budgets>) -> Result<Vec<Breach>, String> {
    if report.partial {
        return Err("the run had not ended, so its counts are too low; check it when it has".to_owned());
    }
    if report.summary.total_calls == 0 {
        return Err(
            "no audited function was called, so there is nothing to check; see that the run does its work".to_owned()
        );
    }
    let (mut breaches, mut has_budget) = (Vec::new(), BTreeSet::new());
    let mut compare = |name: &str, location: &str, budget: &Budget, calls, repeats| {
        for (most, seen, noun) in [(budget.calls, calls, "call"), (budget.repeats, repeats, "repeat")] {
            let problem = most
                .filter(|&most| seen > most)
                .map(|most| format!("{}, with a budget of {}", counted(seen, noun), count(most)));
            breaches.extend(problem.map(|problem| Breach {
                name: name.to_owned(),
                location: location.to_owned(),
                problem,
            }));
        }
    };
    for (pattern, budget) in budgets.iter().flat_map(|budgets| &budgets.functions) {
        let functions: Vec<_> =
            report.summary.functions.iter().filter(|(name, _)| is_named(name, pattern.trim())).collect();
        // A misspelt name would otherwise be a budget that can never be broken.
        if functions.is_empty() && budget.calls != Some(0) {
            return Err(format!(
                "there is a budget for `{pattern}`, but no such function was called; correct the name or remove it"
            ));
        }
        for (name, function) in functions {
            let repeats =
                report.multipliers.iter().find(|found| found.func_name == *name).map_or(0, |found| found.repeat_count);
            compare(name, &function.location, budget, function.call_count, repeats);
            has_budget.extend(budget.repeats.map(|_| name));
        }
    }
    if let Some(budgets) = budgets {
        compare(
            "(the run)",
            "",
            &budgets.total,
            report.summary.total_calls,
            report.multipliers.iter().map(|found| found.repeat_count).sum(),
        );
    }
    let stepped_aside = report.limits.iter().filter(|limit| limit.kind == "trivial").flat_map(|limit| &limit.functions);
    let counts_calls_of = |name: &&String| {
        budgets.is_some_and(|budgets| {
            budgets.total.calls.is_some()
                || budgets
                    .functions
                    .iter()
                    .any(|(pattern, budget)| budget.calls.is_some() && is_named(name, pattern.trim()))
        })
    };
    if let Some(name) = stepped_aside.into_iter().find(counts_calls_of).filter(|_| breaches.is_empty()) {
        return Err(format!(
            "`{name}` stepped aside as trivial, so its calls cannot be held to a budget; run with CORESET_DEBUG_TIMING=every"
        ));
    }
    let known: BTreeSet<_> = baseline
        .iter()
        .flat_map(|baseline| &baseline.multipliers)
        .map(|found| without_line(&found.func_name))
        .collect();
    // Any whole program repeats something small, and which of those get compared depends on timing.
    let is_incidental = |found: &Multiplier| {
        report.function(&found.func_name).is_some_and(|function| function.instrumented)
            && found.wasted_duration < report.summary.elapsed * if found.exact { 0.01 } else { 0.05 }
    };
    let is_new = |found: &&Multiplier| {
        found.caused_by.is_none()
            && !known.contains(without_line(&found.func_name))
            && !has_budget.contains(&found.func_name)
            && !is_incidental(found)
    };
    for found in report.multipliers.iter().filter(|_| baseline.is_some() || budgets.is_none()).filter(is_new) {
        let problem = format!(
            "{} multiplier: {}{} of {} calls repeat an input",
            if baseline.is_some() { "a new" } else { "a" },
            if found.exact { "" } else { "about " },
            count(found.repeat_count),
            count(found.call_count)
        );
        breaches.push(Breach { name: found.func_name.clone(), location: found.location.clone(), problem });
    }
    Ok(breaches)
}

/// Namesakes are told apart by their lines, which any edit moves.
fn without_line(name: &str) -> &str {
    name.strip_suffix(')')
        .and_then(|rest| rest.rsplit_once(':'))
        .filter(|(_, line)| line.parse::<u32>().is_ok())
        .map_or(name, |(rest, _)| rest)
}

/// The verdict, for a person.
pub fn table(breaches: &[Breach]) -> Table {
    let title = if breaches.is_empty() {
        "The audit check passed".to_owned()
    } else {
        format!("The audit check failed, with {}", counted(breaches.len() as u64, "problem"))
    };
    Table::new(
        &title,
        &["function", "problem", "where"],
        breaches.iter().map(|breach| vec![breach.name.clone(), breach.problem.clone(), breach.location.clone()]),
        100,
    )
}
