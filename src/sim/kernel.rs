//! What the model does when a kernel begins and ends.
#![expect(unsafe_code)]

use core::fmt::Write;
use std::string::String;
use std::thread;
use std::vec::Vec;

use rangemap::RangeSet;

use super::barrier::Reason;
use super::memory::{bytes, first_difference};
use super::model::{Kernel, Model, Reader, State};
use super::{Mistake, checker};
use crate::hook::{KernelHook, KernelSheet, Share};

/// What a kernel is, and the bytes that it has in each [`Share`].
#[derive(Default)]
struct Sheet {
    name: String,
    withheld: RangeSet<usize>,
    reachable: RangeSet<usize>,
    inputs: RangeSet<usize>,
    outputs: RangeSet<usize>,
    updates: RangeSet<usize>,
    is_streamed: bool,
}

impl KernelSheet for Sheet {
    fn name(&mut self, kind: &str, index: usize) {
        _ = write!(self.name, "{kind} {index}");
    }

    fn has_block(
        &mut self,
        share: Share,
        addr: usize,
        size: usize,
        [extents, pitches]: [&[usize]; 2],
    ) {
        self.is_streamed |= share == Share::Tiles;
        let set = match share {
            Share::Withheld | Share::Reachable | Share::Tiles if !checker::is_present() => return,
            Share::Withheld => &mut self.withheld,
            Share::Reachable | Share::Tiles => &mut self.reachable,
            Share::Input => &mut self.inputs,
            Share::Output => &mut self.outputs,
            Share::Update => &mut self.updates,
        };
        let (mut starts, mut len) = (Vec::from([addr]), size);
        for (&extent, pitch) in extents.iter().zip(pitches).rev() {
            match pitch * size {
                pitch if pitch == len => len *= extent,
                pitch => {
                    starts = (0..extent)
                        .flat_map(|at| starts.iter().map(move |it| it + at * pitch))
                        .collect()
                }
            }
        }
        set.extend(starts.into_iter().filter(|_| len != 0).map(|start| start..start + len));
    }
}

impl KernelHook for Model {
    fn began(&self, describe: &mut dyn FnMut(&mut dyn KernelSheet)) {
        let mut sheet = Sheet::default();
        describe(&mut sheet);
        let Sheet { name, withheld, reachable, mut inputs, outputs, updates, is_streamed } = sheet;
        // An operator that works in place reads bytes that it also writes.
        outputs.iter().chain(updates.iter()).for_each(|range| inputs.remove(range.clone()));
        let mut fence = withheld.clone();
        for range in [&reachable, &inputs, &outputs, &updates].into_iter().flat_map(RangeSet::iter)
        {
            fence.remove(range.clone());
        }

        let state = &mut *self.state();
        let operands = [&inputs, &outputs, &updates].into_iter().flat_map(RangeSet::iter);
        let start = state.count_kernel((!is_streamed).then(|| operands.map(|it| it.len()).sum()));
        // SAFETY: the kernel is about to borrow its inputs.
        let copies = inputs.iter().map(|range| (range.clone(), unsafe { bytes(range) }.to_vec()));
        state.kernels.push(Kernel {
            thread: thread::current().id(),
            name,
            start,
            fence,
            inputs: copies.collect(),
        });
        for range in withheld.iter() {
            // The fence takes over, and ends with the kernel.
            state.set_reason(Reason::Dead, range, false);
            state.update_bars(range);
        }
        let region = &self.vtcm.region;
        for range in inputs.overlapping(region) {
            state.shadow.seal(range);
        }
        state.check_written(inputs.overlapping(region), Reader::Kernel);
        for range in outputs.overlapping(region) {
            // What an earlier tile left would pass for a result.
            state.find_strays(range);
            state.cancelled.remove(range.clone());
            state.shadow.expire(range, &mut state.random);
        }
    }

    fn ended(&self) {
        let state = &mut *self.state();
        let Some(index) = state.current_kernel() else { return };
        for (range, before) in core::mem::take(&mut state.kernels[index].inputs) {
            if !(state.is_yielded && state.is_vtcm(&range)) {
                // SAFETY: the library still has the kernel's operands.
                let changed = first_difference(&unsafe { bytes(&range) }, &before);
                let addr = changed.map(|offset| range.start + offset);
                state.flag(addr, &range, Mistake::StrayWrite, "a kernel wrote its input");
            }
        }
        let Kernel { name, start, fence, .. } = state.kernels.remove(index);
        fence.iter().for_each(|range| state.update_bars(range));
        state.timeline.iter_mut().for_each(|timeline| timeline.end_kernel(&name, start));
    }
}

impl State {
    /// This thread begins a kernel on so many `bytes`, which may hide the transfers that it has queued. A
    /// streamed operator has none, and hides nothing. Returns its start on the timeline.
    pub(super) fn count_kernel(&mut self, bytes: Option<usize>) -> f64 {
        if bytes.is_some() {
            self.counts.kernels += 1;
            let thread = thread::current().id();
            self.flights.iter_mut().for_each(|flight| flight.is_hidden |= flight.thread == thread);
        }
        self.timeline.as_mut().map_or(0.0, |timeline| timeline.begin_kernel(bytes.unwrap_or(0)))
    }

    /// The index of the innermost kernel that this thread is in.
    pub(super) fn current_kernel(&self) -> Option<usize> {
        let thread = thread::current().id();
        self.kernels.iter().rposition(|kernel| kernel.thread == thread)
    }
}
