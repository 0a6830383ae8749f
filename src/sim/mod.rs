//! A strict host model of the device, for unit tests.
//!
//! A [`Device`] gives the same pool, lease and DMA engine types as firmware does, so portable code
//! runs on it unchanged. It finishes DMA as late as it may, keeps a write-back cache in front of
//! DDR, and poisons memory that is fresh, freed or yielded. Each [`Mistake`] that it sees becomes a
//! [`Report`], and dropping a device with reports that nobody took fails the test.
//!
//! ```
//! use vtcm::Layout;
//! use vtcm::sim::{Device, Mistake};
//!
//! let device = Device::v68().with_seed(7);
//! let pool = device.pool();
//! let tile = pool.alloc(Layout::flat(256)?)?;
//! tile.copy_to_slice(&mut [0; 256])?;
//! assert_eq!(device.take_reports()[0].mistake(), Mistake::UnwrittenRead);
//! # Ok::<(), vtcm::Error>(())
//! ```
// The simulator is a test tool: a broken invariant of its own should stop the test.
#![allow(clippy::indexing_slicing, clippy::expect_used, clippy::panic)]

mod addresses;
mod barrier;
mod cache;
mod checker;
mod counts;
mod device;
mod engine;
mod fault;
mod kernel;
mod lifetimes;
mod memory;
mod model;
mod random;
mod registry;
mod report;
mod shadow;
mod timeline;
mod watch;

pub use counts::Counts;
pub use device::Device;
#[doc(hidden)]
pub use device::check_environment;
pub use fault::Fault;
#[doc(hidden)]
pub use memory::copy_past_checker;
pub use report::{Mistake, Report};
