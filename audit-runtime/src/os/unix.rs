//! Signals, forks, local time and writing to stderr without harm.

use super::LocalTime;
use libc::c_int;
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::{ManuallyDrop, zeroed};
use std::os::fd::FromRawFd;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

const FATAL: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGABRT];

/// The signal's handler, or `SIG_DFL`, or `SIG_IGN`.
fn disposition(signal: c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

fn our_handler() -> libc::sighandler_t {
    extern "C" fn handler(signal: c_int) {
        // A handler that the program installed later may call the one it replaced. Then the
        // signal is the program's to deal with.
        if disposition(signal) == our_handler() {
            super::keeping_errno(|| crate::background::on_fatal_signal(signal));
        }
    }
    handler as extern "C" fn(c_int) as libc::sighandler_t
}

/// Catches the signals that would end the process, unless the program has plans for them.
pub(crate) fn catch_fatal_signals() {
    // The first process of a container is not ended by a signal that it does not handle.
    if std::process::id() == 1 {
        return;
    }
    for signal in FATAL.into_iter().filter(|&signal| disposition(signal) == libc::SIG_DFL) {
        // SAFETY: all zeros is a valid `sigaction`. The handler uses only atomics, thread-locals
        // with no destructor, and calls that are safe in a handler.
        unsafe {
            let mut action: libc::sigaction = zeroed();
            (action.sa_sigaction, action.sa_flags) = (our_handler(), libc::SA_RESTART);
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

pub(crate) fn is_abort(signal: c_int) -> bool {
    signal == libc::SIGABRT
}

/// Ends the process as the signal would have.
pub(crate) fn die_of(signal: c_int) {
    // SAFETY: the set is initialised before it is read, and the calls take no other pointer.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        libc::raise(signal);
    }
}

/// Runs `work` with all signals blocked. A thread that it starts keeps them blocked.
pub(crate) fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros is a valid set, and both outlive the calls.
    let before = unsafe {
        let (mut all, mut before) = (zeroed(), zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    };
    let result = work();
    // SAFETY: `before` was filled in above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    result
}

pub(crate) fn watch_forks() {
    extern "C" fn in_parent() {
        crate::switch::note_fork(false);
    }
    extern "C" fn in_child() {
        crate::switch::note_fork(true);
    }
    // SAFETY: the handlers touch only atomics and a thread-local with no destructor.
    unsafe { libc::pthread_atfork(None, Some(in_parent), Some(in_child)) };
}

/// Writes past std's lock, which the program may hold, and past a test harness's capture.
pub(crate) fn write_to_stderr(bytes: &[u8]) {
    static STUCK: AtomicBool = AtomicBool::new(false);
    // SAFETY: the descriptor is only borrowed, and writing to a closed one merely fails.
    let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    // A pipe with any room takes this much without blocking.
    for piece in bytes.chunks(libc::PIPE_BUF) {
        let mut state = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
        // SAFETY: `state` outlives the call, and `F_GETFD` takes no argument.
        let flags = unsafe {
            libc::poll(&mut state, 1, if STUCK.load(Relaxed) { 0 } else { 2000 });
            libc::fcntl(libc::STDERR_FILENO, libc::F_GETFD)
        };
        STUCK.store(state.revents == 0, Relaxed);
        // Close-on-exec gives away a file of the program's that took a closed stderr's number.
        // A pipe that nobody reads would block us, and one with no reader would raise SIGPIPE.
        let is_gone = state.revents == 0 || state.revents & (libc::POLLERR | libc::POLLHUP) != 0;
        if flags & libc::FD_CLOEXEC != 0 || is_gone || write_to_file(&mut stderr, piece).is_err() {
            return;
        }
    }
}

/// Writes unless that would pass the limit on file size, whose signal would end the program.
pub fn write_to_file(file: &mut File, bytes: &[u8]) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` outlives the call.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    let is_too_large = |file: std::fs::Metadata| {
        file.is_file() && u128::from(file.len()) + bytes.len() as u128 > u128::from(limit.rlim_cur)
    };
    if limit.rlim_cur != libc::RLIM_INFINITY && is_too_large(file.metadata()?) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    file.write_all(bytes)
}

/// The width of the terminal on stderr, if it is one.
pub fn terminal_width() -> Option<usize> {
    // SAFETY: all zeros is a valid `winsize`, and this request writes just one.
    let size = unsafe {
        let mut size: libc::winsize = zeroed();
        libc::ioctl(libc::STDERR_FILENO, libc::TIOCGWINSZ, &mut size);
        size
    };
    (size.ws_col > 0).then_some(size.ws_col.into())
}

pub(crate) fn local_time(time: SystemTime) -> LocalTime {
    let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as _;
    // SAFETY: all zeros is a valid `tm`, and both pointers outlive the call.
    let tm = unsafe {
        let mut tm: libc::tm = zeroed();
        libc::localtime_r(&seconds, &mut tm);
        tm
    };
    LocalTime {
        year: tm.tm_year + 1900,
        month: tm.tm_mon + 1,
        day: tm.tm_mday,
        hour: tm.tm_hour,
        minute: tm.tm_min,
        second: tm.tm_sec,
    }
}

/// Moves this thread off the `taken` cores, if it is on one and may use another, and adds its own
/// to them. It is not pinned there.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables, clippy::ptr_arg))]
pub fn take_core(taken: &mut Vec<usize>) {
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros is a valid set, each is passed with its size, and a core is within it.
    unsafe {
        let core = || usize::try_from(libc::sched_getcpu()).ok().filter(|&core| core < libc::CPU_SETSIZE as usize);
        let (mut allowed, size) = (zeroed(), size_of::<libc::cpu_set_t>());
        let mut own = core();
        if own.is_some_and(|core| taken.contains(&core)) && libc::sched_getaffinity(0, size, &mut allowed) == 0 {
            let mut free = allowed;
            taken.iter().for_each(|&core| libc::CPU_CLR(core, &mut free));
            // With no core free this fails, and the thread stays.
            libc::sched_setaffinity(0, size, &free);
            own = core();
            libc::sched_setaffinity(0, size, &allowed);
        }
        taken.extend(own);
    }
}

/// The lowest address of this thread's stack.
pub(crate) fn stack_end() -> Option<usize> {
    #[cfg(target_os = "linux")]
    // SAFETY: the attributes are read and destroyed only after they were filled in.
    return super::keeping_errno(|| unsafe {
        let (mut attributes, mut end, mut size) = (zeroed(), ptr::null_mut(), 0);
        (libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0).then(|| {
            libc::pthread_attr_getstack(&attributes, &mut end, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
            end.addr()
        })
    });
    #[cfg(not(target_os = "linux"))]
    None
}

/// Whether an address is in the program's own code and constants, as against its heap or stacks.
pub(crate) fn is_in_program_image(address: *const u8) -> bool {
    // SAFETY: all zeros is a valid `Dl_info`, and the address is only looked up, never read.
    unsafe { libc::dladdr(address.cast(), &mut zeroed()) != 0 }
}

/// One thread's CPU clock. Any thread can read it, until that thread has ended.
#[derive(Clone, Copy)]
pub(crate) struct ThreadClock(libc::clockid_t);

impl ThreadClock {
    pub fn of_this_thread() -> Option<Self> {
        #[cfg(target_os = "linux")]
        {
            let mut clock = 0;
            // SAFETY: the thread is alive, and `clock` outlives the call.
            (unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) } == 0).then_some(Self(clock))
        }
        #[cfg(not(target_os = "linux"))]
        None
    }

    pub fn read(self) -> Option<u64> {
        // SAFETY: all zeros is a valid `timespec`, and it outlives the call.
        let (status, time) = unsafe {
            let mut time: libc::timespec = zeroed();
            (libc::clock_gettime(self.0, &mut time), time)
        };
        (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }
}

/// The CPU time of all of the process's threads, in nanoseconds.
pub fn process_cpu_time() -> Option<u64> {
    ThreadClock(libc::CLOCK_PROCESS_CPUTIME_ID).read()
}

/// The process's resident bytes, and the most that it has had. Only Linux tells.
pub fn memory() -> Option<(u64, u64)> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    super::kilobytes(&status, "VmRSS:").zip(super::kilobytes(&status, "VmHWM:"))
}

/// The first of those, at less cost.
pub(crate) fn resident_memory() -> Option<u64> {
    let mut text = [0; 128];
    let length = File::open("/proc/self/statm").ok()?.read(&mut text).ok()?;
    let pages: u64 = str::from_utf8(&text[..length]).ok()?.split(' ').nth(1)?.parse().ok()?;
    // SAFETY: the call takes no pointer.
    Some(pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64)
}

#[test]
#[cfg(target_os = "linux")]
fn a_thread_takes_a_free_core_while_there_is_one_and_is_not_pinned() {
    let cores = || std::thread::available_parallelism().unwrap().get();
    let (before, mut taken) = (cores(), Vec::new());
    (0..=before).for_each(|_| take_core(&mut taken));
    assert_eq!(taken[..before].iter().collect::<std::collections::HashSet<_>>().len(), before);
    assert_eq!((taken.len(), cores()), (before + 1, before));
}
