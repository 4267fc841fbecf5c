//! Samples the job, tries it on several threads, and decides.

use super::measure::{Sampler, block_size};
use super::profile::{Decision, Profile, System, Trial, Workload};
use super::trial::{judge, judge_helpers, workers_by_cpu, workers_by_memory};
use super::window::Window;
use super::{explain, system};
use audit_report::parallel::{Job, Prediction, WORTH_IT};
use audit_report::units::{digits, duration, ratio};
use audit_runtime::host::{lock, memory, process_cpu_time};
use std::any::Any;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

/// The share of the job's serial time for sampling on one thread, and the same for the trials.
const SAMPLING_SHARE: f64 = 0.012;
const SAMPLING_TIME: (f64, f64) = (0.5e-3, 0.25);
/// Data of unknown length is taken to go on for this long.
const ASSUMED_TIME: f64 = 1.0;
/// With fewer items than this, threads that idle while one is sampled are a loss that shows.
const FEW_ITEMS: usize = 32;
/// Among few, the first item runs alone for this long.
const HEAD_START: Duration = Duration::from_millis(10);
const LARGE_CALL: u64 = 512 << 20;
/// A trial that gets less than this out of its threads is held against a second serial sample.
const DOUBTFUL_EFFICIENCY: f64 = 0.8;

type Planned<T, R> = (Profile, Window<T, R>, Option<Box<dyn Any + Send>>);

pub fn plan<F: Fn(T) -> R + Sync, T: Send, R: Send>(
    f: &F,
    data: &mut impl Iterator<Item = T>,
    narrate: &dyn Fn(String),
) -> Planned<T, R> {
    let (start, system, window) = (Instant::now(), system::measure(), Window::fill(data));
    let items = match data.size_hint() {
        _ if window.is_all => Some(window.len()),
        (least, most) => most.filter(|&most| most == least).map(|rest| rest.saturating_add(window.len())),
    };
    let (held, pull_time, sampler) = (window.len(), window.pull_time, Sampler::new(f, window));
    narrate(format!("sampling among the first {held} items, on a machine with {} cores", system.logical_cores));
    let assumed_items =
        |per_item: f64| items.map_or((ASSUMED_TIME / per_item.max(1e-10)).max(2.0 * held as f64), |items| items as f64);
    let budget =
        |per_item: f64| (assumed_items(per_item) * per_item * SAMPLING_SHARE).clamp(SAMPLING_TIME.0, SAMPLING_TIME.1);

    let memory_before = memory();
    let (first, helpers) = match items {
        Some(2..FEW_ITEMS) => sampler.one_with_help(HEAD_START, helpers_for_the_first(&system)),
        _ => (sampler.one(), Default::default()),
    };
    let at_once = 1 + helpers.items() as u64;
    let memory_after_first = memory();
    // A first call warms caches and is often no guide, but a costly one is too good to leave out.
    let is_guide = first.per_item() > budget(first.per_item()) / 2.0;
    let rest = sampler.serially(|so_far| match so_far.items() {
        0 if is_guide && (held < 50 || first.per_item() > SAMPLING_TIME.1) => None,
        0 => Some(1),
        done => (so_far.wall < budget(so_far.per_item()) && done < held / 3)
            .then(|| block_size(so_far.per_item()).min(2 * done)),
    });
    let kept = rest.items();
    let mut serial = if kept == 0 { first } else { rest };
    let per_item = serial.per_item();
    let grown = |after: Option<(u64, u64)>, before: Option<(u64, u64)>, part: fn((u64, u64)) -> u64| {
        Some(part(after?).saturating_sub(part(before?)))
    };
    let result_growth = if kept > 0 {
        grown(memory(), memory_after_first, |memory| memory.0).map(|bytes| bytes / kept as u64)
    } else {
        grown(memory_after_first, memory_before, |memory| memory.0).map(|bytes| bytes / at_once)
    };
    let mut workload = Workload {
        items,
        samples: 0,
        time_per_item: per_item,
        spread: serial.spread(),
        cpu_share: serial.cpu_share(),
        // An item is pulled into a batch and read from it, and its result is written across threads.
        hand_over: pull_time.min(20e-9) + (size_of::<T>() + size_of::<R>()) as f64 * 0.1e-9,
        result_bytes: size_of::<R>() as u64 + result_growth.filter(|_| std::mem::needs_drop::<R>()).unwrap_or(0),
        peak_bytes_per_call: grown(memory_after_first, memory_before, |memory| memory.1).map(|bytes| bytes / at_once),
        serial_time: items.map(|items| items as f64 * per_item),
    };
    narrate(format!("one item takes {}, by {} samples", duration(per_item), serial.items()));

    let cpu_limit = workers_by_cpu(workload.cpu_share.filter(|_| per_item > 50e-6), &system);
    let memory_limit = workload.peak_bytes_per_call.and_then(|peak| workers_by_memory(peak, &system));
    // A slow iterator left the window small, and a trial needs items for every worker.
    lock(&sampler.window).top_up(data, 2 * cpu_limit);
    let held = lock(&sampler.window).len();
    let total = assumed_items(per_item);
    // The iterator itself runs on one thread, whatever else does.
    let pulling = (total - held as f64).max(0.0) * (pull_time - 20e-9).max(0.0);
    let serial_time = total * per_item + pulling;
    let slowest = serial.item_times().fold(0.0, f64::max);
    let predict = |trial: &Trial| {
        let left = total - (held - lock(&sampler.window).todo) as f64;
        let prediction = Prediction::new(
            Job { items: left, per_item, slowest: slowest.min(left * per_item), hand_over: workload.hand_over },
            system.costs,
            trial.workers,
            trial.scaling,
        );
        (prediction, ratio(serial_time, start.elapsed().as_secs_f64() + pulling + prediction.time()))
    };
    let allowed = cpu_limit.min(memory_limit.unwrap_or(usize::MAX));
    let needed = allowed.min(sampler.todo()).max(1);
    // Helpers that did badly may only have waited for what a first call sets up.
    let settles_it = |trial: &Trial| {
        (needed..=allowed).contains(&trial.workers) && trial.scaling >= trial.workers as f64 * DOUBTFUL_EFFICIENCY
    };
    let mut trials = Vec::from_iter((at_once > 1).then(|| judge_helpers(&serial, &helpers)).filter(settles_it));
    let most = trials.first().map_or(needed, |trial| trial.workers);
    let mut best = trials.first().copied().unwrap_or(Trial { workers: most, scaling: most as f64, error: 0.0 });
    let mut next = (trials.is_empty() && most > 1 && predict(&best).1 >= WORTH_IT).then_some(most);
    while let Some(workers) = next.filter(|&workers| sampler.todo() >= workers && trials.len() < 3) {
        let size = block_size(per_item).min(sampler.todo() / (2 * workers)).max(1);
        let parallel = sampler.in_parallel(workers, size, budget(per_item));
        let mut trial = judge(&serial, &parallel, workers);
        // It may only have met costly items that the first sample missed.
        if trials.is_empty() && trial.scaling < workers as f64 * DOUBTFUL_EFFICIENCY && per_item < budget(per_item) {
            let (time, items) = (2.0 * budget(per_item), (3 * parallel.items()).min(sampler.todo() / 8));
            serial
                .go_on_with(sampler.serially(|so_far| (so_far.wall < time && so_far.items() < items).then_some(size)));
            trial = judge(&serial, &parallel, workers);
        }
        narrate(format!("{workers} threads do the work of {}", digits(trial.scaling)));
        // Threads that add nothing only get in each other's way.
        let is_best = trials.is_empty() || trial.scaling >= best.scaling * 0.9;
        best = if is_best { trial } else { best };
        next = Some((trial.scaling.ceil() as usize).max(2))
            .filter(|&fewer| is_best && fewer < workers && trial.scaling < workers as f64 * 0.6);
        trials.push(trial);
    }

    let (prediction, speedup) = predict(&best);
    let (window, panic) =
        (sampler.window.into_inner().unwrap_or_else(PoisonError::into_inner), lock(&sampler.panic).take());
    let is_parallel = best.workers > 1 && panic.is_none() && speedup >= WORTH_IT;
    let (workers, estimated_speedup) = if is_parallel { (best.workers, speedup) } else { (1, 1.0) };
    let error = if is_parallel { best.error + 0.05 } else { 0.0 };
    let speedup_range = (
        (estimated_speedup * (1.0 - error)).max(1.0),
        (estimated_speedup * (1.0 + error)).min(workers as f64).max(estimated_speedup),
    );
    let decision = Decision {
        cpu_limit,
        memory_limit,
        workers,
        chunk_size: prediction.chunk_size,
        theoretical_speedup: most as f64,
        estimated_speedup,
        speedup_range,
    };
    narrate(format!("the plan is {workers} workers, for {}×", digits(estimated_speedup)));
    workload.samples = held - window.todo;
    let (rejections, constraints, recommendations) = Default::default();
    let mut profile = Profile {
        workload,
        system,
        trials,
        decision,
        prediction,
        rejections,
        constraints,
        recommendations,
        planning_time: start.elapsed().as_secs_f64(),
    };
    explain::give_reasons(&mut profile, speedup, panic.is_some(), held);
    (profile, window, panic)
}

/// Says how many threads can help, from what the process has done by the end of the head start.
#[inline]
fn helpers_for_the_first(system: &System) -> impl FnOnce() -> usize + Send {
    let (start, cpu, resident) = (Instant::now(), process_cpu_time(), memory());
    move || {
        let cpu = process_cpu_time().zip(cpu).map(|(now, then)| (now - then) as f64 / 1e9);
        let grown = memory().zip(resident).map_or(0, |(now, then)| now.0.saturating_sub(then.0));
        // The item has hardly begun. It is taken to be a large one, or to go on at this rate for seconds.
        let by_memory = workers_by_memory((grown * 500).max(LARGE_CALL), system).unwrap_or(usize::MAX);
        workers_by_cpu(cpu.map(|cpu| cpu / start.elapsed().as_secs_f64()), system).min(by_memory) - 1
    }
}
