//! Streams that take only some of another stream's bytes.

use super::{Axes, Side};
use crate::rows::{Rows, Run};

/// A position among rows of equally spaced units of contiguous bytes, which are picked from `S`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strided<S> {
    inner: S,
    /// The bytes in a unit, and between two units of a row.
    unit: usize,
    gap: usize,
    /// The units in a row, and the bytes between a row's last unit and the next row's first.
    per_row: usize,
    row_gap: usize,
    /// The bytes left in the current unit. At zero, the next one has yet to be entered.
    in_unit: usize,
    /// The units after the current one in its row.
    in_row: usize,
    /// What `inner` last gave as its piece's length.
    contiguous: usize,
}

impl<S: Side> Strided<S> {
    /// `axes` are a unit's bytes, the units and the rows. They run forwards, and do not overlap.
    /// `inner` is at the first unit, and holds every unit that will be visited.
    #[inline(always)]
    pub(crate) fn new(inner: S, axes: Axes<3>) -> Self {
        let Axes { lens: [unit, per_row, rows], steps: [[_, step, pitch]] } = axes;
        let gap = if per_row == 1 { 0 } else { step - unit };
        let row_gap = if rows == 1 { gap } else { pitch - (per_row - 1) * step - unit };
        Self {
            inner,
            unit,
            gap,
            per_row,
            row_gap,
            in_unit: unit,
            in_row: per_row - 1,
            contiguous: 0,
        }
    }

    /// The same position, if the rest of the stream has no gaps.
    #[inline(always)]
    pub(crate) fn dense(self) -> Option<S> {
        (self.gap | self.row_gap == 0).then_some(self.inner)
    }

    /// The stream that the bytes are picked from.
    #[inline(always)]
    pub(crate) fn inner(&self) -> &S {
        &self.inner
    }

    /// Moves past as many whole units as fit in `limit` bytes, if those are several, in one
    /// piece, and over half the limit. It returns their run to adjacent bytes at `flat`.
    /// Call it just after [`piece`](Side::piece), which gave `addr`.
    #[inline(always)]
    pub(crate) fn take_units(&mut self, addr: usize, flat: usize, limit: usize) -> Option<Run> {
        let Self { unit, gap, .. } = *self;
        let rest = self.in_row + 1;
        let count = if rest * unit <= limit { rest } else { limit.checked_div(unit)? };
        let extent = (count * (unit + gap)).wrapping_sub(gap);
        if self.in_unit != unit || count * unit <= unit.max(limit / 2) || extent > self.contiguous {
            return None;
        }
        self.inner.advance(extent);
        (self.in_unit, self.in_row) = (0, rest - count);
        let (src, dst) = (Rows { addr, pitch: unit + gap }, Rows { addr: flat, pitch: unit });
        Some(Run { src, dst, len: unit, count })
    }

    fn enter_unit(&mut self) {
        let Self { unit, gap, per_row, row_gap, .. } = *self;
        let (gap, in_row) = if self.in_row == 0 { (row_gap, per_row) } else { (gap, self.in_row) };
        self.inner.skip(gap);
        (self.in_unit, self.in_row) = (unit, in_row - 1);
    }
}

impl<S: Side> Side for Strided<S> {
    #[inline(always)]
    fn piece(&mut self) -> (usize, usize) {
        if self.in_unit == 0 {
            self.enter_unit();
        }
        let (addr, contiguous) = self.inner.piece();
        self.contiguous = contiguous;
        (addr, contiguous.min(self.in_unit))
    }

    #[inline(always)]
    fn repeats(&self) -> Option<(usize, usize)> {
        let Self { unit, gap, .. } = *self;
        if self.contiguous < self.in_unit {
            return self.inner.repeats().map(|(bytes, stride)| (bytes.min(self.in_unit), stride));
        }
        let (step, room) = (unit + gap, self.contiguous - self.in_unit);
        if self.in_unit != unit || self.in_row == 0 || room < step {
            return None;
        }
        let more = if self.in_row * step <= room { self.in_row } else { room.checked_div(step)? };
        Some(((more + 1) * unit, step))
    }

    #[inline(always)]
    fn advance(&mut self, len: usize) {
        self.inner.advance(len);
        self.in_unit -= len;
    }

    #[inline(always)]
    fn skip_rows(&mut self, count: usize, len: usize) {
        if count * len <= self.in_unit {
            self.inner.skip_rows(count, len);
            self.in_unit -= count * len;
        } else {
            // The rows are whole units of one row, all in the piece that `inner` is at.
            self.inner.advance(count * len + (count - 1) * self.gap);
            (self.in_unit, self.in_row) = (0, self.in_row - (count - 1));
        }
    }

    fn skip(&mut self, len: usize) {
        let Self { unit, gap, per_row, row_gap, .. } = *self;
        let started = |beyond: usize, size: usize| match beyond {
            0 => 0,
            _ => (beyond - 1).checked_div(size).unwrap_or(0) + 1,
        };
        // Stop at the end of a unit rather than the start of the next, which may not exist.
        let units = started(len.saturating_sub(self.in_unit), unit);
        let rows = started(units.saturating_sub(self.in_row), per_row);
        self.inner.skip(len + (units - rows) * gap + rows * row_gap);
        self.in_unit = self.in_unit + units * unit - len;
        self.in_row = self.in_row + rows * per_row - units;
    }
}
