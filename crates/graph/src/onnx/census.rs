//! Counts a file's fields before it is decoded. Two bytes can decode to a structure of hundreds, so
//! the file's size alone does not bound the memory.

use anyhow::{Context, Result, ensure};

use crate::{MAX_FIELDS, MAX_NESTING};

pub const DAMAGED: &str =
    "this is not an ONNX model, or it is cut short: export or download it again";

/// What the decoder makes of a field that has a length.
#[derive(Clone, Copy)]
enum Content {
    Model,
    Graph,
    Node,
    Attribute,
    Tensor,
    ValueInfo,
    Type,
    TensorType,
    Shape,
    /// A message with no message in it.
    Leaf,
    Numbers,
    Opaque,
}

impl Content {
    /// Follows `proto.rs`. Only a subgraph leads back to an earlier message.
    fn of_field(self, tag: u64) -> Self {
        match (self, tag) {
            (Self::Model, 7) | (Self::Attribute, 6) => Self::Graph,
            (Self::Graph, 1) => Self::Node,
            (Self::Graph, 11..=13) => Self::ValueInfo,
            (Self::Graph | Self::Attribute, 5) => Self::Tensor,
            (Self::Node, 5) => Self::Attribute,
            (Self::ValueInfo, 2) => Self::Type,
            (Self::Type, 1) => Self::TensorType,
            (Self::TensorType, 2) => Self::Shape,
            (Self::Model, 8) | (Self::Shape, 1) | (Self::Tensor, 13) => Self::Leaf,
            (Self::Attribute, 7 | 8) | (Self::Tensor, 1) => Self::Numbers,
            _ => Self::Opaque,
        }
    }
}

/// Refuses a file that is not whole, or that has too many fields or levels of subgraphs.
pub fn check(file: &[u8]) -> Result<()> {
    count(file, Content::Model, 0, &mut 0)
}

/// `graphs` is how many graphs the message is in.
fn count(mut message: &[u8], content: Content, graphs: usize, fields: &mut usize) -> Result<()> {
    while !message.is_empty() {
        let (tag, payload) = next_field(&mut message).context(DAMAGED)?;
        *fields += 1;
        match content.of_field(tag) {
            Content::Opaque => {}
            Content::Numbers => *fields += payload.len(),
            Content::Graph => {
                ensure!(graphs <= MAX_NESTING, "the limit is {MAX_NESTING} levels of subgraphs");
                count(payload, Content::Graph, graphs + 1, fields)?;
            }
            // These are the largest structures, so they count for more.
            inner @ (Content::Node | Content::Attribute | Content::Tensor) => {
                *fields += 3;
                count(payload, inner, graphs, fields)?;
            }
            inner => count(payload, inner, graphs, fields)?,
        }
        ensure!(*fields <= MAX_FIELDS, "the limit is {MAX_FIELDS} fields, apart from weights");
    }
    Ok(())
}

/// A field's tag, and its bytes if it has a length.
fn next_field<'a>(message: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    let key = varint(message)?;
    let mut payload: &[u8] = &[];
    match key & 7 {
        0 => _ = varint(message)?,
        1 => _ = message.split_off(..8)?,
        2 => {
            let len = varint(message)?.try_into().ok()?;
            payload = message.split_off(..len)?;
        }
        5 => _ = message.split_off(..4)?,
        _ => return None,
    }
    Some((key >> 3, payload))
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    prost::encoding::decode_varint(bytes).ok()
}
