//! The host simulator.

use std::ffi::{c_char, c_void};

use vtcm::sim::{Counts, Device, Fault};

use crate::objects::device::{SharedDevice, share, with};
use crate::objects::{Held, Memory, Object, vtcm_pool, vtcm_span};
use crate::pointer::{borrow, input, output, write_text};
use crate::pool::{create, vtcm_pool_config};
use crate::status::{
    Failure, Result, VTCM_ERROR_ARGUMENT, VTCM_ERROR_MISTAKE, bad, status, vtcm_status,
};
use crate::storage::{Sealed, Storage};

fn device(pool: &vtcm_pool) -> Result<&SharedDevice> {
    pool.device.as_ref().ok_or(Failure::Value(VTCM_ERROR_ARGUMENT, "the pool's simulator", 0))
}

/// How a simulated device behaves.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_sim_config {
    /// Decides all its choices, unless the environment variable `VTCM_SEED` does.
    pub seed: u64,
    /// It refuses one allocation in this many, on average; by default none.
    pub failure_odds: u32,
    /// It asks for VTCM back in one call in this many, on average; by default never.
    pub preemption_odds: u32,
}

/// As `vtcm_pool_init`, on the host only, leasing `config->size` bytes from a simulated device.
/// The device has its own provider, heap and DMA engine, so those fields are ignored, as are
/// `base` and `granule`. With a `max_blocks` of 0 it never runs out of blocks, though a device
/// would at `max_buffers`. If `VTCM_SEED`, `VTCM_TIMELINE` or `VTCM_TIMING` cannot be used, it prints
/// why and gives `VTCM_ERROR_ARGUMENT`. `vtcm_pool_destroy` prints the mistakes that
/// `vtcm_sim_check` has not taken, and gives `VTCM_ERROR_MISTAKE`. Those of a pool that is never
/// destroyed are printed at exit, with no change to the exit status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_sim_pool_init(
    storage: *mut c_void,
    storage_size: usize,
    config: *const vtcm_pool_config,
    sim: *const vtcm_sim_config,
    pool: *mut *mut vtcm_pool,
) -> vtcm_status {
    // SAFETY: the crate's contract. The pool keeps the device for longer than its lease.
    let init = || unsafe {
        let (pool, config, sim) = (output(pool)?, &input(config)?, input(sim)?);
        if !(128..1 << 31).contains(&config.size) {
            return Err(Failure::Plain(VTCM_ERROR_ARGUMENT));
        }
        if let Err(message) = vtcm::sim::check_environment() {
            // There is no pool yet to keep it for `vtcm_last_error`.
            eprintln!("vtcm: {message}");
            return Err(Failure::Plain(VTCM_ERROR_ARGUMENT));
        }
        let device = Device::with_vtcm(config.size).with_seed(sim.seed);
        let device = match config.max_blocks {
            0 => device,
            blocks => device.with_max_blocks(blocks as usize),
        };
        let device =
            device.with_allocation_failures(sim.failure_odds).with_preemption(sim.preemption_odds);
        let device = share(device);
        let lease = || {
            Ok(with(&device, |device| (*std::ptr::from_ref(device)).lease()).with_lock(config.lock))
        };
        let storage = Storage::new(storage, storage_size)?;
        let handle = create(storage, config, |storage| Memory::leased(storage, lease, None))?;
        Sealed::value(handle).device = Some(device);
        pool.write(handle);
        Ok(())
    };
    status(init())
}

/// Gives `VTCM_ERROR_MISTAKE` if the simulator has found any since the last call, and writes a
/// line for each to `text`, cut to fit `size` bytes with a terminator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_sim_check(
    pool: *mut vtcm_pool,
    text: *mut c_char,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            write_text(text, size, &"")?;
            let reports = with(device(pool)?, Device::take_reports);
            write_text(
                text,
                size,
                &reports.iter().map(|report| format!("{report}\n")).collect::<String>(),
            )?;
            if reports.is_empty() { Ok(()) } else { Err(Failure::Plain(VTCM_ERROR_MISTAKE)) }
        })
    }
}

/// Has the simulated device ask for its VTCM back, as a client of higher priority would.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_sim_request_release(pool: *mut vtcm_pool) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(pool, |pool| Ok(with(device(pool)?, Device::request_release))) }
}

/// Tells the simulator that the system has written the first `size` bytes of `span` back from the cache and
/// dropped their lines, as FastRPC does for a call's buffers. It is for `VTCM_DMA_NO_MAINTENANCE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_sim_flush(
    pool: *mut vtcm_pool,
    span: *const vtcm_span,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract. The view is used only while its bytes are held.
    unsafe {
        Object::call(pool, |pool| {
            let (_held, bytes) = Held::new(&pool.table, borrow(span)?.side(size)?)?;
            Ok(with(device(pool)?, |device| device.flush(&bytes)))
        })
    }
}

/// A fault of the simulator: a DMA engine stops on an error, in place of finishing a descriptor.
pub const VTCM_SIM_FAULT_DMA: u32 = 0;
/// An engine hangs in place of finishing a descriptor, until its transfers are cancelled.
pub const VTCM_SIM_FAULT_STALL: u32 = 1;
/// The provider refuses an acquire.
pub const VTCM_SIM_FAULT_ACQUIRE: u32 = 2;

/// Makes a `VTCM_SIM_FAULT_` happen once, `after` so many more descriptors or acquires have succeeded.
/// To try a recovery at every point of a program, count up until it runs with no error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_sim_inject(
    pool: *mut vtcm_pool,
    fault: u32,
    after: u32,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let fault = match fault {
                VTCM_SIM_FAULT_DMA => Fault::Dma,
                VTCM_SIM_FAULT_STALL => Fault::Stall,
                VTCM_SIM_FAULT_ACQUIRE => Fault::Acquire,
                _ => return Err(bad("fault", fault)),
            };
            Ok(with(device(pool)?, |device| device.inject(fault, after)))
        })
    }
}

/// What a simulated device's engines and kernels have done so far. No model of time goes into these.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_counts {
    /// The bytes that DMA has read from DDR.
    pub ddr_read: u64,
    /// The bytes that DMA has written to DDR.
    pub ddr_written: u64,
    /// The descriptors that DMA has done.
    pub descriptors: u64,
    /// The bytes of the transfers that were waited for, or polled to their end, with no kernel begun
    /// on their thread since they were queued. No computing can have hidden those. The seed decides
    /// whether a single poll ends a transfer, and so whether that one counts.
    pub waited: u64,
    /// The kernels that have begun: a pipeline's steps, a program's calls, a schedule's operators
    /// that are not streamed, and each `vtcm_sim_note_kernel`.
    pub kernels: u64,
    /// For later releases.
    pub reserved: [u64; 3],
}

/// Gives the counts of the pool's simulated device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_sim_counts(
    pool: *mut vtcm_pool,
    counts: *mut vtcm_counts,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let Counts { ddr_read, ddr_written, descriptors, waited, kernels, .. } =
                with(device(pool)?, Device::counts);
            let reserved = [0; 3];
            let found =
                vtcm_counts { ddr_read, ddr_written, descriptors, waited, kernels, reserved };
            Ok(_ = output(counts)?.write(found))
        })
    }
}

/// Says that this thread is about to run a kernel of its own, on operands of `size` bytes,
/// between transfers that it queues itself. The kernels of pipelines, schedules and programs are
/// known without it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_sim_note_kernel(pool: *mut vtcm_pool, size: usize) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(pool, |pool| Ok(with(device(pool)?, |device| device.note_kernel(size)))) }
}

/// From now on, puts the segments of each new VTCM buffer out of order, as the seed chooses. Code
/// that takes them to be adjacent then fails, as it would in a fragmented pool. A buffer takes up
/// to eight of `max_blocks`, and no more bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_sim_scatter_segments(pool: *mut vtcm_pool) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(pool, |pool| Ok(with(device(pool)?, Device::scatter_segments))) }
}
