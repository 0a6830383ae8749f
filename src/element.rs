//! The types that a tensor can hold.

use core::num::NonZeroUsize;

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
        self.nonzero_size().get()
    }

    #[inline]
    #[expect(clippy::indexing_slicing, reason = "the remainder is in range")]
    const fn nonzero_size(self) -> NonZeroUsize {
        SIZES[self as usize % SIZES.len()]
    }

    #[inline]
    pub(crate) const fn size_log2(self) -> u32 {
        self.nonzero_size().trailing_zeros()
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
    ($($rust:ty => $name:ident),*) => {
        /// By each type's number. A `match` would leave a table of its own wherever it is inlined.
        /// Its length is a power of two, so that a mask keeps an index in range.
        #[expect(clippy::indexing_slicing, reason = "a wrong index does not compile")]
        const SIZES: &[NonZeroUsize; 16] = &{
            let mut sizes = [NonZeroUsize::MIN; 16];
            $(sizes[ElementType::$name as usize] = NonZeroUsize::new(size_of::<$rust>()).unwrap();)*
            sizes
        };

        // A type that the list lacks does not compile.
        const _: fn(ElementType) = |element| match element {
            $(ElementType::$name)|* => {}
        };

        $(
            impl sealed::Sealed for $rust {}

            impl Element for $rust {
                const TYPE: ElementType = ElementType::$name;
            }
        )*
    };
}

elements!(
    u8 => U8, i8 => I8, i16 => I16, i32 => I32, f16 => F16, f32 => F32, f64 => F64,
    u16 => U16, u32 => U32, i64 => I64, bf16 => BF16
);
