//! What is left with only std: no signals, no forks, and times of day in UTC.

use super::LocalTime;
use std::fs::File;
use std::io::{self, Write};
use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) fn catch_fatal_signals() {}

pub(crate) fn is_abort(_: i32) -> bool {
    false
}

pub(crate) fn die_of(_: i32) {}

pub(crate) fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub(crate) fn watch_forks() {}

pub(crate) fn write_to_stderr(bytes: &[u8]) {
    let _ = io::stderr().write_all(bytes);
}

/// Writes all of `bytes`.
pub fn write_to_file(file: &mut File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)
}

/// The width of the terminal on stderr, which is not known here.
pub fn terminal_width() -> Option<usize> {
    None
}

pub(crate) fn local_time(time: SystemTime) -> LocalTime {
    let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let (mut days, of_day) = ((seconds / 86_400) as i32, (seconds % 86_400) as i32);
    let (mut year, mut month) = (1970, 1);
    loop {
        let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let length = match month {
            2 => 28 + i32::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if days < length {
            return LocalTime {
                year,
                month,
                day: days + 1,
                hour: of_day / 3600,
                minute: of_day / 60 % 60,
                second: of_day % 60,
            };
        }
        (days, year, month) = (days - length, year + month / 12, month % 12 + 1);
    }
}

/// Would move this thread off the `taken` cores, but cores are not known here.
pub fn take_core(_taken: &mut Vec<usize>) {}

pub(crate) fn stack_end() -> Option<usize> {
    None
}

pub(crate) fn is_in_program_image(_: *const u8) -> bool {
    false
}

#[derive(Clone, Copy)]
pub(crate) enum ThreadClock {}

impl ThreadClock {
    pub fn of_this_thread() -> Option<Self> {
        None
    }

    pub fn read(self) -> Option<u64> {
        match self {}
    }
}

/// The process's CPU time, which is not known here.
pub fn process_cpu_time() -> Option<u64> {
    None
}

/// The process's memory, which is not known here.
pub fn memory() -> Option<(u64, u64)> {
    None
}

pub(crate) fn resident_memory() -> Option<u64> {
    None
}

#[test]
fn a_leap_day_has_its_date() {
    assert_eq!(crate::log::timestamp(UNIX_EPOCH + std::time::Duration::from_secs(1_709_210_096)), "20240229_123456");
}
