//! Layers that are larger than VTCM, tile by tile.

mod description;
mod step;

use core::ffi::c_void;

pub use description::{
    VTCM_MAX_AXES, VTCM_MAX_LOOPS, VTCM_MAX_OPERANDS, VTCM_OUTPUT, VTCM_PADDED, vtcm_axis,
    vtcm_loop, vtcm_operand, vtcm_pipeline,
};
pub use step::{vtcm_kernel, vtcm_step, vtcm_tile};
use vtcm::dma::Dma;
use vtcm::internal;
use vtcm::pipeline::Progress;

use self::description::Layer;
use crate::buffer::free;
use crate::dma::VTCM_DMA_BYPASS;
use crate::objects::{Held, Object, Side, transfer, vtcm_dma, vtcm_pool};
use crate::pointer::{input, output};
use crate::status::{
    BUSY, Failure, Result, VTCM_ERROR_EXHAUSTED, VTCM_ERROR_PAUSED, bad, callback, invalid,
    vtcm_status,
};

/// That of the largest element.
const SCRATCH_ALIGN: usize = 8;

/// A flag of a run: between steps, yield VTCM with `VTCM_CONTENTS_SAVED` whenever it is wanted. If
/// other code is using VTCM then, as other threads may be, the run goes on without yielding. A
/// sub-pool refuses this flag and the next.
pub const VTCM_RUN_YIELD: u32 = 32;
/// A flag of a pipeline: when VTCM is wanted, return `VTCM_ERROR_PAUSED`, with the tiles and `done`
/// set. Yield, and run it again. That is refused if its loops, operands or share have changed, or an
/// output has lost its contents. This lets several threads stop together.
pub const VTCM_RUN_PAUSE: u32 = 64;

/// Sets the tile of each loop, unless one is set already, so that all fit in `budget` bytes of
/// VTCM. Gives the `size` of scratch that they need.
///
/// Choosing is a search. Do it once for a layer that runs often, and before sharing one among
/// threads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pipeline_fit(
    pool: *mut vtcm_pool,
    pipeline: *mut vtcm_pipeline,
    budget: usize,
    size: *mut usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let (mut fitted, size) = (input(pipeline)?, output(size)?);
            let needed = |_: &_, layer: &mut Layer<'_>, _: Option<&mut Dma<'_>>| match layer
                .pipeline
                .vtcm_bytes()
            {
                bytes if bytes <= budget => Ok(bytes.max(1)),
                bytes => {
                    Err(Failure::Value(VTCM_ERROR_EXHAUSTED, "the size of the given tiles", bytes))
                }
            };
            size.write(fitted.with_layer(pool, None, || budget, needed)?);
            Ok(pipeline.write(fitted))
        })
    }
}

/// Calls `kernel` for each step of a layer, while DMA fetches the next tiles and stores the last.
/// It first waits for all of the DMA object's transfers, and returns when every output has arrived.
///
/// The kernel may make any call but those on `dma`, of which only `vtcm_dma_poll` works. If it or
/// the engine fails, the outputs may be partly written, and the next run starts at the first step.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pipeline_run(
    dma: *mut vtcm_dma,
    pipeline: *mut vtcm_pipeline,
    kernel: vtcm_kernel,
    context: *mut c_void,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(dma, |dma| {
            let (mut own, kernel) =
                (input(pipeline)?, kernel.ok_or(invalid("the kernel is null"))?);
            let kernel = Kernel { function: kernel, context };
            match own.flags & !VTCM_DMA_BYPASS {
                0 => {}
                VTCM_RUN_YIELD | VTCM_RUN_PAUSE => dma.pool.check_may_yield()?,
                _ => {
                    return Err(invalid(
                        "flags takes VTCM_DMA_BYPASS, and VTCM_RUN_YIELD or VTCM_RUN_PAUSE",
                    ));
                }
            }
            if own.shares > 1 && !own.has_tiles() {
                return Err(invalid("shares need the same tiles: call vtcm_pipeline_fit first"));
            }
            let result = dma.lend(|driver| run_yielding(dma, driver, &mut own, kernel));
            if matches!(result, Ok(Progress::Paused)) {
                pipeline.write(own);
                return Err(Failure::Plain(VTCM_ERROR_PAUSED));
            }
            if (*pipeline).done != 0 {
                (*pipeline).done = 0;
            }
            result.map(drop)
        })
    }
}

#[derive(Clone, Copy)]
struct Kernel {
    function: unsafe extern "C" fn(*mut c_void, *const vtcm_step) -> vtcm_status,
    context: *mut c_void,
}

/// # Safety
/// The crate's contract.
unsafe fn run_yielding(
    dma: &vtcm_dma,
    driver: &mut Dma<'_>,
    pipeline: &mut vtcm_pipeline,
    kernel: Kernel,
) -> Result<Progress> {
    if pipeline.flags & VTCM_RUN_YIELD != 0 {
        // The last run may have failed in a yield.
        dma.pool.regain_unless_busy(dma.aside.get())?;
    }
    loop {
        // SAFETY: the crate's contract.
        let progress = unsafe { run(dma.pool, driver, pipeline, kernel) }?;
        if progress == Progress::Finished || pipeline.flags & VTCM_RUN_PAUSE != 0 {
            return Ok(progress);
        }
        if !dma.pool.yield_unless_busy(dma.aside.get())? {
            pipeline.flags &= !VTCM_RUN_YIELD;
        }
    }
}

/// Runs the steps that are left, until they end or pause. It then uses no buffer.
///
/// # Safety
/// The crate's contract.
#[inline(never)]
unsafe fn run(
    pool: &vtcm_pool,
    driver: &mut Dma<'_>,
    pipeline: &mut vtcm_pipeline,
    kernel: Kernel,
) -> Result<Progress> {
    let vtcm_pipeline { scratch, share, shares, done, flags, .. } = *pipeline;
    let given = (!scratch.is_unset())
        .then(|| scratch.whole(&pool.table))
        .transpose()
        .map_err(|failure| pool.blame("scratch", None, failure))?;
    let budget = || given.map_or_else(|| pool.allocator().stats().largest_hole, |it| it.len());
    let lease = pool.lease().filter(|_| flags & (VTCM_RUN_YIELD | VTCM_RUN_PAUSE) != 0);
    let pause = &|| lease.is_some_and(|lease| lease.flag().is_set());
    let work = |described: &vtcm_pipeline, layer: &mut Layer<'_>, driver: Option<&mut Dma<'_>>| {
        // SAFETY: the crate's contract.
        let seal_of = |layer: &Layer<'_>, done| unsafe { described.seal(layer, done) };
        if done != 0 && seal_of(layer, done)? != described.seal {
            return Err(invalid(
                "`done` is set, but the layer or an output is not as at the pause",
            ));
        }
        let driver = driver.ok_or(BUSY)?;
        if !internal::resume_share(
            &mut layer.pipeline,
            [share, shares.max(1)].map(Into::into),
            done,
        ) {
            return Err(bad("share", share.into()));
        }
        let (first, layout) =
            (internal::steps_left(&layer.pipeline).start, layer.pipeline.layout()?);
        // SAFETY: the crate's contract.
        let progress = unsafe {
            match given {
                Some(scratch) => run_in(pool, driver, layer, scratch, (kernel, pause)),
                None => {
                    let make = || Ok(pool.allocator().alloc(layout)?);
                    let buffer = pool.table.insert::<true>(vtcm::Scope::Vtcm, make)?;
                    let scratch = Side::of_buffer(buffer, 0, layout.capacity());
                    let progress = run_in(pool, driver, layer, scratch, (kernel, pause));
                    free::<true>(pool, buffer).and(progress)
                }
            }
        }?;
        let done = done + internal::steps_left(&layer.pipeline).start - first;
        Ok((progress, done, if progress == Progress::Paused { seal_of(layer, done)? } else { 0 }))
    };
    // SAFETY: the crate's contract.
    let (progress, done, seal) = unsafe { pipeline.with_layer(pool, Some(driver), budget, work) }?;
    (pipeline.done, pipeline.seal) = (done, seal);
    Ok(progress)
}

/// # Safety
/// The crate's contract.
#[inline(never)]
unsafe fn run_in(
    pool: &vtcm_pool,
    driver: &mut Dma<'_>,
    layer: &mut Layer<'_>,
    scratch: Side,
    (kernel, pause): (Kernel, &dyn Fn() -> bool),
) -> Result<Progress> {
    // SAFETY: plain memory is as its span says, and the view is used only while it is held.
    let hold = || unsafe {
        // What it held may have been lost, and the kernel's own calls must find it valid.
        transfer(&pool.table, [scratch, Side::NONE], |it, _| {
            pool.check_vtcm(it, SCRATCH_ALIGN)?;
            Ok(internal::revive(it)?)
        })?;
        let (held, tiles) = Held::new(&pool.table, scratch)?;
        layer.check_apart(&held, true).map(|()| (held, tiles))
    };
    let (_held, mut tiles) = hold().map_err(|failure| pool.blame("scratch", None, failure))?;
    let (mut for_kernel, mut has_begun) = (vtcm_step::empty(), false);
    let used = tiles
        .addresses()
        .next()
        .map_or(0..0, |it| it.start..it.start + layer.pipeline.vtcm_bytes().min(it.len()));
    pool.table.with_scratch(used, || {
        layer.pipeline.run_until(driver, &mut tiles, pause, |step| {
            if !core::mem::replace(&mut has_begun, true) {
                for_kernel.begin(step);
            }
            for_kernel.update(step);
            // SAFETY: the kernel takes its own context.
            callback(unsafe { (kernel.function)(kernel.context, &for_kernel) })
        })
    })
}
