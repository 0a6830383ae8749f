//! Running a compiled model.

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::ptr;

use vtcm::dma::{Cache, Dma};
use vtcm::executor::Call;
use vtcm::internal::{ProgramMemory, ProgramRunner, check_counts};
use vtcm::program::Program;
use vtcm::{Span, ViewMut};

use super::{leading, vtcm_program};
use crate::digest::Digest;
use crate::dma::{VTCM_DMA_BYPASS, cache_policy};
use crate::objects::{Held, Object, Side, Table, vtcm_dma, vtcm_pool, vtcm_span};
use crate::pipeline::VTCM_RUN_YIELD;
use crate::pointer;
use crate::status::{
    Failure, Result, VTCM_ERROR_BUSY, VTCM_ERROR_HANDLE, VTCM_ERROR_OVERLAP, VTCM_ERROR_STORAGE,
    VTCM_OK, invalid, vtcm_status,
};
use crate::storage::Sealed;

/// A flag of a program: go on with the run that failed last. You promise that its inputs and outputs, and the
/// program's VTCM and DDR, are as it left them. If the spans, the kernel or `context` differ, or what it needs is
/// gone, it starts again.
pub const VTCM_RUN_RESUME: u32 = 1024;

/// Computes one call of a compiled model. Anything but `VTCM_OK` ends the run, which then returns that.
/// `vtcm_last_error` names the operator. For one that it cannot compute, return `VTCM_ERROR_UNSUPPORTED`.
pub type vtcm_program_kernel =
    Option<unsafe extern "C" fn(context: *mut c_void, call: *const Call) -> vtcm_status>;

/// Memory that stays in place during a run.
pub(super) struct Bound {
    _held: Held,
    bytes: ViewMut<'static>,
}

/// What lasts from one run to the next.
pub(super) struct Kept {
    program: Program<'static>,
    runner: ProgramRunner,
    /// A digest of the last run's arguments.
    arguments: usize,
    /// Room for the inputs, the outputs and the DDR, of which the first `bound` are initialised.
    room: &'static mut [MaybeUninit<Bound>],
    bound: usize,
}

impl Kept {
    pub(super) fn new(program: Program<'static>, room: &'static mut [MaybeUninit<Bound>]) -> Self {
        Self { program, runner: ProgramRunner::default(), arguments: 0, room, bound: 0 }
    }
}

/// Runs one inference: it calls `kernel` for every band, with loads and stores running behind it, and returns when
/// the outputs have arrived. It first waits for all of the DMA object's transfers.
///
/// `inputs` and `outputs` have a span of adjacent bytes for each of the model's, in its order and layout. Of a longer
/// span, the leading bytes are used. The inputs are only read. `flags` takes `VTCM_DMA_BYPASS`, `VTCM_RUN_YIELD` and
/// `VTCM_RUN_RESUME`. The constants are flushed only for the first run that bypasses the cache.
///
/// The kernel may make any call but those on `dma`, of which only `vtcm_dma_poll` works. After an error, the outputs
/// may be partly written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_program_run(
    dma: *mut vtcm_dma,
    program: *const vtcm_program,
    inputs: *const vtcm_span,
    input_count: usize,
    outputs: *const vtcm_span,
    output_count: usize,
    flags: u32,
    kernel: vtcm_program_kernel,
    context: *mut c_void,
) -> vtcm_status {
    // SAFETY: the crate's contract. The call that set `is_running` has what the program keeps.
    unsafe {
        Object::call(dma, |dma| {
            let (pool, program) = (dma.pool, Sealed::open(program)?);
            let kernel = kernel.ok_or(invalid("the kernel is null"))?;
            if !ptr::eq(program.pool, pool) {
                return Err(Failure::Plain(VTCM_ERROR_HANDLE));
            } else if flags & !(VTCM_DMA_BYPASS | VTCM_RUN_YIELD | VTCM_RUN_RESUME) != 0 {
                return Err(invalid(
                    "flags takes VTCM_DMA_BYPASS, VTCM_RUN_YIELD and VTCM_RUN_RESUME",
                ));
            } else if flags & VTCM_RUN_YIELD != 0 {
                pool.check_may_yield()?;
            }
            let set_running = |is_running| {
                let _guard = pool.table.guard();
                program.is_running.replace(is_running)
            };
            if set_running(true) {
                return Err(Failure::Text(VTCM_ERROR_BUSY, "the program is being run already"));
            }
            let (run, kept) =
                (Run { program, dma, flags, kernel, context }, &mut *program.kept.get());
            let result = dma.lend(|driver| {
                run.bind(kept, [(inputs, input_count), (outputs, output_count)])
                    .and_then(|()| run.bands(kept, driver))
            });
            kept.room
                .iter_mut()
                .take(core::mem::take(&mut kept.bound))
                .for_each(|it| it.assume_init_drop());
            set_running(false);
            result
        })
    }
}

/// One call of `vtcm_program_run`.
struct Run<'a> {
    program: &'a vtcm_program,
    dma: &'a vtcm_dma,
    flags: u32,
    kernel: unsafe extern "C" fn(*mut c_void, *const Call) -> vtcm_status,
    context: *mut c_void,
}

pub(super) fn overlap([a, b]: [usize; 2], [c, d]: [usize; 2]) -> bool {
    a.max(c) < b.min(d)
}

fn addresses(bytes: &Span) -> [usize; 2] {
    bytes.addresses().next().map_or([0; 2], |first| [first.start, first.end])
}

impl Run<'_> {
    /// Keeps the inputs, the outputs and the DDR in place, and decides whether to go on with the last run.
    ///
    /// # Safety
    /// The two tables have so many spans, and plain memory is as they say.
    #[inline(never)]
    unsafe fn bind(
        &self,
        kept: &mut Kept,
        [inputs, outputs]: [(*const vtcm_span, usize); 2],
    ) -> Result<()> {
        let pool = self.dma.pool;
        pool.begin_run();
        check_counts(&kept.program, [inputs.1, outputs.1])?;
        if self.flags & VTCM_RUN_YIELD != 0 {
            // The last run may have failed in a yield.
            pool.regain_unless_busy(self.dma.aside.get())?;
        }
        let mut digest = Digest::default();
        digest.add(&[
            self.kernel as usize,
            self.context.addr(),
            self.program.vtcm.losses(&pool.table).into(),
        ]);
        for (name, (spans, count), tensors) in [
            ("inputs", inputs, kept.program.inputs()),
            ("outputs", outputs, kept.program.outputs()),
        ] {
            // SAFETY: the same contract.
            let spans =
                unsafe { pointer::table(spans, count) }.map_err(|it| pool.blame(name, None, it))?;
            for (index, (span, tensor)) in spans.iter().zip(tensors).enumerate() {
                // SAFETY: the same contract.
                let bound = leading(pool, span, tensor.bytes())
                    .and_then(|side| unsafe { self.hold(kept, side) });
                digest.add(&bound.map_err(|failure| pool.blame(name, Some(index), failure))?);
            }
        }
        // SAFETY: the DDR is as `vtcm_program_init` was told.
        unsafe { self.hold(kept, self.program.ddr) }
            .map_err(|failure| pool.blame("ddr", None, failure))?;
        if core::mem::replace(&mut kept.arguments, digest.value()) != digest.value()
            || self.flags & VTCM_RUN_RESUME == 0
        {
            kept.runner.restart();
        }
        Ok(())
    }

    /// Binds the next memory, and gives its addresses. All after the inputs is written.
    ///
    /// # Safety
    /// Plain memory is as `side` says.
    #[inline(never)]
    unsafe fn hold(&self, kept: &mut Kept, side: Side) -> Result<[usize; 2]> {
        let (table, is_written) = (&self.dma.pool.table, kept.bound >= kept.program.inputs().len());
        // SAFETY: the same contract, and the view is dropped with what holds it.
        let (held, bytes) = unsafe {
            if is_written { hold_to_write(table, side, kept) } else { Held::new(table, side) }
        }?;
        let range = addresses(&bytes);
        if is_written {
            self.check_apart(kept, range)?;
        }
        kept.room
            .get_mut(kept.bound)
            .ok_or(Failure::Plain(VTCM_ERROR_STORAGE))?
            .write(Bound { _held: held, bytes });
        kept.bound += 1;
        Ok(range)
    }

    /// Refuses to write the addresses in `range` if other memory of the run has one.
    #[inline(never)]
    fn check_apart(&self, kept: &Kept, range: [usize; 2]) -> Result<()> {
        let bound =
            (0..kept.bound).filter_map(|index| bound(kept.room, kept.bound, index)).map(addresses);
        match bound.chain(self.program.protected).any(|other| overlap(range, other)) {
            true => Err(Failure::Plain(VTCM_ERROR_OVERLAP)),
            false => Ok(()),
        }
    }

    /// # Safety
    /// The view is not used once the other result is dropped.
    #[inline(never)]
    unsafe fn hold_vtcm(
        &self,
        kept: &mut Kept,
        pool: &vtcm_pool,
    ) -> Result<(Held, ViewMut<'static>)> {
        // SAFETY: the same contract, and the VTCM is as `vtcm_program_init` was told.
        let held = unsafe { hold_to_write(&pool.table, self.program.vtcm, kept) }?;
        self.check_apart(kept, addresses(&held.1))
            .map_err(|failure| pool.blame("vtcm", None, failure))?;
        Ok(held)
    }

    /// # Safety
    /// [`bind`](Self::bind) has succeeded, and `driver` is that of the DMA object.
    #[inline(always)]
    unsafe fn bands(&self, kept: &mut Kept, driver: &mut Dma<'_>) -> Result<()> {
        let (pool, cache): (_, Cache) = (self.dma.pool, cache_policy(self.flags));
        let mut lease = pool.lease().filter(|_| self.flags & VTCM_RUN_YIELD != 0);
        loop {
            // SAFETY: all the memory is held, and what is written is apart from the rest. The kernel takes its own
            // context.
            let has_ended = unsafe {
                let (_held, vtcm) = self.hold_vtcm(kept, pool)?;
                let Kept { program, runner, room, bound: count, .. } = kept;
                let ends = &|index| bound(room, *count, index);
                let ddr = ends(*count - 1).ok_or(Failure::Plain(VTCM_ERROR_STORAGE))?;
                runner.run(
                    (program, &ProgramMemory { vtcm: &vtcm, ddr, ends }),
                    (driver, cache),
                    |call| match (self.kernel)(self.context, call) {
                        VTCM_OK => Ok(lease.is_some_and(|lease| lease.flag().is_set())),
                        status => Err(pool.blame_kernel(call, status)),
                    },
                )
            }?;
            if has_ended {
                return Ok(());
            }
            if !pool.yield_unless_busy(self.dma.aside.get())? {
                lease = None;
            }
        }
    }
}

/// Holds memory that a run writes. If its contents were lost, the run starts again.
///
/// # Safety
/// As for [`Held::new`].
unsafe fn hold_to_write(
    table: &Table,
    side: Side,
    kept: &mut Kept,
) -> Result<(Held, ViewMut<'static>)> {
    // SAFETY: the same contract.
    unsafe {
        Held::new(table, side)
            .or_else(|_| Held::revived(table, side).inspect(|_| kept.runner.restart()))
    }
}

/// The bytes at `index` of `room`, whose first `count` are initialised.
fn bound(room: &[MaybeUninit<Bound>], count: usize, index: usize) -> Option<&Span> {
    // SAFETY: it is one of those.
    room.get(..count)?.get(index).map(|it| &*unsafe { it.assume_init_ref() }.bytes)
}
