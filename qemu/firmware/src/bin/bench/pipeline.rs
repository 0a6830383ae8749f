//! What a stream and a pipeline add to a kernel that does nothing.

use core::hint::black_box;

use vtcm::dma::{Descriptor, Dma, Engine, Stream};
use vtcm::pipeline::{Axis, Pipeline};
use vtcm::tensor::ElementType;
use vtcm::tiling::{Role, Tiling};
use vtcm::{Layout, Pool, Result, Scope, Slot};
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

/// Each different convolution of ResNet-50, and then of MobileNetV2: its taps, stride, output side, and
/// channels in and out. A depthwise one has no channels in.
#[rustfmt::skip]
const LAYERS: &[[usize; 5]] = &[
    [7, 2, 112, 3, 64], [1, 1, 56, 64, 64], [3, 1, 56, 64, 64], [1, 1, 56, 64, 256], [1, 1, 56, 256, 64],
    [1, 1, 56, 256, 128], [3, 2, 28, 128, 128], [1, 2, 28, 256, 512], [1, 1, 28, 128, 512], [1, 1, 28, 512, 128],
    [3, 1, 28, 128, 128], [1, 1, 28, 512, 256], [3, 2, 14, 256, 256], [1, 2, 14, 512, 1024], [1, 1, 14, 256, 1024],
    [1, 1, 14, 1024, 256], [3, 1, 14, 256, 256], [1, 1, 14, 1024, 512], [3, 2, 7, 512, 512], [1, 2, 7, 1024, 2048],
    [1, 1, 7, 512, 2048], [1, 1, 7, 2048, 512], [3, 1, 7, 512, 512], [1, 1, 1, 2048, 1000],
    [3, 2, 112, 3, 32], [3, 1, 112, 0, 32], [1, 1, 112, 32, 16], [1, 1, 112, 16, 96], [3, 2, 56, 0, 96],
    [1, 1, 56, 96, 24], [1, 1, 56, 24, 144], [3, 1, 56, 0, 144], [1, 1, 56, 144, 24], [3, 2, 28, 0, 144],
    [1, 1, 28, 144, 32], [1, 1, 28, 32, 192], [3, 1, 28, 0, 192], [1, 1, 28, 192, 32], [3, 2, 14, 0, 192],
    [1, 1, 14, 192, 64], [1, 1, 14, 64, 384], [3, 1, 14, 0, 384], [1, 1, 14, 384, 64], [1, 1, 14, 384, 96],
    [1, 1, 14, 96, 576], [3, 1, 14, 0, 576], [1, 1, 14, 576, 96], [3, 2, 7, 0, 576], [1, 1, 7, 576, 160],
    [1, 1, 7, 160, 960], [3, 1, 7, 0, 960], [1, 1, 7, 960, 160], [1, 1, 7, 960, 320], [1, 1, 7, 320, 1280],
    [1, 1, 1, 1280, 1000],
];

/// The slowest search for any of those layers, in 32 or 256 KiB, with every loop free.
fn fit(case: Case, _vtcm: &mut [u8]) {
    let search = |&[taps, step, side, inputs, outputs]: &[usize; 5], budget| {
        let mut tiling = Tiling::<3>::new(&[outputs, side, side, inputs.max(1)])?;
        let window =
            |it| Axis::along(it, side * step).with_step(step).with_halo(taps / 2, taps / 2);
        let (filters, reduced) = (Axis::along(0, outputs), Axis::along(3, inputs.max(1)));
        for (axes, role) in [
            (
                [window(1), window(2), if inputs == 0 { filters } else { reduced }],
                Role::PaddedInput,
            ),
            ([filters, Axis::whole(taps * taps), reduced], Role::Input),
            ([Axis::along(1, side), Axis::along(2, side), filters], Role::Output),
        ] {
            tiling.add(ElementType::I8, &axes, role, Scope::Ddr)?;
        }
        let (packets, result) = count_packets(|| tiling.fit(budget, black_box(&[1; 4])));
        assert!(tiling.vtcm_bytes() <= budget);
        result.map(|()| packets)
    };
    let all = LAYERS.iter().flat_map(|it| [32 << 10, 256 << 10].map(|budget| search(it, budget)));
    case.report("vtcm", all.map(Result::unwrap).max().unwrap());
}

cases! {
    "pipeline-fit" => fit,
    "stream-tile" => stream,
    "pipeline-tile" => convolution,
}
