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
    pub const IS_VARIABLE: Field = Field(5);
    pub const SHAPE_SIGNATURE: Field = Field(7);
    pub const EXTERNAL_BUFFER: Field = Field(10);
}

pub mod operator {
    use super::Field;
    pub const OPCODE_INDEX: Field = Field(0);
    pub const INPUTS: Field = Field(1);
    pub const OUTPUTS: Field = Field(2);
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

/// The element of a `TensorType`.
pub fn element(code: u8) -> Element {
    match code {
        21 | 22 => Element::Float { bits: 8 },
        1 | 18 => Element::Float { bits: 16 },
        0 => Element::Float { bits: 32 },
        10 => Element::Float { bits: 64 },
        19 => Element::Integer { bits: 2 },
        17 | 20 => Element::Integer { bits: 4 },
        3 | 6 | 9 => Element::Integer { bits: 8 },
        7 | 16 => Element::Integer { bits: 16 },
        2 | 15 => Element::Integer { bits: 32 },
        4 | 8 | 12 => Element::Integer { bits: 64 },
        11 => Element::Integer { bits: 128 },
        _ => Element::Unsized,
    }
}

/// What matters of a `BuiltinOperator`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    /// Element-wise over so many leading inputs.
    ElementWise(usize),
    Reshape,
    /// Runs another subgraph.
    ControlFlow(&'static str),
    /// The size of its output depends on the values in its input.
    DataDependent(&'static str),
    /// Gives a new result each time, even from constant inputs.
    Impure,
    Other,
}

pub fn behaviour(code: i32) -> Behaviour {
    match code {
        // ADD, MUL, SUB, DIV, MAXIMUM, MINIMUM, POW, SQUARED_DIFFERENCE
        0 | 18 | 41 | 42 | 55 | 57 | 78 | 99 => Behaviour::ElementWise(2),
        // LOGISTIC, RELU, RELU_N1_TO_1, RELU6, TANH, PRELU, LEAKY_RELU, ELU, HARD_SWISH, GELU
        14 | 19 | 20 | 21 | 28 | 54 | 98 | 111 | 117 | 150 => Behaviour::ElementWise(1),
        // FLOOR, EXP, NEG, SIN, LOG, SQRT, RSQRT, SQUARE, ABS, CEIL, COS, ROUND
        8 | 47 | 59 | 66 | 73 | 75 | 76 | 92 | 101 | 104 | 108 | 116 => Behaviour::ElementWise(1),
        // DEQUANTIZE, CAST, QUANTIZE
        6 | 53 | 114 => Behaviour::ElementWise(1),
        // RESHAPE, SQUEEZE, EXPAND_DIMS
        22 | 43 | 70 => Behaviour::Reshape,
        31 => Behaviour::ControlFlow("CALL"),
        118 => Behaviour::ControlFlow("IF"),
        119 => Behaviour::ControlFlow("WHILE"),
        129 => Behaviour::ControlFlow("CALL_ONCE"),
        200 => Behaviour::ControlFlow("STABLEHLO_WHILE"),
        206 => Behaviour::ControlFlow("STABLEHLO_COMPOSITE"),
        209 => Behaviour::ControlFlow("STABLEHLO_CASE"),
        103 => Behaviour::DataDependent("UNIQUE"),
        109 => Behaviour::DataDependent("WHERE"),
        // VAR_HANDLE, READ_VARIABLE, ASSIGN_VARIABLE, RANDOM_STANDARD_NORMAL, RANDOM_UNIFORM,
        // MULTINOMIAL
        142..=144 | 146 | 148 | 149 => Behaviour::Impure,
        _ => Behaviour::Other,
    }
}
