//! Tiles that are never loaded or stored: running sums, and a kernel's workspace.

use vtcm::pipeline::{Axis, Pipeline, Progress};
use vtcm::sim::Fault;
use vtcm::tensor::{Shape, Tensor, TensorMut, WORKSPACE_BYTES};
use vtcm::{Error, Result};

use crate::with_device;

#[test]
fn running_sums_outlast_pauses_and_faults() {
    const ROWS: usize = 5;
    const COLUMNS: usize = 12;
    for point in 0..20 {
        with_device(|device, pool, dma| {
            let (input, mut means) = (Vec::from_iter(0..(ROWS * COLUMNS) as u8), [0_u8; ROWS]);
            let (rows, mut pipeline) = (Axis::along(0, ROWS), Pipeline::new(&[ROWS, COLUMNS])?);
            let x = pipeline.input(&input[..], [rows, Axis::along(1, COLUMNS)])?;
            let (y, sum) =
                (pipeline.output(&mut means[..], [rows])?, pipeline.scratch::<u32, 1>([rows])?);
            pipeline.set_tiles(&[1, 4])?;
            assert_eq!((pipeline.vtcm_bytes(), pipeline.ddr_bytes()), (5 * 128, 65));

            device.inject(Fault::Dma, point);
            let (mut tiles, mut errors) = (pool.alloc(pipeline.layout()?)?, 0);
            loop {
                tiles.fill(0xEE)?;
                let progress = pipeline.run_until(
                    dma,
                    &mut tiles,
                    || true,
                    |step| {
                        let (x, mut sum) = (step.input(x)?, step.output(sum)?);
                        let before = if sum.is_first() { 0 } else { sum[0] };
                        sum[0] = x.iter().fold(before, |sum, &x| sum + u32::from(x));
                        step.output(y)?[0] = (sum[0] / COLUMNS as u32) as u8;
                        Ok::<_, Error>(())
                    },
                );
                match progress {
                    Ok(Progress::Finished) => break,
                    Ok(Progress::Paused) => assert_eq!(pipeline.steps_left().start % 3, 0),
                    Err(_) => errors += 1,
                }
            }
            assert_eq!((errors, means), (1, [5, 17, 29, 41, 53]));
            Ok(())
        });
    }
}

#[test]
fn a_kernel_transposes_with_a_workspace_that_delays_no_pause() {
    const SIDE: usize = 40;
    with_device(|_, pool, dma| {
        let input = Vec::from_iter(0..(3 * SIDE * SIDE) as u16);
        let (mut output, mut pipeline) = (vec![0_u16; input.len()], Pipeline::new(&[3])?);
        let axes = [Axis::along(0, 3), Axis::whole(SIDE * SIDE)];
        let (x, y) = (pipeline.input(&input[..], axes)?, pipeline.output(&mut output[..], axes)?);
        let workspace = pipeline.scratch::<u8, 1>([Axis::whole(WORKSPACE_BYTES)])?;
        pipeline.fit(WORKSPACE_BYTES + 4 * 2 * SIDE * SIDE, &[1])?;
        assert_eq!(
            pipeline.split(3).map(|share| format!("{share:?}")).last().unwrap(),
            "Share { steps_left: 2..3 }"
        );

        let (mut tiles, square) = (pool.alloc(pipeline.layout()?)?, Shape::matrix(SIDE, SIDE));
        for left in [1..3, 2..3, 3..3] {
            _ = pipeline.run_until(
                dma,
                &mut tiles,
                || true,
                |step| -> Result<()> {
                    let (x, mut y, mut workspace) =
                        (step.input(x)?, step.output(y)?, step.output(workspace)?);
                    assert!(
                        workspace.is_first()
                            && workspace.is_last()
                            && workspace.len() == WORKSPACE_BYTES
                    );
                    let turned = Tensor::from_slice(&x, square.transposed())?;
                    TensorMut::from_slice(&mut y, square)?.copy_from_with(&turned, &mut workspace)
                },
            )?;
            assert_eq!(pipeline.steps_left(), left);
        }
        assert_eq!(
            (output[1], output[2 * SIDE * SIDE + SIDE]),
            (SIDE as u16, input[2 * SIDE * SIDE + 1])
        );
        Ok(())
    });
}
