//! Why an operation was refused.

mod cast;
mod dma;
mod lease;
mod pipeline;
mod plan;
mod program;
mod resize;
mod tensor;

pub use cast::CastError;
pub use dma::DmaError;
pub use lease::LeaseError;
pub use pipeline::PipelineError;
pub use plan::PlanError;
pub use program::ProgramError;
pub use resize::ResizeError;
pub use tensor::TensorError;

/// The result of a fallible operation.
pub type Result<T, E = Error> = core::result::Result<T, E>;

// Every fallible call returns one, so a word more costs packets and code throughout.
const _: () = assert!(usize::BITS != 32 || size_of::<Error>() <= 20);

/// Why an operation was refused. A refused operation has changed nothing.
///
/// All sizes and offsets are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum Error {
    /// `segments` or `segment_len` is zero.
    #[error("a buffer needs at least one segment of one byte, not {segments} of {segment_len} B")]
    #[non_exhaustive]
    EmptyLayout { segments: usize, segment_len: usize },

    /// `segments` of `segment_len`, each aligned to `align`, take more than `isize::MAX` bytes.
    #[error("{segments} x {segment_len} B aligned to {align} overflows the address space")]
    #[non_exhaustive]
    LayoutOverflow { segments: usize, segment_len: usize, align: usize },

    /// `value` was given as an alignment, a boundary or a granule.
    #[error("an alignment, boundary or granule must be a power of two, not {value}")]
    #[non_exhaustive]
    NotPowerOfTwo { value: usize },

    /// A segment of `segment_len` crosses a multiple of `boundary` wherever it lies.
    #[error("a segment of {segment_len} B cannot lie between two {boundary} B boundaries")]
    #[non_exhaustive]
    BoundaryTooSmall { segment_len: usize, boundary: usize },

    /// The text names no [`Scope`](crate::Scope).
    #[error("the scope is none of \"global\", \"global.ddr\" and \"global.vtcm\"")]
    #[non_exhaustive]
    UnknownScope,

    /// A region of `len` holds no whole aligned `granule`, or is 2 GiB or more.
    #[error("a region must hold an aligned granule of {granule} B and be under 2 GiB, not {len} B")]
    #[non_exhaustive]
    BadRegion { len: usize, granule: usize },

    /// The request takes at least `requested`, and the pool has only `free` in all.
    #[error("out of memory: {requested} B requested, {free} B free")]
    #[non_exhaustive]
    Exhausted { requested: usize, free: usize },

    /// `free` would cover `requested`, but the holes, of at most `largest_hole`, are too small or
    /// wrongly aligned.
    #[error(
        "fragmented: {requested} B requested and {free} B free, but no holes of the right size \
         and alignment (the largest is {largest_hole} B)"
    )]
    #[non_exhaustive]
    Fragmented { requested: usize, free: usize, largest_hole: usize },

    /// Enough bytes are free, but the pool's `slots` are too few to record it.
    #[error("out of bookkeeping: the pool needs more than its {slots} slots")]
    #[non_exhaustive]
    OutOfSlots { slots: usize },

    /// The DDR heap refused `requested`.
    #[error("out of DDR: the heap refused {requested} B")]
    #[non_exhaustive]
    HeapExhausted { requested: usize },

    /// A DDR buffer was asked of a pool that was given no heap.
    #[error("the pool has no DDR heap: give it one with `with_ddr`")]
    #[non_exhaustive]
    NoHeap,

    /// The pool's self-check found the rule `broken` not to hold, `offset` into the region.
    #[error("the pool's bookkeeping is corrupt at offset {offset}: {broken}")]
    #[non_exhaustive]
    Corrupt { offset: usize, broken: &'static str },

    /// `offset + len` is more than `capacity`.
    #[error("{len} B at offset {offset} do not fit in {capacity} B")]
    #[non_exhaustive]
    OutOfBounds { offset: usize, len: usize, capacity: usize },

    /// A range has its `start` after its `end`.
    #[error("the range starts at {start}, after its end at {end}")]
    #[non_exhaustive]
    ReversedRange { start: usize, end: usize },

    /// One slice of `len` was asked for, and only the first `contiguous` are adjacent in memory.
    #[error("only the first {contiguous} B of {len} B are contiguous")]
    #[non_exhaustive]
    NotContiguous { len: usize, contiguous: usize },

    /// `rows` of `columns` elements, from element `offset` on, reach past the address space.
    #[error("{rows} x {columns} elements from element {offset} overflow the address space")]
    #[non_exhaustive]
    ShapeOverflow { rows: usize, columns: usize, offset: usize },

    /// `stride` is zero, or a row of `columns` reaches past `pitch`. All three count elements.
    #[error("rows of {columns} elements overlap with a stride of {stride} and a pitch of {pitch}")]
    #[non_exhaustive]
    ShapeOverlaps { columns: usize, stride: usize, pitch: usize },

    /// A transfer has more `elements` than the `capacity` of one of its tensors.
    #[error("the transfer has {elements} elements, and the tensor only {capacity}")]
    #[non_exhaustive]
    TooManyElements { elements: usize, capacity: usize },

    /// The rows to gather or scatter have `columns` elements, and the table's `table_columns`.
    #[error("rows of {columns} elements do not match the table's rows of {table_columns}")]
    #[non_exhaustive]
    RowsDiffer { columns: usize, table_columns: usize },

    /// A gather or scatter has more `indices` than the `rows` that they pair with.
    #[error("{indices} indices were given for only {rows} rows")]
    #[non_exhaustive]
    TooManyRows { indices: usize, rows: usize },

    /// The `index` at `position` in a list is not below the table's `rows`.
    #[error("index {index}, at position {position} in the list, is past the table's {rows} rows")]
    #[non_exhaustive]
    BadIndex { position: usize, index: u32, rows: usize },

    /// Croutons were asked for with elements of `size`.
    #[error("croutons hold elements of 1 B or 2 B, not {size} B")]
    #[non_exhaustive]
    CroutonElement { size: usize },

    /// The croutons of `pixels`, which saturates, with `channels` each take more than `isize::MAX`.
    #[error("the croutons of {pixels} pixels of {channels} channels overflow the address space")]
    #[non_exhaustive]
    CroutonOverflow { pixels: usize, channels: usize },

    /// A batch's `align` does not divide its `segment_len`.
    #[error("samples cannot be aligned to {align} in segments of {segment_len} B")]
    #[non_exhaustive]
    SampleAlignment { align: usize, segment_len: usize },

    /// A batch's `samples`, each aligned to `align`, take more than `isize::MAX` bytes.
    #[error("the sizes of {samples} samples aligned to {align} overflow the address space")]
    #[non_exhaustive]
    BatchOverflow { samples: usize, align: usize },

    /// `index` is not below a batch's `samples`.
    #[error("there is no sample {index} in a batch of {samples}")]
    #[non_exhaustive]
    NoSuchSample { index: usize, samples: usize },

    /// A mapping of weights has no bytes.
    #[error("the weights are empty: the file or region has 0 B")]
    #[non_exhaustive]
    EmptyWeights,

    /// `offset + len` is more than the `available` bytes of weights.
    #[error("{len} B at offset {offset} reach past the end of {available} B of weights")]
    #[non_exhaustive]
    PastWeights { offset: usize, len: usize, available: usize },

    /// A table has `entries` where `needed` are needed.
    #[error("the table has {entries} entries, and {needed} are needed")]
    #[non_exhaustive]
    TableTooSmall { needed: usize, entries: usize },

    /// The planned `tensor`, counted from 0, has a lifetime with no step in it.
    #[error("tensor {tensor} is never alive: its lifetime is {lower}..{upper}")]
    #[non_exhaustive]
    EmptyLifetime { tensor: usize, lower: usize, upper: usize },

    /// The planned `tensor` has an alignment or a padding of zero.
    #[error("tensor {tensor} has an alignment or padding of 0")]
    #[non_exhaustive]
    ZeroAlignment { tensor: usize },

    /// The tensors up to `tensor`, with their alignments and pins, take more than `isize::MAX`.
    #[error("the sizes and offsets up to tensor {tensor} overflow the address space")]
    #[non_exhaustive]
    PlanOverflow { tensor: usize },

    /// The pin or planned `offset` of `tensor` is not a multiple of its `align`.
    #[error("tensor {tensor} is at offset {offset}, which is not a multiple of {align}")]
    #[non_exhaustive]
    MisalignedOffset { tensor: usize, offset: usize, align: usize },

    /// A plan puts `tensor` at `offset`, and not at its `pin`.
    #[error("tensor {tensor} is pinned at offset {pin}, but planned at {offset}")]
    #[non_exhaustive]
    OffPin { tensor: usize, offset: usize, pin: usize },

    /// The pins or planned offsets of tensors `first` and `second` make them share bytes at `step`.
    #[error("tensors {first} and {second} share bytes at step {step}")]
    #[non_exhaustive]
    TensorsOverlap { first: usize, second: usize, step: usize },

    /// A plan needs as many `offsets` as `tensors`.
    #[error("there are {offsets} offsets for {tensors} tensors")]
    #[non_exhaustive]
    OffsetCount { tensors: usize, offsets: usize },

    /// `tensor` is not alive at `step`, or is not in the plan at all.
    #[error("the plan has no tensor {tensor} alive at step {step}")]
    #[non_exhaustive]
    NotAlive { tensor: usize, step: usize },

    /// `tensor` was asked for twice in one mutable borrow.
    #[error("tensor {tensor} cannot be lent twice at once")]
    #[non_exhaustive]
    LentTwice { tensor: usize },

    /// The first `needed` bytes were asked for, and those after `valid` were lost when VTCM was
    /// yielded.
    #[error("contents lost when VTCM was yielded: {needed} B needed, {valid} B rewritten since")]
    #[non_exhaustive]
    Lost { needed: usize, valid: usize },

    /// The memory is yielded to another client, and has not been regained.
    #[error("VTCM is yielded to another client")]
    #[non_exhaustive]
    Yielded,

    /// A DMA request was refused, or a wait for one failed.
    #[error(transparent)]
    Dma(#[from] DmaError),

    /// VTCM could not be acquired, yielded or regained.
    #[error(transparent)]
    Lease(#[from] LeaseError),

    /// Sharing in place or a schedule was refused.
    #[error(transparent)]
    Plan(#[from] PlanError),

    /// Bytes could not be borrowed as elements.
    #[error(transparent)]
    Cast(#[from] CastError),

    /// A pipeline was described wrongly, or does not fit.
    #[error(transparent)]
    Pipeline(#[from] PipelineError),

    /// A buffer could not be resized, cut or joined.
    #[error(transparent)]
    Resize(#[from] ResizeError),

    /// A permutation, a window or a tiling does not suit its tensors.
    #[error(transparent)]
    Tensor(#[from] TensorError),

    /// A compiled model's tables, or what was given to run them, were refused.
    #[error(transparent)]
    Program(#[from] ProgramError),
}
