//! `cargo audited check`.

use super::TableFormat;
use crate::saved;
use anyhow::{Result, anyhow};
use audit_report::store;
use audit_report::workflow::gate::{self, Budgets};
use clap::Args;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(Args)]
pub struct Check {
    /// An output folder, a recording or a report [default: the latest run]
    run: Option<PathBuf>,
    /// A run whose multipliers are known, and so no breach
    #[arg(long, value_name = "RUN")]
    baseline: Option<PathBuf>,
    /// Budgets for calls and repeats [default: audited.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    budgets: Option<PathBuf>,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: TableFormat,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let path = saved::or_default(self.run);
        let report = saved::report(&path)?;
        let baseline = self.baseline.as_deref().map(saved::report).transpose()?;
        let budgets = self
            .budgets
            .or(Some("audited.toml".into()).filter(|path: &PathBuf| path.exists()))
            .as_deref()
            .map(read_budgets)
            .transpose()?;
        let breaches = gate::check(&report, baseline.as_ref(), budgets.as_ref())
            .map_err(|problem| anyhow!("{}: {problem}", path.display()))?;
        super::print(&self.format.render(&[gate::table(&breaches)]))?;
        Ok(ExitCode::from(u8::from(!breaches.is_empty())))
    }
}

fn read_budgets(path: &Path) -> Result<Budgets> {
    let text = store::read_text(path)?;
    let budgets: Budgets = toml::from_str(&text).map_err(|error| {
        let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        anyhow!(
            "{}:{line}: {}; a budget is `calls = N` or `repeats = N`, under [total] or [functions.NAME]",
            path.display(),
            error.message().trim().replace('\n', ", ")
        )
    })?;
    let has_any = std::iter::once(&budgets.total)
        .chain(budgets.functions.values())
        .any(|budget| budget.calls.or(budget.repeats).is_some());
    anyhow::ensure!(has_any, "{}: it has no budget, so nothing could fail; add one or remove the file", path.display());
    Ok(budgets)
}
