//! Matrices to and from the tiles of HMX.

use core::ffi::c_void;

use vtcm::tensor::MatrixTiles;

use crate::buffer::vtcm_layout;
use crate::objects::{Object, Side, transfer, vtcm_pool, vtcm_span};
use crate::pointer::{borrow, output};
use crate::status::{Result, bad, status, vtcm_status};
use crate::tensor::{Lent, vtcm_tensor};

/// A kind of matrix for HMX: activations `[M][K]` or outputs `[M][N]`. Its tiles go row after row.
pub const VTCM_MATRIX_ACTIVATIONS: u32 = 0;
/// Weights that are stored `[K][N]`. Their tiles go column after column.
pub const VTCM_MATRIX_WEIGHTS: u32 = 1;
/// Weights that are stored `[N][K]`, and give the same tiles.
pub const VTCM_MATRIX_WEIGHTS_TRANSPOSED: u32 = 2;

/// The tiles of `matrix`, and their bytes in `tiles`.
#[inline(never)]
fn tiled(kind: u32, matrix: &vtcm_tensor, tiles: &vtcm_span) -> Result<(MatrixTiles, Side)> {
    let vtcm_tensor { rows, columns, .. } = *matrix;
    let form = match kind {
        VTCM_MATRIX_ACTIVATIONS => MatrixTiles::activations(rows, columns)?,
        VTCM_MATRIX_WEIGHTS => MatrixTiles::weights(rows, columns)?,
        VTCM_MATRIX_WEIGHTS_TRANSPOSED => MatrixTiles::weights(columns, rows)?.stored_transposed(),
        _ => return Err(bad("kind", kind)),
    };
    Ok((form, tiles.side(form.layout().map_or(0, |layout| layout.capacity()))?))
}

/// Packs if `PACK`, and else unpacks.
///
/// # Safety
/// The crate's contract.
#[inline(never)]
unsafe fn convert<const PACK: bool>(
    pool: *mut vtcm_pool,
    kind: u32,
    (tiles, matrix): (*const vtcm_span, *const vtcm_tensor),
    lent: Lent,
) -> vtcm_status {
    // SAFETY: the crate's contract. The descriptions are read before anything is written.
    unsafe {
        Object::call(pool, |pool| {
            let ((form, tiles), plain) =
                (tiled(kind, borrow(matrix)?, borrow(tiles)?)?, borrow(matrix)?.bytes()?);
            let sides = if PACK { [tiles, plain] } else { [plain, tiles] };
            let (_held, lent) = lent.beside(&pool.table, &sides)?;
            transfer(&pool.table, sides, |to, from| {
                Ok(match PACK {
                    true => form.pack_with(to, &borrow(matrix)?.over(from)?, lent),
                    false => form.unpack_with(&mut borrow(matrix)?.over_mut(to)?, from, lent),
                }?)
            })
        })
    }
}

/// Gives the layout of a VTCM buffer with one aligned segment for each 32 x 32 tile of a matrix.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_matrix_layout(
    rows: usize,
    columns: usize,
    layout: *mut vtcm_layout,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    let describe = || unsafe {
        Ok(_ = output(layout)?
            .write(vtcm_layout::of(MatrixTiles::activations(rows, columns)?.layout()?)))
    };
    status(describe())
}

/// Packs a matrix of a `VTCM_MATRIX_` kind into tiles of `VTCM_F16`, with zeros past its edges. It
/// may have any type and pitch, and is converted as by `vtcm_convert`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pack_matrix(
    pool: *mut vtcm_pool,
    kind: u32,
    tiles: *const vtcm_span,
    matrix: *const vtcm_tensor,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { convert::<true>(pool, kind, (tiles, matrix), Lent::NONE) }
}

/// As `vtcm_pack_matrix`, with a workspace as for `vtcm_convert_with`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pack_matrix_with(
    pool: *mut vtcm_pool,
    kind: u32,
    tiles: *const vtcm_span,
    matrix: *const vtcm_tensor,
    workspace: *mut c_void,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { convert::<true>(pool, kind, (tiles, matrix), Lent(workspace, size)) }
}

/// Undoes `vtcm_pack_matrix`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_unpack_matrix(
    pool: *mut vtcm_pool,
    kind: u32,
    matrix: *const vtcm_tensor,
    tiles: *const vtcm_span,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { convert::<false>(pool, kind, (tiles, matrix), Lent::NONE) }
}

/// As `vtcm_unpack_matrix`, with a workspace as for `vtcm_convert_with`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_unpack_matrix_with(
    pool: *mut vtcm_pool,
    kind: u32,
    matrix: *const vtcm_tensor,
    tiles: *const vtcm_span,
    workspace: *mut c_void,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { convert::<false>(pool, kind, (tiles, matrix), Lent(workspace, size)) }
}
