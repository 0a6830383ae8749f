//! Ties a hardware DMA object to its thread. Each thread has one engine, which the object drives.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::status::{Failure, Result, VTCM_ERROR_BUSY, VTCM_ERROR_HANDLE};

/// More threads than this can have an engine, and are not asked whether they have two.
const MOST_THREADS: usize = 64;

/// Each thread that has a hardware DMA object, or 0, and the address of that object.
static ENGINES: [[AtomicUsize; 2]; MOST_THREADS] =
    [const { [const { AtomicUsize::new(0) }; 2] }; MOST_THREADS];

/// The thread pointer, which is 0 under a system that does not set it.
#[cfg(target_arch = "hexagon")]
#[inline(always)]
fn current() -> usize {
    let thread;
    // SAFETY: it only reads a user register.
    unsafe { core::arch::asm!("{} = ugp", out(reg) thread, options(nomem, nostack, pure)) };
    thread
}

/// A number that no other thread of the process gets.
#[cfg(not(any(target_arch = "hexagon", target_os = "none")))]
fn current() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    thread_local!(static NUMBER: usize = NEXT.fetch_add(1, Relaxed));
    NUMBER.with(|&number| number)
}

#[cfg(all(not(target_arch = "hexagon"), target_os = "none"))]
fn current() -> usize {
    0
}

/// The thread that a DMA object must stay on. The default is any.
#[derive(Default)]
#[repr(C, align(8))] // So that the check is one load.
pub(crate) struct Thread {
    id: usize,
    /// All ones, or 0 if any thread will do.
    mask: usize,
    entry: Option<&'static AtomicUsize>,
}

impl Thread {
    /// Takes this thread's engine for the object at `addr`, if threads can be told apart.
    pub fn take_engine(addr: usize) -> Result<Self> {
        let id @ 1.. = current() else { return Ok(Self::default()) };
        // The optimiser would unroll loops whose length it could see.
        let engines = core::hint::black_box(&ENGINES[..]);
        let own = engines.iter().find(|[thread, _]| thread.load(Relaxed) == id);
        // An object that is made again in the same storage has replaced the old one.
        if own.is_some_and(|[_, object]| object.load(Relaxed) != addr) {
            let text = "this thread has a DMA object with VTCM_ENGINE_HARDWARE already";
            return Err(Failure::Text(VTCM_ERROR_BUSY, text));
        }
        let take = |[thread, _]: &&[AtomicUsize; 2]| {
            thread.compare_exchange(0, id, Relaxed, Relaxed).is_ok()
        };
        let entry = own.or_else(|| engines.iter().find(take)).map(|[thread, object]| {
            object.store(addr, Relaxed);
            thread
        });
        Ok(Self { id, mask: usize::MAX, entry })
    }

    #[inline(always)]
    pub fn check(&self) -> Result<()> {
        let other = Failure::Text(VTCM_ERROR_HANDLE, "another thread made this DMA object");
        if current() & self.mask == self.id { Ok(()) } else { Err(other) }
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.entry.inspect(|thread| thread.store(0, Relaxed));
    }
}
