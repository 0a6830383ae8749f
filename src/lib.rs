//! Scratchpad memory for Hexagon DSPs.
#![no_std]
#![deny(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(
    not(test),
    warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

#[cfg(any(feature = "std", test))]
extern crate std;

mod error;
mod layout;
mod placement;
pub mod plan;

pub use error::{Error, Result};
pub use layout::{Layout, Scope};
pub use placement::{Block, Stats};
