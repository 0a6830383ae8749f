//! Transposes, and the layouts that are made of them: permutations, croutons and matrix tiles.

mod crouton;
mod deep_pixels;
mod lookup;
mod matrix;
mod passes;
mod shallow_pixels;
mod squares;
mod strips;
mod zip;

pub(crate) use crouton::{pack_strip, unpack_strip};
pub(crate) use lookup::permute_directly;
pub(crate) use matrix::{pair_rows, transpose_pairs};
pub(crate) use squares::transpose;

/// The bytes in a row of a crouton.
const ROW: usize = 2 * super::VECTOR;
