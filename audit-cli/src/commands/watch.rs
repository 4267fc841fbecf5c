//! `cargo audited watch`.

use crate::saved;
use anyhow::Result;
use audit_report::render::console;
use clap::Args;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
/// A running program saves more often than this.
const SILENCE: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Watch {
    /// The running program's output folder, or a file in it [default: the output folder]
    run: Option<PathBuf>,
}

impl Watch {
    /// Shows each save until a run that ended while we watched.
    pub fn run(self) -> Result<ExitCode> {
        let (path, start, mut shown) = (saved::or_default(self.run), SystemTime::now(), None);
        let clear = if std::io::stdout().is_terminal() { "\x1b[H\x1b[2J" } else { "" };
        if saved::names_a_file(&path) {
            saved::report(&path)?;
        }
        super::print(&format!(
            "Watching {} for a run. Ctrl-C stops.\n",
            audit_runtime::printable(&path.to_string_lossy())
        ))?;
        loop {
            let saved_at = saved::latest(&path).ok().and_then(|file| file.metadata().ok()?.modified().ok());
            let state = saved_at.map(|at| (at, at.elapsed().is_ok_and(|age| age > SILENCE)));
            if let Some((at, is_silent)) = state.filter(|_| state != shown) {
                let report = saved::report(&path)?;
                let status = match (report.partial, is_silent) {
                    (true, false) => "is running",
                    (true, true) => "has stopped saving: it was killed or is paused",
                    (false, _) if at >= start => "has ended",
                    (false, _) => "had ended already; waiting for the next run",
                };
                let program = audit_runtime::printable(&report.run.program);
                super::print(&format!(
                    "{clear}{}{program} {status}.\n",
                    console::render(&report, &super::stdout_layout())
                ))?;
                if !report.partial && at >= start {
                    return Ok(ExitCode::SUCCESS);
                }
                shown = state;
            }
            std::thread::sleep(BETWEEN_LOOKS);
        }
    }
}
