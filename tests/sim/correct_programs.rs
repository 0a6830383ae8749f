//! Correct programs get no report, under any seed. A false alarm teaches users to ignore them all.

use std::hint::black_box;

use vtcm::dma::{Cache, Descriptor, Dma, Source, Target};
use vtcm::lease::{Contents, Lease, Provider};
use vtcm::sim::{Device, Mistake};
use vtcm::tensor::ElementType::{I16, U8};
use vtcm::tensor::{Batch, Croutons, Shape, Tensor, TensorMut};
use vtcm::{Buffer, Layout, Result, Scope, ViewMut};
use vtcm_testkit::Rng;

fn mistakes(seed: u64, program: impl FnOnce(&Device) -> Result<()>) -> Vec<Mistake> {
    let device = Device::with_vtcm(16 << 10).with_seed(seed);
    program(&device).unwrap();
    device.finish().iter().map(|report| report.mistake()).collect()
}

#[test]
fn a_written_byte_may_equal_its_poison() {
    for shape in [Shape::vector(1001), Shape::vector(256).with_stride(16)] {
        for seed in 0..2000 {
            let program = |device: &Device| {
                let pool = device.pool();
                let mut tile = pool.alloc(Layout::flat(4096)?)?;
                let bytes = tile.as_mut_slice()?.iter_mut().step_by(shape.stride());
                bytes.take(shape.columns()).for_each(|byte| *byte = 7);
                tile.as_slice()?;
                TensorMut::from(&mut [0_u8; 1001][..]).copy_from(&Tensor::new(&tile, U8, shape)?)
            };
            assert_eq!(mistakes(seed, program), [], "seed {seed}");
        }
    }
}

#[test]
fn a_column_that_a_kernel_left_out_is_still_found() {
    let program = |device: &Device| {
        let pool = device.pool();
        let mut tile = pool.alloc(Layout::flat(4096)?)?;
        tile.as_mut_slice()?.iter_mut().step_by(16).for_each(|byte| *byte = 7);
        let column = Shape::vector(256).with_stride(16).with_offset(8);
        TensorMut::from(&mut [0_u8; 256][..]).copy_from(&Tensor::new(&tile, U8, column)?)
    };
    assert_eq!(mistakes(0, program), [Mistake::UnwrittenRead]);
}

#[test]
fn a_pointer_taken_before_a_yield_writes_after_it() {
    for (written, expected) in [(1024, vec![]), (512, vec![Mistake::UnwrittenRead])] {
        let program = |device: &Device| {
            let lease = device.lease();
            let mut tile = lease.pool().alloc(Layout::flat(1024)?)?;
            let start = tile.as_mut_ptr()?;
            lease.release(&mut tile, Contents::Saved)?;
            lease.regain(&mut tile)?;
            // SAFETY: the buffer is held again, and nothing borrows it.
            unsafe { start.write_bytes(1, written) };
            tile.copy_to_slice(&mut [0; 1024])
        };
        assert_eq!(mistakes(0, program), expected);
    }
}

#[test]
fn croutons_need_no_written_padding() {
    for (element, shape) in [(U8, [1, 3, 5, 7]), (I16, [1, 3, 3, 7])] {
        for left_out in [0, 1] {
            let program = |device: &Device| {
                let (pool, form, size) =
                    (device.pool(), Croutons::new(element, shape)?, element.size());
                let mut packed = pool.alloc(form.layout()?)?;
                let pixels = (0..shape[1]).flat_map(|y| (0..shape[2]).map(move |x| (y, x)));
                for ((y, x), c) in
                    pixels.flat_map(|pixel| (0..shape[3]).map(move |c| (pixel, c))).skip(left_out)
                {
                    let at = if size == 1 {
                        256 * y + 32 * x + c
                    } else {
                        128 * y + 64 * (x / 2) + 2 * c + x % 2
                    };
                    packed.write_at(at * size, &[1, 1][..size])?;
                }
                form.unpack(&mut ViewMut::from(&mut [0; 256][..]), &packed)
            };
            assert_eq!(mistakes(0, program), vec![Mistake::UnwrittenRead; left_out]);
        }
    }
}

#[test]
fn a_batch_needs_no_written_gaps() {
    for left_out in [0, 1] {
        let program = |device: &Device| {
            let (pool, mut table) = (device.pool(), [0; 3]);
            let mut batch = Batch::new(&pool, Scope::Vtcm, Layout::flat(1024)?, 128, &mut table)?;
            batch.resize(&[10])?;
            batch.resize(&[100, 50, 200])?;
            batch.samples_mut()?.take(3 - left_out).try_for_each(|mut sample| sample.fill(1))?;
            batch.buffer().copy_to_slice(&mut [0; 1024])
        };
        assert_eq!(mistakes(0, program), vec![Mistake::UnwrittenRead; left_out]);
    }
}

/// A buffer, and what the program knows to be in each of its bytes.
struct Tracked<'p> {
    buffer: Buffer<'p>,
    known: Vec<Option<u8>>,
    pointer: Option<*mut u8>,
}

/// One random step that keeps every rule: it writes anything, and reads only what it wrote.
fn step<'p>(
    lease: &'p Lease<'_, &dyn Provider>,
    dma: &mut Dma<'_>,
    live: &mut Vec<Tracked<'p>>,
    rng: &mut Rng,
) -> Result<()> {
    if live.len() < 2 || rng.below(12) == 0 {
        let layout = Layout::segmented(1 + rng.below(2) * rng.below(4), 1 + rng.below(700))?;
        let scope = if rng.below(4) == 0 { Scope::Ddr } else { Scope::Vtcm };
        live.truncate(3);
        let buffer = lease.pool().alloc_in(scope, layout)?;
        live.insert(0, Tracked { known: vec![None; buffer.len()], buffer, pointer: None });
        return Ok(());
    }
    let index = rng.below(live.len());
    let Tracked { buffer, known, pointer } = &mut live[index];
    let (offset, stride) = (rng.below(known.len()), [1, 1, 3, 8, 17][rng.below(5)]);
    let count = 1 + rng.below((known.len() - offset).div_ceil(stride));
    let (shape, value) =
        (Shape::vector(count).with_stride(stride).with_offset(offset), rng.below(4) as u8);
    let places = || (offset..).step_by(stride).take(count);
    let cache = [Cache::Coherent, Cache::Bypass][rng.below(2)];
    match (rng.below(10), *pointer) {
        (0, _) => TensorMut::new(buffer, U8, shape)?.fill(value)?,
        (1 | 2, _) => buffer
            .pieces_mut()?
            .flatten()
            .skip(offset)
            .step_by(stride)
            .take(count)
            .for_each(|byte| *byte = value),
        (3, _) => {
            let (dst, src) = (Target::from(&mut *buffer).shaped(U8, shape)?, vec![value; count]);
            dma.scope(|queue| queue.with_cache(cache).copy(dst, &src[..], count))?;
        }
        // SAFETY: the pointer is to all of a flat buffer, which is held and not borrowed.
        (4, Some(start)) => places().for_each(|at| unsafe { start.add(at).write(value) }),
        (4, None) => {
            *pointer = buffer.as_mut_ptr().ok();
            return Ok(());
        }
        // A preloaded sanitizer sees only calls such as `memcpy`.
        (5, _) => {
            return buffer.pieces().map(|all| all.for_each(|it| drop(black_box(it.to_vec()))));
        }
        (6, _) => {
            let contents = [Contents::Saved, Contents::Lost][rng.below(4) / 3];
            let mut all: Vec<_> = live.iter_mut().map(|tracked| &mut tracked.buffer).collect();
            lease.release(&mut all, contents)?;
            lease.regain(&mut all)?;
            for tracked in live
                .iter_mut()
                .filter(|t| contents == Contents::Lost && t.buffer.scope() == Scope::Vtcm)
            {
                tracked.known.fill(None);
                tracked.buffer.revive()?;
            }
            return Ok(());
        }
        (way, _) => {
            let expected: Vec<_> = places().map_while(|at| known[at]).collect();
            let shape = Shape::vector(expected.len()).with_stride(stride).with_offset(offset);
            let mut found = vec![0; expected.len()];
            if way == 7 {
                let src = Source::from(&*buffer).shaped(U8, shape)?;
                dma.scope(|queue| queue.with_cache(cache).copy_all(&mut found[..], src))?;
            } else {
                TensorMut::from(&mut found[..]).copy_from(&Tensor::new(buffer, U8, shape)?)?;
            }
            assert_eq!(found, expected);
            return Ok(());
        }
    }
    places().for_each(|at| known[at] = Some(value));
    Ok(())
}

#[test]
fn random_correct_programs_get_no_report() {
    for seed in 0..300 {
        let program = |device: &Device| {
            let (lease, mut ring) = (device.lease(), [Descriptor::EMPTY; 4]);
            let (mut dma, mut live) = (Dma::new(device.engine(), &mut ring)?, Vec::new());
            let mut rng = Rng::new(!seed);
            if seed % 3 == 0 {
                device.scatter_segments();
            }
            (0..150).try_for_each(|_| step(&lease, &mut dma, &mut live, &mut rng))
        };
        assert_eq!(mistakes(seed, program), [], "seed {seed}");
    }
}
