//! Changing a buffer's size or scope. It keeps its handle and its contents.

use crate::buffer::scope_of;
use crate::objects::{Object, Stored, quick_call, vtcm_buffer, vtcm_pool};
use crate::pointer::output;
use crate::status::{Result, invalid, vtcm_status};

/// Runs `change` on a buffer that nothing is using.
#[inline(always)]
pub(crate) fn change<const SHARED: bool>(
    pool: &vtcm_pool,
    buffer: vtcm_buffer,
    change: impl FnOnce(&mut Stored) -> vtcm::Result<()>,
) -> Result<()> {
    Ok(change(pool.table.own::<SHARED>(buffer)?.buffer())?)
}

/// Adds `segments` at the end, placed and zeroed as its layout asked. In this call and the next
/// four, VTCM segments keep their addresses, and a DDR buffer may move.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_grow(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    segments: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { quick_call!(change(pool, buffer, move |it| it.grow(segments))) }
}

/// Gives back the segments after those that hold the first `size` bytes. One always stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_shrink(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(pool, |pool| change::<true>(pool, buffer, |it| it.shrink_to(size))) }
}

/// Gives back the first `segments`, as a window that slides. At least one must stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_release_front(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    segments: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { quick_call!(change(pool, buffer, move |it| it.release_front(segments))) }
}

/// Makes the segments from `index` on a new buffer, `back`. Each part must get at least one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_split(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    index: usize,
    back: *mut vtcm_buffer,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let (back, mut front) = (output(back)?, pool.table.own::<true>(buffer)?);
            let front = front.buffer();
            Ok(_ = back
                .write(pool.table.insert::<true>(front.scope(), || Ok(front.split_off(index)?))?))
        })
    }
}

/// Puts the segments of `back` after those of `buffer`, and ends the handle `back`. Both must have
/// one scope, segment size, alignment and boundary.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_join(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    back: vtcm_buffer,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let mut front = pool.table.own::<true>(buffer)?;
            if back == buffer {
                return Err(invalid("a buffer cannot be joined to itself"));
            }
            let mut result = Ok(());
            pool.table.own::<true>(back)?.consume(|back| {
                let refused = front.buffer().join(back).err()?;
                result = Err(refused.error().into());
                Some(refused.into_buffer())
            });
            result
        })
    }
}

/// Makes a flat buffer `size` bytes long. It may move, unless it shrinks in VTCM.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_resize(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(pool, |pool| change::<true>(pool, buffer, |it| it.resize(size))) }
}

/// Moves a buffer to `scope`, a `VTCM_SCOPE_` constant. The CPU copies its contents.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_move(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    scope: u32,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let scope = scope_of(scope)?;
            Ok(pool.table.own_in::<true>(buffer, Some(scope))?.buffer().move_to(scope)?)
        })
    }
}
