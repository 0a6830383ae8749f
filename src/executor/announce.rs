//! What the simulator is told of each operator of a schedule, and each call of a program.

use super::operands::{StepMemory, is_replaced};
use super::{Band, Call};
use crate::hook::{KernelSheet, Share};
use crate::plan::{Tensor, Use};

impl StepMemory<'_> {
    pub(super) fn describe(&self, sheet: &mut dyn KernelSheet) {
        sheet.name("step", self.step);
        sheet.has(Share::Withheld, self.vtcm.start().addr(), self.schedule.stays().peak());
        // A streamed operator may go on after an error, and its pipeline announces each tile that is new.
        let is_streamed = self.uses.iter().any(|(_, usage)| usage.tensor().is_none());
        let is_new = |stay| {
            let stay = self.schedule.stays().tensors().get(stay).filter(|_| !is_streamed);
            stay.is_some_and(|it: &Tensor| it.steps().start == self.step && it.donor().is_none())
        };
        for &(_, usage) in self.uses {
            let share = match usage {
                Use::Tiles { .. } => Share::Tiles,
                Use::Read { stay, .. } | Use::Fill { stay, .. }
                    if !is_replaced(self.schedule, self.uses, stay) =>
                {
                    Share::Input
                }
                Use::StreamIn { .. } => Share::Input,
                Use::Write { stay, .. } | Use::Spill { stay, .. } if is_new(stay) => Share::Output,
                _ => Share::Update,
            };
            let stay = usage.stay().map(|stay| self.stay(stay));
            if let Some(Ok(bytes)) = stay.or_else(|| usage.tensor().map(|it| self.home(it))) {
                sheet.has(share, bytes.start().addr(), bytes.len());
            }
        }
    }
}

impl Call {
    /// The program's buffers are in the `len` bytes at `vtcm`.
    pub(super) fn describe(&self, sheet: &mut dyn KernelSheet, vtcm: usize, len: usize) {
        sheet.name(self.text().split(' ').next().unwrap_or_default(), self.index);
        sheet.has(Share::Withheld, vtcm, len);
        let operator = self.operator();
        let inputs = operator.input_count as usize;
        let sums = (operator.sums_count != 0).then_some(inputs + operator.output_count as usize);
        for (position, band) in self.bands().iter().enumerate() {
            let share = match position {
                _ if position < inputs => Share::Input,
                _ if Some(position) == sums && !self.is_first() => Share::Update,
                _ => Share::Output,
            };
            band.describe(sheet, share);
        }
    }
}

impl Band {
    fn describe(&self, sheet: &mut dyn KernelSheet, share: Share) {
        let [rows, columns, channels] = self.extent;
        for row in (0..rows).filter_map(|row| self.elements::<u8>(row).ok()) {
            sheet.has(Share::Reachable, row.addr(), row.len());
            let size = self.tensor().element_size();
            sheet.has_block(share, row.addr(), size, [&[columns, channels], &[self.pitch, 1]]);
        }
    }
}
