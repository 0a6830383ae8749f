//! Faults that a test asks for, to try its recovery.

/// What [`Device::inject`](super::Device::inject) can make go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// An engine stops on an error, in place of finishing a descriptor.
    Dma,
    /// An engine hangs in place of finishing a descriptor, until its transfers are cancelled.
    Stall,
    /// The provider refuses an acquire.
    Acquire,
}

/// For each kind of fault that is to come, the chances that it lets pass first.
#[derive(Default)]
pub(super) struct Injected([Option<u32>; 3]);

impl Injected {
    pub(super) fn set(&mut self, fault: Fault, after: u32) {
        self.0[fault as usize] = Some(after);
    }

    /// Whether `fault` is due now. It then comes no more.
    pub(super) fn take_if_due(&mut self, fault: Fault) -> bool {
        self.0[fault as usize].take_if(|after| *after == 0).is_some()
    }

    /// Counts one chance that `fault` has let pass.
    pub(super) fn pass(&mut self, fault: Fault) {
        self.0[fault as usize].iter_mut().for_each(|after| *after = after.saturating_sub(1));
    }
}
