//! A group whose operators pass bands of whole rows through rings. No row is made or loaded twice.
//!
//! It grows backwards from its last operator, since each one's bands follow from what the later ones read.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::rings::{Band, Cut, Read, loaded_slots, loads, made_slots};
use super::{CALL_WORK, Choice, Cost, DESCRIPTOR_WORK, Shape};
use crate::net::{Block, CHANNELS, Net, Node, Operand, ROWS, Reach, Role, pieces};

/// The output channels in a slice of weights: a quarter of them, within these bounds.
const SLICE: [u32; 2] = [8, 32];

/// What it costs to read one operator's weights again for each band, through two slices.
struct Slicing {
    node: usize,
    channels: u32,
    saved_memory: u64,
    extra: Cost,
}

pub struct Fusion<'a> {
    net: &'a Net,
    nodes: Range<usize>,
    band: u32,
    /// For each node, from the last.
    bands: Vec<Vec<Band>>,
    /// For each value from outside the group: its reads in order, and the cost of its tiles.
    reads: HashMap<usize, (Vec<Read>, Cost)>,
    rings: HashMap<usize, u32>,
    ends: BTreeMap<usize, Cost>,
    /// All but the ends and the scratch.
    own: Cost,
    scratch: u64,
    /// The cheapest first, for the memory that it saves.
    slicings: Vec<Slicing>,
}

impl<'a> Fusion<'a> {
    /// A group of no operators, before node `end`.
    pub fn new(net: &'a Net, end: usize, band: u32) -> Self {
        let (bands, reads, rings, ends, own, scratch, slicings) = Default::default();
        Self { net, nodes: end..end, band, bands, reads, rings, ends, own, scratch, slicings }
    }

    /// Adds the operator before its first.
    pub fn extend(&mut self) {
        self.nodes.start -= 1;
        let (net, index) = (self.net, self.nodes.start);
        let node = &net.nodes[index];
        let reads = Vec::from_iter(
            node.outputs().map(|it| self.reads.remove(&it.value).unwrap_or_default().0),
        );
        let bands = self.bands_of(node, &reads);
        for (output, reads) in node.outputs().zip(&reads) {
            self.add_output(node, output, &bands, reads);
        }
        for input in node.inputs() {
            self.add_input(node, input, &bands);
        }
        self.own.memory += net.working_room(&node.sums);
        self.own.work += CALL_WORK * bands.len() as u64;
        self.scratch = self.scratch.max(net.working_room(&node.scratch));
        if let Some(slicing) = self.slicing(index, bands.len() as u64) {
            let ratio = |it: &Slicing| it.extra.traffic as f64 / it.saved_memory as f64;
            let place = self.slicings.partition_point(|other| ratio(other) <= ratio(&slicing));
            self.slicings.insert(place, slicing);
        }
        self.bands.push(bands);
    }

    fn bands_of(&self, node: &Node, reads: &[Vec<Read>]) -> Vec<Band> {
        let rows = node.loops[ROWS];
        let mut demands = Vec::new();
        for (output, reads) in node.outputs().zip(reads) {
            let is_by_rows = output.reaches[ROWS] == Reach::same(ROWS);
            demands.extend(
                reads.iter().map(|read| (read.time, if is_by_rows { read.rows.end } else { rows })),
            );
        }
        demands.sort_unstable();
        let (band, multiple) =
            if node.can_cut[ROWS] { (self.band, self.net.band_rows) } else { (rows, rows) };
        let in_full = node.outputs().any(|it| self.net.values[it.value].outlasts(self.nodes.end));
        Cut { rows, band: band.min(rows), multiple: multiple.min(rows) }.bands(&demands, in_full)
    }

    fn add_output(&mut self, node: &Node, output: &Operand, bands: &[Band], reads: &[Read]) {
        let value = &self.net.values[output.value];
        let is_end = value.outlasts(self.nodes.end);
        self.rings.remove(&output.value);
        let cost = if is_end && reads.is_empty() && output.is_crosswise() {
            self.tiles(node, output, bands)
        } else {
            let is_by_rows = output.reaches[ROWS] == Reach::same(ROWS);
            let slots =
                if is_by_rows { made_slots(bands, reads, is_end) } else { value.extent[ROWS] };
            let last =
                bands.last().filter(|_| is_by_rows).map_or(slots, |band| band.rows.len() as u32);
            self.rings.insert(output.value, slots);
            let (memory, exposed) =
                (value.room_for(value.rows(slots)), value.bytes_of(value.rows(last)));
            Cost {
                memory,
                traffic: value.bytes(),
                work: DESCRIPTOR_WORK * bands.len() as u64,
                exposed,
            }
        };
        if is_end {
            self.ends.insert(output.value, cost);
        } else {
            self.ends.remove(&output.value);
            self.own.memory += cost.memory;
        }
    }

    fn add_input(&mut self, node: &Node, input: &Operand, bands: &[Band]) {
        let (value, is_crosswise) = (&self.net.values[input.value], input.is_crosswise());
        let (mut reads, mut tiles) = self.reads.remove(&input.value).unwrap_or_default();
        let read = |band: &Band| {
            let block = self.block(node, input, band);
            (!block.is_empty()).then(|| Read {
                time: band.time,
                node: self.nodes.start,
                rows: block.rows(),
                is_crosswise,
            })
        };
        // Each band needs the same of most constants.
        let distinct =
            if value.role == Role::Constant && !input.follows(ROWS) { &bands[..1] } else { bands };
        reads.extend(distinct.iter().filter_map(read));
        reads.sort_by_key(|read| (read.time, read.node));
        if is_crosswise {
            tiles += self.tiles(node, input, bands);
        }
        let mut cost = tiles;
        if !is_crosswise || self.rings.contains_key(&input.value) {
            let rows = reads.iter().filter(|read| !read.is_crosswise).map(|read| read.rows.clone());
            let loads = loads(rows.clone());
            let slots = loaded_slots(rows, &loads);
            let bytes =
                |load: &(usize, Range<u32>)| value.bytes_of(value.rows(load.1.len() as u32));
            self.rings.insert(input.value, slots);
            cost += Cost {
                memory: value.room_for(value.rows(slots)),
                traffic: loads.iter().map(bytes).sum(),
                work: DESCRIPTOR_WORK * loads.len() as u64,
                exposed: loads.first().map_or(0, bytes),
            };
        }
        if value.role == Role::Constant {
            self.own += cost;
        } else {
            self.ends.insert(input.value, cost);
            self.reads.insert(input.value, (reads, tiles));
        }
    }

    fn block(&self, node: &Node, operand: &Operand, band: &Band) -> Block {
        self.net.block(operand, &Block::whole(node.loops).with(ROWS, band.rows.clone()))
    }

    /// The cost of moving a tile of `operand` for each band.
    fn tiles(&self, node: &Node, operand: &Operand, bands: &[Band]) -> Cost {
        let (value, count) = (&self.net.values[operand.value], bands.len() as u64);
        let extents = bands.iter().map(|band| self.block(node, operand, band).extent());
        let largest =
            extents.clone().fold([1; 3], |most, it| [0, 1, 2].map(|axis| most[axis].max(it[axis])));
        Cost {
            memory: count.min(2) * value.room_for(largest),
            traffic: extents.map(|extent| value.bytes_of(extent)).sum(),
            work: DESCRIPTOR_WORK * count,
            exposed: value.bytes_of(largest),
        }
    }

    /// The constants of `node` that a slice of its channels needs only a part of.
    fn weights(&self, node: &'a Node) -> impl Iterator<Item = &'a Operand> + use<'a> {
        let net = self.net;
        node.inputs()
            .filter(|it| net.values[it.value].role == Role::Constant && it.follows(CHANNELS))
    }

    fn slicing(&self, index: usize, bands: u64) -> Option<Slicing> {
        let node = &self.net.nodes[index];
        let is_plain = |it: &Operand| {
            !it.follows(ROWS) && it.reaches.iter().all(|it| it.follows.is_none() || it.is_same())
        };
        let has_only_rings = !node.inputs().chain(node.outputs()).any(Operand::is_crosswise);
        (node.can_cut[CHANNELS] && has_only_rings && self.weights(node).all(is_plain))
            .then_some(())?;
        let all = node.loops[CHANNELS];
        let channels = (all / 4).next_multiple_of(SLICE[0]).clamp(SLICE[0], SLICE[1]).min(all);
        let more_calls = bands * u64::from(all.div_ceil(channels) - 1);
        let (mut whole, mut sliced, mut extra) =
            (0, 0, Cost { work: CALL_WORK * more_calls, ..Cost::default() });
        for weights in self.weights(node) {
            let value = &self.net.values[weights.value];
            let slice =
                self.net.block(weights, &Block::whole(node.loops).with(CHANNELS, 0..channels));
            (whole, sliced) =
                (whole + self.net.room(weights.value), sliced + 2 * value.room_for(slice.extent()));
            extra += Cost {
                traffic: (bands - 1) * value.bytes(),
                work: DESCRIPTOR_WORK * more_calls,
                ..Cost::default()
            };
        }
        (whole > sliced).then(|| Slicing {
            node: index,
            channels,
            saved_memory: whole - sliced,
            extra,
        })
    }

    /// What it takes apart from its ends. More operators can only add to that.
    pub fn least_memory(&self) -> u64 {
        self.own.memory + self.scratch - self.slicings.iter().map(|it| it.saved_memory).sum::<u64>()
    }

    pub fn ends(&self) -> Vec<usize> {
        self.ends.keys().copied().collect()
    }

    pub fn choice(&self) -> Choice {
        let mut variants = vec![self.own + Cost { memory: self.scratch, ..Cost::default() }];
        for Slicing { saved_memory, extra, .. } in &self.slicings {
            let cost = variants[variants.len() - 1] + *extra;
            let (memory, exposed) =
                (cost.memory - saved_memory, cost.exposed.saturating_sub(*saved_memory));
            variants.push(Cost { memory, exposed, ..cost });
        }
        Choice {
            shape: Shape::Fused { band: self.band },
            variants,
            ends: self.ends.values().copied().collect(),
        }
    }

    /// Its calls and its rings, with the weights of so many operators `sliced`.
    pub fn calls(mut self, sliced: usize) -> (Vec<(usize, Block)>, HashMap<usize, u32>) {
        let mut timed = Vec::new();
        for (index, bands) in self.nodes.clone().zip(self.bands.iter().rev()) {
            let node = &self.net.nodes[index];
            let slicing = self.slicings[..sliced].iter().find(|it| it.node == index);
            for weights in self.weights(node).filter(|_| slicing.is_some()) {
                self.rings.remove(&weights.value);
            }
            let slices = pieces(node.loops[CHANNELS], slicing.map_or(u32::MAX, |it| it.channels));
            for band in bands {
                let loops = Block::whole(node.loops).with(ROWS, band.rows.clone());
                timed.extend(
                    slices.clone().map(|slice| (band.time, index, loops.with(CHANNELS, slice))),
                );
            }
        }
        timed.sort_by_key(|&(time, ..)| time);
        (timed.into_iter().map(|(_, index, loops)| (index, loops)).collect(), self.rings)
    }
}
