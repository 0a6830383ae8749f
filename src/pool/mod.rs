//! The pool: a region of memory, its bookkeeping, and the lock over it.

mod alloc;
#[cfg(feature = "allocator-api2")]
mod allocator;
mod arena;
mod ddr;
mod inspect;
mod lock;
mod state;

pub(crate) use arena::announce_step;
pub use arena::{Arena, LiveTensors, announce_expiry};
pub(crate) use arena::{arena_layout, locate};
#[cfg(feature = "critical-section")]
pub use lock::CriticalSectionLock;
pub use lock::{Lock, NoLock};
pub(crate) use state::PoolParts;
pub use state::{Pool, Slot};
