//! A report as output: one file for each format.

pub mod console;
mod metrics;
mod page;
mod tree;

impl std::fmt::Display for crate::Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&console::render(self, &console::Layout::default()))
    }
}
