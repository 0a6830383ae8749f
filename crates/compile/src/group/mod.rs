//! The ways to run some neighbouring operators together, and what each costs.

mod fused;
mod rings;
mod tiled;

use std::collections::HashMap;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Range};

use self::fused::Fusion;
pub use self::rings::loads;
pub use self::tiled::Tiling;
use crate::net::{Block, Net, Operand, ROWS};

/// The most operators in a group. It keeps the search linear.
const MOST_FUSED: usize = 64;
/// The most bands that a tensor's rows are cut into.
const MOST_BANDS: u32 = 4096;
/// What a kernel's call and a descriptor cost, as the bytes that an engine might move meanwhile.
const CALL_WORK: u64 = 2048;
const DESCRIPTOR_WORK: u64 = 512;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub memory: u64,
    /// The bytes to and from DDR.
    pub traffic: u64,
    /// For its calls and descriptors. It decides between groups of equal traffic.
    pub work: u64,
    /// The first loads and the last stores, which only a neighbour's kernels can hide.
    pub exposed: u64,
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            memory: self.memory + other.memory,
            traffic: self.traffic.saturating_add(other.traffic),
            work: self.work.saturating_add(other.work),
            exposed: self.exposed + other.exposed,
        }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Bands of about so many rows pass through rings.
    Fused { band: u32 },
    /// All the operators do one tile, and then the next.
    Tiled(Tiling),
}

pub struct Choice {
    pub shape: Shape,
    /// What it costs apart from its ends. Each variant has one more operator's weights in slices, and so takes
    /// less memory.
    pub variants: Vec<Cost>,
    /// What each end costs, if that is in DDR.
    pub ends: Vec<Cost>,
}

/// The ways to run `nodes` as one group.
pub struct Choices {
    pub nodes: Range<usize>,
    /// The values, other than constants, that come from outside it or outlast it. They are in order.
    pub ends: Vec<usize>,
    pub all: Vec<Choice>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub nodes: Range<usize>,
    pub shape: Shape,
    pub variant: usize,
}

/// What a group does.
pub struct Calls {
    /// Each call's node and loops, in order.
    pub calls: Vec<(usize, Block)>,
    /// The slots of each value that has a ring, unless it is whole in VTCM. The others come in tiles.
    rings: HashMap<usize, u32>,
    nodes: Range<usize>,
}

impl Calls {
    /// The slots of the ring that `operand` is in, if it is in one.
    pub fn ring(&self, net: &Net, operand: &Operand) -> Option<u32> {
        let is_tiled =
            operand.is_crosswise() && !net.values[operand.value].is_written_in(&self.nodes);
        self.rings.get(&operand.value).copied().filter(|_| !is_tiled)
    }
}

impl Group {
    /// `None` if it has more than `most` calls.
    pub fn calls(&self, net: &Net, most: usize) -> Option<Calls> {
        let (calls, rings) = match self.shape {
            Shape::Tiled(tiling) => tiling.calls(net, &self.nodes, most)?,
            Shape::Fused { band } => {
                let mut fusion = Fusion::new(net, self.nodes.end, band);
                self.nodes.clone().for_each(|_| fusion.extend());
                fusion.calls(self.variant)
            }
        };
        (calls.len() <= most).then(|| Calls { calls, rings, nodes: self.nodes.clone() })
    }
}

/// Shows `visit` the groups that end before node `end`, and may fit in `capacity`.
pub fn each_ending_at(net: &Net, end: usize, capacity: u64, mut visit: impl FnMut(&Choices)) {
    let starts = || (end.saturating_sub(MOST_FUSED)..end).rev();
    starts().map_while(|start| tiled::choices(net, start..end, capacity)).for_each(|it| visit(&it));

    let tallest = starts().map(|node| net.nodes[node].loops[ROWS]).max().unwrap_or(1);
    let sizes = (0..31)
        .flat_map(|power| [2_u32 << power, 3 << power])
        .filter_map(|it| it.checked_mul(net.band_rows));
    let bands = [net.band_rows]
        .into_iter()
        .chain(sizes)
        .take_while(|&band| band / 2 < tallest.max(net.band_rows));
    let mut fusions = Vec::from_iter(
        bands.filter(|band| tallest / band <= MOST_BANDS).map(|band| Fusion::new(net, end, band)),
    );
    for start in starts() {
        fusions.iter_mut().for_each(Fusion::extend);
        fusions.retain(|fusion| fusion.least_memory() <= capacity);
        let Some(first) = fusions.first() else { return };
        visit(&Choices {
            nodes: start..end,
            ends: first.ends(),
            all: fusions.iter().map(Fusion::choice).collect(),
        });
    }
}

/// The least VTCM in which `node` runs by itself, with all its operands in DDR.
pub fn least_alone(net: &Net, node: usize) -> u64 {
    let choices = tiled::choices(net, node..node + 1, u64::MAX);
    let memory = |it: &Choice| (it.variants[0] + it.ends.iter().copied().sum()).memory;
    choices.iter().flat_map(|choices| choices.all.iter().map(memory)).min().unwrap_or(u64::MAX)
}
