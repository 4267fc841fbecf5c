//! Random call graphs against a brute-force count of repeats and waste.

use audited::{audited, capture};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::collections::{HashMap, HashSet};

#[derive(Clone, Debug)]
struct Call {
    function: usize,
    input: u8,
    fails: bool,
    on_new_thread: bool,
    callees: Vec<Call>,
}

const NAMES: [&str; 4] = ["plain", "other", "scoped", "unstable"];
const SCOPED: usize = 2;
/// Its result depends on more than its input.
const UNSTABLE: usize = 3;

macro_rules! functions {
    ($($name:ident($($option:ident)?)),*) => {$(
        #[audited(skip(call), $($option)?)]
        fn $name(input: u8, call: &Call) -> Result<usize, ()> {
            call.callees.iter().for_each(make);
            if call.fails { Err(()) } else { Ok(call.result(input)) }
        }
    )*};
}
functions!(plain(), other(), scoped(scope), unstable());

impl Call {
    fn result(&self, input: u8) -> usize {
        usize::from(input) + if self.function == UNSTABLE { self.callees.len() } else { 0 }
    }
}

fn make(call: &Call) {
    let run = || _ = [plain, other, scoped, unstable][call.function](call.input, call);
    let context = audited::context();
    if call.on_new_thread { std::thread::scope(|threads| _ = threads.spawn(|| context.run(run))) } else { run() }
}

fn graphs() -> impl Strategy<Value = Vec<Call>> {
    let call = |callees| {
        let parts = (0..4usize, 0..3u8, prop::bool::weighted(0.06), prop::bool::weighted(0.1), callees);
        parts.prop_map(|(function, input, fails, on_new_thread, callees)| Call {
            function,
            input,
            fails,
            on_new_thread,
            callees,
        })
    };
    let leaf = call(Just(Vec::new()).boxed());
    prop::collection::vec(
        leaf.prop_recursive(4, 24, 4, move |inner| call(prop::collection::vec(inner, 0..4).boxed())),
        1..8,
    )
}

/// The definitions, followed to the letter. Calls are numbered in the order in which they start.
#[derive(Default)]
struct Model {
    /// By function, scope and input: how its ended calls ended.
    ended: HashMap<(usize, usize, u8), Vec<Option<usize>>>,
    /// Each call's function, whether it repeats, and the calls around it.
    calls: Vec<(usize, bool, Vec<usize>)>,
    differ: HashSet<usize>,
    /// A call that began as a repeat of one still open, and failed, is neither here nor there.
    is_ambiguous: bool,
}

impl Model {
    fn call(&mut self, call: &Call, scope: usize, around: &[usize]) {
        let (number, key) = (self.calls.len(), (call.function, scope, call.input));
        let only_failed = |ended: &Vec<Option<usize>>| !ended.is_empty() && ended.iter().all(Option::is_none);
        let repeats = self.ended.get(&key).is_some_and(|ended| !only_failed(ended));
        self.ended.entry(key).or_default();
        self.calls.push((call.function, repeats, around.to_vec()));
        for callee in &call.callees {
            self.call(callee, if call.function == SCOPED { number + 1 } else { scope }, &[around, &[number]].concat());
        }
        let (result, ended) = ((!call.fails).then(|| call.result(call.input)), self.ended.entry(key).or_default());
        self.is_ambiguous |= repeats && ended.iter().all(Option::is_none) && (call.fails || !ended.is_empty());
        if ended.iter().flatten().any(|&earlier| Some(earlier) != result) && (repeats || !call.fails) {
            self.differ.insert(call.function);
        }
        ended.push(result);
    }

    fn is_waste(&self, number: usize) -> bool {
        self.calls[number].1 && !self.differ.contains(&self.calls[number].0)
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn repeats_and_waste_match_brute_force(graph in graphs()) {
        let mut model = Model::default();
        graph.iter().for_each(|call| model.call(call, 0, &[]));
        prop_assume!(!model.is_ambiguous);
        let ((), report) = capture(|| graph.iter().for_each(make));
        prop_assert_eq!(report.all_calls.len(), model.calls.len());
        // The time of the wasted calls that `counts`, less those inside another of them.
        let waste = |counts: &dyn Fn(usize) -> bool| -> f64 {
            let counts = |number: usize| model.is_waste(number) && counts(model.calls[number].0);
            let outermost = (0..model.calls.len()).filter(|&number| counts(number) && !model.calls[number].2.iter().any(|&outer| counts(outer)));
            outermost.map(|number| report.all_calls[number].duration).sum()
        };
        prop_assert!((report.summary.wasted_duration - waste(&|_| true)).abs() < 1e-9);
        for (function, name) in NAMES.into_iter().enumerate() {
            let repeats = (0..model.calls.len()).filter(|&number| model.calls[number].0 == function && model.is_waste(number)).count();
            let found = report.multiplier(name);
            prop_assert_eq!(found.map_or(0, |found| found.repeat_count), repeats as u64, "{}", name);
            prop_assert!((found.map_or(0.0, |found| found.wasted_duration) - waste(&|other| other == function)).abs() < 1e-9, "{}", name);
        }
    }
}
