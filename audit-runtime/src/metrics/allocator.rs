//! The allocator wrapper.

use crate::switch::any_on;
use std::alloc::{GlobalAlloc, Layout, System};

/// Wraps any allocator, so that the report has each function's allocations.
///
/// ```
/// # use audit_runtime as audited;
/// #[global_allocator]
/// static ALLOCATOR: audited::Allocator = audited::Allocator::new(std::alloc::System);
/// ```
#[derive(Debug, Default)]
pub struct Allocator<A = System>(pub A);

impl<A> Allocator<A> {
    /// Wraps `inner`.
    pub const fn new(inner: A) -> Self {
        Self(inner)
    }
}

/// The toolkit's own allocations find the recorder taken, and so are not counted.
#[inline]
fn note(block: *mut u8, freed: usize, allocated: Option<usize>) -> *mut u8 {
    if let Some(mut recorder) = (any_on() && !block.is_null()).then(crate::thread::holder).flatten() {
        recorder.heap_changed(freed, allocated);
    }
    block
}

// SAFETY: every request goes to the inner allocator as it came, and its answer comes back as it
// is. Noting it neither allocates nor unwinds.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Allocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the ones that this asks for.
        note(unsafe { self.0.alloc(layout) }, 0, Some(layout.size()))
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        note(unsafe { self.0.alloc_zeroed(layout) }, 0, Some(layout.size()))
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        note(unsafe { self.0.realloc(block, layout, size) }, layout.size(), Some(size))
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { self.0.dealloc(note(block, layout.size(), None), layout) }
    }
}
