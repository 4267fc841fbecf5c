//! `cargo audited trend`.

use super::TableFormat;
use crate::saved;
use anyhow::Result;
use audit_report::workflow::trend;
use clap::Args;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub struct Trend {
    /// An output folder, or a file in one [default: the output folder]
    runs: Option<PathBuf>,
    /// How many of the latest runs
    #[arg(long, value_name = "N", default_value = "30")]
    last: NonZero<usize>,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: TableFormat,
}

impl Trend {
    pub fn run(self) -> Result<ExitCode> {
        let path = saved::or_default(self.runs);
        // A file that was asked for by name has to be sound, though its neighbours need not be.
        if !path.is_dir() {
            saved::report(&path)?;
        }
        super::print(&self.format.render(&[trend::table(&saved::trend(&saved::folder_of(&path), self.last.get())?)]))
    }
}
