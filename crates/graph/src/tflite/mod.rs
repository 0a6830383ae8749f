//! TFLite models: reading their first subgraph, and writing an offline plan into them.

mod read;
pub mod schema;
mod tables;
mod write;

pub use read::read;
pub use write::with_offsets;

pub fn is_tflite(file: &[u8]) -> bool {
    file.get(4..8) == Some(schema::IDENTIFIER.as_bytes())
}
