//! One tensor operation on one shape: how to run it, what it should cost, and how to check it.

use alloc::{boxed::Box, string::String, vec, vec::Vec};

use vtcm::tensor::{ElementType, WORKSPACE_BYTES};
use vtcm::{Layout, Pool, Result, Slot, Span, View, ViewMut};
use vtcm_testkit::tensor_model::number;

use crate::harness::{DdrBytes, Rng, count_packets};
use crate::memory::stack_bytes;

const SEGMENT: usize = 2048;
/// The elements that are checked in each result. The test suite checks whole results.
const SAMPLES: usize = 48;

pub type Work = Box<dyn Fn(&mut Span, &Span, &mut [u8]) -> Result<()>>;
pub type Sample = Box<dyn Fn(&mut Rng) -> [usize; 2]>;

pub struct Job {
    pub shape: String,
    /// One packet for each 128 B on the wider side, or for each row that has a gap after it.
    pub floor: usize,
    /// The packets that the operation aims for.
    pub target: usize,
    /// The destination's type and bytes, and the source's.
    pub sides: [(ElementType, usize); 2],
    /// Whether the source is the side in VTCM.
    pub is_outbound: bool,
    pub work: Work,
    /// Draws an element, as its index in the destination and in the source.
    pub sample: Sample,
}

pub struct Cost {
    pub packets: usize,
    pub stack_bytes: u32,
}

impl Job {
    /// Runs between VTCM and a slice that is `misalignment` elements past a vector's start. If
    /// `is_scattered`, the VTCM side is segments of 2 KiB, no two of them adjacent. It gives the cost with no
    /// workspace, and with one lent in VTCM.
    pub fn run(&self, vtcm: &mut [u8], misalignment: usize, is_scattered: bool) -> [Cost; 2] {
        let (lent, vtcm) = vtcm.split_at_mut(WORKSPACE_BYTES);
        [&mut [][..], lent].map(|lent| self.run_with(vtcm, misalignment, is_scattered, lent))
    }

    fn run_with(
        &self,
        vtcm: &mut [u8],
        misalignment: usize,
        is_scattered: bool,
        lent: &mut [u8],
    ) -> Cost {
        let [(to, _), (from, _)] = self.sides;
        let [(_, inner_len), (outer, outer_len)] =
            if self.is_outbound { [self.sides[1], self.sides[0]] } else { self.sides };
        let segments = inner_len.div_ceil(SEGMENT);
        let mut slots = vec![Slot::EMPTY; 4 * segments + 8];
        let pool = Pool::new(&mut vtcm[..2 * segments * SEGMENT], &mut slots).unwrap();
        let block = || pool.alloc(Layout::flat(SEGMENT).unwrap()).ok().filter(|_| is_scattered);
        let mut blockers: Vec<_> = core::iter::from_fn(block).collect();
        blockers.retain(|block| block.as_slice().unwrap().as_ptr().addr() / SEGMENT % 2 == 1);
        let mut buffer = pool.alloc(Layout::segmented(segments, SEGMENT).unwrap()).unwrap();
        let mut slice = DdrBytes::new(outer_len, misalignment * outer.size() % 128);
        let mut copy = DdrBytes::new(inner_len, 1);
        buffer.copy_from_slice(&copy).unwrap();

        let cost = if self.is_outbound {
            self.cost(&mut ViewMut::from(&mut *slice), &buffer, lent)
        } else {
            self.cost(&mut buffer, &View::from(&*slice), lent)
        };

        buffer.copy_to_slice(&mut copy).unwrap();
        let (dst, src) = if self.is_outbound { (&slice, &copy) } else { (&copy, &slice) };
        let mut rng = Rng::new(1);
        for [target, source] in (0..SAMPLES).map(|_| (self.sample)(&mut rng)) {
            let expected = number::convert(to, from, number::read(src, from, source));
            assert_eq!(number::read(dst, to, target), expected, "{}", self.shape);
        }
        cost
    }

    fn cost(&self, dst: &mut Span, src: &Span, lent: &mut [u8]) -> Cost {
        let mut packets = 0;
        let stack_bytes = stack_bytes(&mut || {
            let (counted, result) = count_packets(|| (self.work)(dst, src, lent));
            assert!(result.is_ok(), "{}", self.shape);
            packets = counted as usize;
        });
        Cost { packets, stack_bytes }
    }

    /// The job that undoes this one by `work`.
    pub fn reversed(self, work: Work) -> Self {
        let Self { sides: [dst, src], sample, .. } = self;
        let sample = Box::new(move |rng: &mut Rng| {
            let [target, source] = sample(rng);
            [source, target]
        });
        Self { sides: [src, dst], is_outbound: true, work, sample, ..self }
    }
}
