//! Reads saved files, and says what is wrong with those that it cannot.

use crate::Report;
use audit_runtime::recording::{FORMAT_VERSION, Recording};
use std::path::Path;
use std::{fs, io};

/// Larger files are refused before they are read.
pub const MAX_FILE_BYTES: u64 = 1 << 30;
/// No run makes a deeper call tree.
const MAX_DEPTH: usize = 60;

/// What a file holds.
pub enum Saved {
    /// A recording.
    Recording(Box<Recording>),
    /// A report.
    Report(Box<Report>),
}

/// Reads a file as editors and shells save it: UTF-8 or UTF-16, with or without a byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}; check the path", path.display()));
    let size = fs::metadata(path).map_err(named)?.len();
    if size > MAX_FILE_BYTES {
        return Err(invalid(
            path,
            format!("it has {size} bytes, and the limit is {MAX_FILE_BYTES}; check that it is the right file"),
        ));
    }
    if !path.is_file() {
        return Err(invalid(path, "it is not a plain file; check the path"));
    }
    let bytes = fs::read(path).map_err(named)?;
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&units.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
    };
    let text = match &bytes[..] {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] => String::from_utf8(rest.to_vec()).ok(),
        _ => String::from_utf8(bytes).ok(),
    };
    text.ok_or_else(|| invalid(path, "it is not text; check that it is the right file, and save it as UTF-8"))
}

fn invalid(path: &Path, problem: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{}: {problem}", path.display()))
}

/// Reads a recording or a report. An error names the file, the cause and the next step.
pub fn load(path: &Path) -> io::Result<Saved> {
    #[derive(serde::Deserialize)]
    struct Outline {
        format_version: Option<u64>,
        paths: Option<serde::de::IgnoredAny>,
        findings: Option<serde::de::IgnoredAny>,
    }
    const AGAIN: &str = "run the program again, or take another copy";
    const FOREIGN: &str = "it is no report or recording of `audited`; give an output folder, or a file from one";
    let text = read_text(path)?;
    let unreadable = |error: serde_json::Error| match error.classify() {
        _ if text.trim().is_empty() => invalid(path, format!("it is empty; {AGAIN}")),
        _ if !text.trim_start().starts_with('{') => invalid(path, FOREIGN),
        serde_json::error::Category::Eof => invalid(path, format!("it is cut short; {AGAIN}")),
        _ => invalid(path, format!("it is damaged ({error}); {AGAIN}")),
    };
    match serde_json::from_str(&text).map_err(unreadable)? {
        Outline { format_version: Some(version), .. } if version > FORMAT_VERSION.into() => Err(invalid(
            path,
            format!(
                "it has format version {version}, and this reads up to {FORMAT_VERSION}; install a newer `audit-cli`"
            ),
        )),
        Outline { format_version: Some(1..), paths: Some(_), .. } => {
            let recording = serde_json::from_str(&text).map_err(unreadable)?;
            if is_sound(&recording) {
                Ok(Saved::Recording(Box::new(recording)))
            } else {
                Err(invalid(path, format!("its call tree is damaged; {AGAIN}")))
            }
        }
        Outline { format_version: Some(1..), findings: Some(_), .. } => {
            Ok(Saved::Report(serde_json::from_str(&text).map_err(unreadable)?))
        }
        _ => Err(invalid(path, FOREIGN)),
    }
}

/// Reads a recording, and refuses a report.
pub fn load_recording(path: &Path) -> io::Result<Recording> {
    match load(path)? {
        Saved::Recording(recording) => Ok(*recording),
        Saved::Report(_) => Err(invalid(
            path,
            "it is a report, which has too little to merge; give the recording from the `runs` folder",
        )),
    }
}

/// Whether every index leads somewhere, and the paths make a tree.
fn is_sound(recording: &Recording) -> bool {
    let Recording { functions, paths, .. } = recording;
    let parents_come_first = paths.iter().enumerate().all(|(id, path)| path.parent.is_none_or(|parent| parent < id));
    parents_come_first
        && paths.iter().all(|path| {
            let ancestors = || std::iter::successors(path.parent, |&id| paths[id].parent);
            let mut named =
                path.shares.iter().flat_map(|share| &share.inside).map(|inside| inside.1).chain([path.function]);
            named.all(|id| id < functions.len())
                && ancestors().nth(MAX_DEPTH).is_none()
                && path.folds_into.is_none_or(|target| ancestors().any(|id| id == target))
        })
}
