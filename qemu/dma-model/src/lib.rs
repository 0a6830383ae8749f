//! A model of Hexagon's user-DMA engine, which QEMU lacks. `docs/dma-model.md` describes it.
//!
//! It shares no code with the driver that it tests. [`Engine`] is safe code over a [`Memory`]. The
//! `image` feature adds the entry point that patched instructions jump to.
#![no_std]
#![cfg_attr(all(feature = "image", target_arch = "hexagon"), feature(asm_experimental_arch))]
#![deny(unsafe_code)]
#![warn(missing_docs)]

mod chain;
mod control;
mod device;
mod engine;
#[cfg(all(feature = "image", target_arch = "hexagon"))]
mod image;
mod instruction;
mod pace;
mod refusal;
mod transfer;

pub use control::{Command, Counters};
pub use device::{Core, Device, Memory};
pub use engine::Engine;
pub use instruction::{Instruction, Register};
pub use pace::MOST_POLLS;
pub use refusal::{Refusal, Rule};
