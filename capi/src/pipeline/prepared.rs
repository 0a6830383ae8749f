//! A layer that is checked and described once, and run many times.

use core::cell::UnsafeCell;
use core::ffi::c_void;
use core::hint::black_box;
use core::mem::{MaybeUninit, offset_of};
use core::ptr;
use core::sync::atomic::{AtomicU32, Ordering};

use vtcm::{Span, internal};

use super::description::{
    VTCM_MAX_LOOPS, VTCM_MAX_OPERANDS, VTCM_SCRATCH, vtcm_loop, vtcm_operand, vtcm_pipeline,
};
use super::layer::{Built, Checked, paired};
use super::run::{self, SCRATCH_ALIGN};
use super::step::vtcm_kernel;
use crate::objects::{Object, Operands, vtcm_dma, vtcm_pool};
use crate::pointer::{input, output};
use crate::status::{Failure, Result, VTCM_ERROR_ARGUMENT, VTCM_ERROR_BUSY, vtcm_status};
use crate::storage::{Handle, Sealed, check_outside};

/// A layer that `vtcm_pipeline_prepare` has checked, for one run at a time. It is outside VTCM, cannot be
/// copied, and needs no destroying. Its size may change between releases.
#[repr(C)]
pub struct vtcm_prepared {
    /// Only the library reads or writes this.
    pub seal: u64,
    /// Or this.
    pub opaque: [usize; 2430],
}

struct Prepared {
    is_running: AtomicU32,
    /// Only the run that has set `is_running` touches it.
    kept: UnsafeCell<Kept>,
}

impl Handle for Prepared {
    const KIND: usize = 0x2f47_d9a1;
}

const _: () = {
    assert!(size_of::<Sealed<Prepared>>() <= size_of::<vtcm_prepared>());
    assert!(align_of::<Sealed<Prepared>>() <= align_of::<vtcm_prepared>());
};

/// What was checked. Its addresses are stale, and a run replaces all that it uses.
#[repr(C)]
struct Kept {
    /// With the extents that `pipeline` has now.
    layer: vtcm_pipeline,
    /// See [`paired`].
    pairs: u32,
    /// The first `layer.operand_count` are initialised.
    operands: [MaybeUninit<KeptOperand>; VTCM_MAX_OPERANDS],
    /// It is initialised.
    pipeline: MaybeUninit<Built>,
}

struct KeptOperand {
    described: vtcm_operand,
    /// The bytes that its axes reach over.
    reach: usize,
    /// The number of its indexed axis, or one that no axis has.
    indexed: usize,
}

const CHANGED: Failure = Failure::Text(VTCM_ERROR_ARGUMENT, "it is not as it was prepared");

/// Whether the bytes of `a` and `b` differ, from the offset `FROM` up to `END`.
///
/// # Safety
/// Those bytes are initialised, and are whole, aligned `u64`s.
#[inline(always)]
unsafe fn differ<T, const FROM: usize, const END: usize>(a: &T, b: &T) -> bool {
    // SAFETY: the same contract.
    let word = |it: &T, index| unsafe { ptr::from_ref(it).cast::<u64>().add(index).read() };
    // The optimiser would else branch on each word.
    black_box((FROM / 8..END / 8).fold(0, |bits, index| bits | (word(a, index) ^ word(b, index))))
        != 0
}

impl Kept {
    /// Gives the pipeline the memory, the tables and the extents of `layer`, and keeps its operands in
    /// `held`. Refuses any other change.
    ///
    /// # Safety
    /// The layer is as described. The result does not run once `held` is cleared.
    #[inline(never)]
    unsafe fn bind(
        &mut self,
        pool: &vtcm_pool,
        layer: &vtcm_pipeline,
        held: &mut Operands,
    ) -> Result<()> {
        const LOOPS: usize = size_of::<[vtcm_loop; VTCM_MAX_LOOPS]>();
        let old = &self.layer;
        let changes = (layer.operand_count ^ old.operand_count)
            | (layer.visible_along ^ old.visible_along)
            | ((layer.flags ^ old.flags) | (layer.depth ^ old.depth)) as usize
            | layer.reserved[0];
        // SAFETY: the same contract. The loops come first in their struct, and are all words.
        unsafe {
            let operands = layer.operands()?;
            if black_box(changes) != 0 || self.pairs != 0 && paired(operands) != self.pairs {
                return Err(pool.blame("pipeline", None, CHANGED));
            }
            if differ::<_, 0, LOOPS>(layer, &self.layer) {
                self.set_extents(pool, layer)?;
            }
            let (pipeline, pairs) = (self.pipeline.assume_init_mut(), self.pairs);
            for (index, (operand, kept)) in operands.iter().zip(&mut self.operands).enumerate() {
                let (kept, is_paired) = (kept.assume_init_mut(), pairs >> index & 1 != 0);
                kept.bind(pool, layer, (index, operand, is_paired), (pipeline, held))
                    .map_err(|failure| pool.blame("operands", Some(index), failure))?;
            }
            layer.give_mask(pipeline)
        }
    }

    #[inline(never)]
    fn set_extents(&mut self, pool: &vtcm_pool, layer: &vtcm_pipeline) -> Result<()> {
        // SAFETY: it is initialised.
        let pipeline = unsafe { self.pipeline.assume_init_mut() };
        let (mut extents, len) = ([0; VTCM_MAX_LOOPS], pipeline.tiles().len());
        // The optimiser would unroll a loop whose length it could see.
        let loops = black_box(&layer.loops[..]).iter().zip(&self.layer.loops);
        for (index, (extent, (new, old))) in extents.iter_mut().zip(loops).enumerate() {
            let unused = if index < len { 0 } else { new.extent };
            if (new.tile ^ old.tile) | (new.multiple ^ old.multiple) | new.reserved[0] | unused != 0
            {
                return Err(pool.blame("loops", Some(index), CHANGED));
            }
            *extent = new.extent;
        }
        pipeline.set_extents(extents.get(..len).unwrap_or_default())?;
        Ok(self.layer.loops = layer.loops)
    }
}

impl KeptOperand {
    /// # Safety
    /// As for [`Kept::bind`].
    #[inline(always)]
    unsafe fn bind(
        &mut self,
        pool: &vtcm_pool,
        layer: &vtcm_pipeline,
        (index, operand, is_paired): (usize, &vtcm_operand, bool),
        (pipeline, held): (&mut Built, &mut Operands),
    ) -> Result<()> {
        const FROM: usize = offset_of!(vtcm_operand, element);
        // SAFETY: the same contract. An operand has no padding after its span.
        unsafe {
            if let Some((new, old)) =
                operand.axes.get(self.indexed).zip(self.described.axes.get_mut(self.indexed))
            {
                old.indices = new.indices;
                pipeline.set_indices(index, layer.table(new.indices, old.along - 1, 1)?)?;
            }
            if differ::<_, FROM, { size_of::<vtcm_operand>() }>(operand, &self.described) {
                return Err(CHANGED);
            } else if self.reach == 0 {
                // It is scratch, or the layer has no step.
                return (operand.flags != VTCM_SCRATCH || operand.span.is_unset())
                    .then_some(())
                    .ok_or(CHANGED);
            }
            let (side, is_output) = (operand.span.side(self.reach)?, operand.is_output());
            held.hold(&pool.table, &side, [is_output, is_paired], |bytes: &Span| {
                Ok(internal::move_operand(
                    pipeline,
                    index,
                    bytes,
                    [is_output, operand.is_flushed()],
                )?)
            })
        }
    }
}

/// Checks a layer's loops, operands and flags, and keeps the work in `prepared` for `vtcm_pipeline_repeat`,
/// which checks the scratch, the share and the tables. Give each loop the most indices that it will have. If
/// no tile is set, it sets those that a run would choose.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pipeline_prepare(
    pool: *mut vtcm_pool,
    pipeline: *mut vtcm_pipeline,
    prepared: *mut vtcm_prepared,
) -> vtcm_status {
    // SAFETY: the crate's contract. A `vtcm_prepared` has the room and the alignment, and is sealed only
    // once it has been written. Its pipeline does not run until it has been given other memory.
    unsafe {
        Object::call(pool, |pool| {
            let place = prepared.cast::<Sealed<Prepared>>();
            let (mut layer, place) = (input(pipeline)?, output(place)?);
            run::may_yield(layer.flags)?;
            let (start, chooses_tiles) =
                (prepared.addr(), layer.loops.iter().all(|it| it.tile == 0));
            check_outside(
                start..start.saturating_add(size_of::<vtcm_prepared>()),
                &pool.scratchpad,
            )?;
            Sealed::install_with(place, |this| {
                let kept = UnsafeCell::raw_get(&raw const (*this).kept);
                let (held, checked) = (&mut Operands::new(), &mut Checked::new());
                let built = layer.build(&mut (*kept).pipeline, pool, held);
                held.clear();
                let built = built?;
                internal::prepare(built);
                for (operand, place) in layer.operands()?.iter().zip(&mut (*kept).operands) {
                    let reach =
                        if built.step_count() == 0 { 0 } else { operand.read(checked)?.len() };
                    let indexed = operand.axes.iter().position(|it| !it.indices.is_null());
                    let indexed = indexed.unwrap_or(usize::MAX);
                    place.write(KeptOperand { described: *operand, reach, indexed });
                }
                (&raw mut (*kept).layer).write(layer);
                (&raw mut (*kept).pairs).write(paired(layer.operands()?));
                Ok((&raw mut (*this).is_running).write(AtomicU32::new(0)))
            })?;
            // Threads may share a struct whose tiles are set.
            if chooses_tiles {
                (*pipeline).loops = layer.loops;
            }
            Ok(())
        })
    }
}

/// As `vtcm_pipeline_run`, for a layer that was prepared. It may have other spans, scratch, tables of
/// `indices` and `visible`, and another share. Its loops may be shorter, as for a cache that is not full,
/// while the axes keep their extents and each span covers them, even if a loop is empty. Any other change
/// gives `VTCM_ERROR_ARGUMENT`. A loop that is now shorter than the tiles in flight, or memory that changes
/// which operands are used in place, can need more scratch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pipeline_repeat(
    dma: *mut vtcm_dma,
    prepared: *mut vtcm_prepared,
    pipeline: *mut vtcm_pipeline,
    kernel: vtcm_kernel,
    context: *mut c_void,
) -> vtcm_status {
    // SAFETY: the crate's contract. The run has what is kept for as long as it has set `is_running`.
    unsafe {
        Object::call(dma, |dma| {
            let Prepared { is_running, kept } = Sealed::open(prepared.cast::<Prepared>())?;
            if is_running.swap(1, Ordering::Acquire) != 0 {
                return Err(Failure::Text(VTCM_ERROR_BUSY, "another run has the prepared layer"));
            }
            let result = run::call(dma, pipeline, (kernel, context), |layer, held| {
                let kept = &mut *kept.get();
                kept.bind(dma.pool, layer, held)?;
                let scratch = held.hold_flat(&dma.pool.table, &layer.scratch, SCRATCH_ALIGN);
                Ok((kept.pipeline.assume_init_mut(), scratch))
            });
            is_running.store(0, Ordering::Release);
            result
        })
    }
}
