//! The tests that run on the host, on Hexagon and on Cortex-M: `cargo qemu test`.
//!
//! Each file uses only `core` and `alloc`, ends in `tests!(...)`, and has a `mod` line here.
#![no_std]
#![cfg_attr(target_os = "none", no_main)]
#![cfg_attr(target_feature = "hvxv68", feature(asm_experimental_arch))]

extern crate alloc;
#[cfg(not(target_os = "none"))]
extern crate std;

#[macro_use]
mod harness;

mod board;
mod buffers;
mod descriptors;
mod dma;
mod dma_cache;
#[cfg(target_feature = "hvxv68")]
mod dma_model;
mod dma_order;
mod dma_random;
mod dma_transfers;
mod growth;
mod growth_cache;
mod kernels;
mod lease;
#[cfg(target_arch = "hexagon")]
mod live_pools;
mod lost;
mod model;
mod pipeline_layers;
mod pipeline_operands;
mod pipeline_random;
mod plan;
mod pool;
mod program;
#[cfg(target_arch = "hexagon")]
mod stack;
mod tensor_conversion;
mod tensors;
mod typed;
