//! The summary that is printed at exit.

use super::page::{ADVICE, ALARM, BOLD, CAUTION, DIM, PLAIN, Page, length, tail};
use super::tree;
use crate::report::{Evidence, Finding, Kind, Report};
use crate::units::{counted, duration, listed, percent, ratio, short};
use audit_runtime::host;
use std::io::IsTerminal;

/// How much to show, and on what.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The terminal's columns.
    pub width: usize,
    /// Whether to use colour.
    pub colour: bool,
    /// The most rows of the timing tree.
    pub tree_rows: usize,
    /// The most findings.
    pub findings: usize,
    /// What takes a smaller share of the run is only counted.
    pub least_share: f64,
}

impl Default for Layout {
    fn default() -> Self {
        Self { width: 100, colour: false, tree_rows: 12, findings: 5, least_share: 0.01 }
    }
}

/// The timing summary and the audit summary.
pub fn render(report: &Report, layout: &Layout) -> String {
    let mut page = Page { text: String::new(), width: layout.width.clamp(40, 140), colour: layout.colour };
    if report.summary.total_calls > 0 {
        page.title("TIMING SUMMARY");
        tree::render(&mut page, report, layout);
    }
    super::metrics::render(&mut page, report, layout.tree_rows * 2 / 3);
    page.title("PERFORMANCE AUDIT SUMMARY");
    if report.summary.total_calls == 0 {
        page.wrapped("", PLAIN, "No audited function was called. Put `#[audited]` (from `use audited::audited;`) on a function, an `impl` block or a module, or audit the whole program with `cargo audited run`.");
        return page.text;
    }
    totals(&mut page, report);
    findings(&mut page, report, layout);
    notes(&mut page, report);
    page.text
}

/// Prints a report's summary to stderr, as the terminal allows, and to the log file.
pub fn print(report: &Report, path: Option<&std::path::Path>) {
    let colour =
        std::io::stderr().is_terminal() && anstyle_query::term_supports_ansi_color() && !anstyle_query::no_color();
    let layout = Layout { width: host::terminal_width().unwrap_or(Layout::default().width), ..Layout::default() };
    let here = std::env::current_dir().unwrap_or_default();
    let path = path
        .map(|path| {
            format!(
                "Report: {}\n",
                audit_runtime::printable(&path.strip_prefix(here).unwrap_or(path).to_string_lossy())
            )
        })
        .unwrap_or_default();
    let [styled, plain] = [colour, false].map(|colour| render(report, &Layout { colour, ..layout }) + &path);
    host::say(&styled, &plain);
}

fn totals(page: &mut Page, report: &Report) {
    let summary = &report.summary;
    let calls = format!(
        "{} of {}.",
        counted(summary.total_calls, "call"),
        counted(summary.unique_functions as u64, "function")
    );
    if report.multipliers.is_empty() && summary.wasted_duration == 0.0 {
        return page.line_or_two(&[(ADVICE, "No work was proven to be repeated. ")], &calls);
    }
    let wasted = format!("{} wasted on repeats", duration(summary.wasted_duration));
    let share = ratio(summary.wasted_duration, summary.elapsed);
    let share = if share <= 1.0 && report.run.threads <= 1 {
        format!(", {} of the run. ", percent(share))
    } else {
        format!(", over {}. ", counted(report.run.threads, "thread"))
    };
    page.line_or_two(&[(ALARM, &wasted), (PLAIN, &share)], &calls);
    if summary.wasted_wait > 0.0 {
        page.line(&[(PLAIN, &format!("Async repeats also waited for {} in all.", duration(summary.wasted_wait)))]);
    }
}

fn findings(page: &mut Page, report: &Report, layout: &Layout) {
    let floor = report.summary.elapsed * layout.least_share;
    let shown: Vec<_> =
        report.findings.iter().filter(|finding| finding.time_at_stake >= floor).take(layout.findings).collect();
    // The kind of the best finding comes first.
    let mut kinds: Vec<Kind> = Vec::new();
    for finding in &shown {
        if !kinds.contains(&finding.kind) {
            kinds.push(finding.kind);
        }
    }
    for kind in kinds {
        let (heading, gloss) = match kind {
            Kind::Multiplier => ("Multipliers", "called again with an input that they had had"),
            Kind::Suspect => ("Suspects", "they look repeated, but there is no proof"),
            Kind::Loop => ("Loops", "many calls from one caller"),
            Kind::ConstantArgument => ("Constant arguments", "costly calls with a part that never changes"),
        };
        page.line(&[(BOLD, heading), (DIM, ": "), (DIM, gloss)]);
        shown.iter().filter(|finding| finding.kind == kind).for_each(|finding| entry(page, report, finding));
    }
    let is_shown = |name: &str| shown.iter().any(|finding| finding.func_name == name);
    let caches = report.cache_opportunities.iter().filter(|cache| cache.saving >= floor && is_shown(&cache.func_name));
    let caches: Vec<_> =
        caches.map(|cache| format!("{} saves {}", short(&cache.func_name), duration(cache.advised.saving))).collect();
    if !caches.is_empty() {
        page.wrapped("Cache opportunities: ", PLAIN, &caches.join("; "));
    }
    let rest = [(report.findings.len() - shown.len(), "smaller finding"), (report.accepted.len(), "accepted function")];
    let rest: Vec<_> =
        rest.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| counted(number as u64, noun)).collect();
    if !rest.is_empty() {
        page.line(&[(DIM, &format!("In the report only: {}.", rest.join(", ")))]);
    }
}

fn entry(page: &mut Page, report: &Report, finding: &Finding) {
    let multiplier = report.multipliers.iter().find(|multiplier| multiplier.func_name == finding.func_name);
    let (style, certainty) = match (finding.kind, multiplier.map(|multiplier| multiplier.evidence)) {
        (Kind::Multiplier, Some(Evidence::Confirmed)) => (ALARM, "wasted, confirmed"),
        (Kind::Multiplier, _) => (ALARM, "wasted, likely"),
        _ => (CAUTION, "at stake"),
    };
    let (name, stake) = (
        tail(short(&finding.func_name), page.width / 2),
        format!("  {} {certainty}  ", duration(finding.time_at_stake)),
    );
    let room = page.width.saturating_sub(2 + length(&name) + length(&stake));
    // A published crate is known by its name and version; where cargo keeps it is in the report.
    let location = finding
        .location
        .split_once("/registry/src/")
        .and_then(|(_, rest)| rest.split_once('/'))
        .map_or(&*finding.location, |(_, rest)| rest);
    let fits = length(location) <= room;
    page.line(&[(PLAIN, "  "), (BOLD, &name), (style, &stake), (DIM, if fits { location } else { "" })]);
    if !fits {
        page.line(&[(PLAIN, "    "), (DIM, location)]);
    }
    let mut detail = finding.detail.clone();
    if let [callers @ .., _] = &finding.call_path[..]
        && !callers.is_empty()
        && finding.kind != Kind::Loop
    {
        let nearest: Vec<_> = callers[callers.len().saturating_sub(3)..].iter().map(|name| short(name)).collect();
        detail += &format!(" Via {}.", nearest.join(" > "));
    }
    if !finding.includes.is_empty() && finding.kind != Kind::Loop {
        detail +=
            &format!(" Explains {}.", listed(&finding.includes.iter().map(|name| short(name)).collect::<Vec<_>>(), 2));
    }
    page.wrapped("    ", PLAIN, &detail);
    page.wrapped("    → ", ADVICE, &finding.advice);
}

fn notes(page: &mut Page, report: &Report) {
    if let Some(first) = report.suggested_deps.first() {
        let flags: Vec<_> = report
            .suggested_deps
            .iter()
            .filter(|dep| dep.func_name == first.func_name)
            .take(4)
            .map(|dep| format!("--dep {}", dep.name))
            .collect();
        let share = percent(ratio(first.duration, report.summary.elapsed).min(1.0));
        page.wrapped(
            "",
            CAUTION,
            &format!(
                "{share} of the run is in functions, such as {}, that may spend it in other crates. To look inside, add: {}",
                short(&first.func_name),
                flags.join(" ")
            ),
        );
    }
    // Sampled times have their mark, and the first calls are not in the summary at all.
    let notable: Vec<_> = report
        .limits
        .iter()
        .filter(|limit| {
            !["timing_sampled", "all_calls", "trivial", "left_out", "partly_compared", "tasks"].contains(&&*limit.kind)
        })
        .collect();
    let notable = crate::analysis::largest_first(notable, |limit| ["partial", "keys"].contains(&&*limit.kind).into());
    if let [first, rest @ ..] = &notable[..] {
        let more = if rest.is_empty() { String::new() } else { format!(" (+{} in the report)", rest.len()) };
        page.wrapped("Limits: ", DIM, &(first.message.clone() + &more));
    }
}
