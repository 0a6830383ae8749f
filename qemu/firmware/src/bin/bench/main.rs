//! The Hexagon benchmarks. A group of cases is a file that ends in `cases!`, and a `mod` line here.
//!
//! The input is a filter on case names.
#![no_std]
#![no_main]
#![feature(asm_experimental_arch)]

extern crate alloc;

#[macro_use]
mod harness;
mod peers;
mod ring;

mod copy;
mod dma;
mod growth;
mod memory;
mod pipeline;
mod pool;
mod program;
mod shapes;
mod sweep;
mod tensor;

vtcm_firmware::entry!(harness::run);
