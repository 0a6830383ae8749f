//! A product of `i8` matrices, `[m][k]` by `[n][k]`, whose `i32` sums stay in VTCM over the tiles of
//! `k`.

use vtcm::dma::Dma;
use vtcm::lease::Yield;
use vtcm::pipeline::{Axis, InputTile, OutputTile, Pipeline};
use vtcm::{Pool, Result};

use crate::convolution::dot;

#[derive(Clone, Copy, Debug)]
pub struct Matmul {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Matmul {
    /// Runs the layer in whatever VTCM `pool` has free, and returns the tile sizes that it chose.
    pub fn run(
        &self,
        (pool, dma, yielder): (&Pool<'_>, &mut Dma<'_>, &mut dyn Yield),
        [left, right]: [&[i8]; 2],
        product: &mut [i32],
    ) -> Result<[usize; 3]> {
        let Self { m, n, k } = *self;
        let mut pipeline = Pipeline::new(&[m, n, k])?;
        let a = pipeline.input(left, [Axis::along(0, m), Axis::along(2, k)])?;
        let b = pipeline.input(right, [Axis::along(1, n), Axis::along(2, k)])?;
        let c = pipeline.output(product, [Axis::along(0, m), Axis::along(1, n)])?;
        pipeline.fit(pool.stats().largest_hole, &[4, 4, 32])?;
        pipeline.run(dma, &mut pool.alloc(pipeline.layout()?)?, yielder, |step| {
            kernel(&step.input(a)?, &step.input(b)?, &mut step.output(c)?);
            Result::<()>::Ok(())
        })?;
        Ok([0, 1, 2].map(|index| pipeline.tiles()[index]))
    }

    /// The same layer, with no tiles.
    pub fn reference(&self, [left, right]: [&[i8]; 2], product: &mut [i32]) {
        for (sums, a) in product.chunks_mut(self.n).zip(left.chunks(self.k)) {
            sums.iter_mut().zip(right.chunks(self.k)).for_each(|(sum, b)| *sum = dot(a, b));
        }
    }
}

fn kernel(a: &InputTile<'_, i8, 2>, b: &InputTile<'_, i8, 2>, c: &mut OutputTile<'_, i32, 2>) {
    if c.is_first() {
        c.fill(0);
    }
    let (depth, c_pitch) = (a.extent()[1], c.pitch()[0]);
    for (sums, a) in c.chunks_mut(c_pitch).zip(a.chunks(a.pitch()[0])) {
        for (sum, b) in sums.iter_mut().zip(b.chunks(b.pitch()[0])) {
            *sum += dot(&a[..depth], &b[..depth]);
        }
    }
}
