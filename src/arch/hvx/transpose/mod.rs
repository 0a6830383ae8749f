//! Transposes, and the layouts that are made of them: permutations, croutons and matrix tiles.

mod choice;
mod crouton;
mod deep_pixels;
mod lookup;
mod matrix;
mod passes;
mod registers;
mod shallow_pixels;
mod squares;
mod strips;
mod zip;

pub(crate) use choice::transpose;
pub(crate) use crouton::move_strip;
pub(crate) use lookup::look_up;
pub(crate) use matrix::{convert_tile_rows, move_tile_rows};

/// The bytes in a row of a crouton.
const ROW: usize = 2 * super::VECTOR;
