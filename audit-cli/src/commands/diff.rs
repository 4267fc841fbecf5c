//! `cargo audited diff`.

use super::TableFormat;
use crate::saved;
use anyhow::{Context, Result, ensure};
use audit_report::workflow::diff;
use clap::{Args, ValueEnum};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub struct Diff {
    /// The earlier run [default: the last but one]
    before: Option<PathBuf>,
    /// The later run [default: the latest]
    after: Option<PathBuf>,
    /// The sizes of the two runs' inputs, to see how each function grows with them
    #[arg(long, value_delimiter = ',', value_name = "BEFORE,AFTER")]
    sizes: Vec<f64>,
    /// The most rows of each table
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
}

#[derive(Clone, ValueEnum)]
enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
}

impl Diff {
    pub fn run(self) -> Result<ExitCode> {
        let sizes = <[f64; 2]>::try_from(&self.sizes[..])
            .ok()
            .filter(|sizes| sizes[0] != sizes[1] && sizes.iter().all(|size| size.is_finite() && *size > 0.0));
        ensure!(
            self.sizes.is_empty() || sizes.is_some(),
            "`--sizes` takes two different numbers above 0, as in `--sizes 1000,4000`"
        );
        let after = saved::or_default(self.after);
        let last_but_one = || {
            saved::recordings_in(&after)?
                .into_iter()
                .nth_back(1)
                .with_context(|| format!("{}: only one run is saved there; make another, or name two", after.display()))
        };
        let before = self.before.map_or_else(last_but_one, Ok)?;
        let diff = diff::Diff::new([&saved::report(&before)?, &saved::report(&after)?], sizes);
        super::print(&match self.format {
            Format::Text => TableFormat::Text.render(&diff.tables(self.top)),
            Format::Markdown => TableFormat::Markdown.render(&diff.tables(self.top)),
            Format::Json => serde_json::to_string_pretty(&diff)? + "\n",
        })
    }
}
