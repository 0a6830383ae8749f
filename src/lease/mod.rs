//! Holding VTCM, yielding it to another client, and regaining it.
//!
//! A [`Lease`] gets VTCM from the firmware's [`Provider`], and owns the pool over it. When another
//! client wants the memory, the provider's callback only sets a [`ReleaseFlag`]. The program yields
//! at a point of its choosing, and shows that nothing is in use by passing `&mut` of every buffer.
//! A caller can [set its own aside](Lease::set_aside), so that the code below it need not name them.
//!
//! ```
//! use vtcm::Layout;
//! use vtcm::lease::Contents;
//!
//! # let device = vtcm::sim::Device::v68();
//! # let lease = device.lease();
//! let mut weights = lease.pool().alloc(Layout::flat(4096)?)?;
//! let mut scratch = lease.pool().alloc(Layout::flat(4096)?)?;
//! weights.fill(7)?;
//! # device.request_release();
//! if lease.is_wanted() {
//!     scratch.discard();
//!     lease.release((&mut weights, &mut scratch), Contents::Saved)?;
//!     lease.regain((&mut weights, &mut scratch))?;
//!     scratch.revive()?;
//! }
//! assert_eq!(weights.as_slice()?[0], 7);
//! # Ok::<(), vtcm::Error>(())
//! ```

mod aside;
mod holder;
mod holdings;
#[cfg(target_has_atomic = "ptr")]
mod meeting;
mod provider;
mod stash;

pub use aside::{Yield, set_aside};
pub use holder::{Contents, Lease};
pub(crate) use holdings::Resident;
pub use holdings::{Holdings, Roll};
#[cfg(target_has_atomic = "ptr")]
pub use meeting::{Guest, Host, Meeting};
pub use provider::{Provider, ReleaseFlag};

pub use crate::error::LeaseError;
