//! The one interface over the hardware, software and simulated engines.
#![expect(unsafe_code)]

use core::fmt;
use core::marker::PhantomData;
use core::ops::Range;

use super::Format;
use super::ring::Ring;
use super::software::Software;
#[cfg(all(feature = "hardware-dma", target_feature = "hvxv68"))]
use crate::arch::user_dma;
use crate::arch::{self, CacheOp};
use crate::hook::DmaHook;

/// What executes a [`Dma`](super::Dma)'s descriptors. It stays on the thread that made it.
///
/// The simulator's comes from `sim::Device::engine`.
pub struct Engine {
    kind: Kind,
    pub(super) format: Format,
    #[cfg(feature = "sim")]
    hook: Option<std::boxed::Box<dyn DmaHook>>,
    /// Each hardware thread may have an engine of its own.
    thread: PhantomData<*const ()>,
}

enum Kind {
    Software(Software),
    #[cfg(all(feature = "hardware-dma", target_feature = "hvxv68"))]
    Hardware,
}

impl Engine {
    /// The CPU, on any target. It does one descriptor each time that it is polled.
    pub fn software() -> Self {
        Self {
            kind: Kind::Software(Software::default()),
            format: Format::NATIVE,
            #[cfg(feature = "sim")]
            hook: None,
            thread: PhantomData,
        }
    }

    /// This thread's user-DMA engine, when compiling for Hexagon v68 or later with HVX. On any
    /// other target it is the [software](Self::software) engine.
    ///
    /// This code has never run: QEMU lacks the instructions, and it was not tried on silicon.
    ///
    /// # Safety
    /// While the result lives, nothing else on this thread uses user DMA, a second `Engine`
    /// included. The core takes the engine's [`Format`].
    #[cfg(feature = "hardware-dma")]
    pub unsafe fn hardware() -> Self {
        #[cfg(target_feature = "hvxv68")]
        {
            user_dma::pause();
            Self { kind: Kind::Hardware, ..Self::software() }
        }
        #[cfg(not(target_feature = "hvxv68"))]
        Self::software()
    }

    /// `hook` must do no more to memory than the requests and maintenance that it is told of.
    #[cfg(feature = "sim")]
    pub(crate) fn simulated(hook: std::boxed::Box<dyn DmaHook>) -> Self {
        Self { hook: Some(hook), ..Self::software() }
    }

    /// Uses `format` for 2D descriptors. The default is the widest that the compilation target has.
    #[must_use]
    pub fn with_format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// Whether copies really run beside the CPU.
    pub fn is_hardware(&self) -> bool {
        !matches!(self.kind, Kind::Software(_))
    }

    #[inline(always)]
    pub(super) fn hook(&self) -> Option<&dyn DmaHook> {
        #[cfg(feature = "sim")]
        return self.hook.as_deref();
        #[cfg(not(feature = "sim"))]
        None
    }

    /// Gives the engine the descriptor at `new`, after `tail`, which is 0 for the first since a
    /// pause.
    ///
    /// # Safety
    /// The ring, and the memory that `new` names, are the engine's until that is done or paused.
    pub(super) unsafe fn append(&self, ring: &Ring<'_>, tail: u32, new: u32) {
        match &self.kind {
            Kind::Software(software) => software.append(ring, tail, new),
            #[cfg(all(feature = "hardware-dma", target_feature = "hvxv68"))]
            // SAFETY: the caller's promise.
            Kind::Hardware => unsafe {
                if tail == 0 { user_dma::start(new) } else { user_dma::link(tail, new) }
            },
        }
    }

    /// Lets the engine run, and returns whether it has failed.
    pub(super) fn poll(&self, ring: &Ring<'_>, blocked: bool) -> bool {
        match &self.kind {
            // SAFETY: promised in `append`.
            Kind::Software(software) => unsafe { software.poll(ring, self.hook(), blocked) },
            #[cfg(all(feature = "hardware-dma", target_feature = "hvxv68"))]
            Kind::Hardware => user_dma::has_failed(),
        }
    }

    /// Stops the engine, and makes it forget its chain.
    pub(super) fn pause(&self) {
        match &self.kind {
            Kind::Software(software) => software.pause(),
            #[cfg(all(feature = "hardware-dma", target_feature = "hvxv68"))]
            Kind::Hardware => user_dma::pause(),
        }
    }

    /// # Safety
    /// As for [`arch::maintain`].
    pub(super) unsafe fn maintain(&self, ticket: Option<u64>, op: CacheOp, bytes: Range<usize>) {
        match self.hook() {
            Some(hook) => hook.maintain(ticket, op, bytes),
            // SAFETY: the caller's promise.
            None => unsafe { arch::maintain(op, bytes) },
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("hardware", &self.is_hardware())
            .field("format", &self.format)
            .finish()
    }
}
