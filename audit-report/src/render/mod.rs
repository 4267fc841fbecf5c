//! A report as output: one file for each format.

pub mod console;
mod metrics;
mod page;
mod tree;

#[cfg(feature = "workflow")]
pub mod csv;
#[cfg(feature = "workflow")]
pub mod html;
#[cfg(feature = "workflow")]
pub mod markdown;
#[cfg(feature = "workflow")]
pub mod stacks;
#[cfg(feature = "workflow")]
pub mod table;
#[cfg(feature = "workflow")]
pub mod trace;

impl std::fmt::Display for crate::Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&console::render(self, &console::Layout::default()))
    }
}
