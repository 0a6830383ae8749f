//! What a stream and a pipeline add to a kernel that does nothing.

use core::hint::black_box;

use vtcm::dma::{Descriptor, Dma, Engine, Stream};
use vtcm::pipeline::{Axis, Pipeline};
use vtcm::{Layout, Pool, Result, Slot};
use vtcm_firmware::board::packet_counter;
use vtcm_firmware::dma_model::Core;

use crate::dma::with_dma;
use crate::harness::{Case, DdrBytes, count_packets};

/// The mean over a whole run, with the software engine's two copies of each tile.
fn stream(case: Case, vtcm: &mut [u8]) {
    const TILES: usize = 512;
    let (mut slots, mut ring) = ([Slot::EMPTY; 3], [Descriptor::EMPTY; 8]);
    let (pool, tiles) = (Pool::new(vtcm, &mut slots).unwrap(), Layout::segmented(2, 2048).unwrap());
    let (mut ins, mut outs) = (pool.alloc(tiles).unwrap(), pool.alloc(tiles).unwrap());
    let (input, output) =
        (&*DdrBytes::new(TILES * 2048, 0), &mut *DdrBytes::new(TILES * 2048, 128));
    outs.fill(7).unwrap();
    let mut dma = Dma::new(Engine::software(), &mut ring).unwrap();
    let (packets, result) = count_packets(|| {
        Stream::new(input, &mut *output).run(&mut dma, &mut ins, &mut outs, |tile| {
            black_box((tile.input.as_ptr(), tile.output.as_mut_ptr()));
            Ok(())
        })
    });
    assert!(result.is_ok() && output.iter().all(|&byte| byte == 7));
    assert!(ins.segment(1).unwrap() == &input[input.len() - 2048..]);
    case.report("vtcm", packets / TILES as u32);
}

/// The example's convolution of 56 x 56 x 64, in tiles of 4 x 4 pixels.
fn convolution(case: Case, vtcm: &mut [u8]) {
    const OPERANDS: u32 = 3;
    let (size, channels) = black_box((56, 64));
    let (image, weights) =
        (&*DdrBytes::new(size * size * channels, 0), &*DdrBytes::new(9 * channels * channels, 0));
    let output = &mut *DdrBytes::new(image.len(), 128);
    let mut slots = [Slot::EMPTY; 2];
    let pool = Pool::new(vtcm, &mut slots).unwrap();
    with_dma(Core::V68, |dma| {
        let taps = |index| Axis::along(index, size).with_halo(1, 1);
        let mut pipeline = Pipeline::new(&[channels, size, size])?;
        let x = pipeline.padded_input(image, [taps(1), taps(2), Axis::whole(channels)], 0)?;
        let w = pipeline.input(weights, [Axis::along(0, channels), Axis::whole(9 * channels)])?;
        let axes = [Axis::along(1, size), Axis::along(2, size), Axis::along(0, channels)];
        let y = pipeline.output(&mut *output, axes)?;
        let searched =
            Case("pipeline-tile/fit").measure("vtcm", || pipeline.fit(64 << 10, &[1; 3]));
        assert!(searched.is_ok() && pipeline.vtcm_bytes() <= 64 << 10);

        // The packets of an interior step, and of the mean one.
        let mut run = |filters| {
            pipeline.set_tiles(&[filters, 4, 4])?;
            let mut tiles = pool.alloc(pipeline.layout()?)?;
            tiles.fill(7)?;
            // The counter when the kernel has its tiles, at every step.
            let mut times = alloc::vec![0; pipeline.step_count()];
            let (packets, result) = count_packets(|| {
                pipeline.run(dma, &mut tiles, &mut (), |step| {
                    let (x, w, mut y) = (step.input(x)?, step.input(w)?, step.output(y)?);
                    black_box((&*x, &*w, &mut *y));
                    times[step.index()] = packet_counter();
                    Result::<()>::Ok(())
                })
            });
            // From the middle of one row of tiles to the next tile, nothing in flight is at an edge.
            let middle = size / 4 * (size / 8) + size / 8;
            result.map(|()| (times[middle + 1] - times[middle], packets / times.len() as u32))
        };
        let (interior, mean) = run(channels)?;
        case.report("vtcm", interior.div_ceil(OPERANDS));
        Case("pipeline-tile/whole-step").report("vtcm", interior);
        Case("pipeline-tile/mean-step").report("vtcm", mean);
        // With half of the filters, an output tile has three dimensions, and takes four descriptors.
        Case("pipeline-tile/3d-step").report("vtcm", run(channels / 2)?.0);
        Ok(())
    });
    assert!(output.iter().all(|&byte| byte == 7));
}

cases! {
    "stream-tile" => stream,
    "pipeline-tile" => convolution,
}
