//! The pool and its buffers.

mod allocator;
mod errors;
mod maps;
mod operations;
mod placement;
mod run;
mod shadow;
mod threads;
