//! Finds where each constant is at run time.
//!
//! It stays in the model's file, or in its file of external data. One that is not there as a kernel reads it
//! goes in the tables if its values are known. If not, the user supplies it after the file.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use half::f16;
use vtcm_graph::{Data, Element, Graph, Numbers};

use crate::net::ALIGN;

/// In a place: it is in the tables' data, and not in the constants.
const IN_DATA: u32 = 1 << 31;

/// A constant that the user has to put among the others.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Supplied {
    /// Its name in the model.
    pub name: String,
    /// Where it goes in the constants.
    pub offset: u64,
    /// Its size.
    pub bytes: u64,
}

pub struct Constants<'a> {
    graph: &'a Graph,
    /// The file that the constants start with, if that is not the model's.
    pub external: Option<Arc<str>>,
    /// How much of the model's own file they start with: all of it, or none.
    pub file_bytes: u64,
    pub bytes: u64,
    pub supplied: Vec<Supplied>,
    /// The tables' data.
    pub data: Vec<u32>,
    known: HashMap<Vec<u32>, u32>,
    /// The start and the end of each part of the model's file that is used where it is.
    in_place: Vec<[usize; 2]>,
}

impl<'a> Constants<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let lists = graph.tensors.iter().flat_map(|tensor| {
            [Some(tensor.numbers()), tensor.quantisation.as_ref().map(|it| it.scales.clone())]
                .into_iter()
                .flatten()
        });
        let (mut external, mut external_bytes, mut is_in_file) = (None, 0, false);
        for list in lists {
            is_in_file |= graph.location(&list.data).is_some();
            if let Data::External { path, offset } = &list.data
                && external.get_or_insert_with(|| Arc::clone(path)) == path
            {
                let bytes =
                    list.count.saturating_mul(list.element.bits().unwrap_or(0).into()).div_ceil(8);
                external_bytes = offset.saturating_add(bytes).max(external_bytes);
            }
        }
        let file_bytes =
            if is_in_file && external.is_none() { graph.file().len() as u64 } else { 0 };
        let (bytes, (supplied, data, known, in_place)) =
            (file_bytes + external_bytes, Default::default());
        Self { graph, external, file_bytes, bytes, supplied, data, known, in_place }
    }

    /// The header's words for the rest of the model's file: where the data lists its parts, how many there are,
    /// and their digest.
    pub fn fingerprint(&mut self) -> [u32; 3] {
        self.in_place.push([self.file_bytes as usize; 2]);
        self.in_place.sort_unstable();
        let (mut parts, mut digest, mut done) = (Vec::new(), 0_u32, 0);
        for &[start, end] in &self.in_place {
            if done < start {
                let (words, tail) = self.graph.file()[done..start].as_chunks();
                for word in words
                    .iter()
                    .map(|&word| u32::from_le_bytes(word))
                    .chain(tail.iter().map(|&byte| byte.into()))
                {
                    digest = (digest.rotate_left(5) ^ word).wrapping_mul(0x0100_0193);
                }
                parts.extend([done as u32, start as u32]);
            }
            done = done.max(end);
        }
        let count = parts.len() as u32 / 2;
        [self.add(parts), count, digest]
    }

    /// The index of `words` in the data, which has each list once.
    pub fn add(&mut self, words: Vec<u32>) -> u32 {
        *self.known.entry(words).or_insert_with_key(|words| {
            self.data.extend(words);
            (self.data.len() - words.len()) as u32
        })
    }

    pub fn add_bytes(&mut self, bytes: &[u8]) -> u32 {
        let word =
            |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        self.add(bytes.chunks(4).map(word).collect())
    }

    /// The place of `numbers`, as elements of the `wanted` type that take so many `bytes` in all.
    pub fn place(
        &mut self,
        name: &str,
        numbers: &Numbers,
        wanted: Element,
        bytes: u64,
    ) -> Result<u32> {
        let is_as_wanted = numbers.element == wanted;
        let offset = match (&numbers.data, self.graph.location(&numbers.data)) {
            (_, Some(range)) if is_as_wanted && self.external.is_none() => {
                self.in_place.push([range.start, range.end]);
                range.start as u64
            }
            (Data::External { path, offset }, _)
                if is_as_wanted && self.external.as_ref() == Some(path) =>
            {
                *offset
            }
            (Data::Stored(stored), _) if is_as_wanted => {
                return Ok(IN_DATA | (4 * self.add_bytes(stored)));
            }
            _ => match encode(numbers, wanted) {
                Some(encoded) => return Ok(IN_DATA | (4 * self.add_bytes(&encoded))),
                None => {
                    let offset = self.bytes.next_multiple_of(ALIGN);
                    self.supplied.push(Supplied { name: name.into(), offset, bytes });
                    self.bytes = offset + bytes;
                    offset
                }
            },
        };
        ensure!(
            self.bytes < IN_DATA.into(),
            "the constants take {} B, and the limit is 2 GiB",
            self.bytes
        );
        Ok(offset as u32)
    }
}

/// The bytes of `numbers` as elements of another type, if the file has their values.
fn encode(numbers: &Numbers, element: Element) -> Option<Vec<u8>> {
    let word: fn(f64) -> u64 = match element {
        Element::Float(16) => |number| f16::from_f64(number).to_bits().into(),
        Element::Float(32) => |number| (number as f32).to_bits().into(),
        Element::Float(64) => f64::to_bits,
        Element::Signed(8..) => |number| number as i64 as u64,
        Element::Bool | Element::Unsigned(8..) => |number| number as u64,
        _ => return None,
    };
    let len = usize::from(element.bits()? / 8);
    Some(
        numbers
            .read()?
            .into_iter()
            .flat_map(|it| word(it).to_le_bytes().into_iter().take(len))
            .collect(),
    )
}
