//! The steps of compiling, in order.

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use vtcm::program::Program;
use vtcm_graph::{Graph, Options};

use crate::buffers::Layout;
use crate::constants::Constants;
use crate::encode::Encoder;
use crate::net::{ALIGN, Net, Role};
use crate::order::Order;
use crate::place::{self, Placement};
use crate::search::{self, Plan};
use crate::{
    Buffer, End, Group, Kernel, MAX_CALLS, Section, Settings, Supplied, group, lower, summary,
};

/// The library's arenas are under 2 GiB.
const MOST_CAPACITY: u64 = i32::MAX as u64 / ALIGN * ALIGN;

/// A model that is ready to be compiled for any capacity.
#[derive(Debug)]
pub struct Model {
    graph: Graph,
    net: Net,
}

/// What compiling for a capacity gives.
#[derive(Debug)]
pub enum Outcome {
    /// The tables, which the library's checker has passed.
    Fits(Box<Compiled>),
    /// The operator that needs the most by itself, and the least capacity that would do.
    #[expect(missing_docs, reason = "the variant's text names its fields")]
    DoesNotFit { operator: usize, least_capacity: u64 },
}

/// A model's tables, and what they do.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The tables, in order.
    pub sections: Vec<Section>,
    /// The bytes of VTCM.
    pub peak: usize,
    /// The bytes of DDR for spilled tensors.
    pub ddr_bytes: usize,
    /// What checking the tables needs.
    pub scratch_words: usize,
    /// From DDR, in an inference.
    pub read_bytes: u64,
    /// To DDR.
    pub written_bytes: u64,
    /// The part of those two that no kernel runs in front of.
    pub waited_bytes: u64,
    /// The size of each input.
    pub input_bytes: Vec<usize>,
    /// The size of each output.
    pub output_bytes: Vec<usize>,
    /// The size of the constants.
    pub constant_bytes: usize,
    /// How many of those are the model's own file.
    pub file_bytes: usize,
    /// The file of external data that the constants start with in its place.
    pub external: Option<String>,
    /// What the constants have after the file.
    pub supplied: Vec<Supplied>,
    /// In order.
    pub groups: Vec<Group>,
    /// All that VTCM holds.
    pub buffers: Vec<Buffer>,
}

impl Compiled {
    /// The tables, as the library takes them.
    pub fn words(&self) -> Vec<u32> {
        words(&self.sections)
    }

    /// The bytes to and from DDR.
    pub fn traffic(&self) -> u64 {
        self.read_bytes + self.written_bytes
    }

    /// The calls of the kernel.
    pub fn calls(&self) -> usize {
        self.groups.iter().map(|group| group.calls).sum()
    }
}

#[derive(Debug)]
struct TooManyCalls {
    capacity: u64,
}

impl std::fmt::Display for TooManyCalls {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let capacity = self.capacity;
        write!(
            f,
            "in {capacity} B it takes over {MAX_CALLS} calls of its kernel, which is the limit: give it more"
        )
    }
}

fn words(sections: &[Section]) -> Vec<u32> {
    sections
        .iter()
        .flat_map(|section| &section.records)
        .flat_map(|record| &record.0)
        .copied()
        .collect()
}

impl Model {
    /// Rewrites `graph` for kernels, and refuses what cannot be compiled at any capacity.
    pub fn new(mut graph: Graph, options: &Options, settings: &Settings) -> Result<Self> {
        graph.rewrite_for_kernels();
        ensure!(!graph.operators.is_empty(), "the model has no operators");
        Ok(Self { net: lower::lower(&graph, options, settings)?, graph })
    }

    /// The operators that the tables have, and their tensors.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Its inputs, and its outputs.
    pub fn ends(&self) -> [Vec<End<'_>>; 2] {
        summary::ends(&self.graph, &self.net)
    }

    /// What its kernel has to compute, in the order of the kinds.
    pub fn kernels(&self) -> Vec<Kernel> {
        summary::kernels(&self.graph)
    }

    /// Its inputs, outputs and weights, once each.
    pub fn compulsory_bytes(&self) -> u64 {
        let moved = self.net.values.iter().filter(|it| match it.role {
            Role::Input | Role::Constant => it.readers.end != 0,
            role => role == Role::Output,
        });
        BTreeSet::from_iter(moved.map(|it| (it.tensor, it.bytes())))
            .into_iter()
            .map(|it| it.1)
            .sum()
    }

    /// The traffic with VTCM to spare. A constant that several operators share is read by each.
    pub fn least_traffic(&self) -> u64 {
        self.net.floor(0..self.net.nodes.len())
    }

    /// Constants that `compiled` accepts: the model's file, with zeros for what is not in it.
    pub fn constants(&self, compiled: &Compiled) -> Cow<'_, [u8]> {
        self.padded_file(compiled.file_bytes, compiled.constant_bytes)
    }

    fn padded_file(&self, file_bytes: usize, len: usize) -> Cow<'_, [u8]> {
        let file = &self.graph.file()[..file_bytes];
        if len == file_bytes {
            return file.into();
        }
        let mut padded = vec![0; len];
        padded[..file_bytes].copy_from_slice(file);
        padded.into()
    }

    /// The program with the least traffic that it finds for `capacity`.
    pub fn compile(&self, capacity: u64) -> Result<Outcome> {
        let (net, capacity) = (&self.net, capacity.min(MOST_CAPACITY) / ALIGN * ALIGN);
        let (least_capacity, operator) = self.neediest();
        if capacity < least_capacity {
            return Ok(Outcome::DoesNotFit { operator, least_capacity });
        }
        let (mut budget, mut step) = (capacity, (capacity / 256).max(ALIGN));
        // If the buffers fragment, the groups get less room. In the end no tensor is resident, and they cannot.
        loop {
            let may_keep = budget >= least_capacity;
            let plan =
                search::least_traffic(net, if may_keep { budget } else { capacity }, may_keep);
            let plan = plan.context("no plan was found, which is a bug in vtcm")?;
            let layout = self.lay_out(&plan, capacity)?;
            let placement = place::buffers(net, &layout, capacity)?;
            if placement.peak <= capacity {
                return self.finish(&plan, layout, &placement).map(|it| Outcome::Fits(it.into()));
            }
            ensure!(may_keep, "the buffers do not fit as priced, which is a bug in vtcm");
            (budget, step) = (budget.saturating_sub(step), 2 * step);
        }
    }

    /// The least capacity that it finds at which only [`least_traffic`](Self::least_traffic) moves, and the program.
    pub fn compile_for_least_traffic(&self) -> Result<(u64, Box<Compiled>)> {
        let mut capacity = search::least_capacity(&self.net).max(self.neediest().0);
        let mut step = (capacity / 256).next_multiple_of(ALIGN).max(ALIGN);
        loop {
            ensure!(
                capacity <= MOST_CAPACITY,
                "it needs {capacity} B to spill nothing: give a --capacity"
            );
            match self.compile(capacity) {
                Ok(Outcome::Fits(compiled)) if compiled.traffic() <= self.least_traffic() => {
                    return Ok((capacity, compiled));
                }
                Err(error) if !error.is::<TooManyCalls>() => return Err(error),
                // Its buffers fragment, or its bands are too small.
                _ => (capacity, step) = (capacity + step, 2 * step),
            }
        }
    }

    /// The program that makes one call for each operator, with no search. Tests compare the others with it.
    pub fn compile_whole(&self) -> Result<Compiled> {
        let plan = Plan::whole(&self.net);
        let layout = self.lay_out(&plan, MOST_CAPACITY)?;
        let placement = place::buffers(&self.net, &layout, MOST_CAPACITY)?;
        self.finish(&plan, layout, &placement)
    }

    /// The most VTCM that an operator needs by itself, and the first that does.
    fn neediest(&self) -> (u64, usize) {
        let needs =
            (0..self.net.nodes.len()).rev().map(|node| (group::least_alone(&self.net, node), node));
        needs.max_by_key(|it| it.0).unwrap_or_default()
    }

    fn lay_out(&self, plan: &Plan, capacity: u64) -> Result<Layout> {
        Layout::new(&self.net, plan, MAX_CALLS).context(TooManyCalls { capacity })
    }

    fn finish(&self, plan: &Plan, mut layout: Layout, placement: &Placement) -> Result<Compiled> {
        let Self { graph, net } = self;
        let groups = summary::groups(plan, &layout);
        let order = Order::new(&mut layout, &placement.lives);
        let mut encoder = Encoder { graph, net, layout: &layout, constants: Constants::new(graph) };
        let sections = encoder.encode(&order, &placement.offsets, &place::spills(net, &layout)?)?;
        let Constants { external, file_bytes, bytes, supplied, .. } = encoder.constants;
        let (file_bytes, constant_bytes) = (file_bytes as usize, bytes as usize);

        let (words, constants) = (words(&sections), self.padded_file(file_bytes, constant_bytes));
        let scratch_words = Program::scratch_len(&words)?;
        let program = Program::check(&words, &constants, &mut vec![0; scratch_words]);
        let program = program.context("the checker refused the tables, which is a bug in vtcm")?;
        Ok(Compiled {
            sections,
            peak: program.peak(),
            ddr_bytes: program.ddr_bytes(),
            scratch_words,
            read_bytes: program.ddr_read(),
            written_bytes: program.ddr_written(),
            waited_bytes: order.waited_bytes,
            input_bytes: program.inputs().iter().map(|it| it.bytes()).collect(),
            output_bytes: program.outputs().iter().map(|it| it.bytes()).collect(),
            constant_bytes,
            file_bytes,
            external: external.map(|path| path.to_string()),
            supplied,
            groups,
            buffers: summary::buffers(graph, net, &layout, placement),
        })
    }
}
