//! Chooses evictions, then places the stays. If they fragment, it leaves more room and tries again.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::{Context, Result};
use vtcm::plan::{Outcome, Planner, Status, Tensor};
use vtcm_trace::{Row, Trace};

use crate::cover::Cover;
use crate::stays::{Stay, Stays};
use crate::steps::Steps;
use crate::tables::Tables;
use crate::tiles;

/// From this round on, a stay that finds no place is also broken up.
const FIRST_SPLITTING_ROUND: usize = 4;
/// In this round every wait is evicted, so each step is placed on its own.
const LAST_ROUND: usize = 12;
const MANY_STAYS: usize = 20_000;
const DEFAULT_BUDGET: u64 = 200_000;

/// The memory to fit in, and the effort to spend.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The bytes of VTCM.
    pub capacity: usize,
    /// What a streamed step keeps for its tiles. By default it keeps an eighth of the capacity, and
    /// once the stays are placed its tiles take the largest hole that it has.
    pub tile_bytes: Option<usize>,
    /// The alignment of the tiles.
    pub align: usize,
    /// The nodes that each attempt to place the stays may search.
    pub budget: Option<u64>,
}

/// Stays with their offsets, and what they cost.
#[derive(Debug)]
#[non_exhaustive]
pub struct Schedule {
    /// Each from a first use to a last, in order of tensor. The tiles follow.
    pub stays: Vec<Stay>,
    /// One for each stay.
    pub offsets: Vec<usize>,
    /// The same in the library's form, with fills started early.
    pub tables: Tables,
    /// How placing the stays went. Only awkward alignments can keep them from fitting.
    pub placement: Outcome,
    /// The steps whose own tensors exceed the capacity.
    pub streamed_steps: Vec<usize>,
    /// The most bytes that a step needs whatever is spilled.
    pub least_peak: usize,
    /// The bytes that go to DDR, apart from outputs and the last use of state.
    pub spill_bytes: usize,
    /// The bytes that come from DDR, apart from the first use of an input, a weight or state.
    pub fill_bytes: usize,
    /// No schedule spills and fills less in all.
    pub traffic_lower_bound: usize,
}

impl Schedule {
    /// Schedules `tensors`, which are those of the rows of `trace`, with no pins. If `progress` breaks, the
    /// search ends with a schedule that takes little time to find.
    pub fn find(
        trace: &Trace,
        tensors: &[Tensor],
        settings: &Settings,
        mut progress: impl FnMut(&Outcome) -> ControlFlow<()>,
    ) -> Result<Self> {
        let steps = Steps::new(trace, tensors, settings)?;
        let mut room = vec![settings.capacity; steps.numbers.len()];
        let choice = Cover::new(&steps, &room).with_context(|| trace.name().to_owned())?.choose();
        let (mut evicted, mut split) = (choice.evicted, Vec::new());
        let (mut round, mut nodes) = (0, 0);
        let (stays, mut offsets, mut placement) = loop {
            let stays = Stays::new(&steps, &evicted);
            let (offsets, outcome) = place(&stays.stays, settings, &mut progress)?;
            nodes += outcome.nodes;
            if outcome.status == Status::Fits || round == LAST_ROUND {
                break (stays, offsets, outcome);
            }
            round = if progress(&outcome).is_break() { LAST_ROUND } else { round + 1 };

            // Rounds are slow on a long trace, so there every step gives up more than any went over.
            let over = outcome.peak.saturating_sub(settings.capacity);
            let least_cut = if stays.stays.len() > MANY_STAYS { over + over / 4 } else { 0 };
            let mut cuts = vec![least_cut; room.len()];
            for (stay, offset) in stays.stays.iter().zip(offsets) {
                let over = (offset + stay.block.footprint()).saturating_sub(settings.capacity);
                if over > 0 {
                    let span = stay.block.steps();
                    let [from, to] = [span.start, span.end]
                        .map(|it| steps.numbers.partition_point(|&at| at < it));
                    cuts[from..to].iter_mut().for_each(|cut| *cut = over.max(*cut));
                    split.extend(stay.waits.clone().filter(|_| round >= FIRST_SPLITTING_ROUND));
                }
            }
            for (room, cut) in room.iter_mut().zip(cuts).filter(|&(_, cut)| cut > 0) {
                // What is held back at least doubles, so a step with slack soon feels it.
                *room = room.saturating_sub(cut.max(settings.capacity - *room));
            }
            match (round < LAST_ROUND).then(|| Cover::new(&steps, &room)) {
                Some(Ok(cover)) => evicted = cover.choose().evicted,
                _ => evicted.fill(true),
            }
            split.iter().for_each(|&wait| evicted[wait] = true);
        };

        let Stays { mut stays, uses, spill_bytes, fill_bytes, .. } = stays;
        usize::try_from(spill_bytes + fill_bytes)
            .ok()
            .context("the traffic overflows the address space")?;
        let streamed = steps.numbers.iter().zip(&steps.is_streamed).filter(|(_, is)| **is);
        if settings.tile_bytes.is_none() && placement.status == Status::Fits {
            tiles::widen(&mut stays, &mut offsets, settings.capacity);
            let ends = stays.iter().zip(&offsets).map(|(stay, at)| at + stay.block.footprint());
            placement.peak = ends.fold(placement.peak, usize::max);
        }
        placement.nodes = nodes;
        Ok(Self {
            tables: Tables::new(&steps, &stays, &offsets, uses)?,
            streamed_steps: streamed.map(|(&step, _)| step).collect(),
            least_peak: steps.needs.iter().copied().max().unwrap_or(0),
            spill_bytes: spill_bytes as usize,
            fill_bytes: fill_bytes as usize,
            traffic_lower_bound: choice.lower_bound as usize,
            stays,
            offsets,
            placement,
        })
    }

    /// A pinned row for each stay. The first stay of one of `rows` has its id, and a later one has
    /// its first step added.
    pub fn rows(&self, rows: &[Row]) -> Vec<Row> {
        let mut taken: HashSet<String> = rows.iter().map(|row| row.id.clone()).collect();
        let mut previous = None;
        let row = |(stay, &offset): (&Stay, &usize)| {
            let (steps, whole) = (stay.block.steps(), stay.tensor.map(|tensor| &rows[tensor]));
            let mut id = whole.map_or("tiles", |row| &row.id).to_owned();
            if stay.tensor.is_none() || stay.tensor == previous {
                while !taken.insert(id.clone()) || id == "tiles" {
                    id += &format!("@{}", steps.start);
                }
            }
            previous = stay.tensor;
            let mut row =
                Row::new(id, steps.start as u64..steps.end as u64, stay.block.size() as u64);
            row.offset = Some(offset as u64);
            row.alignment = whole.and_then(|row| row.alignment);
            row.alias = stay.block.donor();
            row
        };
        self.stays.iter().zip(&self.offsets).map(row).collect()
    }
}

fn place(
    stays: &[Stay],
    settings: &Settings,
    progress: &mut impl FnMut(&Outcome) -> ControlFlow<()>,
) -> Result<(Vec<usize>, Outcome)> {
    let blocks: Vec<_> = stays.iter().map(|stay| stay.block).collect();
    let (mut offsets, mut scratch) =
        (vec![0; blocks.len()], vec![0; Planner::scratch_len(blocks.len())]);
    let planner = Planner::new(&blocks).with_capacity(settings.capacity);
    let planner = planner.with_budget(settings.budget.unwrap_or(DEFAULT_BUDGET));
    // A lower peak saves no traffic, so the first fit will do.
    let outcome = planner.run_with(&mut offsets, &mut scratch, |so_far| match so_far.status {
        Status::Fits => ControlFlow::Break(()),
        _ => progress(so_far),
    })?;
    Ok((offsets, outcome))
}
