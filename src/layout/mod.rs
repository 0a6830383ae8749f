//! Segment geometry, and the one iterator that pairs two layouts into runs.
//!
//! Addresses are plain integers here, so all of it is safe code.

mod cursor;
mod elements;
mod request;
mod runs;
mod strided;

pub(crate) use cursor::{Cursor, Flat, Pieces, Side};
pub(crate) use elements::Elements;
pub use request::{Layout, Scope};
pub(crate) use runs::{Run, Runs};
pub(crate) use strided::{Pattern, Strided};

/// A link in a buffer's chain: equally spaced segments in one block of memory.
///
/// Two extents of one chain never continue each other, so what is adjacent is already merged.
pub(crate) trait Extent: Copy {
    /// The address of the first segment.
    fn start(self) -> usize;
    /// The bytes that its segments hold, padding excluded. Never zero.
    fn payload(self) -> usize;
    /// The extent that holds the next bytes of the buffer.
    fn next(self) -> Option<Self>;
}
