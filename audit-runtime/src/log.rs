//! The live log, and everything else that the toolkit says: to stderr, and to the log file.

use crate::clock::Nanos;
use crate::fingerprint::guarded;
use crate::names::printable;
use crate::os::{self, LocalTime};
use crate::site::cut_to;
use crate::sync::lock;
use std::fmt::{self, Write as _};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, SystemTime};

const MAX_INDENT: usize = 30;

/// `name=value` pairs that the user asked to see.
#[derive(Clone, Default)]
pub struct Pairs(String);

impl Pairs {
    pub(crate) const MAX_VALUE_BYTES: usize = 200;

    /// Adds a pair, whose value `write` formats.
    pub fn add(&mut self, name: &str, write: impl FnOnce(&mut dyn fmt::Write) -> fmt::Result) {
        let separator = if self.0.is_empty() { "" } else { ", " };
        let _ = write!(self.0, "{separator}{name}=");
        self.add_value(write);
    }

    pub(crate) fn add_value(&mut self, write: impl FnOnce(&mut dyn fmt::Write) -> fmt::Result) {
        let mut value = Limited { to: &mut self.0, room: Self::MAX_VALUE_BYTES };
        if std::thread::panicking() || guarded(|| write(&mut value)) != Some(Ok(())) {
            self.0.push('…');
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.0
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }
}

struct Limited<'a> {
    to: &'a mut String,
    room: usize,
}

impl fmt::Write for Limited<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let kept = cut_to(text, self.room);
        self.to.push_str(kept);
        self.room -= kept.len();
        if kept.len() == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

pub(crate) fn start(depth: usize, at: Nanos, name: &str, pairs: &str) {
    line(depth, "▶ START", at, name, pairs);
}

pub(crate) fn end(depth: usize, at: Nanos, name: &str, took: Nanos) {
    line(depth, "◀ END  ", at, name, &format!("took {:.3}s", took as f64 / 1e9));
}

pub(crate) fn checkpoint(depth: usize, at: Nanos, name: &str, pairs: &str) {
    line(depth, "● CHECK", at, name, pairs);
}

pub(crate) fn fold(depth: usize, at: Nanos, name: &str) {
    line(depth, "… FOLD ", at, name, "the rest are folded: all are counted, few are shown");
}

fn line(depth: usize, mark: &str, at: Nanos, name: &str, note: &str) {
    let LocalTime { hour, minute, second, .. } = os::local_time(SystemTime::now());
    let indent = "  ".repeat(depth.min(MAX_INDENT));
    let note = if note.is_empty() { String::new() } else { format!(" ({})", printable(note)) };
    let seconds = at as f64 / 1e9;
    let line = format!(
        "[{hour:02}:{minute:02}:{second:02}] [DEBUG-TIMING] {indent}{mark} [{seconds:7.2}s] {}{note}\n",
        printable(name)
    );
    say(&line, &line);
}

/// Writes to stderr, and the same without colour to the log file.
pub fn say(styled: &str, plain: &str) {
    static FILE: LazyLock<Mutex<Option<(PathBuf, File)>>> = LazyLock::new(|| {
        let folder = crate::settings().log_dir.as_deref();
        Mutex::new(folder.and_then(|folder| create_file(folder).map_err(|error| warn_of_write(folder, &error)).ok()))
    });
    os::write_to_stderr(styled.as_bytes());
    let mut file = lock(&FILE);
    if let Some((path, Err(error))) =
        file.as_mut().map(|(path, file)| (path.clone(), os::write_to_file(file, plain.as_bytes())))
    {
        warn_of_write(&path, &error);
        *file = None;
    }
}

/// Makes an output folder. One that we make ignores itself for git; one that is there is the user's.
pub fn create_output_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(folder)?;
    os::write_to_file(&mut File::create(folder.join(".gitignore"))?, b"*\n")
}

/// A name that another process has taken gives way to the next free second.
fn create_file(folder: &Path) -> io::Result<(PathBuf, File)> {
    if folder.starts_with(&crate::settings().output_dir) {
        create_output_folder(&crate::settings().output_dir)?;
    }
    fs::create_dir_all(folder)?;
    let mut time = SystemTime::now();
    loop {
        let path = folder.join(format!("timing_{}.log", timestamp(time)));
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => time += Duration::from_secs(1),
            created => return Ok((path, created?)),
        }
    }
}

/// The local time as `YYYYMMDD_HHMMSS`.
pub fn timestamp(time: SystemTime) -> String {
    let LocalTime { year, month, day, hour, minute, second } = os::local_time(time);
    format!("{year:04}{month:02}{day:02}_{hour:02}{minute:02}{second:02}")
}

/// Says that something went wrong, in one line.
pub fn warn(message: &str) {
    os::write_to_stderr(format!("audited: {}\n", printable(message)).as_bytes());
}

/// Names a write that failed.
pub fn warn_of_write(path: &Path, error: &io::Error) {
    warn(&format!("cannot write {}: {error}", path.display()));
}
