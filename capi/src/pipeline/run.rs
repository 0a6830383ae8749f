//! Runs a layer in its scratch, and yields or pauses as its flags say.

use core::ffi::c_void;
use core::ops::Range;

use vtcm::dma::Dma;
use vtcm::pipeline::Progress;
use vtcm::{Scope, ViewMut, internal};

use super::description::vtcm_pipeline;
use super::layer::Built;
use super::seal::Stop;
use super::step::{Kernel, vtcm_kernel};
use super::{VTCM_RUN_PAUSE, VTCM_RUN_YIELD};
use crate::buffer::{alloc_flat, free_apart};
use crate::dma::{VTCM_DMA_BYPASS, VTCM_DMA_NO_MAINTENANCE};
use crate::objects::{Held, LayerWords, Operands, Side, vtcm_buffer, vtcm_dma, vtcm_pool};
use crate::pointer::borrow;
use crate::status::{Failure, Result, VTCM_ERROR_PAUSED, callback, invalid};

const _: () = {
    assert!(size_of::<vtcm_pipeline>() <= size_of::<LayerWords>());
    assert!(align_of::<vtcm_pipeline>() <= align_of::<LayerWords>());
};

/// That of the largest element.
pub(super) const SCRATCH_ALIGN: usize = 8;

/// The library's pipeline for a layer, and the addresses of its scratch if those are held already.
type Ready<'r> = (&'r mut Built, Range<usize>);

/// Whether a run with these `flags` yields or pauses.
#[inline(always)]
pub(super) fn may_yield(flags: u32) -> Result<bool> {
    match flags & !(VTCM_DMA_BYPASS | VTCM_DMA_NO_MAINTENANCE) {
        0 => Ok(false),
        VTCM_RUN_YIELD | VTCM_RUN_PAUSE => Ok(true),
        _ => Err(invalid(
            "flags takes VTCM_DMA_BYPASS or VTCM_DMA_NO_MAINTENANCE, and VTCM_RUN_YIELD or VTCM_RUN_PAUSE",
        )),
    }
}

/// Runs the steps that are left of `pipeline`. At the start and after each yield, `ready` keeps its
/// operands in place.
///
/// # Safety
/// The crate's contract.
#[inline(always)]
pub(super) unsafe fn call<'r>(
    dma: &vtcm_dma,
    pipeline: *mut vtcm_pipeline,
    (kernel, context): (vtcm_kernel, *mut c_void),
    ready: impl FnMut(&mut vtcm_pipeline, &mut Operands) -> Result<Ready<'r>>,
) -> Result<()> {
    // SAFETY: the crate's contract.
    unsafe {
        let flags = borrow(pipeline)?.flags;
        let kernel = Kernel { function: kernel.ok_or(invalid("the kernel is null"))?, context };
        if may_yield(flags)? {
            dma.pool.check_may_yield()?;
        }
        dma.lend(|driver| {
            // This run has the driver, and so the room.
            let own = (*dma.pipeline.as_ptr()).layer.as_mut_ptr().cast::<vtcm_pipeline>();
            own.copy_from_nonoverlapping(pipeline, 1);
            let own = &mut *own;
            let result = run_yielding(dma, driver, own, kernel, ready);
            // Threads may share a struct that never stops early.
            if own.done != 0 {
                pipeline.copy_from_nonoverlapping(own, 1);
            } else if (*pipeline).done != 0 {
                (*pipeline).done = 0;
            }
            result
        })
    }
}

/// Runs the steps that are left, and yields or pauses as the flags say. It leaves `done` and `seal` for
/// the next run.
///
/// # Safety
/// As for [`call`], and `driver` is that of `dma`.
#[inline(always)]
unsafe fn run_yielding<'r>(
    dma: &vtcm_dma,
    driver: &mut Dma<'_>,
    layer: &mut vtcm_pipeline,
    kernel: Kernel,
    mut ready: impl FnMut(&mut vtcm_pipeline, &mut Operands) -> Result<Ready<'r>>,
) -> Result<()> {
    let (pool, mut may_stop) = (dma.pool, layer.flags & (VTCM_RUN_YIELD | VTCM_RUN_PAUSE) != 0);
    if layer.flags & VTCM_RUN_YIELD != 0 {
        // The last run may have failed in a yield.
        pool.regain_unless_busy(dma.aside.get())?;
    }
    // SAFETY: the same contract.
    unsafe {
        let seal = |layer: &mut vtcm_pipeline, stop| {
            let seal = if layer.done == 0 { Some(0) } else { layer.seal_for(stop, pool, kernel) };
            layer.seal = seal.unwrap_or(Stop::Unsealed as usize);
        };
        let mut has_yielded = false;
        loop {
            if layer.done != 0 {
                layer.check_seal(pool, kernel)?;
            }
            // This run has the driver, and so the room.
            let held = (*dma.pipeline.as_ptr()).operands.write(Operands::new());
            let ran = ready(layer, held)
                .and_then(|ready| run(pool, driver, layer, (ready, held), (&kernel, may_stop)));
            held.clear();
            match ran {
                Ok(Ok(Progress::Finished)) => return Ok(layer.done = 0),
                Ok(Ok(Progress::Paused)) => seal(layer, Stop::Paused),
                Ok(Err((failure, stop))) => return Err(failure).inspect_err(|_| seal(layer, stop)),
                Err(refusal) if has_yielded => {
                    return Err(refusal).inspect_err(|_| seal(layer, Stop::Failed));
                }
                Err(refusal) => return Err(refusal),
            }
            if layer.flags & VTCM_RUN_PAUSE != 0 {
                return Err(Failure::Plain(VTCM_ERROR_PAUSED));
            }
            let yielded = pool.yield_unless_busy(dma.aside.get());
            (may_stop, has_yielded) = (yielded.inspect_err(|_| seal(layer, Stop::Failed))?, true);
        }
    }
}

/// Runs until the steps end, pause or fail, and updates `done`. It frees any scratch that it allocates.
/// The outer error is a refusal to start.
///
/// # Safety
/// The crate's contract. `pipeline` is that of `layer`, and `held` has its operands.
#[inline(never)]
unsafe fn run(
    pool: &vtcm_pool,
    driver: &mut Dma<'_>,
    layer: &mut vtcm_pipeline,
    ((pipeline, flat), held): (Ready<'_>, &mut Operands),
    (kernel, may_stop): (&Kernel, bool),
) -> Result<core::result::Result<Progress, (Failure, Stop)>> {
    internal::resume(pipeline, layer.share.into(), layer.shares.max(1).into(), layer.done)?;
    let (len, mut own_scratch) = (internal::prepare(pipeline), 0);
    // SAFETY: the tiles are used only while they are held.
    let scratch = &mut unsafe {
        match flat.len() {
            0 => hold_scratch(pool, layer, len, held, &mut own_scratch),
            room => Ok((internal::flat(flat.start, room, Scope::Vtcm), flat.start)),
        }
    };
    let result = scratch.as_mut().map_err(|failure| *failure).and_then(|(tiles, start)| {
        let (first, lease) = (pipeline.steps_left().start, pool.lease().filter(|_| may_stop));
        let pause = || lease.is_some_and(|lease| lease.flag().is_set());
        let result = pool.table.with_scratch(*start..*start + len.min(tiles.len()), || {
            Ok(pipeline.run_until(driver, tiles, pause, |step| {
                // SAFETY: the kernel takes its own context, and a step that has C's layout.
                callback(unsafe {
                    (kernel.function)(kernel.context, internal::step_for_c(step).cast())
                })
            }))
        });
        // After an error, a run may go back to before the step that it began at.
        layer.done = (layer.done + pipeline.steps_left().start)
            .saturating_sub(first)
            .max(internal::is_spoiled(pipeline).into());
        let stop = if internal::is_spoiled(pipeline) { Stop::Unsealed } else { Stop::Failed };
        result.map(|ran| ran.map_err(|failure| (failure, stop)))
    });
    if own_scratch != 0 {
        held.clear();
        free_apart(pool, own_scratch)?;
    }
    result
}

/// The layer's scratch, for `len` bytes of tiles, and its address. If it allocates the scratch, it
/// sets `own_scratch`.
///
/// # Safety
/// The scratch is as described. The view is not used once `held` is cleared.
#[inline(never)]
unsafe fn hold_scratch(
    pool: &vtcm_pool,
    layer: &vtcm_pipeline,
    len: usize,
    held: &mut Operands,
    own_scratch: &mut vtcm_buffer,
) -> Result<(ViewMut<'static>, usize)> {
    let scratch = if layer.scratch.is_unset() {
        *own_scratch = alloc_flat(pool, len.max(1))?;
        Side::of_buffer(*own_scratch, 0, len.max(1))
    } else {
        layer.given_scratch(pool)?
    };
    let mut hold = || {
        // SAFETY: plain memory is as its span says, and `held` keeps the bytes in place.
        let (bytes, tiles) = unsafe { Held::revived(&pool.table, scratch) }?;
        let start = pool.check_vtcm(&tiles, SCRATCH_ALIGN)?;
        held.push(bytes, true).map(|()| (tiles, start))
    };
    hold().map_err(|failure| pool.blame("scratch", None, failure))
}
