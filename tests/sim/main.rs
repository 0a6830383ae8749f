//! The simulator.

mod correct_programs;
mod device;
mod mistakes;
