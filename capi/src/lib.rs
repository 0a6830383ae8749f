//! The C interface. `include/vtcm.h` is generated from these files, comments included.
//!
//! # Safety
//! Every function asks the same of its caller. A pool or DMA pointer is null or points at readable
//! memory, and is not destroyed during the call. Any other pointer is null or good for its stated
//! size. No thread accesses bytes that the call or its transfer writes, or writes those that it
//! reads. Hooks do what their fields say.
#![cfg_attr(target_os = "none", no_std)]
#![cfg_attr(target_arch = "hexagon", feature(asm_experimental_arch))]
#![warn(missing_docs, clippy::indexing_slicing, clippy::unwrap_used, clippy::panic)]
#![expect(non_camel_case_types, reason = "these are C's names")]
#![expect(clippy::unit_arg, reason = "`Ok(call())` keeps a wrapper to one line")]
#![expect(clippy::missing_safety_doc, reason = "all functions share the contract above")]

mod digest;
/// cbindgen:ignore
#[cfg(target_arch = "hexagon")]
mod helpers;
mod pointer;
mod storage;
mod vector;

// The header follows this order. The blank lines keep rustfmt from sorting it.
pub mod status;

pub mod hooks;
pub mod objects;
pub mod pool;
pub mod provider;
#[cfg(not(target_os = "none"))]
pub mod sim;

pub mod buffer;
pub mod growth;

pub mod address;
pub mod copy;
pub mod tensor;

pub mod crouton;
pub mod matrix;

pub mod dma;
pub mod repeat;

pub mod lease;
pub mod pipeline;
pub mod plan;
pub mod program;

/// Never linked in: `cargo qemu test` checks that nothing can reach it.
#[cfg(target_os = "none")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
