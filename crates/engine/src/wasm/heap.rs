//! An allocator whose break is in linear memory, and so goes back with a snapshot.
//!
//! The default one asks `memory.size` for its break. After a restore it would forget the pages
//! that it had grown into, and the memory would creep up from call to call.

use std::alloc::{GlobalAlloc, Layout};
use std::arch::wasm32::{memory_grow, memory_size, unreachable};
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use dlmalloc::Dlmalloc;

const PAGE: usize = 64 * 1024;

#[repr(C)]
pub struct Status {
    /// Everything that is in use lies below this.
    heap_break: AtomicUsize,
    /// Nothing above this has been written.
    high_water: AtomicUsize,
    /// Not zero if the last trap was for want of memory.
    exhausted: AtomicUsize,
}

pub static STATUS: Status = Status {
    heap_break: AtomicUsize::new(0),
    high_water: AtomicUsize::new(0),
    exhausted: AtomicUsize::new(0),
};

unsafe extern "C" {
    static __heap_base: u8;
}

/// A trap, and not a null: a program could catch QuickJS's own error and go on with part of a result.
fn out_of_memory() -> ! {
    STATUS.exhausted.store(1, Relaxed);
    unreachable()
}

struct Break;

// SAFETY: each region lies above the heap's base and every region that is still in use.
unsafe impl dlmalloc::Allocator for Break {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let base = (&raw const __heap_base).addr().next_multiple_of(16);
        let start = STATUS.heap_break.load(Relaxed).max(base);
        let Some(end) = start.checked_add(size) else { out_of_memory() };
        let missing_pages = end.div_ceil(PAGE).saturating_sub(memory_size(0));
        if missing_pages > 0 && memory_grow(0, missing_pages) == usize::MAX {
            out_of_memory();
        }
        STATUS.heap_break.store(end, Relaxed);
        STATUS.high_water.fetch_max(end, Relaxed);
        (std::ptr::with_exposed_provenance_mut(start), size, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        std::ptr::null_mut()
    }

    fn free_part(&self, region: *mut u8, old_size: usize, new_size: usize) -> bool {
        let (old_end, new_end) = (region.addr() + old_size, region.addr() + new_size);
        STATUS.heap_break.compare_exchange(old_end, new_end, Relaxed, Relaxed).is_ok()
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        true
    }

    fn allocates_zeros(&self) -> bool {
        false
    }

    fn page_size(&self) -> usize {
        PAGE
    }
}

struct Heap(UnsafeCell<Dlmalloc<Break>>);

// SAFETY: the module has one thread.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap(UnsafeCell::new(Dlmalloc::new_with_allocator(Break)));

fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() { out_of_memory() } else { block }
}

// SAFETY: each method passes its caller's promises on to dlmalloc, which never re-enters.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { (*self.0.get()).malloc(layout.size(), layout.align()) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { (*self.0.get()).free(block, layout.size(), layout.align()) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { (*self.0.get()).realloc(block, layout.size(), layout.align(), size) })
    }
}
