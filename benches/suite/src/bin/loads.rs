//! Each limit at full size, in a process of its own, switched off and on.

use audited::{audited, section};
use std::hint::black_box;
use std::process::Command;
use std::task::{Context, Waker};

#[audited]
#[inline(never)]
fn leaf(n: u64) -> u64 {
    n
}

#[audited]
fn down(n: u64) -> u64 {
    if n == 0 { 0 } else { black_box(down(n - 1)) + 1 }
}

#[audited]
async fn waiting(_id: u64) {
    std::future::pending().await
}

/// Makes and calls a function, or ten times as many for each `x`.
macro_rules! functions {
    () => {{
        #[audited]
        fn one(n: u64) -> u64 { n }
        call_twenty_times(one);
    }};
    (x $($rest:tt)*) => { functions!(@ [$($rest)*] a b c d e f g h i j) };
    (@ $rest:tt $($name:ident)*) => {{ $(functions!(@one $rest $name);)* }};
    (@one [$($rest:tt)*] $name:ident) => {{
        #[inline(never)]
        fn $name() { functions!($($rest)*) }
        $name();
    }};
}

#[inline(never)]
fn call_twenty_times(function: fn(u64) -> u64) {
    (0..20).for_each(|n| _ = black_box(function(n % 10)));
}

const LOADS: [(&str, u64, fn()); 7] = [
    ("1,000 M calls", 1_000_000_000, || (0..1_000_000_000).for_each(|n| _ = black_box(leaf(n % 1000)))),
    ("100 M distinct inputs", 100_000_000, || (0..100_000_000).for_each(|n| _ = black_box(leaf(n)))),
    ("100,000 short threads", 100_000, || (0..100_000).for_each(|n| _ = std::thread::spawn(move || leaf(n)).join())),
    ("1 M run-time names", 1_000_000, || (0..1_000_000).for_each(|n| drop(section!(format!("name {n}"))))),
    ("100,000 tasks in flight", 100_000, || {
        let mut tasks: Vec<_> = (0..100_000).map(|id| Box::pin(waiting(id))).collect();
        tasks.iter_mut().for_each(|task| _ = task.as_mut().poll(&mut Context::from_waker(Waker::noop())));
        std::mem::forget(tasks);
    }),
    ("recursion 10,000 deep", 10_001, || _ = down(10_000)),
    ("10,000 functions", 200_000, || functions!(x x x x)),
];

fn main() {
    if let Some(index) = std::env::args().nth(1) {
        let (_, calls, load) = LOADS[index.parse::<usize>().unwrap()];
        load();
        let saving = suite::seconds(|| audited::save().unwrap());
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")).unwrap();
        let report = audited::report();
        assert!(
            !audited::is_enabled() || report.summary.total_calls == calls,
            "{} calls were counted",
            report.summary.total_calls
        );
        let limits: std::collections::BTreeSet<_> =
            report.limits.iter().map(|limit| format!("`{}`", limit.kind)).collect();
        return print!("{peak} | {saving:.3} s | {}", limits.into_iter().collect::<Vec<_>>().join(", "));
    }
    println!("| load | memory added | saving the report | `limits` |\n| --- | ---: | ---: | --- |");
    for (index, (name, ..)) in LOADS.iter().enumerate() {
        let [off, on] = ["0", "report"].map(|mode| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            let output = command
                .arg(index.to_string())
                .env("CORESET_DEBUG", mode)
                .env("CORESET_DEBUG_OUTPUT_DIR", concat!(env!("CARGO_MANIFEST_DIR"), "/../target/loads"))
                .output()
                .unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            let text = String::from_utf8(output.stdout).unwrap();
            text.split_once(" | ").map(|(peak, rest)| (peak.parse::<f64>().unwrap() / 1024.0, rest.to_owned())).unwrap()
        });
        println!("| {name} | {:.1} MB | {} |", on.0 - off.0, on.1);
    }
}
