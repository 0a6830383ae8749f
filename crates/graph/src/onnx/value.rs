//! What is known of a tensor before the model runs.

use std::iter;

use anyhow::{Context, Result};

use super::{census, proto};
use crate::graph::{self, Element};

/// Shapes, axes and scales are short. Longer tensors are weights, and their data is not read.
pub const MOST_KNOWN_ELEMENTS: u64 = 256;

/// A code of `TensorProto.DataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataType(pub i32);

impl DataType {
    pub const FLOAT: Self = Self(1);
    pub const UINT8: Self = Self(2);
    pub const INT32: Self = Self(6);
    pub const INT64: Self = Self(7);
    pub const BOOL: Self = Self(9);
    pub const DOUBLE: Self = Self(11);

    pub fn element(self) -> Element {
        match self.0 {
            25 | 26 => Element::Integer { bits: 2 },
            21 | 22 => Element::Integer { bits: 4 },
            2 | 3 | 9 => Element::Integer { bits: 8 },
            4 | 5 => Element::Integer { bits: 16 },
            6 | 12 => Element::Integer { bits: 32 },
            7 | 13 | 14 => Element::Integer { bits: 64 },
            15 => Element::Integer { bits: 128 },
            23 => Element::Float { bits: 4 },
            17..=20 | 24 => Element::Float { bits: 8 },
            10 | 16 => Element::Float { bits: 16 },
            1 => Element::Float { bits: 32 },
            11 => Element::Float { bits: 64 },
            _ => Element::Unsized,
        }
    }

    /// `number` as this type holds it, for the types that shapes are computed in.
    fn round(self, number: f64) -> Option<f64> {
        let rounded = match self {
            Self::FLOAT => (number as f32).into(),
            Self::DOUBLE => number,
            Self::INT64 => number.trunc(),
            Self::INT32 if number.abs() <= 2_f64.powi(31) => number.trunc(),
            Self::BOOL => (number != 0.0).into(),
            _ => return None,
        };
        rounded.is_finite().then_some(rounded)
    }
}

#[derive(Clone, Debug)]
pub struct Value {
    pub data_type: DataType,
    /// Within the limits of [`graph::elements`].
    pub shape: Vec<u64>,
    /// All of its elements, if they are few and known. A float holds every size that matters.
    pub data: Option<Vec<f64>>,
}

impl Value {
    pub fn new(data_type: DataType, shape: Vec<u64>) -> Result<Self> {
        graph::elements(&shape)?;
        Ok(Self { data_type, shape, data: None })
    }

    pub fn of_tensor(tensor: &proto::Tensor) -> Result<Self> {
        let value = Self::new(DataType(tensor.data_type), sizes(&tensor.dims)?)?;
        let data = value.is_small().then(|| decode(tensor, value.elements() as usize)).flatten();
        Ok(value.with_data(data))
    }

    pub fn elements(&self) -> u64 {
        self.shape.iter().product()
    }

    pub fn is_small(&self) -> bool {
        self.elements() <= MOST_KNOWN_ELEMENTS
    }

    /// Keeps `data` if it is all there and worth keeping.
    pub fn with_data(mut self, data: Option<Vec<f64>>) -> Self {
        let data = data.filter(|data| self.is_small() && data.len() as u64 == self.elements());
        self.data =
            data.and_then(|data| data.into_iter().map(|n| self.data_type.round(n)).collect());
        self
    }

    /// Computes each element from its coordinates, if there are few.
    pub fn with_each(self, element: impl Fn(&[u64]) -> Option<f64>) -> Self {
        let at = |mut flat: u64| {
            let mut index = vec![0; self.shape.len()];
            for (coordinate, &size) in index.iter_mut().zip(&self.shape).rev() {
                (*coordinate, flat) = (flat % size, flat / size);
            }
            element(&index)
        };
        let data = self.is_small().then(|| (0..self.elements()).map(at).collect()).flatten();
        self.with_data(data)
    }

    /// The element at `index`, which may be a coordinate in a shape that this one broadcasts to.
    pub fn at(&self, index: &[u64]) -> Option<f64> {
        let data = self.data.as_ref().filter(|data| !data.is_empty())?;
        let index = index.get(index.len().checked_sub(self.shape.len())?..)?;
        let axes = self.shape.iter().zip(index);
        let flat = axes.fold(0, |flat, (&size, &at)| flat * size + at.min(size - 1));
        data.get(flat as usize).copied()
    }
}

/// Checks that `numbers` can be dimensions.
pub fn sizes(numbers: &[i64]) -> Result<Vec<u64>> {
    let sizes = numbers.iter().map(|&number| u64::try_from(number).ok()).collect::<Option<_>>();
    sizes.with_context(|| format!("{:?} has a negative size", &numbers[..numbers.len().min(32)]))
}

fn decode(tensor: &proto::Tensor, count: usize) -> Option<Vec<f64>> {
    fn fixed<const N: usize>(bytes: &[u8], count: usize, read: fn([u8; N]) -> f64) -> Vec<f64> {
        bytes.as_chunks().0.iter().take(count).map(|&chunk| read(chunk)).collect()
    }
    let varints = |mut bytes: &[u8]| {
        iter::from_fn(|| census::varint(&mut bytes)).take(count).map(|n| n as i64 as f64).collect()
    };
    let raw = &tensor.raw_data[..];
    let or_typed = |typed| if raw.is_empty() { typed } else { raw };
    Some(match DataType(tensor.data_type) {
        DataType::FLOAT => {
            fixed(or_typed(&tensor.float_data), count, |b| f32::from_le_bytes(b).into())
        }
        DataType::DOUBLE => fixed(or_typed(&tensor.double_data), count, f64::from_le_bytes),
        DataType::INT64 if raw.is_empty() => varints(&tensor.int64_data),
        DataType::INT32 | DataType::BOOL if raw.is_empty() => varints(&tensor.int32_data),
        DataType::INT64 => fixed(raw, count, |b| i64::from_le_bytes(b) as f64),
        DataType::INT32 => fixed(raw, count, |b| i32::from_le_bytes(b).into()),
        DataType::BOOL => fixed(raw, count, |[byte]| byte.into()),
        _ => return None,
    })
}
