//! Where a constant's elements are, and how to decode them.

use std::iter;
use std::sync::Arc;

use half::f16;
use prost::bytes::Bytes;
use prost::encoding::decode_varint;

use super::Element;

/// Where a tensor's elements are before the model runs.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Data {
    /// Nowhere: they are computed, or stored in a form that is not read.
    #[default]
    Absent,
    /// In the file, packed and little-endian. [`Graph::location`](crate::Graph::location) says where.
    Stored(Bytes),
    /// In the file, as ONNX's list of variable-length integers.
    Varints(Bytes),
    /// In another file, packed and little-endian. The path is as the model gives it, unchecked.
    External {
        /// Relative to the model's folder.
        path: Arc<str>,
        /// Of the first byte.
        offset: u64,
    },
    /// Worked out by the reader, from shapes and other short constants.
    Known(Arc<[f64]>),
    /// State that starts at a real value of 0, which is its zero point if it has one.
    Zero,
}

impl Data {
    /// `bytes`, if they are exactly `count` elements.
    pub(crate) fn stored(bytes: Bytes, element: Element, count: u64) -> Self {
        let is_whole = element.bytes(count) == Some(bytes.len() as u64);
        if is_whole { Self::Stored(bytes) } else { Self::Absent }
    }

    pub(super) fn decode(&self, element: Element, count: usize) -> Option<Vec<f64>> {
        let bits = usize::from(element.bits().filter(|&bits| bits <= 64)?);
        let words: Vec<u64> = match self {
            Self::Known(numbers) => return Some(numbers.to_vec()),
            Self::Stored(bytes) => bytes.chunks(bits.div_ceil(8)).map(little_endian).collect(),
            Self::Varints(bytes) => {
                let mut bytes = &bytes[..];
                iter::from_fn(|| decode_varint(&mut bytes).ok()).take(count).collect()
            }
            _ => return None,
        };
        // Elements narrower than a byte fill it from its low bits.
        let unpacked = words
            .into_iter()
            .flat_map(|word| (0..8).step_by(bits).map(move |shift| word >> shift << (64 - bits)));
        let number = |top_aligned: u64| {
            let word = top_aligned >> (64 - bits);
            Some(match element {
                Element::Bool | Element::Unsigned(_) => word as f64,
                Element::Signed(_) => (top_aligned as i64 >> (64 - bits)) as f64,
                Element::Float(16) => f16::from_bits(word as u16).into(),
                Element::Float(32) => f32::from_bits(word as u32).into(),
                Element::Float(64) => f64::from_bits(word),
                _ => return None,
            })
        };
        let numbers: Vec<_> = unpacked.take(count).map(number).collect::<Option<_>>()?;
        (numbers.len() == count).then_some(numbers)
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
