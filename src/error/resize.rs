//! Why a buffer could not be resized, cut or joined.

/// Why a buffer could not be resized, cut or joined. It is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum ResizeError {
    /// A cut before segment `at` of `segments` would leave a buffer with none.
    #[error("a cut before segment {at} of {segments} leaves an empty buffer")]
    #[non_exhaustive]
    EmptyPart { at: usize, segments: usize },

    /// The segment at `offset` in the region does not start a `granule`, so no block can start there.
    /// That takes an alignment under the granule.
    #[error("the cut at offset {offset} is inside a granule of {granule} B")]
    #[non_exhaustive]
    InsideGranule { offset: usize, granule: usize },

    /// Only a flat buffer changes its length, and this has `segments`.
    #[error("a buffer of {segments} segments is not flat: grow or shrink it instead")]
    #[non_exhaustive]
    NotFlat { segments: usize },

    /// One buffer has segments of `front` bytes, and the other of `back`.
    #[error("segments of {front} B cannot be joined to segments of {back} B")]
    #[non_exhaustive]
    SegmentsDiffer { front: usize, back: usize },

    /// One buffer is aligned to `front`, and the other to `back`.
    #[error("a buffer aligned to {front} cannot be joined to one aligned to {back}")]
    #[non_exhaustive]
    AlignmentsDiffer { front: usize, back: usize },

    /// One buffer stays within multiples of `front`, and the other of `back`. 0 is no boundary.
    #[error("a buffer with a boundary of {front} cannot be joined to one with {back}")]
    #[non_exhaustive]
    BoundariesDiffer { front: usize, back: usize },

    /// The buffers are in different pools or scopes.
    #[error("buffers of different pools or scopes cannot be joined")]
    #[non_exhaustive]
    HomesDiffer,
}
