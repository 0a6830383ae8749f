//! A group that works a tile of rows, columns and channels at a time. It pays for halos, and for what it reads
//! again. After its first operator come only those that need no more than the tile before them.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::{CALL_WORK, Choice, Choices, Cost, DESCRIPTOR_WORK, Shape};
use crate::net::{
    ALIGN, Block, CHANNELS, COLUMNS, Extent, Net, Node, Operand, ROWS, Reach, Role, pieces,
};

const MOST_CHAINED: usize = 6;
/// The most tiles along one loop.
const MOST_TILES: u32 = 1 << 16;
/// The size of a loop that is not cut.
const WHOLE: u32 = u32::MAX;
/// Columns are cut only in tiles of up to so many bands of rows. Taller ones can be cut by rows.
const MOST_BANDS_WITH_COLUMNS: u32 = 8;
/// DDR moves about so many bytes however few are wanted, so shorter runs of a spilled tensor count as that.
const BURST: u64 = 32;

#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    pub tile: Extent,
    /// Whether the outermost loop is the channels, so that weights are read once. If not, it is the innermost.
    pub channels_first: bool,
}

impl Tiling {
    pub const WHOLE: Self = Self { tile: [WHOLE; 3], channels_first: false };

    fn order(&self) -> [usize; 3] {
        if self.channels_first { [CHANNELS, ROWS, COLUMNS] } else { [ROWS, COLUMNS, CHANNELS] }
    }

    /// The calls of `nodes` and their rings, unless there are more than `most`.
    #[expect(clippy::type_complexity, reason = "the two are the parts of `Calls`")]
    pub(super) fn calls(
        &self,
        net: &Net,
        nodes: &Range<usize>,
        most: usize,
    ) -> Option<(Vec<(usize, Block)>, HashMap<usize, u32>)> {
        let order = self.order();
        let [outer, middle, inner] =
            order.map(|axis| pieces(net.nodes[nodes.start].loops[axis], self.tile[axis]));
        (outer.len() * middle.len() * inner.len() * nodes.len() <= most).then_some(())?;
        let mut calls = Vec::new();
        for (a, b) in outer.flat_map(|a| middle.clone().map(move |b| (a.clone(), b))) {
            for (c, node) in
                inner.clone().flat_map(|c| nodes.clone().map(move |node| (c.clone(), node)))
            {
                let cut = order
                    .into_iter()
                    .zip([a.clone(), b.clone(), c])
                    .filter(|it| self.tile[it.0] != WHOLE);
                calls.push((
                    node,
                    cut.fold(Block::whole(net.nodes[node].loops), |all, it| all.with(it.0, it.1)),
                ));
            }
        }
        let reduced = net.nodes[nodes.clone()].iter().filter(|node| node.sums.is_some());
        Some((calls, reduced.flat_map(Node::outputs).map(|it| (it.value, 1)).collect()))
    }
}

/// The positions that the tiles of one loop have of an operand.
#[derive(Clone, Copy)]
struct Along {
    tiles: u64,
    /// The sum and the largest, or `None` if it does not follow the loop.
    positions: Option<(u64, u64)>,
}

/// An operand that has tiles, under each size of each loop.
struct Measured {
    value: usize,
    /// The bytes along the axes that follow no loop.
    rest: u64,
    along: [Vec<Along>; 3],
    /// The loop that each of its axes follows.
    follows: [Option<usize>; 3],
}

impl Measured {
    fn new(net: &Net, node: &Node, operand: &Operand, sizes: &[Vec<u32>; 3]) -> Self {
        let (value, follows) = (&net.values[operand.value], operand.reaches.map(|it| it.follows));
        let along = [ROWS, COLUMNS, CHANNELS].map(|axis| {
            let place = follows.iter().position(|&it| it == Some(axis));
            let measure = |&size: &u32| {
                let tiles = pieces(node.loops[axis], size);
                let positions = place.map(|place| {
                    let lens = tiles.clone().map(|it| {
                        operand.reaches[place].apply(it, value.extent[place]).len() as u64
                    });
                    lens.fold((0, 1), |(sum, most), len| (sum + len, len.max(most)))
                });
                Along { tiles: tiles.len() as u64, positions }
            };
            sizes[axis].iter().map(measure).collect()
        });
        let rest = value.bytes_of(
            [0, 1, 2].map(|axis| if follows[axis].is_some() { 1 } else { value.extent[axis] }),
        );
        Self { value: operand.value, rest, along, follows }
    }

    /// The room for one tile, and the cost of moving them all, for the sizes that are `chosen`.
    fn cost(&self, net: &Net, chosen: [usize; 3], order: [usize; 3]) -> (u64, Cost) {
        let (value, along) =
            (&net.values[self.value], [0, 1, 2].map(|axis| self.along[axis][chosen[axis]]));
        let (mut tile, mut traffic, mut moves, mut is_changing) = (self.rest, self.rest, 1, false);
        for Along { tiles, positions } in order.into_iter().rev().map(|axis| along[axis]) {
            // A tile stays while the loops inside the last that it follows go round.
            is_changing |= positions.is_some() && tiles > 1;
            let (sum, most) = positions.unwrap_or((if is_changing { tiles } else { 1 }, 1));
            (tile, traffic) = (tile * most, traffic.saturating_mul(sum));
            moves *= if is_changing { tiles } else { 1 };
        }
        let extent = [0, 1, 2].map(|axis| {
            self.follows[axis]
                .and_then(|it| along[it].positions)
                .map_or(value.extent[axis], |it| it.1 as u32)
        });
        let [cuts_columns, cuts_channels] =
            [COLUMNS, CHANNELS].map(|axis| extent[axis] < value.extent[axis]);
        let run =
            value.bytes_of([1, if cuts_channels { 1 } else { extent[COLUMNS] }, extent[CHANNELS]]);
        if value.role == Role::Inner && (cuts_columns || cuts_channels) && run < BURST {
            traffic = (traffic / run).saturating_mul(BURST);
        }
        let descriptors =
            if cuts_columns && cuts_channels { moves * u64::from(extent[ROWS]) } else { moves };
        let room = tile.next_multiple_of(ALIGN);
        (
            room,
            Cost {
                memory: room * moves.min(2),
                traffic,
                work: descriptors.saturating_mul(DESCRIPTOR_WORK),
                exposed: tile,
            },
        )
    }
}

/// The tilings of `nodes` that may fit in `capacity`, unless the nodes cannot share tiles.
pub fn choices(net: &Net, nodes: Range<usize>, capacity: u64) -> Option<Choices> {
    let can_cut = shared_cuts(net, &nodes)?;
    let (members, loops) = (&net.nodes[nodes.clone()], net.nodes[nodes.start].loops);
    let sizes = [ROWS, COLUMNS, CHANNELS]
        .map(|axis| if can_cut[axis] { sizes(net, axis, loops[axis]) } else { vec![WHOLE] });
    let is_end = |value: usize| {
        let value = &net.values[value];
        value.role != Role::Constant && (!value.is_written_in(&nodes) || value.outlasts(nodes.end))
    };
    let operands = members.iter().flat_map(|node| node.inputs().chain(node.outputs()));
    let ends =
        Vec::from_iter(BTreeSet::from_iter(operands.map(|it| it.value).filter(|&it| is_end(it))));

    let mut measured = Vec::new();
    for node in members {
        let loaded = node.inputs().filter(|it| !net.values[it.value].is_written_in(&nodes));
        for operand in loaded.chain(node.outputs()) {
            // The result of sums is small, and whole.
            let is_whole = node.sums.is_some() && net.values[operand.value].is_written_in(&nodes);
            let whole =
                Operand { reaches: net.values[operand.value].extent.map(Reach::whole), ..*operand };
            let end = ends.binary_search(&operand.value).ok();
            measured.push((
                end,
                Measured::new(net, node, if is_whole { &whole } else { operand }, &sizes),
            ));
        }
    }
    let sums: u64 = members.iter().map(|node| net.working_room(&node.sums)).sum();
    let scratch = members.iter().map(|node| net.working_room(&node.scratch)).max().unwrap_or(0);

    let mut all = Vec::new();
    for chosen in each_choice(sizes.each_ref().map(Vec::len)) {
        let tile = [0, 1, 2].map(|axis| sizes[axis][chosen[axis]]);
        if tile[COLUMNS] != WHOLE
            && can_cut[ROWS]
            && tile[ROWS].min(loops[ROWS]) / net.band_rows > MOST_BANDS_WITH_COLUMNS
        {
            continue;
        }
        let calls = (0..3).map(|axis| u64::from(loops[axis].div_ceil(tile[axis]))).product::<u64>()
            * members.len() as u64;
        let has_two_orders = tile[CHANNELS] != WHOLE && tile[..CHANNELS] != [WHOLE; 2];
        for channels_first in [false, true].into_iter().take(1 + usize::from(has_two_orders)) {
            let tiling = Tiling { tile, channels_first };
            let mut own =
                Cost { memory: sums + scratch, work: CALL_WORK * calls, ..Cost::default() };
            let mut end_costs = vec![Cost::default(); ends.len()];
            for (end, operand) in &measured {
                let (room, cost) = operand.cost(net, chosen, tiling.order());
                match end {
                    Some(end) => end_costs[*end] += cost,
                    None if net.values[operand.value].role == Role::Constant => own += cost,
                    None => own.memory += room,
                }
            }
            if own.memory <= capacity {
                all.push(Choice {
                    shape: Shape::Tiled(tiling),
                    variants: vec![own],
                    ends: end_costs,
                });
            }
        }
    }
    Some(Choices { nodes, ends, all })
}

fn each_choice([a, b, c]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..a * b * c).map(move |index| [index / (b * c), index / c % b, index % c])
}

/// Which loops all of `nodes` can cut alike, if they form a chain.
fn shared_cuts(net: &Net, nodes: &Range<usize>) -> Option<[bool; 3]> {
    let first = &net.nodes[nodes.start];
    let mut can_cut = first.can_cut;
    for node in &net.nodes[nodes.start + 1..nodes.end] {
        let mut passed =
            node.inputs().filter(|it| net.values[it.value].is_written_in(nodes)).peekable();
        passed.peek()?;
        for input in passed {
            // A tile is read from its first element.
            (net.block(input, &Block::whole(node.loops)).start == [0; 3]).then_some(())?;
            let writer = &net.nodes[net.values[input.value].writer?];
            let output = writer.outputs().find(|it| it.value == input.value)?;
            for (axis, can_cut) in can_cut.iter_mut().enumerate() {
                *can_cut &= [input, output].iter().all(|it| it.reaches[axis] == Reach::same(axis));
            }
        }
        (0..3).for_each(|axis| {
            can_cut[axis] &= node.can_cut[axis] && node.loops[axis] == first.loops[axis]
        });
    }
    (nodes.len() == 1 || nodes.len() <= MOST_CHAINED && can_cut.contains(&true)).then_some(can_cut)
}

/// The sizes to try for a loop of `len`: all of it, and those that cut it about evenly.
fn sizes(net: &Net, axis: usize, len: u32) -> Vec<u32> {
    let counts = std::iter::successors(Some(2_u32), |count| Some(count + count.div_ceil(4)));
    let size = |count: u32| {
        let size = len.div_ceil(count);
        size.next_multiple_of(match axis {
            ROWS => net.band_rows,
            COLUMNS => 1,
            // Kernels want round numbers of channels.
            _ => (size.next_power_of_two() / 2).clamp(1, 32),
        })
    };
    let counts =
        counts.take_while(|&count| count < len.min(MOST_TILES)).chain([len.min(MOST_TILES)]);
    let mut sizes =
        Vec::from_iter([WHOLE].into_iter().chain(counts.map(size).filter(|&size| size < len)));
    sizes.dedup();
    sizes
}
