//! The pool: a region of memory, its bookkeeping, and the lock over it.

mod alloc;
mod arena;
mod ddr;
mod executor;
mod inspect;
mod lock;
mod operands;
mod state;

pub use arena::{Arena, Step};
pub use executor::{Executor, Traffic};
#[cfg(feature = "critical-section")]
pub use lock::CriticalSectionLock;
pub use lock::{Lock, NoLock};
pub use operands::{Operand, Operands, Tiles};
pub use state::{Pool, Slot};
