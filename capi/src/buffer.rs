//! Allocating and freeing buffers, and a kernel's pointers into them.

use core::ffi::{CStr, c_char, c_void};

use vtcm::{Layout, Scope};

use crate::objects::{vtcm_buffer, vtcm_pool};
use crate::pointer::{self, input, output};
use crate::status::{Failure, Result, VTCM_ERROR_BOUNDS, bad, status, vtcm_status};

/// The scratchpad that the pool manages.
pub const VTCM_SCOPE_VTCM: u32 = 0;
/// The pool's heap. Such a buffer starts zeroed, and shares no cache line.
pub const VTCM_SCOPE_DDR: u32 = 1;

/// A flag of `vtcm_layout`: start with every byte zero.
pub const VTCM_ZEROED: u32 = 1;

/// What to allocate: equal segments that may lie anywhere. Its capacity is their total size.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_layout {
    /// How many. A flat buffer has 1; 0 is an error.
    pub segments: usize,
    /// The size of each; 0 is an error.
    pub segment_size: usize,
    /// What each one's address is a multiple of: a power of two, by default 128.
    pub align: usize,
    /// A power of two whose multiples no segment crosses, such as the page size; by default none.
    pub boundary: usize,
    /// A `VTCM_SCOPE_` constant.
    pub scope: u32,
    /// `VTCM_ZEROED`, or 0.
    pub flags: u32,
}

/// What a buffer is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_info {
    /// `segments * segment_size`.
    pub capacity: usize,
    /// How many segments it has.
    pub segments: usize,
    /// The size of each.
    pub segment_size: usize,
    /// A `VTCM_SCOPE_` constant.
    pub scope: u32,
}

fn scope_code(scope: Scope) -> u32 {
    if scope == Scope::Vtcm { VTCM_SCOPE_VTCM } else { VTCM_SCOPE_DDR }
}

impl vtcm_layout {
    fn checked(self) -> Result<(Scope, Layout)> {
        let mut layout = Layout::segmented(self.segments, self.segment_size)?;
        if self.align != 0 {
            layout = layout.align_to(self.align)?;
        }
        if self.boundary != 0 {
            layout = layout.within(self.boundary)?;
        }
        let layout = match self.flags {
            0 => layout,
            VTCM_ZEROED => layout.zeroed(),
            flags => return Err(bad("flags", flags)),
        };
        match self.scope {
            VTCM_SCOPE_VTCM => Ok((Scope::Vtcm, layout)),
            VTCM_SCOPE_DDR => Ok((Scope::Ddr, layout)),
            scope => Err(bad("scope", scope)),
        }
    }
}

/// Reads TVM's name of a scope: "global.vtcm", or for DDR "global", "global.ddr", "" or null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_parse_scope(name: *const c_char, scope: *mut u32) -> vtcm_status {
    // SAFETY: the crate's contract.
    let parse = || unsafe {
        let name = if name.is_null() { c"" } else { CStr::from_ptr(name) };
        output(scope)?.write(scope_code(name.to_str().unwrap_or("?").parse()?));
        Ok(())
    };
    status(parse())
}

/// Allocates a buffer. A segmented one is scattered if no single hole holds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_alloc(
    pool: *mut vtcm_pool,
    layout: *const vtcm_layout,
    buffer: *mut vtcm_buffer,
) -> vtcm_status {
    // SAFETY: the crate's contract. The table, which keeps the buffer, is the pool's own.
    unsafe {
        vtcm_pool::call(pool, |pool| {
            let ((scope, layout), buffer) = (input(layout)?.checked()?, output(buffer)?);
            buffer.write(pool.table.insert(scope, || Ok(pool.pool().alloc_in(scope, layout)?))?);
            Ok(())
        })
    }
}

/// Frees a buffer, unless a transfer or another call is using it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_free(pool: *mut vtcm_pool, buffer: vtcm_buffer) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { vtcm_pool::call(pool, |pool| pool.table.remove(buffer)) }
}

/// Gives back the segments after those that hold the first `size` bytes. One always stays. VTCM
/// segments keep their addresses; a DDR buffer may move.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_shrink(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { vtcm_pool::call(pool, |pool| Ok(pool.table.own(buffer)?.buffer()?.shrink_to(size)?)) }
}

fn info(pool: &vtcm_pool, buffer: vtcm_buffer) -> Result<vtcm_info> {
    pool.table.inspect(buffer, |buffer| vtcm_info {
        capacity: buffer.capacity(),
        segments: buffer.segment_count(),
        segment_size: buffer.segment_len(),
        scope: scope_code(buffer.scope()),
    })
}

/// Describes a buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_buffer_info(
    pool: *const vtcm_pool,
    buffer: vtcm_buffer,
    info: *mut vtcm_info,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { vtcm_pool::call(pool, |pool| Ok(_ = output(info)?.write(self::info(pool, buffer)?))) }
}

/// Fills `table` with the addresses of the segments from `first` on.
fn addresses(
    pool: &vtcm_pool,
    buffer: vtcm_buffer,
    first: usize,
    table: &mut [*mut c_void],
) -> Result<()> {
    let size = info(pool, buffer)?.segment_size;
    let mut bytes = pool.table.share(buffer)?;
    let start = first.saturating_mul(size);
    let mut rest =
        bytes.span().view_mut(start..start.saturating_add(table.len().saturating_mul(size)))?;
    for entry in table {
        let mut segment;
        (segment, rest) = rest.split_at(size)?;
        *entry = segment.as_mut_ptr()?.cast();
    }
    Ok(())
}

/// Gives the address of segment `index`. That of segment 0 is a flat buffer's `T*`.
///
/// It stays good until the buffer is freed or shrunk, but must not be used while VTCM is yielded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_segment(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    index: usize,
    address: *mut *mut c_void,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        vtcm_pool::call(pool, |pool| addresses(pool, buffer, index, pointer::array(address, 1)?))
    }
}

/// Writes every segment's address to the start of `table`: TVM's `T**`. See `vtcm_segment`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pointer_table(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    table: *mut *mut c_void,
    entries: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        vtcm_pool::call(pool, |pool| {
            let needed = info(pool, buffer)?.segments;
            let short = Failure::Value(VTCM_ERROR_BOUNDS, "the number of segments", needed);
            addresses(
                pool,
                buffer,
                0,
                pointer::array(table, entries)?.get_mut(..needed).ok_or(short)?,
            )
        })
    }
}
