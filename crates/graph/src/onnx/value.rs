//! What is known of a tensor before the model runs.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::proto;
use crate::graph::{self, Data, Element, Numbers, Tensor};

pub const FLOAT: Element = Element::Float(32);
pub const UINT8: Element = Element::Unsigned(8);
pub const INT32: Element = Element::Signed(32);
pub const INT64: Element = Element::Signed(64);

/// The element of a `TensorProto.DataType`.
pub fn element(code: i64) -> Element {
    match code {
        1 => FLOAT,
        2 => UINT8,
        3 => Element::Signed(8),
        4 => Element::Unsigned(16),
        5 => Element::Signed(16),
        6 => INT32,
        7 => INT64,
        9 => Element::Bool,
        10 => Element::Float(16),
        11 => Element::Float(64),
        12 => Element::Unsigned(32),
        13 => Element::Unsigned(64),
        14 => Element::Complex(64),
        15 => Element::Complex(128),
        16 => Element::Minifloat(16, "bfloat16"),
        17 => Element::Minifloat(8, "float8_e4m3fn"),
        18 => Element::Minifloat(8, "float8_e4m3fnuz"),
        19 => Element::Minifloat(8, "float8_e5m2"),
        20 => Element::Minifloat(8, "float8_e5m2fnuz"),
        21 => Element::Unsigned(4),
        22 => Element::Signed(4),
        23 => Element::Minifloat(4, "float4_e2m1fn"),
        24 => Element::Minifloat(8, "float8_e8m0fnu"),
        25 => Element::Unsigned(2),
        26 => Element::Signed(2),
        _ => Element::Unsized,
    }
}

/// `number` as `element` holds it. An integer that would wrap is not followed.
fn round(element: Element, number: f64) -> Option<f64> {
    let whole_within = |min: f64, end: f64| Some(number.trunc()).filter(|n| (min..end).contains(n));
    let rounded = match element {
        Element::Float(16) => half::f16::from_f64(number).into(),
        FLOAT => (number as f32).into(),
        Element::Float(64) => number,
        // The largest value, which stands for no limit, rounds up to 2^63.
        INT64 => number.trunc(),
        Element::Signed(bits) => {
            let end = 2_f64.powi(i32::from(bits) - 1);
            whole_within(-end, end)?
        }
        Element::Unsigned(bits) => whole_within(0.0, 2_f64.powi(bits.into()))?,
        Element::Bool => (number != 0.0).into(),
        _ => return None,
    };
    rounded.is_finite().then_some(rounded)
}

#[derive(Clone, Debug)]
pub struct Value {
    pub element: Element,
    /// Within the limits of [`graph::elements`].
    pub shape: Vec<u64>,
    /// All of its elements, if they are few and known. A float holds every size that matters.
    pub data: Option<Arc<[f64]>>,
}

impl Value {
    pub fn new(element: Element, shape: Vec<u64>) -> Result<Self> {
        graph::elements(&shape)?;
        Ok(Self { element, shape, data: None })
    }

    pub fn of(tensor: &Tensor) -> Self {
        let value = Self { element: tensor.element, shape: tensor.shape.clone(), data: None };
        value.with_data_at(tensor.data.clone())
    }

    pub fn with_data_at(self, data: Data) -> Self {
        let numbers = Numbers { element: self.element, count: self.elements(), data };
        self.with_data(if numbers.count == 0 { Some(Vec::new()) } else { numbers.read_short() })
    }

    pub fn elements(&self) -> u64 {
        self.shape.iter().product()
    }

    pub fn is_small(&self) -> bool {
        self.elements() <= Numbers::SHORT
    }

    /// Keeps `data` if it is all there and worth keeping.
    pub fn with_data(mut self, data: Option<Vec<f64>>) -> Self {
        let data = data.filter(|data| self.is_small() && data.len() as u64 == self.elements());
        self.data =
            data.and_then(|data| data.into_iter().map(|n| round(self.element, n)).collect());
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

/// A constant's type and shape, and where its elements are.
pub fn locate(tensor: &proto::Tensor) -> Result<(Value, Data)> {
    let value = Value::new(element(tensor.data_type.into()), sizes(&tensor.dims)?)?;
    let entry = |key| tensor.external_data.iter().find(|it| it.key == key).map(|it| &*it.value);
    let is_filled = |bytes: &&prost::bytes::Bytes| !bytes.is_empty();
    let packed = [&tensor.raw_data, &tensor.float_data, &tensor.double_data];
    let listed = [&tensor.int32_data, &tensor.int64_data, &tensor.uint64_data];
    let data = if let Some(bytes) = packed.into_iter().find(is_filled) {
        Data::stored(bytes.clone(), value.element, value.elements())
    } else if let Some(bytes) = listed.into_iter().find(is_filled) {
        Data::Varints(bytes.clone())
    } else if let (Some(path), Ok(offset)) =
        (entry("location"), entry("offset").unwrap_or("0").parse())
    {
        Data::External { path: path.into(), offset }
    } else {
        Data::Absent
    };
    Ok((value, data))
}
