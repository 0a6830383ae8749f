//! Why VTCM could not be acquired, yielded or regained.

/// Why VTCM could not be acquired, yielded or regained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum LeaseError {
    /// The provider failed with its own `code`.
    #[error("the provider did not give VTCM: code {code}")]
    #[non_exhaustive]
    Refused { code: i32 },

    /// The pool has `live` VTCM buffers, and only `listed` of them were passed in.
    #[error("the pool has {live} live buffers, and {listed} were listed")]
    #[non_exhaustive]
    Unlisted { listed: usize, live: usize },

    /// The provider now offers `new_len` at `new_base`, which is less than before or not at `base`.
    #[error("VTCM was at {base:#x}, and came back moved or smaller: {new_len} B at {new_base:#x}")]
    #[non_exhaustive]
    Moved { base: usize, new_base: usize, new_len: usize },

    /// The lease was called from inside one of its own operations.
    #[error("the lease is in the middle of yielding or regaining")]
    #[non_exhaustive]
    Busy,
}
