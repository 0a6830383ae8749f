//! What the checker knows of one buffer, or of one tensor's home.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::Area;

/// Rows that transfers have, from the lowest to the end of the highest. All zeros is none.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Busy([u32; 2]);

impl Busy {
    pub fn is_idle(self) -> bool {
        self.0[1] == 0
    }

    pub fn add(&mut self, area: &Area) {
        let start = if self.is_idle() { area.start[0] } else { self.0[0].min(area.start[0]) };
        self.0 = [start, self.0[1].max(area.end[0])];
    }

    /// Whether `area` has one of these rows.
    pub fn meets(self, area: &Area) -> bool {
        area.start[0] < self.0[1] && self.0[0] < area.end[0]
    }

    /// Whether `area` may be in the slot of one of these rows, in a ring of so many `slots`.
    pub fn collides(self, area: &Area, slots: u32) -> bool {
        let spread = self.0[1].max(area.end[0]) - self.0[0].min(area.start[0]);
        !self.is_idle() && (self.meets(area) || spread > slots)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Ledger {
    /// What has been written, as boxes that share no position. Nested loops leave one for each axis.
    written: [Area; 3],
    written_len: u32,
    /// The end of the highest row that has been written.
    pub top: u32,
    /// The rows that transfers are writing, and those that they are reading.
    pub arriving: Busy,
    pub leaving: Busy,
    /// What a buffer is for, once it has been used.
    purpose: u32,
    /// The times of its first use, and after its last.
    life: [u32; 2],
}

/// What a buffer holds. No buffer serves for two of these.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Tensor = 1,
    Sums,
    Scratch,
}

impl Ledger {
    /// Whether it can serve for `purpose`, which it then does for good.
    pub fn serves(&mut self, purpose: Purpose) -> bool {
        [0, purpose as u32].contains(&core::mem::replace(&mut self.purpose, purpose as u32))
    }

    fn written(&self) -> &[Area] {
        self.written.get(..self.written_len as usize).unwrap_or_default()
    }

    /// How many positions of `area` have been written.
    #[inline(never)]
    pub fn written_of(&self, area: &Area) -> u32 {
        self.written().iter().fold(0, |sum: u32, it| sum.wrapping_add(it.shared(area).volume()))
    }

    pub fn has(&self, area: &Area) -> bool {
        self.written_of(area) == area.volume()
    }

    /// Where the one tile that it holds starts.
    pub fn origin(&self) -> [u32; 3] {
        self.written[0].start
    }

    pub fn forget(&mut self) {
        self.written_len = 0;
    }

    /// Counts `area` as written, unless some of it is already, or it is in no order of nested loops.
    #[inline(never)]
    pub fn add(&mut self, mut area: Area) -> Option<()> {
        (self.written_of(&area) == 0).then_some(())?;
        self.top = self.top.max(area.end[0]);
        while let Some(joined) = self.written().last().and_then(|last| last.joined(&area)) {
            (area, self.written_len) = (joined, self.written_len - 1);
        }
        *self.written.get_mut(self.written_len as usize)? = area;
        self.written_len += 1;
        Some(())
    }

    pub fn touch(&mut self, time: u32) {
        self.life = [if self.life[1] == 0 { time } else { self.life[0] }, time.saturating_add(1)];
    }

    /// Its transfers are over at `time`.
    pub fn settle(&mut self, time: u32) {
        (self.arriving, self.leaving) = (Busy::zeroed(), Busy::zeroed());
        self.touch(time);
    }

    pub fn life(&self) -> Range<usize> {
        self.life[0] as usize..self.life[1] as usize
    }
}
