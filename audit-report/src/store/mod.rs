//! Where reports and recordings lie in an output folder, and how they get there.

#[cfg(feature = "workflow")]
mod load;

#[cfg(feature = "workflow")]
pub use load::*;

use audit_runtime::host;
use serde::Serialize;
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The latest report in an output folder.
pub fn report_path(folder: &Path) -> PathBuf {
    folder.join("globals/performance_audit_report.json")
}

/// The folder with one recording for each process.
pub fn runs_path(folder: &Path) -> PathBuf {
    folder.join("runs")
}

/// The name of a run's files, without an extension. Names sort by the time.
pub fn run_name(started_at: SystemTime) -> String {
    format!("{}_{}", host::timestamp(started_at), unique_tag())
}

/// Replaces a file by renaming, so that no reader and no crash ever leaves it torn.
pub fn save(path: &Path, value: &impl Serialize) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
    let draft = path.with_extension(format!("{}.tmp", unique_tag()));
    let written = File::create(&draft).and_then(|file| {
        let mut file = Sink(BufWriter::with_capacity(1 << 16, WithinLimit(file)));
        file.write_json(value)?;
        file.0.into_inner().map_err(io::IntoInnerError::into_error)?;
        fs::rename(&draft, path)
    });
    written.inspect_err(|_| _ = fs::remove_file(&draft))
}

/// Adds a line of JSON Lines.
pub fn write_line(to: &mut Vec<u8>, value: &impl Serialize) -> io::Result<()> {
    Sink(&mut *to).write_json(value).inspect(|()| to.push(b'\n'))
}

/// A file that keeps to the limit on its size, whose signal would end the program.
struct WithinLimit(File);

impl io::Write for WithinLimit {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        host::write_to_file(&mut self.0, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Sink<W>(W);

impl<W: io::Write> Sink<W> {
    fn write_json(&mut self, value: &impl Serialize) -> io::Result<()> {
        ser_write_json::to_writer(self, value).map_err(|error| match error {
            ser_write_json::ser::Error::Writer(error) => error,
            error => io::Error::other(error.to_string()),
        })
    }
}

impl<W: io::Write> ser_write_json::SerWrite for Sink<W> {
    type Error = io::Error;

    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }
}

/// Tells writers apart. Process ids alone do not, as containers that share a folder reuse them.
fn unique_tag() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{}_{:06x}", std::process::id(), RandomState::new().hash_one(0) & 0xff_ffff)
}
