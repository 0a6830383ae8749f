//! What is queued when, what is moved at all, and going on after the engine has failed.

use vtcm::dma::{DmaError, Progress, Stream};
use vtcm::pipeline::{Axis, Pipeline};
use vtcm::{Error, Layout, Result};

use crate::with_device;

#[test]
fn later_loads_are_queued_before_the_kernel_starts() {
    for depth in [2, 3, 8] {
        with_device(|device, pool, dma| {
            let input = Vec::from_iter(0..20 * 64_i32);
            let mut pipeline = Pipeline::new(&[20 * 64])?;
            let x = pipeline.input(&input[..], [Axis::along(0, 20 * 64)])?;
            pipeline.set_depth(depth)?;
            pipeline.set_tiles(&[64])?;
            let mut tiles = pool.alloc(pipeline.layout()?)?;
            // A pause queues no more loads, so the count is what the last kernel ran beside.
            for last in [0, 1, 7] {
                pipeline.restart();
                let (before, mut steps) = (dma.descriptor_count(), 0..);
                let progress = pipeline.run_until(
                    dma,
                    &mut tiles,
                    || steps.next() == Some(last),
                    |step| step.input(x).map(|tile| assert_eq!(*tile, input[step.range(0)])),
                )?;
                assert_eq!(
                    (progress, dma.descriptor_count() - before),
                    (Progress::Paused, last + depth as u64)
                );
            }
            // And the kernel does not wait for them: with the engine stalled, it is the next step
            // that times out.
            pipeline.restart();
            dma.set_timeout(10);
            let mut kernels = 0;
            let stalled = pipeline.run(dma, &mut tiles, &mut (), |_| {
                device.stall_dma(true);
                kernels += 1;
                Result::<()>::Ok(())
            });
            assert!(
                matches!(stalled, Err(Error::Dma(DmaError::Timeout { descriptors, .. })) if descriptors == depth)
            );
            assert_eq!(kernels, 1);
            Ok(())
        });
    }
}

#[test]
fn a_tile_that_the_next_step_needs_is_not_moved_again() {
    with_device(|_, pool, dma| {
        let (rows, terms, mut sums) = ([1_u8; 4 * 16], [2_u8; 3 * 16], [0_u8; 4 * 16]);
        let mut pipeline = Pipeline::new(&[4, 3])?;
        let row = [Axis::along(0, 4), Axis::whole(16)];
        let a = pipeline.input(&rows[..], row)?;
        let b = pipeline.input(&terms[..], [Axis::along(1, 3), Axis::whole(16)])?;
        let y = pipeline.output(&mut sums[..], row)?;
        pipeline.set_tiles(&[1, 1])?;
        pipeline.run(dma, &mut pool.alloc(pipeline.layout()?)?, &mut (), |step| {
            let (a, b, mut y) = (step.input(a)?, step.input(b)?, step.output(y)?);
            let sum = if y.is_first() { a[0] } else { y[0] } + b[0];
            y.fill(sum);
            Result::<()>::Ok(())
        })?;
        assert_eq!((dma.descriptor_count(), pipeline.ddr_bytes()), (4 + 12 + 4, 20 * 16));
        assert_eq!(sums, [7; 64]);
        Ok(())
    });
}

#[test]
fn an_input_in_vtcm_is_read_where_it_is() {
    with_device(|_, pool, dma| {
        let mut table = pool.alloc(Layout::flat(400)?)?;
        table
            .as_mut_slice_of::<i32>()?
            .iter_mut()
            .zip(0..)
            .for_each(|(entry, value)| *entry = value);
        let mut pipeline = Pipeline::new(&[10, 10])?;
        let x = pipeline.input::<i32, 2>(&table, [Axis::along(0, 10), Axis::along(1, 10)])?;
        pipeline.set_tiles(&[3, 4])?;
        assert_eq!((pipeline.vtcm_bytes(), pipeline.ddr_bytes()), (0, 0));
        pipeline.run(dma, &mut pool.alloc(pipeline.layout()?)?, &mut (), |step| {
            let (x, [row, column]) = (step.input(x)?, [0, 1].map(|index| step.range(index)));
            assert_eq!((x.pitch(), x[0] as usize), ([10, 1], 10 * row.start + column.start));
            assert_eq!(x[x.len() - 1] as usize, 10 * (row.end - 1) + column.end - 1);
            Result::<()>::Ok(())
        })?;
        assert_eq!(dma.descriptor_count(), 0);
        Ok(())
    });
}

#[test]
fn a_fault_or_a_stall_at_any_step_leaves_it_resumable() {
    for (failing, stalls) in (0..24).flat_map(|step| [(step, false), (step, true)]) {
        with_device(|device, pool, dma| {
            let (input, mut sums) = (Vec::from_iter(0..96_u32), [0_u32; 8]);
            let mut pipeline = Pipeline::new(&[8, 12])?;
            let x = pipeline.input(&input[..], [Axis::along(0, 8), Axis::along(1, 12)])?;
            let y = pipeline.output(&mut sums[..], [Axis::along(0, 8)])?;
            pipeline.set_tiles(&[1, 4])?;
            dma.set_timeout(10);
            let (mut tiles, mut failing, mut errors) =
                (pool.alloc(pipeline.layout()?)?, Some(failing), 0);
            while let Err(error) = pipeline.run(dma, &mut tiles, &mut (), |step| {
                let mut y = step.output(y)?;
                y[0] = if y.is_first() { 0 } else { y[0] } + step.input(x)?.iter().sum::<u32>();
                match failing.take_if(|failing| *failing == step.index()) {
                    Some(_) if stalls => device.stall_dma(true),
                    Some(_) => device.fail_dma(),
                    None => {}
                }
                Result::<()>::Ok(())
            }) {
                assert!(matches!(
                    error,
                    Error::Dma(DmaError::Fault { .. } | DmaError::Timeout { .. })
                ));
                device.stall_dma(false);
                errors += 1;
            }
            assert!(
                errors == 1
                    && sums.into_iter().eq(input.chunks(12).map(|row| row.iter().sum::<u32>()))
            );
            Ok(())
        });
    }
}

#[test]
fn a_stream_with_no_output_needs_no_output_tiles() {
    with_device(|_, pool, dma| {
        let (input, mut tiles, mut sum) = ([3; 1000], pool.alloc(Layout::segmented(2, 64)?)?, 0);
        let mut stream = Stream::reading(&input[..]);
        while stream.read_until(
            dma,
            &mut tiles,
            || true,
            |tile| {
                sum += tile.input.iter().map(|&byte| u32::from(byte)).sum::<u32>();
                Result::<()>::Ok(())
            },
        )? == Progress::Paused
        {}
        assert_eq!(sum, 3000);
        Ok(())
    });
}
