use super::*;
use crate::Report;
use crate::analysis::tests::Invented;
use audit_runtime::recording::{Call, SampledInput, Task, Value};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn merged(recordings: impl IntoIterator<Item = Recording>) -> Recording {
    let mut merger = Merger::default();
    recordings.into_iter().for_each(|recording| merger.add(recording));
    merger.finish()
}

fn sampled(fingerprint: u64, result: u64) -> SampledInput {
    SampledInput { fingerprint, result, calls: 1, processes: 1 }
}

fn recordings() -> impl Strategy<Value = Recording> {
    let call = (any::<prop::sample::Index>(), 0..6u8, 1..20u64, 0..400u64);
    (prop::collection::vec(call, 0..12), 1..3u64).prop_map(|(calls, key_id)| {
        let mut run = Invented::lasting(calls.len() as u64 * 100);
        (run.0.run.key_id, run.0.run.started_at) = (key_id, calls.len() as u64);
        for (parent, name, count, seed) in calls {
            let parent = parent.index(run.0.paths.len() + 1).checked_sub(1);
            let path = run.calls(parent, &format!("f{name}"), count, seed);
            run.repeats(path, count - 1, seed / 2, &[&format!("f{}", seed % 3)]);
            let function = &mut run.0.functions[run.0.paths[path].function];
            function.latency.add(seed as f64, count);
            // Enough to overflow each bounded list.
            function.inputs.sample = (seed..seed + 900).map(|input| sampled(input * 3, seed % 2)).collect();
            function.inputs.top = (0..10)
                .map(|rank| Input { fingerprint: (seed + rank) % 17, calls: count + rank, shown: None })
                .collect();
            function.first_calls = (0..600).map(|at| Call { at: at + seed, ..Call::default() }).collect();
            let metrics = &mut run.0.metrics;
            *metrics.counters.entry(format!("c{name}")).or_default() += count;
            metrics.values.insert(format!("v{name}"), Value { count, total: seed as f64, ..Value::default() });
            metrics.tasks.slowest.extend((0..9).map(|lot| Task { lot, duration: seed % 5, ..Task::default() }));
        }
        run.0
    })
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_order_makes_no_difference((ordered, shuffled) in prop::collection::vec(recordings(), 2..6).prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle()))) {
        let calls = |recording: &Recording| recording.paths.iter().map(|path| path.calls).sum::<u64>();
        let (expected, result) = (ordered.iter().map(calls).sum::<u64>(), merged(ordered));
        prop_assert_eq!(Report::from(&result).summary.total_calls, expected);
        prop_assert!(result == merged(shuffled));
    }
}

#[test]
fn an_input_that_two_processes_had_is_a_repeat_if_its_results_agree() {
    let process = |key_id, inputs: [(u64, u64); 2]| {
        let mut run = Invented::lasting(300);
        run.calls(None, "load", 2, 200);
        run.0.run.key_id = key_id;
        run.0.functions[0].inputs = Inputs {
            distinct: 2,
            sample: inputs.map(|(input, result)| sampled(input, result)).into(),
            ..Inputs::default()
        };
        run.0
    };
    let report = Report::from(&merged([process(1, [(1, 7), (2, 7)]), process(1, [(1, 7), (2, 8)])]));
    let load = &report.multipliers[0];
    assert_eq!((load.repeat_count, load.inputs[0].call_count, report.summary.wasted_duration), (1, 2, 0.1));
    let report = Report::from(&merged([process(1, [(1, 7), (2, 7)]), process(2, [(3, 7), (4, 7)])]));
    assert!(report.multipliers.is_empty() && report.limits.iter().any(|limit| limit.kind == "keys"));
}
