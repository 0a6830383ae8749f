//! The simulator.

mod correct_programs;
mod counts;
mod device;
mod growth;
mod mistakes;
