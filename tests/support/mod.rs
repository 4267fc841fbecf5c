//! Runs a test's scenario in a process of its own.
#![allow(dead_code, reason = "each test crate uses a part")]

use audited::Report;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::task::{Context, Poll, Waker};

pub struct Ran {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub folder: tempfile::TempDir,
}

impl Ran {
    pub fn report(&self) -> Report {
        let path = self.folder.path().join("audit-output/globals/performance_audit_report.json");
        serde_json::from_slice(&std::fs::read(path).unwrap_or_else(|error| panic!("{error}: {}", self.stderr))).unwrap()
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        std::fs::read_dir(self.folder.path().join(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

/// The command that runs the calling test again, this time as far as `scenario`.
pub fn child(variables: &[(&str, &str)], scenario: impl FnOnce()) -> Command {
    if std::env::var_os("IS_SCENARIO").is_some() {
        scenario();
        std::process::exit(0);
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    command.env("IS_SCENARIO", "1").env("CORESET_DEBUG", "report").envs(variables.iter().copied());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn finish(command: &mut Command) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let output = command.current_dir(&folder).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr), folder }
}

pub fn run(variables: &[(&str, &str)], scenario: impl FnOnce()) -> Ran {
    finish(&mut child(variables, scenario))
}

pub fn poll_once<F: Future + ?Sized>(future: std::pin::Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

pub fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    std::iter::repeat_with(|| poll_once(future.as_mut()))
        .find_map(|poll| if let Poll::Ready(output) = poll { Some(output) } else { None })
        .unwrap()
}

/// A future that is pending once.
pub fn hop() -> impl Future<Output = ()> {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    std::future::poll_fn(move |_| polls.next().unwrap())
}
