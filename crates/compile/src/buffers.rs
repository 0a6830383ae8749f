//! Gives each operand of a plan its buffers, and lists the transfers that they need.
//!
//! A *position* is the moment before the call of that index.

use std::collections::HashMap;
use std::ops::Range;

use crate::group::loads;
use crate::net::{Block, COLUMNS, Extent, Net, ROWS, Role};
use crate::search::Plan;

pub struct Call {
    pub node: usize,
    pub loops: Block,
    /// A bit for each operand that is in the second buffer of its pair.
    pub seconds: u32,
    /// The bytes of its operands, as a measure of its time.
    pub bytes: u64,
}

pub struct Buffer {
    pub value: usize,
    pub extent: Extent,
    pub is_ring: bool,
    /// The groups that use it.
    pub groups: Range<usize>,
}

pub struct Transfer {
    pub buffer: usize,
    pub block: Block,
    pub bytes: u64,
    pub is_load: bool,
    /// The first position at which it may be queued, and the last at which it may be waited for.
    pub earliest: usize,
    pub deadline: usize,
    /// The store that a load has to follow.
    pub after: Option<usize>,
}

/// A plan in full, but for addresses and the order of its transfers.
#[derive(Default)]
pub struct Layout {
    pub calls: Vec<Call>,
    /// The position at which each group starts, and then the end.
    pub starts: Vec<usize>,
    pub buffers: Vec<Buffer>,
    /// The first buffer of each operand of each node.
    pub ports: Vec<Vec<Option<usize>>>,
    pub transfers: Vec<Transfer>,
}

/// The operands that share a ring, or a pair of tiles.
struct Holder {
    value: usize,
    /// `None` for tiles.
    slots: Option<u32>,
    is_stored: bool,
    groups: Range<usize>,
    accesses: Vec<Access>,
}

#[derive(Clone, Copy)]
struct Access {
    call: usize,
    operand: usize,
    block: Block,
    is_write: bool,
}

/// What tells one holder from another, besides its value.
#[derive(PartialEq, Eq, Hash)]
enum Owner {
    Model,
    Group(usize),
    /// A node and the position of an input.
    Operand(usize, usize),
}

impl Layout {
    /// `None` if the plan has more than `most` calls.
    pub fn new(net: &Net, plan: &Plan, most: usize) -> Option<Self> {
        let (mut layout, mut holders, mut known) =
            (Self::default(), Vec::<Holder>::new(), HashMap::new());
        for (index, group) in plan.groups.iter().enumerate() {
            let calls = group.calls(net, most - layout.calls.len())?;
            let nodes = &net.nodes[group.nodes.clone()];
            let scratch = nodes
                .iter()
                .filter_map(|node| node.scratch)
                .map(|it| it.value)
                .max_by_key(|&it| net.values[it].bytes());
            for (node, at) in nodes.iter().zip(group.nodes.clone()) {
                let ports = node.operands().enumerate().map(|(position, operand)| {
                    let (operand, is_scratch) = (
                        operand?,
                        node.scratch.is_some_and(|it| Some(it.value) == operand.map(|it| it.value)),
                    );
                    let value = scratch.filter(|_| is_scratch).unwrap_or(operand.value);
                    let (info, is_resident) = (&net.values[value], plan.resident.contains(&value));
                    let is_written = info.is_written_in(&group.nodes);
                    let is_whole = is_resident || info.role == Role::Working;
                    let slots =
                        if is_whole { Some(info.extent[ROWS]) } else { calls.ring(net, operand) };
                    let owner = match slots {
                        _ if is_resident => Owner::Model,
                        None if !is_written => Owner::Operand(at, position),
                        _ => Owner::Group(index),
                    };
                    let holder = *known.entry((value, owner)).or_insert_with(|| {
                        let is_needed = info.role == Role::Output
                            || !is_resident && info.outlasts(group.nodes.end);
                        let is_stored = is_written && is_needed;
                        holders.push(Holder {
                            value,
                            slots,
                            is_stored,
                            groups: index..index,
                            accesses: Vec::new(),
                        });
                        holders.len() - 1
                    });
                    holders[holder].groups.end = index + 1;
                    Some(holder)
                });
                layout.ports.push(ports.collect());
            }
            layout.starts.push(layout.calls.len());
            calls
                .calls
                .into_iter()
                .for_each(|(node, loops)| layout.add_call(net, &mut holders, node, loops));
        }
        layout.starts.push(layout.calls.len());

        let mut stored_by = HashMap::new();
        let firsts = Vec::from_iter(
            holders.iter().map(|holder| layout.add_holder(net, holder, &mut stored_by)),
        );
        layout.ports.iter_mut().flatten().flatten().for_each(|port| *port = firsts[*port]);
        Some(layout)
    }

    fn add_call(&mut self, net: &Net, holders: &mut [Holder], index: usize, loops: Block) {
        let (node, mut bytes) = (&net.nodes[index], 0);
        let is_final = node.sums.is_none() || loops.end[..=COLUMNS] == node.loops[..=COLUMNS];
        let operands = node.operands().zip(&self.ports[index]).enumerate();
        for (position, (operand, holder)) in operands.take(node.inputs.len() + node.outputs.len()) {
            let Some((operand, holder)) = operand.zip(*holder) else { continue };
            let (block, is_write) = (net.block(operand, &loops), position >= node.inputs.len());
            bytes += net.values[operand.value].bytes_of(block.extent());
            if !block.is_empty() && (is_final || !is_write) {
                holders[holder].accesses.push(Access {
                    call: self.calls.len(),
                    operand: position,
                    block,
                    is_write,
                });
            }
        }
        self.calls.push(Call { node: index, loops, seconds: 0, bytes });
    }

    /// Adds a holder's buffers and transfers, and gives the first buffer. `stored_by` has the last store of each
    /// row of each value.
    fn add_holder(
        &mut self,
        net: &Net,
        holder: &Holder,
        stored_by: &mut HashMap<usize, Vec<usize>>,
    ) -> usize {
        let (value, first, known) =
            (&net.values[holder.value], self.buffers.len(), self.transfers.len());
        let buffer = |extent| Buffer {
            value: holder.value,
            extent,
            is_ring: holder.slots.is_some(),
            groups: holder.groups.clone(),
        };
        match holder.slots {
            Some(slots) => {
                self.buffers.push(buffer(value.rows(slots)));
                if holder.is_stored {
                    self.store_rows(net, holder, slots);
                } else if !holder.accesses.iter().any(|it| it.is_write) {
                    self.load_rows(net, holder, slots);
                }
            }
            None => {
                let extents = holder.accesses.iter().map(|it| it.block.extent());
                let extent =
                    extents.fold([1; 3], |most, it| [0, 1, 2].map(|axis| most[axis].max(it[axis])));
                self.move_tiles(holder, first);
                let count = (self.transfers.len() - known).clamp(1, 2);
                self.buffers.extend((0..count).map(|_| buffer(extent)));
            }
        }
        let mut after = None;
        for (index, transfer) in self.transfers.iter_mut().enumerate().skip(known) {
            transfer.bytes = value.bytes_of(transfer.block.extent());
            let rows = transfer.block.start[ROWS] as usize..transfer.block.end[ROWS] as usize;
            if !transfer.is_load {
                stored_by
                    .entry(holder.value)
                    .or_insert_with(|| vec![0; value.extent[ROWS] as usize])[rows]
                    .fill(index);
            } else if let Some(stores) = stored_by.get(&holder.value) {
                // A buffer's loads stay in order.
                after = after.max(stores[rows].iter().copied().max());
                transfer.after = after;
            }
        }
        first
    }

    fn push(
        &mut self,
        buffer: usize,
        block: Block,
        is_load: bool,
        [earliest, deadline]: [usize; 2],
    ) {
        self.transfers.push(Transfer {
            buffer,
            block,
            bytes: 0,
            is_load,
            earliest,
            deadline,
            after: None,
        });
    }

    /// Loads each row of the last buffer once, after the last read of the row whose slot it takes.
    fn load_rows(&mut self, net: &Net, Holder { value, accesses, .. }: &Holder, slots: u32) {
        let (whole, known) = (Block::whole(net.values[*value].extent), self.transfers.len());
        let mut lowest_later = Vec::from_iter(accesses.iter().map(|it| it.block.start[ROWS]));
        (1..accesses.len()).rev().for_each(|index| {
            lowest_later[index - 1] = lowest_later[index - 1].min(lowest_later[index])
        });
        for (index, rows) in loads(accesses.iter().map(|it| it.block.rows())) {
            let lost = rows.end.saturating_sub(slots);
            let read = accesses[..lowest_later.partition_point(|&row| row < lost)]
                .last()
                .map_or(0, |it| it.call + 1);
            // A stride may skip a row, and its load still has to be over.
            let earlier = &self.transfers[known..];
            let loaded = earlier[..earlier.partition_point(|it| it.block.start[ROWS] < lost)]
                .last()
                .map_or(0, |it| it.deadline);
            let deadline = accesses[index].call;
            match self.transfers[known..].last_mut().filter(|last| last.deadline == deadline) {
                // Two operands of one call need them.
                Some(last) => {
                    (last.block.end[ROWS], last.earliest) =
                        (rows.end, last.earliest.max(read).max(loaded.min(deadline)))
                }
                None => self.push(
                    self.buffers.len() - 1,
                    whole.with(ROWS, rows),
                    true,
                    [read.max(loaded), deadline],
                ),
            }
        }
    }

    /// Stores the rows of the last buffer as they are finished, before the write that takes their slots.
    fn store_rows(&mut self, net: &Net, Holder { value, accesses, .. }: &Holder, slots: u32) {
        let (extent, writes) =
            (net.values[*value].extent, Vec::from_iter(accesses.iter().filter(|it| it.is_write)));
        for write in writes.iter().filter(|it| it.block.ends_rows_of(extent)) {
            let rows = write.block.rows();
            let taker =
                writes.partition_point(|it| it.block.end[ROWS] <= rows.start.saturating_add(slots));
            let deadline =
                writes.get(taker).filter(|_| slots < extent[ROWS]).map_or(usize::MAX, |it| it.call);
            self.push(
                self.buffers.len() - 1,
                Block::whole(extent).with(ROWS, rows),
                false,
                [write.call + 1, deadline],
            );
        }
    }

    /// Moves tiles through the buffer `first` and the next, by turns.
    fn move_tiles(&mut self, holder: &Holder, first: usize) {
        let is_loaded = !holder.accesses.iter().any(|it| it.is_write);
        if !is_loaded && !holder.is_stored {
            return;
        }
        let is_same_tile =
            |a: &Access, b: &Access| if is_loaded { a.block == b.block } else { !b.is_write };
        let tiles = Vec::from_iter(holder.accesses.chunk_by(is_same_tile));
        for (index, accesses) in tiles.iter().enumerate() {
            accesses
                .iter()
                .for_each(|it| self.calls[it.call].seconds |= (index as u32 % 2) << it.operand);
            let Access { call, block, .. } = accesses[0];
            let window = match is_loaded {
                true => [
                    index
                        .checked_sub(2)
                        .and_then(|it| tiles[it].last())
                        .map_or(0, |it| it.call + 1),
                    call,
                ],
                false => [call + 1, tiles.get(index + 2).map_or(usize::MAX, |it| it[0].call)],
            };
            self.push(first + index % 2, block, is_loaded, window);
        }
    }

    /// The group that `call` is in.
    pub fn group_of(&self, call: usize) -> usize {
        self.starts.partition_point(|&start| start <= call) - 1
    }
}
