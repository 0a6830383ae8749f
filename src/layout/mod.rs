//! The geometry of segments and tensors, and the one iterator that pairs two layouts into runs.
//!
//! Addresses are plain integers here, so all of it is safe code.

mod axes;
mod cursor;
mod grid;
mod request;
mod runs;
mod seeker;
mod shape;
mod strided;
mod walk;

pub(crate) use axes::Axes;
pub(crate) use cursor::{Cursor, Flat, Side, Unpadded};
pub(crate) use grid::Grid;
pub(crate) use request::Rules;
pub use request::{Layout, Scope};
pub(crate) use runs::Runs;
pub(crate) use seeker::Seeker;
pub use shape::Shape;
pub(crate) use strided::Strided;
pub(crate) use walk::{Pieces, row_ranges};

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
    /// The extent in which the `len` bytes from this one's start end, and how many of them it has.
    /// The chain holds them, and they are not none.
    fn find(self, len: usize) -> (Self, usize);
}
