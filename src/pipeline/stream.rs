//! Double buffering: a pipeline of one loop, over bytes, with its tiles in the caller's segments.
#![expect(unsafe_code)]

use core::marker::PhantomData;

use heapless::Vec;

use super::lane::Lane;
use super::loops::{Loops, ceil_div};
use super::operand::{Operand, Role};
use super::run::{Remaining, Tiling};
use super::{Axis, Input, Output, Progress};
use crate::arch::user_dma;
use crate::buffer::{Buffer, RawSpan, View, ViewMut};
use crate::dma::{Cache, Dma};
use crate::element::ElementType;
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
    /// It starts after the tiles whose output is known to be in `dst`.
    remaining: Remaining,
    /// The sizes of the input and output tiles that `remaining` counts.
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

impl<'a> Stream<'a> {
    /// A stream from `src` to `dst`. `dst` may be empty.
    pub fn new(src: impl Into<View<'a>>, dst: impl Into<ViewMut<'a>>) -> Self {
        let (cache, remaining) = (Cache::default(), Remaining::new(0..0));
        Self { src: src.into(), dst: dst.into(), cache, remaining, tiles: [0; 2] }
    }

    /// A stream with no output, such as a sum over `src`.
    pub fn reading(src: impl Into<View<'a>>) -> Self {
        Self::new(src, &mut [][..])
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
    /// [`DmaError::TooFewTiles`], [`DmaError::TileCounts`], [`DmaError::TileResized`],
    /// [`AlreadyRun`](super::PipelineError::AlreadyRun) after the last tile, the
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
        self.remaining.check()?;
        self.try_run_until(dma, inputs, outputs, || false, kernel).map(drop)
    }

    /// As [`run`](Self::run), but stops after any tile at which `pause` says so.
    /// VTCM can then be yielded. Go on with tiles of the same sizes.
    ///
    /// # Errors
    /// As for `run`, but after the last tile it only gives [`Progress::Finished`] again.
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
        pause: impl FnMut() -> bool,
        kernel: impl FnMut(Tile<'_>) -> Result<(), E>,
    ) -> Result<Progress, E> {
        self.run_tiles(dma, inputs, Some(outputs), pause, kernel)
    }

    /// As [`try_run_until`](Self::try_run_until), for a stream that is only
    /// [reading](Self::reading), and so needs no output tiles.
    ///
    /// # Errors
    /// As for `run`.
    pub fn read_until<L: Lock, E: From<Error>>(
        &mut self,
        dma: &mut Dma<'_>,
        inputs: &mut Buffer<'_, L>,
        pause: impl FnMut() -> bool,
        kernel: impl FnMut(Tile<'_>) -> Result<(), E>,
    ) -> Result<Progress, E> {
        self.run_tiles(dma, inputs, None, pause, kernel)
    }

    fn run_tiles<L: Lock, E: From<Error>>(
        &mut self,
        dma: &mut Dma<'_>,
        inputs: &mut Buffer<'_, L>,
        mut outputs: Option<&mut Buffer<'_, L>>,
        pause: impl FnMut() -> bool,
        mut kernel: impl FnMut(Tile<'_>) -> Result<(), E>,
    ) -> Result<Progress, E> {
        let out_len = match &outputs {
            Some(outputs) => tile_len(outputs)?,
            None if self.dst.is_empty() => self.tiles[1],
            None => return Err(Error::from(DmaError::TooFewTiles { segments: 0 }).into()),
        };
        let count = self.count([tile_len(inputs)?, out_len])?;
        inputs.revive()?;
        outputs.as_mut().map_or(Ok(()), |outputs| outputs.revive())?;
        let done = self.remaining.steps.start;
        self.remaining.steps.end = count;
        if done == count {
            return self.remaining.run(|_| Ok(Progress::Finished));
        }
        let mut loops = Loops::new(&[count])?;
        loops.cut(0, 1);
        let sides = [
            (*self.src.raw(), Role::Input { border: None, is_flushed: false }, Some(*inputs.raw())),
            (*self.dst.raw(), Role::Output, outputs.map(|outputs| *outputs.raw())),
        ];
        let mut operands = Vec::<_, 2>::new();
        for ((span, role, _), len) in
            sides.into_iter().zip(self.tiles).filter(|((span, ..), _)| span.len() != 0)
        {
            let axis = Axis::along(0, span.len()).with_step(len).with_halo(0, len - 1);
            _ = operands.push(Operand::new(span, ElementType::U8, &[axis], role, &loops)?);
        }
        let mut lanes = Vec::<_, 2>::new();
        let rooms = sides.into_iter().filter_map(|(.., room)| room).zip(self.tiles);
        for (operand, (room, len)) in operands.iter().zip(rooms) {
            // SAFETY: the slots are two segments of a buffer that is borrowed mutably, and each
            // holds a tile. The stream has its two sides borrowed.
            _ = lanes.push(unsafe {
                Lane::new(operand, &loops, done, (room, len), segments(room, len))
            }?);
        }

        let has_output = operands.len() == 2;
        let tiling = Tiling { operands: &operands, loops: &loops, depth: 2, cache: self.cache };
        // SAFETY: the lanes are those of the operands, and every step is a group.
        self.remaining.run(|steps| unsafe {
            tiling.run_lanes(steps, dma, &mut lanes, pause, |step| {
                let input = step.input(Input::<u8, 1>(0, PhantomData))?;
                let mut output =
                    has_output.then(|| step.output(Output::<u8, 1>(1, PhantomData))).transpose()?;
                let output = output.as_deref_mut().unwrap_or_default();
                kernel(Tile {
                    index: step.index(),
                    input: &input,
                    output,
                    is_hardware: step.is_hardware(),
                })
            })
        })
    }

    /// Takes on tiles of these sizes, and returns how many each side makes.
    fn count(&mut self, tiles: [usize; 2]) -> Result<usize> {
        let (inputs, outputs) =
            (ceil_div(self.src.len(), tiles[0]), ceil_div(self.dst.len(), tiles[1]));
        if outputs != inputs && !self.dst.is_empty() {
            return Err(DmaError::TileCounts { inputs, outputs }.into());
        }
        for (before, now) in self.tiles.into_iter().zip(tiles) {
            if self.remaining.steps.start != 0 && before != now {
                return Err(DmaError::TileResized { before, now }.into());
            }
        }
        self.tiles = tiles;
        Ok(inputs)
    }
}

fn tile_len<L: Lock>(tiles: &Buffer<'_, L>) -> Result<usize> {
    match tiles.segment_count() {
        segments @ ..2 => Err(DmaError::TooFewTiles { segments }.into()),
        _ => Ok(tiles.segment_len()),
    }
}

/// The addresses of a buffer's first two segments, of `len` each.
fn segments(buffer: RawSpan, len: usize) -> impl Iterator<Item = usize> {
    [0, len].into_iter().map(move |offset| buffer.seek(offset).addr())
}
