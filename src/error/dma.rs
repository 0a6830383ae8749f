//! Why a DMA request was refused, or a wait failed.

use crate::element::ElementType;

/// Why a DMA request was refused, or a wait failed. Requests already queued stay queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum DmaError {
    /// A ring was given only `descriptors`.
    #[error("a DMA ring needs at least 2 descriptors, not {descriptors}")]
    #[non_exhaustive]
    RingTooSmall { descriptors: usize },

    /// Earlier requests take up the ring of `descriptors`.
    #[error("the DMA ring of {descriptors} descriptors is full")]
    #[non_exhaustive]
    RingFull { descriptors: usize },

    /// Queue `number` was asked for, and they are numbered below `queues`.
    #[error("there is no DMA queue {number}: they are numbered below {queues}")]
    #[non_exhaustive]
    NoSuchQueue { number: usize, queues: usize },

    /// One side of the request reaches over `len`.
    #[error("a range of {len} B cannot be mapped to 32-bit bus addresses")]
    #[non_exhaustive]
    Unmappable { len: usize },

    /// The source is a tensor of `from`, and the destination one of `to`.
    #[error("DMA moves bytes, and cannot convert {from:?} to {to:?}")]
    #[non_exhaustive]
    Conversion { from: ElementType, to: ElementType },

    /// The memory is lent to another [`Dma`](crate::dma::Dma).
    #[error("the memory is lent to another DMA engine")]
    #[non_exhaustive]
    OtherEngine,

    /// The engine finished no descriptor in `polls`, and still has `descriptors`. It keeps running.
    #[error("DMA made no progress in {polls} polls, with {descriptors} descriptors in the ring")]
    #[non_exhaustive]
    Timeout { polls: u32, descriptors: usize },

    /// The engine stopped on the descriptor that copies from `src` to `dst`. The next poll, wait
    /// or copy starts that descriptor again.
    #[error("the DMA engine failed while copying from {src:#x} to {dst:#x}")]
    #[non_exhaustive]
    Fault { src: usize, dst: usize },

    /// The transfer was stopped, and its destination may be partly written.
    #[error("the DMA transfer was cancelled")]
    #[non_exhaustive]
    Cancelled,

    /// A [`Transfer`](crate::dma::Transfer) was given a side whose `len` is spread over `extent`.
    #[error("a transfer needs sides with no gaps, not {len} B spread over {extent} B")]
    #[non_exhaustive]
    StridedSide { len: usize, extent: usize },

    /// A side was given a new shape after `skipped` bytes of an earlier one were left out.
    #[error("a new shape cannot start {skipped} B into an earlier one: give it an offset")]
    #[non_exhaustive]
    ShapedTwice { skipped: usize },

    /// A stream's tile buffer has only `segments`.
    #[error("double buffering needs 2 segments, one for each tile, not {segments}")]
    #[non_exhaustive]
    TooFewTiles { segments: usize },

    /// A stream's source makes `inputs` tiles, and its destination `outputs`.
    #[error("the source makes {inputs} tiles, and the destination {outputs}")]
    #[non_exhaustive]
    TileCounts { inputs: usize, outputs: usize },

    /// A stream that has done tiles of `before` was given tiles of `now` to go on with.
    #[error("the stream began with tiles of {before} B, and now has {now} B")]
    #[non_exhaustive]
    TileResized { before: usize, now: usize },

    /// The source is transposed, repeats or overlaps: its rows of `columns` elements have this
    /// `stride` and `pitch`, in bytes.
    #[error(
        "DMA cannot transpose or repeat: rows of {columns} elements have a stride of {stride} B \
         and a pitch of {pitch} B; use `TensorMut::copy_from`"
    )]
    #[non_exhaustive]
    UnorderedSource { columns: usize, stride: usize, pitch: usize },
}
