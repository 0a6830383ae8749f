//! The simulator.

mod device;
mod mistakes;
