//! Yielding VTCM to another client, and regaining it.

use vtcm::lease::{Contents, ReleaseFlag};

use crate::growth::change;
use crate::objects::{Object, vtcm_buffer, vtcm_dma, vtcm_pool};
use crate::pointer::output;
use crate::provider::vtcm_release_flag;
use crate::status::{VTCM_OK, bad, vtcm_status};

/// What a yield does with the buffers' bytes: keeps them in the DDR heap.
pub const VTCM_CONTENTS_SAVED: u32 = 0;
/// What a yield does with the buffers' bytes: they give `VTCM_ERROR_LOST` until they are rewritten
/// from the start, or revived.
pub const VTCM_CONTENTS_LOST: u32 = 1;

/// All that a release callback should do. Any thread or interrupt handler may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_request_release(flag: *mut vtcm_release_flag) {
    // SAFETY: the crate's contract, and setting reads nothing.
    unsafe { flag.cast::<ReleaseFlag>().as_ref() }.inspect(|flag| flag.set());
}

/// Gives 1 if another client is waiting for the pool's VTCM, else 0. It is always 0 for a pool with
/// no provider.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_lease_wanted(
    pool: *const vtcm_pool,
    wanted: *mut u32,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(pool, |pool| Ok(_ = output(wanted)?.write(pool.is_wanted()?.into()))) }
}

/// Waits for the transfers of `dma`, unless that is null, and yields VTCM. `contents` is a
/// `VTCM_CONTENTS_` constant.
///
/// Buffers keep their places. Until `vtcm_lease_regain`, using them or allocating VTCM gives
/// `VTCM_ERROR_YIELDED`. If any VTCM buffer is in use, this gives `VTCM_ERROR_BUSY`; so do
/// other threads' calls while it runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_lease_release(
    pool: *mut vtcm_pool,
    dma: *mut vtcm_dma,
    contents: u32,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        let drained = if dma.is_null() { VTCM_OK } else { Object::call(dma, vtcm_dma::drain) };
        if drained != VTCM_OK {
            return drained;
        }
        Object::call(pool, |pool| {
            let contents = match contents {
                VTCM_CONTENTS_SAVED => Contents::Saved,
                VTCM_CONTENTS_LOST => Contents::Lost,
                _ => return Err(bad("contents", contents)),
            };
            pool.release(contents, None)
        })
    }
}

/// Waits for VTCM, and puts back what was saved. It does nothing if VTCM is not yielded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_lease_regain(pool: *mut vtcm_pool) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(pool, |pool| pool.regain(None)) }
}

/// Calls `vtcm_lease_release` and `vtcm_lease_regain`, if another client wants VTCM. After an
/// error, call it again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_lease_yield_if_wanted(
    pool: *mut vtcm_pool,
    dma: *mut vtcm_dma,
    contents: u32,
) -> vtcm_status {
    let mut wanted = 0;
    // SAFETY: the crate's contract.
    unsafe {
        let mut status = vtcm_lease_wanted(pool, &mut wanted);
        if wanted != 0 {
            status = vtcm_lease_release(pool, dma, contents);
        }
        if status == VTCM_OK { vtcm_lease_regain(pool) } else { status }
    }
}

/// Gives up a buffer's contents, so that a yield does not save them. They count as lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_discard(pool: *mut vtcm_pool, buffer: vtcm_buffer) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(pool, |pool| Ok(pool.table.own::<true>(buffer)?.discard())) }
}

/// Makes a buffer whose contents were lost usable again, with unspecified bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_revive(pool: *mut vtcm_pool, buffer: vtcm_buffer) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(pool, |pool| change::<true>(pool, buffer, |it| it.revive())) }
}
