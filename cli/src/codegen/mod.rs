//! Plans and schedules as source code, for firmware.

pub mod plan;
pub mod schedule;
mod syntax;
mod tables;
