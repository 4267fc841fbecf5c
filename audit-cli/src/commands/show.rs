//! `cargo audited show`.

use crate::saved;
use anyhow::{Result, ensure};
use audit_report::render::{console, csv, markdown};
use audit_report::workflow::filter::Filter;
use clap::{Args, ValueEnum};
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub struct Show {
    /// An output folder, a recording or a report [default: the latest run]
    run: Option<PathBuf>,
    /// Only functions whose name has this in it; `*` stands for anything
    #[arg(long, value_name = "PATTERN")]
    function: Option<String>,
    /// Only functions that were called in this stage
    #[arg(long)]
    stage: Option<String>,
    /// Only this many levels of the tree
    #[arg(long)]
    depth: Option<NonZero<usize>>,
    /// This many findings and functions, however small
    #[arg(long, value_name = "N")]
    top: Option<NonZero<usize>>,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
}

#[derive(Clone, ValueEnum)]
enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    Csv,
}

impl Show {
    pub fn run(self) -> Result<ExitCode> {
        let mut report = saved::report(&saved::or_default(self.run))?;
        let filter = Filter {
            function: self.function,
            stage: self.stage,
            depth: self.depth.map(NonZero::get),
            top: self.top.map(NonZero::get),
        };
        let is_narrowed = filter.function.is_some() || filter.stage.is_some();
        filter.apply(&mut report);
        ensure!(
            !is_narrowed || !report.summary.functions.is_empty(),
            "no function matches; `cargo audited show --format json` has them all, and their stages"
        );
        let mut layout = super::stdout_layout();
        if is_narrowed || filter.top.is_some() || filter.depth.is_some() {
            layout = console::Layout {
                least_share: 0.0,
                findings: filter.top.unwrap_or(20),
                tree_rows: filter.top.unwrap_or(60),
                ..layout
            };
        }
        super::print(&match self.format {
            Format::Text => console::render(&report, &layout),
            Format::Json => serde_json::to_string_pretty(&report)? + "\n",
            Format::Markdown => markdown::render(&report, filter.top.unwrap_or(20)),
            Format::Csv => csv::render(&report),
        })
    }
}
