//! For the C interface alone: the short paths that skip checks which it has made itself, and a runner
//! for memory that it owns. Any release may change them.
#![expect(unsafe_code)]

use core::ffi::c_void;

pub use crate::arch::regions::is_in_live_pool;
pub use crate::arch::user_dma::poll as poll_engine;
pub use crate::arena::announce_expiry;
use crate::buffer::{Backing, Span, ViewMut};
pub use crate::dma::template::Template;
use crate::dma::{Queue, Ticket};
use crate::element::ElementType;
use crate::error::Result;
pub use crate::executor::bands::{ProgramMemory, ProgramRunner};
pub use crate::executor::steps::ScheduleRunner;
use crate::layout::{Scope, Shape};
pub use crate::pipeline::record::step_layout;
use crate::pipeline::{Pipeline, Step};
use crate::program::Program;
use crate::rows::{Rows, Run};
use crate::tiling::{Axis, Role};

/// The `len` bytes of `scope` at `addr`, of which no reference is made.
///
/// # Safety
/// Their provenance is exposed, `addr` is not 0, and `len` is at most `isize::MAX`. For `'a` they stay
/// in place. Nothing writes those that are read through the view, or touches those that are written.
#[inline(always)]
pub unsafe fn flat<'a>(addr: usize, len: usize, scope: Scope) -> ViewMut<'a> {
    // SAFETY: the caller keeps the bytes in place, and others from them.
    unsafe { ViewMut::from_raw(Backing::unwatched(scope).span(addr, len)) }
}

/// The address of `span`, and how many of its bytes are valid and adjacent there. If a simulator
/// watches it, there are none, so that every access goes through the span.
#[inline(always)]
pub fn direct(span: &Span) -> (usize, usize) {
    let raw = span.raw();
    (raw.start().addr(), if raw.hook().is_some() { 0 } else { raw.direct_len() })
}

/// Copies `len` bytes, which is at least one, from memory of `scope`.
///
/// # Safety
/// Both sides are accessible and apart, and no simulator watches either.
#[inline(always)]
pub unsafe fn copy(dst: usize, src: usize, len: usize, scope: Scope) {
    // SAFETY: the same contract.
    unsafe { crate::arch::copy(dst, src, len, scope == Scope::Ddr) }
}

/// A descriptor for `count` rows of `len` bytes, if one can move them. Each of the `sides` is an address,
/// a pitch and a scope, and the destination is first.
#[inline(always)]
pub fn template(
    queue: Queue<'_, '_>,
    sides: [(usize, usize, Scope); 2],
    [len, count]: [usize; 2],
    is_flushed: bool,
) -> Option<Template> {
    let [dst, src] = sides.map(|(addr, pitch, _)| Rows { addr, pitch });
    let backings = sides.map(|(.., scope)| Backing::unwatched(scope));
    queue.template(Run { dst, src, len, count }, backings, is_flushed)
}

/// Queues `template` to the first of `addresses` from the second, unless that needs the general path.
///
/// # Safety
/// The template is this raw queue's, and was made for sides of these scopes and for this source. The
/// rows are accessible and apart, are as [`Dma::raw`](crate::dma::Dma::raw) asks, and no simulator
/// watches them. A source that was said to be flushed has not been written since its flush. Unless it
/// `may_conflict`, no request in flight writes its rows, or reads those that it writes.
#[inline(always)]
pub unsafe fn submit(
    queue: Queue<'_, '_>,
    template: &Template,
    addresses: [usize; 2],
    may_conflict: bool,
) -> Option<Ticket> {
    // SAFETY: the same contract.
    unsafe { queue.submit_raw(template, addresses, may_conflict) }.then(|| queue.newest())
}

/// The newest request, of any queue.
#[inline(always)]
pub fn newest(queue: Queue<'_, '_>) -> Ticket {
    queue.newest()
}

/// The general path of a copy between the elements of two `shapes` in `sides`, the destination's first.
/// Unless it `may_wait`, a full ring is an error.
///
/// # Safety
/// A source that `is_flushed` has not been written since its flush.
#[inline(always)]
pub unsafe fn submit_shaped<'env>(
    queue: Queue<'_, 'env>,
    sides: (&'env mut Span, &'env Span),
    element: ElementType,
    shapes: &[Shape; 2],
    [is_flushed, may_wait]: [bool; 2],
) -> Result<Ticket> {
    queue.submit_shaped(sides, element, shapes, [is_flushed, may_wait])
}

/// Adds an operand in some bytes, which may be flushed, to `pipeline`. A padded one's `border` is
/// converted to its element.
///
/// # Safety
/// While it runs with them, the bytes are as if borrowed, and mutably for an output. Nothing has written
/// flushed ones since their flush.
#[inline(always)]
pub unsafe fn add_operand<const N: usize>(
    pipeline: &mut Pipeline<'_, N>,
    bytes: (&Span, bool),
    form: (ElementType, &[Axis], Role),
    border: f64,
) -> Result<()> {
    // SAFETY: the same contract.
    unsafe { pipeline.add_span(bytes, form, border) }
}

/// Moves an operand that is not scratch to `bytes`. The caller then resumes the pipeline.
///
/// # Safety
/// As for [`add_operand`].
#[inline(always)]
pub unsafe fn move_operand<const N: usize>(
    pipeline: &mut Pipeline<'_, N>,
    operand: usize,
    bytes: &Span,
    [is_output, is_flushed]: [bool; 2],
) -> Result<()> {
    // SAFETY: the same contract.
    unsafe { pipeline.set_span(operand, bytes, [is_output, is_flushed]) }
}

/// Works out all that does not depend on addresses, and gives the VTCM that the tiles take.
#[inline(always)]
pub fn prepare<const N: usize>(pipeline: &mut Pipeline<'_, N>) -> usize {
    pipeline.prepare_lanes()
}

/// Leaves only the steps of one `share` of the `count` that [`Pipeline::split`] gives, less the first `done`.
/// That has to be where an equal pipeline stopped: from any other step, sums would be wrong.
///
/// # Errors
/// [`NoSuchShare`](crate::pipeline::PipelineError::NoSuchShare).
#[inline(always)]
pub fn resume<const N: usize>(
    pipeline: &mut Pipeline<'_, N>,
    share: usize,
    count: usize,
    done: usize,
) -> Result<()> {
    pipeline.resume(share, count, done)
}

/// Whether a run would give [`Spoiled`](crate::pipeline::PipelineError::Spoiled), until a restart.
#[inline(always)]
pub fn is_spoiled<const N: usize>(pipeline: &Pipeline<'_, N>) -> bool {
    pipeline.is_spoiled()
}

/// A step of a `Pipeline<8>` as a `const vtcm_step *`, which lasts as long as the step.
#[inline(always)]
pub fn step_for_c(step: &Step<'_>) -> *const c_void {
    step.as_ptr()
}

/// Refuses other numbers of inputs and outputs than those of `program`.
///
/// # Errors
/// A [`ProgramError`](crate::program::ProgramError) with both numbers.
#[inline(always)]
pub fn check_counts(program: &Program<'_>, counts: [usize; 2]) -> Result<()> {
    program.check_counts(counts)
}

/// Converts `count` adjacent elements if that needs no workspace, and returns whether it did. Each side is
/// an address and a type.
///
/// # Safety
/// As for [`copy`].
#[inline(always)]
pub unsafe fn convert(dst: (usize, ElementType), src: (usize, ElementType), count: usize) -> bool {
    // SAFETY: the same contract.
    unsafe { crate::arch::convert_directly(dst, src, count) }
}

/// Sets the elements in `len` bytes, which is at least one, to `value`.
///
/// # Safety
/// The bytes are writable, and no simulator watches them.
#[inline(always)]
pub unsafe fn fill(addr: usize, len: usize, element: ElementType, value: f64) {
    let pattern = crate::arch::pattern_nearest(element, value);
    // SAFETY: the same contract.
    unsafe { crate::arch::repeat_rows(Rows { addr, pitch: len }, pattern, len, 1) }
}
