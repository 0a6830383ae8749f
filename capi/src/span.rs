//! One side of a transfer: a buffer, or plain memory.

use core::ffi::c_void;

use vtcm::{Span, View, ViewMut};

use crate::buffer::vtcm_buffer;
use crate::pointer;
use crate::pool::vtcm_pool;
use crate::status::{Failure, Result, VTCM_ERROR_ARGUMENT, VTCM_ERROR_OVERLAP};
use crate::table::{Share, User};

/// Where some bytes are. Set either `buffer`, or `data` and `size`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_span {
    /// A buffer of the call's pool.
    pub buffer: vtcm_buffer,
    /// Plain memory, which counts as DDR. It is not written when it is a source.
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

    fn start(&self) -> usize {
        self.data.addr().saturating_add(self.offset)
    }
}

/// Memory that a call is using.
pub(crate) enum Bytes<'a> {
    Source(View<'a>),
    Destination(ViewMut<'a>),
    Buffer(Share<'a>),
}

impl<'a> Bytes<'a> {
    pub(crate) fn of_buffer(pool: &'a vtcm_pool, buffer: vtcm_buffer) -> Result<Self> {
        pool.table.share(buffer).map(Self::Buffer)
    }

    /// # Safety
    /// Plain memory is as `span` says for `'a`.
    unsafe fn open(pool: &'a vtcm_pool, span: &vtcm_span, writes: bool) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            match (span.buffer, span.data.is_null()) {
                (_, true) => Self::of_buffer(pool, span.buffer),
                (0, _) if writes => {
                    Ok(Self::Destination(pointer::array(span.data.cast::<u8>(), span.size)?.into()))
                }
                (0, _) => Ok(Self::Source(pointer::bytes(span.data, span.size)?.into())),
                _ => Err(Failure::Plain(VTCM_ERROR_ARGUMENT)),
            }
        }
    }

    pub(crate) fn span(&mut self) -> Result<&Span> {
        match self {
            Self::Source(view) => Ok(view),
            _ => self.span_mut().map(|span| &*span),
        }
    }

    pub(crate) fn span_mut(&mut self) -> Result<&mut Span> {
        match self {
            Self::Source(_) => Err(Failure::Plain(VTCM_ERROR_ARGUMENT)),
            Self::Destination(view) | Self::Buffer(Share::Intact(view, _)) => Ok(view),
            Self::Buffer(Share::Lost(owner)) => Ok(owner.buffer()?),
        }
    }

    /// Runs `work` on a span that starts with the `len` bytes at `offset`.
    pub(crate) fn write<R>(
        &mut self,
        offset: usize,
        len: usize,
        work: impl FnOnce(&mut Span) -> Result<R>,
    ) -> Result<R> {
        let (whole, mut part) = (self.span_mut()?, None);
        // Only the buffer itself can take a write to lost bytes.
        work(if offset == 0 {
            whole
        } else {
            part.insert(whole.view_mut(offset..offset.saturating_add(len))?)
        })
    }

    /// What keeps a buffer in place while a transfer has it.
    pub(crate) fn into_user(self) -> Option<User<'a>> {
        match self {
            Self::Buffer(Share::Intact(_, user)) => Some(user),
            Self::Buffer(Share::Lost(owner)) => Some(owner.into_user()),
            Self::Source(_) | Self::Destination(_) => None,
        }
    }
}

/// Gives `work` the two sides of a transfer, which reach over `dst_len` and `src_len` bytes.
///
/// # Safety
/// Plain memory is as the spans say.
pub(crate) unsafe fn transfer<'a>(
    pool: &'a vtcm_pool,
    (dst, dst_len): (&vtcm_span, usize),
    (src, src_len): (&vtcm_span, usize),
    work: &mut dyn FnMut(&mut Span, &Span) -> Result<()>,
) -> Result<[Option<User<'a>>; 2]> {
    // SAFETY: the caller's promise. The library goes by addresses, and these are checked below.
    let (mut to, mut from) =
        unsafe { (Bytes::open(pool, dst, true)?, Bytes::open(pool, src, false)?) };
    let source = from.span()?.view(src.offset..src.offset.saturating_add(src_len))?;
    to.write(dst.offset, dst_len, |destination| {
        let (dst_end, src_end) =
            (dst.start().saturating_add(dst_len), src.start().saturating_add(src_len));
        if dst.buffer == src.buffer && dst.start().max(src.start()) < dst_end.min(src_end) {
            return Err(Failure::Plain(VTCM_ERROR_OVERLAP));
        }
        work(destination, &source)
    })?;
    Ok([to.into_user(), from.into_user()])
}
