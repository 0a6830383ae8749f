//! Reorders up to four axes, a box of elements at a time, on the stack.
//!
//! One axis is the *pivot*. A transpose makes it the innermost, its rows are put in the
//! destination's order, and another transpose gives it its place. The pivot is long, so that the rows
//! are few. If it is innermost on a side already, that side needs no transpose.
//!
//! ```text
//! source    transposed   rows in order   transposed
//! a b P c   c a b P      b c a P         a P b c
//! ```
#![expect(unsafe_code)]

use super::lines::Lines;
use crate::arch::{self, Converter, Repeat, STAGE, Stage, VECTOR};
use crate::buffer::RawOperand;
use crate::rows::Rows;

pub(super) const AXES: usize = 4;

/// One axis of a permutation. Its steps count elements.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) len: usize,
    pub(super) dst_step: usize,
    pub(super) src_step: usize,
}

impl Axis {
    pub(super) const NONE: Self = Self { len: 1, dst_step: 0, src_step: 0 };
}

/// A number for each axis, from the destination's innermost.
type PerAxis = [usize; AXES];

/// Rows of some elements, and how they repeat, innermost first.
type Nest = (usize, [Repeat; AXES - 1]);

/// What all the boxes of a copy share.
struct Boxes<'a> {
    dst: RawOperand<'a>,
    src: RawOperand<'a>,
    dst_steps: PerAxis,
    src_steps: PerAxis,
    /// The address of each side, if a kernel can use it as it is.
    target: Option<usize>,
    source: Option<usize>,
    /// The axes in the source's order.
    stored: PerAxis,
    /// The pivot, and then the axes that follow it in the destination's order, round in a circle.
    turned: PerAxis,
    /// Each holds a box and a vector.
    stages: [usize; 2],
}

/// Copies or converts the elements on `axes`.
///
/// # Safety
/// The axes go from the destination's innermost, and all but perhaps the last are real. They cover
/// leading elements of `src`, which is dense and readable, and as many of `dst`, which is dense too.
/// Those are writable, and disjoint from `src`.
#[inline(never)]
pub(super) unsafe fn copy(dst: RawOperand<'_>, src: RawOperand<'_>, axes: &[Axis; AXES]) {
    let (to, from) = (dst.grid.element, src.grid.element);
    let lens = box_lens(axes, STAGE >> to.size_log2().max(from.size_log2()));
    let (dst_steps, src_steps) = (axes.map(|axis| axis.dst_step), axes.map(|axis| axis.src_step));
    let turned = match (pivot(lens, src_steps, from.size()), axes[3].len) {
        (1, 1) => [1, 2, 0, 3],
        (2, 1) => [2, 0, 1, 3],
        (pivot, _) => [0, 1, 2, 3].map(|i| (pivot + i) % AXES),
    };
    let mut stored = [0; AXES];
    let keys = src_steps.map(|step| step.wrapping_sub(1));
    for (axis, key) in keys.into_iter().enumerate() {
        if let Some(place) = stored.get_mut(keys.iter().filter(|&&other| other < key).count()) {
            *place = axis;
        }
    }
    let (target, source) = (dst.addr().filter(|_| to == from), src.addr());
    let mut stage = Stage::<{ 2 * (STAGE + VECTOR) }>::new();
    let stages = [stage.addr(), stage.addr() + STAGE + VECTOR];
    let boxes = &Boxes { dst, src, dst_steps, src_steps, target, source, stored, turned, stages };

    let mut corner = [0; AXES];
    'boxes: loop {
        let (mut part, mut first) = (lens, [0, 0]);
        for ((len, axis), start) in part.iter_mut().zip(axes).zip(corner) {
            *len = (axis.len - start).min(*len);
            first = [first[0] + start * axis.dst_step, first[1] + start * axis.src_step];
        }
        // SAFETY: the box is among the caller's elements, and fits a stage in either type.
        unsafe { boxes.copy(first, &part) };
        for ((start, len), axis) in corner.iter_mut().zip(part).zip(axes) {
            *start += len;
            if *start != axis.len {
                continue 'boxes;
            }
            *start = 0;
        }
        return;
    }
}

/// The sides of a box of at most `room` elements. Each cut is where it leaves the longest rows on
/// both sides, and makes parts that are about equal.
#[inline(always)]
fn box_lens(axes: &[Axis; AXES], room: usize) -> PerAxis {
    let mut lens = axes.map(|axis| axis.len);
    while product(lens) > room {
        let elements = product(lens);
        let row =
            |(len, axis): &(&mut usize, &Axis)| (**len - 1) * axis.dst_step.min(axis.src_step);
        let Some((len, axis)) = lens.iter_mut().zip(axes).max_by_key(row) else { break };
        let over = |dividend: usize, divisor: usize| dividend.checked_div(divisor).unwrap_or(0);
        // The last cut takes no more than it must.
        *len = match elements <= 2 * room {
            true => {
                let most = over(room * *len, elements).max(1);
                over(axis.len - 1, over(axis.len - 1, most) + 1) + 1
            }
            false => len.div_ceil(2),
        };
    }
    lens
}

/// The axis that moves a box in the fewest packets, by a rough count.
#[inline(always)]
fn pivot(lens: PerAxis, src_steps: PerAxis, size: usize) -> usize {
    const PER_ROW: usize = 2;
    let elements = product(lens);
    let transpose = 250 + elements * size / 14;
    // A cost is a fraction, with the axis's length below it.
    let (mut best, mut least) = (0, [1, 0]);
    for (i, (len, step)) in lens.into_iter().zip(src_steps).enumerate() {
        let transposes = usize::from(i != 0) + usize::from(step != 1);
        let cost = PER_ROW * elements + transposes * transpose * len;
        if (cost * least[1] < least[0] * len) & (step != 0) {
            (best, least) = (i, [cost, len]);
        }
    }
    best
}

impl Boxes<'_> {
    /// # Safety
    /// As for [`copy`]. `first` is a box's first element in the destination and in the source, and
    /// it is no larger than [`box_lens`] allowed.
    #[inline(never)]
    unsafe fn copy(&self, first: [usize; 2], lens: &PerAxis) {
        let Self { dst_steps, src_steps, turned: [pivot, ..], .. } = self;
        let (to, from) = (self.dst.grid.element, self.src.grid.element);
        let (size, elements, pivot_step) = (from.size(), product(*lens), at(src_steps, *pivot));
        let last = |steps: &PerAxis| lens.iter().zip(steps).map(|(len, by)| (len - 1) * by).sum();
        let (dst_last, src_last): (usize, usize) = (last(dst_steps), last(src_steps));
        let is_usable = match pivot_step {
            1 => (first[1] + src_last + 1) * size + VECTOR <= self.src.grid.extent,
            _ => src_last + 1 == elements,
        };
        let direct = self.source.filter(|_| is_usable);
        // Wrapping puts the axes inside the pivot outside all the others, as a transpose does.
        let keys = src_steps.map(|step| step.wrapping_sub(pivot_step));
        let steps = match direct {
            Some(_) if pivot_step == 1 => *src_steps,
            _ => keys.map(|key| split(lens, keys.map(|other| other < key))[0]),
        };
        let [a, b] = self.stages;

        // SAFETY: each step moves the box to the stage that the last one did not use, or to the
        // destination. Rows are collected only from and to where a vector follows them.
        unsafe {
            let mut addr = direct.map_or(a, |addr| addr + first[1] * size);
            if direct.is_none() {
                exchange(self.src, first[1], nest(&self.stored, lens, src_steps, size), a, false);
            }
            let (mut collected, mut free) = (b, a);
            if pivot_step != 1 {
                let [columns, rows] = split(lens, src_steps.map(|step| step < pivot_step));
                let (dst, src) =
                    (Rows { addr: b, pitch: rows * size }, Rows { addr, pitch: columns * size });
                arch::transpose(dst, src, size, [rows, columns], false);
                (addr, collected, free) = (b, a, b);
            }
            let (len, repeats) = nest(&self.turned, lens, &steps, size);
            arch::collect_rows(collected, addr, len, &repeats);
            let mut result = collected;
            if *pivot != 0 {
                let [rows, columns] = split(lens, [0, 1, 2, 3].map(|axis| axis < *pivot));
                let target = self.target.filter(|_| dst_last + 1 == elements);
                let addr = target.map_or(free, |addr| addr + first[0] * size);
                let (dst, src) = (
                    Rows { addr, pitch: rows * size },
                    Rows { addr: result, pitch: columns * size },
                );
                arch::transpose(dst, src, size, [rows, columns], false);
                if target.is_some() {
                    return;
                }
                (result, free) = (free, result);
            }
            if to != from {
                Converter::new(to, from).run(free, result, elements);
                result = free;
            }
            let rows = nest(&[0, 1, 2, 3], lens, dst_steps, to.size());
            exchange(self.dst, first[0], rows, result, true);
        }
    }
}

/// Copies a box from `stage` to `side` if `is_write`, and else to it.
///
/// # Safety
/// The box's rows start at the element `first` of that side, and are accessible. The stage holds
/// them with no gaps.
#[inline(always)]
unsafe fn exchange(
    side: RawOperand<'_>,
    first: usize,
    (len, repeats): Nest,
    stage: usize,
    is_write: bool,
) {
    let offset = side.grid.offset + first * side.grid.element.size();
    let lines = Lines { span: side.span, offset, len, repeats };
    // SAFETY: these are the box's rows, and the gaps between them are other elements.
    unsafe { lines.exchange(Rows { addr: stage, pitch: len }, is_write) }
}

#[inline(always)]
fn at(numbers: &PerAxis, axis: usize) -> usize {
    numbers.get(axis % AXES).copied().unwrap_or(1)
}

#[inline(always)]
fn product(lens: PerAxis) -> usize {
    lens.into_iter().product()
}

/// The elements on the axes that are `chosen`, and those on the others.
#[inline(always)]
fn split(lens: &PerAxis, chosen: [bool; AXES]) -> [usize; 2] {
    let factors = |side: bool| {
        [0, 1, 2, 3].map(|i| if chosen.get(i) == Some(&side) { at(lens, i) } else { 1 })
    };
    [product(factors(true)), product(factors(false))]
}

/// The longest rows of a box whose axes are taken in `order`, in bytes. The first has a step of 1.
#[inline(always)]
fn nest(order: &PerAxis, lens: &PerAxis, steps: &PerAxis, size: usize) -> Nest {
    let [row, mut a, mut b, mut c] =
        order.map(|axis| Repeat { count: at(lens, axis), pitch: at(steps, axis) * size });
    let mut len = row.count * size;
    for _ in 1..AXES {
        if (a.count != 1) & (a.pitch != len) {
            break;
        }
        (len, a, b, c) = (len * a.count, b, c, Repeat::ONCE);
    }
    for _ in 2..AXES {
        if (b.count != 1) & (b.pitch != a.count * a.pitch) {
            break;
        }
        (a.count, b, c) = (a.count * b.count, c, Repeat::ONCE);
    }
    (len, [a, b, c])
}
