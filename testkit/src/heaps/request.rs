//! Seeded requests.

use crate::Rng;

pub const GRANULE: usize = 128;

/// The largest request in each of the two mixes of sizes.
pub const LARGE: usize = 256 << 10;
pub const SMALL: usize = 4 << 10;

#[derive(Clone, Copy)]
pub struct Request {
    pub size: usize,
    pub align: usize,
}

impl Request {
    /// A log-uniform multiple of 128 B up to `largest`, aligned to 2 KiB three times in ten.
    pub fn random(rng: &mut Rng, largest: usize) -> Self {
        let most = largest / GRANULE;
        // Even over the octaves, then thinned within one, so that a size's chance is 1 / size.
        let granules = loop {
            let octave = 1 << rng.below(most.ilog2() as usize + 1);
            let granules = octave + rng.below(octave);
            if granules <= most && rng.below(granules) < octave {
                break granules;
            }
        };
        Self { size: granules * GRANULE, align: if rng.below(10) < 3 { 2048 } else { GRANULE } }
    }
}
