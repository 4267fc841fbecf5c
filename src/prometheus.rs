//! Calls, latency, repeats, waste and metrics for Prometheus.
//!
//! Register [`Collector`] with the program's own registry, or call [`serve`]. A scrape makes a
//! report, so it costs the scraping thread what [`report`](crate::report()) does and calls nothing.

use audit_report::Report;
use audit_runtime::histogram::Histogram;
use audit_runtime::host;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Mutex;
use std::{fmt, io};

/// The most values that each label has. The rest share the value `(other)`.
pub const MAX_LABEL_VALUES: usize = 200;
const BUCKETS: [f64; 17] =
    [1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, f64::INFINITY];

/// The process's audit, as metrics whose names start with `audited_`.
#[derive(Debug, Default)]
pub struct Collector {
    /// By label. A value keeps its series once it has one, or counters would seem to fall.
    admitted: Mutex<BTreeMap<&'static str, BTreeSet<String>>>,
}

impl Collector {
    /// A collector that has shown nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    fn admits(&self, label: &'static str, name: &str) -> bool {
        let mut admitted = host::lock(&self.admitted);
        let admitted = admitted.entry(label).or_default();
        admitted.contains(name) || (admitted.len() < MAX_LABEL_VALUES && admitted.insert(name.to_owned()))
    }

    /// For figures that mean nothing when they are added up under `(other)`.
    fn with_own_series<'a>(
        &self,
        label: &'static str,
        entries: impl Iterator<Item = (&'a String, f64)>,
    ) -> impl Iterator<Item = (&'a String, f64)> {
        entries.filter(move |(name, _)| self.admits(label, name))
    }

    /// Groups `entries`, which come most important first, by the label value that each gets.
    fn grouped<'a, T>(
        &self,
        label: &'static str,
        entries: impl IntoIterator<Item = (&'a String, T)>,
    ) -> BTreeMap<String, Vec<T>> {
        let mut groups = BTreeMap::<_, Vec<T>>::new();
        for (name, entry) in entries {
            let has_series = self.admits(label, name);
            groups
                .entry(audit_runtime::printable(if has_series { name } else { "(other)" }).into_owned())
                .or_default()
                .push(entry);
        }
        groups
    }

    fn family<'a>(
        &self,
        encoder: &mut DescriptorEncoder,
        (name, help, kind): (&str, &str, MetricType),
        label: &'static str,
        entries: impl IntoIterator<Item = (&'a String, f64)>,
    ) -> fmt::Result {
        let mut family = encoder.encode_descriptor(name, help, None, kind)?;
        for (value, numbers) in self.grouped(label, entries) {
            let (labels, total) = ([(label, value)], numbers.iter().sum::<f64>());
            let mut series = family.encode_family(&labels)?;
            if matches!(kind, MetricType::Counter) {
                series.encode_counter::<NoLabelSet, _, f64>(&total, None)?
            } else {
                series.encode_gauge(&total)?
            }
        }
        Ok(())
    }

    fn encode_all(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        use MetricType::{Counter, Gauge};
        let recording = host::process_recording().unwrap_or_default();
        let (report, names) = (Report::from(&recording), audit_report::function_names(&recording.functions));
        let mut functions: Vec<_> = report.summary.functions.iter().collect();
        functions.sort_by(|a, b| b.1.total_duration.total_cmp(&a.1.total_duration));
        let each = |number: fn(&audit_report::FunctionSummary) -> f64| {
            functions.iter().map(move |&(name, function)| (name, number(function)))
        };
        self.family(encoder, ("audited_calls", "Calls", Counter), "function", each(|it| it.call_count as f64))?;
        self.family(
            encoder,
            ("audited_errors", "Calls that returned an error", Counter),
            "function",
            each(|it| it.errors.values().sum::<u64>() as f64),
        )?;
        self.family(
            encoder,
            ("audited_timeouts", "Calls that timed out", Counter),
            "function",
            each(|it| it.outcomes.timeouts as f64),
        )?;
        self.family(encoder, ("audited_items", "Items dealt with", Counter), "function", each(|it| it.items as f64))?;
        // Gauges, as they fall when a multiplier's results turn out to differ.
        self.family(
            encoder,
            ("audited_repeats", "Calls that repeated an input", Gauge),
            "function",
            report.multipliers.iter().map(|it| (&it.func_name, it.repeat_count as f64)),
        )?;
        self.family(
            encoder,
            ("audited_wasted_seconds", "The time of those calls", Gauge),
            "function",
            report.multipliers.iter().map(|it| (&it.func_name, it.wasted_duration)),
        )?;
        self.family(
            encoder,
            ("audited_count", "What count! added up", Counter),
            "counter",
            recording.metrics.counters.iter().map(|(name, &count)| (name, count as f64)),
        )?;
        let values = |number: fn(&audit_report::Distribution) -> f64| {
            report.values.iter().map(move |(name, value)| (name, number(value)))
        };
        self.family(
            encoder,
            ("audited_observations", "Values observed", Counter),
            "value",
            values(|it| it.count as f64),
        )?;
        self.family(encoder, ("audited_observed_total", "Their sum", Gauge), "value", values(|it| it.total))?;
        self.family(
            encoder,
            ("audited_observed_p99", "Their 99th percentile", Gauge),
            "value",
            self.with_own_series("value", values(|it| it.p99)),
        )?;
        self.family(
            encoder,
            ("audited_worker_items", "Items dealt with", Counter),
            "worker",
            report.workers.iter().map(|it| (&it.name, it.items as f64)),
        )?;
        self.family(
            encoder,
            ("audited_iterator_wait_seconds", "The mean wait for an item", Gauge),
            "iterator",
            self.with_own_series("iterator", report.iterators.iter().map(|(name, it)| (name, it.wait_per_item))),
        )?;
        encoder
            .encode_descriptor("audited_run_wasted_seconds", "All waste, with no instant counted twice", None, Gauge)?
            .encode_gauge(&report.summary.wasted_duration)?;

        let mut family =
            encoder.encode_descriptor("audited_call_duration_seconds", "Call times", None, MetricType::Histogram)?;
        for (name, latencies) in
            self.grouped("function", names.iter().zip(recording.functions.iter().map(|function| &function.latency)))
        {
            let (mut buckets, mut sum) = (BUCKETS.map(|bound| (bound, 0)), 0.0);
            for (seconds, count) in
                latencies.into_iter().flat_map(Histogram::iter).map(|(nanos, count)| (nanos / 1e9, count))
            {
                buckets[BUCKETS.partition_point(|&bound| bound < seconds)].1 += count;
                sum += seconds * count as f64;
            }
            family.encode_family(&[("function", name)])?.encode_histogram::<NoLabelSet>(
                sum,
                buckets.iter().map(|bucket| bucket.1).sum(),
                &buckets,
                None,
            )?;
        }
        Ok(())
    }
}

impl prometheus_client::collector::Collector for Collector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        host::muted(|| self.encode_all(&mut encoder))
    }
}

/// Answers scrapes at `http://127.0.0.1:<port>/metrics` until the process ends, and returns the
/// address. Port 0 takes any that is free. It does not switch auditing on.
pub fn serve(port: u16) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let address = listener.local_addr()?;
    let server = tiny_http::Server::from_listener(listener, None).map_err(io::Error::other)?;
    let content_type: tiny_http::Header = "Content-Type: application/openmetrics-text; version=1.0.0; charset=utf-8"
        .parse()
        .map_err(|()| io::ErrorKind::InvalidData)?;
    std::thread::Builder::new().name("audited-metrics".to_owned()).spawn(move || {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(Collector::new()));
        for request in server.incoming_requests() {
            let mut body = String::new();
            let is_found =
                request.url().split('?').next() == Some("/metrics") && text::encode(&mut body, &registry).is_ok();
            // A scraper that has hung up needs no answer.
            let _ = request.respond(
                tiny_http::Response::from_string(body)
                    .with_status_code(if is_found { 200 } else { 404 })
                    .with_header(content_type.clone()),
            );
        }
    })?;
    Ok(address)
}
