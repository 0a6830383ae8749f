//! A tensor's shape, type and quantisation.

use std::fmt;
use std::sync::Arc;

use super::Data;

/// A value that operators read or write.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tensor {
    /// As in the file, where it may be empty or repeated.
    pub name: String,
    /// Outermost first, in the format's own order. The product fits in 63 bits.
    pub shape: Vec<u64>,
    /// The type of its elements.
    pub element: Element,
    /// How its integers stand for real numbers.
    pub quantisation: Option<Arc<Quantisation>>,
    /// Where its value comes from.
    pub origin: Origin,
    /// A constant's elements, or those that state starts with.
    pub data: Data,
}

/// Where a tensor's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The caller.
    Input,
    /// The file, or operators on constants and shapes.
    Constant,
    /// The last run of the model. Operators may update it.
    State,
    /// The one operator that writes it.
    Computed,
}

/// The type of an element. Each number is its width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// One byte.
    Bool,
    /// Two's complement.
    Signed(u8),
    /// Not negative.
    Unsigned(u8),
    /// IEEE 754.
    Float(u8),
    /// Another floating-point format, under its name in NumPy's `ml_dtypes`.
    Minifloat(u8, &'static str),
    /// A pair of floats.
    Complex(u8),
    /// Strings, for example, whose bytes do not follow from a shape.
    Unsized,
}

/// Each element stands for `(element - zero point) * scale`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Quantisation {
    /// One for the tensor, or one for each position or block along `axis`.
    pub scales: Numbers,
    /// One for each scale, or one for all. If absent, they are 0.
    pub zero_points: Option<Numbers>,
    /// `None` if one scale serves the whole tensor.
    pub axis: Option<usize>,
    /// If present, the scales have the tensor's shape, with one for so many positions of `axis`.
    pub block: Option<u64>,
}

/// A list that stays in the file until it is asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Numbers {
    /// Their type in the file.
    pub element: Element,
    /// How many there are.
    pub count: u64,
    /// Where they are.
    pub data: Data,
}

impl Tensor {
    /// The product of its shape.
    pub fn elements(&self) -> u64 {
        self.shape.iter().product()
    }

    /// Its elements, if the file gives them.
    pub fn numbers(&self) -> Numbers {
        Numbers { element: self.element, count: self.elements(), data: self.data.clone() }
    }
}

impl Element {
    /// Its width, if that is fixed.
    pub fn bits(self) -> Option<u8> {
        match self {
            Self::Bool => Some(8),
            Self::Signed(bits) | Self::Unsigned(bits) | Self::Complex(bits) => Some(bits),
            Self::Float(bits) | Self::Minifloat(bits, _) => Some(bits),
            Self::Unsized => None,
        }
    }

    /// Whether it is a real floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_) | Self::Minifloat(..))
    }

    /// The bytes that `count` elements take when they are packed.
    pub(crate) fn bytes(self, count: u64) -> Option<u64> {
        let bytes = (u128::from(count) * u128::from(self.bits()?)).div_ceil(8);
        i64::try_from(bytes).ok().map(i64::unsigned_abs)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Signed(bits) => write!(f, "int{bits}"),
            Self::Unsigned(bits) => write!(f, "uint{bits}"),
            Self::Float(bits) => write!(f, "float{bits}"),
            Self::Minifloat(_, name) => f.write_str(name),
            Self::Complex(bits) => write!(f, "complex{bits}"),
            Self::Unsized => f.write_str("unsized"),
        }
    }
}

impl Quantisation {
    /// Whether both are known to give every element the same meaning.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        let zero_points = match (&self.zero_points, &other.zero_points) {
            (Some(a), Some(b)) => a.equals(b),
            (Some(only), None) | (None, Some(only)) => {
                only.read_short().is_some_and(|points| points.iter().all(|&point| point == 0.0))
            }
            (None, None) => true,
        };
        (self.axis, self.block) == (other.axis, other.block)
            && zero_points
            && self.scales.equals(&other.scales)
    }
}

impl Numbers {
    /// Shapes, axes and bounds are short. Longer lists are weights, which the readers leave alone.
    pub(crate) const SHORT: u64 = 256;
    /// The longest lists that are compared byte by byte, so that reading stays linear.
    const COMPARED_BYTES: usize = 64 << 10;

    /// Decodes them, unless the file lacks them or their type is an unusual one.
    pub fn read(&self) -> Option<Vec<f64>> {
        self.data.decode(self.element, self.count.try_into().ok()?)
    }

    pub(crate) fn read_short(&self) -> Option<Vec<f64>> {
        (self.count <= Self::SHORT).then(|| self.read()).flatten()
    }

    fn equals(&self, other: &Self) -> bool {
        let is_same_data = match (&self.data, &other.data) {
            (Data::Stored(a), Data::Stored(b)) | (Data::Varints(a), Data::Varints(b)) => {
                a.as_ptr() == b.as_ptr() || (a.len() <= Self::COMPARED_BYTES && a == b)
            }
            (a @ Data::External { .. }, b) => a == b,
            _ => false,
        };
        (self.element, self.count) == (other.element, other.count)
            && (is_same_data || self.read_short().is_some_and(|a| other.read_short() == Some(a)))
    }
}
