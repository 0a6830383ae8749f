//! One side of a transfer: a buffer, or plain memory.

use core::ffi::c_void;
use core::ops::Range;

use vtcm::{Span, View, ViewMut};

use super::table::{Share, User};
use super::{vtcm_buffer, vtcm_pool};
use crate::pointer;
use crate::status::{Failure, Result, VTCM_ERROR_ARGUMENT, VTCM_ERROR_OVERLAP};

/// Where some bytes are. Set either `buffer`, or `data` and `size`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_span {
    /// A buffer of the call's pool.
    pub buffer: vtcm_buffer,
    /// Plain memory. It is not written when it is a source. An address inside one of the pool's
    /// buffers stands for that buffer, and the bytes used must then be adjacent bytes of it.
    pub data: *mut c_void,
    /// The bytes at `data`.
    pub size: usize,
    /// The bytes to leave out at the start of either.
    pub offset: usize,
}

impl vtcm_span {
    pub(crate) fn of_buffer(buffer: vtcm_buffer, offset: usize) -> Self {
        Self { buffer, data: core::ptr::null_mut(), size: 0, offset }
    }

    pub(crate) fn of_memory(data: *const c_void, size: usize) -> Self {
        Self { buffer: 0, data: data.cast_mut(), size, offset: 0 }
    }

    /// Where its first `len` bytes are in its buffer, or else in the address space.
    fn range(&self, len: usize) -> Range<usize> {
        let start = self.data.addr().saturating_add(self.offset);
        start..start.saturating_add(len)
    }

    /// The same `len` bytes, named by their buffer if they are in one.
    fn resolved(self, pool: &vtcm_pool, len: usize) -> Result<Self> {
        // Whatever is wrong with plain memory is found when it is opened.
        if self.buffer != 0 || self.data.is_null() || self.offset.saturating_add(len) > self.size {
            return Ok(self);
        }
        let found = pool.table.locate(self.range(len))?;
        Ok(found.map_or(self, |(buffer, offset)| Self::of_buffer(buffer, offset)))
    }

    /// Becomes a user of its buffer, unless it is plain memory.
    fn share<'a>(&self, pool: &'a vtcm_pool) -> Result<Option<Share<'a>>> {
        match (self.buffer, self.data.is_null()) {
            (buffer, true) => pool.table.share(buffer).map(Some),
            (0, false) => Ok(None),
            _ => Err(Failure::Text(VTCM_ERROR_ARGUMENT, "a span has both `buffer` and `data`")),
        }
    }
}

/// Gives `work` the two sides of a transfer, which reach over `dst_len` and `src_len` bytes.
/// Returns what keeps their buffers in place.
///
/// # Safety
/// Plain memory is as the spans say.
pub(crate) unsafe fn transfer<'a>(
    pool: &'a vtcm_pool,
    (dst, dst_len): (&vtcm_span, usize),
    (src, src_len): (&vtcm_span, usize),
    work: &mut dyn FnMut(&mut Span, &Span) -> Result<()>,
) -> Result<[Option<User<'a>>; 2]> {
    let (dst, src) = (dst.resolved(pool, dst_len)?, src.resolved(pool, src_len)?);
    let (mut to, mut from) = (dst.share(pool)?, src.share(pool)?);
    let (mut plain_dst, plain_src);
    // SAFETY: the memory is as stated. The library goes by addresses, which are compared below.
    let (whole_dst, whole_src): (&mut Span, &Span) = unsafe {
        (
            match &mut to {
                Some(share) => share.span(),
                None => {
                    plain_dst = ViewMut::from(pointer::array(dst.data.cast::<u8>(), dst.size)?);
                    &mut plain_dst
                }
            },
            match &mut from {
                Some(share) => share.span(),
                None => {
                    plain_src = View::from(pointer::bytes(src.data, src.size)?);
                    &plain_src
                }
            },
        )
    };
    let source = whole_src.view(src.offset..src.offset.saturating_add(src_len))?;
    let mut destination = whole_dst.rewrite(dst.offset..dst.offset.saturating_add(dst_len))?;
    let (written, read) = (dst.range(dst_len), src.range(src_len));
    if dst.buffer == src.buffer && written.start.max(read.start) < written.end.min(read.end) {
        return Err(Failure::Plain(VTCM_ERROR_OVERLAP));
    }
    work(&mut destination, &source)?;
    drop(destination);
    Ok([to, from].map(|share| share.map(Share::into_user)))
}
