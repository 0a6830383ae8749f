//! Running a schedule.

use core::ffi::c_void;
use core::ptr;

use vtcm::internal::ScheduleRunner;
use vtcm::plan::PlanError;
use vtcm::{Error, Span};

use super::{Kept, vtcm_plan};
use crate::digest::Digest;
use crate::objects::{Held, Object, Side, Table, vtcm_dma, vtcm_span};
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

/// Runs a schedule: at each step its fills, `operation`, and its spills. `flags` is
/// `VTCM_RUN_YIELD` or 0. It first waits for all of the DMA object's transfers. Its own go through
/// the cache.
///
/// At a streamed step, `operation` may use `dma`, as for a pipeline with the step's scratch, which
/// may yield with `VTCM_RUN_YIELD`. At any other, fills run in the background, and of the calls on
/// `dma` only `vtcm_dma_poll` works.
///
/// After an error, the next run goes on with the step that failed, and does not repeat an operator that
/// had succeeded. It starts at the first step instead if a tensor that it needs is gone, if VTCM was
/// left yielded, or if the operator, the pointer `context` or a byte of the plan's memory has changed. If you
/// change what `context` points at, call `vtcm_plan_home` to start again.
///
/// If the tables reuse an input's home, a later run gives `VTCM_ERROR_LOST` until that input has
/// been written again. So it does for state that a failed run has changed. Taking a home with
/// `vtcm_plan_home`, or changing its bytes, counts as writing it.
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
            let run = Run { plan, dma, operation, context, may_yield: flags == VTCM_RUN_YIELD };
            run.take_plan()?;
            let result = run.steps(&mut *plan.kept.get());
            run.set_running(None);
            result
        })
    }
}

/// One call of `vtcm_plan_run`. The plan's memory is as `vtcm_plan_init` was told.
#[derive(Clone, Copy)]
struct Run<'a> {
    plan: &'a vtcm_plan,
    dma: &'a vtcm_dma,
    operation: unsafe extern "C" fn(*mut c_void, usize, *const vtcm_span) -> vtcm_status,
    context: *mut c_void,
    may_yield: bool,
}

impl Run<'_> {
    fn table(&self) -> &Table {
        &self.dma.pool.table
    }

    fn take_plan(&self) -> Result<()> {
        let none = invalid("the tables have no uses, so there is no schedule to run");
        let (&(first, _), _guard) =
            (self.plan.schedule.uses().first().ok_or(none)?, self.table().guard());
        if self.plan.running.get().is_some() {
            return Err(Failure::Text(VTCM_ERROR_BUSY, "the plan is being run already"));
        }
        Ok(self.plan.running.set(Some(first)))
    }

    fn set_running(&self, step: Option<usize>) {
        let _guard = self.table().guard();
        self.plan.running.set(step);
    }

    fn steps(&self, Kept { runner, left }: &mut Kept) -> Result<()> {
        if self.may_yield {
            // The last run may have failed in a yield.
            self.dma.pool.regain_unless_busy(self.dma.aside.get())?;
        }
        // SAFETY: the memory is as stated, and the view is used only while it is held.
        let (_homes, mut ddr) = unsafe { Held::new(self.table(), self.plan.ddr) }?;
        let mut is_resumed =
            !runner.is_at_start() && left.is_some() && self.digest_of_all(&ddr) == *left;
        if !is_resumed {
            self.restart(runner, &ddr);
        }
        let mut result = Ok(());
        while result.is_ok() && runner.next_step().is_some() {
            result = self.step(runner, &mut ddr);
            if let (
                true,
                Err(Failure::Library(Error::Lost { .. } | Error::Plan(PlanError::Spoiled { .. }))),
            ) = (core::mem::take(&mut is_resumed), result)
            {
                result = Ok(self.restart(runner, &ddr));
            }
        }
        for tensor in runner.overwritten() {
            self.plan.digests.get(tensor).inspect(|it| it.set(self.digest_of_home(&ddr, tensor)));
        }
        match result {
            Ok(()) => runner.restart(),
            Err(_) if runner.is_at_start() => {}
            Err(_) => *left = self.digest_of_all(&ddr),
        }
        result
    }

    /// A caller may write an input through a pointer that it has kept. So an overwritten input also
    /// counts as written again if its bytes are not those that the last run left.
    #[inline(never)]
    fn restart(&self, runner: &mut ScheduleRunner<'static>, ddr: &Span) {
        runner.restart();
        for tensor in runner.overwritten() {
            if self
                .plan
                .digests
                .get(tensor)
                .is_some_and(|it| it.get() != self.digest_of_home(ddr, tensor))
            {
                runner.lend_home(tensor);
            }
        }
    }

    #[inline(never)]
    fn step(&self, runner: &mut ScheduleRunner<'static>, ddr: &mut Span) -> Result<()> {
        let (Self { plan, dma, operation, context, .. }, table) = (*self, self.table());
        let step = runner.next_step().unwrap_or(0);
        // SAFETY: the memory is as stated, and each view is used only while it is held. The operator takes
        // its own context.
        dma.lend(|driver| unsafe {
            if self.may_yield {
                dma.pool.yield_unless_busy(dma.aside.get())?;
            }
            self.set_running(Some(step));
            // A run starts with nothing in VTCM, so that may have been lost.
            let (stays, mut vtcm) = match runner.is_at_start() {
                true => Held::revived(table, plan.vtcm),
                false => Held::new(table, plan.vtcm),
            }?;
            stays.check_apart(table, &[plan.ddr, Side::NONE])?;
            runner.step([&mut vtcm, ddr], driver, |_, tiles| {
                let Some(mut tiles) = tiles else {
                    return callback(operation(context, step, ptr::null()));
                };
                let scratch = vtcm_span::exposing(&mut tiles.view)?;
                callback(
                    dma.give_back(tiles.dma, stays.entry(), || operation(context, step, &scratch)),
                )?;
                // The operator may have ignored a yield that failed to regain VTCM.
                Held::new(table, plan.vtcm).map(drop)
            })
        })
    }

    /// A digest of all that a failed run needs to go on, unless VTCM is yielded.
    #[cold]
    fn digest_of_all(&self, ddr: &Span) -> Option<usize> {
        let (mut digest, losses) = (Digest::default(), self.plan.vtcm.losses(self.table()));
        digest.add(&[self.operation as usize, self.context.addr(), losses.into()]);
        digest.add_span(ddr);
        // SAFETY: the memory is as stated, and the view is used only while it is held.
        let (_held, vtcm) = unsafe { Held::new(self.table(), self.plan.vtcm) }.ok()?;
        digest.add_span(&vtcm);
        Some(digest.value())
    }

    /// A digest of bytes from all over the home of `tensor`, which is alive at step 0.
    #[inline(never)]
    fn digest_of_home(&self, ddr: &Span, tensor: usize) -> usize {
        let (mut digest, first) =
            (Digest::default(), ddr.addresses().next().map_or(0, |all| all.start));
        let bytes = self.plan.schedule.homes().bytes(tensor, 0).unwrap_or_default();
        // An odd distance meets every byte of an element.
        for offset in bytes.clone().step_by((bytes.len() / SAMPLES) | 1) {
            // SAFETY: the homes are adjacent bytes of `ddr`, and no transfer has them.
            digest.add(&[
                unsafe { ptr::with_exposed_provenance::<u8>(first + offset).read() }.into()
            ]);
        }
        digest.value()
    }
}
