//! Copies and fills. Each fills the leading segments first, and changes no other byte.

use core::ffi::c_void;

use vtcm::internal;

use crate::objects::{Flat, Side, quick_call, transfer, transfer_short, vtcm_buffer, vtcm_pool};
use crate::status::{Result, vtcm_status};

/// # Safety
/// Plain memory is as the sides say.
#[inline(always)]
unsafe fn copy_short<const SHARED: bool>(
    pool: &vtcm_pool,
    [dst, src]: [Option<Side>; 2],
    size: usize,
) -> Option<()> {
    transfer_short::<SHARED, _>(
        &pool.table,
        [dst?, src?],
        #[inline(always)]
        |sides @ [dst, src]| {
            Flat::hold_apart(sides, [size; 2]).then_some(())?;
            // SAFETY: the bytes are there and apart. A buffer that a simulator watches has no flat
            // ones.
            Some(unsafe { internal::copy(dst.addr, src.addr, size, src.scope) })
        },
    )
}

/// # Safety
/// Plain memory is as the sides say.
#[inline(always)]
unsafe fn copy(pool: &vtcm_pool, sides: &[Side; 2]) -> Result<()> {
    // SAFETY: plain memory is as the sides say.
    unsafe { transfer(&pool.table, *sides, |to, from| Ok(to.copy_from(from, from.len())?)) }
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
    let dst = move || Side::of_buffer(buffer, offset, size);
    // SAFETY: the crate's contract.
    unsafe {
        quick_call!(copy_short(pool, [Some(dst()), Side::of_plain(data, size)], size) else move |pool| {
            copy(pool, &[dst(), Side::of_memory(data, size, 0, size)?])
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
    let src = move || Side::of_buffer(buffer, offset, size);
    // SAFETY: the crate's contract.
    unsafe {
        quick_call!(copy_short(pool, [Side::of_plain(data, size), Some(src())], size) else move |pool| {
            copy(pool, &[Side::of_memory(data, size, 0, size)?, src()])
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
    let sides =
        move || [Side::of_buffer(dst, dst_offset, size), Side::of_buffer(src, src_offset, size)];
    // SAFETY: the crate's contract.
    unsafe {
        quick_call!(copy_short(pool, sides().map(Some), size) else move |pool| {
            copy(pool, &sides())
        })
    }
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
    #[inline(always)]
    fn short<const SHARED: bool>(pool: &vtcm_pool, dst: Side, byte: u8) -> Option<()> {
        let size = dst.len();
        transfer_short::<SHARED, _>(
            &pool.table,
            [dst, Side::NONE],
            #[inline(always)]
            // SAFETY: the bytes are there, and are used only here.
            |[dst, _]| dst.holds(size).then(|| unsafe { dst.view(size) })?.fill(byte).ok(),
        )
    }
    let dst = move || Side::of_buffer(buffer, offset, size);
    // SAFETY: the crate's contract.
    unsafe {
        quick_call!(short(pool, dst(), byte) else move |pool| {
            transfer(&pool.table, [dst(), Side::NONE], |to, _| Ok(to.fill(byte)?))
        })
    }
}
