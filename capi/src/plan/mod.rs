//! Checked plans and schedules at run time.

mod tables;

use core::cell::Cell;
use core::ffi::c_void;
use core::ptr;

pub use tables::{
    VTCM_PLACE_WORDS, VTCM_PLAN_WORDS, VTCM_USE_FILL, VTCM_USE_READ, VTCM_USE_SCRATCH,
    VTCM_USE_SPILL, VTCM_USE_STREAM_IN, VTCM_USE_STREAM_OUT, VTCM_USE_WORDS, VTCM_USE_WRITE,
    vtcm_place, vtcm_tables, vtcm_use,
};
use vtcm::Span;
use vtcm::internal::{self, Position};
use vtcm::plan::{Plan, Schedule};

use crate::objects::{Held, Object, Side, transfer, vtcm_dma, vtcm_pool, vtcm_span};
use crate::pipeline::VTCM_RUN_YIELD;
use crate::pointer::{borrow, input, output};
use crate::status::{
    Failure, Result, VTCM_ERROR_ARGUMENT, VTCM_ERROR_HANDLE, callback, invalid, vtcm_status,
};
use crate::storage::{Handle, Sealed, Storage, WORD};

/// Checked tables, and the memory that they lay out. It owns no memory, and needs no destroying.
pub struct vtcm_plan {
    /// Only compared, since the pool may be gone.
    pool: *const vtcm_pool,
    schedule: Schedule<'static>,
    vtcm: Side,
    ddr: Side,
    /// For the simulator, the step that was last asked for. Under the pool's lock.
    #[cfg_attr(target_os = "none", expect(dead_code))]
    latest: Cell<Option<usize>>,
}

const _: () = assert!(size_of::<Sealed<vtcm_plan>>() + 8 * WORD <= VTCM_PLAN_WORDS * WORD);

impl Handle for vtcm_plan {
    const KIND: usize = 0x2e47_d0b9;
}

/// Computes one step of a schedule, whose tensors `vtcm_plan_tensor` finds. `scratch` is null
/// unless the step is streamed. Anything but `VTCM_OK` ends the run, which then returns that.
pub type vtcm_operator = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        step: usize,
        scratch: *const vtcm_span,
    ) -> vtcm_status,
>;

impl vtcm_plan {
    /// # Safety
    /// As for [`Sealed::open`].
    unsafe fn open<'a>(handle: *const Self, pool: &vtcm_pool) -> Result<&'a Self> {
        // SAFETY: the same contract.
        let plan = unsafe { Sealed::open(handle) }?;
        if ptr::eq(plan.pool, pool) { Ok(plan) } else { Err(Failure::Plain(VTCM_ERROR_HANDLE)) }
    }

    /// Where `tensor` is during `step`.
    fn tensor(&self, step: usize, tensor: usize) -> Result<Side> {
        let (stays, homes, uses) =
            (self.schedule.stays(), self.schedule.homes(), self.schedule.uses());
        if uses.is_empty() {
            return place(self.vtcm, stays, tensor, step);
        }
        let from_step = uses.get(uses.partition_point(|&(at, _)| at < step)..).unwrap_or_default();
        let mut of_step = from_step.iter().take_while(|&&(at, _)| at == step);
        match of_step.find(|(_, usage)| usage.tensor() == Some(tensor)).map(|(_, it)| it.stay()) {
            Some(Some(stay)) => place(self.vtcm, stays, stay, step),
            Some(None) => place(self.ddr, homes, tensor, step),
            None => Err(internal::not_an_operand(tensor, step).into()),
        }
    }

    /// Tells the simulator, if there is one, which tensors of a plan die on the way to `step`.
    #[cfg(not(target_os = "none"))]
    fn go_to(&self, pool: &vtcm_pool, step: usize) -> Result<()> {
        if self.schedule.uses().is_empty() {
            // SAFETY: the memory is as `vtcm_plan_init` was told, and the view is used while it is
            // held.
            let (_held, vtcm) = unsafe { Held::new(&pool.table, self.vtcm) }?;
            let guard = pool.table.guard();
            let latest = &mut self.latest.replace(Some(step));
            drop(guard);
            internal::announce_expiry(&vtcm, self.schedule.stays(), latest, step);
        }
        Ok(())
    }
}

/// The bytes of place `index`, in `memory` that is laid out by `plan`.
fn place(memory: Side, plan: Plan<'_>, index: usize, step: usize) -> Result<Side> {
    let (offset, len) = internal::bytes_of(plan, index, step)?;
    memory.part(offset, len)
}

/// The first bytes of `span` that `plan` lays out, which must pass `check`.
///
/// # Safety
/// `span` is null or as it says.
unsafe fn memory(
    pool: &vtcm_pool,
    span: *const vtcm_span,
    plan: Plan<'_>,
    check: &dyn Fn(&Span) -> Result<()>,
) -> Result<Side> {
    if plan.peak() == 0 {
        return Ok(Side::NONE);
    }
    // SAFETY: the span is as it says, and no byte is touched.
    unsafe {
        let side = borrow(span)?.whole(&pool.table)?.part(0, plan.peak())?;
        transfer(&pool.table, [side, Side::NONE], |bytes, _| check(bytes)).map(|()| side)
    }
}

/// Checks that no two tensors that are alive together share a byte, and that every read of a
/// schedule finds its tensor. The tables are copied, and may then go.
///
/// The stays lie in `vtcm`, and the homes in `ddr`, which may be null if there are none. `storage`
/// holds `VTCM_PLAN_STORAGE(stay_count + home_count, use_count)` bytes at any alignment, and stays
/// in place while the plan is used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_plan_init(
    pool: *mut vtcm_pool,
    tables: *const vtcm_tables,
    vtcm: *const vtcm_span,
    ddr: *const vtcm_span,
    storage: *mut c_void,
    storage_size: usize,
    plan: *mut *mut vtcm_plan,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let (handle, tables) = (output(plan)?, input(tables)?);
            let mut storage = Storage::new(storage, storage_size)?;
            storage.require(tables.words())?;
            // An earlier plan in this storage is about to lose its tables.
            let place = Sealed::unseal(storage.one()?);
            let schedule = tables.checked(&mut storage)?;
            let (stays, homes) = (schedule.stays(), schedule.homes());
            let vtcm = memory(pool, vtcm, stays, &|bytes| pool.check_vtcm(bytes, stays.align()))
                .map_err(|failure| pool.blame("vtcm", None, failure))?;
            let is_flat = |bytes: &Span| bytes.addresses().count() == 1;
            let ddr = memory(pool, ddr, homes, &|it| {
                is_flat(it).then_some(()).ok_or(invalid("its bytes are not adjacent"))
            })
            .map_err(|failure| pool.blame("ddr", None, failure))?;
            let plan = vtcm_plan { pool, schedule, vtcm, ddr, latest: Cell::new(None) };
            Ok(_ = handle.write(Sealed::install(place, plan)))
        })
    }
}

/// # Safety
/// Plain memory is as `side` says, and `span` is null or writable.
unsafe fn expose(pool: &vtcm_pool, side: Side, span: *mut vtcm_span) -> Result<()> {
    // SAFETY: the same contract. The view is used only while it is held.
    unsafe {
        let (span, (_held, mut bytes)) = (output(span)?, Held::new(&pool.table, side)?);
        Ok(_ = span.write(vtcm_span::exposing(&mut bytes)?))
    }
}

/// Gives the `data` and `size` of a tensor during `step`, at which a plan must have it alive and a
/// schedule must use it. It is in VTCM, unless that step streams it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_plan_tensor(
    pool: *mut vtcm_pool,
    plan: *const vtcm_plan,
    step: usize,
    tensor: usize,
    span: *mut vtcm_span,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let plan = vtcm_plan::open(plan, pool)?;
            let side = plan.tensor(step, tensor)?;
            #[cfg(not(target_os = "none"))]
            plan.go_to(pool, step)?;
            expose(pool, side, span)
        })
    }
}

/// Gives the `data` and `size` of a tensor's home: to write an input or a weight before a run of a
/// schedule, or to read an output after one. A run may reuse an input's home, so write the inputs
/// before each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_plan_home(
    pool: *mut vtcm_pool,
    plan: *const vtcm_plan,
    tensor: usize,
    span: *mut vtcm_span,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let vtcm_plan { schedule, ddr, .. } = vtcm_plan::open(plan, pool)?;
            let last = schedule.uses().last().map_or(0, |&(step, _)| step);
            let home = |step| place(*ddr, schedule.homes(), tensor, step);
            let lasting = home(0).or_else(|_| home(last)).ok().filter(|home| home.len() != 0);
            let none = Failure::Value(
                VTCM_ERROR_ARGUMENT,
                "the tensor with no home before or after a run",
                tensor,
            );
            expose(pool, lasting.ok_or(none)?, span)
        })
    }
}

/// Runs a schedule: at each step its fills, `operation`, and its spills. `flags` is
/// `VTCM_RUN_YIELD` or 0. It first waits for all of the DMA object's transfers. Its own go through
/// the cache.
///
/// At a streamed step, `operation` may use `dma`, as for a pipeline with the step's scratch, which
/// may yield with `VTCM_RUN_YIELD`. At any other, fills run in the background, and of the calls on
/// `dma` only `vtcm_dma_poll` works.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_plan_run(
    dma: *mut vtcm_dma,
    plan: *const vtcm_plan,
    flags: u32,
    operation: vtcm_operator,
    context: *mut c_void,
) -> vtcm_status {
    // SAFETY: the crate's contract. Each view is used only while it is held.
    unsafe {
        Object::call(dma, |dma| {
            let (pool, plan) = (dma.pool, vtcm_plan::open(plan, dma.pool)?);
            let operation = operation.ok_or(invalid("the operator is null"))?;
            match flags {
                0 => {}
                VTCM_RUN_YIELD => pool.check_may_yield()?,
                _ => return Err(invalid("flags takes only VTCM_RUN_YIELD")),
            }
            if plan.schedule.uses().is_empty() {
                return Err(invalid("the tables have no uses, so there is no schedule to run"));
            }
            // A run starts with nothing in VTCM, so that may have been lost.
            transfer(&pool.table, [plan.vtcm, plan.ddr], |it, _| Ok(internal::revive(it)?))?;
            let mut position = Position::new(plan.schedule);
            while let Some(step) = position.next_step() {
                dma.lend(|driver| {
                    if flags == VTCM_RUN_YIELD {
                        pool.yield_unless_busy(dma.aside.get())?;
                    }
                    let (stays, mut vtcm) = Held::new(&pool.table, plan.vtcm)?;
                    let (_homes, mut ddr) = Held::new(&pool.table, plan.ddr)?;
                    position.step([&mut vtcm, &mut ddr], driver, |_, tiles| {
                        let Some(mut tiles) = tiles else {
                            return callback(operation(context, step, ptr::null()));
                        };
                        let scratch = vtcm_span::exposing(&mut tiles.view)?;
                        let operate = || operation(context, step, &scratch);
                        callback(dma.give_back(tiles.dma, stays.entry(), operate))?;
                        // The operator may have ignored a yield that failed to regain VTCM.
                        Held::new(&pool.table, plan.vtcm).map(drop)
                    })
                })?;
            }
            Ok(())
        })
    }
}
