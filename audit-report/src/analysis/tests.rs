//! The analysis on invented timestamps. Times here are milliseconds.

use crate::render::console::{Layout, render};
use crate::{Kind, Report};
use audit_runtime::recording::*;

const MS: u64 = 1_000_000;

#[derive(Default)]
pub struct Invented(pub Recording);

impl Invented {
    pub fn lasting(elapsed: u64) -> Self {
        Self(Recording {
            format_version: FORMAT_VERSION,
            run: Run { elapsed: elapsed * MS, threads: 1, cores: 4, processes: 1, ..Run::default() },
            ..Recording::default()
        })
    }

    pub fn function(&mut self, name: &str) -> usize {
        let functions = &mut self.0.functions;
        functions.iter().position(|function| function.declaration.name.as_deref() == Some(name)).unwrap_or_else(|| {
            let declaration = Declaration {
                name: Some(name.to_owned()),
                file: "src/app.rs".to_owned(),
                line: 10 * functions.len() as u32 + 1,
                ..Declaration::default()
            };
            let parts = vec![Part { argument: "input".to_owned(), ..Part::default() }];
            functions.push(Function {
                declaration,
                parts,
                inputs: Inputs { distinct: 1, results_agree: true, ..Inputs::default() },
                ..Function::default()
            });
            functions.len() - 1
        })
    }

    pub fn calls(&mut self, parent: Option<usize>, name: &str, calls: u64, time: u64) -> usize {
        let (function, first_at) = (self.function(name), self.0.paths.len() as u64);
        let runs = if calls >= 3 { Runs { longest: calls, loops: 1, calls_in_loops: calls } } else { Runs::default() };
        self.0.paths.push(Path {
            parent,
            function,
            first_at,
            calls,
            time: time * MS,
            outer_time: time * MS,
            runs,
            ..Path::default()
        });
        self.0.paths.len() - 1
    }

    pub fn repeats(&mut self, path: usize, calls: u64, time: u64, inside: &[&str]) {
        let inside = inside.iter().map(|name| (Class::Repeat, self.function(name))).collect();
        self.0.paths[path].shares.push(Share { class: Class::Repeat, inside, calls, time: time * MS, waited: 0 });
    }

    /// `main` loads one thing five times, and each load parses it.
    pub fn loading() -> Self {
        let mut run = Self::lasting(1000);
        let main = run.calls(None, "app::main", 1, 990);
        let load = run.calls(Some(main), "app::Store::load", 5, 500);
        let parse = run.calls(Some(load), "app::parse", 5, 450);
        run.calls(Some(main), "app::draw", 40, 300);
        run.repeats(load, 4, 400, &[]);
        run.repeats(parse, 4, 360, &["app::Store::load"]);
        run
    }

    pub fn report(&self) -> Report {
        Report::from(&self.0)
    }
}

fn ms(seconds: f64) -> u64 {
    (seconds * 1000.0).round() as u64
}

#[test]
fn a_repeat_inside_a_repeat_counts_once_and_is_one_finding() {
    let report = Invented::loading().report();
    assert_eq!(
        (ms(report.summary.wasted_duration), report.multiplier("parse").unwrap().caused_by.as_deref()),
        (400, Some("app::Store::load"))
    );
    let ranked: Vec<_> = report.findings.iter().map(|finding| (finding.kind, &*finding.func_name)).take(2).collect();
    assert_eq!(ranked, [(Kind::Multiplier, "app::Store::load"), (Kind::Loop, "app::draw")]);
    assert_eq!((report.findings[0].includes.len(), report.cache_opportunities.len()), (1, 1));
}

#[test]
fn a_suspect_hides_nothing() {
    let mut run = Invented::loading();
    run.0.functions[1].inputs.results_differ = true;
    let report = run.report();
    assert_eq!((ms(report.summary.wasted_duration), &*report.findings[0].func_name), (360, "app::parse"));
}

#[test]
fn an_iterator_whose_state_is_hidden_is_no_suspect() {
    let suspects = |path: &str| {
        let mut run = Invented::lasting(100);
        let calls = run.calls(None, "next", 10, 90);
        run.0.paths[calls].shares.push(Share {
            class: Class::Lookalike,
            inside: vec![],
            calls: 9,
            time: 80 * MS,
            waited: 0,
        });
        let function = &mut run.0.functions[0];
        (function.declaration.origin, function.declaration.path) = (Origin::Instrumented, path.to_owned());
        function.parts[0].how = How::Address;
        run.report().suspects.len()
    };
    assert_eq!(["<app::Walk as core::iter::Iterator>::next", "app::Walk::next_size"].map(suspects), [0, 1]);
}

#[test]
fn an_error_in_what_recursion_leaves_of_a_parent_does_not_shrink_a_whole_function() {
    let mut run = Invented::lasting(100);
    let f = run.calls(None, "f", 100, 100);
    // The estimate for `g` is 5 too low, which is all that the inner `f` leaves of it.
    let g = run.calls(Some(f), "g", 100, 90);
    let h = run.calls(Some(g), "h", 100, 95);
    let inner = run.calls(Some(h), "f", 100, 90);
    (run.0.paths[inner].folds_into, run.0.paths[inner].outer_time) = (Some(f), 0);
    (run.0.paths[g].sampled, run.0.paths[inner].sampled) = (true, true);
    assert_eq!(ms(run.report().function("h").unwrap().total_duration), 90);
}

#[test]
fn loops_within_loops_claim_no_more_calls_than_were_made() {
    let mut run = Invented::lasting(100);
    let outer = run.calls(None, "outer", 10, 100);
    let inner = run.calls(Some(outer), "inner", 40, 90);
    run.0.paths[inner].runs.longest = 13;
    assert_eq!(run.report().nested_loops[1].iterations, 40);
}

#[test]
fn mutual_recursion_folds_and_counts_once() {
    let mut run = Invented::lasting(100);
    let f = run.calls(None, "f", 1, 100);
    let g = run.calls(Some(f), "g", 1, 80);
    let inner = run.calls(Some(g), "f", 1, 50);
    (run.0.paths[inner].folds_into, run.0.paths[inner].outer_time) = (Some(f), 0);
    run.calls(Some(f), "h", 1, 20);
    let report = run.report();
    let times = ["f", "g", "h"].map(|name| {
        report.function(name).map(|function| (ms(function.total_duration), ms(function.self_duration))).unwrap()
    });
    assert_eq!((times, report.timing_tree[0].call_count), ([(100, 50), (80, 30), (20, 20)], 2));
}

#[test]
fn sampled_times_are_cut_to_fit_their_parent() {
    let mut run = Invented::lasting(100);
    let parent = run.calls(None, "parent", 1, 100);
    run.calls(Some(parent), "timed", 1, 40);
    let sampled = run.calls(Some(parent), "sampled", 1000, 120);
    run.0.paths[sampled].sampled = true;
    run.repeats(sampled, 900, 110, &[]);
    let report = run.report();
    assert_eq!([report.function("sampled").unwrap().total_duration, report.summary.wasted_duration].map(ms), [60, 55]);
}

#[test]
fn waiting_is_kept_apart_from_busy_waste() {
    let mut run = Invented::lasting(60);
    let get = run.calls(None, "get", 100, 5000);
    run.repeats(get, 99, 4950, &[]);
    (run.0.paths[get].waited, run.0.paths[get].shares[0].waited, run.0.paths[get].concurrent) =
        (4990 * MS, 4941 * MS, true);
    let summary = run.report().summary;
    assert_eq!([summary.wasted_duration, summary.wasted_wait].map(ms), [9, 4941]);
}

#[test]
fn the_summary_fits_its_terminal() {
    let report = Invented::loading().report();
    insta::assert_snapshot!(render(&report, &Layout { width: 80, ..Layout::default() }));
    for width in [64, 80, 160] {
        assert!(
            render(&report, &Layout { width, ..Layout::default() }).lines().all(|line| line.chars().count() <= width)
        );
    }
}

#[test]
fn a_gpu_reading_counts_for_the_time_that_it_covers() {
    let mut run = Invented::loading();
    let reading = |(at, percent)| Sample { at: at * MS, gpus: vec![(percent, at)], ..Sample::default() };
    let samples = [(100, 0), (200, 0), (1000, 100)].map(reading).into();
    run.0.metrics.resources = Resources { gpus: vec!["card".into()], samples, ..Resources::default() };
    let gpu = &run.report().resources.gpus[0];
    assert!((gpu.mean_use - 0.8).abs() < 1e-9 && gpu.peak_bytes == 1000, "{gpu:?}");
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn the_shared_sort_is_a_stable_sort(mut items: Vec<(bool, u8)>) {
        let sorted = super::sorted_by(items.clone(), |a, b| a.0.cmp(&b.0));
        items.sort_by_key(|item| item.0);
        assert_eq!(sorted, items);
    }
}
