//! Connects the runtime to the report: what is saved and printed, and where.

use audit_report::render::console;
use audit_report::{Report, store};
use audit_runtime::host::{self, Occasion};
use audit_runtime::recording::{Call, Declaration, Recording};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, UNIX_EPOCH};

/// The call log is written in pieces of this size.
const CALL_LOG_BUFFER: usize = 1 << 16;

#[cfg(not(feature = "off"))]
ctor::declarative::ctor! {
    /// It only stores two pointers, unless `CORESET_DEBUG` is set.
    #[ctor(unsafe)]
    fn install() {
        host::install(host::Host { save: save_for, stream });
    }
}

struct Output {
    chosen_folder: Option<PathBuf>,
    /// The name of this process's recording, without its extension.
    stem: Option<String>,
    unwritten_calls: Vec<u8>,
    call_log_failed: bool,
    has_warned: bool,
}

fn output() -> MutexGuard<'static, Output> {
    static OUTPUT: Mutex<Output> = Mutex::new(Output {
        chosen_folder: None,
        stem: None,
        unwritten_calls: Vec::new(),
        call_log_failed: false,
        has_warned: false,
    });
    host::lock(&OUTPUT)
}

/// Sets the folder for reports and recordings, in place of `CORESET_DEBUG_OUTPUT_DIR`.
pub fn set_output_dir(folder: impl AsRef<Path>) {
    if !host::is_forked_child() {
        host::muted(|| output().chosen_folder = Some(host::absolute(folder.as_ref().into())));
    }
}

/// Saves the report and the recording now, and returns the report's path. Until the run
/// ends and saves them again, they are marked as partial.
///
/// It gives `None`, and writes nothing, if auditing has never been switched on. An error names
/// the path that could not be written.
pub fn save() -> io::Result<Option<PathBuf>> {
    let Some(mut recording) = host::process_recording() else { return Ok(None) };
    recording.run.partial = true;
    host::muted(move || output().save(&recording, Some(&Report::from(&recording))).map(Some))
}

#[cfg_attr(feature = "off", expect(dead_code))]
fn save_for(occasion: Occasion) {
    let Some(mut recording) = host::process_recording() else { return };
    recording.run.partial = occasion != Occasion::End;
    let mut output = output();
    // Under `cargo audited`, that makes the one report for all of the command's processes at the end.
    let is_handed_over = host::settings().handover_dir.is_some() && occasion != Occasion::Meanwhile;
    let report = (!is_handed_over).then(|| Report::from(&recording));
    let saved = output.save(&recording, report.as_ref());
    if let Some(report) = report.filter(|_| occasion != Occasion::Meanwhile) {
        console::print(&report, saved.as_deref().ok());
    }
    // A folder that stays unwritable is named once meanwhile, and again at the end.
    if let Err(error) = saved
        && (occasion != Occasion::Meanwhile || !std::mem::replace(&mut output.has_warned, true))
    {
        host::warn(&error.to_string());
    }
}

#[cfg_attr(feature = "off", expect(dead_code))]
fn stream(function: &Declaration, call: &Call) {
    let mut output = output();
    let line = audit_report::Call::new(function.plain_name(), call);
    if !output.call_log_failed {
        output.call_log_failed = store::write_line(&mut output.unwritten_calls, &line).is_err();
    }
    if output.unwritten_calls.len() >= CALL_LOG_BUFFER {
        output.write_calls();
    }
}

impl Output {
    fn folder(&self) -> PathBuf {
        self.chosen_folder.as_ref().unwrap_or(&host::settings().output_dir).clone()
    }

    fn run_file(&mut self, started_at: std::time::SystemTime, extension: &str) -> PathBuf {
        let folder = host::settings().handover_dir.clone().unwrap_or_else(|| store::runs_path(&self.folder()));
        let stem = self.stem.get_or_insert_with(|| store::run_name(started_at));
        folder.join(format!("{stem}.{extension}"))
    }

    fn save(&mut self, recording: &Recording, report: Option<&Report>) -> io::Result<PathBuf> {
        let named = |path: &Path, error: io::Error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
        };
        let folder = self.folder();
        let (report_path, recording_path) = (
            store::report_path(&folder),
            self.run_file(UNIX_EPOCH + Duration::from_millis(recording.run.started_at), "json"),
        );
        host::create_output_folder(&folder).map_err(|error| named(&folder, error))?;
        let saved = report
            .map_or(Ok(()), |report| store::save(&report_path, report))
            .map_err(|error| named(&report_path, error));
        self.write_calls();
        store::save(&recording_path, recording).map_err(|error| named(&recording_path, error)).and(saved)?;
        Ok(report_path)
    }

    fn write_calls(&mut self) {
        if self.unwritten_calls.is_empty() {
            return;
        }
        let path = self.run_file(std::time::SystemTime::now(), "calls.jsonl");
        let written = host::create_output_folder(&self.folder())
            .and_then(|()| fs::create_dir_all(path.parent().unwrap_or(&path)))
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .and_then(|mut file| host::write_to_file(&mut file, &self.unwritten_calls));
        self.unwritten_calls.clear();
        if let Err(error) = written {
            self.call_log_failed = true;
            host::warn_of_write(&path, &error);
        }
    }
}
