//! Layers that are larger than VTCM, tile by tile.

mod description;
mod layer;
mod prepared;
mod run;
mod seal;
mod step;

use core::ffi::c_void;

pub use description::{
    VTCM_MAX_AXES, VTCM_MAX_LOOPS, VTCM_MAX_OPERANDS, VTCM_OUTPUT, VTCM_PADDED, VTCM_SCRATCH,
    VTCM_UPDATE, vtcm_axis, vtcm_loop, vtcm_operand, vtcm_pipeline,
};
pub use prepared::{vtcm_pipeline_prepare, vtcm_pipeline_repeat, vtcm_prepared};
pub use step::{vtcm_kernel, vtcm_step, vtcm_tile};

use crate::objects::{Object, vtcm_dma, vtcm_pool};
use crate::pointer::{input, output};
use crate::status::{Failure, VTCM_ERROR_EXHAUSTED, vtcm_status};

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

/// Finds an order of the loops whose best tiles in `budget` bytes cost less, and writes each loop's place in
/// it to `places`, which has `VTCM_MAX_LOOPS` entries. Describe the layer again with loop `i` as number
/// `places[i]`. Reductions stay last, and so does a loop under a mask. Any tiles that are set do not count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pipeline_best_order(
    pool: *mut vtcm_pool,
    pipeline: *const vtcm_pipeline,
    budget: usize,
    places: *mut usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let (mut layer, places) = (input(pipeline)?, output(places.cast())?);
            let mut found: [usize; VTCM_MAX_LOOPS] = core::array::from_fn(|index| index);
            layer.order(pool, budget, &mut found)?;
            Ok(_ = places.write(found))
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
    // SAFETY: the crate's contract. The run has the driver, and so the room.
    unsafe {
        Object::call(dma, |dma| {
            run::call(dma, pipeline, (kernel, context), |layer, held| {
                Ok((layer.build(&mut (*dma.pipeline.as_ptr()).pipeline, dma.pool, held)?, 0..0))
            })
        })
    }
}

const _: () = {
    let [size, tile, loops] = vtcm::internal::step_layout::<VTCM_MAX_OPERANDS>();
    assert!(size == size_of::<vtcm_step>() && tile == size_of::<vtcm_tile>());
    assert!(loops == core::mem::offset_of!(vtcm_step, first));
};
