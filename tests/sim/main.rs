//! The simulator.

mod correct_programs;
mod device;
mod growth;
mod mistakes;
