//! Builds TFLite files.

use std::mem::take;

use flatbuffers::{FlatBufferBuilder, TableFinishedWIPOffset, UnionWIPOffset, WIPOffset};

use crate::tflite::names::BUILTIN;
use crate::tflite::options::{Setting, settings};
use crate::tflite::schema::{
    Field, IDENTIFIER, RESOURCE, buffer, model, operator, operator_code, quantization, subgraph,
    tensor, var_handle,
};

type Table = WIPOffset<TableFinishedWIPOffset>;

const FLOAT32: u32 = 0;
const INT32: u32 = 2;
const INT8: u32 = 9;
const VAR_HANDLE_OPTIONS: u8 = 111;

/// A TFLite model, of 32-bit floats by default. Each subgraph's tensors are numbered in the order
/// that they are added.
#[derive(Default)]
#[expect(missing_debug_implementations, reason = "the builder has none")]
pub struct Tflite {
    builder: FlatBufferBuilder<'static>,
    tensors: Vec<Table>,
    buffers: Vec<Table>,
    codes: Vec<Table>,
    operators: Vec<Table>,
    subgraphs: Vec<Table>,
}

impl Tflite {
    /// Adds a tensor with no data. A size of -1 is open, and is stored as 1.
    pub fn tensor(self, name: &str, shape: &[i32]) -> Self {
        self.add_tensor(name, shape, &[], &[])
    }

    /// Adds a tensor that keeps its value between runs.
    pub fn variable(self, name: &str, shape: &[i32]) -> Self {
        self.add_tensor(name, shape, &[], &[(tensor::IS_VARIABLE, 1)])
    }

    /// Adds a tensor of signed bytes with no data, and its quantisation.
    pub fn quantised(mut self, name: &str, shape: &[i32], scale: f32, zero_point: i64) -> Self {
        let table = self.quantisation(&[scale], zero_point, 0);
        self.add_tensor(name, shape, &[table], &[(tensor::TYPE, INT8)])
    }

    /// Adds constant signed bytes, or words if there are four `bytes` to an element. They have one scale, or one
    /// for each position of `axis`.
    pub fn weights(
        mut self,
        name: &str,
        shape: &[i32],
        bytes: &[u8],
        (scales, axis): (&[f32], u32),
    ) -> Self {
        let element =
            if bytes.len() == shape.iter().product::<i32>() as usize { INT8 } else { INT32 };
        let table = self.quantisation(scales, 0, axis);
        self.add_constant(name, shape, (element, &[table]), bytes)
    }

    fn quantisation(
        &mut self,
        scales: &[f32],
        zero_point: i64,
        axis: u32,
    ) -> (Field, WIPOffset<UnionWIPOffset>) {
        let zero_points = vec![zero_point; scales.len()];
        let lists = [
            (quantization::SCALE, self.builder.create_vector(scales).as_union_value()),
            (quantization::ZERO_POINT, self.builder.create_vector(&zero_points).as_union_value()),
        ];
        let axis = Vec::from_iter((axis != 0).then_some((quantization::QUANTIZED_DIMENSION, axis)));
        (tensor::QUANTIZATION, self.table(&lists, &axis).as_union_value())
    }

    /// Adds a constant of these `values`.
    pub fn floats(self, name: &str, shape: &[i32], values: impl Iterator<Item = f32>) -> Self {
        self.add_constant(
            name,
            shape,
            (FLOAT32, &[]),
            &Vec::from_iter(values.flat_map(f32::to_le_bytes)),
        )
    }

    /// Adds a constant table of integers.
    pub fn table_of(self, name: &str, shape: &[i32], values: &[i32]) -> Self {
        let bytes = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
        self.add_constant(name, shape, (INT32, &[]), &bytes)
    }

    /// The number that the next tensor gets.
    pub fn next_tensor(&self) -> i32 {
        self.tensors.len() as i32
    }

    /// Adds a tensor whose elements are all 2.
    pub fn constant(self, name: &str, shape: &[i32]) -> Self {
        self.floats(name, shape, (0..shape.iter().product()).map(|_| 2.0))
    }

    /// Adds a constant list of integers.
    pub fn integers(self, name: &str, values: &[i32]) -> Self {
        self.table_of(name, &[values.len() as i32], values)
    }

    /// Adds a tensor that is a handle to the resource variable `name`, and the operator that makes it.
    pub fn handle(mut self, name: &str) -> Self {
        let index = self.tensors.len() as i32;
        let shared_name = self.builder.create_string(name).as_union_value();
        let options = self.table(&[(var_handle::SHARED_NAME, shared_name)], &[]);
        self.add_tensor("handle", &[], &[], &[(tensor::TYPE, RESOURCE.into())]).add_operator(
            "VAR_HANDLE",
            &[],
            &[index],
            Some((VAR_HANDLE_OPTIONS, options)),
        )
    }

    /// Adds an operator such as `CONV_2D stride_w=2 stride_h=2`, in the words of TFLite's schema.
    pub fn operator(mut self, line: &str, inputs: &[i32], outputs: &[i32]) -> Self {
        let mut words = line.split(' ');
        let name = words.next().unwrap_or_default();
        let given: Vec<_> = words.filter_map(|word| word.split_once('=')).collect();
        let member = options_member(name);
        let field = |(setting, field): (&Setting, u16)| {
            let text = |name: &str| given.iter().find(|it| it.0 == name).map(|it| it.1);
            let word = match *setting {
                Setting::Byte(name, _) | Setting::Int(name, _) => {
                    text(name)?.parse::<i32>().ok()? as u32
                }
                Setting::Float(name) => text(name)?.parse::<f32>().ok()?.to_bits(),
                Setting::Retired => return None,
            };
            Some((Field(field), word))
        };
        let numbers: Vec<_> = settings(member).iter().zip(0..).filter_map(field).collect();
        assert_eq!(numbers.len(), given.len(), "{line} has an unknown option");
        let options = (member > 0).then(|| (member, self.table(&[], &numbers)));
        self.add_operator(name, inputs, outputs, options)
    }

    /// Ends a subgraph, with its inputs and outputs. The first is the main one.
    pub fn ends(mut self, inputs: &[i32], outputs: &[i32]) -> Self {
        let (tensors, operators) = (take(&mut self.tensors), take(&mut self.operators));
        let lists = [
            (subgraph::TENSORS, self.builder.create_vector(&tensors).as_union_value()),
            (subgraph::INPUTS, self.list(inputs)),
            (subgraph::OUTPUTS, self.list(outputs)),
            (subgraph::OPERATORS, self.builder.create_vector(&operators).as_union_value()),
        ];
        let table = self.table(&lists, &[]);
        self.subgraphs.push(table);
        self
    }

    /// The file.
    pub fn encode(mut self) -> Vec<u8> {
        let empty = self.table(&[], &[]);
        self.buffers.insert(0, empty);
        let builder = &mut self.builder;
        let lists = [
            (model::OPERATOR_CODES, builder.create_vector(&self.codes).as_union_value()),
            (model::SUBGRAPHS, builder.create_vector(&self.subgraphs).as_union_value()),
            (model::BUFFERS, builder.create_vector(&self.buffers).as_union_value()),
        ];
        let root = self.table(&lists, &[(model::VERSION, 3)]);
        self.builder.finish(root, Some(IDENTIFIER));
        self.builder.finished_data().into()
    }

    fn add_operator(
        mut self,
        name: &str,
        inputs: &[i32],
        outputs: &[i32],
        options: Option<(u8, Table)>,
    ) -> Self {
        let mut lists =
            vec![(operator::INPUTS, self.list(inputs)), (operator::OUTPUTS, self.list(outputs))];
        let mut numbers = vec![(operator::OPCODE_INDEX, self.codes.len() as u32)];
        if let Some((member, table)) = options {
            lists.push((operator::OPTIONS, table.as_union_value()));
            numbers.push((operator::OPTIONS_TYPE, member.into()));
        }
        let table = self.table(&lists, &numbers);
        self.operators.push(table);
        let code = BUILTIN.iter().position(|&known| known == name).expect("it is a builtin");
        let table = self.table(&[], &[(operator_code::BUILTIN_CODE, code as u32)]);
        self.codes.push(table);
        self
    }

    fn add_constant(
        mut self,
        name: &str,
        shape: &[i32],
        (element, tables): (u32, &[(Field, WIPOffset<UnionWIPOffset>)]),
        bytes: &[u8],
    ) -> Self {
        let data = self.builder.create_vector(bytes).as_union_value();
        let table = self.table(&[(buffer::DATA, data)], &[]);
        self.buffers.push(table);
        let numbers = [(tensor::BUFFER, self.buffers.len() as u32), (tensor::TYPE, element)];
        self.add_tensor(name, shape, tables, &numbers)
    }

    fn add_tensor(
        mut self,
        name: &str,
        shape: &[i32],
        tables: &[(Field, WIPOffset<UnionWIPOffset>)],
        numbers: &[(Field, u32)],
    ) -> Self {
        let stored: Vec<_> = shape.iter().map(|size| size.abs()).collect();
        let lists = [
            (tensor::NAME, self.builder.create_string(name).as_union_value()),
            (tensor::SHAPE, self.list(&stored)),
            (tensor::SHAPE_SIGNATURE, self.list(shape)),
        ];
        let table = self.table(&[&lists, tables].concat(), numbers);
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

/// The member of the union `BuiltinOptions` that an operator takes.
fn options_member(name: &str) -> u8 {
    match name {
        "CONV_2D" => 1,
        "DEPTHWISE_CONV_2D" => 2,
        "AVERAGE_POOL_2D" | "MAX_POOL_2D" => 5,
        "SVDF" => 6,
        "FULLY_CONNECTED" => 8,
        "SOFTMAX" => 9,
        "CONCATENATION" => 10,
        "ADD" => 11,
        "RESIZE_BILINEAR" => 15,
        "MEAN" => 27,
        "STRIDED_SLICE" => 32,
        "TRANSPOSE_CONV" => 49,
        "RESIZE_NEAREST_NEIGHBOR" => 74,
        "CALL_ONCE" => 103,
        _ => 0,
    }
}
