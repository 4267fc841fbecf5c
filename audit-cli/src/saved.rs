//! Finds what a path on the command line stands for: an output folder, a recording or a report.

use anyhow::{Context, Result, ensure};
use audit_report::store::{self, Saved};
use audit_report::workflow::trend::Point;
use audit_report::{Recording, Report};
use audit_runtime::host;
use std::fs;
use std::path::{Path, PathBuf};

/// The given path, or else the output folder.
pub fn or_default(path: Option<PathBuf>) -> PathBuf {
    path.unwrap_or_else(|| host::settings().output_dir.clone())
}

/// The recordings in an output folder or a folder of recordings, oldest first.
pub fn recordings_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let runs = Some(store::runs_path(folder)).filter(|runs| runs.is_dir()).unwrap_or(folder.into());
    let mut files = Vec::new();
    for entry in fs::read_dir(&runs).with_context(|| no_run(folder))? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            // Names sort by the second; within one, the time of saving decides.
            let second = entry.file_name().to_string_lossy().chars().take("YYYYMMDD_HHMMSS".len()).collect::<String>();
            files.push((second, entry.metadata()?.modified()?, entry.path()));
        }
    }
    ensure!(!files.is_empty(), no_run(folder));
    files.sort();
    Ok(files.into_iter().map(|(.., path)| path).collect())
}

fn no_run(folder: &Path) -> String {
    format!(
        "{}: no run is saved there; make one with `cargo audited run` or CORESET_DEBUG=1, or check the path",
        folder.display()
    )
}

/// Whether a path is a file, or is missing and looks like one.
pub fn names_a_file(path: &Path) -> bool {
    path.is_file() || path.extension().is_some() && !path.exists()
}

/// The file with the latest run that `path` stands for.
pub fn latest(path: &Path) -> Result<PathBuf> {
    if names_a_file(path) {
        return Ok(path.into());
    }
    let report = store::report_path(path);
    if report.exists() { Ok(report) } else { Ok(recordings_in(path)?.pop().unwrap_or_default()) }
}

pub fn report(path: &Path) -> Result<Report> {
    Ok(match store::load(&latest(path)?)? {
        Saved::Recording(recording) => Report::from(&*recording),
        Saved::Report(report) => *report,
    })
}

/// The output folder that a file is in, or the folder itself.
pub fn folder_of(path: &Path) -> PathBuf {
    let is_ours = |folder: &&Path| folder.ends_with("runs") || folder.ends_with("globals");
    let path = host::absolute(path.into());
    path.parent().filter(|_| path.is_file()).filter(is_ours).and_then(Path::parent).unwrap_or(&path).into()
}

/// A file's recording. A report's is looked for in the folder that the report is in.
pub fn recording(path: &Path) -> Result<Recording> {
    let report = match store::load(path)? {
        Saved::Recording(recording) => return Ok(*recording),
        Saved::Report(report) => report,
    };
    let others = recordings_in(&folder_of(path))
        .unwrap_or_default()
        .into_iter()
        .rev()
        .filter_map(|path| store::load_recording(&path).ok());
    let mut own = others.filter(|recording| {
        (recording.run.started_at, recording.run.key_id) == (report.run.started_at, report.run.key_id)
    });
    own.next().with_context(|| format!("{}: a report has too little to merge, and its recording is not beside it; give the file from the `runs` folder", path.display()))
}

/// The last runs of a folder. One that cannot be read is named and passed over.
pub fn trend(folder: &Path, most: usize) -> Result<Vec<Point>> {
    let files = if folder.is_file() { vec![folder.into()] } else { recordings_in(folder)? };
    let (mut points, mut errors) = (Vec::new(), Vec::new());
    for path in files.iter().rev().take(most) {
        match report(path) {
            Ok(report) => points.push(Point::from(&report)),
            Err(error) => errors.push(error),
        }
    }
    if let Some(error) = errors.pop_if(|_| points.is_empty()) {
        return Err(error);
    }
    errors.iter().for_each(|error| host::warn(&format!("{error:#}")));
    points.sort_by_key(|point| point.started_at);
    Ok(points)
}
