//! Where reports and recordings lie in an output folder, and how they get there.

#[cfg(feature = "workflow")]
mod load;

#[cfg(feature = "workflow")]
pub use load::*;

use serde::Serialize;
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

/// The latest report in an output folder.
pub fn report_path(folder: &Path) -> PathBuf {
    folder.join("globals/performance_audit_report.json")
}

/// The folder with one recording for each process.
pub fn runs_path(folder: &Path) -> PathBuf {
    folder.join("runs")
}

/// Makes an output folder. One that we make ignores itself for git; one that is there is the user's.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(folder)?;
    audit_runtime::host::write_to_file(&mut File::create(folder.join(".gitignore"))?, b"*\n")
}

/// Replaces a file by renaming, so that no reader and no crash ever leaves it torn.
pub fn save(path: &Path, value: &impl Serialize) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
    let draft = path.with_extension(format!("{}.tmp", unique_tag()));
    let written = File::create(&draft).and_then(|file| {
        let mut file = BufWriter::with_capacity(1 << 16, file);
        serde_json::to_writer(&mut file, value)?;
        file.into_inner().map_err(io::IntoInnerError::into_error)?;
        fs::rename(&draft, path)
    });
    written.inspect_err(|_| _ = fs::remove_file(&draft))
}

/// Tells writers apart. Process ids alone do not, as containers that share a folder reuse them.
pub fn unique_tag() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{}_{:06x}", std::process::id(), RandomState::new().hash_one(0) & 0xff_ffff)
}
