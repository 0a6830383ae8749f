//! Chooses the kernel that converts one type to another, and has the scalar ones.

use core::hint::black_box;
use core::ptr;

use half::{bf16, f16};

use super::number::{Exact, Number};
use super::scalar::{ALIGNED_ELEMENTS, read, write};
use super::workspace::LEAST_TO_CONVERT;
use super::{FillPattern, Workspace, copy, cut, fetch, fetch_first, rolled, vector_kernel};
use crate::element::ElementType;

/// Converts adjacent elements, given as `(dst, src, count)`. A vector kernel counts in [`BLOCK`]s.
///
/// # Safety
/// The source is readable and the destination is writable. If they overlap, no element is written
/// over a later element of the source.
pub(super) type Kernel = unsafe fn(usize, usize, usize);

/// The elements that a vector kernel converts at a time: a vector of bytes, or four of words. With
/// fewer, too many operations would wait for the one before them.
const BLOCK: usize = super::VECTOR;

/// The most bytes to convert before prefetching again.
const WINDOW: usize = 8192;

#[derive(Clone, Copy)]
enum Kernels {
    Vector(Kernel),
    /// To 32-bit elements, and from those, with the result of one rounding.
    TwoVector(Kernel, Kernel),
    /// The rarer types have no kernel of their own, which keeps the code small.
    Scalar(Option<Kernel>),
}

/// Converts adjacent elements from one type to a different one.
pub(crate) struct Converter {
    to: ElementType,
    from: ElementType,
    /// The logarithms of their sizes.
    shifts: [u32; 2],
    kernels: Kernels,
    /// The end of the workspace. It holds part of a block, or the elements between two kernels.
    spare: Workspace,
}

impl Converter {
    /// The converter uses the end of `workspace`, and leaves [`room`](Self::room) before that.
    #[inline(never)]
    pub(crate) fn new(to: ElementType, from: ElementType, mut workspace: Workspace) -> Self {
        let kernels =
            vector_kernel(to, from).map_or_else(|| rarer_kernels(to, from), Kernels::Vector);
        let spare = match kernels {
            Kernels::TwoVector(..) if workspace.len >= 16 * LEAST_TO_CONVERT => {
                4 * LEAST_TO_CONVERT
            }
            Kernels::Scalar(_) => 0,
            _ => LEAST_TO_CONVERT,
        };
        workspace.take(workspace.len - spare);
        Self { to, from, shifts: [to.size_log2(), from.size_log2()], kernels, spare: workspace }
    }

    /// The leading bytes of its `workspace` that may hold elements while it runs.
    ///
    /// `is_alone` says that those are just the source, or just the destination, of each run. One
    /// vector kernel then needs the spare bytes only for under a block, which does not reach them.
    #[inline(always)]
    pub(crate) fn room(&self, workspace: Workspace, is_alone: bool) -> usize {
        match self.kernels {
            Kernels::Vector(_) if is_alone => workspace.len,
            _ => workspace.len - self.spare.len,
        }
    }

    /// `count`, rounded up to what it converts with no need for its spare bytes.
    #[inline(always)]
    pub(crate) fn rounded(&self, count: usize) -> usize {
        if matches!(self.kernels, Kernels::Scalar(_)) {
            count
        } else {
            count.next_multiple_of(BLOCK)
        }
    }

    /// Whether [`run`](Self::run) may be given an `element` at `addr`.
    #[inline(always)]
    pub(crate) fn can_address(&self, addr: usize, element: ElementType) -> bool {
        let needs_alignment = ALIGNED_ELEMENTS && matches!(self.kernels, Kernels::Scalar(_));
        !needs_alignment || addr.is_multiple_of(element.size())
    }

    /// As [`run`](Self::run). If `cached`, it asks for each window of the source ahead of time.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub(crate) unsafe fn run_ahead(&self, dst: usize, src: usize, count: usize, cached: bool) {
        // SAFETY: the same conditions.
        unsafe {
            match cached && count << self.shifts[1] > WINDOW {
                true => self.run_by_windows(dst, src, count),
                false => self.run(dst, src, count),
            }
        }
    }

    /// # Safety
    /// As for [`run`](Self::run); the source is over a window.
    #[inline(never)]
    unsafe fn run_by_windows(&self, mut dst: usize, mut src: usize, mut left: usize) {
        let [to, from] = self.shifts;
        let window = WINDOW >> from;
        // SAFETY: each run has the next of the caller's elements. A prefetch starts at one, or is empty.
        unsafe {
            fetch_first(src, left << from);
            while left > window {
                self.run(dst, src, window);
                (dst, src, left) = (dst + (window << to), src + WINDOW, left - window);
                fetch(src.wrapping_add(WINDOW), left.saturating_sub(window) << from);
            }
            self.run(dst, src, left);
        }
    }

    /// # Safety
    /// As for [`Kernel`]. `count` is not zero, and it [can address](Self::can_address) both sides.
    #[inline(always)]
    pub(crate) unsafe fn run(&self, dst: usize, src: usize, count: usize) {
        debug_assert!(
            count != 0 && self.can_address(dst, self.to) && self.can_address(src, self.from)
        );
        // SAFETY: the same conditions.
        unsafe {
            match self.kernels {
                Kernels::Vector(kernel) if count.is_multiple_of(BLOCK) => {
                    kernel(dst, src, count / BLOCK)
                }
                _ => self.run_any(dst, src, count),
            }
        }
    }

    /// # Safety
    /// As for [`run`](Self::run).
    #[inline(never)]
    unsafe fn run_any(&self, dst: usize, src: usize, count: usize) {
        let Self { shifts: [to, from], spare: Workspace { addr: spare, .. }, .. } = *self;
        let at = |index: usize| (dst + (index << to), src + (index << from));
        let rest = count % BLOCK;
        // SAFETY: each kernel is given some of the caller's elements, or a block in the spare bytes.
        unsafe {
            match self.kernels {
                Kernels::Scalar(Some(kernel)) => return kernel(dst, src, count),
                Kernels::Scalar(None) => {
                    return convert_any((dst, self.to), (src, self.from), count);
                }
                _ if count >= BLOCK => self.blocks(dst, src, count / BLOCK),
                _ => {}
            }
            if rest == 0 {
                return;
            }
            if count > BLOCK && !(dst..at(count).0).contains(&src) {
                // The source is intact, so converting some of it again changes nothing.
                let (dst, src) = at(count - BLOCK);
                self.blocks(dst, src, 1);
            } else {
                let (dst, src) = at(count - rest);
                copy(spare, src, rest << from, false);
                self.blocks(spare, spare, 1);
                copy(dst, spare, rest << to, false);
            }
        }
    }

    /// # Safety
    /// As for a vector [`Kernel`]. That loads a whole block first, so one block may be over itself.
    #[inline(always)]
    unsafe fn blocks(&self, dst: usize, src: usize, count: usize) {
        // SAFETY: the same conditions.
        unsafe {
            match self.kernels {
                Kernels::Vector(kernel) => kernel(dst, src, count),
                _ => self.blocks_in_two_steps(dst, src, count),
            }
        }
    }

    /// # Safety
    /// As for [`blocks`](Self::blocks).
    #[inline(never)]
    unsafe fn blocks_in_two_steps(&self, dst: usize, src: usize, count: usize) {
        let Self { shifts: [to, from], kernels: Kernels::TwoVector(first, second), spare, .. } =
            *self
        else {
            return;
        };
        for (start, len) in cut(count, spare.len / BLOCK / size_of::<u32>()) {
            // SAFETY: these are the next of the caller's blocks, and the spare bytes hold them.
            unsafe {
                first(spare.addr, src + ((start * BLOCK) << from), len);
                second(dst + ((start * BLOCK) << to), spare.addr, len);
            }
        }
    }
}

/// Converts `count` adjacent elements if they are at least a block, and have a vector kernel. Returns whether
/// it did.
///
/// # Safety
/// As for [`Kernel`], and the sides are apart.
#[inline(never)]
pub(crate) unsafe fn convert_directly(
    (dst, to): (usize, ElementType),
    (src, from): (usize, ElementType),
    count: usize,
) -> bool {
    let (Some(kernel), Some(last)) = (vector_kernel(to, from), count.checked_sub(BLOCK)) else {
        return false;
    };
    // SAFETY: these are the caller's elements. Converting some of them again changes nothing.
    unsafe {
        if !count.is_multiple_of(BLOCK) {
            kernel(dst + last * to.size(), src + last * from.size(), 1);
        }
        kernel(dst, src, count / BLOCK);
    }
    true
}

/// For a pair that has no vector kernel of its own.
#[inline(never)]
fn rarer_kernels(to: ElementType, from: ElementType) -> Kernels {
    use ElementType::{BF16, F16, F32, I32};
    let middle = if matches!(to, F16 | BF16) || matches!(from, F16 | BF16) { F32 } else { I32 };
    match (vector_kernel(middle, from), vector_kernel(to, middle)) {
        // From `i32` to `bf16`, two steps would round twice.
        (Some(first), Some(second)) if (to, from) != (BF16, I32) => {
            Kernels::TwoVector(first, second)
        }
        _ => Kernels::Scalar(scalar_kernel(to, from)),
    }
}

#[inline(always)]
fn scalar_kernel(to: ElementType, from: ElementType) -> Option<Kernel> {
    #[inline(always)]
    fn kernel<S: Number>(to: ElementType, is_double: bool) -> Option<Kernel> {
        Some(match to {
            ElementType::F64 => convert::<f64, S>,
            // HVX has a kernel for each of the other pairs.
            _ if cfg!(target_feature = "hvx-length128b") && !is_double => return None,
            ElementType::U8 => convert::<u8, S>,
            ElementType::I8 => convert::<i8, S>,
            ElementType::I16 => convert::<i16, S>,
            ElementType::I32 => convert::<i32, S>,
            ElementType::F16 => convert::<f16, S>,
            ElementType::F32 => convert::<f32, S>,
            _ => return None,
        })
    }
    match from {
        ElementType::U8 => kernel::<u8>(to, false),
        ElementType::I8 => kernel::<i8>(to, false),
        ElementType::I16 => kernel::<i16>(to, false),
        ElementType::I32 => kernel::<i32>(to, false),
        ElementType::F16 => kernel::<f16>(to, false),
        ElementType::F32 => kernel::<f32>(to, false),
        ElementType::F64 => kernel::<f64>(to, true),
        _ => None,
    }
}

/// Evaluates `$body` with `$T` as the Rust type of `$element`.
macro_rules! with_type {
    ($element:expr, $T:ident => $body:expr) => {
        with_type!($element, $T => $body; U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, I64 i64,
            F16 f16, BF16 bf16, F32 f32, F64 f64)
    };
    ($element:expr, $T:ident => $body:expr; $($name:ident $rust:ty),+) => {
        match $element {
            $(ElementType::$name => {
                type $T = $rust;
                $body
            })+
        }
    };
}

/// One slow loop for every pair of types, which looks at the types for each element.
///
/// # Safety
/// As for [`Kernel`]; elements are aligned if [`ALIGNED_ELEMENTS`].
#[inline(never)]
pub(crate) unsafe fn convert_any(
    (dst, to): (usize, ElementType),
    (src, from): (usize, ElementType),
    count: usize,
) {
    for i in 0..count {
        let source = ptr::with_exposed_provenance::<u8>(src + i * from.size());
        let target = ptr::with_exposed_provenance_mut::<u8>(dst + i * to.size());
        // SAFETY: the element is accessible on both sides, and any bits are a `Number`.
        unsafe {
            // Hidden from the optimiser, which would else make a loop for each pair after all.
            let value = black_box(with_type!(from, T => read::<T>(source.cast()).exact()));
            write_nearest(target, to, value);
        }
    }
}

/// `value` as an element of the type `to`, repeated. It is a third of the code of [`convert_any`].
#[inline(never)]
pub(crate) fn pattern_nearest(to: ElementType, value: f64) -> FillPattern {
    let mut element = 0_u64;
    // SAFETY: a `u64` holds any element, aligned.
    unsafe { write_nearest((&raw mut element).cast(), to, Exact::Double(value)) };
    let mut bits = u64::from_le(element);
    for width in [8, 16, 32] {
        bits |= if 8 * to.size() <= width { bits << width } else { 0 };
    }
    FillPattern(bits)
}

/// # Safety
/// An element of the type `to` is writable at `target`, and aligned if [`ALIGNED_ELEMENTS`].
#[inline(always)]
unsafe fn write_nearest(target: *mut u8, to: ElementType, value: Exact) {
    // SAFETY: the same conditions.
    unsafe {
        match to {
            ElementType::F16 => write(target.cast(), f16::nearest(value)),
            ElementType::BF16 => write(target.cast(), bf16::nearest(value)),
            ElementType::F32 => write(target.cast(), f32::nearest(value)),
            ElementType::F64 => write(target.cast(), f64::nearest(value)),
            // Every integer type shares one rounding, and then only saturates.
            _ => {
                let long = Exact::Long(i64::nearest(value));
                with_type!(to, T => write(target.cast(), T::nearest(long)));
            }
        }
    }
}

/// # Safety
/// As for [`convert_any`].
unsafe fn convert<D: Number, S: Number>(dst: usize, src: usize, count: usize) {
    let to = ptr::with_exposed_provenance_mut::<D>(dst);
    let from = ptr::with_exposed_provenance::<S>(src);
    // SAFETY: the caller vouches for each element, and any bits are a `Number`.
    let one = |i| unsafe { write(to.add(i), D::nearest(read(from.add(i)).exact())) };
    // With HVX only pairs with `f64` come here, and unrolling those gains little.
    match cfg!(target_feature = "hvx-length128b") {
        true => rolled(0..count).for_each(one),
        false => (0..count).for_each(one),
    }
}
