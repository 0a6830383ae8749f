//! The simulator.

mod correct_programs;
mod counts;
mod device;
mod growth;
mod kernels;
mod mistakes;
#[cfg(target_os = "linux")]
mod sanitizer;
mod timeline;
