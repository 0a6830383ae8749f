//! What updated, indexed and resident operands move, and what they refuse.

use vtcm::pipeline::{Axis, Pipeline, PipelineError};
use vtcm::{Error, Layout, Result};

use crate::with_device;

#[test]
fn a_padded_window_may_lie_outside_its_tensor() {
    with_device(|_, pool, dma| {
        // A kernel of 2, a stride of 2 and a padding of 1 make 6 x 6 of 10 x 10.
        let (image, mut sums, mut pipeline) = ([1_u8; 100], [0_u8; 36], Pipeline::new(&[6, 6])?);
        let taps = [0, 1].map(|index| Axis::along(index, 10).with_step(2).with_halo(1, 0));
        let x = pipeline.padded_input(&image[..], taps, 0)?;
        let y = pipeline.output(&mut sums[..], [0, 1].map(|index| Axis::along(index, 6)))?;
        pipeline.set_tiles(&[1, 1])?;
        pipeline.run(dma, &mut pool.alloc(pipeline.layout()?)?, &mut (), |step| {
            step.output(y)?[0] = step.input(x)?.iter().sum();
            Result::<()>::Ok(())
        })?;
        assert_eq!((&sums[..7], sums[7], sums[35]), (&[1, 2, 2, 2, 2, 1, 2][..], 4, 1));
        Ok(())
    });
}

#[test]
fn rows_that_overlap_take_two_descriptors_a_tile() {
    with_device(|_, pool, dma| {
        let (weights, mut pipeline) = (vec![0_u8; 64 * 576 + 64], Pipeline::new(&[64])?);
        pipeline.input(&weights[..], [Axis::along(0, 64).with_stride(576), Axis::whole(640)])?;
        pipeline.set_tiles(&[16])?;
        pipeline
            .run(dma, &mut pool.alloc(pipeline.layout()?)?, &mut (), |_| Result::<()>::Ok(()))?;
        assert_eq!(dma.descriptor_count(), 2 * 4);
        Ok(())
    });
}

#[test]
fn hidden_tiles_are_not_fetched() {
    with_device(|_, pool, dma| {
        let (keys, causal) = ([0_u8; 8 * 128], [1, 2, 3, 4, 5, 6, 7, 8].map(|end| [0, end]));
        let (mut pipeline, mut steps) = (Pipeline::new(&[8, 8])?, Vec::new());
        pipeline.input(&keys[..], [Axis::along(1, 8), Axis::whole(128)])?;
        pipeline.set_tiles(&[2, 2])?;
        pipeline.set_visible(0, &causal)?;
        pipeline.run(dma, &mut pool.alloc(pipeline.layout()?)?, &mut (), |step| {
            steps.push(step.index());
            Result::<()>::Ok(())
        })?;
        assert_eq!((steps, dma.descriptor_count()), (vec![0, 4, 5, 8, 9, 10, 12, 13, 14, 15], 10));
        Ok(())
    });
}

#[test]
fn what_is_in_vtcm_is_used_where_it_is() {
    with_device(|_, pool, dma| {
        let mut cache = pool.alloc(Layout::segmented(4, 3 * 128)?.align_to(512)?)?;
        let (mut sums, pages) = (pool.alloc(Layout::flat(3 * 128)?.zeroed())?, [3, 0, 3]);
        cache.segments_mut()?.zip(1..).for_each(|(page, number)| page.fill(number));
        let mut pipeline = Pipeline::new(&[3, 3])?;
        let x = pipeline
            .input::<u8, 3>(&cache, [Axis::indexed(0, 4), Axis::along(1, 3), Axis::whole(128)])?;
        let y = pipeline.update::<u8, 2>(&mut sums, [Axis::along(0, 3), Axis::whole(128)])?;
        pipeline.set_indices(x, &pages)?;
        pipeline.set_tiles(&[1, 1])?;
        assert_eq!(pipeline.vtcm_bytes(), 0);
        pipeline.run(dma, &mut pool.alloc(pipeline.layout()?)?, &mut (), |step| {
            let (x, mut y) = (step.input(x)?, step.output(y)?);
            assert_eq!((x.pitch(), y.pitch()), ([128, 128, 1], [128, 1]));
            y[5] += x[100];
            Result::<()>::Ok(())
        })?;
        assert_eq!(
            ([5, 133, 261].map(|at| sums.as_slice().unwrap()[at]), dma.descriptor_count()),
            ([12, 3, 12], 0)
        );

        // A kernel that fails may have changed what it updates in place.
        let mut pipeline = Pipeline::new(&[1])?;
        pipeline.update::<u8, 1>(&mut sums, [Axis::whole(128)])?;
        let mut tiles = pool.alloc(pipeline.layout()?)?;
        let mut run = || pipeline.run(dma, &mut tiles, &mut (), |_| Layout::flat(0).map(drop));
        assert!(matches!(
            [run(), run()],
            [Err(Error::EmptyLayout { .. }), Err(Error::Pipeline(PipelineError::Spoiled { .. }))]
        ));
        Ok(())
    });
}

#[test]
fn a_bad_table_is_refused_before_anything_moves() {
    with_device(|_, pool, dma| {
        let (experts, mut pipeline) = ([0_u8; 4 * 128], Pipeline::new(&[3])?);
        let w = pipeline.input(&experts[..], [Axis::indexed(0, 4), Axis::whole(128)])?;
        let (mut tiles, mut texts) = (pool.alloc(pipeline.layout()?)?, Vec::new());
        for table in [&[0, 1][..], &[0, 1, 4]] {
            pipeline.set_indices(w, table)?;
            texts
                .push(pipeline.run(dma, &mut tiles, &mut (), |_| -> Result<()> { unreachable!() }));
        }
        assert!(matches!(
            texts[..],
            [
                Err(Error::TableTooSmall { needed: 3, entries: 2, .. }),
                Err(Error::BadIndex { position: 2, index: 4, rows: 4, .. })
            ]
        ));
        assert!(matches!(
            pipeline.set_indices(1_usize, &[]),
            Err(Error::Pipeline(PipelineError::NotIndexed { .. }))
        ));
        assert_eq!(dma.descriptor_count(), 0);
        Ok(())
    });
}

#[test]
fn an_input_is_copied_where_its_own_rows_would_not_be_aligned() {
    with_device(|_, pool, dma| {
        let (rows, mut pipeline) =
            (pool.alloc(Layout::flat(1024)?.zeroed())?, Pipeline::new(&[4, 256])?);
        let x = pipeline
            .input::<u8, 2>(&rows, [Axis::along(0, 4).align_to(128), Axis::along(1, 256)])?;
        for (columns, vtcm_bytes) in [(128, 0), (100, 1024)] {
            pipeline.set_tiles(&[4, columns])?;
            assert_eq!(pipeline.vtcm_bytes(), vtcm_bytes);
            pipeline.run(dma, &mut pool.alloc(pipeline.layout()?)?, &mut (), |step| {
                step.input(x).map(|x| assert_eq!((x.as_ptr().addr() | x.pitch()[0]) % 128, 0))
            })?;
        }
        Ok(())
    });
}
