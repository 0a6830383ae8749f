//! Compiled models.

mod run;

use core::cell::{Cell, UnsafeCell};
use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::{ptr, slice};

use run::{Bound, Kept, overlap};
pub use run::{VTCM_RUN_RESUME, vtcm_program_kernel, vtcm_program_run};
use vtcm::executor::Call;
use vtcm::program::{Program, TensorInfo};

use crate::objects::{Object, Side, transfer, vtcm_pool, vtcm_span};
use crate::pointer::{self, borrow, check_reserved, output};
use crate::status::{Failure, Result, VTCM_ERROR_OVERLAP, vtcm_status};
use crate::storage::{Handle, Sealed, Storage, WORD};

/// For `VTCM_PROGRAM_STORAGE`. This number may change between releases.
pub const VTCM_PROGRAM_WORDS: usize = 96;
/// What a buffer starts on.
const VECTOR: usize = 128;

/// A compiled model and its memory.
#[repr(C)]
pub struct vtcm_program_config {
    /// What `vtcm compile --header` wrote. They stay in place and unchanged while the program is used.
    pub tables: *const u32,
    /// Their bytes.
    pub tables_size: usize,
    /// The model's file, at any alignment. It too stays in place and unchanged.
    pub constants: *const c_void,
    /// Its bytes.
    pub constants_size: usize,
    /// `MODEL_PEAK` adjacent bytes of the pool's VTCM, aligned to 128. Between runs they may hold anything.
    pub vtcm: vtcm_span,
    /// `MODEL_DDR_BYTES` adjacent bytes, for spilled tensors.
    pub ddr: vtcm_span,
    /// Zero.
    pub reserved: [usize; 2],
}

/// Checked tables, and the memory that they run in. It owns no memory, and needs no destroying.
pub struct vtcm_program {
    /// Only compared, since the pool may be gone.
    pool: *const vtcm_pool,
    vtcm: Side,
    ddr: Side,
    /// The addresses of the tables, the constants and the storage, which no run may write.
    protected: [[usize; 2]; 3],
    /// Only the call that has set `is_running` touches it.
    kept: UnsafeCell<Kept>,
    /// Under the pool's lock.
    is_running: Cell<bool>,
}

const _: () = assert!(size_of::<Sealed<vtcm_program>>() + 4 * WORD <= VTCM_PROGRAM_WORDS * WORD);

impl Handle for vtcm_program {
    const KIND: usize = 0x61b5_93cd;
}

/// Checks the tables of a compiled model, by playing every load, store and call. It refuses tables that could
/// touch a wrong byte, and a file that differs from the one compiled in more than the constants that it uses in place.
/// It cannot know whether an edited operator's attributes, or its number of operands, suit your kernel.
///
/// `storage` holds `MODEL_STORAGE` bytes outside VTCM, at any alignment, and stays in place while the program is used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_program_init(
    pool: *mut vtcm_pool,
    config: *const vtcm_program_config,
    storage: *mut c_void,
    storage_size: usize,
    program: *mut *mut vtcm_program,
) -> vtcm_status {
    // SAFETY: the crate's contract. The tables and the constants outlive the program.
    unsafe {
        Object::call(pool, |pool| {
            let (handle, config) = (output(program)?, borrow(config)?);
            check_reserved(&config.reserved)?;
            let tables = pointer::table(config.tables, config.tables_size / 4)?;
            let constants = pointer::table(config.constants.cast::<u8>(), config.constants_size)?;
            let (words, mut storage) =
                (Program::scratch_len(tables)?, Storage::new(storage, storage_size)?);
            storage.require(words.saturating_add(VTCM_PROGRAM_WORDS))?;
            pool.check_storage(&storage)?;
            let bounds = |start: usize, len: usize| [start, start + len];
            let protected = [
                bounds(tables.as_ptr().addr(), 4 * tables.len()),
                bounds(constants.as_ptr().addr(), constants.len()),
                bounds(storage.bounds().start, storage_size),
            ];
            if overlap(protected[2], protected[0]) || overlap(protected[2], protected[1]) {
                return Err(Failure::Plain(VTCM_ERROR_OVERLAP));
            }
            // An earlier program in this storage is about to lose its memory.
            let place = Sealed::unseal(storage.one()?);
            let scratch = storage.many(words, |_| 0)?;
            let checked = Program::check(tables, constants, scratch)?;
            let blame = |name| move |failure| pool.blame(name, None, failure);
            let vtcm = leading(pool, &config.vtcm, checked.peak()).map_err(blame("vtcm"))?;
            transfer(&pool.table, [vtcm, Side::NONE], |bytes, _| {
                pool.check_vtcm(bytes, VECTOR).map(drop)
            })
            .map_err(blame("vtcm"))?;
            let ddr = leading(pool, &config.ddr, checked.ddr_bytes()).map_err(blame("ddr"))?;

            // Checking is over, so a run can keep its inputs and outputs in the scratch.
            const { assert!(align_of::<Bound>() <= WORD) };
            let room = slice::from_raw_parts_mut(
                ptr::from_mut(scratch).cast::<MaybeUninit<Bound>>(),
                words * WORD / size_of::<Bound>(),
            );
            let program = vtcm_program {
                pool,
                vtcm,
                ddr,
                protected,
                kept: Kept::new(checked, room).into(),
                is_running: Cell::new(false),
            };
            Ok(_ = handle.write(Sealed::install(place, program)))
        })
    }
}

/// The first `len` bytes of `span`, which may be unset if there are none.
#[inline(never)]
fn leading(pool: &vtcm_pool, span: &vtcm_span, len: usize) -> Result<Side> {
    if len == 0 { Ok(Side::NONE) } else { span.whole(&pool.table)?.part(0, len) }
}

/// For a kernel: the scale of `tensor` at `position` of its `scale_axis`, or its only one. The CPU reads it from the
/// constants. It is NaN past the last, or for a null pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_call_scale(
    call: *const Call,
    tensor: *const TensorInfo,
    position: usize,
) -> f32 {
    // SAFETY: each pointer is null, or the kernel's own.
    unsafe { call.as_ref().zip(tensor.as_ref()) }
        .map_or(f32::NAN, |(call, tensor)| call.scale(tensor, position))
}

/// As `vtcm_call_scale`, for the zero point. It is 0 where that is NaN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_call_zero_point(
    call: *const Call,
    tensor: *const TensorInfo,
    position: usize,
) -> i32 {
    // SAFETY: each pointer is null, or the kernel's own.
    unsafe { call.as_ref().zip(tensor.as_ref()) }
        .map_or(0, |(call, tensor)| call.zero_point(tensor, position))
}
