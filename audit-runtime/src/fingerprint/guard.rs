//! Runs a user's `Hash`, `Serialize`, `Debug` or option expression so that the program cannot tell.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// The most stack that one comparison may use.
const STACK_ALLOWANCE: usize = 256 << 10;

thread_local! {
    static COMPARING: Cell<bool> = const { Cell::new(false) };
    static STACK_END: Cell<Option<usize>> = const { Cell::new(None) };
}

static HOOK_IN_DOUBT: AtomicBool = AtomicBool::new(true);
static ABORTS: AtomicBool = AtomicBool::new(cfg!(panic = "abort"));
static OUR_HOOK: AtomicUsize = AtomicUsize::new(0);

/// Runs `code`, and gives `None` if it panics. The program's panic hook does not hear of it.
#[inline]
pub(crate) fn guarded<T>(code: impl FnOnce() -> T) -> Option<T> {
    if HOOK_IN_DOUBT.load(Relaxed) {
        wrap_panic_hook();
    }
    let outer = COMPARING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(code));
    COMPARING.set(outer);
    result.map_err(discard).ok()
}

/// Out of line, as [`guarded`] is compiled for many types.
#[cold]
#[inline(never)]
fn discard(_panic: Box<dyn std::any::Any + Send>) {}

/// Leaves the code that is being guarded, if the program can unwind.
#[cold]
#[inline(never)]
pub(super) fn break_off() {
    if can_unwind() {
        panic::resume_unwind(Box::new(()));
    }
}

/// The program may have set a hook of its own since we last looked.
pub(crate) fn note_new_site(aborts: bool) {
    ABORTS.fetch_or(aborts, Relaxed);
    HOOK_IN_DOUBT.store(true, Relaxed);
}

fn can_unwind() -> bool {
    !ABORTS.load(Relaxed)
}

#[cold]
fn wrap_panic_hook() {
    static WRAPPING: AtomicBool = AtomicBool::new(false);
    // With `panic = "abort"` the message is all that would explain the ending.
    if !can_unwind() {
        return HOOK_IN_DOUBT.store(false, Relaxed);
    }
    // Two threads that swap at once would lose the program's hook.
    if std::thread::panicking() || WRAPPING.swap(true, std::sync::atomic::Ordering::Acquire) {
        return;
    }
    let mut hook = panic::take_hook();
    if (&raw const *hook).addr() != OUR_HOOK.load(Relaxed) {
        hook = Box::new(move |info| {
            if !COMPARING.get() {
                hook(info);
            }
        });
        OUR_HOOK.store((&raw const *hook).addr(), Relaxed);
    }
    panic::set_hook(hook);
    HOOK_IN_DOUBT.store(false, Relaxed);
    WRAPPING.store(false, std::sync::atomic::Ordering::Release);
}

/// About where the stack is now. It grows downwards on every platform that has std.
#[inline(always)]
pub(super) fn stack_position() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

/// The position below which a comparison that starts here must stop.
#[inline]
pub(super) fn stack_floor() -> usize {
    #[cold]
    #[inline(never)]
    fn find_end() -> usize {
        let end = crate::os::stack_end().unwrap_or(0);
        STACK_END.set(Some(end));
        end
    }
    let end = STACK_END.get().unwrap_or_else(find_end);
    let here = stack_position();
    // On a coroutine's stack, `end` belongs to another stack and says nothing.
    let half_of_the_rest = here.checked_sub(end).map_or(usize::MAX, |rest| rest / 2);
    here.saturating_sub(half_of_the_rest.min(STACK_ALLOWANCE))
}
