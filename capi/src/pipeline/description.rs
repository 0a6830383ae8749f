//! What a caller says of a layer.

use crate::objects::vtcm_span;

/// The most loops in a pipeline.
pub const VTCM_MAX_LOOPS: usize = 7;
/// The most axes of an operand.
pub const VTCM_MAX_AXES: usize = 6;
/// The most operands of a pipeline.
pub const VTCM_MAX_OPERANDS: usize = 8;

/// A flag of `vtcm_operand`: the kernel writes it. The loops that it does not follow are
/// reductions, and must be the innermost.
pub const VTCM_OUTPUT: u32 = 8;
/// A flag of an input: its halo may leave the tensor, and holds `border` there.
pub const VTCM_PADDED: u32 = 16;
/// A flag of `vtcm_operand`: it has no span, and its tile is never loaded or stored. If it follows a
/// loop, it lasts as an output's does, and a pause waits for its end. If not, it is a workspace that
/// lasts for one step.
pub const VTCM_SCRATCH: u32 = 128;
/// A flag of `vtcm_operand`: as `VTCM_OUTPUT`, but each tile is loaded first, as for `x += y`. It counts
/// twice towards `VTCM_MAX_OPERANDS`.
pub const VTCM_UPDATE: u32 = 256;

/// One of a pipeline's nested loops.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_loop {
    /// The number of its indices. With 0, a run does nothing. But a last loop that is all zeros is
    /// absent, unless an axis of extent 0 follows it.
    pub extent: usize,
    /// The indices in each tile; by default all. If no loop sets this, the library chooses
    /// tiles that fit, and cost little in bytes moved, rows, descriptors and steps.
    pub tile: usize,
    /// What a tile that the library chooses is a multiple of; by default 1.
    pub multiple: usize,
    /// Zero.
    pub reserved: [usize; 1],
}

/// One dimension of an operand, counted in elements. For the indices `first` to `last` of its loop,
/// a tile covers the positions `first * step - before` to `last * step + after`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_axis {
    /// The number of its positions.
    pub extent: usize,
    /// `VTCM_LOOP(i)` if it follows loop `i`. By default, every tile has all of it.
    pub along: usize,
    /// By default 1.
    pub step: usize,
    /// The halo before each position.
    pub before: usize,
    /// The halo after each. For an output, it must be `step - 1`.
    pub after: usize,
    /// The distance between neighbours in memory; by default, that of a dense array.
    pub stride: usize,
    /// For one axis of an input, with no step or halo: its position for each index of its loop. A run
    /// refuses one that is not below `extent`, before anything moves.
    pub indices: *const u32,
    /// In a tile, each position starts on a multiple of so many bytes: a power of two up to 128. It is for
    /// rows, and not for the last axis.
    pub align: usize,
}

/// A tensor that a pipeline takes through VTCM. One that is in VTCM already is used where it is, if
/// its tiles allow.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_operand {
    /// Where its first element is. An output may not overlap another operand, except an input with the
    /// same span, element and axes.
    pub span: vtcm_span,
    /// The elements' type, such as `VTCM_I8`.
    pub element: u32,
    /// `VTCM_OUTPUT`, `VTCM_UPDATE` or `VTCM_SCRATCH`; or for an input, `VTCM_PADDED` and `VTCM_DMA_FLUSHED`.
    pub flags: u32,
    /// For `VTCM_PADDED`. It is converted as by `vtcm_convert`.
    pub border: f64,
    /// Outermost first. Leave those that it does not have as zeros.
    pub axes: [vtcm_axis; VTCM_MAX_AXES],
    /// Zero.
    pub reserved: [usize; 4],
}

/// A layer: nested loops, and operands whose axes follow them.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_pipeline {
    /// Outermost first. Leave those that it does not have as zeros.
    pub loops: [vtcm_loop; VTCM_MAX_LOOPS],
    /// The kernel gets their tiles in this order.
    pub operands: *const vtcm_operand,
    /// How many there are.
    pub operand_count: usize,
    /// Adjacent bytes of the pool's VTCM for the tiles, aligned to 8 and to each axis's `align`. Those that
    /// another run has are refused.
    /// By default, a run allocates its own, in the largest hole.
    pub scratch: vtcm_span,
    /// `VTCM_DMA_BYPASS` or `VTCM_DMA_NO_MAINTENANCE`, and `VTCM_RUN_YIELD` or `VTCM_RUN_PAUSE`.
    pub flags: u32,
    /// How many tiles of each operand are in VTCM at once: 2 to 16, by default 2.
    pub depth: u32,
    /// Which share of the steps to run, from 0. Each thread needs its own copy of this struct, with
    /// the same tiles, and its own scratch and DMA object.
    pub share: u16,
    /// How many shares there are; by default 1.
    pub shares: u16,
    /// The steps that a run had done when it paused or failed. Set it to 0 to start at the first.
    pub done: usize,
    /// For a mask: two numbers for each index of the loop `visible_along`, which are the first index of the
    /// innermost loop that it needs and the end. Tiles before and after those are skipped, and never
    /// fetched. A pass that needs none still has its first.
    pub visible: *const u32,
    /// `VTCM_LOOP(i)`, with `visible`.
    pub visible_along: usize,
    /// Zero.
    pub reserved: [usize; 1],
    /// Set with `done`, so that the next run can tell that it has the same layer.
    pub seal: usize,
}
