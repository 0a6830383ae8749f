//! Checked plans and schedules at run time.

mod run;
mod tables;

use core::cell::{Cell, UnsafeCell};
use core::ffi::c_void;
use core::ops::Range;
use core::ptr;

pub use run::{vtcm_operator, vtcm_plan_run};
pub use tables::{
    VTCM_PLACE_WORDS, VTCM_PLAN_WORDS, VTCM_USE_FILL, VTCM_USE_FILL_UPDATE,
    VTCM_USE_FILL_UPDATE_SPILL, VTCM_USE_READ, VTCM_USE_SCRATCH, VTCM_USE_SPILL,
    VTCM_USE_STREAM_IN, VTCM_USE_STREAM_OUT, VTCM_USE_STREAM_UPDATE, VTCM_USE_UPDATE,
    VTCM_USE_UPDATE_SPILL, VTCM_USE_WORDS, VTCM_USE_WRITE, vtcm_place, vtcm_tables, vtcm_use,
};
use vtcm::internal::{self, ScheduleRunner};
use vtcm::plan::{Plan, Schedule};
use vtcm::{Scope, Span};

use crate::objects::{Held, Object, Side, transfer, vtcm_pool, vtcm_span};
use crate::pointer::{borrow, input, output};
use crate::status::{
    Failure, Result, VTCM_ERROR_ARGUMENT, VTCM_ERROR_HANDLE, invalid, vtcm_status,
};
use crate::storage::{Handle, Sealed, Storage, WORD};

/// Checked tables, and the memory that they lay out. It owns no memory, and needs no destroying.
pub struct vtcm_plan {
    /// Only compared, since the pool may be gone.
    pool: *const vtcm_pool,
    schedule: Schedule<'static>,
    vtcm: Side,
    ddr: Side,
    /// For each overwritten input, a digest of what the last run left in its home. Only a run
    /// touches them.
    digests: &'static [Cell<usize>],
    /// What lasts from one run to the next. It is the running call's, and else is under the pool's lock.
    kept: UnsafeCell<Kept>,
    /// The step of the run that is under way. This and the next are under the pool's lock.
    running: Cell<Option<usize>>,
    /// For the simulator, the step that `vtcm_plan_at` was last given.
    latest: Cell<Option<usize>>,
}

struct Kept {
    runner: ScheduleRunner<'static>,
    /// If a run has failed: a digest of all that it left, if it could read that.
    left: Option<usize>,
}

const _: () = assert!(size_of::<Sealed<vtcm_plan>>() + 8 * WORD <= VTCM_PLAN_WORDS * WORD);

impl Handle for vtcm_plan {
    const KIND: usize = 0x2e47_d0b9;
}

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
        let (scope, bytes) = match self.schedule.uses() {
            [] => (Scope::Vtcm, self.schedule.stays().bytes(tensor, step)?),
            _ => self.schedule.locate(tensor, step)?,
        };
        part(if scope == Scope::Vtcm { self.vtcm } else { self.ddr }, bytes)
    }

    fn running(&self, pool: &vtcm_pool) -> Option<usize> {
        let _guard = pool.table.guard();
        self.running.get()
    }
}

fn part(memory: Side, bytes: Range<usize>) -> Result<Side> {
    memory.part(bytes.start, bytes.len())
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
            pool.check_storage(&storage)?;
            // An earlier plan in this storage is about to lose its tables.
            let place = Sealed::unseal(storage.one()?);
            let schedule = tables.checked(&mut storage)?;
            let (stays, homes) = (schedule.stays(), schedule.homes());
            let vtcm =
                memory(pool, vtcm, stays, &|bytes| pool.check_vtcm(bytes, stays.align()).map(drop))
                    .map_err(|failure| pool.blame("vtcm", None, failure))?;
            let is_flat = |bytes: &Span| bytes.addresses().count() == 1;
            let ddr = memory(pool, ddr, homes, &|it| {
                is_flat(it).then_some(()).ok_or(invalid("its bytes are not adjacent"))
            })
            .map_err(|failure| pool.blame("ddr", None, failure))?;
            let digests = storage.many(tables.home_count, |_| Cell::new(0))?;
            let kept = Kept { runner: ScheduleRunner::new(schedule), left: None }.into();
            let (running, latest) = Default::default();
            let plan = vtcm_plan { pool, schedule, vtcm, ddr, digests, kept, running, latest };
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
/// schedule must use it. It is in VTCM, unless that step streams it. While a schedule runs, any step
/// but the operator's own is refused. An output that is made in place of an input has that input's address.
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
            if let Some(running) = plan.running(pool).filter(|&running| running != step) {
                return Err(Failure::Value(VTCM_ERROR_ARGUMENT, "the step being run", running));
            }
            expose(pool, plan.tensor(step, tensor)?, span)
        })
    }
}

/// Says that a plain plan's own loop has come to `step`. The simulator then poisons the tensors that
/// have died since the last such call. On a device it changes nothing.
///
/// Under AddressSanitizer or Valgrind, the tensors that are not alive at `step` may not be touched.
/// To use the memory for something else, first end the run with a step past the last, such as
/// `SIZE_MAX`. Every tensor has died by then, so read the outputs before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_plan_at(
    pool: *mut vtcm_pool,
    plan: *const vtcm_plan,
    step: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract. The view is used only while it is held.
    unsafe {
        Object::call(pool, |pool| {
            let plan = vtcm_plan::open(plan, pool)?;
            if !plan.schedule.uses().is_empty() {
                return Err(invalid("the steps of a schedule are vtcm_plan_run's"));
            }
            let (_held, vtcm) = Held::new(&pool.table, plan.vtcm)?;
            let guard = pool.table.guard();
            let latest = &mut plan.latest.replace(Some(step));
            drop(guard);
            Ok(internal::announce_expiry(&vtcm, plan.schedule.stays(), latest, step))
        })
    }
}

/// Gives the `data` and `size` of a tensor's home: to write an input or a weight before a run of a
/// schedule, or to read an output after one. After a failed run, it makes the next start at the first step.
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
            let plan @ vtcm_plan { schedule, ddr, .. } = vtcm_plan::open(plan, pool)?;
            let last = schedule.uses().last().map_or(0, |&(step, _)| step);
            let home = |step| part(*ddr, schedule.homes().bytes(tensor, step)?);
            let lasting = home(0).or_else(|_| home(last)).ok().filter(|home| home.len() != 0);
            let none = Failure::Value(
                VTCM_ERROR_ARGUMENT,
                "the tensor with no home before or after a run",
                tensor,
            );
            let lasting = lasting.ok_or(none)?;
            // During a run, another tensor may have the bytes.
            expose(pool, plan.running(pool).map_or(Ok(lasting), home)?, span)?;
            let _guard = pool.table.guard();
            if plan.running.get().is_none() {
                let runner = &mut (*plan.kept.get()).runner;
                runner.restart();
                runner.lend_home(tensor);
            }
            Ok(())
        })
    }
}
