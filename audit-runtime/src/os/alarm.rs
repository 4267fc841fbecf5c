//! A sleep that other threads can lengthen without waking the sleeper. Only Linux has one.

pub(crate) use system::Alarm;

#[cfg(all(target_os = "linux", not(audited_portable)))]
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

    /// No handler hears of it. A real one goes to the thread at fault, so the sleeper takes none of the program's.
    const SIGNAL: libc::c_int = libc::SIGFPE;

    impl Alarm {
        /// The thread has to block all signals, and to last as long as the process.
        pub fn of_this_thread() -> Option<Self> {
            // SAFETY: all zeros is a valid `sigevent` and `timer_t`, and both outlive the call.
            unsafe {
                let (mut event, mut timer): (libc::sigevent, _) = (zeroed(), zeroed());
                (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
                event.sigev_notify_thread_id = libc::syscall(libc::SYS_gettid) as _;
                (libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0).then_some(Self(timer))
            }
        }

        /// Has the sleep end this long from now, in place of when it would have.
        pub fn set(&self, time: Duration) {
            // SAFETY: all zeros is a valid `itimerspec`, it outlives the call, and the timer is never deleted.
            unsafe {
                let mut when: libc::itimerspec = zeroed();
                (when.it_value.tv_sec, when.it_value.tv_nsec) = (time.as_secs() as _, time.subsec_nanos() as _);
                // A signal is lost if the program sets it to be ignored just then, so another follows.
                when.it_interval = when.it_value;
                libc::timer_settime(self.0, 0, &when, ptr::null_mut());
            }
        }

        /// Only for the thread that made it.
        pub fn sleep(&self, time: Duration) {
            self.set(time);
            // SAFETY: the set is initialised before it is read, and outlives the calls.
            unsafe {
                let mut set = zeroed();
                libc::sigemptyset(&mut set);
                libc::sigaddset(&mut set, SIGNAL);
                libc::sigwait(&set, &mut 0);
            }
        }
    }

    #[test]
    fn another_thread_moves_the_end_of_a_sleep() {
        use std::sync::{Arc, mpsc};
        let (send, receive) = mpsc::channel();
        let sleeper = crate::os::without_signals(|| {
            std::thread::spawn(move || {
                let alarm = Arc::new(Alarm::of_this_thread().unwrap());
                send.send(alarm.clone()).unwrap();
                alarm.sleep(Duration::from_secs(3600));
            })
        });
        let alarm = receive.recv().unwrap();
        let has_woken = (0..10_000).any(|_| {
            alarm.set(Duration::from_micros(500));
            std::thread::sleep(Duration::from_millis(2));
            sleeper.is_finished()
        });
        assert!(has_woken);
    }
}

#[cfg(not(all(target_os = "linux", not(audited_portable))))]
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
