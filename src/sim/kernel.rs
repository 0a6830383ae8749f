//! What the model does when a kernel begins and ends.

use core::fmt::Write;
use std::string::String;
use std::thread;

use super::model::{Model, State};
use crate::hook::{KernelHook, KernelSheet, Share};

/// One call of a kernel.
#[derive(Default)]
pub(super) struct Kernel {
    name: String,
    is_streamed: bool,
}

impl KernelSheet for Kernel {
    fn name(&mut self, kind: &str, index: usize) {
        _ = write!(self.name, "{kind} {index}");
    }

    fn has_block(&mut self, share: Share, _: usize, _: usize, _: [&[usize]; 2]) {
        self.is_streamed |= share == Share::Tiles;
    }
}

impl KernelHook for Model {
    fn began(&self, describe: &mut dyn FnMut(&mut dyn KernelSheet)) {
        let mut kernel = Kernel::default();
        describe(&mut kernel);
        if !kernel.is_streamed {
            self.state().count_kernel();
        }
    }

    fn ended(&self) {}
}

impl State {
    /// This thread begins a kernel, which may hide the transfers that it has queued.
    pub(super) fn count_kernel(&mut self) {
        self.counts.kernels += 1;
        let thread = thread::current().id();
        self.flights.iter_mut().for_each(|flight| flight.is_hidden |= flight.thread == thread);
    }
}
