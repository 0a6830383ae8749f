//! The types that a tensor can hold.

use half::{bf16, f16};

/// The type of a tensor's elements, as a value. Elements are stored in the target's byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ElementType {
    /// [`u8`]
    U8,
    /// [`i8`]
    I8,
    /// [`i16`]
    I16,
    /// [`i32`]
    I32,
    /// [`struct@f16`], IEEE 754 half precision
    F16,
    /// [`f32`]
    F32,
    /// [`f64`]
    F64,
    /// [`u16`]
    U16,
    /// [`u32`]
    U32,
    /// [`i64`]
    I64,
    /// [`struct@bf16`], the top half of an `f32`
    BF16,
}

impl ElementType {
    /// The bytes in one element.
    #[inline]
    pub const fn size(self) -> usize {
        1 << self.size_log2()
    }

    #[inline]
    pub(crate) const fn size_log2(self) -> u32 {
        match self {
            Self::U8 | Self::I8 => 0,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 1,
            Self::I32 | Self::U32 | Self::F32 => 2,
            Self::I64 | Self::F64 => 3,
        }
    }
}

/// A Rust type that has an [`ElementType`]. It cannot be implemented outside this crate.
pub trait Element: bytemuck::Pod + sealed::Sealed {
    /// This type, as a value.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($rust:ty => $name:ident),*) => {$(
        impl sealed::Sealed for $rust {}

        impl Element for $rust {
            const TYPE: ElementType = ElementType::$name;
        }
    )*};
}

elements!(u8 => U8, i8 => I8, i16 => I16, i32 => I32, f16 => F16, f32 => F32, f64 => F64);
elements!(u16 => U16, u32 => U32, i64 => I64, bf16 => BF16);
