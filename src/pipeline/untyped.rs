//! Pipelines whose element types and numbers of axes are known only at run time, as they are in C.

use core::ops::Range;

use super::loops::MAX_LOOPS;
use super::operand::{MAX_AXES, Role};
use super::{Axis, InputData, OutputData, Pipeline, Step};
use crate::element::ElementType;
use crate::error::Result;
use crate::hook::Access;
use crate::tensor::fill_pattern;

/// As [`Pipeline::padded_input`] if there is a `border`, and else as [`Pipeline::input`].
pub fn add_input<'a, const N: usize>(
    pipeline: &mut Pipeline<'a, N>,
    InputData { memory, is_flushed, .. }: InputData<'a, u8>,
    element: ElementType,
    axes: &[Axis],
    border: Option<f64>,
) -> Result<()> {
    let border = border.map(|border| fill_pattern(element, border));
    pipeline.add(memory, element, axes, Role::Input { border, is_flushed }).map(drop)
}

/// As [`Pipeline::output`].
pub fn add_output<'a, const N: usize>(
    pipeline: &mut Pipeline<'a, N>,
    data: OutputData<'a, u8>,
    element: ElementType,
    axes: &[Axis],
) -> Result<()> {
    pipeline.add(data.memory, element, axes, Role::Output).map(drop)
}

/// Leaves only the steps of share `index` of `count`, less the first `done`. Returns whether there
/// are such a share and so many steps.
///
/// Sums are wrong unless a run of that share paused after `done` steps.
pub fn resume_share<const N: usize>(
    pipeline: &mut Pipeline<'_, N>,
    [index, count]: [usize; 2],
    done: usize,
) -> bool {
    let steps = pipeline.split(count).nth(index).map(|share| share.remaining.steps);
    let left = steps.filter(|all| done <= all.len()).map(|all| all.start + done..all.end);
    left.map(|left| pipeline.remaining.steps = left).is_some()
}

/// The steps that have yet to run.
pub fn steps_left<const N: usize>(pipeline: &Pipeline<'_, N>) -> Range<usize> {
    pipeline.remaining.steps.clone()
}

/// The first index of each loop's tile at `step`, and the number of its indices.
#[inline(always)]
pub fn loop_tiles(step: &Step<'_>) -> impl Iterator<Item = [usize; 2]> {
    let (loops, starts) = (step.cursor.loops, &step.cursor.starts);
    (0..loops.len.min(MAX_LOOPS))
        .map(move |index| [starts.at(index), loops.tile_len(index, starts.at(index))])
}

/// One operand's tile, as [`OutputTile`](super::OutputTile) gives it. Entries past its axes mean
/// nothing.
#[derive(Debug)]
pub struct RawTile<'a> {
    /// The address of its first element.
    pub addr: usize,
    /// Its positions on each axis.
    pub extent: &'a [usize; MAX_AXES],
    /// Whether the step is the first to have it.
    pub is_first: bool,
    /// Whether the step is the last to have it.
    pub is_last: bool,
}

/// Each operand's tile at `step`. The simulator takes each to be lent to the kernel.
#[inline(always)]
pub fn raw_tiles<'a>(step: &Step<'a>) -> impl Iterator<Item = RawTile<'a>> {
    let (entered, leaving) = (step.cursor.entered, step.cursor.leaving);
    step.lanes.iter().map(move |lane| {
        let len = lane.len * lane.operand.element.size();
        let access = if lane.kind.is_output() { Access::LendMut } else { Access::Lend };
        lane.room.flat_at(lane.addr, len).announce(access, 0, len);
        RawTile {
            addr: lane.addr,
            extent: lane.slots.get(lane.current).map_or(&[0; MAX_AXES], |slot| &slot.extent),
            is_first: entered <= lane.walk.level,
            is_last: leaving <= lane.walk.level,
        }
    })
}

/// The pitches of each operand's tiles, which are the same at every step.
pub fn pitches(step: &Step<'_>) -> impl Iterator<Item = impl Iterator<Item = usize>> {
    step.lanes.iter().map(|lane| lane.walk.sides.iter().map(|side| side.pitch))
}
