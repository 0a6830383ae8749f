//! Why bytes could not be borrowed as elements.

/// Why bytes could not be borrowed as elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum CastError {
    /// A slice of `len` ends inside an element of `size`.
    #[error("{len} B are not a whole number of {size} B elements")]
    #[non_exhaustive]
    PartialElement { len: usize, size: usize },

    /// A slice starts at `addr`, and its elements need `align`.
    #[error("the bytes at {addr:#x} are not aligned to {align}, as their elements must be")]
    #[non_exhaustive]
    Misaligned { addr: usize, align: usize },
}
