//! The pool and its buffers.

mod errors;
mod maps;
mod operations;
mod placement;
mod run;
mod shadow;
mod threads;
