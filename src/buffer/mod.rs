//! Owning handles, borrowed views, and the copies between them.
//!
//! [`RawSpan`] does the bounds checks and geometry in safe code. A [`Span`] is a `RawSpan` whose
//! memory is known to be borrowed, and only `span` and `copy` turn one into memory accesses.

mod copy;
mod owned;
mod raw;
mod span;
mod view;

pub(crate) use copy::copy_chains;
pub use owned::Buffer;
pub(crate) use owned::Home;
pub(crate) use raw::{Chain, RawSpan};
pub use span::Span;
pub use view::{View, ViewMut};
