//! Plans, schedules and programs as source code, for firmware.

pub mod plan;
pub mod program;
pub mod schedule;
mod syntax;
mod tables;
