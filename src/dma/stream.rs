//! Double buffering.

use core::mem;
use core::ops::Range;

use super::{Cache, Dma, Source, Target};
use crate::arch::user_dma;
use crate::buffer::{Buffer, View, ViewMut};
use crate::error::{DmaError, Error, Result};
use crate::pool::Lock;

/// Takes any number of bytes through a kernel, tile by tile. While the kernel has one tile, the
/// engine fetches the next and stores the last.
///
/// ```
/// use vtcm::Layout;
/// use vtcm::dma::{Descriptor, Dma, Stream};
///
/// # let device = vtcm::sim::Device::v66();
/// # let pool = device.pool();
/// # let mut ring = [Descriptor::EMPTY; 8];
/// # let mut dma = Dma::new(device.engine(), &mut ring)?;
/// let (input, mut output) = (vec![20; 1_000_000], vec![0; 1_000_000]);
/// let tiles = Layout::segmented(2, 16 * 1024)?;
/// let (mut ins, mut outs) = (pool.alloc(tiles)?, pool.alloc(tiles)?);
/// Stream::new(&input[..], &mut output[..]).run(&mut dma, &mut ins, &mut outs, |tile| {
///     tile.output.iter_mut().zip(tile.input).for_each(|(y, x)| *y = x + 1);
///     Ok(())
/// })?;
/// assert!(output.iter().all(|&y| y == 21));
/// # Ok::<(), vtcm::Error>(())
/// ```
#[derive(Debug)]
pub struct Stream<'a> {
    src: View<'a>,
    dst: ViewMut<'a>,
    cache: Cache,
    /// The tiles whose output is known to be in `dst`.
    done: usize,
    /// The sizes of the input and output tiles that `done` counts.
    tiles: [usize; 2],
}

/// One step of a [`Stream`]. The last tile may be short, on either side.
#[derive(Debug)]
#[non_exhaustive]
pub struct Tile<'a> {
    /// How many tiles came before.
    pub index: usize,
    /// This tile of the source.
    pub input: &'a [u8],
    /// This tile of the destination, for the kernel to write in full.
    pub output: &'a mut [u8],
    is_hardware: bool,
}

impl Tile<'_> {
    /// Restarts the engine if a TLB miss has stopped it. It stands still until its thread polls, so
    /// call this now and then in a long kernel.
    #[inline]
    pub fn poll(&self) {
        if self.is_hardware {
            user_dma::poll();
        }
    }
}

/// Why [`Stream::run_until`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use]
pub enum Progress {
    /// Tiles are left: run it again.
    Paused,
    /// Every tile's output has arrived.
    Finished,
}

impl<'a> Stream<'a> {
    /// A stream from `src` to `dst`. For a kernel with no output, `dst` may be empty.
    pub fn new(src: impl Into<View<'a>>, dst: impl Into<ViewMut<'a>>) -> Self {
        Self { src: src.into(), dst: dst.into(), cache: Cache::default(), done: 0, tiles: [0; 2] }
    }

    /// Makes its transfers follow the policy `cache`.
    #[must_use]
    pub fn with_cache(self, cache: Cache) -> Self {
        Self { cache, ..self }
    }

    /// Runs `kernel` on every tile that is left.
    ///
    /// The tiles are the first two segments of `inputs` and of `outputs`, whose sizes may differ.
    /// What they hold does not matter, even if it was lost in a yield.
    ///
    /// # Errors
    /// [`DmaError::TooFewTiles`], [`DmaError::TileCounts`], [`DmaError::TileResized`], the
    /// kernel's, or those of [`Dma::scope`]. Running it again goes on from the first tile whose
    /// output is not known to have arrived.
    pub fn run<L: Lock>(
        &mut self,
        dma: &mut Dma<'_>,
        inputs: &mut Buffer<'_, L>,
        outputs: &mut Buffer<'_, L>,
        kernel: impl FnMut(Tile<'_>) -> Result<()>,
    ) -> Result<()> {
        self.try_run(dma, inputs, outputs, kernel)
    }

    /// As [`run`](Self::run), for a kernel that has an error type of its own.
    ///
    /// # Errors
    /// As for `run`.
    pub fn try_run<L: Lock, E: From<Error>>(
        &mut self,
        dma: &mut Dma<'_>,
        inputs: &mut Buffer<'_, L>,
        outputs: &mut Buffer<'_, L>,
        kernel: impl FnMut(Tile<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.try_run_until(dma, inputs, outputs, || false, kernel).map(drop)
    }

    /// As [`run`](Self::run), but stops after any tile at which `pause` says so.
    /// VTCM can then be yielded. Go on with tiles of the same sizes.
    ///
    /// # Errors
    /// As for `run`.
    pub fn run_until<L: Lock>(
        &mut self,
        dma: &mut Dma<'_>,
        inputs: &mut Buffer<'_, L>,
        outputs: &mut Buffer<'_, L>,
        pause: impl FnMut() -> bool,
        kernel: impl FnMut(Tile<'_>) -> Result<()>,
    ) -> Result<Progress> {
        self.try_run_until(dma, inputs, outputs, pause, kernel)
    }

    /// As [`run_until`](Self::run_until), for a kernel that has an error type of its own.
    ///
    /// # Errors
    /// As for `run`.
    pub fn try_run_until<L: Lock, E: From<Error>>(
        &mut self,
        dma: &mut Dma<'_>,
        inputs: &mut Buffer<'_, L>,
        outputs: &mut Buffer<'_, L>,
        mut pause: impl FnMut() -> bool,
        mut kernel: impl FnMut(Tile<'_>) -> Result<(), E>,
    ) -> Result<Progress, E> {
        let Self { src, dst, cache, done, tiles } = self;
        let (from, to) = (Tiling::new(inputs, src.len())?, Tiling::new(outputs, dst.len())?);
        let count = from.count();
        if to.count() != count && !dst.is_empty() {
            return Err(
                Error::from(DmaError::TileCounts { inputs: count, outputs: to.count() }).into()
            );
        }
        for (before, now) in [(tiles[0], from.tile), (tiles[1], to.tile)] {
            if *done != 0 && before != now {
                return Err(Error::from(DmaError::TileResized { before, now }).into());
            }
        }
        *tiles = [from.tile, to.tile];
        inputs.revive()?;
        outputs.revive()?;
        let (inputs, outputs) = (inputs.split_at_mut(from.tile)?, outputs.split_at_mut(to.tile)?);
        let reached = dma.try_scope(|queue| -> Result<usize, E> {
            let (queue, mut dst) = (queue.with_cache(*cache), queue.lend(dst));
            let (mut input, mut next_input) = (queue.lend(inputs.0), queue.lend(inputs.1));
            let (mut output, mut last_output) = (queue.lend(outputs.0), queue.lend(outputs.1));
            let first = *done;
            let (start, len) = from.place(first);
            queue.copy(&mut input, Source::from(*src).at(start), len)?;
            for index in first..count {
                let (start, len) = from.place(index + 1);
                queue.copy(&mut next_input, Source::from(*src).at(start), len)?;
                let (start, len) = to.place(index);
                let (read, written) = (input.wait()?, output.wait()?);
                // The output tile was last stored two steps ago.
                *done = index.saturating_sub(1).max(first);
                kernel(Tile {
                    index,
                    is_hardware: queue.scheduler.engine.is_hardware(),
                    input: read.view(from.within(index))?.into_slice()?,
                    output: written.view_mut(to.within(index))?.into_slice()?,
                })?;
                queue.copy(Target::from(&mut dst).at(start), &output, len)?;
                if pause() {
                    return Ok(index + 1);
                }
                mem::swap(&mut input, &mut next_input);
                mem::swap(&mut output, &mut last_output);
            }
            Ok(count)
        })?;
        *done = reached;
        Ok(if reached == count { Progress::Finished } else { Progress::Paused })
    }
}

/// How one side is cut into tiles.
#[derive(Clone, Copy)]
struct Tiling {
    tile: usize,
    total: usize,
}

impl Tiling {
    fn new<L: Lock>(tiles: &Buffer<'_, L>, total: usize) -> Result<Self> {
        match tiles.segment_count() {
            segments @ ..2 => Err(DmaError::TooFewTiles { segments }.into()),
            _ => Ok(Self { tile: tiles.segment_len(), total }),
        }
    }

    fn count(self) -> usize {
        self.total.checked_sub(1).and_then(|last| last.checked_div(self.tile)).map_or(0, |n| n + 1)
    }

    /// The offset and length of a tile, which is empty past the end.
    fn place(self, index: usize) -> (usize, usize) {
        let start = index.saturating_mul(self.tile).min(self.total);
        (start, self.tile.min(self.total - start))
    }

    /// The part of a segment that a tile takes.
    fn within(self, index: usize) -> Range<usize> {
        0..self.place(index).1
    }
}
