//! A sleep that other threads can lengthen without waking the sleeper. Only Linux with glibc has one.

pub(crate) use system::Alarm;

#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64", not(audited_portable)))]
mod system {
    use std::mem::zeroed;
    use std::ptr;
    use std::time::Duration;

    /// A timer that signals one thread. It takes no file descriptor, which the program could close.
    pub(crate) struct Alarm(libc::timer_t);

    // SAFETY: it is only a number for the kernel, which any thread may use.
    unsafe impl Send for Alarm {}
    // SAFETY: as for `Send`.
    unsafe impl Sync for Alarm {}

    /// The signal with which glibc wakes the thread behind its own timers. A program cannot catch, ignore
    /// or wait for it, so neither takes one of the other's. For the same reason our mask goes past glibc.
    const SIGNAL: libc::c_int = 32;
    static MASK: u64 = 1 << (SIGNAL - 1);

    impl Alarm {
        /// The thread has to last as long as the process, and to leave its signal mask alone.
        pub fn of_this_thread() -> Option<Self> {
            // SAFETY: all zeros is a valid `sigevent` and `timer_t`, and all that is passed outlives the calls.
            unsafe {
                let none = ptr::null_mut::<u64>();
                let is_blocked =
                    libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_BLOCK, &MASK, none, size_of::<u64>()) == 0;
                let (mut event, mut timer): (libc::sigevent, _) = (zeroed(), zeroed());
                (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
                event.sigev_notify_thread_id = libc::syscall(libc::SYS_gettid) as _;
                (is_blocked && libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0)
                    .then_some(Self(timer))
            }
        }

        /// Has the sleep end this long from now, in place of when it would have.
        pub fn set(&self, time: Duration) {
            // SAFETY: all zeros is a valid `itimerspec`, it outlives the call, and the timer is never deleted.
            unsafe {
                let mut when: libc::itimerspec = zeroed();
                (when.it_value.tv_sec, when.it_value.tv_nsec) = (time.as_secs() as _, time.subsec_nanos() as _);
                libc::timer_settime(self.0, 0, &when, ptr::null_mut());
            }
        }

        /// Only for the thread that made it.
        pub fn sleep(&self, time: Duration) {
            self.set(time);
            let none = ptr::null_mut::<u8>();
            // SAFETY: the mask is passed with its size, and the other two pointers may be null.
            unsafe { libc::syscall(libc::SYS_rt_sigtimedwait, &MASK, none, none, size_of::<u64>()) };
        }
    }

    #[test]
    fn another_thread_moves_the_end_of_a_sleep() {
        use std::sync::{Arc, mpsc};
        let (send, receive) = mpsc::channel();
        let sleeper = std::thread::spawn(move || {
            let alarm = Arc::new(Alarm::of_this_thread().unwrap());
            send.send(alarm.clone()).unwrap();
            let start = std::time::Instant::now();
            alarm.sleep(Duration::from_millis(5));
            assert!(start.elapsed() >= Duration::from_millis(5));
            send.send(alarm.clone()).unwrap();
            alarm.sleep(Duration::from_secs(3600));
        });
        let alarm = receive.iter().nth(1).unwrap();
        let has_woken = (0..10_000).any(|_| {
            alarm.set(Duration::from_micros(500));
            std::thread::sleep(Duration::from_millis(2));
            sleeper.is_finished()
        });
        assert!(has_woken);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64", not(audited_portable))))]
mod system {
    use std::time::Duration;

    pub(crate) enum Alarm {}

    impl Alarm {
        pub fn of_this_thread() -> Option<Self> {
            None
        }

        pub fn set(&self, _: Duration) {}

        pub fn sleep(&self, _: Duration) {}
    }
}
