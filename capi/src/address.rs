//! For callers that keep addresses, and not handles.

use core::ffi::c_void;

use crate::buffer::free;
use crate::objects::{Object, in_no_buffer, quick_call, vtcm_buffer, vtcm_pool};
use crate::pointer::output;
use crate::status::{Failure, Result, VTCM_ERROR_ARGUMENT, vtcm_status};

#[inline(always)]
fn locate<const SHARED: bool>(pool: &vtcm_pool, addr: usize) -> Result<(vtcm_buffer, usize)> {
    let _guard = pool.table.guard_if::<SHARED>();
    let found = pool.table.locate(addr..addr.saturating_add(1))?.ok_or(in_no_buffer(addr))?;
    Ok((found.entry.handle(), found.offset))
}

/// Gives the buffer, in either scope, that has the byte at `address`, and that byte's offset in it.
/// An address in no buffer gives `VTCM_ERROR_HANDLE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_locate(
    pool: *const vtcm_pool,
    address: *const c_void,
    buffer: *mut vtcm_buffer,
    offset: *mut usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let (buffer, offset) = (output(buffer)?, output(offset)?);
            let found = locate::<true>(pool, address.addr())?;
            buffer.write(found.0);
            Ok(_ = offset.write(found.1))
        })
    }
}

/// As `vtcm_free`, for the buffer whose first byte is at `address`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_free_address(
    pool: *mut vtcm_pool,
    address: *const c_void,
) -> vtcm_status {
    #[inline(always)]
    fn free_address<const SHARED: bool>(pool: &vtcm_pool, addr: usize) -> Result<()> {
        match locate::<SHARED>(pool, addr)? {
            (buffer, 0) => free::<SHARED>(pool, buffer),
            (_, at) => {
                Err(Failure::Value(VTCM_ERROR_ARGUMENT, "the address's offset in its buffer", at))
            }
        }
    }
    // SAFETY: the crate's contract.
    unsafe { quick_call!(free_address(pool, address.addr())) }
}

/// Gives 1 if all `size` bytes at `address` are in the pool's VTCM, allocated or not, else 0. For a
/// sub-pool, that is the VTCM of the outermost pool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_is_vtcm(
    pool: *const vtcm_pool,
    address: *const c_void,
    size: usize,
    is_vtcm: *mut u32,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let (vtcm, start) = (&pool.scratchpad, address.addr());
            Ok(_ =
                output(is_vtcm)?.write((vtcm.contains(&start) && size <= vtcm.end - start).into()))
        })
    }
}
