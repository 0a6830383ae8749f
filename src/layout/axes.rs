//! Strided positions in any number of dimensions.

use core::array;

/// The positions along `N` axes, innermost first, on each of `SIDES` sides of a transfer.
///
/// The first axis is a contiguous row, of bytes or of elements. An axis that is not needed has a length
/// of 1, and then its steps do not matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// Hexagon copies a value with less alignment by a slow call of `memcpy`.
#[repr(align(8))]
pub(crate) struct Axes<const N: usize, const SIDES: usize = 1> {
    pub(crate) lens: [usize; N],
    /// For each side, the distance between two neighbours on each axis.
    pub(crate) steps: [[usize; N]; SIDES],
}

impl<const N: usize> Axes<N> {
    /// A row of `len`, repeated along axes that are each given as a length and a step.
    #[inline(always)]
    pub(crate) fn rows<const M: usize>(len: usize, repeats: [(usize, usize); M]) -> Self {
        let axis = |i: usize| {
            if i == 0 { (len, 1) } else { repeats.get(i - 1).copied().unwrap_or((1, 0)) }
        };
        Self { lens: array::from_fn(|i| axis(i).0), steps: [array::from_fn(|i| axis(i).1)] }
    }

    /// From the first position to just past the last. No length is zero.
    #[inline(always)]
    pub(crate) fn extent(&self) -> usize {
        let [steps] = &self.steps;
        self.lens.iter().zip(steps).fold(1, |sum, (len, step)| sum + (len - 1) * step)
    }
}

#[expect(
    clippy::indexing_slicing,
    reason = "once the loops are unrolled, every index is a constant"
)]
impl<const N: usize, const SIDES: usize> Axes<N, SIDES> {
    /// The number of positions.
    #[inline(always)]
    pub(crate) fn count(&self) -> usize {
        self.lens.iter().product()
    }

    /// The same positions in the same order, on as few axes as can be, with the unneeded ones last.
    /// An axis joins the one inside it if it continues that on every side. The row stays first.
    #[inline(always)]
    pub(crate) fn merged(mut self) -> Self {
        for inner in (0..N - 1).rev() {
            let (len, outer) = (self.lens[inner], inner + 1);
            let continues = |steps: &[usize; N]| steps[outer] == len.wrapping_mul(steps[inner]);
            let joins = (self.lens[outer] == 1) | self.steps.iter().all(continues);
            let is_unneeded = inner != 0 && len == 1;
            if joins | is_unneeded {
                self.lens[outer] *= len;
                if !is_unneeded {
                    self.steps.iter_mut().for_each(|steps| steps[outer] = steps[inner]);
                }
                for axis in inner..N - 1 {
                    self.swap(axis, axis + 1);
                }
                self.lens[N - 1] = 1;
            }
        }
        self
    }

    /// Exchanges two axes.
    #[inline(always)]
    pub(crate) fn swap(&mut self, a: usize, b: usize) {
        self.lens.swap(a % N, b % N);
        self.steps.iter_mut().for_each(|steps| steps.swap(a % N, b % N));
    }
}
