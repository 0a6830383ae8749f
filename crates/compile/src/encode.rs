//! Writes the tables, in the format that `vtcm::program` reads.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use vtcm_graph::{Element, Graph, Tensor};

use crate::buffers::Layout;
use crate::constants::Constants;
use crate::describe::{MAX_WINDOWS, describe, kind_of};
use crate::net::{Block, Extent, Net, ROWS, Reach, Role, Value};
use crate::order::{Action, Order};
use crate::{FORMAT_VERSION, MAX_RANK};

const MAGIC: u32 = u32::from_le_bytes(*b"vtcm");
const NONE: u32 = u32::MAX;
/// An action has 24 bits for an operator's or a buffer's index.
const MOST_INDICES: usize = 1 << 24;

/// A part of the tables.
#[derive(Debug)]
#[non_exhaustive]
pub struct Section {
    /// What it holds.
    pub title: &'static str,
    /// Each record's words, with the name that the model has for it, if any.
    pub records: Vec<(Vec<u32>, String)>,
}

impl Section {
    fn unnamed(title: &'static str, records: impl IntoIterator<Item = Vec<u32>>) -> Self {
        Self { title, records: records.into_iter().map(|words| (words, String::new())).collect() }
    }

    fn of_words(title: &'static str, words: &[u32]) -> Self {
        Self::unnamed(title, words.chunks(12).map(Vec::from))
    }
}

pub struct Encoder<'a> {
    pub graph: &'a Graph,
    pub net: &'a Net,
    pub layout: &'a Layout,
    pub constants: Constants<'a>,
}

impl Encoder<'_> {
    /// `offsets` are those of the buffers, and `spills` those of the values that are spilled.
    pub fn encode(
        &mut self,
        order: &Order,
        offsets: &[usize],
        spills: &BTreeMap<usize, usize>,
    ) -> Result<Vec<Section>> {
        let (net, count) = (self.net, self.layout.buffers.len());
        ensure!(count <= MOST_INDICES, "it needs {count} buffers, and the limit is {MOST_INDICES}");
        let ends = self.graph.inputs.len() + self.graph.outputs.len();
        let rest = (ends..net.values.len()).filter(|value| !spills.contains_key(value));
        let values = Vec::from_iter((0..ends).chain(spills.keys().copied()).chain(rest));
        let mut numbers = vec![0; values.len()];
        let (mut tensors, mut places) = (Vec::new(), HashMap::new());
        for (&value, number) in values.iter().zip(0..) {
            numbers[value] = number;
            tensors.push(self.tensor(
                &net.values[value],
                spills.get(&value).copied(),
                &mut places,
            )?);
        }

        let buffers = self.buffers(offsets, &numbers);
        let (mut operators, mut ports, mut reaches) = (Vec::new(), Vec::new(), HashMap::new());
        for (index, operator) in self.graph.operators.iter().enumerate() {
            let name = format!("{} {}", operator.type_name, operator.name);
            operators.push((
                self.operator(index, ports.len())
                    .with_context(|| format!("operator {index}, {name}"))?,
                format!("{index}, {}: {name}", kind_of(self.graph, operator)),
            ));
            for (operand, buffer) in net.nodes[index].operands().zip(&self.layout.ports[index]) {
                let mut number = |reach: Reach| {
                    let count = reaches.len() as u32;
                    *reaches.entry(reach).or_insert(count)
                };
                let listed = operand.map_or([0; 3], |it| it.reaches.map(&mut number));
                ports.push([&[buffer.map_or(NONE, |it| it as u32)], &listed[..]].concat());
            }
        }
        let reaches =
            BTreeMap::from_iter(reaches.into_iter().map(|(reach, number)| (number, reach)));
        let reach = |it: &Reach| {
            [it.follows.unwrap_or(ROWS) as i64, it.step, it.first, it.last, it.divisor]
                .map(|it| it as u32)
                .into()
        };
        let actions = Vec::from_iter(order.actions.iter().flat_map(|&action| self.action(action)));
        let fingerprint = self.constants.fingerprint();
        // The checker takes this as proof that every text ends.
        self.constants.data.push(0);

        let Constants { bytes, data, .. } = &self.constants;
        let counts = [
            tensors.len(),
            buffers.len(),
            operators.len(),
            ports.len(),
            reaches.len(),
            data.len(),
            actions.len(),
        ];
        let header = [
            vec![MAGIC, FORMAT_VERSION],
            [&[*bytes as u32], &fingerprint[..]].concat(),
            [self.graph.inputs.len(), ends, ends + spills.len()].map(|it| it as u32).into(),
            counts.map(|it| it as u32).into(),
        ];
        Ok(vec![
            Section::unnamed("The format, the constants, and the counts of records", header),
            Section { title: "Tensors", records: tensors },
            Section::unnamed("Buffers", buffers),
            Section { title: "Operators", records: operators },
            Section::unnamed("Operands", ports),
            Section::unnamed("How operands follow loops", reaches.values().map(reach)),
            Section::of_words("Tables of rows, attributes and small constants", data),
            Section::of_words("Loads, stores, waits and calls", &actions),
        ])
    }

    /// `places` has those of the constants so far.
    fn tensor(
        &mut self,
        value: &Value,
        spill: Option<usize>,
        places: &mut HashMap<usize, u32>,
    ) -> Result<(Vec<u32>, String)> {
        let bits = value.element_bits as u8;
        let Some((index, tensor)) = value.tensor.map(|it| (it, &self.graph.tensors[it])) else {
            let element = if bits == 8 { Element::Unsigned(8) } else { Element::Signed(bits) };
            let words = [
                &[element_code(element), bits.into()],
                &value.extent[..],
                &shape(&[value.extent[2].into()]),
            ];
            return Ok((
                [&words.concat()[..], &UNQUANTISED, &[NONE]].concat(),
                "sums or scratch".into(),
            ));
        };
        let element = value.element(tensor);
        let home = match places.get(&index) {
            _ if value.role != Role::Constant => spill.map_or(NONE, |offset| offset as u32),
            Some(&place) => place,
            None => {
                self.constants.place(&tensor.name, &tensor.numbers(), element, value.bytes())?
            }
        };
        places.insert(index, home);
        let quantisation =
            self.quantisation(tensor).with_context(|| format!("{:?}", tensor.name))?;
        let words = [
            &[element_code(element), bits.into()],
            &value.extent[..],
            &shape(&tensor.shape),
            &quantisation,
            &[home],
        ];
        Ok((words.concat(), tensor.name.clone()))
    }

    /// The scale, the zero point, their count, axis and block, and the places of their lists.
    fn quantisation(&mut self, tensor: &Tensor) -> Result<[u32; 7]> {
        let Some(it) = &tensor.quantisation else { return Ok(UNQUANTISED) };
        let count = u32::try_from(it.scales.count)?;
        let mut list = |numbers: &vtcm_graph::Numbers, element, what: &str| {
            let known = numbers.read().filter(|all| !all.is_empty());
            ensure!(
                known.is_some() || count > 1,
                "its {what} are not in the file: save it with small tensors inside, as ONNX's default size_threshold does"
            );
            let first = known.as_ref().map_or(0.0, |all| all[0]);
            if known.is_some_and(|all| all.iter().all(|&it| it == first)) {
                return Ok((first, NONE));
            }
            Ok((
                first,
                self.constants.place(
                    &format!("the {what} of {}", tensor.name),
                    numbers,
                    element,
                    4 * numbers.count,
                )?,
            ))
        };
        let (scale, scales) = list(&it.scales, Element::Float(32), "scales")?;
        let zero_points =
            it.zero_points.as_ref().map(|it| list(it, Element::Signed(32), "zero points"));
        let (zero_point, zero_points) = zero_points.transpose()?.unwrap_or((0.0, NONE));
        let [axis, block] = [it.axis.unwrap_or(0) as u32, it.block.unwrap_or(0).try_into()?];
        Ok([
            (scale as f32).to_bits(),
            zero_point as i32 as u32,
            count,
            axis,
            block,
            scales,
            zero_points,
        ])
    }

    fn buffers(&mut self, offsets: &[usize], numbers: &[u32]) -> Vec<Vec<u32>> {
        let mut records = Vec::new();
        for (buffer, &offset) in self.layout.buffers.iter().zip(offsets) {
            let (value, [slots, columns, channels]) =
                (&self.net.values[buffer.value], buffer.extent);
            let pitch = value.bytes_of([1, columns, channels]) as u32;
            let entries =
                if buffer.is_ring && slots < value.extent[ROWS] { 2 * slots - 1 } else { slots };
            let table =
                self.constants.add((0..entries).map(|entry| entry % slots * pitch).collect());
            records.push(vec![
                numbers[buffer.value],
                offset as u32,
                slots,
                columns,
                channels,
                buffer.is_ring.into(),
                table,
            ]);
        }
        records
    }

    fn operator(&mut self, index: usize, first_operand: usize) -> Result<Vec<u32>> {
        let (node, mut it) =
            (&self.net.nodes[index], describe(self.graph, &self.graph.operators[index])?);
        it.windows.resize(MAX_WINDOWS, [1, 1, 1, 0]);
        let mut words = vec![it.kind as u32, it.activation.0 as u32];
        words.extend(it.activation.1.into_iter().chain(it.values).map(f32::to_bits));
        words.push(it.groups);
        words.extend(it.windows.as_flattened().iter().map(|&number| number as u32));
        let counts =
            [node.inputs.len(), node.parameter_count, node.outputs.len(), it.integers.len()];
        words.extend(counts.map(|count| count as u32));
        words.extend([
            node.sums.is_some().into(),
            node.scratch.is_some().into(),
            first_operand as u32,
        ]);
        words.push(self.constants.add(it.integers.iter().map(|&number| number as u32).collect()));
        words.push(self.constants.add_bytes((it.text + "\0").as_bytes()));
        words.extend(node.loops);
        Ok(words)
    }

    fn action(&self, action: Action) -> Vec<u32> {
        match action {
            Action::Wait => vec![0],
            Action::Transfer(index) => {
                let transfer = &self.layout.transfers[index];
                let extent = self.net.values[self.layout.buffers[transfer.buffer].value].extent;
                action_words(
                    [2, 1][usize::from(transfer.is_load)],
                    transfer.buffer,
                    (&transfer.block, extent),
                    0,
                )
            }
            Action::Call(index) => {
                let call = &self.layout.calls[index];
                action_words(
                    3,
                    call.node,
                    (&call.loops, self.net.nodes[call.node].loops),
                    call.seconds,
                )
            }
        }
    }
}

const UNQUANTISED: [u32; 7] = [1_f32.to_bits(), 0, 0, 0, 0, NONE, NONE];

/// The rank, and then the sizes.
fn shape(sizes: &[u64]) -> Vec<u32> {
    let padded = sizes.iter().map(|&size| size as u32).chain([0; MAX_RANK]).take(MAX_RANK);
    [sizes.len() as u32].into_iter().chain(padded).collect()
}

fn element_code(element: Element) -> u32 {
    match element {
        Element::Bool | Element::Unsigned(8) => 0,
        Element::Signed(8) => 1,
        Element::Signed(16) => 2,
        Element::Signed(32) => 3,
        Element::Float(16) => 4,
        Element::Float(32) => 5,
        Element::Float(64) => 6,
        Element::Unsigned(16) => 7,
        Element::Unsigned(32) => 8,
        Element::Signed(64) => 9,
        Element::Minifloat(16, "bfloat16") => 10,
        Element::Unsigned(..8) => 253,
        Element::Signed(..8) => 254,
        _ => 255,
    }
}

fn action_words(
    verb: u32,
    index: usize,
    (block, extent): (&Block, Extent),
    seconds: u32,
) -> Vec<u32> {
    let cut = Vec::from_iter((0..3).filter(|&axis| block.extent()[axis] != extent[axis]));
    let is_wide = cut.iter().any(|&axis| block.end[axis] > 0xFFFF);
    let flags = cut.iter().map(|axis| 4 << axis).sum::<u32>()
        | u32::from(is_wide) << 5
        | u32::from(seconds != 0) << 6;
    let mut words = vec![verb | flags | (index as u32) << 8];
    for (start, end) in cut.into_iter().map(|axis| (block.start[axis], block.end[axis])) {
        words.extend(if is_wide { vec![start, end] } else { vec![start | end << 16] });
    }
    words.extend((seconds != 0).then_some(seconds));
    words
}
