//! A quick estimate of what a tiling costs to run, for comparing one with another.
//!
//! The unit is the time to move a byte. The weights are judgements, and have not been measured on silicon.

use super::footprint::{Footprint, Nest, Role};
use super::loops::{Loops, MAX_LOOPS};

/// A row takes a burst on the bus, however short it is.
const ROW: f32 = 64.0;
/// Queuing and retiring a descriptor is about 100 packets.
const DESCRIPTOR: f32 = 512.0;
/// Going to a step, and starting its kernel.
const STEP: f32 = 1024.0;

/// A number for each loop, and for [`NO_LOOP`](super::NO_LOOP).
type Means = [f32; MAX_LOOPS + 1];

impl Nest<'_> {
    /// The cost of a whole run's bytes, rows, descriptors and steps. Every tile counts as the mean one.
    #[inline(never)]
    pub(super) fn cost(&self) -> f32 {
        let Loops { len, extents, counts, .. } = self.loops;
        // The indices in a tile of each loop, and the tiles of the loops before it.
        let (mut indices, mut outer, mut steps) =
            ([1.0_f32; MAX_LOOPS + 1], [1.0_f32; MAX_LOOPS + 1], 1.0_f32);
        for (index, (mean, after)) in indices.iter_mut().zip(&mut outer[1..]).take(*len).enumerate()
        {
            let count = counts.at(index) as f32;
            steps *= count;
            (*mean, *after) = (extents.at(index) as f32 / count, steps);
        }
        let moved = self.footprints.iter();
        let moved = moved.filter(|it| it.role != Role::Scratch && !it.is_in_place(self.loops));
        moved.fold(steps * STEP, |sum, it| {
            let ways = if it.role == Role::Update { 2.0 } else { 1.0 };
            sum + ways * at(&outer, it.level(self.loops)) * it.tile_cost(self.loops, &indices)
        })
    }
}

#[inline(always)]
fn at(means: &Means, index: usize) -> f32 {
    means.get(index % means.len()).copied().unwrap_or(1.0)
}

impl Footprint {
    /// The cost of moving one tile, where the loops' tiles have so many `indices`.
    #[inline(always)]
    fn tile_cost(&self, loops: &Loops, indices: &Means) -> f32 {
        let (mut bytes, mut rows, mut descriptors) = (self.element.size() as f32, 1.0, 1.0);
        // After one gap between the axes, each position is a row. After two, each is a descriptor.
        let (mut gaps, mut adjacent) = (0, 1);
        for window in self.windows.iter().rev() {
            let most = self.most_positions(window, loops);
            if most == 1 {
                continue;
            }
            let mean =
                (at(indices, window.follows) - 1.0) * window.step as f32 + window.covered(1) as f32;
            let positions = if mean < window.len as f32 { mean } else { window.len as f32 };
            // An indexed axis has no stride.
            gaps += if window.stride == 0 { 2 } else { u32::from(window.stride != adjacent) };
            adjacent = window.stride.wrapping_mul(most);
            bytes *= positions;
            rows *= if gaps > 0 { positions } else { 1.0 };
            descriptors *= if gaps > 1 { positions } else { 1.0 };
        }
        bytes + rows * ROW + descriptors * DESCRIPTOR
    }
}
