//! `cargo audited html`.

use crate::saved;
use anyhow::Result;
use audit_report::render::html::{self, Excerpt};
use audit_report::store;
use clap::Args;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const FINDINGS_WITH_SOURCE: usize = 100;
const LINES: usize = 8;

#[derive(Args)]
pub struct Html {
    /// An output folder, a recording or a report [default: the latest run]
    run: Option<PathBuf>,
    /// The page [default: report.html in the run's folder]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Html {
    pub fn run(self) -> Result<ExitCode> {
        let path = saved::or_default(self.run);
        let (report, folder) = (saved::report(&path)?, saved::folder_of(&path));
        let locations = report.findings.iter().take(FINDINGS_WITH_SOURCE).map(|found| &found.location);
        let sources = locations.filter_map(|location| Some((location.clone(), excerpt(location, &folder)?))).collect();
        let mut trend = saved::trend(&folder, 30).unwrap_or_default();
        trend.retain(|point| point.program == report.run.program && point.started_at <= report.run.started_at);
        let beside = if folder.is_dir() { folder.join("report.html") } else { folder.with_extension("html") };
        super::write(&self.output.unwrap_or(beside), &html::render(report, &sources, &trend))
    }
}

/// Locations are relative to the workspace, which is at or above here or the output folder. A report
/// may come from anyone, so it gets no file into the page but Rust source.
fn excerpt(location: &str, folder: &Path) -> Option<Excerpt> {
    let (file, line) = location.rsplit_once(':').filter(|(file, _)| file.ends_with(".rs"))?;
    let (first_line, here) = (line.parse::<usize>().ok()?, std::env::current_dir().ok()?);
    let path = here.ancestors().chain(folder.ancestors()).map(|root| root.join(file)).find(|path| path.is_file())?;
    let text = store::read_text(&path).ok()?;
    let mut lines: Vec<_> = text
        .lines()
        .skip(first_line.checked_sub(1)?)
        .take(LINES)
        .map(|line| line.chars().take(200).collect::<String>())
        .collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    if let Some(end) = lines.iter().position(|line| line.trim() == "}" && indent(line) == indent(&lines[0])) {
        lines.truncate(end + 1);
    }
    Some(Excerpt { first_line, lines })
}
