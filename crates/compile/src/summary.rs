//! What a compiled model does, for a report or a picture.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use vtcm::program::Op;
use vtcm_graph::{Element, Graph};

use crate::buffers::Layout;
use crate::describe::kind_of;
use crate::group::Shape;
use crate::net::{Net, ROWS, Role};
use crate::place::Placement;
use crate::search::Plan;

/// Operators that run together.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Group {
    /// Their indices.
    pub operators: Range<usize>,
    /// How it is cut.
    pub cut: Cut,
    /// The calls of the kernel.
    pub calls: usize,
    /// From DDR.
    pub read_bytes: u64,
    /// To DDR.
    pub written_bytes: u64,
}

/// How a group is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// Each operator is one call.
    Whole,
    /// Bands of up to so many rows pass through rings.
    Bands(u32),
    /// Tiles of so many rows, columns and channels.
    Tiles([u32; 3]),
}

/// Some bytes of VTCM.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Buffer {
    /// The name of its tensor.
    pub name: String,
    /// What it holds.
    pub holds: Holds,
    /// Its offsets.
    pub bytes: Range<usize>,
    /// The groups that use it.
    pub groups: Range<usize>,
    /// Those, and any neighbour behind whose kernels it is loaded or stored.
    pub life: Range<usize>,
}

/// What a buffer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    /// All of a tensor, or sums or scratch.
    Whole,
    /// So many of a tensor's rows.
    Ring(u32),
    /// A tile of a tensor.
    Tile,
    /// A constant, or a slice of one.
    Weights,
}

/// A kind of operator that the kernel is called for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// What the tables call it.
    pub kind: Op,
    /// What the file calls it.
    pub type_name: String,
    /// The indices of its operators.
    pub operators: Vec<usize>,
}

/// An input or an output of the model, as a program takes it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct End<'a> {
    /// The file's name for it.
    pub name: &'a str,
    /// The type of its elements.
    pub element: Element,
    /// Its sizes, outermost first.
    pub shape: &'a [u64],
}

/// `float32[1, 3, 224, 224]`.
impl fmt::Display for End<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.element, self.shape)
    }
}

pub fn ends<'a>(graph: &'a Graph, net: &Net) -> [Vec<End<'a>>; 2] {
    // The values start with the inputs, and then the outputs.
    let mut values = net.values.iter();
    [&graph.inputs, &graph.outputs].map(|side| {
        let tensors = side.iter().map(|&it| &graph.tensors[it]).zip(&mut values);
        tensors
            .map(|(it, value)| End { name: &it.name, element: value.element(it), shape: &it.shape })
            .collect()
    })
}

pub fn kernels(graph: &Graph) -> Vec<Kernel> {
    let mut kernels = BTreeMap::new();
    for (index, operator) in graph.operators.iter().enumerate() {
        let (kind, name) = (kind_of(graph, operator), &operator.type_name);
        let new = || Kernel { kind, type_name: name.clone(), operators: Vec::new() };
        kernels.entry((kind as u32, name)).or_insert_with(new).operators.push(index);
    }
    kernels.into_values().collect()
}

pub fn groups(plan: &Plan, layout: &Layout) -> Vec<Group> {
    let summarise = |(group, ends): (&crate::group::Group, &[usize])| {
        let calls = &layout.calls[ends[0]..ends[1]];
        let cut = match group.shape {
            _ if calls.len() == group.nodes.len() => Cut::Whole,
            Shape::Fused { .. } => {
                Cut::Bands(calls.iter().map(|it| it.loops.extent()[ROWS]).max().unwrap_or(1))
            }
            Shape::Tiled(_) => Cut::Tiles(calls[0].loops.extent()),
        };
        Group {
            operators: group.nodes.clone(),
            cut,
            calls: calls.len(),
            read_bytes: 0,
            written_bytes: 0,
        }
    };
    let mut groups =
        Vec::from_iter(plan.groups.iter().zip(layout.starts.windows(2)).map(summarise));
    for transfer in &layout.transfers {
        match transfer.is_load {
            true => groups[layout.group_of(transfer.deadline)].read_bytes += transfer.bytes,
            false => groups[layout.group_of(transfer.earliest - 1)].written_bytes += transfer.bytes,
        }
    }
    groups
}

pub fn buffers(graph: &Graph, net: &Net, layout: &Layout, placement: &Placement) -> Vec<Buffer> {
    let placed = layout.buffers.iter().zip(&placement.offsets).zip(&placement.lives);
    let summarise =
        |((buffer, &offset), life): ((&crate::buffers::Buffer, &usize), &Range<usize>)| {
            let value = &net.values[buffer.value];
            Buffer {
                name: value.tensor.map_or("sums or scratch", |it| &graph.tensors[it].name).into(),
                holds: match buffer.extent {
                    _ if value.role == Role::Constant => Holds::Weights,
                    extent if extent == value.extent => Holds::Whole,
                    [slots, ..] if buffer.is_ring => Holds::Ring(slots),
                    _ => Holds::Tile,
                },
                bytes: offset..offset + value.bytes_of(buffer.extent) as usize,
                groups: buffer.groups.clone(),
                life: life.clone(),
            }
        };
    placed.map(summarise).collect()
}
