//! Allocating and freeing buffers, and a kernel's pointers into them.

use core::ffi::{CStr, c_char, c_void};

use vtcm::{Layout, Scope, internal};

use crate::objects::{Held, Object, Side, Stored, quick_call, transfer, vtcm_buffer, vtcm_pool};
use crate::pointer::{self, borrow, output};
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

#[inline(always)]
pub(crate) fn scope_of(code: u32) -> Result<Scope> {
    match code {
        VTCM_SCOPE_VTCM => Ok(Scope::Vtcm),
        VTCM_SCOPE_DDR => Ok(Scope::Ddr),
        _ => Err(bad("scope", code)),
    }
}

impl vtcm_layout {
    pub(crate) fn of(layout: Layout) -> Self {
        Self {
            segments: layout.segment_count(),
            segment_size: layout.segment_len(),
            align: layout.align(),
            boundary: 0,
            scope: VTCM_SCOPE_VTCM,
            flags: 0,
        }
    }

    /// Its size and alignment alone.
    #[inline(always)]
    fn aligned(&self) -> Result<Layout> {
        let layout = Layout::segmented(self.segments, self.segment_size)?;
        Ok(if self.align == 0 { layout } else { layout.align_to(self.align)? })
    }

    fn checked(&self) -> Result<(Scope, Layout)> {
        let mut layout = self.aligned()?;
        if self.boundary != 0 {
            layout = layout.within(self.boundary)?;
        }
        let layout = match self.flags {
            0 => layout,
            VTCM_ZEROED => layout.zeroed(),
            flags => return Err(bad("flags", flags)),
        };
        Ok((scope_of(self.scope)?, layout))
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

#[inline(never)]
fn alloc_any(pool: &vtcm_pool, layout: &vtcm_layout) -> Result<vtcm_buffer> {
    let (scope, layout) = layout.checked()?;
    pool.table.insert::<true>(scope, || Ok(pool.allocator().alloc_in(scope, layout)?))
}

/// Allocates a buffer. A segmented one is scattered if no single hole holds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_alloc(
    pool: *mut vtcm_pool,
    layout: *const vtcm_layout,
    buffer: *mut vtcm_buffer,
) -> vtcm_status {
    #[inline(always)]
    unsafe fn alloc<const SHARED: bool>(
        pool: &vtcm_pool,
        layout: *const vtcm_layout,
        buffer: *mut vtcm_buffer,
    ) -> Result<()> {
        // SAFETY: the crate's contract.
        let (asked, buffer) = unsafe { (borrow(layout)?, output(buffer)?) };
        if asked.boundary | (asked.scope | asked.flags) as usize != 0 {
            return Ok(_ = buffer.write(alloc_any(pool, asked)?));
        }
        // With no options, the layout stays in registers and the buffer is built in its entry.
        let layout = asked.aligned()?;
        let handle = pool.table.insert::<SHARED>(
            Scope::Vtcm,
            #[inline(always)]
            || Ok(pool.allocator().alloc(layout)?),
        );
        Ok(_ = buffer.write(handle?))
    }
    // SAFETY: the crate's contract. The table, which keeps the buffer, is the pool's own.
    unsafe { quick_call!(alloc(pool, layout, buffer)) }
}

#[inline(always)]
pub(crate) fn free<const SHARED: bool>(pool: &vtcm_pool, buffer: vtcm_buffer) -> Result<()> {
    Ok(pool.table.own::<SHARED>(buffer)?.consume(|_| None))
}

/// A buffer of `len` bytes of VTCM, for the library's own use.
pub(crate) fn alloc_flat(pool: &vtcm_pool, len: usize) -> Result<vtcm_buffer> {
    alloc_any(pool, &vtcm_layout::of(Layout::flat(len)?))
}

/// [`free`], for a caller that is not itself a short path.
#[inline(never)]
pub(crate) fn free_apart(pool: &vtcm_pool, buffer: vtcm_buffer) -> Result<()> {
    free::<true>(pool, buffer)
}

/// Frees a buffer, unless a transfer or another call is using it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_free(pool: *mut vtcm_pool, buffer: vtcm_buffer) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { quick_call!(free(pool, buffer)) }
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
    unsafe { Object::call(pool, |pool| Ok(_ = output(info)?.write(self::info(pool, buffer)?))) }
}

/// The address of the `len` adjacent bytes at `start`, if they are valid and no simulator watches them.
#[inline(never)]
fn far_segment(buffer: &Stored, start: usize, len: usize) -> Option<usize> {
    let bytes = buffer.view(start..start.checked_add(len)?).ok()?;
    let (addr, direct) = internal::direct(&bytes);
    (direct != 0).then_some(addr)
}

/// Gives the address of segment `index`. That of segment 0 is a flat buffer's `T*`.
///
/// It stays good until the segment is freed or moved, but must not be used while VTCM is yielded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_segment(
    pool: *mut vtcm_pool,
    buffer: vtcm_buffer,
    index: usize,
    address: *mut *mut c_void,
) -> vtcm_status {
    #[inline(always)]
    unsafe fn short<const SHARED: bool>(
        pool: &vtcm_pool,
        buffer: vtcm_buffer,
        index: usize,
        address: *mut *mut c_void,
    ) -> Option<()> {
        let _guard = pool.table.guard_if::<SHARED>();
        // SAFETY: the crate's contract. The entry is open, and the lock is held.
        let (address, buffer) =
            unsafe { (output(address).ok()?, &*pool.table.get(buffer)?.buffer()) };
        let (len, (first, direct)) = (buffer.segment_len(), internal::direct(buffer));
        let start = index.checked_mul(len)?;
        let addr = match direct.checked_sub(start) {
            Some(room) if len <= room => first + start,
            _ => far_segment(buffer, start, len)?,
        };
        Some(_ = address.write(core::ptr::with_exposed_provenance_mut(addr)))
    }
    // SAFETY: the crate's contract.
    unsafe {
        quick_call!(short(pool, buffer, index, address) else move |pool| {
            let (address, size) = (output(address)?, pool.table.inspect(buffer, Stored::segment_len)?);
            let side = Side::of_buffer(buffer, index.saturating_mul(size), size);
            let (_held, mut segment) = Held::inlined(&pool.table, side)?;
            Ok(_ = address.write(segment.as_mut_ptr()?.cast()))
        })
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
        Object::call(pool, |pool| {
            let vtcm_info { capacity, segments, segment_size, .. } = info(pool, buffer)?;
            let short = Failure::Value(VTCM_ERROR_BOUNDS, "the number of segments", segments);
            let table = pointer::array(table, entries)?.get_mut(..segments).ok_or(short)?;
            let sides = [Side::of_buffer(buffer, 0, capacity), Side::NONE];
            transfer(&pool.table, sides, |all, _| {
                let mut rest = all.view_mut(..)?;
                for entry in table.iter_mut() {
                    let mut segment;
                    (segment, rest) = rest.split_at(segment_size)?;
                    *entry = segment.as_mut_ptr()?.cast();
                }
                Ok(())
            })
        })
    }
}
