//! Chooses the kernel that converts one type to another, and has the scalar ones.

use core::hint::black_box;
use core::ptr;

use half::{bf16, f16};

use super::number::{Exact, Number};
use super::scalar::{ALIGNED_ELEMENTS, read, write};
use super::{Stage, cut};
use crate::element::ElementType;

/// Converts adjacent elements, given as `(dst, src, count)`.
///
/// # Safety
/// `count` is not zero, the source is readable, the destination is writable, and they are disjoint.
pub(crate) type Kernel = unsafe fn(usize, usize, usize);

/// Converts adjacent elements from one type to a different one.
#[derive(Clone, Copy)]
pub(crate) struct Converter {
    to: ElementType,
    from: ElementType,
    /// The pair's own kernel. The rarer types have none, which keeps the code small.
    own: Option<Kernel>,
    needs_alignment: bool,
}

impl Converter {
    #[inline(never)]
    pub(crate) fn new(to: ElementType, from: ElementType) -> Self {
        match super::vector_kernel(to, from) {
            None => {
                let needs_alignment = ALIGNED_ELEMENTS && vector_steps(to, from).is_none();
                Self { to, from, own: scalar_kernel(to, from), needs_alignment }
            }
            own => Self { to, from, own, needs_alignment: false },
        }
    }

    /// Whether [`run`](Self::run) may be given an `element` at `addr`.
    #[inline(always)]
    pub(crate) fn can_address(&self, addr: usize, element: ElementType) -> bool {
        !self.needs_alignment || addr.is_multiple_of(element.size())
    }

    /// # Safety
    /// As for [`Kernel`]; it [can address](Self::can_address) both sides.
    #[inline(always)]
    pub(crate) unsafe fn run(&self, dst: usize, src: usize, count: usize) {
        debug_assert!(self.can_address(dst, self.to) && self.can_address(src, self.from));
        // SAFETY: both loops ask what this function does, of elements of these two types.
        unsafe {
            match self.own {
                Some(own) => own(dst, src, count),
                None => convert_rare((dst, self.to), (src, self.from), count),
            }
        }
    }
}

/// Two vector kernels that convert by way of 32-bit elements, with the result of one rounding.
#[inline]
fn vector_steps(to: ElementType, from: ElementType) -> Option<[Kernel; 2]> {
    use ElementType::{BF16, F16, F32, I32};
    let middle = match (to, from) {
        // This would round twice.
        (BF16, I32) => return None,
        (F16 | BF16, _) | (_, F16 | BF16) => F32,
        _ => I32,
    };
    Some([super::vector_kernel(middle, from)?, super::vector_kernel(to, middle)?])
}

/// Converts a pair that has no kernel of its own.
///
/// # Safety
/// As for [`Converter::run`].
#[inline(never)]
unsafe fn convert_rare(
    (dst, to): (usize, ElementType),
    (src, from): (usize, ElementType),
    count: usize,
) {
    const PART: usize = 512;
    let Some([first, second]) = vector_steps(to, from) else {
        // SAFETY: with no vector kernels, the caller has aligned the elements.
        return unsafe { convert_any((dst, to), (src, from), count) };
    };
    let mut stage = Stage::<{ PART * size_of::<u32>() }>::new();
    for (start, len) in cut(count, PART) {
        // SAFETY: these are the next of the caller's elements, and the stage holds them.
        unsafe {
            first(stage.addr(), src + start * from.size(), len);
            second(dst + start * to.size(), stage.addr(), len);
        }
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
}

/// # Safety
/// As for [`convert_any`].
unsafe fn convert<D: Number, S: Number>(dst: usize, src: usize, count: usize) {
    let to = ptr::with_exposed_provenance_mut::<D>(dst);
    let from = ptr::with_exposed_provenance::<S>(src);
    for i in 0..count {
        // SAFETY: the caller vouches for each element, and any bits are a `Number`.
        unsafe { write(to.add(i), D::nearest(read(from.add(i)).exact())) };
    }
}
