//! Each tensor operation over seeded shapes, so that its worst one shows.

use alloc::{format, vec::Vec};

use vtcm::tensor::ElementType::{self, BF16, F16, F32, I8, I16, I32, U8, U16};
use vtcm::tensor::Shape;

use super::job::Job;
use super::{NARROWER, kinds};
use crate::harness::{Case, Rng};

/// The packets that any call may spend on setting up, before it is compared with its floor.
const SETUP: usize = 500;

/// Reports packets as percentages of the floor, with no workspace and with one lent: the median, and the
/// worst without [`SETUP`]. With one lent, `best` is the best, and `missed` is the share of shapes that
/// take more than [`SETUP`] and twice their target.
fn sweep(case: Case, vtcm: &mut [u8], draw: fn(&mut Rng) -> Job) {
    for (sides, shapes, is_scattered) in [("flat", 200, false), ("scattered", 50, true)] {
        let (name, mut rng) = (format!("{}/{sides}", case.0), Rng::new(13));
        let mut deepest = 0;
        let measure = |_| {
            let (job, any) = (draw(&mut rng), rng.below(128));
            let costs = job.run(vtcm, pick(&mut rng, &[0, any]), is_scattered);
            deepest = costs.iter().fold(deepest, |deepest, cost| cost.stack_bytes.max(deepest));
            (costs.map(|cost| cost.packets), job)
        };
        let mut results: Vec<_> = (0..shapes).map(measure).collect();
        let percent = |(packets, job): &([usize; 2], Job), run: usize, free: usize| {
            (100 * packets[run].saturating_sub(free) as u64 / job.floor as u64) as u32
        };
        for (run, peer) in ["vtcm", "vtcm-lent"].into_iter().enumerate() {
            results.sort_by_key(|result| percent(result, run, 0));
            let worst = results.iter().max_by_key(|result| percent(result, run, SETUP)).unwrap();
            Case(&name).report(&format!("{peer}-median"), percent(&results[shapes / 2], run, 0));
            Case(&name).report(&format!("{peer}-worst"), percent(worst, run, SETUP));
            let (packets, Job { shape, floor, .. }) = worst;
            defmt::println!(
                "{=str} ({=str}) is worst at {=str}: {} packets, floor {}",
                *name,
                peer,
                **shape,
                packets[run],
                floor
            );
        }
        let missed = results.iter().filter(|([_, packets], job)| *packets > 2 * job.target + SETUP);
        Case(&name).report("best", percent(&results[0], 1, 0));
        Case(&name).report("missed", (100 * missed.count()).div_ceil(shapes) as u32);
        Case(&name).report("vtcm-stack-bytes", deepest);
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.below(choices.len())]
}

/// A size from 1 to `most`, with each power of two about as likely.
fn size(rng: &mut Rng, most: usize) -> usize {
    let low = 1 << rng.below(most.ilog2() as usize + 1);
    low + rng.below(low.min(most + 1 - low))
}

/// Rows and columns that make at most `most` elements.
fn counts(rng: &mut Rng, most: usize) -> [usize; 2] {
    let few = size(rng, 256);
    let many = 1 + rng.below(most / few);
    pick(rng, &[[few, many], [many, few]])
}

fn conversion(rng: &mut Rng, from: &[ElementType], to: &[ElementType]) -> Job {
    let first = pick(rng, from);
    let second = pick(rng, &Vec::from_iter(to.iter().copied().filter(|&other| other != first)));
    let [from, to] = pick(rng, &[[first, second], [second, first]]);
    let ([rows, columns], gap) = (counts(rng, 24_000), size(rng, 64));
    let pitched = Shape::matrix(rows.min(512), columns).with_pitch(columns + gap);
    kinds::convert(to, from, pick(rng, &[Shape::vector(rows * columns), pitched]))
}

fn rare_conversion(rng: &mut Rng) -> Job {
    conversion(rng, &[U16, BF16], &[U8, I8, I16, F16, F32])
}

fn stride(rng: &mut Rng) -> Job {
    let (element, stride) = (pick(rng, &[U8, F16, F32]), 2 + rng.below(3));
    kinds::stride(element, size(rng, 24_000), pick(rng, &[[1, stride], [stride, 1]]))
}

fn two_strides(rng: &mut Rng) -> Job {
    let strides = [(); 2].map(|()| 2 + rng.below(3));
    kinds::stride(pick(rng, &[U8, F16, F32]), size(rng, 24_000), strides)
}

/// `source` is given a matrix with no gaps.
fn broadcast(rng: &mut Rng, source: fn(&mut Rng, Shape) -> Shape) -> Job {
    let ([rows, columns], gap) = (counts(rng, 24_000), size(rng, 64));
    let gap = if rows <= 512 { pick(rng, &[0, gap]) } else { 0 };
    kinds::broadcast(pick(rng, &[U8, F16, F32]), source(rng, Shape::matrix(rows, columns)), gap)
}

fn repeated_row(rng: &mut Rng) -> Job {
    broadcast(rng, |_, shape| shape.with_pitch(0))
}

fn repeated_column(rng: &mut Rng) -> Job {
    broadcast(rng, |_, shape| shape.with_pitch(1).with_stride(0))
}

fn windows(rng: &mut Rng) -> Job {
    broadcast(rng, |rng, shape| shape.with_pitch(size(rng, shape.columns())))
}

fn fill(rng: &mut Rng) -> Job {
    let ([rows, columns], gap) = (counts(rng, 24_000), size(rng, 64));
    let pitched = Shape::matrix(rows.min(512), columns).with_pitch(columns + gap);
    let strided = Shape::vector(rows * columns).with_stride(1 + rng.below(4));
    let fill = pick(rng, &[kinds::fill::<u8>, kinds::fill::<i16>, kinds::fill::<i32>]);
    fill(pick(rng, &[pitched, strided]))
}

fn gather(rng: &mut Rng, types: &[[ElementType; 2]], scatters: bool) -> Job {
    let columns = size(rng, 1024);
    let mut order = Vec::from_iter(0..1 + rng.below((24_000 / columns).min(1024)) as u32);
    (1..order.len()).for_each(|i| order.swap(i, rng.below(i + 1)));
    kinds::gather(pick(rng, types), order, columns, scatters)
}

fn converting_gather(rng: &mut Rng) -> Job {
    let scatters = rng.below(2) == 1;
    gather(rng, &[[F32, F16], [F16, F32], [F16, I8], [I16, U8]], scatters)
}

fn transpose(rng: &mut Rng) -> Job {
    let ([rows, columns], gap) = (counts(rng, 40_000), size(rng, 64));
    let gap = if rows <= 1024 { pick(rng, &[0, gap]) } else { 0 };
    kinds::transpose(pick(rng, &[U8, F16, F32]), rows, columns, gap)
}

fn permutation(rng: &mut Rng) -> Job {
    let dims = [size(rng, 2), size(rng, 64), 1 + rng.below(28), 1 + rng.below(28)];
    let mut order = [0, 1, 2, 3];
    (1..4).for_each(|i| order.swap(i, rng.below(i + 1)));
    kinds::permute(pick(rng, &[U8, F16, F32]), dims, order)
}

fn tile(rng: &mut Rng) -> Job {
    let (len, gap) = (1 + rng.below(128), size(rng, 1000));
    kinds::tile(size(rng, 256), len, [pick(rng, &[len, len, 128, len + 5]), len + gap])
}

fn croutons(rng: &mut Rng, unpacks: bool) -> Job {
    let channels = size(rng, 320);
    let most = if channels > 64 { 20 } else { 48 };
    let nhwc = [1, 1 + rng.below(most), 1 + rng.below(most), channels];
    kinds::croutons(pick(rng, &[U8, F16]), nhwc, pick(rng, &[0, 0, 5]), unpacks)
}

fn matrix(rng: &mut Rng, unpacks: bool) -> Job {
    let (rows, columns) = (1 + rng.below(160), 1 + rng.below(320));
    let shape = Shape::matrix(rows, columns).with_pitch(columns + pick(rng, &[0, 7]));
    kinds::matrix(pick(rng, &[F16, F16, F32]), shape, rng.below(2) == 1, unpacks)
}

const INTEGERS: &[ElementType] = &[U8, I8, I16, I32];
const ALIKE: &[[ElementType; 2]] = &[[U8, U8], [F16, F16], [F32, F32]];

cases! {
    "shapes-integers" => |case, vtcm| sweep(case, vtcm, |rng| conversion(rng, INTEGERS, INTEGERS)),
    "shapes-floats" => |case, vtcm| sweep(case, vtcm, |rng| conversion(rng, &[F16, F32], &NARROWER)),
    "shapes-u16-bf16" => |case, vtcm| sweep(case, vtcm, rare_conversion),
    "shapes-stride" => |case, vtcm| sweep(case, vtcm, stride),
    "shapes-two-strides" => |case, vtcm| sweep(case, vtcm, two_strides),
    "shapes-repeat-row" => |case, vtcm| sweep(case, vtcm, repeated_row),
    "shapes-repeat-column" => |case, vtcm| sweep(case, vtcm, repeated_column),
    "shapes-windows" => |case, vtcm| sweep(case, vtcm, windows),
    "shapes-fill" => |case, vtcm| sweep(case, vtcm, fill),
    "shapes-gather" => |case, vtcm| sweep(case, vtcm, |rng| gather(rng, ALIKE, false)),
    "shapes-scatter" => |case, vtcm| sweep(case, vtcm, |rng| gather(rng, ALIKE, true)),
    "shapes-converting-gather" => |case, vtcm| sweep(case, vtcm, converting_gather),
    "shapes-transpose" => |case, vtcm| sweep(case, vtcm, transpose),
    "shapes-permute" => |case, vtcm| sweep(case, vtcm, permutation),
    "shapes-tile" => |case, vtcm| sweep(case, vtcm, tile),
    "shapes-croutons-pack" => |case, vtcm| sweep(case, vtcm, |rng| croutons(rng, false)),
    "shapes-croutons-unpack" => |case, vtcm| sweep(case, vtcm, |rng| croutons(rng, true)),
    "shapes-matrix-pack" => |case, vtcm| sweep(case, vtcm, |rng| matrix(rng, false)),
    "shapes-matrix-unpack" => |case, vtcm| sweep(case, vtcm, |rng| matrix(rng, true)),
}
