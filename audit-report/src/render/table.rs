//! A table for a terminal, for Markdown or for a spreadsheet. In each, users' text stays text.

use super::page::length;
use audit_runtime::printable;

/// A titled table of text.
#[derive(Debug)]
pub struct Table {
    title: String,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    left_out: usize,
}

impl Table {
    /// Keeps the first `most` rows, and counts the rest.
    pub fn new(title: &str, header: &[&str], rows: impl Iterator<Item = Vec<String>>, most: usize) -> Self {
        let mut rows: Vec<_> = rows.collect();
        let left_out = rows.len().saturating_sub(most);
        rows.truncate(most);
        Self { title: title.to_owned(), header: header.iter().map(|&name| name.to_owned()).collect(), rows, left_out }
    }

    fn lines(&self) -> impl Iterator<Item = &Vec<String>> {
        std::iter::once(&self.header).filter(|_| !self.rows.is_empty()).chain(&self.rows)
    }

    fn footer(&self) -> String {
        if self.left_out > 0 { format!("\nand {} more\n", self.left_out) } else { String::new() }
    }

    /// In aligned columns.
    pub fn text(&self) -> String {
        let widths: Vec<_> = (0..self.header.len())
            .map(|column| self.lines().map(|row| length(&row[column])).max().unwrap_or(0).min(200))
            .collect();
        let line = |row: &Vec<String>| {
            row.iter()
                .zip(&widths)
                .map(|(cell, &width)| format!("  {:width$}", printable(cell)))
                .collect::<String>()
                .trim_end()
                .to_owned()
                + "\n"
        };
        format!("{}\n{}{}", printable(&self.title), self.lines().map(line).collect::<String>(), self.footer())
    }

    /// As GitHub renders it.
    pub fn markdown(&self) -> String {
        let mut lines: Vec<_> = self
            .lines()
            .map(|row| format!("| {} |\n", row.iter().map(|cell| markdown(cell)).collect::<Vec<_>>().join(" | ")))
            .collect();
        if !lines.is_empty() {
            lines.insert(1, format!("|{}\n", " --- |".repeat(self.header.len())));
        }
        format!("### {}\n\n{}{}", markdown(&self.title), lines.concat(), self.footer())
    }

    /// As RFC 4180 has it. A cell that a spreadsheet would run as a formula starts with `'`.
    pub fn csv(&self) -> String {
        let cell = |text: &String| {
            let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
            let text = format!("{}{}", if is_formula { "'" } else { "" }, printable(text));
            if text.contains([',', ';', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
        };
        std::iter::once(&self.header)
            .chain(&self.rows)
            .map(|row| row.iter().map(cell).collect::<Vec<_>>().join(",") + "\r\n")
            .collect()
    }
}

/// Text that Markdown takes for no markup, link, mention or HTML.
pub(super) fn markdown(text: &str) -> String {
    let escape = |c: char| match c {
        '<' | '>' | '&' | '@' | '#' | '$' => format!("&#{};", c as u32),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' => format!("\\{c}"),
        _ => c.to_string(),
    };
    printable(text).chars().map(escape).collect()
}
