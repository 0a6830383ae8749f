//! Two layers that are larger than VTCM, as tile pipelines, each beside a plain reference.
//!
//! `cargo qemu test pipeline` runs them in the simulator, on Hexagon and on Cortex-M.
#![no_std]
#![forbid(unsafe_code)]

pub mod convolution;
pub mod matmul;
