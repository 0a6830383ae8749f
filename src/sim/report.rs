//! What the simulator found.

use core::fmt;
use std::backtrace::{Backtrace, BacktraceStatus};
use std::string::String;

/// A kind of mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mistake {
    /// Memory was used, freed or yielded while a transfer had it.
    MissingWait,
    /// A transfer bypassed the cache, or lines were invalidated, while they held the CPU's writes.
    MissingFlush,
    /// DDR that a transfer wrote past the cache was used through the cache, or left so.
    MissingInvalidate,
    /// A copy or a kernel's input had VTCM that was never written, or the destination of a cancelled transfer was read.
    UnwrittenRead,
    /// VTCM was used while yielded, or a copy read bytes that a yield had lost.
    YieldedUse,
    /// A declared gather region is not within one page of VTCM.
    GatherRegion,
    /// Padding, free space, a kernel's input or a buffer that was not lent for writing has changed.
    StrayWrite,
    /// A buffer was never freed.
    Leak,
}

/// One mistake, where it was made, and the seed that repeats it.
///
/// With `RUST_BACKTRACE=1`, the alternate form (`{:#}`) adds the call that found it.
pub struct Report {
    pub(super) mistake: Mistake,
    pub(super) what: &'static str,
    pub(super) place: Place,
    pub(super) seed: u64,
    pub(super) backtrace: Backtrace,
}

/// An address, in the user's terms.
pub(super) struct Place {
    pub(super) buffer: Option<String>,
    pub(super) offset: usize,
    pub(super) text: String,
}

impl Report {
    /// The kind of mistake.
    pub fn mistake(&self) -> Mistake {
        self.mistake
    }

    /// The buffer's [name](super::Device::set_name), or `#n` for the device's nth. `None` for
    /// memory that is near no buffer, such as a plain slice.
    pub fn buffer(&self) -> Option<&str> {
        self.place.buffer.as_deref()
    }

    /// The offset of the first bad byte in the buffer, or of the end of the segment that a write
    /// overran. With no buffer, it is the offset in VTCM, or in the run of DDR that was being used.
    pub fn offset(&self) -> usize {
        self.place.offset
    }

    /// The device's seed.
    pub fn seed(&self) -> u64 {
        self.seed
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.mistake {
            Mistake::MissingWait => "missing wait",
            Mistake::MissingFlush => "missing flush",
            Mistake::MissingInvalidate => "missing invalidate",
            Mistake::UnwrittenRead => "unwritten memory",
            Mistake::YieldedUse => "yielded memory",
            Mistake::GatherRegion => "bad gather region",
            Mistake::StrayWrite => "stray write",
            Mistake::Leak => "leak",
        };
        write!(
            f,
            "{kind}: {}, {}; VTCM_SEED={} repeats it",
            self.what, self.place.text, self.seed
        )?;
        if f.alternate() && self.backtrace.status() == BacktraceStatus::Captured {
            write!(f, "\n{}", self.backtrace)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Report({self})")
    }
}
