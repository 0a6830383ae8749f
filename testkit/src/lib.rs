//! Models and generators that the tests, benchmarks, images and fuzzers share. All of it runs on
//! every target.
#![no_std]

extern crate alloc;

#[cfg(feature = "heaps")]
pub mod heaps;
pub mod operations;
pub mod packings;
mod rng;
pub mod tensor_model;

pub use rng::Rng;
