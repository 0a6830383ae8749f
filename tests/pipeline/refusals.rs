//! What is refused, with what numbers, before anything moves.

use vtcm::pipeline::{Axis, Pipeline};
use vtcm::{Layout, Result};
use vtcm_testkit::Rng;

use crate::with_device;

#[test]
fn errors_carry_the_numbers_that_explain_them() {
    with_device(|_, pool, dma| {
        let (data, mut texts) = (&[0_u8; 1000][..], Vec::new());
        let mut note = |result: Result<()>| texts.push(result.unwrap_err().to_string());
        note(Pipeline::new(&[]).map(drop));
        note(Pipeline::new(&[4, 4])?.set_tiles(&[4, 0]));
        note(Pipeline::new(&[4, 4])?.set_visible(1, &[]));
        note(Pipeline::new(&[usize::MAX, 3])?.set_tiles(&[1, 1]));
        note(Pipeline::<0>::with_operands(&[1])?.input(data, [Axis::whole(1)]).map(drop));

        let row = Axis::along(0, 10);
        for axis in [
            Axis::whole(0),
            Axis::along(2, 10),
            Axis::along(0, 9),
            row.with_halo(1, 0),
            row.with_halo(0, 2),
            row.with_step(usize::MAX),
            row.with_stride(200),
            row.align_to(2),
            Axis::indexed(0, 10).with_step(2),
        ] {
            note(Pipeline::new(&[10, 10])?.input(data, [axis]).map(drop));
        }
        note(Pipeline::new(&[10])?.input(data, [Axis::whole(1); 7]).map(drop));
        for axes in [
            [Axis::along(0, 11).with_halo(0, 1), Axis::whole(1)],
            [row.with_stride(9), Axis::along(1, 10)],
            [Axis::along(1, 10), Axis::whole(1)],
        ] {
            note(Pipeline::new(&[10, 10])?.output(&mut [0_u8; 100][..], axes).map(drop));
        }

        let mut output = [0_u8; 1000];
        let mut pipeline = Pipeline::new(&[1000])?;
        let y = pipeline.output(&mut output[..], [Axis::along(0, 1000)])?;
        note(pipeline.set_depth(1));
        note(pipeline.set_tiles(&[1, 2]));
        note(pipeline.fit(255, &[1]));
        for layout in [Layout::flat(1000)?, Layout::segmented(11, 100)?] {
            note(pipeline.run(dma, &mut pool.alloc(layout)?, &mut (), |_| unreachable!()));
        }
        assert_eq!(dma.descriptor_count(), 0);
        note(pipeline.run(dma, &mut pool.alloc(pipeline.layout()?)?, &mut (), |step| {
            step.output(y).and(step.output(y)).map(drop)
        }));
        insta::assert_snapshot!(texts.join("\n"));
        Ok(())
    });
}

#[test]
fn no_numbers_make_it_panic_or_leave_its_memory() {
    const SIZES: [usize; 12] = [1, 1, 1, 1, 2, 2, 3, 5, 0, 1 << 31, usize::MAX / 2, usize::MAX];
    with_device(|_, pool, dma| {
        let (mut rng, mut ran) = (Rng::new(3), 0);
        let mut tiles = pool.alloc(Layout::flat(4096)?)?;
        for _ in 0..200_000 {
            let mut size = || SIZES[rng.below(SIZES.len())];
            let mut axis = || {
                Axis::along(size() % 2, size())
                    .with_step(size())
                    .with_halo(size() % 2 * size(), size())
                    .with_stride(size())
            };
            let (axes, data) = ([axis(), axis()], [1_u16; 40]);
            let Ok(mut pipeline) = Pipeline::new(&[size(), size()]) else { continue };
            let Ok(x) = pipeline.padded_input(&data[..], axes, 2) else { continue };
            _ = pipeline.set_tiles(&[size(), size()]);
            _ = (pipeline.vtcm_bytes(), pipeline.ddr_bytes(), pipeline.layout());
            let run = pipeline.run_until(
                dma,
                &mut tiles,
                || true,
                |step| step.input(x).map(|tile| assert!(tile.contains(&1) || tile[0] == 2)),
            );
            ran += usize::from(run.is_ok());
        }
        assert!(ran > 200, "{ran}");
        Ok(())
    });
}
