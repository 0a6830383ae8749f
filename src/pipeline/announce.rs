//! What the simulator is told of each step.

use super::run::Running;
use crate::hook::{KernelSheet, Share};
use crate::tiling::Role;

impl Running<'_> {
    pub(super) fn describe(&self, sheet: &mut dyn KernelSheet) {
        sheet.name("tile", self.step());
        let operands = self.lanes.iter().zip(&*self.tiles).zip(self.layer.nest.footprints);
        for ((lane, tile), footprint) in operands {
            let (slots, size) = (lane.slots, footprint.element.size());
            (0..slots.count).for_each(|slot| sheet.has(Share::Withheld, slots.at(slot), slots.len));
            // A kernel may load whole vectors, up to the end of its slot.
            let reach = if slots.count == 0 { lane.len * size } else { slots.len };
            sheet.has(Share::Reachable, tile.addr, reach);
            let share = match footprint.role {
                Role::Input | Role::PaddedInput => Share::Input,
                Role::Output | Role::Scratch if tile.is_first != 0 => Share::Output,
                Role::Overwrite if tile.is_first != 0 && slots.count != 0 => Share::Output,
                _ => Share::Update,
            };
            let extents = tile.extent.get(..footprint.windows.len()).unwrap_or_default();
            sheet.has_block(share, tile.addr, size, [extents, &tile.pitch]);
        }
    }
}
