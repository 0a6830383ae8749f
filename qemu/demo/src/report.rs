//! What a run found, and how it travels back from a firmware image.

use alloc::string::{String, ToString};
use core::fmt;

/// The first tensor that did not fit.
#[derive(Clone, Copy, Debug)]
pub struct Shortfall {
    /// Its index in the job.
    pub tensor: usize,
    /// The bytes in its segments and those of the tensors already alive.
    pub needed: u64,
}

/// The outcome of a run. It displays as one line, which [`parse`](Self::parse) reads.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The tensors that were born, died and were checked.
    pub tensors: u64,
    /// Those that took an idle buffer.
    pub reused: u64,
    /// Their bytes, each counted once.
    pub bytes_verified: u64,
    /// The bytes that came out wrong.
    pub mismatches: u64,
    /// The most VTCM held at once, idle buffers included.
    pub peak_bytes: u64,
    /// Spent copying in and out.
    pub packets: u64,
    /// What `memcpy` spends on the same runs of bytes.
    pub memcpy_packets: u64,
    /// The DMA descriptors that the copies took.
    pub dma_descriptors: u64,
    /// Why the run stopped early, if it did.
    pub shortfall: Option<Shortfall>,
    /// VTCM at the peak.
    pub map: String,
}

impl Report {
    fn counts(&mut self) -> [&mut u64; 8] {
        [
            &mut self.tensors,
            &mut self.reused,
            &mut self.bytes_verified,
            &mut self.mismatches,
            &mut self.peak_bytes,
            &mut self.packets,
            &mut self.memcpy_packets,
            &mut self.dma_descriptors,
        ]
    }

    /// Reads what `Display` wrote.
    pub fn parse(line: &str) -> Option<Self> {
        let (mut report, mut words) = (Self::default(), line.split(' '));
        for count in report.counts() {
            *count = words.next()?.parse().ok()?;
        }
        report.map = words.next()?.to_string();
        if let Some(tensor) = words.next() {
            let (tensor, needed) = (tensor.parse().ok()?, words.next()?.parse().ok()?);
            report.shortfall = Some(Shortfall { tensor, needed });
        }
        Some(report)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.clone().counts().iter().try_for_each(|count| write!(f, "{count} "))?;
        f.write_str(&self.map)?;
        self.shortfall.map_or(Ok(()), |short| write!(f, " {} {}", short.tensor, short.needed))
    }
}
