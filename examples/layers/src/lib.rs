//! Two layers that are larger than VTCM, as tile pipelines, and a paged key-value cache.
//!
//! `cargo qemu test pipeline` and `cargo qemu test growth` run them in the simulator, on Hexagon and on
//! Cortex-M.
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod convolution;
pub mod matmul;
pub mod paged_cache;
