//! Random overlapping copies, faults and cancels on each engine, beside a plain model of the bytes.

use alloc::{vec, vec::Vec};

use vtcm::dma::{
    Cache, Descriptor, Dma, DmaError, Engine, Lent, Queue, Source, Target, Ticket, Transfer,
};
use vtcm::tensor::{ElementType::U8, Shape};
use vtcm::{Error, Layout, Pool, Result, Scope, Slot, Span, ViewMut};

use crate::dma::noise;
use crate::harness::{Rng, ddr, each_engine, guarded_ddr};

const SIZE: usize = 3000;
const REGION: usize = 64 << 10;
const SPANS: usize = 6;
const SCOPES: usize = 6;

/// Makes the engine stop on an error, after about so many bytes.
type Fail<'a> = &'a dyn Fn(u32);

#[derive(Default, Debug)]
struct Seen {
    copies: usize,
    faults: usize,
    cancelled: usize,
}

/// A queued copy: its spans, and the offset of each of its bytes in them.
struct Queued {
    ticket: Ticket,
    spans: [usize; 2],
    pairs: Vec<(usize, usize)>,
}

/// A shape within a span, and the offset of each of its bytes.
fn draw_shape(rng: &mut Rng) -> (Shape, Vec<usize>) {
    let (unit, stride) = [(1, 1), (1, 3), (128, 1), (128, 1)][rng.below(4)];
    let (rows, columns) = (1 + rng.below(3), unit * (1 + rng.below(100 / unit + 3)));
    let pitch = columns * stride + unit * rng.below(3);
    let offset = unit * rng.below((SIZE - rows * pitch) / unit);
    let shape = Shape::matrix(rows, columns).with_stride(stride).with_pitch(pitch);
    let bytes = (0..rows * columns).map(|i| offset + i / columns * pitch + i % columns * stride);
    (shape.with_offset(offset), bytes.collect())
}

/// Repeats `call` while the engine reports a fault, which restarts it.
fn past_faults<T>(seen: &mut Seen, mut call: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match call() {
            Err(Error::Dma(DmaError::Fault { .. })) => seen.faults += 1,
            other => return other,
        }
    }
}

fn queue_one<'env>(
    queue: Queue<'_, 'env>,
    lent: &mut [Lent<'_, &mut ViewMut<'_>>],
    rng: &mut Rng,
    seen: &mut Seen,
) -> Result<Queued> {
    let from = rng.below(SPANS);
    let to = (from + 1 + rng.below(SPANS - 1)) % SPANS;
    let (src_shape, src_bytes) = draw_shape(rng);
    let (dst_shape, dst_bytes) = match rng.below(3) {
        0 => {
            let start = 128 * rng.below((SIZE - src_bytes.len()) / 128);
            (
                Shape::vector(src_bytes.len()).with_offset(start),
                (start..start + src_bytes.len()).collect(),
            )
        }
        _ => draw_shape(rng),
    };
    let pairs: Vec<_> = dst_bytes.into_iter().zip(src_bytes).collect();
    let transfer = Transfer::new(U8, dst_shape, src_shape).ok().filter(|_| rng.below(2) == 0);
    let queue =
        queue.numbered(rng.below(3))?.with_cache([Cache::Coherent, Cache::Bypass][rng.below(2)]);
    let [dst, src] = lent.get_disjoint_mut([to, from]).unwrap();
    let ticket = past_faults(seen, || match &transfer {
        Some(transfer) => queue.repeat(transfer, &mut *dst, &*src),
        None => queue.copy(
            Target::from(&mut *dst).shaped(U8, dst_shape)?,
            Source::from(&*src).shaped(U8, src_shape)?,
            pairs.len(),
        ),
    })?;
    seen.copies += 1;
    Ok(Queued { ticket, spans: [to, from], pairs })
}

/// As slices to write, which the simulator allows after a cancel too.
fn look(span: &mut Span) -> Vec<u8> {
    span.pieces_mut().unwrap().flat_map(|piece| piece.iter().copied()).collect()
}

/// One scope of copies, which may end in a cancel. Gives each, and whether it was done.
fn run_scope(
    dma: &mut Dma<'_>,
    views: &mut [ViewMut<'_>],
    rng: &mut Rng,
    fail: Fail<'_>,
    seen: &mut Seen,
) -> Vec<(Queued, bool)> {
    let mut outcomes = Vec::new();
    let result = dma.scope(|queue| {
        let mut lent: Vec<_> = views.iter_mut().map(|view| queue.lend(view)).collect();
        let mut queued = Vec::new();
        for _ in 0..10 + rng.below(30) {
            queued.push(queue_one(queue, &mut lent, rng, seen)?);
            let span = rng.below(SPANS);
            match rng.below(16) {
                0 => fail(rng.below(300) as u32),
                1 => _ = past_faults(seen, || queue.poll())?,
                2 => past_faults(seen, || lent[span].wait().map(drop))?,
                3 => past_faults(seen, || queue.wait_until(span))?,
                _ => {}
            }
        }
        if rng.below(3) == 0 {
            queue.cancel();
        }
        for copy in queued {
            let is_done = match past_faults(seen, || queue.wait_for(copy.ticket)) {
                Err(Error::Dma(DmaError::Cancelled { .. })) => false,
                other => other.map(|()| true)?,
            };
            outcomes.push((copy, is_done));
        }
        assert!((0..3).all(|number| queue.numbered(number).unwrap().in_flight() == 0));
        Ok(())
    });
    match outcomes.iter().all(|(_, is_done)| *is_done) {
        true => result.unwrap(),
        false => assert!(matches!(result, Err(Error::Dma(DmaError::Cancelled { .. })))),
    }
    outcomes
}

/// One side lies at an end of `edged`.
fn run(
    (pool, edged): (&Pool<'_>, &mut [u8]),
    engine: Engine,
    seed: u64,
    fail: Fail<'_>,
    seen: &mut Seen,
) -> Result<()> {
    let mut walls: Vec<_> =
        core::iter::from_fn(|| pool.alloc(Layout::flat(3072).ok()?).ok()).map(Some).collect();
    walls.iter_mut().step_by(2).for_each(|wall| *wall = None);
    let mut buffers = [
        pool.alloc(Layout::flat(SIZE)?)?,
        pool.alloc(Layout::segmented(30, 100)?)?,
        pool.alloc(Layout::segmented(4, 1024)?)?,
        pool.alloc_in(Scope::Ddr, Layout::segmented(12, 256)?.align_to(512)?)?,
        pool.alloc_in(Scope::Ddr, Layout::flat(SIZE)?)?,
    ];
    let (mut rng, start) = (Rng::new(seed), [0, 1, edged.len() - SIZE][seed as usize % 3]);
    let mut views: Vec<_> =
        buffers.iter_mut().map(|buffer| buffer.view_mut(..SIZE).unwrap()).collect();
    views.push(ViewMut::from(&mut edged[start..][..SIZE]));
    let mut ring = vec![Descriptor::EMPTY; [2, 5, 24, 200][rng.below(4)]];
    let mut dma = Dma::new(engine, &mut ring)?;
    let mut models = vec![noise(SIZE); SPANS];
    for _ in 0..SCOPES {
        for (view, model) in views.iter_mut().zip(&mut models) {
            rng.fill(model);
            view.copy_from_slice(model)?;
        }
        let outcomes = run_scope(&mut dma, &mut views, &mut rng, fail, seen);
        let found: Vec<_> = views.iter_mut().map(|view| look(view)).collect();
        for (Queued { spans: [to, from], pairs, .. }, is_done) in outcomes {
            seen.cancelled += usize::from(!is_done);
            for (dst, src) in pairs {
                // A cancelled copy may have written any of its bytes, and no others.
                models[to][dst] = if is_done { models[from][src] } else { found[to][dst] };
            }
        }
        assert!(found == models, "wrong bytes with seed {seed}");
    }
    Ok(())
}

fn random_copies_faults_and_cancels_match_a_byte_model(scratchpad: &mut [u8]) {
    let (mut seen, mut seed) = (Seen::default(), 0);
    guarded_ddr(|edged| {
        each_engine(|engine| {
            let (mut slots, is_hardware) = (vec![Slot::EMPTY; 64], engine.is_hardware());
            let pool = Pool::new(&mut scratchpad[..REGION], &mut slots).unwrap().with_ddr(ddr());
            let fail = |_bytes| {
                #[cfg(target_feature = "hvxv68")]
                if is_hardware {
                    vtcm_firmware::dma_model::fail_after(_bytes);
                }
            };
            run((&pool, edged), engine, seed, &fail, &mut seen).unwrap();
            for more in (100..104).filter(|_| !is_hardware) {
                run((&pool, edged), Engine::software(), more, &fail, &mut seen).unwrap();
            }
            seed += 1;
        })
    });
    #[cfg(not(target_os = "none"))]
    for seed in 0..100 {
        let device = vtcm::sim::Device::with_vtcm(REGION).with_seed(seed);
        run(
            (&device.pool(), &mut scratchpad[..REGION]),
            device.engine(),
            seed,
            &|_| device.fail_dma(),
            &mut seen,
        )
        .unwrap();
    }
    let can_fail = cfg!(any(target_feature = "hvxv68", not(target_os = "none")));
    assert!(
        seen.copies > 500 && seen.cancelled > 10 && (seen.faults > 50 || !can_fail),
        "{seen:?}"
    );
}

tests!(random_copies_faults_and_cancels_match_a_byte_model);
