//! A schedule to run, and how it travels to a firmware image.

use alloc::vec::Vec;

use vtcm::plan::{Tensor, Use};

/// Tells this kind of job from a plain [`Job`](crate::Job), whose first word is a size.
const MARK: u32 = u32::MAX;
const NONE: u32 = u32::MAX;

/// A schedule's tables, whose tensors have the default alignment and no pins.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the tables are those of `vtcm::plan::Schedule`")]
pub struct ScheduledJob {
    /// The bytes of VTCM.
    pub vtcm: usize,
    /// Whether the hardware driver makes the transfers.
    pub dma: bool,
    pub stays: Vec<Tensor>,
    pub stay_offsets: Vec<usize>,
    pub homes: Vec<Tensor>,
    pub home_offsets: Vec<usize>,
    pub uses: Vec<(usize, Use)>,
}

impl ScheduledJob {
    /// The job as little-endian 32-bit words, unless a number is too large for that.
    pub fn encode(&self) -> Option<Vec<u8>> {
        let or_none = |index: Option<usize>| index.unwrap_or(NONE as usize);
        let mut words = Vec::from([MARK as usize, self.vtcm, self.dma.into()]);
        for (tensors, offsets) in
            [(&self.stays, &self.stay_offsets), (&self.homes, &self.home_offsets)]
        {
            words.push(tensors.len());
            for (it, &offset) in tensors.iter().zip(offsets) {
                words.extend([
                    it.steps().start,
                    it.steps().end,
                    it.size(),
                    or_none(it.donor()),
                    offset,
                ]);
            }
        }
        for &(step, usage) in &self.uses {
            let (tensor, stay) = (or_none(usage.tensor()), or_none(usage.stay()));
            words.extend([
                step,
                kinds(tensor, stay).iter().position(|&it| it == usage)?,
                tensor,
                stay,
            ]);
        }
        let words = words.into_iter().map(|word| Some(u32::try_from(word).ok()?.to_le_bytes()));
        Some(words.collect::<Option<Vec<_>>>()?.concat())
    }

    /// The inverse of [`encode`](Self::encode). `None` for any other kind of job.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let words = bytes.strip_prefix(&MARK.to_le_bytes())?.as_chunks().0.iter();
        let words: Vec<_> = words.map(|&word| u32::from_le_bytes(word) as usize).collect();
        let (&[vtcm, dma], mut rest) = words.split_first_chunk()?;
        let mut plan = || {
            let count = *rest.split_off_first()?;
            let rows = rest.split_off(..5 * count)?.as_chunks().0.iter();
            let placed = rows.map(|&[start, end, size, donor, offset]| {
                let tensor = Tensor::new(start..end, size);
                (if donor == NONE as usize { tensor } else { tensor.in_place_of(donor) }, offset)
            });
            Some(placed.unzip())
        };
        let ((stays, stay_offsets), (homes, home_offsets)) = (plan()?, plan()?);
        let usage = |&[step, kind, tensor, stay]: &[usize; 4]| {
            Some((step, *kinds(tensor, stay).get(kind)?))
        };
        let uses = rest.as_chunks().0.iter().map(usage).collect::<Option<_>>()?;
        Some(Self { vtcm, dma: dma != 0, stays, stay_offsets, homes, home_offsets, uses })
    }
}

/// Each kind of use. Its place in this list is its code.
fn kinds(tensor: usize, stay: usize) -> [Use; 12] {
    [
        Use::Read { tensor, stay },
        Use::Fill { tensor, stay },
        Use::Write { tensor, stay },
        Use::Spill { tensor, stay },
        Use::StreamIn { tensor },
        Use::StreamOut { tensor },
        Use::Tiles { stay },
        Use::Update { tensor, stay, fill: false, spill: false },
        Use::Update { tensor, stay, fill: true, spill: false },
        Use::Update { tensor, stay, fill: false, spill: true },
        Use::Update { tensor, stay, fill: true, spill: true },
        Use::StreamUpdate { tensor },
    ]
}
