//! The only target-specific code. Every back end exports the same names.
//!
//! Kernels take addresses as integers, whose provenance the caller has exposed.
#![expect(unsafe_code)]

pub(crate) mod cache;
mod convert;
pub(crate) mod descriptor;
#[cfg(target_feature = "hvx-length128b")]
mod hvx;
mod number;
#[cfg(not(target_feature = "hvx-length128b"))]
mod portable;
mod scalar;
mod tile;
pub(crate) mod user_dma;

pub(crate) use cache::CacheOp;
pub(crate) use convert::Converter;
#[cfg(target_feature = "hvx-length128b")]
pub(crate) use hvx::{ReadAhead, copy, copy_each, copy_rows, fetch, fill_rows};
#[cfg(not(target_feature = "hvx-length128b"))]
pub(crate) use portable::{ReadAhead, copy, copy_each, copy_rows, fetch, fill_rows};
pub(crate) use scalar::{ALIGNED_ELEMENTS, FillPattern, copy_elements};
pub(crate) use tile::{CROUTON, CROUTON_CHANNELS, CROUTON_ROWS, CroutonTile, TILE_DEPTH};

// The kernels of tensor transfers.
#[cfg(target_feature = "hvx-length128b")]
pub(crate) use self::hvx::{
    convert_vectors, copy_indexed, fetch_rows, pack_tile, repeat, unpack_tile,
};
#[cfg(not(target_feature = "hvx-length128b"))]
pub(crate) use self::{
    portable::{convert_vectors, fetch_rows},
    scalar::{copy_indexed, repeat},
    tile::{pack_tile, unpack_tile},
};

/// A multiple of every cache line of the target. A DDR buffer owns whole units of it.
pub(crate) const CACHE_ISOLATION: usize = if cfg!(target_arch = "arm") { 32 } else { 128 };
