//! What the C interface needs beyond the public API. It is not part of that API, and any release
//! may change it.
#![expect(unsafe_code)]

pub use crate::arch::regions::is_in_live_pool;
use crate::arch::{self, user_dma};
use crate::buffer::{Buffer, Chain, RawSpan, Rewrite, Span, View, ViewMut};
use crate::dma::{Dma, Flushed, Queue, Source, Target, Ticket, Transfer};
use crate::error::{Error, PlanError, Result};
pub use crate::executor::position::Position;
use crate::hook::Probe;
use crate::layout::Scope;
pub use crate::pipeline::untyped::{
    RawTile, add_input, add_output, loop_tiles, pitches, raw_tiles, resume_share, steps_left,
};
use crate::pool::Lock;
pub use crate::pool::{announce_expiry, bytes_of};

/// `bytes` as [`Dma::flush_once`] gives them if a `Dma` has flushed them, and else as memory that
/// needs maintenance.
///
/// # Safety
/// If there is one, they have been [flushed](Dma::flush), and not written since.
#[inline(always)]
pub unsafe fn assume_flushed<'a>(bytes: View<'a>, by: Option<&Dma<'_>>) -> Flushed<'a> {
    Flushed { bytes, is_in_ddr: by.is_some_and(|dma| dma.is_in_ddr(&bytes)) }
}

/// [`Queue::copy`], if the copy is one descriptor and nothing is in the way.
#[inline(always)]
pub fn copy_short<'env>(
    queue: Queue<'_, 'env>,
    dst: Target<'_, 'env>,
    src: Source<'_, 'env>,
    len: usize,
) -> Option<Ticket> {
    queue.submit_short(&dst, &src, len)
}

/// [`Queue::repeat`], on the same conditions.
#[inline(always)]
pub fn repeat_short<'env>(
    queue: Queue<'_, 'env>,
    transfer: &Transfer,
    dst: Target<'_, 'env>,
    src: Source<'_, 'env>,
) -> Option<Ticket> {
    queue.repeat_short(transfer, &dst, &src)
}

/// [`Queue::repeat`], which gives [`RingFull`](crate::dma::DmaError::RingFull) unless it
/// `may_wait`.
pub fn repeat<'env>(
    queue: Queue<'_, 'env>,
    transfer: &Transfer,
    sides: (Target<'_, 'env>, Source<'_, 'env>),
    may_wait: bool,
) -> Result<Ticket> {
    queue.repeat_runs(transfer, sides, may_wait)
}

/// The error for a tensor that a step of a schedule does not use.
pub fn not_an_operand(tensor: usize, step: usize) -> Error {
    PlanError::NotAnOperand { tensor, step }.into()
}

/// What restarts the engine of `dma` after a TLB miss, for use while `dma` is borrowed.
pub fn poller(dma: &Dma<'_>) -> fn() {
    if dma.is_hardware() { || _ = user_dma::poll() } else { || () }
}

/// The address of `span`, and how many of its bytes are valid and adjacent there. If a simulator
/// watches it, there are none, so that every access goes through the span.
#[inline(always)]
pub fn direct(span: &Span) -> (usize, usize) {
    (
        span.raw().start().addr(),
        if span.raw().hook().is_some() { 0 } else { span.raw().direct_len() },
    )
}

/// Copies `len` bytes, which is at least one, from memory of `scope`.
///
/// # Safety
/// Both sides are accessible and apart, and no simulator watches either.
#[inline(always)]
pub unsafe fn copy(dst: usize, src: usize, len: usize, scope: Scope) {
    // SAFETY: the same contract.
    unsafe { arch::copy(dst, src, len, scope == Scope::Ddr) }
}

/// The address of segment `index`, if it is valid and no simulator watches it.
#[inline(always)]
pub fn segment_address<L: Lock>(buffer: &Buffer<'_, L>, index: usize) -> Option<usize> {
    let (raw, len) = (buffer.raw(), buffer.segment_len());
    let offset = index.checked_mul(len).filter(|_| raw.hook().is_none())?;
    raw.direct(offset, len)
        .or_else(|| raw.check(offset, len).ok().map(|()| raw.seek(offset).addr()))
}

/// The `len` bytes of `scope` at `addr`, of which no reference is made.
///
/// # Safety
/// As for [`alias`]. Their provenance is exposed, `addr` is not 0, and `len` is at most
/// `isize::MAX`.
#[inline(always)]
pub unsafe fn flat<'a>(addr: usize, len: usize, scope: Scope) -> ViewMut<'a> {
    // SAFETY: the caller keeps the bytes in place, and others from them.
    unsafe { ViewMut::from_raw(RawSpan::new(Chain::flat(addr, len), len, scope, Probe::NONE)) }
}

/// The `len` bytes at `offset`, as [`Span::view_mut`] gives them, with `span` not borrowed.
///
/// # Safety
/// For `'a` the bytes stay in place. Nothing writes those that are read through the view, or
/// touches those that are written through it.
#[inline(always)]
pub unsafe fn alias<'a>(span: &Span, offset: usize, len: usize) -> Result<ViewMut<'a>> {
    // SAFETY: the caller keeps the bytes in place, and others from them.
    span.raw().part(offset, len).map(|raw| unsafe { ViewMut::from_raw(raw) })
}

/// The `len` bytes at `offset`, as [`Span::rewrite`] gives them.
#[inline(always)]
pub fn rewrite_at(span: &mut Span, offset: usize, len: usize) -> Result<Rewrite<'_>> {
    span.rewrite_at(offset, len)
}

/// `view`, which has no lost bytes to tell an owner of.
#[inline(always)]
pub fn rewrite_of(view: ViewMut<'_>) -> Rewrite<'_> {
    Rewrite::unowned(view)
}

/// As [`Buffer::revive`](crate::Buffer::revive).
pub fn revive(span: &mut Span) -> Result<()> {
    span.claim(0, span.len())
}
