//! Copies equally spaced rows between any segments and contiguous memory.
#![expect(unsafe_code)]

use super::stream;
use crate::arch::{self, Repeat, indices};
use crate::buffer::{Chain, RawSpan, copy_chains};
use crate::layout::{Seeker, Spacing, Strided};
use crate::rows::Rows;

/// Rows of `len` bytes in a span, each after the one before it.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    pub(super) span: &'a RawSpan,
    pub(super) offset: usize,
    pub(super) len: usize,
    /// How the rows repeat to make a line, how lines do to make a plane, and how planes do.
    pub(super) repeats: [Repeat; 3],
}

impl<'a> Lines<'a> {
    /// One line of `count` rows.
    #[inline(always)]
    pub(super) fn one(
        span: &'a RawSpan,
        offset: usize,
        len: usize,
        count: usize,
        pitch: usize,
    ) -> Self {
        Self { span, offset, len, repeats: [Repeat { count, pitch }, Repeat::ONCE, Repeat::ONCE] }
    }

    /// Copies the rows of `flat` to these if `is_write`, and else these to them.
    ///
    /// # Safety
    /// No count is zero. The source is readable, with the gaps between its rows. The rows of the
    /// destination are writable, and overlap neither it nor each other. Those of `flat` overlap only
    /// if the span has no padding.
    #[inline(never)]
    pub(super) unsafe fn exchange(&self, flat: Rows, is_write: bool) {
        let Self { span, offset, len, repeats: repeats @ [rows, middle, outer] } = *self;
        let extent = repeats.iter().fold(len, |sum, each| sum + (each.count - 1) * each.pitch);
        let (start, count) = (span.seek(offset), rows.count * middle.count * outer.count);
        // SAFETY: each case moves the caller's rows, and its tests are what it asks besides.
        unsafe {
            if extent == count * len && (count == 1 || flat.pitch == len) {
                if extent <= start.contiguous() {
                    let (dst, src) = ordered(start.addr(), flat.addr, is_write);
                    return arch::copy(dst, src, extent, !is_write && span.is_cached());
                }
                let flat = &Chain::flat(flat.addr, extent);
                let (dst, src) = ordered(&start, flat, is_write);
                copy_chains(dst, src, extent, false);
            } else if extent <= start.contiguous() {
                self.in_one_piece(start.addr(), flat, is_write);
            } else if start.unpadded().is_some() {
                self.walk(&start, flat, is_write);
            } else {
                self.stream(flat, is_write);
            }
        }
    }

    /// # Safety
    /// As for [`exchange`](Self::exchange); all the rows are in one piece, from `addr`.
    #[inline(never)]
    unsafe fn in_one_piece(&self, addr: usize, flat: Rows, is_write: bool) {
        let [rows, middle, outer] = self.repeats;
        let steps = [flat.pitch, rows.count * flat.pitch, middle.count * rows.count * flat.pitch];
        let [mut rows, mut middle, outer] =
            [(rows, steps[0]), (middle, steps[1]), (outer, steps[2])];
        // Any order will do here, so a call is given as many rows as can be.
        if middle.0.count > rows.0.count {
            (rows, middle) = (middle, rows);
        }
        let cached = !is_write && self.span.is_cached();
        for [j, i] in indices([middle.0.count, outer.0.count]) {
            let lines =
                Rows { addr: addr + i * outer.0.pitch + j * middle.0.pitch, pitch: rows.0.pitch };
            let flat = Rows { addr: flat.addr + i * outer.1 + j * middle.1, pitch: rows.1 };
            let (dst, src) = ordered(lines, flat, is_write);
            // SAFETY: these are some of the caller's rows, and what lies between them is readable.
            unsafe { arch::copy_spaced(dst, src, self.len, rows.0.count, cached) };
        }
    }

    /// The offset of each line from the first.
    #[inline(always)]
    fn starts(&self) -> impl Iterator<Item = usize> {
        let [_, middle, outer] = &self.repeats;
        indices([middle.count, outer.count]).map(|[j, i]| i * outer.pitch + j * middle.pitch)
    }

    /// Copies the rows that each piece holds whole, and then the one that its end cuts.
    ///
    /// # Safety
    /// As for [`exchange`](Self::exchange). The first row is at `start`, whose segments have no
    /// padding.
    #[inline(never)]
    unsafe fn walk(&self, start: &Chain, mut flat: Rows, is_write: bool) {
        let Self { len, repeats: [Repeat { count, pitch }, ..], .. } = *self;
        let Some(unpadded) = start.unpadded() else { return };
        let mut seeker = Seeker::new(unpadded, start.segment_len());
        // Hexagon divides in software. Counting too few rows in a piece only costs another call.
        let per_byte = u32::MAX.checked_div(u32::try_from(pitch).unwrap_or(0)).unwrap_or(0);
        for mut offset in self.starts() {
            let mut left = count;
            while left != 0 {
                let (mut addr, mut room) = seeker.at(offset);
                let mut rows = 1;
                // SAFETY: the piece holds the rows, or the part of one, that each call is given.
                unsafe {
                    if room >= len + pitch {
                        let starts = u32::try_from(room - len + 1).unwrap_or(u32::MAX);
                        rows = left
                            .min(((u64::from(starts) * u64::from(per_byte)) >> 32) as usize + 1);
                        let (dst, src) = ordered(Rows { addr, pitch }, flat, is_write);
                        arch::copy_spaced(dst, src, len, rows, false);
                    } else {
                        let mut done = 0;
                        loop {
                            let (dst, src) = ordered(addr, flat.addr + done, is_write);
                            arch::copy(dst, src, room.min(len - done), false);
                            done += room;
                            if done >= len {
                                break;
                            }
                            (addr, room) = seeker.at(offset + done);
                        }
                    }
                }
                flat.addr = flat.addr.wrapping_add(rows * flat.pitch);
                (offset, left) = (offset.wrapping_add(rows * pitch), left - rows);
            }
        }
    }

    /// Padded segments may be many to a row, which a stream takes as one run.
    ///
    /// # Safety
    /// As for [`exchange`](Self::exchange).
    #[inline(never)]
    unsafe fn stream(&self, mut flat: Rows, is_write: bool) {
        let Self { len, repeats: [Repeat { count, pitch }, ..], .. } = *self;
        let side = |start, pitch: usize| {
            let gap = pitch.saturating_sub(len);
            Strided::new(start, Spacing { unit: len, gap, per_row: count, row_gap: gap })
        };
        for offset in self.starts() {
            let line = &mut side(self.span.seek(self.offset + offset), pitch);
            let rows =
                &mut side(Chain::flat(flat.addr, (count - 1) * flat.pitch + len), flat.pitch);
            let (dst, src) = ordered(line, rows, is_write);
            // SAFETY: these are the next of the caller's rows.
            unsafe { stream::copy(dst, src, count * len, false) };
            flat.addr = flat.addr.wrapping_add(count * flat.pitch);
        }
    }
}

/// The destination and the source.
#[inline(always)]
fn ordered<T>(lines: T, flat: T, is_write: bool) -> (T, T) {
    if is_write { (lines, flat) } else { (flat, lines) }
}
