//! Manages the scratchpad memory (VTCM) of Qualcomm Hexagon DSPs, or any other scratchpad.
//!
//! A [`Pool`] hands out [`Buffer`]s of one or many segments, as a [`Layout`] asks. Buffers and their
//! views dereference to [`Span`], which has the copies. A payload may be smaller than its buffer,
//! and fills the leading segments first.
//!
//! ```
//! use vtcm::{Layout, Pool, Slot};
//!
//! let (mut region, mut slots) = ([0; 16 * 1024], [Slot::EMPTY; 16]);
//! let pool = Pool::new(&mut region, &mut slots)?;
//! let mut tiles = pool.alloc(Layout::segmented(4, 2048)?)?;
//! tiles.copy_from_slice(&[7; 5000])?;
//! assert_eq!(tiles.segment(2)?[903], 7);
//! # Ok::<(), vtcm::Error>(())
//! ```
//!
//! | Module | Has |
//! |---|---|
//! | [`tensor`] | Typed and strided transfers, gathers, batches, weights, croutons |
//! | [`dma`] | Copies in the background, with cache maintenance |
//! | [`pipeline`] | Layers that are larger than VTCM, tile by tile |
//! | [`tiling`] | What a layer's tiles cost, with no memory |
//! | [`lease`] | Yielding VTCM to another client, and regaining it |
//! | [`plan`] | Offsets ahead of time, for an [`Arena`], and schedules with spills |
//! | [`program`] | A compiled model's tables, and their checker |
//! | [`executor`] | Running a compiled model, or a schedule |
//! | `sim` | A strict host model of the device, behind the feature `sim` |
//!
//! The library needs no heap, and only the simulator can panic. Its Hexagon code has run under QEMU,
//! and never on silicon.
#![no_std]
#![cfg_attr(target_arch = "hexagon", feature(asm_experimental_arch))]
#![cfg_attr(
    target_feature = "hvx-length128b",
    feature(abi_unadjusted, link_llvm_intrinsics, portable_simd, simd_ffi),
    allow(internal_features)
)]
#![deny(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(
    not(test),
    warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod arch;
mod arena;
mod buffer;
pub mod dma;
mod element;
mod error;
pub mod executor;
mod hook;
#[doc(hidden)]
pub mod internal;
mod layout;
pub mod lease;
pub mod pipeline;
mod placement;
pub mod plan;
mod pool;
pub mod program;
mod rows;
#[cfg(feature = "sim")]
pub mod sim;
pub mod tensor;
pub mod tiling;

pub use arena::{Arena, LiveTensors};
pub use buffer::{Buffer, Rewrite, Span, Unjoined, View, ViewMut};
pub use error::{CastError, Error, ResizeError, Result};
pub use layout::{Layout, Scope};
pub use placement::{Block, Stats};
#[cfg(feature = "critical-section")]
pub use pool::CriticalSectionLock;
pub use pool::{Lock, NoLock, Pool, Slot};

/// The Rust in these pages runs as doctests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/buffers.md")]
#[doc = include_str!("../docs/dma.md")]
#[doc = include_str!("../docs/leases.md")]
#[doc = include_str!("../docs/pipeline.md")]
#[doc = include_str!("../docs/programs.md")]
#[doc = include_str!("../docs/simulator.md")]
#[doc = include_str!("../docs/planner.md")]
#[doc = include_str!("../docs/schedules.md")]
#[doc = include_str!("../docs/tensors.md")]
mod pages {}
