//! Lines of a given width, in which users' text stays text.

use anstyle::{AnsiColor, Style};
use audit_runtime::printable;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ALARM: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const ADVICE: Style = AnsiColor::Green.on_default();

pub struct Page {
    pub text: String,
    pub width: usize,
    pub colour: bool,
}

impl Page {
    pub fn line(&mut self, pieces: &[(Style, &str)]) {
        for &(style, text) in pieces.iter().filter(|(_, text)| !text.is_empty()) {
            let style = if self.colour { style } else { PLAIN };
            self.text += &format!("{style}{}{style:#}", printable(text));
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    /// A line with `more` after it, or under it if there is no room.
    pub fn line_or_two(&mut self, pieces: &[(Style, &str)], more: &str) {
        if pieces.iter().map(|piece| length(piece.1)).sum::<usize>() + length(more) <= self.width {
            return self.line(&[pieces, &[(PLAIN, more)]].concat());
        }
        self.line(pieces);
        self.line(&[(PLAIN, more)]);
    }

    pub fn title(&mut self, title: &str) {
        let rule = "─".repeat(self.width.saturating_sub(length(title) + 4));
        self.line(&[(DIM, "── "), (BOLD, title), (PLAIN, " "), (DIM, &rule)]);
    }

    /// A paragraph whose first line starts with `lead`, and whose others line up under its text.
    pub fn wrapped(&mut self, lead: &str, style: Style, text: &str) {
        let (mut lead, mut line) = (lead.to_owned(), String::new());
        for word in printable(text).split(' ') {
            if !line.is_empty() && length(&lead) + length(&line) + 1 + length(word) > self.width {
                self.line(&[(style, &lead), (style, &std::mem::take(&mut line))]);
                lead = " ".repeat(length(&lead));
            }
            line += if line.is_empty() { "" } else { " " };
            line += word;
        }
        self.line(&[(style, &lead), (style, &line)]);
    }
}

pub fn length(text: &str) -> usize {
    printable(text).chars().count()
}

/// The end of `text`, which is the telling part of a path, in at most `width` characters.
pub fn tail(text: &str, width: usize) -> String {
    let text = printable(text);
    match text.chars().count().checked_sub(width) {
        None | Some(0) => text.into_owned(),
        Some(excess) => std::iter::once('…').chain(text.chars().skip(excess + 1)).collect(),
    }
}
