//! `cargo audited merge`.

use crate::saved;
use anyhow::{Context, Result};
use audit_report::render::console;
use audit_report::{Merger, Report, store};
use audit_runtime::host;
use clap::Args;
use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub struct Merge {
    /// Output folders, for all their runs, or recordings or reports [default: the output folder]
    runs: Vec<PathBuf>,
    /// The output folder for the result [default: merged, in the usual output folder]
    #[arg(long, short, value_name = "FOLDER")]
    output: Option<PathBuf>,
}

impl Merge {
    pub fn run(self) -> Result<ExitCode> {
        let (mut merger, mut seen) = (Merger::default(), HashSet::new());
        for path in if self.runs.is_empty() { vec![saved::or_default(None)] } else { self.runs } {
            for file in if saved::names_a_file(&path) { vec![path] } else { saved::recordings_in(&path)? } {
                let recording = saved::recording(&file)?;
                // One run that is named twice, or copied, would be found to repeat itself.
                if seen.insert((recording.run.started_at, recording.run.elapsed, recording.run.key_id)) {
                    merger.add(recording);
                } else {
                    host::warn(&format!("{}: this run is in the merge already, and counts once", file.display()));
                }
            }
        }
        let (recording, folder) =
            (merger.finish(), self.output.unwrap_or_else(|| saved::or_default(None).join("merged")));
        let (report, path) = (Report::from(&recording), store::report_path(&folder));
        let name = store::run_name(std::time::SystemTime::now()) + ".json";
        let usual = Some(saved::or_default(None)).filter(|usual| host::absolute(folder.clone()).starts_with(usual));
        let saved = usual
            .iter()
            .chain([&folder])
            .try_for_each(|folder| host::create_output_folder(folder))
            .and_then(|()| store::save(&store::runs_path(&folder).join(name), &recording))
            .and_then(|()| store::save(&path, &report));
        saved.with_context(|| format!("cannot write to {}", folder.display()))?;
        let path = audit_runtime::printable(&path.to_string_lossy()).into_owned();
        super::print(&format!(
            "{}Report of {} processes: {path}\n",
            console::render(&report, &super::stdout_layout()),
            report.run.processes
        ))
    }
}
