//! Chrome's trace event format, which Perfetto reads.

use crate::report::Report;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The calls of `all_calls`, the checkpoints and the resources.
pub fn render(report: &Report) -> Value {
    let micros = |seconds: f64| (seconds * 1e9).round() / 1e3;
    let mut events = vec![json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": report.run.program}})];
    // A track's events have to nest, and futures overlap; so a thread gets as many tracks as that
    // takes. Each has its number and the ends of its open events.
    let (mut threads, mut track_count) = (BTreeMap::<u64, Vec<(u64, Vec<f64>)>>::new(), 0);
    for call in &report.all_calls {
        let tracks = threads.entry(call.thread).or_default();
        let fits = |(_, open): &mut (u64, Vec<f64>)| {
            open.truncate(open.partition_point(|&end| end > call.timestamp));
            open.last().is_none_or(|&end| end >= call.end)
        };
        let index = tracks.iter_mut().position(fits).unwrap_or_else(|| {
            track_count += 1;
            let name = format!("thread {}{}", call.thread, if tracks.is_empty() { "" } else { ", overlapping" });
            events
                .push(json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": track_count, "args": {"name": name}}));
            tracks.push((track_count, Vec::new()));
            tracks.len() - 1
        });
        tracks[index].1.push(call.end);
        let (category, start) = (if call.repeat { "repeat" } else { "call" }, micros(call.timestamp));
        let details = json!({"stage": call.stage, "repeat": call.repeat, "fingerprint": call.fingerprint});
        events.push(json!({"ph": "X", "name": call.func_name, "cat": category, "pid": 1, "tid": tracks[index].0, "ts": start, "dur": micros(call.end - call.timestamp), "args": details}));
    }
    events.extend(report.checkpoints.iter().map(|mark| json!({"ph": "i", "s": "p", "name": mark.name, "pid": 1, "tid": 1, "ts": micros(mark.timestamp), "args": {"details": mark.details}})));
    for sample in &report.resources.samples {
        let readings =
            [("resident bytes", sample.resident_bytes.map(|bytes| bytes as f64)), ("cores in use", sample.cpu_use)];
        events.extend(readings.into_iter().filter_map(|(name, value)| {
            Some(json!({"ph": "C", "name": name, "pid": 1, "ts": micros(sample.timestamp), "args": {"value": value?}}))
        }));
    }
    json!({"traceEvents": events, "displayTimeUnit": "ms"})
}
