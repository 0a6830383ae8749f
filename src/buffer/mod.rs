//! Owning handles and how a pool allocates them, borrowed views, and the copies between them.
//!
//! [`RawSpan`] does the bounds checks and geometry in safe code. A [`Span`] is a `RawSpan` whose
//! memory is known to be borrowed.

mod alloc;
#[cfg(feature = "allocator-api2")]
mod allocator;
mod copy;
mod ddr;
mod dispatch;
mod growth;
mod lost;
mod operand;
mod owned;
mod raw;
mod relocation;
mod span;
mod typed;
mod view;

pub(crate) use dispatch::{copy_chains, copy_run};
pub use growth::Unjoined;
pub use lost::Rewrite;
pub(crate) use operand::{Operand, RawOperand, Readable, Writable};
pub use owned::Buffer;
use owned::Home;
pub(crate) use raw::{Backing, Chain, Link, RawSpan};
pub use span::Span;
pub use view::{View, ViewMut};
