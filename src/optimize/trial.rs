//! How many threads are worth a trial, and what a trial has shown.

use super::measure::Measured;
use super::profile::{System, Trial};
use audit_report::units::ratio;

/// The most threads for work that mostly waits.
const MAX_WAITING_WORKERS: usize = 64;
/// Work with less of its time on a CPU than this mostly waits.
const CPU_BOUND: f64 = 0.6;

pub fn workers_by_cpu(cpu_share: Option<f64>, system: &System) -> usize {
    cpu_share.filter(|&share| share < CPU_BOUND).map_or(system.logical_cores, |share| {
        ((system.logical_cores as f64 / share.max(1e-3)) as usize).min(MAX_WAITING_WORKERS.max(system.logical_cores))
    })
}

pub fn workers_by_memory(bytes_per_call: u64, system: &System) -> Option<usize> {
    system.free_memory.map(|free| (free / 2 / bytes_per_call.max(1 << 20)).max(1) as usize)
}

/// A trial has other items than the serial sample, so with uneven items their rates differ by
/// chance. Only a loss beyond chance counts; and for work on a CPU, so does time off it.
pub fn judge(serial: &Measured, parallel: &Measured, workers: usize) -> Trial {
    let spread = serial.spread().max(if serial.blocks.len() < 3 { 0.02 } else { 0.0 });
    let error = 2.0 * spread * (1.0 / serial.blocks.len() as f64 + 1.0 / parallel.blocks.len().max(1) as f64).sqrt();
    // By the last thread to finish: behind a lock, the first to finish are quick at the others' cost.
    let by_rate = ratio(serial.per_item() * parallel.items() as f64, parallel.elapsed * workers as f64);
    let by_cpu = kept_on_cpu(serial, parallel.cpu_share()).unwrap_or(1.0);
    let efficiency = if by_rate < by_cpu * (1.0 - error.min(0.9)) { by_rate } else { by_cpu };
    Trial { workers, scaling: (efficiency * workers as f64).max(0.01), error: error.min(0.5) }
}

/// The same for threads that each ran one item beside the `first`. That one had no time to itself,
/// so what shows is waiting, and not a CPU that is slowed.
pub fn judge_helpers(first: &Measured, helpers: &Measured) -> Trial {
    let workers = helpers.items() + 1;
    let efficiency = kept_on_cpu(first, helpers.least_cpu_share).unwrap_or(ratio(first.wall, helpers.elapsed).min(1.0));
    Trial { workers, scaling: (efficiency * workers as f64).max(0.01), error: 0.2 }
}

/// For work that keeps a CPU busy: how much of that was left on several threads.
fn kept_on_cpu(serial: &Measured, parallel_share: Option<f64>) -> Option<f64> {
    let share = serial.cpu_share().filter(|&share| share >= CPU_BOUND)?;
    Some((parallel_share? / share).min(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Items of these milliseconds on `threads` threads, which are on a CPU for `share` of the time.
    fn measured(items: &[(usize, f64)], threads: f64, share: f64) -> Measured {
        let blocks: Vec<_> = items.iter().flat_map(|&(count, time)| vec![(1, time / 1e3); count]).collect();
        let wall = blocks.iter().map(|block| block.1).sum();
        Measured { blocks, wall, elapsed: wall / threads, cpu: Some(wall * share), least_cpu_share: Some(share) }
    }

    #[test]
    fn costly_items_are_no_contention_but_slower_ones_and_waiting_are() {
        let (even, skewed) = (measured(&[(100, 0.1)], 1.0, 1.0), measured(&[(98, 0.1), (2, 3.0)], 1.0, 1.0));
        let scaling =
            |serial, items, share| (judge(serial, &measured(items, 2.0, share), 2).scaling * 10.0).round() / 10.0;
        assert_eq!(scaling(&skewed, &[(37, 0.1), (3, 3.0)], 1.0), 2.0);
        assert_eq!(scaling(&even, &[(100, 0.167)], 1.0), 1.2);
        assert_eq!(scaling(&skewed, &[(50, 0.3)], 0.5), 1.0);
    }
}
