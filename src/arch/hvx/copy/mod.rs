//! Copies and fills of rows.

mod fill;
mod indexed;
mod overlap;
mod place;
mod repeat;
mod rows;
mod short_rows;
mod spaced;
mod unaligned_rows;

pub(crate) use fill::fill_rows;
pub(crate) use indexed::copy_indexed;
pub(crate) use place::Placer;
pub(crate) use repeat::repeat_rows;
pub(crate) use rows::{copy, copy_each, copy_rows};
pub(crate) use spaced::copy_spaced;
pub(crate) use unaligned_rows::collect_rows;
