//! The step that a kernel is given, laid out as C's `vtcm_step` so that C needs no copy of it.

use core::mem::MaybeUninit;

use crate::tiling::{MAX_AXES, MAX_LOOPS};

/// One operand's tile. Entries past its axes mean nothing.
#[derive(Default)]
#[repr(C)]
pub(super) struct TileRecord {
    /// The address of its first element.
    pub(super) addr: usize,
    /// Whether the step is the first to have the tile, and whether it is the last.
    pub(super) is_first: u16,
    pub(super) is_last: u16,
    /// Its positions on each axis, and the elements between two neighbours there.
    pub(super) extent: [usize; MAX_AXES],
    pub(super) pitch: [usize; MAX_AXES],
    reserved: [usize; 2],
}

/// One tile of each loop.
#[derive(Default)]
#[repr(C)]
pub(super) struct LoopRecord {
    /// The first index of each tile, and the number of its indices.
    pub(super) first: [usize; MAX_LOOPS],
    pub(super) count: [usize; MAX_LOOPS],
    /// The steps before this one.
    pub(super) index: usize,
    reserved: [usize; 3],
}

/// A run writes the parts that it uses.
#[repr(C)]
pub(super) struct StepRecord<const N: usize> {
    pub(super) tiles: [MaybeUninit<TileRecord>; N],
    pub(super) loops: MaybeUninit<LoopRecord>,
}

impl<const N: usize> StepRecord<N> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self { tiles: [const { MaybeUninit::uninit() }; N], loops: MaybeUninit::uninit() }
    }
}

/// The sizes of a step of `N` operands and of one tile, and the offset of its loops.
pub const fn step_layout<const N: usize>() -> [usize; 3] {
    [
        size_of::<StepRecord<N>>(),
        size_of::<TileRecord>(),
        core::mem::offset_of!(StepRecord<N>, loops),
    ]
}
