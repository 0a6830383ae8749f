//! TFLite models: reading their first subgraph, and writing an offline plan into them.

mod batch;
mod describe;
pub mod names;
pub mod options;
mod read;
pub mod schema;
mod state;
mod tables;
mod tensors;
mod write;

pub use read::read;
pub use write::with_offsets;

pub fn is_tflite(file: &[u8]) -> bool {
    file.get(4..8) == Some(schema::IDENTIFIER.as_bytes())
}
