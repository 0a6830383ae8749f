//! The objects behind the handles. The modules of `extern` functions are built on these.

#[cfg(not(target_os = "none"))]
pub(crate) mod device;
mod dma;
mod pool;
mod side;
mod table;

pub use dma::vtcm_dma;
pub(crate) use dma::{Policy, Request};
pub(crate) use pool::Memory;
pub use pool::vtcm_pool;
pub(crate) use side::transfer;
pub use side::vtcm_span;
pub use table::vtcm_buffer;
pub(crate) use table::{Entry, Table};
