//! What a run has done, exactly.

/// What a device's engines and kernels have done so far. No model of time goes into these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// The bytes that DMA has read from DDR.
    pub ddr_read: u64,
    /// The bytes that DMA has written to DDR.
    pub ddr_written: u64,
    /// The descriptors that DMA has done.
    pub descriptors: u64,
    /// The bytes of the transfers that were waited for, or polled to their end, with no kernel begun on their
    /// thread since they were queued. No computing can have hidden those, however fast the engine is.
    /// The seed decides whether a single poll ends a transfer, and so whether that one counts.
    pub waited: u64,
    /// The kernels that have begun: a pipeline's steps, a program's calls, a schedule's operators that are not
    /// streamed, and each [`note_kernel`](super::Device::note_kernel).
    pub kernels: u64,
}
