//! Copies and fills. Each fills the leading segments first, and changes no other byte.

use core::ffi::c_void;

use vtcm::tensor::{ElementType, Shape, TensorMut};

use crate::buffer::vtcm_buffer;
use crate::pointer;
use crate::pool::vtcm_pool;
use crate::span::{Bytes, transfer, vtcm_span};
use crate::status::vtcm_status;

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
            Ok(Bytes::of_buffer(pool, buffer)?
                .span_mut()?
                .write_at(offset, pointer::bytes(data, size)?)?)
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
            Ok(Bytes::of_buffer(pool, buffer)?
                .span()?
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
    unsafe {
        vtcm_pool::call(pool, |pool| {
            transfer(
                pool,
                (&dst, size),
                (&src, size),
                &mut |to, from| Ok(to.copy_from(from, size)?),
            )
            .map(drop)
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
    // SAFETY: the crate's contract.
    unsafe {
        vtcm_pool::call(pool, |pool| {
            let (mut bytes, part) =
                (Bytes::of_buffer(pool, buffer)?, Shape::vector(size).with_offset(offset));
            // Unlike a view, a tensor can rewrite part of a buffer that was lost.
            Ok(TensorMut::new(bytes.span_mut()?, ElementType::U8, part)?.fill(byte)?)
        })
    }
}
