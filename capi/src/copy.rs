//! Copies and fills. Each fills the leading segments first, and changes no other byte.

use core::ffi::c_void;

use crate::objects::{transfer, vtcm_buffer, vtcm_pool, vtcm_span};
use crate::pointer;
use crate::status::{Result, vtcm_status};

/// # Safety
/// As for [`transfer`].
unsafe fn copy(pool: &vtcm_pool, dst: vtcm_span, src: vtcm_span, size: usize) -> Result<()> {
    // SAFETY: plain memory is as the spans say.
    unsafe {
        transfer(pool, (&dst, size), (&src, size), &mut |to, from| Ok(to.copy_from(from, size)?))
    }
    .map(drop)
}

/// Whether `size` bytes at `data` may be in a buffer, and so need the checks of a copy between two.
#[inline]
fn may_be_a_buffer(pool: &vtcm_pool, data: *const c_void, size: usize) -> bool {
    size != 0
        && !data.is_null()
        && pool.table.may_hold(&(data.addr()..data.addr().saturating_add(size)))
}

/// Copies `size` bytes into a buffer, from its byte `offset` on. They need not fill it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_write(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    offset: usize,
    data: *const c_void,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        vtcm_pool::call(pool, |pool| {
            if may_be_a_buffer(pool, data, size) {
                return copy(
                    pool,
                    vtcm_span::of_buffer(buffer, offset),
                    vtcm_span::of_memory(data, size),
                    size,
                );
            }
            Ok(pool.table.share(buffer)?.span().write_at(offset, pointer::bytes(data, size)?)?)
        })
    }
}

/// Copies `size` bytes out of a buffer, from its byte `offset` on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_read(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    offset: usize,
    data: *mut c_void,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        vtcm_pool::call(pool, |pool| {
            if may_be_a_buffer(pool, data, size) {
                return copy(
                    pool,
                    vtcm_span::of_memory(data, size),
                    vtcm_span::of_buffer(buffer, offset),
                    size,
                );
            }
            Ok(pool
                .table
                .share(buffer)?
                .span()
                .read_at(offset, pointer::array(data.cast(), size)?)?)
        })
    }
}

/// Copies `size` bytes between two buffers of any layouts and scopes, or within one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_copy(
    pool: *mut vtcm_pool,
    dst: vtcm_buffer,
    dst_offset: usize,
    src: vtcm_buffer,
    src_offset: usize,
    size: usize,
) -> vtcm_status {
    let (dst, src) = (vtcm_span::of_buffer(dst, dst_offset), vtcm_span::of_buffer(src, src_offset));
    // SAFETY: the crate's contract.
    unsafe { vtcm_pool::call(pool, |pool| copy(pool, dst, src, size)) }
}

/// Sets `size` bytes of a buffer to `byte`, from its byte `offset` on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_fill(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    offset: usize,
    byte: u8,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        vtcm_pool::call(pool, |pool| {
            let range = offset..offset.saturating_add(size);
            Ok(pool.table.share(buffer)?.span().rewrite(range)?.fill(byte)?)
        })
    }
}
