//! The commands that work on saved runs. What they make goes to stdout, or to a file.

pub mod check;
pub mod diff;
pub mod export;
pub mod html;
pub mod merge;
pub mod show;
pub mod trend;
pub mod watch;

use anyhow::{Context, Result};
use audit_report::render::console::Layout;
use audit_report::render::table::Table;
use clap::ValueEnum;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

#[derive(Clone, Copy, ValueEnum)]
enum TableFormat {
    Text,
    #[value(alias = "md")]
    Markdown,
}

impl TableFormat {
    fn render(self, tables: &[Table]) -> String {
        tables
            .iter()
            .map(match self {
                Self::Text => Table::text,
                Self::Markdown => Table::markdown,
            })
            .collect::<Vec<_>>()
            .join("\n")
    }
}

fn stdout_layout() -> Layout {
    let colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    Layout {
        colour,
        width: audit_runtime::host::terminal_width().unwrap_or(Layout::default().width),
        ..Layout::default()
    }
}

fn print(text: &str) -> Result<ExitCode> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        // The reader, such as `head`, has what it wants.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot write to stdout"),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn write(path: &Path, text: &str) -> Result<ExitCode> {
    let written = std::fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| std::fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    print(&format!("{}\n", audit_runtime::printable(&path.to_string_lossy())))
}
