//! Puts the transfers and the waits among the calls, so that transfers run behind kernels.
//!
//! A wait is for every transfer, so one that is queued early can hold up another that is due. A load therefore
//! goes when the next wait is for it, or earlier if the calls until then are likely to hide it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::buffers::{Layout, Transfer};

#[derive(Clone, Copy)]
pub enum Action {
    Wait,
    Transfer(usize),
    Call(usize),
}

#[derive(Default)]
pub struct Order {
    pub actions: Vec<Action>,
    /// The bytes that are waited for with no call since they were queued.
    pub waited_bytes: u64,
    /// The position by which what is in flight has to arrive, and its bytes.
    flight: Option<(usize, u64)>,
}

impl Order {
    /// `lives` has the groups during which each buffer has its bytes.
    pub fn new(layout: &mut Layout, lives: &[Range<usize>]) -> Self {
        narrow_windows(layout, lives);
        let Layout { calls, transfers, .. } = &*layout;
        let mut touched = vec![0];
        calls.iter().for_each(|call| touched.push(touched[touched.len() - 1] + call.bytes));
        let mut waiting = Vec::from_iter(0..transfers.len());
        waiting.sort_by_key(|&index| transfers[index].earliest);
        let (mut waiting, mut loads) = (waiting.into_iter().peekable(), BinaryHeap::new());

        let mut order = Self::default();
        for position in 0..=calls.len() {
            let mut stores = Vec::new();
            while let Some(index) = waiting.next_if(|&index| transfers[index].earliest <= position)
            {
                match transfers[index].is_load {
                    true => loads.push(Reverse((transfers[index].deadline, index))),
                    false => stores.push(index),
                }
            }
            let mut next_load = |is_wanted: &dyn Fn(&Transfer) -> bool| {
                let &Reverse((_, index)) = loads.peek()?;
                is_wanted(&transfers[index]).then(|| loads.pop().map(|_| index))?
            };
            // A load that is due may need the bytes, or the result, of a store that is.
            let (due, later): (Vec<_>, Vec<_>) =
                stores.iter().partition(|&&it| transfers[it].deadline <= position);
            order.finish(transfers, due, position);
            order.finish(
                transfers,
                Vec::from_iter(std::iter::from_fn(|| next_load(&|it| it.deadline <= position))),
                position,
            );

            later.into_iter().for_each(|index| order.queue(transfers, index));
            while let Some(index) = next_load(&|load| {
                let Some((wait, bytes)) = order.flight else { return true };
                load.deadline <= wait || bytes + load.bytes <= touched[wait] - touched[position]
            }) {
                order.queue(transfers, index);
            }
            order.actions.extend((position < calls.len()).then_some(Action::Call(position)));
        }
        order
    }

    fn queue(&mut self, transfers: &[Transfer], index: usize) {
        let ((wait, bytes), transfer) = (self.flight.unwrap_or((usize::MAX, 0)), &transfers[index]);
        self.flight = Some((wait.min(transfer.deadline), bytes + transfer.bytes));
        self.actions.push(Action::Transfer(index));
    }

    /// Queues what is `due` at `position`, and waits if anything has to arrive by then.
    fn finish(&mut self, transfers: &[Transfer], due: Vec<usize>, position: usize) {
        for index in due {
            self.waited_bytes += transfers[index].bytes;
            self.queue(transfers, index);
        }
        if self.flight.take_if(|(wait, _)| *wait <= position).is_some() {
            self.actions.push(Action::Wait);
        }
    }
}

/// Keeps each transfer within its buffer's life, and each load after the stores that it reads.
fn narrow_windows(Layout { transfers, starts, .. }: &mut Layout, lives: &[Range<usize>]) {
    for transfer in transfers.iter_mut() {
        transfer.earliest = transfer.earliest.max(starts[lives[transfer.buffer].start]);
        transfer.deadline = transfer.deadline.min(starts[lives[transfer.buffer].end]);
    }
    // The store and the load each get half of the calls between them.
    for load in 0..transfers.len() {
        let Transfer { after: Some(store), deadline, .. } = transfers[load] else { continue };
        transfers[store].deadline =
            transfers[store].deadline.min((transfers[store].earliest + deadline) / 2);
    }
    for load in 0..transfers.len() {
        let Some(store) = transfers[load].after else { continue };
        transfers[load].earliest = transfers[load].earliest.max(transfers[store].deadline);
    }
}
