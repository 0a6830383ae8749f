//! Copies that run in the background.
//!
//! A [`Dma`] is an [`Engine`] and a ring of [`Descriptor`]s. Copies go on its [`Queue`]s, inside a
//! scope that does not end while the engine can touch their memory. Memory that is needed again
//! within the scope is [`Lent`]. A [`Transfer`] is checked once and queued many times, and a
//! [`Stream`] does double buffering.
//!
//! ```
//! use vtcm::Layout;
//! use vtcm::dma::{Descriptor, Dma};
//!
//! # let device = vtcm::sim::Device::v68();
//! # let (pool, engine) = (device.pool(), device.engine());
//! let mut ring = [Descriptor::EMPTY; 16];
//! let mut dma = Dma::new(engine, &mut ring)?;
//! let mut tile = pool.alloc(Layout::flat(4096)?)?;
//! let (input, mut output) = ([1; 4096], [0; 4096]);
//! dma.scope(|queue| {
//!     let mut tile = queue.lend(&mut tile);
//!     queue.copy(&mut tile, &input, 4096)?;
//!     tile.wait()?.as_mut_slice()?[0] = 2;
//!     queue.copy(&mut output, &tile, 4096)
//! })?;
//! assert_eq!(output[..2], [2, 1]);
//! # Ok::<(), vtcm::Error>(())
//! ```

mod coherence;
mod driver;
mod engine;
mod hazard;
mod lent;
mod operand;
mod queue;
mod ring;
mod schedule;
mod side;
mod split;
mod submit;
mod tally;
pub(crate) mod template;
mod transfer;

pub use coherence::{Cache, Flushed};
pub use driver::Dma;
pub use engine::Engine;
pub use lent::{Lendable, Lent};
pub use operand::{IntoSource, IntoTarget, Source, Target};
pub use queue::Queue;
pub use ring::Descriptor;
pub use tally::Ticket;
pub use transfer::Transfer;

pub use crate::arch::descriptor::Format;
pub use crate::error::DmaError;
pub use crate::pipeline::Progress;
pub use crate::pipeline::stream::{Stream, Tile};
