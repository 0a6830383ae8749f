//! Gives each buffer its offset in VTCM, and each spilled tensor its own in DDR.
//!
//! A step of these plans is a group. Spare VTCM goes to starting a buffer during the group before its own, so
//! that its first load runs behind that group's kernels, or to ending one during the group after.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use vtcm::plan::{Planner, Tensor};

use crate::buffers::Layout;
use crate::net::{Net, Role};

/// The nodes of the planner's search for buffers that have to fit, and for those that only help.
const BUDGETS: [u64; 2] = [100_000, 5_000];

pub struct Placement {
    pub offsets: Vec<usize>,
    /// The groups during which each buffer has its bytes.
    pub lives: Vec<Range<usize>>,
    pub peak: u64,
}

fn plan(
    lives: &[Range<usize>],
    sizes: &[u64],
    capacity: Option<u64>,
    budget: u64,
) -> Result<Placement> {
    let tensors = Vec::from_iter(
        lives.iter().zip(sizes).map(|(life, &size)| Tensor::new(life.clone(), size as usize)),
    );
    let planner = Planner::new(&tensors).with_budget(budget);
    let planner = capacity.map_or(planner, |it| planner.with_capacity(it as usize));
    let mut offsets = vec![0; tensors.len()];
    let outcome = planner.run(&mut offsets, &mut vec![0; Planner::scratch_len(tensors.len())])?;
    Ok(Placement { offsets, lives: lives.into(), peak: outcome.peak as u64 })
}

/// Its peak is over `capacity` if the buffers fragment.
pub fn buffers(net: &Net, layout: &Layout, capacity: u64) -> Result<Placement> {
    let sizes =
        Vec::from_iter(layout.buffers.iter().map(|it| net.values[it.value].room_for(it.extent)));
    let lives = Vec::from_iter(layout.buffers.iter().map(|it| it.groups.clone()));
    let mut best = plan(&lives, &sizes, Some(capacity), BUDGETS[0])?;
    if best.peak > capacity {
        return Ok(best);
    }
    // A full group has no room for the holes that its neighbours leave, so each try leaves more.
    for spare in [0, capacity / 32, capacity / 8] {
        let longer =
            plan(&extended(layout, &sizes, capacity - spare), &sizes, Some(capacity), BUDGETS[1])?;
        if longer.peak <= capacity {
            best = longer;
            break;
        }
    }
    Ok(best)
}

/// Each buffer's groups, with a neighbouring one where it has a transfer to hide and that stays under `limit`.
fn extended(layout: &Layout, sizes: &[u64], limit: u64) -> Vec<Range<usize>> {
    let mut lives = Vec::from_iter(layout.buffers.iter().map(|it| it.groups.clone()));
    let mut loads = vec![0; layout.starts.len() - 1];
    lives
        .iter()
        .zip(sizes)
        .for_each(|(life, size)| loads[life.clone()].iter_mut().for_each(|load| *load += size));
    // How many of its own group's calls could hide each buffer's first load, or its last store.
    let mut slack = BTreeMap::new();
    for transfer in &layout.transfers {
        let groups = &lives[transfer.buffer];
        let calls = match transfer.is_load {
            true => transfer.deadline - layout.starts[groups.start],
            false => layout.starts[groups.end] - transfer.earliest,
        };
        let entry = slack.entry(transfer.buffer).or_insert((calls, transfer.is_load));
        entry.0 = entry.0.min(calls);
    }
    let mut wanted =
        Vec::from_iter(slack.into_iter().filter(|&(_, (calls, is_load))| is_load || calls == 0));
    wanted.sort_by_key(|&(_, urgency)| urgency);
    for (buffer, (_, is_load)) in wanted {
        let Range { start, end } = lives[buffer];
        let neighbour = if is_load { start.wrapping_sub(1) } else { end };
        if let Some(load) = loads.get_mut(neighbour).filter(|load| **load + sizes[buffer] <= limit)
        {
            *load += sizes[buffer];
            lives[buffer] = start.min(neighbour)..end.max(neighbour + 1);
        }
    }
    lives
}

/// The offset of each value that is spilled.
pub fn spills(net: &Net, layout: &Layout) -> Result<BTreeMap<usize, usize>> {
    let mut lives = BTreeMap::<usize, Range<usize>>::new();
    for buffer in layout.transfers.iter().map(|it| &layout.buffers[it.buffer]) {
        if net.values[buffer.value].role == Role::Inner {
            // A last store may end during the next group.
            let life =
                lives.entry(buffer.value).or_insert(buffer.groups.start..buffer.groups.end + 1);
            life.end = life.end.max(buffer.groups.end);
        }
    }
    let sizes = Vec::from_iter(lives.keys().map(|&value| net.values[value].bytes()));
    let placement = plan(&Vec::from_iter(lives.values().cloned()), &sizes, None, BUDGETS[1])?;
    Ok(lives.into_keys().zip(placement.offsets).collect())
}
