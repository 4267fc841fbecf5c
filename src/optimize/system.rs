//! What the machine has, and what its threads cost.

use super::profile::System;
use audit_report::parallel::ThreadCosts;
use audit_runtime::host::kilobytes;
use std::fs::read_to_string;
use std::sync::OnceLock;
use std::time::Instant;

#[inline]
pub fn measure() -> System {
    static COSTS: OnceLock<ThreadCosts> = OnceLock::new();
    // This one respects a container's quota and the thread's affinity.
    let logical_cores = std::thread::available_parallelism().map_or(1, usize::from);
    System {
        physical_cores: num_cpus::get_physical().min(logical_cores),
        logical_cores,
        free_memory: free_memory(),
        costs: *COSTS.get_or_init(|| thread_costs().unwrap_or(ThreadCosts::TYPICAL)),
    }
}

/// The less of what Linux has free and what the container has left.
#[inline]
fn free_memory() -> Option<u64> {
    let number = |path: &str| read_to_string(format!("/sys/fs/cgroup/{path}")).ok()?.trim().parse::<u64>().ok();
    let versions = [("memory.max", "memory.current"), ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes")];
    let in_container =
        versions.into_iter().filter_map(|(limit, used)| Some(number(limit)?.saturating_sub(number(used)?)));
    in_container.chain(read_to_string("/proc/meminfo").ok().and_then(|text| kilobytes(&text, "MemAvailable:"))).min()
}

#[inline]
fn thread_costs() -> Option<ThreadCosts> {
    const CHUNKS: u32 = 256;
    let time = |chunks| {
        let (start, (sender, receiver)) = (Instant::now(), std::sync::mpsc::sync_channel(4));
        let thread = std::thread::Builder::new().spawn(move || receiver.iter().count()).ok()?;
        (0..chunks).try_for_each(|_| sender.send(())).ok()?;
        drop(sender);
        thread.join().ok().map(|_| start.elapsed().as_secs_f64())
    };
    let thread_start = time(0)?.min(time(0)?).min(time(0)?);
    Some(ThreadCosts { thread_start, dispatch: ((time(CHUNKS)? - thread_start) / f64::from(CHUNKS)).max(50e-9) })
}
