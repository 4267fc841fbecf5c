//! The collector's protocol under loom: `RUSTFLAGS="--cfg loom" cargo test -p audit-runtime --lib model`.

use super::{Collector, Outcome, Purpose, Recorder};
use crate::recording::{Class, Recording};
use crate::site::{Site, Source};
use std::sync::Arc;

static SITE: Site = Site::new(Source { name: Some("f"), ..Source::PLAIN });

/// Tries every interleaving with two preemptions, or as many as `at_most`.
fn check(at_most: Option<usize>, scenario: fn(&Arc<Collector>)) {
    SITE.register();
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(2), 100_000);
    (model.max_permutations, model.checkpoint_interval) = (at_most, 1000);
    model.check(move || {
        // A recorder is too large for the stack that loom gives its first thread.
        spawn(move || {
            let collector = Collector::new(Purpose::Capture);
            scenario(&collector);
            collector.close();
        })
        .join()
        .unwrap();
    });
}

fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> loom::thread::JoinHandle<T> {
    loom::thread::Builder::new().stack_size(1 << 17).spawn(work).unwrap()
}

fn end(recorder: &mut Recorder, serial: u64, outcome: Outcome) {
    let mut ending = recorder.stop(serial).unwrap();
    // Real times would make each replay take other branches.
    (ending.returned.outcome, ending.took) = (outcome, Some(1000));
    recorder.finish(ending);
}

fn calls_on_a_thread(collector: &Arc<Collector>, calls: &'static [(u8, u64)]) -> loom::thread::JoinHandle<()> {
    let collector = collector.clone();
    spawn(move || {
        let mut recorder = collector.lend();
        for &(input, result) in calls {
            let serial = recorder.enter(&SITE, 0, &mut crate::arguments::Argument(input));
            end(&mut recorder, serial, Outcome::of(result));
        }
        Collector::give_back(recorder);
    })
}

/// Calls, repeats, and the calls of the most repeated input.
fn counts(recording: &Recording) -> (u64, u64, u64) {
    let repeats = recording.paths.iter().flat_map(|path| &path.shares).filter(|share| share.class == Class::Repeat);
    let top = recording.functions.first().and_then(|function| function.inputs.top.first());
    (
        recording.paths.iter().map(|path| path.calls).sum(),
        repeats.map(|share| share.calls).sum(),
        top.map_or(0, |input| input.calls),
    )
}

#[test]
fn of_two_threads_with_one_input_just_one_is_first() {
    check(None, |collector| {
        let threads =
            [calls_on_a_thread(collector, &[(1, 7), (1, 7), (1, 7)]), calls_on_a_thread(collector, &[(1, 7)])];
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(counts(&collector.recording()), (4, 3, 4));
    });
}

#[test]
fn results_that_differ_between_threads_are_always_seen() {
    check(None, |collector| {
        let threads = [calls_on_a_thread(collector, &[(1, 7)]), calls_on_a_thread(collector, &[(1, 8)])];
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(collector.recording().functions[0].inputs.results_differ);
    });
}

#[test]
fn a_reader_never_sees_more_than_has_happened_and_disturbs_nothing() {
    // Each of its hundreds of loads can see several values, so this one cannot be exhaustive.
    check(Some(5000), |collector| {
        let writer = calls_on_a_thread(collector, &[(1, 7), (1, 7), (2, 8), (2, 8), (1, 7)]);
        let (calls, repeats, top) = counts(&collector.recording());
        assert!(calls <= 5 && repeats <= 3 && top <= 3);
        writer.join().unwrap();
        assert_eq!(counts(&collector.recording()), (5, 3, 3));
    });
}

#[test]
fn a_table_that_grows_shows_a_reader_only_whole_entries() {
    use super::table::{Table, View, gather, spread};
    loom::model(|| {
        let view = Arc::new(View::default());
        let reader = spawn({
            let view = view.clone();
            move || view.for_each(|key, count| assert!(count == gather(key) + 10 || count == gather(key) + 11))
        });
        let mut table = Table::<{ super::Need::COUNTS }>::default();
        [(0, 10), (1, 11), (2, 12), (0, 1)]
            .into_iter()
            .for_each(|(key, amount)| table.count(spread(key), amount, &view));
        reader.join().unwrap();
    });
}
