//! The numbers from TFLite's `schema.fbs` that the reader and the writer need.

use crate::graph::Element;

pub const IDENTIFIER: &str = "TFL3";

/// The place of a field in its table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field(pub u16);

impl Field {
    /// Its offset in the table's vtable.
    pub const fn slot(self) -> u16 {
        4 + 2 * self.0
    }
}

pub mod model {
    use super::Field;
    pub const VERSION: Field = Field(0);
    pub const OPERATOR_CODES: Field = Field(1);
    pub const SUBGRAPHS: Field = Field(2);
    pub const BUFFERS: Field = Field(4);
    pub const METADATA: Field = Field(6);
    /// Every field but the version refers to a vector or a string.
    pub const FIELD_COUNT: u16 = 10;
}

pub mod operator_code {
    use super::Field;
    pub const DEPRECATED_BUILTIN_CODE: Field = Field(0);
    pub const CUSTOM_CODE: Field = Field(1);
    pub const BUILTIN_CODE: Field = Field(3);
}

pub mod subgraph {
    use super::Field;
    pub const TENSORS: Field = Field(0);
    pub const INPUTS: Field = Field(1);
    pub const OUTPUTS: Field = Field(2);
    pub const OPERATORS: Field = Field(3);
}

pub mod tensor {
    use super::Field;
    pub const SHAPE: Field = Field(0);
    pub const TYPE: Field = Field(1);
    pub const BUFFER: Field = Field(2);
    pub const NAME: Field = Field(3);
    pub const QUANTIZATION: Field = Field(4);
    pub const IS_VARIABLE: Field = Field(5);
    pub const SPARSITY: Field = Field(6);
    pub const SHAPE_SIGNATURE: Field = Field(7);
    pub const EXTERNAL_BUFFER: Field = Field(10);
}

pub mod operator {
    use super::Field;
    pub const OPCODE_INDEX: Field = Field(0);
    pub const INPUTS: Field = Field(1);
    pub const OUTPUTS: Field = Field(2);
    pub const OPTIONS_TYPE: Field = Field(3);
    pub const OPTIONS: Field = Field(4);
    pub const CUSTOM_OPTIONS: Field = Field(5);
    pub const LARGE_CUSTOM_OPTIONS_OFFSET: Field = Field(9);
}

pub mod buffer {
    use super::Field;
    pub const DATA: Field = Field(0);
    /// From the start of the file, for data that is stored after the FlatBuffer. Valid above 1.
    pub const OFFSET: Field = Field(1);
    pub const SIZE: Field = Field(2);
}

pub mod metadata {
    use super::Field;
    pub const NAME: Field = Field(0);
    pub const BUFFER: Field = Field(1);
}

pub mod quantization {
    use super::Field;
    pub const SCALE: Field = Field(2);
    pub const ZERO_POINT: Field = Field(3);
    pub const QUANTIZED_DIMENSION: Field = Field(6);
}

pub mod var_handle {
    use super::Field;
    pub const CONTAINER: Field = Field(0);
    pub const SHARED_NAME: Field = Field(1);
}

/// The `TensorType` of a variable's handle.
pub const RESOURCE: u8 = 13;

/// The element of a `TensorType`.
pub fn element(code: u8) -> Element {
    match code {
        0 => Element::Float(32),
        1 => Element::Float(16),
        2 => Element::Signed(32),
        3 => Element::Unsigned(8),
        4 => Element::Signed(64),
        6 => Element::Bool,
        7 => Element::Signed(16),
        8 => Element::Complex(64),
        9 => Element::Signed(8),
        10 => Element::Float(64),
        11 => Element::Complex(128),
        12 => Element::Unsigned(64),
        15 => Element::Unsigned(32),
        16 => Element::Unsigned(16),
        17 => Element::Signed(4),
        18 => Element::Minifloat(16, "bfloat16"),
        19 => Element::Signed(2),
        20 => Element::Unsigned(4),
        21 => Element::Minifloat(8, "float8_e4m3fn"),
        22 => Element::Minifloat(8, "float8_e5m2"),
        _ => Element::Unsized,
    }
}
