//! Weights in storage that cannot be mapped.
#![expect(unsafe_code)]

use core::{ptr, slice};

use crate::buffer::Span;
use crate::error::Error;
use crate::hook::Access;
use crate::layout::Side;

/// Why [`read_into`] failed. `E` is the storage's own error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum ReadError<E> {
    /// The destination refused, and nothing was read.
    #[error(transparent)]
    Refused(#[from] Error),

    /// The storage ended after `read` of the `len` bytes asked for.
    #[error("the storage ended after {read} B of {len} B")]
    #[non_exhaustive]
    Ended { read: usize, len: usize },

    /// The storage gave `error` after `read` bytes.
    #[error("the storage failed after {read} B: {error:?}")]
    #[non_exhaustive]
    Storage { read: usize, error: E },
}

/// Reads the next `len` bytes of `storage` straight into the leading segments of `dst`.
///
/// Needs the feature `embedded-io-v0.7`.
///
/// # Errors
/// [`ReadError::Refused`] changes nothing. After the others, the bytes that were read are in place,
/// and the rest of the `len` hold whatever `storage` left there.
pub fn read_into<R: embedded_io::Read + ?Sized>(
    dst: &mut Span,
    storage: &mut R,
    len: usize,
) -> Result<(), ReadError<R::Error>> {
    // Lost bytes count as rewritten only once they have arrived.
    let raw = *dst.raw();
    raw.check_overwrite(0, len)?;
    raw.announce(Access::LendMut, 0, len);
    let mut read = 0;
    for piece in raw.start().pieces(len) {
        let start = ptr::with_exposed_provenance_mut(piece.start);
        // SAFETY: the piece is part of `dst`, which is borrowed mutably and is not yielded. Lost
        // bytes are unspecified, but initialised.
        let mut rest = unsafe { slice::from_raw_parts_mut(start, piece.len()) };
        while !rest.is_empty() {
            let arrived = match storage.read(rest) {
                Ok(0) => return Err(ReadError::Ended { read, len }),
                Ok(arrived) => arrived.min(rest.len()),
                Err(error) => return Err(ReadError::Storage { read, error }),
            };
            dst.claim(read, arrived)?;
            read += arrived;
            rest = rest.get_mut(arrived..).unwrap_or_default();
        }
    }
    Ok(())
}
