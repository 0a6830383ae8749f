//! The one iterator behind copies, fills, conversions and DMA.

use super::Side;
use crate::rows::{Rows, Run};

/// Pairs the bytes of two streams, in order, as the longest runs that both allow.
#[derive(Clone, Debug)]
pub(crate) struct Runs<S, D> {
    src: S,
    dst: D,
    left: usize,
}

impl<S: Side, D: Side> Runs<S, D> {
    /// Both sides must hold at least `len` bytes.
    #[inline(always)]
    pub(crate) fn new(src: S, dst: D, len: usize) -> Self {
        Self { src, dst, left: len }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.left == 0
    }
}

impl<S: Side, D: Side> Iterator for Runs<S, D> {
    type Item = Run;

    #[inline(always)]
    fn next(&mut self) -> Option<Run> {
        if self.left == 0 {
            return None;
        }
        let ((src, src_piece), (dst, dst_piece)) = (self.src.piece(), self.dst.piece());
        let len = src_piece.min(dst_piece).min(self.left);
        debug_assert!(len != 0, "a side ended with {} B left to pair", self.left);

        let (src_repeats, dst_repeats) = (self.src.repeats(), self.dst.repeats());
        if src_repeats.is_some() || dst_repeats.is_some() {
            // A side yields rows of `len` either as its own segments or cut from one long piece.
            let rows = |repeats: Option<(usize, usize)>, piece: usize| match repeats {
                Some(repeats) if piece == len => repeats,
                _ => (piece, len),
            };
            let (src_bytes, src_pitch) = rows(src_repeats, src_piece);
            let (dst_bytes, dst_pitch) = rows(dst_repeats, dst_piece);
            let bytes = src_bytes.min(dst_bytes).min(self.left);
            // Hexagon divides in software, so first see that it is worth it.
            if bytes / 2 >= len {
                let count = bytes.checked_div(len)?;
                self.src.skip_rows(count, len);
                self.dst.skip_rows(count, len);
                self.left -= count * len;
                let src = Rows { addr: src, pitch: src_pitch };
                return Some(Run { src, dst: Rows { addr: dst, pitch: dst_pitch }, len, count });
            }
        }

        self.src.advance(len);
        self.dst.advance(len);
        self.left -= len;
        Some(Run::flat(dst, src, len))
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::{Run, Runs};
    use crate::layout::{Cursor, Extent, Flat};

    /// Extents as (start, payload).
    impl Extent for &[(usize, usize)] {
        fn find(self, len: usize) -> (Self, usize) {
            if len <= self.payload() { (self, len) } else { self[1..].find(len - self.payload()) }
        }

        fn start(self) -> usize {
            self[0].0
        }

        fn payload(self) -> usize {
            self[0].1
        }

        fn next(self) -> Option<Self> {
            (self.len() > 1).then(|| &self[1..])
        }
    }

    type Chain = Cursor<&'static [(usize, usize)]>;

    fn spaced(starts: &[usize], segment_len: usize) -> Chain {
        let stride = starts[1] - starts[0];
        Cursor::new(starts[0], starts.len() * segment_len, segment_len, stride, None)
    }

    fn rows(runs: impl Iterator<Item = Run>) -> Vec<(usize, usize, usize)> {
        runs.flat_map(|Run { src, dst, len, count }| {
            (0..count).map(move |i| (src.addr + i * src.pitch, dst.addr + i * dst.pitch, len))
        })
        .collect()
    }

    #[test]
    fn adjacent_segments_merge() {
        for (src, dst, len) in [
            (spaced(&[0, 16], 16), spaced(&[64, 80], 16), 32),
            (spaced(&[0, 16], 16), spaced(&[64, 72, 80, 88], 8), 32),
            (spaced(&[0, 8, 16, 24], 8), spaced(&[64, 80], 16), 32),
            (spaced(&[0, 16], 16), spaced(&[64, 76], 12), 24),
            (spaced(&[0, 12], 12), spaced(&[64, 80], 16), 24),
        ] {
            assert_eq!(rows(Runs::new(src, dst, len)), [(0, 64, len)]);
        }
    }

    #[test]
    fn padding_splits_runs() {
        let runs = Runs::new(spaced(&[0, 16], 11), spaced(&[64, 80], 13), 16);
        assert_eq!(rows(runs), [(0, 64, 11), (16, 75, 2), (18, 80, 3)]);
        let runs = Runs::new(spaced(&[0, 16], 12), spaced(&[64, 80], 12), 24);
        assert_eq!(rows(runs), [(0, 64, 12), (16, 80, 12)]);
    }

    #[test]
    fn padded_segments_are_one_strided_run_and_a_remainder() {
        let dst: Chain = Cursor::new(1 << 20, 1024 * 100, 100, 128, None);
        let shapes: Vec<_> = Runs::new(Flat(0), dst, 102_350)
            .map(|run| (run.count, run.len, run.src.pitch, run.dst.pitch))
            .collect();
        assert_eq!(shapes, [(1023, 100, 100, 128), (1, 50, 50, 50)]);
    }

    #[test]
    fn regrouping_padded_segments() {
        let src: Chain = Cursor::new(0, 4 * 6, 6, 8, None);
        let dst: Chain = Cursor::new(100, 12, 12, 16, Some(&[(200, 12)][..]));
        let describe = |Run { src, dst, len, count }| {
            std::format!(
                "{count} x {len} B: {} (+{}) to {} (+{})\n",
                src.addr,
                src.pitch,
                dst.addr,
                dst.pitch
            )
        };
        insta::assert_snapshot!(Runs::new(src, dst, 23).map(describe).collect::<std::string::String>(), @r"
        2 x 6 B: 0 (+8) to 100 (+6)
        1 x 6 B: 16 (+6) to 200 (+6)
        1 x 5 B: 24 (+5) to 206 (+5)
        ");
    }

    #[test]
    fn scattered_extents_follow_the_chain() {
        let dst: Chain = Cursor::new(900, 20, 10, 16, Some(&[(300, 10), (500, 30)][..]));
        let expected = [(0, 900, 10), (10, 916, 10), (20, 300, 10), (30, 500, 10), (40, 516, 5)];
        assert_eq!(rows(Runs::new(Flat(0), dst, 45)), expected);
    }
}
