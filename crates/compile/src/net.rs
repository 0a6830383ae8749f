//! The model as the compiler sees it: boxes of bytes, and which part of each an operator's loops reach.

use std::ops::Range;

pub const ROWS: usize = 0;
pub const COLUMNS: usize = 1;
pub const CHANNELS: usize = 2;
/// Each buffer starts on a vector.
pub const ALIGN: u64 = 128;

/// A number for the rows, the columns and the channels.
pub type Extent = [u32; 3];

/// A box of a value, or of a node's loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub start: Extent,
    pub end: Extent,
}

impl Block {
    pub fn whole(extent: Extent) -> Self {
        Self { start: [0; 3], end: extent }
    }

    pub fn with(mut self, axis: usize, range: Range<u32>) -> Self {
        (self.start[axis], self.end[axis]) = (range.start, range.end);
        self
    }

    pub fn rows(&self) -> Range<u32> {
        self.start[ROWS]..self.end[ROWS]
    }

    pub fn extent(&self) -> Extent {
        [0, 1, 2].map(|axis| self.end[axis] - self.start[axis])
    }

    pub fn is_empty(&self) -> bool {
        self.extent().contains(&0)
    }

    /// Whether it ends where the rows of `extent` do.
    pub fn ends_rows_of(&self, extent: Extent) -> bool {
        self.end[COLUMNS..] == extent[COLUMNS..]
    }
}

/// `0..len` in pieces of `size`.
pub fn pieces(len: u32, size: u32) -> impl ExactSizeIterator<Item = Range<u32>> + Clone {
    (0..len).step_by(size as usize).map(move |start| start..start.saturating_add(size).min(len))
}

/// Index `i` of a loop needs the positions from `(i * step + first) / divisor` to
/// `(i * step + last) / divisor`. If the reach `follows` no loop, the step is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reach {
    pub follows: Option<usize>,
    pub step: i64,
    pub first: i64,
    pub last: i64,
    pub divisor: i64,
}

impl Reach {
    pub fn whole(len: u32) -> Self {
        Self { follows: None, step: 0, first: 0, last: i64::from(len) - 1, divisor: 1 }
    }

    pub fn same(axis: usize) -> Self {
        Self { follows: Some(axis), step: 1, first: 0, last: 0, divisor: 1 }
    }

    pub fn is_same(&self) -> bool {
        self.follows.is_some_and(|axis| *self == Self::same(axis))
    }

    /// The positions, among `len`, that the `indices` of its loop need.
    pub fn apply(&self, indices: Range<u32>, len: u32) -> Range<u32> {
        let at = |index: u32, offset: i64| {
            (i64::from(index) * self.step + offset).div_euclid(self.divisor)
        };
        let start = at(indices.start, self.first).clamp(0, len.into());
        start as u32..(at(indices.end - 1, self.last) + 1).clamp(start, len.into()) as u32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Input,
    Output,
    /// Made and used within the model.
    Inner,
    /// Each use of a constant is a value of its own.
    Constant,
    /// Sums or scratch, which are never in DDR.
    Working,
}

#[derive(Clone, Debug)]
pub struct Value {
    /// Its index in the graph, unless it is sums or scratch.
    pub tensor: Option<usize>,
    pub role: Role,
    pub extent: Extent,
    pub element_bits: u32,
    pub writer: Option<usize>,
    /// From the first node that reads it to the one after the last.
    pub readers: Range<usize>,
}

impl Value {
    /// The element type of `tensor`, which this value holds, at the width that the tables have.
    pub fn element(&self, tensor: &vtcm_graph::Tensor) -> vtcm_graph::Element {
        match self.element_bits as u8 {
            bits if tensor.element.bits() == Some(bits) => tensor.element,
            bits => vtcm_graph::Element::Float(bits),
        }
    }

    pub fn bytes_of(&self, extent: Extent) -> u64 {
        extent
            .iter()
            .fold(self.element_bits.div_ceil(8).into(), |bytes, &len| bytes * u64::from(len))
    }

    pub fn bytes(&self) -> u64 {
        self.bytes_of(self.extent)
    }

    /// The VTCM that a buffer of `extent` takes.
    pub fn room_for(&self, extent: Extent) -> u64 {
        self.bytes_of(extent).next_multiple_of(ALIGN)
    }

    /// The extent of so many of its rows.
    pub fn rows(&self, rows: u32) -> Extent {
        [rows, self.extent[COLUMNS], self.extent[CHANNELS]]
    }

    /// Whether anything needs it after the nodes before `end`.
    pub fn outlasts(&self, end: usize) -> bool {
        self.role == Role::Output || self.readers.end > end
    }

    pub fn is_written_in(&self, nodes: &Range<usize>) -> bool {
        self.writer.is_some_and(|writer| nodes.contains(&writer))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub value: usize,
    /// For each axis of the value.
    pub reaches: [Reach; 3],
}

impl Operand {
    pub fn follows(&self, axis: usize) -> bool {
        self.reaches.iter().any(|reach| reach.follows == Some(axis))
    }

    /// Whether a band of the loops' rows is not one of the value's rows, as in a transpose.
    pub fn is_crosswise(&self) -> bool {
        self.follows(ROWS) && self.reaches[ROWS].follows != Some(ROWS)
    }
}

/// The operator of the graph that has the same index.
#[derive(Clone, Debug)]
pub struct Node {
    /// Usually the extent of its first output.
    pub loops: Extent,
    /// Whether a kernel can do a part of each loop.
    pub can_cut: [bool; 3],
    pub inputs: Vec<Option<Operand>>,
    pub parameter_count: usize,
    pub outputs: Vec<Option<Operand>>,
    pub sums: Option<Operand>,
    pub scratch: Option<Operand>,
}

impl Node {
    pub fn inputs(&self) -> impl Iterator<Item = &Operand> + Clone {
        self.inputs.iter().flatten()
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Operand> + Clone {
        self.outputs.iter().flatten()
    }

    /// In the order that a call has them.
    pub fn operands(&self) -> impl Iterator<Item = Option<&Operand>> {
        let listed = self.inputs.iter().chain(&self.outputs).map(Option::as_ref);
        listed.chain(self.sums.iter().chain(&self.scratch).map(Some))
    }
}

#[derive(Debug, Default)]
pub struct Net {
    /// The model's inputs come first, and then its outputs.
    pub values: Vec<Value>,
    pub nodes: Vec<Node>,
    /// What the rows of a band are a multiple of.
    pub band_rows: u32,
}

impl Net {
    /// The part of `operand` that a call over `loops` needs.
    pub fn block(&self, operand: &Operand, loops: &Block) -> Block {
        let extent = self.values[operand.value].extent;
        (0..3).fold(Block::whole(extent), |block, axis| {
            let reach = &operand.reaches[axis];
            let Some(along) = reach.follows else { return block };
            block.with(axis, reach.apply(loops.start[along]..loops.end[along], extent[axis]))
        })
    }

    /// The VTCM that all of a value takes.
    pub fn room(&self, value: usize) -> u64 {
        self.values[value].room_for(self.values[value].extent)
    }

    /// The VTCM of an optional operand that is always whole.
    pub fn working_room(&self, operand: &Option<Operand>) -> u64 {
        operand.map_or(0, |it| self.room(it.value))
    }

    /// The bytes that `nodes` move in any schedule: their constants, and the model's ends that they meet first.
    pub fn floor(&self, nodes: Range<usize>) -> u64 {
        let of_node = |index: usize| {
            let node = &self.nodes[index];
            let mut values = Vec::from_iter(node.inputs().chain(node.outputs()).map(|it| it.value));
            values.sort_unstable();
            values.dedup();
            let moved =
                values.into_iter().map(|it| &self.values[it]).filter(|value| match value.role {
                    Role::Input => value.readers.start == index,
                    Role::Output => value.writer == Some(index),
                    role => role == Role::Constant,
                });
            moved.map(Value::bytes).sum::<u64>()
        };
        nodes.map(of_node).sum()
    }
}
