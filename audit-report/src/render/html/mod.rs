//! One page that needs nothing else. The report goes in as data, and the page's script puts users'
//! text only into text nodes.

use crate::report::Report;
use crate::workflow::trend::Point;
use serde::Serialize;
use std::collections::BTreeMap;

/// The timeline has this many calls at most: the longest.
const MAX_CALLS: usize = 20_000;

/// Some lines of a source file.
#[derive(Debug, Serialize)]
pub struct Excerpt {
    /// The number of the first.
    pub first_line: usize,
    /// The lines.
    pub lines: Vec<String>,
}

/// `sources` are by `file:line`.
pub fn render(mut report: Report, sources: &BTreeMap<String, Excerpt>, trend: &[Point]) -> String {
    if report.all_calls.len() > MAX_CALLS {
        report.all_calls = crate::analysis::largest_first(report.all_calls, |call| call.duration);
        report.all_calls.truncate(MAX_CALLS);
        report.all_calls.sort_by(|a, b| a.timestamp.total_cmp(&b.timestamp));
    }
    // Without a `<`, nothing in the data can end its element.
    let data =
        serde_json::json!({"report": report, "sources": sources, "trend": trend}).to_string().replace('<', "\\u003c");
    let (style, scripts) = (include_str!("page.css"), [include_str!("drawing.js"), include_str!("page.js")].concat());
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Performance audit</title>
<style>{style}</style>
<body>
<noscript>This page needs JavaScript. `cargo audited show` prints the same findings.</noscript>
<script type="application/json" id="data">{data}</script>
<script>{scripts}</script>
"#
    )
}
