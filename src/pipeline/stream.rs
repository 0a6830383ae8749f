//! Double buffering: a pipeline of one loop, over bytes, with its tiles in the caller's segments.
#![expect(unsafe_code)]

use core::fmt;
use core::marker::PhantomData;

use super::bound::{Binding, Layer};
use super::run::{Progress, Runner};
use super::slots::Slots;
use super::step::{Input, Output, Step};
use crate::arch::user_dma;
use crate::buffer::{Buffer, RawSpan, View, ViewMut};
use crate::dma::{Cache, Dma};
use crate::element::ElementType;
use crate::error::{DmaError, Error, Result};
use crate::layout::Scope;
use crate::pool::Lock;
use crate::tiling::{Axis, Role, Tiling, ceil_div};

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
pub struct Stream<'a> {
    src: View<'a>,
    dst: ViewMut<'a>,
    cache: Cache,
    /// The sizes of the input and output tiles that the runner's steps count.
    tiles: [usize; 2],
    /// These two are kept here, and not on the stack under the kernel. Each run sets them anew.
    tiling: Option<Tiling<2>>,
    runner: Runner<2>,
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
    #[inline(always)]
    pub fn new(src: impl Into<View<'a>>, dst: impl Into<ViewMut<'a>>) -> Self {
        let (cache, tiles, tiling) = Default::default();
        Self { src: src.into(), dst: dst.into(), cache, tiles, tiling, runner: Runner::new(0..0) }
    }

    /// A stream with no output, such as a sum over `src`.
    #[inline(always)]
    pub fn reading(src: impl Into<View<'a>>) -> Self {
        Self::new(src, &mut [][..])
    }

    /// Makes its transfers follow the policy `cache`.
    #[must_use]
    #[inline(always)]
    pub fn with_cache(mut self, cache: Cache) -> Self {
        self.cache = cache;
        self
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
        self.runner.check_not_over()?;
        self.run_until(dma, inputs, outputs, || false, kernel).map(drop)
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
        self.run_tiles(dma, inputs, Some(outputs), pause, kernel)
    }

    /// As [`run_until`](Self::run_until), for a stream that is only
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
        let spans = [*self.src.raw(), *self.dst.raw()];
        let tiling = describe(&mut self.tiling, count, spans.map(|span| span.len()), self.tiles)?;
        let bindings = spans.map(|span| Binding {
            span,
            border: None,
            is_flushed: false,
            lender: 0,
            indices: &[],
        });
        let layer = Layer {
            nest: tiling.nest(),
            bindings: &bindings,
            cache: Some(self.cache),
            visible: Default::default(),
        };
        let buffers = [Some(inputs.raw()), outputs.as_ref().map(|outputs| outputs.raw())];
        let runner = &mut self.runner;
        runner.steps.end = count;
        runner.set_slots(&layer, buffers.into_iter().flatten().zip(self.tiles).map(first_two));
        spans.iter().try_for_each(|span| span.check(0, span.len()))?;

        let has_output = !self.dst.is_empty();
        // SAFETY: the slots are two segments of a buffer that is borrowed mutably, and each holds a
        // tile. The stream has its two sides borrowed, and they are valid.
        unsafe {
            runner.run(layer, dma, pause, |running| {
                let step = Step::new(running);
                let input = step.input(Input::<u8, 1>(0, PhantomData))?;
                let mut output =
                    has_output.then(|| step.output(Output::<u8, 1>(1, PhantomData))).transpose()?;
                let output = output.as_deref_mut().unwrap_or_default();
                let is_hardware = running.is_hardware;
                kernel(Tile { index: step.index(), input: &input, output, is_hardware })
            })
        }
    }

    /// Takes on tiles of these sizes, and returns how many each side makes.
    fn count(&mut self, tiles: [usize; 2]) -> Result<usize> {
        let (inputs, outputs) =
            (ceil_div(self.src.len(), tiles[0]), ceil_div(self.dst.len(), tiles[1]));
        if outputs != inputs && !self.dst.is_empty() {
            return Err(DmaError::TileCounts { inputs, outputs }.into());
        }
        for (before, now) in self.tiles.into_iter().zip(tiles) {
            if self.runner.steps.start != 0 && before != now {
                return Err(DmaError::TileResized { before, now }.into());
            }
        }
        self.tiles = tiles;
        Ok(inputs)
    }
}

impl fmt::Debug for Stream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Stream");
        fields
            .field("src", &self.src)
            .field("dst", &self.dst)
            .field("done", &self.runner.steps.start)
            .finish()
    }
}

fn tile_len<L: Lock>(tiles: &Buffer<'_, L>) -> Result<usize> {
    match tiles.segment_count() {
        segments @ ..2 => Err(DmaError::TooFewTiles { segments }.into()),
        _ => Ok(tiles.segment_len()),
    }
}

/// Makes each of `count` steps one tile of the input, and of any output. Those have `lens` bytes.
#[inline(never)]
fn describe(
    place: &mut Option<Tiling<2>>,
    count: usize,
    lens: [usize; 2],
    tiles: [usize; 2],
) -> Result<&Tiling<2>> {
    let tiling = place.insert(Tiling::new(&[count.max(1)])?);
    let sides = [Role::Input, Role::Output].into_iter().zip(lens).zip(tiles);
    for ((role, len), tile) in sides.filter(|&((_, len), _)| len != 0) {
        let axis = Axis::along(0, len).with_step(tile).with_halo(0, tile - 1);
        // Even a side in VTCM is copied, since the kernel is promised whole slices.
        tiling.add(ElementType::U8, &[axis], role, Scope::Ddr)?;
    }
    tiling.set_tiles(&[1]).map(|()| &*tiling)
}

/// A buffer's first two segments, of `len` each.
fn first_two((buffer, len): (&RawSpan, usize)) -> Slots {
    let [first, second] = [0, len].map(|offset| buffer.seek(offset).addr());
    Slots { first, distance: second.wrapping_sub(first), count: 2, len, backing: buffer.backing() }
}
