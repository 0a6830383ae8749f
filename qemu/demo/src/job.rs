//! What to run, and how it travels to a firmware image.

use alloc::vec::Vec;

/// A tensor of `size` bytes, alive over the steps `lower..upper`.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the type's text names its fields")]
pub struct Tensor {
    pub lower: u64,
    pub upper: u64,
    pub size: u64,
}

/// A trace, and the memory to run it in.
#[derive(Clone, Debug)]
pub struct Job {
    /// The bytes of VTCM.
    pub vtcm: usize,
    /// Whether the copies are queued for DMA.
    pub dma: bool,
    /// In the trace's order.
    pub tensors: Vec<Tensor>,
}

impl Job {
    /// The job as little-endian 64-bit words.
    pub fn encode(&self) -> Vec<u8> {
        let tensors = self.tensors.iter().flat_map(|t| [t.lower, t.upper, t.size]);
        [self.vtcm as u64, self.dma.into()]
            .into_iter()
            .chain(tensors)
            .flat_map(u64::to_le_bytes)
            .collect()
    }

    /// The inverse of [`encode`](Self::encode).
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let (&[vtcm, dma], tensors) = words.split_first_chunk()?;
        let tensor = |&[lower, upper, size]: &[u64; 3]| Tensor { lower, upper, size };
        let tensors = tensors.as_chunks().0.iter().map(tensor).collect();
        Some(Self { vtcm: vtcm.try_into().ok()?, dma: dma != 0, tensors })
    }
}
