//! What the runtime needs of the system. Build with `--cfg audited_portable` to try the portable
//! path on Unix.

mod alarm;
#[cfg(not(all(unix, not(audited_portable))))]
mod portable;
#[cfg(all(unix, not(audited_portable)))]
mod unix;

pub(crate) use alarm::Alarm;
#[cfg(not(all(unix, not(audited_portable))))]
pub use portable::*;
#[cfg(all(unix, not(audited_portable)))]
pub use unix::*;

use std::ffi::CStr;

pub(crate) struct LocalTime {
    pub year: i32,
    pub month: i32,
    pub day: i32,
    pub hour: i32,
    pub minute: i32,
    pub second: i32,
}

/// Reads an environment variable without allocating. An unset one is empty.
pub(crate) fn with_variable<T>(name: &CStr, read: impl FnOnce(&[u8]) -> T) -> T {
    // SAFETY: `getenv` gives null or a C string, which stays valid until the environment changes.
    // Changing that while another thread runs is what makes `std::env::set_var` unsafe.
    let value =
        unsafe { Some(libc::getenv(name.as_ptr())).filter(|text| !text.is_null()).map(|text| CStr::from_ptr(text)) };
    read(value.map_or(&[], CStr::to_bytes))
}

pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a plain function that does not unwind.
    unsafe { libc::atexit(handler) };
}

/// Runs work that may make system calls, between a call of the program's and its look at `errno`.
#[inline]
pub(crate) fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let errno = errno::errno();
    let result = work();
    errno::set_errno(errno);
    result
}

/// The bytes on the line of a Linux `/proc` file that starts with `label`.
pub fn kilobytes(text: &str, label: &str) -> Option<u64> {
    Some(
        text.lines().find_map(|line| line.strip_prefix(label))?.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024,
    )
}

/// This thread's CPU time in nanoseconds, where the system tells.
pub fn thread_cpu_time() -> Option<u64> {
    ThreadClock::of_this_thread()?.read()
}
