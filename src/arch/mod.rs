//! The only target-specific code. Every back end exports the same names.
//!
//! Kernels take addresses as integers, whose provenance the caller has exposed.
#![expect(unsafe_code)]

pub(crate) mod cache;
mod convert;
mod crouton;
pub(crate) mod descriptor;
#[cfg(target_feature = "hvx-length128b")]
mod hvx;
mod number;
#[cfg(not(target_feature = "hvx-length128b"))]
mod portable;
pub(crate) mod regions;
mod repeats;
mod scalar;
mod stage;
pub(crate) mod user_dma;

pub(crate) use cache::CacheOp;
pub(crate) use convert::{Converter, convert_any};
pub(crate) use crouton::{CROUTON, CROUTON_ALIGN, CROUTON_CHANNELS, CROUTON_ROWS, Strip};
#[cfg(target_feature = "hvx-length128b")]
pub(crate) use hvx::{
    ReadAhead, copy, copy_each, copy_rows, fetch, fetch_first, fill_rows, prefetches_itself,
};
#[cfg(not(target_feature = "hvx-length128b"))]
pub(crate) use portable::{
    ReadAhead, copy, copy_each, copy_rows, fetch, fetch_first, fill_rows, prefetches_itself,
};
pub(crate) use repeats::{Repeat, cut, indices, rolled};
pub(crate) use scalar::{FillPattern, copy_elements};
pub(crate) use stage::{STAGE, Stage};

// The kernels of tensor transfers.
#[cfg(target_feature = "hvx-length128b")]
pub(crate) use self::hvx::{
    collect_rows, copy_indexed, copy_spaced, fetch_rows, is_worth_placing, pack_strip, pair_rows,
    permute_directly, place, repeat_rows, transpose, transpose_pairs, unpack_strip, vector_kernel,
};
#[cfg(not(target_feature = "hvx-length128b"))]
pub(crate) use self::{
    crouton::{pack_strip, unpack_strip},
    portable::{
        collect_rows, copy_spaced, fetch_rows, is_worth_placing, pair_rows, permute_directly,
        place, transpose, transpose_pairs, vector_kernel,
    },
    scalar::{copy_indexed, repeat_rows},
};

/// A multiple of every cache line of the target. A DDR buffer owns whole units of it.
pub(crate) const CACHE_ISOLATION: usize = if cfg!(target_arch = "arm") { 32 } else { 128 };

/// The bytes in an HVX vector. Blocks are cut to it on every target.
pub(crate) const VECTOR: usize = 128;
