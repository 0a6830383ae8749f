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

    /// The pool has `live` VTCM buffers, and `listed` were passed in. The first block of one that
    /// was not is the `len` bytes at `offset` in the pool. `len` is 0 if none is missing, and one was
    /// listed twice. [`Lease::each_unlisted`](crate::lease::Lease::each_unlisted) gives them all.
    #[error(
        "the pool has {live} live buffers, and {listed} were listed; the first missing is {len} B \
         at offset {offset}"
    )]
    #[non_exhaustive]
    Unlisted { listed: usize, live: usize, offset: usize, len: usize },

    /// The provider now offers `new_len` at `new_base`, which is less than before or not at `base`.
    #[error("VTCM was at {base:#x}, and came back moved or smaller: {new_len} B at {new_base:#x}")]
    #[non_exhaustive]
    Moved { base: usize, new_base: usize, new_len: usize },

    /// The lease was called from inside one of its own operations.
    #[error("the lease is in the middle of yielding or regaining")]
    #[non_exhaustive]
    Busy,

    /// A worker was to yield, and the host of its [`Meeting`](crate::lease::Meeting) has gone or
    /// has an error of its own.
    #[error("the host of the meeting has gone, or could not yield VTCM")]
    #[non_exhaustive]
    HostFailed,
}
