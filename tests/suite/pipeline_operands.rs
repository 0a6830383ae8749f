//! Updated, scratch, indexed, aligned and overlapping operands under a mask, beside a naive loop.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::Cell;

use vtcm::dma::{Cache, Dma};
use vtcm::pipeline::{Axis, Pipeline, Progress, Step};
use vtcm::{Buffer, Layout, Pool, Result, Scope};

use crate::dma::{bench, contents};
use crate::harness::Rng;

const BORDER: u16 = 999;

/// Random values, in DDR or VTCM, flat or in segments of `segment` elements.
fn tensor<'p>(
    pool: &'p Pool<'_>,
    len: usize,
    segment: usize,
    rng: &mut Rng,
) -> Result<(Vec<u16>, Buffer<'p>)> {
    let layout = match rng.below(3) {
        0 => Layout::segmented(len.max(1).div_ceil(segment), 2 * segment)?.align_to(256)?,
        _ => Layout::flat(2 * len.max(1))?,
    };
    let mut memory = pool.alloc_in([Scope::Ddr, Scope::Vtcm][rng.below(2)], layout)?;
    let values = Vec::from_iter((0..memory.len() / 2).map(|_| rng.next_u64() as u16));
    memory.copy_from_slice(&bytes_of(&values))?;
    Ok((values, memory))
}

fn bytes_of(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_ne_bytes()).collect()
}

#[inline(never)]
fn new_pipeline<'a>(extents: &[usize]) -> Result<Box<Pipeline<'a, 8>>> {
    Pipeline::with_operands(extents).map(Box::new)
}

/// Each visible `(a, b, k)` has a term. It is added to `z` there, and the terms' sum to the row of `y`.
fn one_case(pool: &Pool<'_>, dma: &mut Dma<'_>, rng: &mut Rng) -> Result<()> {
    let mut extents = [1 + rng.below(3), 1 + rng.below(4), 1 + rng.below(12)];
    extents[rng.below(3)] *= usize::from(rng.below(20) != 0);
    let [planes, rows, depth] = extents;
    let (listed, table_rows, width, align) =
        (rng.below(3), 1 + rng.below(5), 1 + rng.below(20), 1 << rng.below(8));
    let ids = Vec::from_iter((0..extents[listed]).map(|_| rng.below(table_rows) as u32));
    let (stride, window) = (1 + rng.below(5), 1 + rng.below(9));
    let (step, before, after, padded_len) =
        (1 + rng.below(2), rng.below(3), rng.below(3), 1 + rng.below(2 * depth + 1));
    let (along, has_mask, channels) = (rng.below(2), rng.below(3) != 0, [1, 64][rng.below(2)]);
    let mut range = || {
        if has_mask {
            [rng.below(2) * rng.below(depth + 1), rng.below(depth + 3)]
        } else {
            [0, depth]
        }
    };
    let ranges = Vec::from_iter((0..extents[along]).map(|_| range().map(|it| it as u32)));
    let is_visible =
        |at: [usize; 3]| (ranges[at[along]][0]..ranges[at[along]][1]).contains(&(at[2] as u32));

    let (w, w_memory) =
        tensor(pool, table_rows * width, width * (1 + rng.below(2)) + rng.below(4) / 3, rng)?;
    let (x, x_memory) = tensor(pool, depth * stride + window, 2 * stride + window, rng)?;
    let (p, p_memory) = tensor(pool, padded_len, 3, rng)?;
    let (mut y, mut y_memory) = tensor(pool, planes * rows * channels, 128, rng)?;
    let (mut z, mut z_memory) = tensor(pool, planes * rows * depth, 5, rng)?;
    let updates_y = rng.below(2) == 0;
    for (a, b) in (0..planes).flat_map(|a| (0..rows).map(move |b| (a, b))).filter(|_| depth != 0) {
        let mut sum = 0_u16;
        for k in (0..depth).filter(|&k| is_visible([a, b, k])) {
            let padded = |at: usize| p[..padded_len].get(at).copied().unwrap_or(BORDER);
            let ends =
                padded((k * step).wrapping_sub(before)).wrapping_add(padded(k * step + after));
            let term = w[ids[[a, b, k][listed]] as usize * width + k % width]
                ^ x[k * stride + window - 1]
                ^ x[k * stride] >> 1
                ^ ends;
            z[(a * rows + b) * depth + k] = z[(a * rows + b) * depth + k].wrapping_add(term);
            sum = sum.wrapping_add(term);
        }
        for y in &mut y[(a * rows + b) * channels..][..channels] {
            *y = sum.wrapping_add(if updates_y { *y } else { 0 });
        }
    }

    let [a, b, k] = [0, 1, 2].map(|index| Axis::along(index, extents[index]));
    // It is described, and perhaps run, on other memory.
    let mut other = |like: &Buffer<'_>| tensor(pool, like.len() / 2, 64, rng).map(|it| it.1);
    let (inputs, mut other_y, mut other_z) = (
        [other(&w_memory)?, other(&x_memory)?, other(&p_memory)?],
        other(&y_memory)?,
        other(&z_memory)?,
    );
    let mut pipeline = new_pipeline(&extents)?;
    let w = pipeline.input::<u16, 2>(
        &inputs[0],
        [Axis::indexed(listed, table_rows).align_to(align), Axis::whole(width)],
    )?;
    let x = pipeline.input::<u16, 2>(&inputs[1], [k.with_stride(stride), Axis::whole(window)])?;
    let p = pipeline.padded_input(
        &inputs[2],
        [Axis::along(2, padded_len).with_step(step).with_halo(before, after)],
        BORDER,
    )?;
    let y_tile = match updates_y {
        true => pipeline.update::<u16, 3>(&mut other_y, [a, b, Axis::whole(channels)])?,
        false => pipeline.output(&mut other_y, [a, b, Axis::whole(channels)])?,
    };
    let (z_tile, sums) =
        (pipeline.update::<u16, 3>(&mut other_z, [a, b, k])?, pipeline.scratch::<u16, 2>([a, b])?);
    pipeline.set_depth([2, 3, 16][rng.below(3)])?;
    pipeline.set_tiles(&extents.map(|extent| 1 + rng.below(2) * rng.below(extent.max(1))))?;
    if rng.below(3) != 0 {
        pipeline.set_indices(w, &ids)?;
        pipeline.set_cache([Cache::Coherent, Cache::Bypass][rng.below(2)]);
        let cuts = rng.below(2);
        pipeline.set_extents(&extents.map(|extent| extent - cuts * rng.below(extent + 1)))?;
        let (mut tiles, pauses) = (pool.alloc(pipeline.layout()?)?, rng.below(2) == 0);
        _ = pipeline.run_until(
            dma,
            &mut tiles,
            || pauses,
            |step| {
                step.output(y_tile)?.fill(1);
                Result::<()>::Ok(())
            },
        )?;
    }

    pipeline.set_extents(&extents)?;
    pipeline.set_input(w, &w_memory)?;
    pipeline.set_input(x, &x_memory)?;
    pipeline.set_input(p, &p_memory)?;
    pipeline.set_output(y_tile, &mut y_memory)?;
    pipeline.set_output(z_tile, &mut z_memory)?;
    pipeline.set_indices(w, &ids)?;
    if has_mask {
        pipeline.set_visible(along, &ranges)?;
    }
    pipeline.set_cache([Cache::Coherent, Cache::Bypass][rng.below(2)]);

    let mut tiles = pool.alloc(pipeline.layout()?)?;
    let kernel = |this: &Step<'_>| -> Result<()> {
        let (w, x, p) = (this.input(w)?, this.input(x)?, this.input(p)?);
        let (mut y, mut z, mut sums) =
            (this.output(y_tile)?, this.output(z_tile)?, this.output(sums)?);
        let [planes, rows, depths] = [0, 1, 2].map(|index| this.range(index));
        assert!(
            (w.as_ptr().addr() | (2 * w.pitch()[0] * (w.extent()[0] - 1))).is_multiple_of(align)
        );
        assert!(y.as_ptr().addr().is_multiple_of(128) && y.pitch()[1] == channels);
        let needed = ranges[this.range(along)].iter().filter(|it| it[0] < it[1].min(depth as u32));
        let hull = needed.fold(None, |all: Option<[u32; 2]>, it| {
            Some(all.map_or(*it, |all| [all[0].min(it[0]), all[1].max(it[1])]))
        });
        let [first, end] = hull.unwrap_or([0, 1]).map(|it| it as usize);
        assert!(first < depths.end && depths.start < end, "a hidden step ran");
        if sums.is_first() {
            sums.fill(0);
        }
        for (i, j) in (0..planes.len()).flat_map(|i| (0..rows.len()).map(move |j| (i, j))) {
            let sum = i * sums.pitch()[0] + j;
            for (l, k) in depths
                .clone()
                .enumerate()
                .filter(|it| is_visible([planes.start + i, rows.start + j, it.1]))
            {
                let (row, ends) = (
                    &x[l * x.pitch()[0]..],
                    p[l * step].wrapping_add(p[l * step + before + after]),
                );
                let term = w[[i, j, l][listed] * w.pitch()[0] + k % width]
                    ^ row[window - 1]
                    ^ row[0] >> 1
                    ^ ends;
                let at = i * z.pitch()[0] + j * z.pitch()[1] + l;
                (z[at], sums[sum]) = (z[at].wrapping_add(term), sums[sum].wrapping_add(term));
            }
            let at = i * y.pitch()[0] + j * y.pitch()[1];
            for y in y[at..][..channels].iter_mut().filter(|_| sums.is_last()) {
                *y = sums[sum].wrapping_add(if updates_y { *y } else { 0 });
            }
        }
        Ok(())
    };
    if rng.below(4) == 0 {
        run_in_shares(&mut pipeline, dma, &mut tiles, &kernel)?;
    } else {
        while pipeline.run_until(dma, &mut tiles, || rng.below(4) == 0, kernel)? == Progress::Paused
        {
            tiles.fill(0xEE)?;
        }
    }
    drop(pipeline);
    assert!(
        contents(&y_memory) == bytes_of(&y) && contents(&z_memory) == bytes_of(&z),
        "{extents:?} {ranges:?}"
    );
    Ok(())
}

#[inline(never)]
fn run_in_shares(
    pipeline: &mut Pipeline<'_, 8>,
    dma: &mut Dma<'_>,
    tiles: &mut Buffer<'_>,
    kernel: &dyn Fn(&Step<'_>) -> Result<()>,
) -> Result<()> {
    (0..3).rev().try_for_each(|share| {
        vtcm::internal::resume(pipeline, share, 3, 0)?;
        pipeline.run(dma, tiles, &mut (), kernel)
    })
}

fn random_operators_match_a_naive_loop(scratchpad: &mut [u8]) {
    let cases = if cfg!(target_feature = "hvxv68") {
        4
    } else if cfg!(target_os = "none") {
        60
    } else {
        1500
    };
    let seed = Cell::new(0);
    bench(scratchpad, 6, |pool, dma| {
        let mut rng = Rng::new(seed.replace(seed.get() + 1));
        (0..cases).try_for_each(|_| one_case(pool, dma, &mut rng))
    });
}

tests!(random_operators_match_a_naive_loop);
