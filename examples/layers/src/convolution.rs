//! A padded 3x3 convolution of `i8`, with NHWC images and `[filter][3][3][channel]` weights.

use vtcm::dma::{Cache, Dma};
use vtcm::lease::Yield;
use vtcm::pipeline::{Axis, InputTile, OutputTile, Pipeline};
use vtcm::{Pool, Result};

#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub filters: usize,
    pub stride: usize,
    /// What the image holds outside its edges.
    pub zero_point: i8,
}

impl Convolution {
    /// The output's height and width.
    pub fn output_size(&self) -> [usize; 2] {
        [self.height, self.width].map(|len| len.div_ceil(self.stride))
    }

    /// Runs the layer in whatever VTCM `pool` has free.
    pub fn run(
        &self,
        (pool, dma, yielder): (&Pool<'_>, &mut Dma<'_>, &mut dyn Yield),
        [image, weights]: [&[i8]; 2],
        output: &mut [i8],
    ) -> Result<()> {
        let (&Self { height, width, channels, filters, .. }, [rows, columns]) =
            (self, self.output_size());
        let taps = |index, len| Axis::along(index, len).with_step(self.stride).with_halo(1, 1);
        let mut pipeline = Pipeline::new(&[filters, rows, columns])?;
        let axes = [taps(1, height), taps(2, width), Axis::whole(channels)];
        let x = pipeline.padded_input(image, axes, self.zero_point)?;
        let w = pipeline.input(weights, [Axis::along(0, filters), Axis::whole(9 * channels)])?;
        let axes = [Axis::along(1, rows), Axis::along(2, columns), Axis::along(0, filters)];
        let y = pipeline.output(output, axes)?;
        pipeline.set_cache(Cache::Bypass);
        pipeline.fit(pool.stats().largest_hole, &[1, 1, 1])?;
        pipeline.run(dma, &mut pool.alloc(pipeline.layout()?)?, yielder, |step| {
            self.kernel(&step.input(x)?, &step.input(w)?, &mut step.output(y)?);
            Ok(())
        })
    }

    /// It sees no edge: the tile of the image comes with its halo and its border.
    fn kernel(
        &self,
        x: &InputTile<'_, i8, 3>,
        w: &InputTile<'_, i8, 2>,
        y: &mut OutputTile<'_, i8, 3>,
    ) {
        let ([rows, columns, _], [y_row, y_column, _]) = (y.extent(), y.pitch());
        let ([x_row, x_column, _], [w_filter, _]) = (x.pitch(), w.pitch());
        let window_row = 3 * self.channels;
        for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)))
        {
            let corner = (row * x_row + column * x_column) * self.stride;
            for (filter, weights) in w.chunks(w_filter).enumerate() {
                let taps = weights.chunks(window_row).enumerate();
                let sum =
                    taps.map(|(dy, taps)| dot(&x[corner + dy * x_row..][..window_row], taps)).sum();
                y[row * y_row + column * y_column + filter] = requantise(sum);
            }
        }
    }

    /// The same layer, with no tiles.
    pub fn reference(&self, [image, weights]: [&[i8]; 2], output: &mut [i8]) {
        let (&Self { height, width, channels, filters, stride, .. }, [_, columns]) =
            (self, self.output_size());
        for (at, result) in output.iter_mut().enumerate() {
            let (row, column, filter) =
                (at / filters / columns, at / filters % columns, at % filters);
            let mut sum = 0;
            for tap in 0..9 {
                let (y, x) = (
                    (row * stride + tap / 3).wrapping_sub(1),
                    (column * stride + tap % 3).wrapping_sub(1),
                );
                let taps = &weights[(filter * 9 + tap) * channels..][..channels];
                sum += match y < height && x < width {
                    true => dot(&image[(y * width + x) * channels..][..channels], taps),
                    false => {
                        taps.iter().map(|&tap| i32::from(tap) * i32::from(self.zero_point)).sum()
                    }
                };
            }
            *result = requantise(sum);
        }
    }
}

pub(crate) fn dot(a: &[i8], b: &[i8]) -> i32 {
    // Wrapping, so that it is as quick with overflow checks on.
    a.iter()
        .zip(b)
        .fold(0, |sum: i32, (&a, &b)| sum.wrapping_add(i32::from(a).wrapping_mul(b.into())))
}

fn requantise(sum: i32) -> i8 {
    (sum >> 11).clamp(-128, 127) as i8
}
