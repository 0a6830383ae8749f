//! Conversion, one element at a time. Every back end has it, for strides and for pairs of types with
//! no vector kernel.

use core::hint::black_box;
use core::ptr;

use half::{bf16, f16};

use super::ALIGNED_ELEMENTS;
use super::number::Number;
use crate::element::ElementType;
use crate::rows::Rows;

type Loop = unsafe fn(Rows, Rows, usize);

/// Converts equally spaced elements from one type to another.
#[derive(Clone, Copy)]
pub(crate) struct Converter {
    to: ElementType,
    from: ElementType,
    /// The pair's own loop. The rarer types have none, which keeps the code small.
    own: Option<Loop>,
}

impl Converter {
    #[inline(never)]
    pub(crate) fn new(to: ElementType, from: ElementType) -> Self {
        fn own<S: Number>(to: ElementType) -> Option<Loop> {
            Some(match to {
                ElementType::U8 => convert::<u8, S>,
                ElementType::I8 => convert::<i8, S>,
                ElementType::I16 => convert::<i16, S>,
                ElementType::I32 => convert::<i32, S>,
                ElementType::F16 => convert::<f16, S>,
                ElementType::F32 => convert::<f32, S>,
                ElementType::F64 => convert::<f64, S>,
                _ => return None,
            })
        }
        let own = match from {
            ElementType::U8 => own::<u8>(to),
            ElementType::I8 => own::<i8>(to),
            ElementType::I16 => own::<i16>(to),
            ElementType::I32 => own::<i32>(to),
            ElementType::F16 => own::<f16>(to),
            ElementType::F32 => own::<f32>(to),
            ElementType::F64 => own::<f64>(to),
            _ => None,
        };
        Self { to, from, own }
    }

    /// # Safety
    /// The source elements are readable, the destination's are writable, and no two overlap. If
    /// [`ALIGNED_ELEMENTS`], each is aligned to its size.
    #[inline(always)]
    pub(crate) unsafe fn run(self, dst: Rows, src: Rows, count: usize) {
        let is_aligned = |rows: Rows, element: ElementType| {
            (rows.addr | if count > 1 { rows.pitch } else { 0 }).is_multiple_of(element.size())
        };
        debug_assert!(!ALIGNED_ELEMENTS || is_aligned(dst, self.to) && is_aligned(src, self.from));
        // SAFETY: both loops ask what this function does, of elements of these two types.
        unsafe {
            match self.own {
                Some(own) => own(dst, src, count),
                None => convert_any((dst, self.to), (src, self.from), count),
            }
        }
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
/// As for [`Converter::run`].
#[inline(never)]
unsafe fn convert_any(
    (dst, to): (Rows, ElementType),
    (src, from): (Rows, ElementType),
    count: usize,
) {
    for i in 0..count {
        let source = ptr::with_exposed_provenance::<u8>(src.addr + i * src.pitch);
        let target = ptr::with_exposed_provenance_mut::<u8>(dst.addr + i * dst.pitch);
        // SAFETY: the element is accessible on both sides, and any bits are a `Number`.
        unsafe {
            // Hidden from the optimiser, which would else make a loop for each pair after all.
            let value = black_box(with_type!(from, T => read::<T>(source.cast()).exact()));
            with_type!(to, T => write(target.cast(), T::nearest(value)));
        }
    }
}

/// # Safety
/// The element is readable, and aligned if [`ALIGNED_ELEMENTS`].
#[inline(always)]
unsafe fn read<T>(from: *const T) -> T {
    // SAFETY: it is readable, and aligned where that is assumed.
    unsafe { if ALIGNED_ELEMENTS { from.read() } else { from.read_unaligned() } }
}

/// # Safety
/// The element is writable, and aligned if [`ALIGNED_ELEMENTS`].
#[inline(always)]
unsafe fn write<T>(to: *mut T, value: T) {
    // SAFETY: it is writable, and aligned where that is assumed.
    unsafe { if ALIGNED_ELEMENTS { to.write(value) } else { to.write_unaligned(value) } }
}

/// # Safety
/// As for [`Converter::run`].
unsafe fn convert<D: Number, S: Number>(dst: Rows, src: Rows, count: usize) {
    let each = |dst_pitch: usize, src_pitch: usize| {
        let from = ptr::with_exposed_provenance::<S>(src.addr);
        let to = ptr::with_exposed_provenance_mut::<D>(dst.addr);
        for i in 0..count {
            // SAFETY: the caller vouches for each element, and any bits are a `Number`.
            unsafe {
                let (to, from) = (to.byte_add(i * dst_pitch), from.byte_add(i * src_pitch));
                write(to, D::nearest(read(from).exact()));
            }
        }
    };
    // Constant strides let the compiler vectorise. Where it cannot, a second loop is only bulk.
    let vectorises = cfg!(any(target_feature = "sse2", target_feature = "neon"));
    if vectorises && dst.pitch == size_of::<D>() && src.pitch == size_of::<S>() {
        each(size_of::<D>(), size_of::<S>());
    } else {
        each(dst.pitch, src.pitch);
    }
}
