//! Streams and pipelines, which are run again after an error.

use std::cell::Cell;

use vtcm::dma::{Cache, Descriptor, Stream};
use vtcm::lease::Contents;
use vtcm::pipeline::{Axis, Pipeline, PipelineError, Progress};
use vtcm::sim::Fault;
use vtcm::{Error, Layout, Result, Scope};
use vtcm_testkit::Rng;

use crate::{Trial, Trouble};

/// It loses outputs. A fault does not, since its descriptor is started again.
const HANG: Trouble = Trouble::Dma(Fault::Stall);

fn random_bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes);
    bytes
}

fn total(bytes: &[u8]) -> u32 {
    bytes.iter().map(|&byte| u32::from(byte)).sum()
}

fn is_refused(second_run: Result<impl Sized>) -> bool {
    matches!(second_run, Err(Error::Pipeline(PipelineError::AlreadyRun { .. })))
}

/// Adds 1 to each byte if it `has_output`, and else sums them.
fn stream(trial: &Trial, seed: u64, has_output: bool) -> Result<()> {
    let rng = &mut Rng::new(seed);
    let (lease, mut ring) = (trial.device.lease(), vec![Descriptor::EMPTY; 2 + rng.below(3)]);
    let (mut dma, len) = (trial.dma(&mut ring)?, 300 + rng.below(700));
    let (input, mut output) = (random_bytes(rng, len), vec![0; if has_output { len } else { 0 }]);
    let layout = Layout::segmented(2, 100 + rng.below(100))?;
    let (mut ins, mut outs) = (lease.pool().alloc(layout)?, lease.pool().alloc(layout)?);
    let cache = [Cache::Coherent, Cache::Bypass][rng.below(2)];

    let (mut stream, mut sum) = (Stream::new(&input[..], &mut output[..]).with_cache(cache), 0);
    trial.retry(|| {
        loop {
            lease.yield_if_wanted((&mut ins, &mut outs), Contents::Lost)?;
            let pause = || lease.is_wanted();
            let progress = stream.run_until(&mut dma, &mut ins, &mut outs, pause, |tile| {
                tile.output.fill(0xEE);
                trial.in_kernel()?;
                tile.output.iter_mut().zip(tile.input).for_each(|(y, x)| *y = x.wrapping_add(1));
                sum += total(tile.input);
                Ok(())
            })?;
            if progress == Progress::Finished {
                return Ok(());
            }
        }
    });
    assert!(is_refused(stream.run(&mut dma, &mut ins, &mut outs, |_| Ok(()))));
    assert!(output.iter().zip(&input).all(|(y, x)| *y == x.wrapping_add(1)));
    if !has_output || trial.trouble != HANG {
        assert_eq!(sum, total(&input));
    }
    Ok(())
}

/// Goes over an array of three axes, with any of these outputs: a copy, and the sums of its rows.
fn pipeline(trial: &Trial, seed: u64) -> Result<()> {
    let rng = &mut Rng::new(seed);
    let (lease, mut ring) = (trial.device.lease(), vec![Descriptor::EMPTY; 2 + rng.below(7)]);
    let mut dma = trial.dma(&mut ring)?;
    let extents = [1 + rng.below(3), 2 + rng.below(3), 3 + rng.below(6)];
    let axes = [0, 1, 2].map(|index| Axis::along(index, extents[index]));
    let input = random_bytes(rng, extents.iter().product());
    let (mut copy, mut sums) = (vec![0_u8; input.len()], vec![0_u32; extents[0] * extents[1]]);

    let mut pipeline = Pipeline::new(&extents)?;
    let x = pipeline.input(&input[..], axes)?;
    let y = (seed & 1 != 0).then(|| pipeline.output(&mut copy[..], axes)).transpose()?;
    let z =
        (seed & 2 != 0).then(|| pipeline.output(&mut sums[..], [axes[0], axes[1]])).transpose()?;
    pipeline.set_tiles(&[1 + rng.below(2), 2, 2 + rng.below(3)])?;
    pipeline.set_depth(2 + rng.below(2))?;
    pipeline.set_cache([Cache::Coherent, Cache::Bypass][rng.below(2)]);

    let (mut tiles, mut sum) = (lease.pool().alloc(pipeline.layout()?)?, 0);
    let yielder = &mut lease.set_aside((), Contents::Lost);
    trial.retry(|| {
        pipeline.run(&mut dma, &mut tiles, yielder, |step| {
            let x = step.input(x)?;
            let (mut y, mut z) =
                (y.map(|y| step.output(y)).transpose()?, z.map(|z| step.output(z)).transpose()?);
            z.iter_mut().filter(|z| z.is_first()).for_each(|z| z.fill(0));
            let ([planes, rows, columns], [plane_pitch, pitch, _]) = (x.extent(), x.pitch());
            let mut own = 0;
            for (i, j) in (0..planes).flat_map(|i| (0..rows).map(move |j| (i, j))) {
                let row = i * plane_pitch + j * pitch..i * plane_pitch + j * pitch + columns;
                y.iter_mut().for_each(|y| y[row.clone()].copy_from_slice(&x[row.clone()]));
                if let Some(z) = &mut z {
                    let at = i * z.pitch()[0] + j;
                    z[at] += total(&x[row.clone()]);
                }
                own += total(&x[row]);
            }
            trial.in_kernel().map(|()| sum += own)
        })
    });
    assert!(is_refused(pipeline.run(&mut dma, &mut tiles, yielder, |_| Ok::<_, Error>(()))));
    assert!(y.is_none() || copy == input);
    assert!(z.is_none() || sums.into_iter().eq(input.chunks(extents[2]).map(total)));
    let may_repeat = match trial.trouble {
        HANG => y.is_some() || z.is_some(),
        trouble => trouble == Trouble::Kernel && z.is_some(),
    };
    assert!(may_repeat || sum == total(&input));
    Ok(())
}

/// Adds 1 to the visible elements of a matrix. If it is spoiled, it writes it again.
fn update(trial: &Trial, seed: u64, spoiled: &Cell<u32>) -> Result<()> {
    let rng = &mut Rng::new(seed);
    let (lease, mut ring) = (trial.device.lease(), vec![Descriptor::EMPTY; 2 + rng.below(7)]);
    let (mut dma, visible) = (trial.dma(&mut ring)?, [[0, 2], [1, 2], [1, 4], [0, 4]]);
    let mut matrix = lease.pool().alloc_in(Scope::Ddr, Layout::flat(16 * 128)?)?;
    let (depth, is_masked, yielder) =
        (2 + rng.below(2), seed & 1 != 0, &mut lease.set_aside((), Contents::Saved));
    loop {
        matrix.fill(7)?;
        let mut pipeline = Pipeline::new(&[4, 4])?;
        let x = pipeline.update::<u8, 3>(
            &mut matrix,
            [Axis::along(0, 4), Axis::along(1, 4), Axis::whole(128)],
        )?;
        pipeline.set_tiles(&[1, 1])?;
        pipeline.set_depth(depth)?;
        if is_masked {
            pipeline.set_visible(0, &visible)?;
        }
        let (mut tiles, mut is_spoiled) = (lease.pool().alloc(pipeline.layout()?)?, false);
        trial.retry(|| {
            let ran = pipeline.run(&mut dma, &mut tiles, yielder, |step| {
                step.output(x)?.iter_mut().for_each(|x| *x += 1);
                trial.in_kernel()
            });
            is_spoiled = matches!(ran, Err(Error::Pipeline(PipelineError::Spoiled { .. })));
            if is_spoiled { Ok(()) } else { ran }
        });
        if !is_spoiled {
            break;
        }
        spoiled.update(|count| count + 1);
    }
    for (at, tile) in (0..).zip(matrix.as_slice()?.chunks(128)) {
        let [first, end] = visible[at as usize / 4];
        assert_eq!(tile, [7 + u8::from(!is_masked || (first..end).contains(&(at % 4))); 128]);
    }
    Ok(())
}

#[test]
fn no_element_is_updated_twice() {
    let spoiled = Cell::new(0);
    for seed in 0..6 {
        assert!(Trial::at_every_point(seed, |it| update(it, seed, &spoiled)) > 20);
    }
    assert!(spoiled.get() > 20);
}

#[test]
fn a_stream_that_only_reads_repeats_no_tile() {
    (0..6).for_each(|seed| assert!(Trial::at_every_point(seed, |it| stream(it, seed, false)) > 4));
}

#[test]
fn a_stream_repeats_only_tiles_whose_output_was_lost() {
    (0..9).for_each(|seed| assert!(Trial::at_every_point(seed, |it| stream(it, seed, true)) > 4));
}

#[test]
fn a_pipeline_gives_its_outputs_and_its_sums() {
    (0..24).for_each(|seed| assert!(Trial::at_every_point(seed, |it| pipeline(it, seed)) > 3));
}
