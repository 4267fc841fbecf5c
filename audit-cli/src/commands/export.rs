//! `cargo audited export`.

use crate::saved;
use anyhow::Result;
use audit_report::render::{stacks, trace};
use clap::{Args, ValueEnum};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub struct Export {
    /// An output folder, a recording or a report [default: the latest run]
    run: Option<PathBuf>,
    #[arg(long, value_enum, ignore_case = true, default_value = "trace")]
    format: Format,
    /// The file to write [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, ValueEnum)]
enum Format {
    /// Chrome trace JSON, for Perfetto
    #[value(alias = "chrome")]
    Trace,
    /// Folded stacks by time
    #[value(alias = "folded")]
    Stacks,
    /// Folded stacks by wasted time
    Waste,
}

impl Export {
    pub fn run(self) -> Result<ExitCode> {
        let report = saved::report(&saved::or_default(self.run))?;
        let text = match self.format {
            Format::Trace => trace::render(&report).to_string(),
            Format::Stacks => stacks::render(&report, false),
            Format::Waste => stacks::render(&report, true),
        };
        self.output.map_or_else(|| super::print(&text), |path| super::write(&path, &text))
    }
}
