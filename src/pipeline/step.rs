//! What a kernel gets: the step, and each operand's tile as a typed slice.
#![expect(unsafe_code)]

use core::cell::Cell;
use core::ffi::c_void;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Range};
use core::sync::atomic::Ordering::Relaxed;
use core::{array, fmt, ptr, slice};

use super::lane::{Lane, TileType};
use super::record::TileRecord;
use super::run::Running;
use crate::arch::user_dma;
use crate::element::Element;
use crate::error::{PipelineError, Result};
use crate::hook::Access;

/// Names an input of `N` axes in its pipeline.
#[derive(Clone, Copy, Debug)]
pub struct Input<T, const N: usize>(pub(super) usize, pub(super) PhantomData<T>);

/// Names an output of `N` axes in its pipeline.
#[derive(Clone, Copy, Debug)]
pub struct Output<T, const N: usize>(pub(super) usize, pub(super) PhantomData<T>);

/// Its place among the operands, in the order that they were added.
impl<T, const N: usize> From<Input<T, N>> for usize {
    fn from(operand: Input<T, N>) -> Self {
        operand.0
    }
}

/// One tile of each loop, with every operand's tile in VTCM.
pub struct Step<'a> {
    running: &'a Running<'a>,
    /// Two threads could both take an output's tile.
    one_thread: PhantomData<Cell<()>>,
}

impl<'a> Step<'a> {
    #[inline(always)]
    pub(super) fn new(running: &'a Running<'a>) -> Self {
        Self { running, one_thread: PhantomData }
    }

    /// How many steps come before it in the whole pipeline, those that are skipped included.
    #[inline]
    pub fn index(&self) -> usize {
        self.running.step()
    }

    /// The indices of loop `index` that it covers. There are none if there is no such loop.
    #[inline]
    pub fn range(&self, index: usize) -> Range<usize> {
        let (loops, start) = (self.running.layer.nest.loops, self.running.starts.at(index));
        if index < loops.len { start..start + loops.tile_len(index, start) } else { 0..0 }
    }

    /// The tile of `input`.
    ///
    /// # Errors
    /// [`PipelineError::NoSuchTile`].
    #[inline(always)]
    pub fn input<T: Element, const N: usize>(
        &self,
        input: Input<T, N>,
    ) -> Result<InputTile<'_, T, N>> {
        let place = self.place::<T, N>(input.0, false)?;
        let (addr, len) = place.lend::<T>(Access::Lend);
        // SAFETY: the elements are aligned and initialised, and are in an idle slot or in borrowed
        // memory. Nothing writes them during the step.
        let elements = unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(addr), len) };
        Ok(InputTile { elements, place })
    }

    /// The tile of `output`, which can be taken once in a step.
    ///
    /// # Errors
    /// [`PipelineError::NoSuchTile`].
    #[inline(always)]
    pub fn output<T: Element, const N: usize>(
        &self,
        output: Output<T, N>,
    ) -> Result<OutputTile<'_, T, N>> {
        let (place, stamp) = (self.place::<T, N>(output.0, true)?, self.index() + 1);
        if place.lane.taken.load(Relaxed) == stamp {
            return Err(PipelineError::NoSuchTile { operand: output.0 }.into());
        }
        place.lane.taken.store(stamp, Relaxed);
        let (addr, len) = place.lend::<T>(Access::LendMut);
        // SAFETY: the elements are aligned, initialised and in an idle slot, and are lent once.
        let elements =
            unsafe { slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(addr), len) };
        Ok(OutputTile { elements, place })
    }

    /// Restarts the engine if a TLB miss has stopped it. It stands still until its thread polls, so
    /// call this now and then in a long kernel.
    #[inline]
    pub fn poll(&self) {
        if self.running.is_hardware {
            user_dma::poll();
        }
    }

    /// See [`internal::step_for_c`](crate::internal::step_for_c).
    #[inline(always)]
    pub(crate) fn as_ptr(&self) -> *const c_void {
        let Running { lanes, tiles, layer, record, .. } = self.running;
        for ((lane, tile), footprint) in lanes.iter().zip(&**tiles).zip(layer.nest.footprints) {
            let access = if footprint.is_output() { Access::LendMut } else { Access::Lend };
            lane.slots.backing.announce(access, tile.addr, lane.len * footprint.element.size());
        }
        ptr::with_exposed_provenance(*record)
    }

    #[inline(always)]
    fn place<T: Element, const N: usize>(
        &self,
        operand: usize,
        is_output: bool,
    ) -> Result<TilePlace<'_, N>> {
        let (running, wanted) = (self.running, TileType::new(T::TYPE, N, is_output));
        let lane = running.lanes.get(operand).filter(|lane| lane.tile_type == wanted);
        let place = |(lane, tile)| TilePlace { running, lane, tile, operand };
        lane.zip(running.tiles.get(operand))
            .map(place)
            .ok_or(PipelineError::NoSuchTile { operand }.into())
    }
}

/// Where a tile of `N` axes is, in its tensor and in memory.
#[derive(Clone, Copy)]
struct TilePlace<'a, const N: usize> {
    running: &'a Running<'a>,
    lane: &'a Lane,
    tile: &'a TileRecord,
    operand: usize,
}

impl<const N: usize> TilePlace<'_, N> {
    #[inline(always)]
    fn position(self) -> [isize; N] {
        let Running { layer, starts, .. } = self.running;
        array::from_fn(|axis| {
            let footprint = layer.nest.footprints.get(self.operand);
            let window = footprint.and_then(|footprint| footprint.windows.get(axis));
            window.map_or(0, |it| (starts.at(it.follows) * it.step).wrapping_sub(it.before))
                as isize
        })
    }

    /// The address of the first element, and the number of them to the last.
    #[inline(always)]
    fn lend<T>(self, access: Access) -> (usize, usize) {
        let (addr, len) = (self.tile.addr, self.lane.len);
        self.lane.slots.backing.announce(access, addr, len * size_of::<T>());
        (addr, len)
    }
}

/// An input's tile. It dereferences to a slice from its first element to its last.
#[derive(Clone, Copy)]
pub struct InputTile<'a, T, const N: usize> {
    elements: &'a [T],
    place: TilePlace<'a, N>,
}

/// An output's tile. It dereferences to a slice from its first element to its last.
///
/// In its [first](Self::is_first) step the elements are unspecified, unless it is updated. By the end of its last, the
/// kernel must have written each.
pub struct OutputTile<'a, T, const N: usize> {
    elements: &'a mut [T],
    place: TilePlace<'a, N>,
}

macro_rules! tiles {
    ($($name:ident),+) => {$(
        impl<T, const N: usize> $name<'_, T, N> {
            /// Its positions on each axis, halo and border included. A last tile may have fewer.
            #[inline(always)]
            pub fn extent(&self) -> [usize; N] {
                array::from_fn(|axis| self.place.tile.extent.get(axis).copied().unwrap_or(0))
            }

            /// The elements between two neighbours on each axis. The last is 1, and none changes from
            /// tile to tile.
            #[inline(always)]
            pub fn pitch(&self) -> [usize; N] {
                array::from_fn(|axis| self.place.tile.pitch.get(axis).copied().unwrap_or(0))
            }

            /// Where its first element is in the tensor. That is negative in a border. On an indexed axis,
            /// it is the place in the table.
            #[inline(always)]
            pub fn position(&self) -> [isize; N] {
                self.place.position()
            }
        }

        impl<T, const N: usize> Deref for $name<'_, T, N> {
            type Target = [T];

            #[inline(always)]
            fn deref(&self) -> &[T] {
                self.elements
            }
        }

        impl<T, const N: usize> fmt::Debug for $name<'_, T, N> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut fields = f.debug_struct(stringify!($name));
                fields.field("position", &self.position()).field("extent", &self.extent()).finish()
            }
        }
    )+};
}

tiles!(InputTile, OutputTile);

impl<T, const N: usize> OutputTile<'_, T, N> {
    /// Whether this step is the first to have the tile. If not, it holds what the last step left.
    #[inline(always)]
    pub fn is_first(&self) -> bool {
        self.place.tile.is_first != 0
    }

    /// Whether this step is the last to have the tile, which ends its reduction.
    #[inline(always)]
    pub fn is_last(&self) -> bool {
        self.place.tile.is_last != 0
    }
}

impl<T, const N: usize> DerefMut for OutputTile<'_, T, N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        self.elements
    }
}

impl fmt::Debug for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").field("index", &self.index()).finish_non_exhaustive()
    }
}
