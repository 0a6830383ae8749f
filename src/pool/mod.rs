//! The pool: a region of memory, its bookkeeping, and the lock over it.

mod inspect;
mod lock;
mod state;

#[cfg(feature = "critical-section")]
pub use lock::CriticalSectionLock;
pub use lock::{Lock, NoLock};
pub(crate) use state::PoolParts;
pub use state::{Pool, Slot};
