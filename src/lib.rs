//! Scratchpad memory for Hexagon DSPs.
#![no_std]
#![cfg_attr(target_arch = "hexagon", feature(asm_experimental_arch))]
#![cfg_attr(target_feature = "hvx-length128b", feature(stdarch_hexagon))]
#![deny(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(
    not(test),
    warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

#[cfg(any(feature = "std", test))]
extern crate std;

mod arch;
mod buffer;
pub mod dma;
mod error;
mod hook;
mod layout;
pub mod lease;
mod placement;
pub mod plan;
mod pool;
#[cfg(feature = "sim")]
pub mod sim;
pub mod tensor;

pub use buffer::{Buffer, Span, View, ViewMut};
pub use error::{Error, Result};
pub use layout::{Layout, Scope};
pub use placement::{Block, Stats};
#[cfg(feature = "critical-section")]
pub use pool::CriticalSectionLock;
pub use pool::{Arena, Lock, NoLock, Pool, Slot, Step};

/// The Rust in these pages runs as doctests.
#[cfg(doctest)]
#[doc = include_str!("../docs/dma.md")]
#[doc = include_str!("../docs/simulator.md")]
#[doc = include_str!("../docs/planner.md")]
#[doc = include_str!("../docs/tensors.md")]
mod pages {}
