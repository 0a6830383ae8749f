//! Builds TFLite files.

use flatbuffers::{FlatBufferBuilder, TableFinishedWIPOffset, UnionWIPOffset, WIPOffset};

use crate::tflite::schema::{
    Field, IDENTIFIER, buffer, model, operator, operator_code, subgraph, tensor,
};

type Table = WIPOffset<TableFinishedWIPOffset>;

/// A TFLite model of 32-bit floats. Tensors are numbered in the order that they are added.
#[derive(Default)]
#[expect(missing_debug_implementations, reason = "the builder has none")]
pub struct Tflite {
    builder: FlatBufferBuilder<'static>,
    tensors: Vec<Table>,
    buffers: Vec<Table>,
    codes: Vec<Table>,
    operators: Vec<Table>,
    inputs: Vec<i32>,
    outputs: Vec<i32>,
}

#[expect(missing_docs, reason = "the codes have the names that TFLite's schema gives them")]
impl Tflite {
    pub const ADD: u32 = 0;
    pub const DEQUANTIZE: u32 = 6;
    pub const FULLY_CONNECTED: u32 = 9;
    pub const MUL: u32 = 18;
    pub const RELU: u32 = 19;
    pub const RESHAPE: u32 = 22;
    pub const WHILE: u32 = 119;
}

impl Tflite {
    /// Adds a tensor with no data. A size of -1 is open, and is stored as 1.
    pub fn tensor(self, name: &str, shape: &[i32]) -> Self {
        self.add_tensor(name, shape, &[])
    }

    /// Adds a tensor that keeps its value between runs.
    pub fn variable(self, name: &str, shape: &[i32]) -> Self {
        self.add_tensor(name, shape, &[(tensor::IS_VARIABLE, 1)])
    }

    /// Adds a tensor whose elements are all 2.
    pub fn constant(mut self, name: &str, shape: &[i32]) -> Self {
        let bytes = 2_f32.to_le_bytes().repeat(shape.iter().product::<i32>() as usize);
        let data = self.builder.create_vector(&bytes).as_union_value();
        let table = self.table(&[(buffer::DATA, data)], &[]);
        self.buffers.push(table);
        let index = self.buffers.len() as u32;
        self.add_tensor(name, shape, &[(tensor::BUFFER, index)])
    }

    /// Adds an operator with no options.
    pub fn operator(mut self, code: u32, inputs: &[i32], outputs: &[i32]) -> Self {
        let lists =
            [(operator::INPUTS, self.list(inputs)), (operator::OUTPUTS, self.list(outputs))];
        let table = self.table(&lists, &[(operator::OPCODE_INDEX, self.codes.len() as u32)]);
        self.operators.push(table);
        let table = self.table(&[], &[(operator_code::BUILTIN_CODE, code)]);
        self.codes.push(table);
        self
    }

    /// Sets the model's inputs and outputs.
    pub fn ends(self, inputs: &[i32], outputs: &[i32]) -> Self {
        Self { inputs: inputs.into(), outputs: outputs.into(), ..self }
    }

    /// The file.
    pub fn encode(mut self) -> Vec<u8> {
        let builder = &mut self.builder;
        let lists = [
            (subgraph::TENSORS, builder.create_vector(&self.tensors).as_union_value()),
            (subgraph::INPUTS, builder.create_vector(&self.inputs).as_union_value()),
            (subgraph::OUTPUTS, builder.create_vector(&self.outputs).as_union_value()),
            (subgraph::OPERATORS, builder.create_vector(&self.operators).as_union_value()),
        ];
        let (main, empty) = (self.table(&lists, &[]), self.table(&[], &[]));
        self.buffers.insert(0, empty);
        let builder = &mut self.builder;
        let lists = [
            (model::OPERATOR_CODES, builder.create_vector(&self.codes).as_union_value()),
            (model::SUBGRAPHS, builder.create_vector(&[main]).as_union_value()),
            (model::BUFFERS, builder.create_vector(&self.buffers).as_union_value()),
        ];
        let root = self.table(&lists, &[(model::VERSION, 3)]);
        self.builder.finish(root, Some(IDENTIFIER));
        self.builder.finished_data().into()
    }

    fn add_tensor(mut self, name: &str, shape: &[i32], numbers: &[(Field, u32)]) -> Self {
        let stored: Vec<_> = shape.iter().map(|size| size.abs()).collect();
        let lists = [
            (tensor::NAME, self.builder.create_string(name).as_union_value()),
            (tensor::SHAPE, self.list(&stored)),
            (tensor::SHAPE_SIGNATURE, self.list(shape)),
        ];
        let table = self.table(&lists, numbers);
        self.tensors.push(table);
        self
    }

    fn list(&mut self, numbers: &[i32]) -> WIPOffset<UnionWIPOffset> {
        self.builder.create_vector(numbers).as_union_value()
    }

    /// A little-endian word also serves for a narrower field.
    fn table(
        &mut self,
        lists: &[(Field, WIPOffset<UnionWIPOffset>)],
        numbers: &[(Field, u32)],
    ) -> Table {
        let table = self.builder.start_table();
        lists.iter().for_each(|&(field, list)| self.builder.push_slot_always(field.slot(), list));
        numbers.iter().for_each(|&(field, word)| self.builder.push_slot_always(field.slot(), word));
        self.builder.end_table(table)
    }
}
