//! What a scheduled run found, and how it travels back from a firmware image.

use core::fmt;

/// The outcome of a scheduled run. It displays as one line, which [`parse`](Self::parse) reads.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScheduledReport {
    /// The bytes that were compared, at every read and in the outputs.
    pub bytes_verified: u64,
    /// Those that were wrong.
    pub mismatches: u64,
    /// All the bytes that went from VTCM to DDR, by spills and through tiles.
    pub to_ddr: u64,
    /// All the bytes that came from DDR, by fills and through tiles.
    pub from_ddr: u64,
    /// The bytes that were filled during the step before their use.
    pub filled_early: u64,
    /// The steps that went through the tile pipeline.
    pub streamed_steps: u64,
    /// The DMA descriptors that all of it took.
    pub dma_descriptors: u64,
}

impl ScheduledReport {
    fn counts(&mut self) -> [&mut u64; 7] {
        [
            &mut self.bytes_verified,
            &mut self.mismatches,
            &mut self.to_ddr,
            &mut self.from_ddr,
            &mut self.filled_early,
            &mut self.streamed_steps,
            &mut self.dma_descriptors,
        ]
    }

    /// Reads what `Display` wrote.
    pub fn parse(line: &str) -> Option<Self> {
        let (mut report, mut words) = (Self::default(), line.split(' '));
        for count in report.counts() {
            *count = words.next()?.parse().ok()?;
        }
        Some(report)
    }
}

impl fmt::Display for ScheduledReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        { *self }.counts().iter().try_for_each(|count| write!(f, "{count} "))
    }
}
