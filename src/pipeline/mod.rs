//! Runs a layer that is larger than VTCM, tile by tile.
//!
//! A [`Pipeline`] has nested loops, and operands whose [`Axis`]es follow them. It cuts the loops
//! into tiles, fetches and stores those by DMA, and calls a kernel for each [`Step`].
//!
//! ```
//! use vtcm::dma::{Descriptor, Dma};
//! use vtcm::pipeline::{Axis, Pipeline};
//!
//! # let device = vtcm::sim::Device::v66();
//! # let (pool, mut ring) = (device.pool(), [Descriptor::EMPTY; 8]);
//! # let mut dma = Dma::new(device.engine(), &mut ring)?;
//! let (samples, mut sums) = (vec![1_i16; 100_000], vec![0_i16; 100_000]);
//! let mut pipeline = Pipeline::new(&[100_000])?;
//! let x = pipeline.padded_input(&samples[..], [Axis::along(0, 100_000).with_halo(1, 1)], 0)?;
//! let y = pipeline.output(&mut sums[..], [Axis::along(0, 100_000)])?;
//! pipeline.fit(16 << 10, &[64])?;
//! pipeline.run(&mut dma, &mut pool.alloc(pipeline.layout()?)?, &mut (), |step| {
//!     let (x, mut y) = (step.input(x)?, step.output(y)?);
//!     y.iter_mut().zip(x.windows(3)).for_each(|(y, x)| *y = x.iter().sum());
//!     Ok::<_, vtcm::Error>(())
//! })?;
//! assert_eq!((sums[0], sums[50_000]), (2, 3));
//! # Ok::<(), vtcm::Error>(())
//! ```

mod announce;
mod area;
mod bound;
mod data;
mod lane;
mod layer;
mod prepared;
pub(crate) mod record;
mod run;
mod share;
mod slots;
mod step;
pub(crate) mod stream;
mod walk;

pub use data::{InputData, OutputData};
pub use layer::Pipeline;
pub use prepared::Prepared;
pub use run::Progress;
pub use share::Share;
pub use step::{Input, InputTile, Output, OutputTile, Step};

pub use crate::error::PipelineError;
pub use crate::tiling::Axis;
