//! Runs cargo as if we were not there.

use std::io;
use std::process::{Command, ExitCode, ExitStatus};

/// Waits for the command. A signal that is meant to end it does not end us, as its report is
/// still to be made.
#[cfg(unix)]
pub fn wait_for(command: &mut Command) -> io::Result<ExitStatus> {
    use signal_hook::iterator::{SignalsInfo, exfiltrator::WithOrigin};
    let mut child = command.spawn()?;
    let mut signals = SignalsInfo::<WithOrigin>::new([libc::SIGINT, libc::SIGTERM, libc::SIGHUP])?;
    let (id, handle) = (child.id() as libc::pid_t, signals.handle());
    std::thread::spawn(move || {
        // What the terminal sends, it has sent to the child too.
        for origin in signals.forever().filter(|origin| origin.process.is_some()) {
            // SAFETY: it takes no pointer.
            unsafe { libc::kill(id, origin.signal) };
        }
    });
    child.wait().inspect(|_| handle.close())
}

#[cfg(not(unix))]
pub fn wait_for(command: &mut Command) -> io::Result<ExitStatus> {
    command.status()
}

/// Ends this process the way the child ended.
pub fn pass_on(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(status.code().unwrap_or(1))
}
