//! Running a schedule.

use core::ffi::c_void;
use core::ptr;

use vtcm::Span;
use vtcm::internal::{self, Position};

use super::vtcm_plan;
use crate::digest::Digest;
use crate::objects::{Held, Object, transfer, vtcm_dma, vtcm_pool, vtcm_span};
use crate::pipeline::VTCM_RUN_YIELD;
use crate::status::{Failure, Result, VTCM_ERROR_BUSY, callback, invalid, vtcm_status};

/// The bytes of a home that tell whether it has been written.
const SAMPLES: usize = 256;

/// Computes one step of a schedule, whose tensors `vtcm_plan_tensor` finds. `scratch` is null
/// unless the step is streamed. Anything but `VTCM_OK` ends the run, which then returns that.
pub type vtcm_operator = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        step: usize,
        scratch: *const vtcm_span,
    ) -> vtcm_status,
>;

/// Runs a schedule from its first step: at each its fills, `operation`, and its spills. `flags` is
/// `VTCM_RUN_YIELD` or 0. It first waits for all of the DMA object's transfers. Its own go through
/// the cache.
///
/// At a streamed step, `operation` may use `dma`, as for a pipeline with the step's scratch, which
/// may yield with `VTCM_RUN_YIELD`. At any other, fills run in the background, and of the calls on
/// `dma` only `vtcm_dma_poll` works.
///
/// If the tables reuse an input's home, a later run gives `VTCM_ERROR_LOST` until that input has
/// been written again. So it does for state that a failed run has changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_plan_run(
    dma: *mut vtcm_dma,
    plan: *const vtcm_plan,
    flags: u32,
    operation: vtcm_operator,
    context: *mut c_void,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(dma, |dma| {
            let (pool, plan) = (dma.pool, vtcm_plan::open(plan, dma.pool)?);
            let operation = operation.ok_or(invalid("the operator is null"))?;
            match flags {
                0 => {}
                VTCM_RUN_YIELD => pool.check_may_yield()?,
                _ => return Err(invalid("flags takes only VTCM_RUN_YIELD")),
            }
            let mut position = plan.begin(pool)?;
            let operate = &|step, scratch| operation(context, step, scratch);
            let result = plan.run(dma, &mut position, flags == VTCM_RUN_YIELD, operate);
            plan.end(pool, position);
            result
        })
    }
}

impl vtcm_plan {
    /// Takes the plan for one run.
    fn begin(&self, pool: &vtcm_pool) -> Result<Position<'static>> {
        let _guard = pool.table.guard();
        let position = self.position.get();
        let none = invalid("the tables have no uses, so there is no schedule to run");
        let first = position.next_step().ok_or(none)?;
        if self.running.get().is_some() {
            return Err(Failure::Text(VTCM_ERROR_BUSY, "the plan is being run already"));
        }
        self.running.set(Some(first));
        Ok(position)
    }

    fn end(&self, pool: &vtcm_pool, mut position: Position<'static>) {
        position.restart();
        let _guard = pool.table.guard();
        self.position.set(position);
        self.running.set(None);
    }

    /// # Safety
    /// The memory is as `vtcm_plan_init` was told.
    unsafe fn run(
        &self,
        dma: &vtcm_dma,
        position: &mut Position<'static>,
        may_yield: bool,
        operate: &dyn Fn(usize, *const vtcm_span) -> vtcm_status,
    ) -> Result<()> {
        let table = &dma.pool.table;
        if may_yield {
            // The last run may have failed in a yield.
            dma.pool.regain_unless_busy(dma.aside.get())?;
        }
        // SAFETY: the memory is as stated, and each view is used only while it is held.
        unsafe {
            // A run starts with nothing in VTCM, so that may have been lost.
            transfer(table, [self.vtcm, self.ddr], |it, _| Ok(internal::revive(it)?))?;
            let (_homes, mut ddr) = Held::new(table, self.ddr)?;
            self.notice_new_inputs(position, &ddr);
            let mut result = Ok(());
            while let (Ok(()), Some(step)) = (result, position.next_step()) {
                result = dma.lend(|driver| {
                    if may_yield {
                        dma.pool.yield_unless_busy(dma.aside.get())?;
                    }
                    let guard = table.guard();
                    self.running.set(Some(step));
                    drop(guard);
                    let (stays, mut vtcm) = Held::new(table, self.vtcm)?;
                    position.step([&mut vtcm, &mut ddr], driver, |_, tiles| {
                        let Some(mut tiles) = tiles else {
                            return callback(operate(step, ptr::null()));
                        };
                        let scratch = vtcm_span::exposing(&mut tiles.view)?;
                        callback(
                            dma.give_back(tiles.dma, stays.entry(), || operate(step, &scratch)),
                        )?;
                        // The operator may have ignored a yield that failed to regain VTCM.
                        Held::new(table, self.vtcm).map(drop)
                    })
                });
            }
            for tensor in position.overwritten() {
                self.digests.get(tensor).inspect(|it| it.set(self.digest(&ddr, tensor)));
            }
            result
        }
    }

    /// A caller may write an input through a pointer that it has kept. So an overwritten input also
    /// counts as written again if its bytes are not those that the last run left.
    fn notice_new_inputs(&self, position: &mut Position<'static>, ddr: &Span) {
        let before = *position;
        for tensor in before.overwritten() {
            if self.digests.get(tensor).is_some_and(|it| it.get() != self.digest(ddr, tensor)) {
                position.lend_home(tensor);
            }
        }
    }

    /// Of bytes from all over the home of `tensor`, which is alive at step 0.
    #[inline(never)]
    fn digest(&self, ddr: &Span, tensor: usize) -> usize {
        let mut digest = Digest::new();
        if let (Some(all), Ok((offset, len))) =
            (ddr.addresses().next(), internal::bytes_of(self.schedule.homes(), tensor, 0))
        {
            // An odd distance meets every byte of an element.
            let mut at = 0;
            while at < len {
                // SAFETY: the homes are adjacent bytes of `ddr`, and no transfer has them.
                digest.add(unsafe {
                    ptr::with_exposed_provenance::<u8>(all.start + offset + at).read()
                });
                at += (len / SAMPLES) | 1;
            }
        }
        digest.value()
    }
}
