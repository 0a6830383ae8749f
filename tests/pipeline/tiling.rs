//! What a tiling costs, and choosing the best.

use vtcm::pipeline::{Axis, Pipeline, PipelineError};
use vtcm::{Error, Result};
use vtcm_testkit::Rng;

use crate::with_device;

const DATA: &[i16] = &[0; 1 << 16];

/// A convolution's operands, of random sizes.
fn convolution<'a>(rng: &mut Rng, output: &'a mut [i16]) -> Result<(Pipeline<'a>, [usize; 3])> {
    let extents @ [filters, rows, columns] = [(); 3].map(|()| 1 + rng.below(12));
    let (step, halo, channels) = (1 + rng.below(3), rng.below(3), 1 + rng.below(16));
    let taps =
        |index, len: usize| Axis::along(index, len * step).with_step(step).with_halo(halo, halo);
    let mut pipeline = Pipeline::new(&extents)?;
    pipeline.padded_input(DATA, [taps(1, rows), taps(2, columns), Axis::whole(channels)], 0)?;
    pipeline.input(DATA, [Axis::along(0, filters), Axis::whole(9 * channels)])?;
    pipeline
        .output(output, [Axis::along(1, rows), Axis::along(2, columns), Axis::along(0, filters)])?;
    Ok((pipeline, extents))
}

#[test]
fn fit_finds_the_least_traffic_of_any_even_tiling() -> Result<()> {
    let (mut rng, mut output, mut refused) = (Rng::new(1), [0; 2000], 0);
    for _ in 0..300 {
        let (mut pipeline, extents) = convolution(&mut rng, &mut output)?;
        let (budget, mut best, mut least) = (500 + rng.below(6000), None, usize::MAX);
        for counts in (0..12 * 12 * 12).map(|at| [at / 144 + 1, at / 12 % 12 + 1, at % 12 + 1]) {
            pipeline.set_tiles(&[0, 1, 2].map(|index| extents[index].div_ceil(counts[index])))?;
            least = least.min(pipeline.vtcm_bytes());
            let cost = (pipeline.ddr_bytes(), pipeline.step_count());
            if pipeline.vtcm_bytes() <= budget && best.is_none_or(|best| cost < best) {
                best = Some(cost);
            }
        }
        match pipeline.fit(budget, &[1; 3]) {
            Ok(()) => {
                assert_eq!(Some((pipeline.ddr_bytes(), pipeline.step_count())), best);
                assert!(pipeline.vtcm_bytes() <= budget);
            }
            Err(Error::Pipeline(PipelineError::DoesNotFit { needed, .. })) => {
                assert_eq!((needed, best), (least, None));
                refused += 1;
            }
            Err(error) => return Err(error),
        }
    }
    assert!((10..200).contains(&refused), "{refused}");
    Ok(())
}

#[test]
fn fit_keeps_to_the_multiples() -> Result<()> {
    let mut pipeline = Pipeline::new(&[100, 500])?;
    pipeline.input(DATA, [Axis::along(0, 100), Axis::along(1, 500)])?;
    pipeline.fit(10_000, &[7, 64])?;
    let &[rows, columns] = pipeline.tiles() else { panic!() };
    assert!((rows % 7 == 0 || rows == 100) && (columns % 64 == 0 || columns == 500));
    assert!(pipeline.vtcm_bytes() <= 10_000 && pipeline.step_count() > 1);
    Ok(())
}

#[test]
fn ddr_bytes_are_those_of_the_tiles_that_a_run_moves() {
    with_device(|_, pool, dma| {
        let mut rng = Rng::new(2);
        for _ in 0..100 {
            let (rows, columns, step) = (1 + rng.below(30), 1 + rng.below(9), 1 + rng.below(3));
            let (before, after, len) = (rng.below(6), rng.below(6), rows * step);
            let mut pipeline = Pipeline::new(&[2, rows, columns])?;
            let axes =
                [Axis::along(1, len).with_step(step).with_halo(before, after), Axis::whole(3)];
            let x = pipeline.padded_input(DATA, axes, 1)?;
            pipeline.set_tiles(&[1, 1 + rng.below(rows), 1 + rng.below(columns)])?;
            let (mut moved, mut last) = (0, None);
            pipeline.run(dma, &mut pool.alloc(pipeline.layout()?)?, &mut (), |step| {
                let x = step.input(x)?;
                if last.replace(x.position()) != Some(x.position()) {
                    moved += 2 * x.iter().filter(|&&value| value == 0).count() as u64;
                }
                Result::<()>::Ok(())
            })?;
            assert_eq!(pipeline.ddr_bytes(), moved);
        }
        Ok(())
    });
}
