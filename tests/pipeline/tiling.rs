//! What a tiling costs, and choosing the best.

use vtcm::pipeline::{Axis, Pipeline, PipelineError};
use vtcm::tensor::ElementType::I8;
use vtcm::tiling::{Role, Tiling};
use vtcm::{Error, Result, Scope};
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
fn fit_refuses_only_what_no_even_tiling_fits() -> Result<()> {
    let (mut rng, mut output, mut refused) = (Rng::new(1), [0; 2000], 0);
    for _ in 0..300 {
        let (mut pipeline, extents) = convolution(&mut rng, &mut output)?;
        let (budget, mut least) = (500 + rng.below(6000), usize::MAX);
        for counts in (0..12 * 12 * 12).map(|at| [at / 144 + 1, at / 12 % 12 + 1, at % 12 + 1]) {
            pipeline.set_tiles(&[0, 1, 2].map(|index| extents[index].div_ceil(counts[index])))?;
            least = least.min(pipeline.vtcm_bytes());
        }
        match pipeline.fit(budget, &[1; 3]) {
            Ok(()) => assert!(pipeline.vtcm_bytes() <= budget),
            Err(Error::Pipeline(PipelineError::DoesNotFit { needed, .. })) => {
                assert!(needed == least && least > budget);
                refused += 1;
            }
            Err(error) => return Err(error),
        }
    }
    assert!((10..200).contains(&refused), "{refused}");
    Ok(())
}

/// ResNet-8's second stage. One filter at a time would move the fewest bytes.
#[test]
fn fit_does_not_store_rows_of_one_byte() -> Result<()> {
    let mut tiling = Tiling::<3>::new(&[32, 16, 16])?;
    let [filters, rows, columns] =
        [(0, 32), (1, 16), (2, 16)].map(|(it, len)| Axis::along(it, len));
    let image = [rows.with_halo(1, 1), columns.with_halo(1, 1), Axis::whole(32)];
    tiling.add(I8, &image, Role::PaddedInput, Scope::Ddr)?;
    tiling.add(I8, &[filters, Axis::whole(9 * 32)], Role::Input, Scope::Ddr)?;
    tiling.add(I8, &[rows, columns, filters], Role::Output, Scope::Ddr)?;
    tiling.fit(12 << 10, &[1; 3])?;
    let (tiles, chosen) = (tiling.tiles().to_vec(), tiling.ddr_bytes());
    tiling.set_tiles(&[1, 16, 16])?;
    assert!(
        tiling.vtcm_bytes() <= 12 << 10 && tiling.ddr_bytes() < chosen && tiles[0] > 1,
        "{tiles:?}"
    );
    Ok(())
}

#[test]
fn the_best_order_fetches_the_larger_operand_once_and_keeps_reductions_last() -> Result<()> {
    let product = |[m, n, k]: [usize; 3]| -> Result<Tiling<3>> {
        let (mut extents, mut multiples) = ([0; 3], [0; 3]);
        for (place, extent, multiple) in [(m, 16, 1), (n, 512, 32), (k, 256, 256)] {
            (extents[place], multiples[place]) = (extent, multiple);
        }
        let ([m, n, k], mut tiling) =
            ([m, n, k].map(|it| Axis::along(it, extents[it])), Tiling::new(&extents)?);
        tiling.add(I8, &[m, k], Role::Input, Scope::Ddr)?;
        tiling.add(I8, &[n, k], Role::Input, Scope::Ddr)?;
        tiling.add(I8, &[m, n], Role::Output, Scope::Ddr)?;
        tiling.fit(18 << 10, &multiples).map(|()| tiling)
    };
    let (mut given, mut places) = (product([0, 1, 2])?, [9; 3]);
    let before = (given.tiles().to_vec(), given.ddr_bytes());
    given.best_order(18 << 10, &[1, 32, 256], &mut places)?;
    assert_eq!((places, (given.tiles().to_vec(), given.ddr_bytes())), ([1, 0, 2], before));
    assert!(2 * product(places)?.ddr_bytes() < given.ddr_bytes());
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

#[test]
fn a_reduction_does_not_take_the_place_of_an_outer_loop_of_one_index() -> Result<()> {
    let (mut tiling, mut places) = (Tiling::<3>::new(&[1, 64, 4096])?, [9; 3]);
    let (n, k) = (Axis::along(1, 64), Axis::along(2, 4096));
    tiling.add(I8, &[k, Axis::whole(64)], Role::Input, Scope::Ddr)?;
    tiling.add(I8, &[n, k], Role::Input, Scope::Ddr)?;
    tiling.add(I8, &[n, Axis::whole(64)], Role::Output, Scope::Ddr)?;
    for budget in [1024, 32 << 10] {
        tiling.best_order(budget, &[1; 3], &mut places)?;
        assert_eq!(places, [0, 1, 2]);
    }
    Ok(())
}
