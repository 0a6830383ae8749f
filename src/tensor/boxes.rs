//! Reorders up to four axes, a box of elements at a time, in the workspace.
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

use super::route::STAGE;
use super::{convert, segments};
use crate::arch::workspace::to_transpose;
use crate::arch::{self, VECTOR, Workspace};
use crate::buffer::RawOperand;
use crate::layout::{Axes, Grid};
use crate::rows::Rows;

const AXES: usize = 4;

/// A number for each axis, from the destination's innermost.
type PerAxis = [usize; AXES];

/// What all the boxes of a copy share.
struct Boxes<'a> {
    dst: RawOperand<'a>,
    src: RawOperand<'a>,
    steps: &'a [PerAxis; 2],
    /// The address of each side, if a kernel can use it as it is.
    target: Option<usize>,
    source: Option<usize>,
    /// The sides of a whole box.
    lens: PerAxis,
    /// The axes in the source's order.
    stored: PerAxis,
    /// The pivot, and then the axes that follow it in the destination's order, round in a circle.
    turned: PerAxis,
    /// Each holds a box and a vector.
    stages: [usize; 2],
    /// What is left for the kernels.
    workspace: Workspace,
}

/// Copies or converts the elements on `axes`.
///
/// # Safety
/// The axes go from the destination's innermost, and all but perhaps the last are longer than 1. They cover
/// leading elements of `src`, which is dense and readable, and as many of `dst`, which is dense too.
/// Those are writable, and disjoint from `src`. The workspace is one that the route was chosen for.
#[inline(never)]
pub(super) unsafe fn copy(
    dst: RawOperand<'_>,
    src: RawOperand<'_>,
    axes: &Axes<AXES, 2>,
    workspace: Workspace,
) {
    let (boxes, [dst_steps, src_steps]) = (&Boxes::new(dst, src, axes, workspace), &axes.steps);
    let mut corner = [0; AXES];
    'boxes: loop {
        let (mut part, mut first) = (boxes.lens, [0, 0]);
        for (axis, (len, start)) in part.iter_mut().zip(corner).enumerate() {
            *len = (at(&axes.lens, axis) - start).min(*len);
            first =
                [first[0] + start * at(dst_steps, axis), first[1] + start * at(src_steps, axis)];
        }
        // The steps are separate calls, so that their frames do not add up.
        // SAFETY: the box is among the caller's elements, and fits a stage in either type.
        unsafe {
            if let Some([mut result, free]) = boxes.reorder(first, &part) {
                if dst.grid.element != src.grid.element {
                    let source = (result, &Grid::dense(src.grid.element, product(part)));
                    convert::adjacent((free, dst.grid), source, false, boxes.workspace);
                    result = free;
                }
                boxes.store(first[0], &part, result);
            }
        }
        for ((start, len), whole) in corner.iter_mut().zip(part).zip(axes.lens) {
            *start += len;
            if *start != whole {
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
fn box_lens(axes: &Axes<AXES, 2>, room: usize) -> PerAxis {
    let (mut lens, [dst_steps, src_steps]) = (axes.lens, &axes.steps);
    while product(lens) > room {
        let elements = product(lens);
        let row = |(axis, len): &(usize, &mut usize)| {
            (**len - 1) * at(dst_steps, *axis).min(at(src_steps, *axis))
        };
        let Some((axis, len)) = lens.iter_mut().enumerate().max_by_key(row) else { break };
        let last = at(&axes.lens, axis) - 1;
        let over = |dividend: usize, divisor: usize| dividend.checked_div(divisor).unwrap_or(0);
        // The last cut takes no more than it must.
        *len = match elements <= 2 * room {
            true => {
                let most = over(room * *len, elements).max(1);
                over(last, over(last, most) + 1) + 1
            }
            false => len.div_ceil(2),
        };
    }
    lens
}

/// The axis that moves a box in the fewest packets, by a rough count.
#[inline(always)]
fn pivot(lens: PerAxis, whole: &PerAxis, src_steps: &PerAxis, size: usize) -> usize {
    const PER_ROW: usize = 2;
    let elements = product(lens);
    let transpose = 250 + elements * size / 14;
    // Compare cost per length by cross-multiplying.
    let (mut best, mut least) = (0, [1, 0]);
    for (i, (len, &step)) in lens.into_iter().zip(src_steps).enumerate() {
        let transposes = usize::from(i != 0) + usize::from(step != 1);
        let cost = PER_ROW * elements + transposes * transpose * len;
        if (cost * least[1] < least[0] * len) & (at(whole, i) != 1) {
            (best, least) = (i, [cost, len]);
        }
    }
    best
}

impl<'a> Boxes<'a> {
    #[inline(never)]
    fn new(
        dst: RawOperand<'a>,
        src: RawOperand<'a>,
        axes: &'a Axes<AXES, 2>,
        mut workspace: Workspace,
    ) -> Self {
        let (to, from) = (dst.grid.element, src.grid.element);
        let room =
            ((workspace.len - to_transpose(from.size())) / 2 / VECTOR * VECTOR - VECTOR).min(STAGE);
        let stages = [workspace.take(room + VECTOR), workspace.take(room + VECTOR)];
        let lens = box_lens(axes, room >> to.size_log2().max(from.size_log2()));
        let steps @ [_, src_steps] = &axes.steps;
        // The step of an unneeded axis sorts last.
        let keys = [0, 1, 2, 3]
            .map(|axis| if at(&axes.lens, axis) == 1 { usize::MAX } else { at(src_steps, axis) });
        let turned = match (pivot(lens, &axes.lens, src_steps, from.size()), axes.lens[3]) {
            (1, 1) => [1, 2, 0, 3],
            (2, 1) => [2, 0, 1, 3],
            (pivot, _) => [0, 1, 2, 3].map(|i| (pivot + i) % AXES),
        };
        let mut stored = [0; AXES];
        for (axis, key) in keys.into_iter().enumerate() {
            if let Some(place) = stored.get_mut(keys.iter().filter(|&&other| other < key).count()) {
                *place = axis;
            }
        }
        let (target, source) = (dst.addr().filter(|_| to == from), src.addr());
        Self { dst, src, steps, target, source, stored, turned, stages, lens, workspace }
    }

    /// Puts a box in the destination's order. Unless that took it to the destination, returns the stage
    /// that has it, and the other.
    ///
    /// # Safety
    /// As for [`copy`]. `first` is a box's first element in the destination and in the source, and
    /// it is no larger than [`box_lens`] allowed.
    #[inline(never)]
    unsafe fn reorder(&self, first: [usize; 2], lens: &PerAxis) -> Option<[usize; 2]> {
        let Self { steps: [dst_steps, src_steps], turned: [pivot, ..], workspace, .. } = self;
        let (size, elements, pivot_step) =
            (self.src.grid.element.size(), product(*lens), at(src_steps, *pivot));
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
        // SAFETY: it is given the box, and the destination or the stage that the box is not in.
        let transpose = |dst: usize, src: usize, counts @ [rows, columns]: [usize; 2]| unsafe {
            let sides =
                [Rows { addr: dst, pitch: rows * size }, Rows { addr: src, pitch: columns * size }];
            arch::transpose(sides, size, counts, false, *workspace);
        };

        let mut addr = direct.map_or(a, |addr| addr + first[1] * size);
        if direct.is_none() {
            // SAFETY: these are the box's rows.
            unsafe {
                exchange(self.src, first[1], &nest(&self.stored, lens, src_steps, size), a, false)
            };
        }
        let (mut result, mut free) = (b, a);
        if pivot_step != 1 {
            let [columns, rows] = split(lens, src_steps.map(|step| step < pivot_step));
            transpose(b, addr, [rows, columns]);
            (addr, result, free) = (b, a, b);
        }
        let rows = nest(&self.turned, lens, &steps, size);
        // SAFETY: a vector follows the rows, in the source or a stage, and their place in the other stage.
        unsafe { arch::collect_rows(result, addr, &rows.lens, &rows.steps[0]) };
        if *pivot != 0 {
            let target = self.target.filter(|_| dst_last + 1 == elements);
            let counts = split(lens, [0, 1, 2, 3].map(|axis| axis < *pivot));
            transpose(target.map_or(free, |addr| addr + first[0] * size), result, counts);
            if target.is_some() {
                return None;
            }
            (result, free) = (free, result);
        }
        Some([result, free])
    }

    /// # Safety
    /// As for [`reorder`](Self::reorder), and `stage` has the box in the destination's order and type.
    #[inline(never)]
    unsafe fn store(&self, first: usize, lens: &PerAxis, stage: usize) {
        let rows = nest(&[0, 1, 2, 3], lens, &self.steps[0], self.dst.grid.element.size());
        // SAFETY: these are the box's rows.
        unsafe { exchange(self.dst, first, &rows, stage, true) }
    }
}

/// Copies `rows` from the stage at `addr` to `side` if `is_write`, and else the other way.
///
/// # Safety
/// They start at the element `first` of that side, and are accessible. The stage holds them with no gaps.
#[inline(always)]
unsafe fn exchange(
    side: RawOperand<'_>,
    first: usize,
    rows: &Axes<AXES>,
    addr: usize,
    is_write: bool,
) {
    let first = (side.span, side.grid.offset + first * side.grid.element.size());
    // SAFETY: the same conditions, and the gaps between the rows are other elements.
    unsafe { segments::exchange(first, rows, Rows { addr, pitch: rows.lens[0] }, is_write) }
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
fn nest(order: &PerAxis, lens: &PerAxis, steps: &PerAxis, size: usize) -> Axes<AXES> {
    let [(row, _), rest @ ..] = order.map(|axis| (at(lens, axis), at(steps, axis) * size));
    Axes::rows(row * size, rest).merged()
}
