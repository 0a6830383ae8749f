//! Layers that are larger than VTCM, tile by tile.

mod description;
mod layer;
mod seal;
mod step;

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::ops::Range;

pub use description::{
    VTCM_MAX_AXES, VTCM_MAX_LOOPS, VTCM_MAX_OPERANDS, VTCM_OUTPUT, VTCM_PADDED, VTCM_SCRATCH,
    VTCM_UPDATE, vtcm_axis, vtcm_loop, vtcm_operand, vtcm_pipeline,
};
pub use step::{vtcm_kernel, vtcm_step, vtcm_tile};
use vtcm::ViewMut;
use vtcm::dma::Dma;
use vtcm::pipeline::{Pipeline, Progress};

use self::seal::Stop;
use crate::buffer::{alloc_flat, free_apart};
use crate::dma::{VTCM_DMA_BYPASS, VTCM_DMA_MANAGED};
use crate::objects::{
    Held, Object, Operands, PipelineRoom, Side, vtcm_buffer, vtcm_dma, vtcm_pool,
};
use crate::pointer::{input, output};
use crate::status::{
    Failure, Result, VTCM_ERROR_EXHAUSTED, VTCM_ERROR_PAUSED, callback, invalid, vtcm_status,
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
            let bytes = fitted.fit(pool, budget)?;
            if bytes > budget {
                return Err(Failure::Value(
                    VTCM_ERROR_EXHAUSTED,
                    "the size of the given tiles",
                    bytes,
                ));
            }
            size.write(bytes.max(1));
            Ok(pipeline.write(fitted))
        })
    }
}

/// Calls `kernel` for each step of a layer, while DMA fetches the next tiles and stores the last.
/// It first waits for all of the DMA object's transfers, and returns when every output has arrived.
///
/// The kernel may make any call but those on `dma`, of which only `vtcm_dma_poll` works.
///
/// If it or the engine fails, the outputs may be partly written. The tiles and `done` are then set, and
/// the next run goes on from the first output tile that is not known to have arrived. It starts at the
/// first step instead if the layer, the kernel, the pointer `context` or a byte of an operand has changed,
/// or may have: in VTCM that was left yielded, or in an output that has several shares. If you change what
/// `context` points at, set `done` to 0.
///
/// No element is updated twice. Where that could happen, the next run gives `VTCM_ERROR_LOST`: write all
/// of the operand again, set `done` to 0 in every share, and run them all.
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
            match own.flags & !(VTCM_DMA_BYPASS | VTCM_DMA_MANAGED) {
                0 => {}
                VTCM_RUN_YIELD | VTCM_RUN_PAUSE => dma.pool.check_may_yield()?,
                _ => {
                    return Err(invalid(
                        "flags takes VTCM_DMA_BYPASS or VTCM_DMA_MANAGED, and VTCM_RUN_YIELD or VTCM_RUN_PAUSE",
                    ));
                }
            }
            let result = dma.lend(|driver| run_yielding(dma, driver, &mut own, kernel));
            // Threads may share a struct that never stops early.
            if own.done != 0 {
                pipeline.write(own);
            } else if (*pipeline).done != 0 {
                (*pipeline).done = 0;
            }
            result
        })
    }
}

#[derive(Clone, Copy)]
struct Kernel {
    function: unsafe extern "C" fn(*mut c_void, *const vtcm_step) -> vtcm_status,
    context: *mut c_void,
}

/// Runs the steps that are left, and yields or pauses as the flags say. It leaves `done` and `seal` for
/// the next run.
///
/// # Safety
/// The crate's contract, and `driver` is that of `dma`.
#[inline(always)]
unsafe fn run_yielding(
    dma: &vtcm_dma,
    driver: &mut Dma<'_>,
    layer: &mut vtcm_pipeline,
    kernel: Kernel,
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
            layer.check_seal(pool, kernel)?;
            match run(dma, driver, layer, kernel, may_stop) {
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

/// Runs until the steps end, pause or fail, and updates `done`. It then uses no buffer. The outer error
/// is a refusal to start.
///
/// # Safety
/// As for [`run_yielding`].
#[inline(always)]
unsafe fn run(
    dma: &vtcm_dma,
    driver: &mut Dma<'_>,
    layer: &mut vtcm_pipeline,
    kernel: Kernel,
    may_stop: bool,
) -> Result<core::result::Result<Progress, (Failure, Stop)>> {
    // SAFETY: this run has the driver, and so the room.
    let PipelineRoom { pipeline, operands } = unsafe { &mut *dma.pipeline.as_ptr() };
    let (pool, held, mut own_scratch) = (dma.pool, operands.write(Operands::new()), 0);
    // SAFETY: the layer is as described, and the pipeline and the tiles are used only while they are held.
    let ready = unsafe { prepare(pool, driver, layer, (pipeline, held), &mut own_scratch) };
    let result = ready.and_then(|(pipeline, mut tiles, used)| {
        let (first, lease) = (pipeline.steps_left().start, pool.lease().filter(|_| may_stop));
        let pause = || lease.is_some_and(|lease| lease.flag().is_set());
        let result = pool.table.with_scratch(used, || {
            Ok(pipeline.run_until(driver, &mut tiles, pause, |step| {
                // SAFETY: the kernel takes its own context, and a step that has C's layout.
                callback(unsafe { (kernel.function)(kernel.context, step.as_ptr().cast()) })
            }))
        });
        // After an error, a run may go back to before the step that it began at.
        layer.done = (layer.done + pipeline.steps_left().start)
            .saturating_sub(first)
            .max(pipeline.is_spoiled().into());
        let stop = if pipeline.is_spoiled() { Stop::Unsealed } else { Stop::Failed };
        result.map(|ran| ran.map_err(|failure| (failure, stop)))
    });
    held.clear();
    if own_scratch != 0 {
        free_apart(pool, own_scratch)?;
    }
    result
}

const _: () = {
    let [size, tile, loops] = vtcm::internal::step_layout::<VTCM_MAX_OPERANDS>();
    assert!(size == size_of::<vtcm_step>() && tile == size_of::<vtcm_tile>());
    assert!(loops == core::mem::offset_of!(vtcm_step, first));
};

type Built = Pipeline<'static, VTCM_MAX_OPERANDS>;

/// Builds the pipeline of the steps that are left. Gives it with its scratch, and the addresses of that
/// which it uses. If it allocates the scratch, it sets `own_scratch`.
///
/// # Safety
/// The layer is as described. The results are not used once `held` is cleared.
#[inline(never)]
unsafe fn prepare<'r>(
    pool: &vtcm_pool,
    driver: &Dma<'_>,
    layer: &mut vtcm_pipeline,
    (room, held): (&'r mut MaybeUninit<Built>, &mut Operands),
    own_scratch: &mut vtcm_buffer,
) -> Result<(&'r mut Built, ViewMut<'static>, Range<usize>)> {
    let blame = |failure| pool.blame("scratch", None, failure);
    let given = (!layer.scratch.is_unset()).then(|| layer.scratch.whole(&pool.table));
    let given = given.transpose().map_err(blame)?;
    let budget = || given.map_or_else(|| pool.allocator().stats().largest_hole, |it| it.len());
    // SAFETY: the same contract.
    let pipeline = unsafe { layer.build(room, (pool, driver), held, budget) }?;
    pipeline.resume(layer.share.into(), layer.shares.max(1).into(), layer.done)?;
    let len = pipeline.vtcm_bytes();
    if given.is_none() {
        *own_scratch = alloc_flat(pool, len.max(1))?;
    }
    let scratch = given.unwrap_or(Side::of_buffer(*own_scratch, 0, len.max(1)));
    let mut hold = || {
        // SAFETY: plain memory is as its span says, and `held` keeps the bytes in place.
        let (bytes, tiles) = unsafe { Held::revived(&pool.table, scratch) }?;
        let start = pool.check_vtcm(&tiles, SCRATCH_ALIGN)?;
        held.push(bytes, true).map(|()| (start..start + len.min(tiles.len()), tiles))
    };
    hold().map(|(used, tiles)| (pipeline, tiles, used)).map_err(blame)
}
