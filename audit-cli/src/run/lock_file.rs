//! Cargo writes a missing or outdated lock file, and cannot be told where. So its version is in the
//! project only while cargo runs, and is kept so that the next run resolves, and so builds, the same.

use std::path::{Path, PathBuf};
use std::{fs, io};

pub struct LockFile {
    path: PathBuf,
    original: Option<Vec<u8>>,
    /// What cargo made of it.
    resolved: Option<Vec<u8>>,
}

impl LockFile {
    /// Has `cargo` bring the file up to date, notes the result, and puts back what was there.
    pub fn resolve<T>(path: PathBuf, our_folder: &Path, cargo: impl FnOnce() -> T) -> io::Result<(Self, T)> {
        let (original, kept) = (fs::read(&path).ok(), our_folder.join("Cargo.lock"));
        if original.is_none() && kept.exists() {
            fs::copy(&kept, &path)?;
        }
        let result = cargo();
        let file = Self { resolved: fs::read(&path).ok(), path, original };
        file.swap(&file.resolved, &file.original)?;
        if let (None, Some(resolved)) = (&file.original, &file.resolved) {
            fs::write(kept, resolved)?;
        }
        Ok((file, result))
    }

    /// Runs `cargo` with its version in place.
    pub fn lend<T>(&self, cargo: impl FnOnce() -> T) -> io::Result<T> {
        self.swap(&self.original, &self.resolved)?;
        let result = cargo();
        self.swap(&self.resolved, &self.original)?;
        Ok(result)
    }

    /// If the file is not `from`, the user has changed it meanwhile, and it stays.
    fn swap(&self, from: &Option<Vec<u8>>, to: &Option<Vec<u8>>) -> io::Result<()> {
        match to {
            _ if from == to || *from != fs::read(&self.path).ok() => Ok(()),
            Some(content) => fs::write(&self.path, content),
            None => fs::remove_file(&self.path),
        }
    }
}
