//! Pipelines of random shapes, halos, steps, depths and memory, beside a naive loop.

use alloc::vec::Vec;
use core::array;
use core::cell::{Cell, RefCell};

use vtcm::dma::{Cache, Dma};
use vtcm::pipeline::{Axis, Input, Pipeline, Progress, Step};
use vtcm::{Buffer, Error, Layout, Pool, Result, Scope, View};

use crate::dma::{bench, contents};
use crate::harness::{Rng, guarded_ddr};

const LOOPS: usize = 3;
const AXES: usize = 4;
const BORDER: u16 = 999;

/// An axis, in numbers that the test can use too.
#[derive(Clone, Copy, Debug)]
struct Plain {
    follows: Option<usize>,
    len: usize,
    stride: usize,
    step: usize,
    before: usize,
    after: usize,
}

/// Every index of a box, with the last fastest.
fn each<const N: usize>(sizes: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    (0..sizes.iter().product()).map(move |mut flat: usize| {
        let mut index = [0; N];
        for (index, size) in index.iter_mut().zip(sizes).rev() {
            (*index, flat) = (flat % size, flat / size);
        }
        index
    })
}

fn offset<const N: usize>(index: [usize; N], strides: [usize; N]) -> usize {
    index.iter().zip(strides).map(|(index, stride)| index * stride).sum()
}

struct Tensor<'p> {
    axes: [Plain; AXES],
    values: Vec<u16>,
    memory: Buffer<'p>,
}

impl<'p> Tensor<'p> {
    /// Lays `axes` out in some order, with some gaps, in some memory.
    fn new(
        pool: &'p Pool<'_>,
        mut axes: [Plain; AXES],
        is_input: bool,
        rng: &mut Rng,
    ) -> Result<Self> {
        let (mut order, mut len) = ([3, 2, 1, 0], 1);
        if rng.below(4) == 0 {
            order.swap(rng.below(AXES), rng.below(AXES));
        }
        for axis in order {
            axes[axis].stride = len + rng.below(2) * rng.below(3);
            len += (axes[axis].len - 1) * axes[axis].stride;
        }
        if is_input && rng.below(8) == 0 {
            axes[rng.below(AXES)].stride = 0;
        }
        let layout = if rng.below(3) == 0 {
            Layout::segmented((2 * len).div_ceil(50), 50)
        } else {
            Layout::flat(2 * len)
        };
        let mut memory =
            pool.alloc_in([Scope::Ddr, Scope::Ddr, Scope::Vtcm][rng.below(3)], layout?)?;
        let values: Vec<u16> = (0..memory.len() / 2).map(|_| rng.next_u64() as u16).collect();
        memory.copy_from_slice(
            &values.iter().flat_map(|value| value.to_ne_bytes()).collect::<Vec<_>>(),
        )?;
        Ok(Self { axes, values, memory })
    }
}

fn described(axes: [Plain; AXES]) -> [Axis; AXES] {
    axes.map(|Plain { follows, len, stride, step, before, after }| {
        let along = |index| Axis::along(index, len).with_step(step).with_halo(before, after);
        follows.map_or(Axis::whole(len), along).with_stride(stride)
    })
}

fn whole(len: usize) -> Plain {
    Plain { follows: None, len, stride: 0, step: 0, before: 0, after: len - 1 }
}

fn draw_input(extents: [usize; LOOPS], is_padded: bool, rng: &mut Rng) -> [Plain; AXES] {
    array::from_fn(|_| match rng.below(LOOPS + 2) {
        index @ ..LOOPS => {
            let (step, after) = (1 + rng.below(2) * rng.below(3), rng.below(2) * rng.below(3));
            let (before, last) =
                (if is_padded { rng.below(3) } else { 0 }, (extents[index] - 1) * step);
            let len = last + 1 + if is_padded { rng.below(2) } else { after };
            Plain { follows: Some(index), len, stride: 0, step, before, after }
        }
        _ => whole(1 + rng.below(2)),
    })
}

/// A weighted sum of the window of loop indices `at`. `read` takes each position from the first.
fn window_sum(
    axes: &[Plain; AXES],
    at: [usize; LOOPS],
    read: impl Fn([isize; AXES]) -> u16,
) -> u16 {
    let first = axes.map(|axis| {
        (axis.follows.map_or(0, |index| at[index]) * axis.step) as isize - axis.before as isize
    });
    // Opposite corners are enough to meet every edge.
    let last = array::from_fn(|axis| first[axis] + (axes[axis].before + axes[axis].after) as isize);
    read(first).wrapping_mul(3).wrapping_add(read(last))
}

fn from_tensor(axes: &[Plain; AXES], values: &[u16], position: [isize; AXES]) -> u16 {
    let is_inside =
        position.iter().zip(axes).all(|(&at, axis)| (0..axis.len as isize).contains(&at));
    if is_inside {
        values[offset(position.map(|at| at as usize), axes.map(|axis| axis.stride))]
    } else {
        BORDER
    }
}

fn from_tile(step: &Step<'_>, input: Input<u16, AXES>, position: [isize; AXES]) -> u16 {
    let tile = step.input(input).unwrap();
    let within: [usize; AXES] =
        array::from_fn(|axis| (position[axis] - tile.position()[axis]) as usize);
    assert!(within.iter().zip(tile.extent()).all(|(&at, extent)| at < extent), "{tile:?}");
    tile[offset(within, tile.pitch())]
}

/// An input may lie at either end of `edged`.
fn one_case(pool: &Pool<'_>, dma: &mut Dma<'_>, edged: &mut [u8], rng: &mut Rng) -> Result<()> {
    let extents: [usize; LOOPS] = array::from_fn(|_| 1 + rng.below(5));
    // The output follows the first loops, and is reduced over the rest.
    let kept = rng.below(LOOPS + 1);
    let mut out_axes: [_; AXES] = array::from_fn(|index| match index < kept {
        true => Plain {
            follows: Some(index),
            len: extents[index],
            stride: 0,
            step: 1,
            before: 0,
            after: 0,
        },
        false => whole(1),
    });
    out_axes.swap(rng.below(AXES), rng.below(AXES));
    let mut padded = Tensor::new(pool, draw_input(extents, true, rng), true, rng)?;
    let plain = Tensor::new(pool, draw_input(extents, false, rng), true, rng)?;
    let mut out = Tensor::new(pool, out_axes, false, rng)?;
    let out_index =
        |at: [usize; LOOPS]| out.axes.map(|axis| axis.follows.map_or(0, |index| at[index]));

    // The order of the terms does not matter, and each must come just once.
    let out_offset = |at| offset(out_index(at), out.axes.map(|axis| axis.stride));
    each(extents).for_each(|at| out.values[out_offset(at)] = 0);
    for at in each(extents) {
        let a = window_sum(&padded.axes, at, |position| {
            from_tensor(&padded.axes, &padded.values, position)
        });
        let b = window_sum(&plain.axes, at, |position| {
            from_tensor(&plain.axes, &plain.values, position)
        });
        out.values[out_offset(at)] = out.values[out_offset(at)].wrapping_add(a ^ b);
    }

    let mut pipeline = Pipeline::new(&extents)?;
    let a = pipeline.padded_input(&mut padded.memory, described(padded.axes), BORDER)?;
    let len = plain.memory.len();
    let b = match [Some(0), edged.len().checked_sub(len), None][rng.below(3)] {
        Some(start) if len <= edged.len() => {
            plain.memory.copy_to_slice(&mut edged[start..][..len])?;
            pipeline.input(View::from(&edged[start..][..len]), described(plain.axes))?
        }
        _ => pipeline.input(&plain.memory, described(plain.axes))?,
    };
    let y = pipeline.output::<u16, AXES>(&mut out.memory, described(out.axes))?;
    pipeline.set_depth(2 + rng.below(3))?;
    pipeline.set_cache([Cache::Coherent, Cache::Bypass][rng.below(2)]);
    pipeline.set_tiles(&extents.map(|extent| 1 + rng.below(extent)))?;
    let mut tiles = pool.alloc(pipeline.layout()?)?;
    let mut failures = Rng::new(rng.next_u64());
    let mut failures_left = 2;
    let mut kernel = |step: &Step<'_>| {
        let mut y = step.output(y)?;
        if y.is_first() {
            y.fill(0);
        }
        let ranges: [_; LOOPS] = array::from_fn(|index| step.range(index));
        assert_eq!(y.is_last(), (kept..LOOPS).all(|index| ranges[index].end == extents[index]));
        for within in each(ranges.clone().map(|range| range.len())) {
            let at = array::from_fn(|index| ranges[index].start + within[index]);
            let term = window_sum(&padded.axes, at, |at| from_tile(step, a, at))
                ^ window_sum(&plain.axes, at, |at| from_tile(step, b, at));
            let place = offset(
                array::from_fn(|axis| out_index(at)[axis] - y.position()[axis] as usize),
                y.pitch(),
            );
            y[place] = y[place].wrapping_add(term);
        }
        if failures_left != 0 && failures.below(8) == 0 {
            failures_left -= 1;
            return Layout::flat(0).map(drop);
        }
        Ok(())
    };
    if rng.below(4) == 0 {
        for mut share in pipeline.split(3).collect::<Vec<_>>().into_iter().rev() {
            while let Err(error) = share.run(dma, &mut tiles, &mut (), &mut kernel) {
                assert!(matches!(error, Error::EmptyLayout { .. }), "{error}");
            }
        }
    } else {
        loop {
            match pipeline.run_until(dma, &mut tiles, || rng.below(5) == 0, &mut kernel) {
                Ok(Progress::Finished) => break,
                Ok(Progress::Paused) | Err(Error::EmptyLayout { .. }) => tiles.fill(0xEE)?,
                Err(error) => return Err(error),
            }
        }
    }
    let expected = out.values.iter().flat_map(|value| value.to_ne_bytes());
    assert!(
        expected.eq(contents(&out.memory)),
        "{extents:?} {:?} {:?} {:?}",
        padded.axes,
        plain.axes,
        out.axes
    );
    Ok(())
}

fn random_pipelines_match_a_naive_loop(scratchpad: &mut [u8]) {
    let cases = if cfg!(target_feature = "hvxv68") {
        8
    } else if cfg!(target_os = "none") {
        60
    } else {
        400
    };
    guarded_ddr(|edged| {
        let (seed, edged) = (Cell::new(0), RefCell::new(edged));
        bench(scratchpad, 6, |pool, dma| {
            let mut rng = Rng::new(seed.replace(seed.get() + 1));
            (0..cases).try_for_each(|_| one_case(pool, dma, &mut edged.borrow_mut(), &mut rng))
        });
    });
}

tests!(random_pipelines_match_a_naive_loop);
