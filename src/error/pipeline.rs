//! Why a pipeline was refused.

/// Why a pipeline was refused. Nothing has moved. Loops and axes are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum PipelineError {
    /// There are `count` loops, and there can be 1 to `most`.
    #[error("a pipeline has 1 to {most} loops, not {count}")]
    #[non_exhaustive]
    LoopCount { count: usize, most: usize },

    /// An operand has `count` axes, and can have 1 to `most`.
    #[error("an operand has 1 to {most} axes, not {count}")]
    #[non_exhaustive]
    AxisCount { count: usize, most: usize },

    /// The pipeline already has the `most` operands that its type allows. An updated one counts twice.
    #[error("the pipeline has room for only {most} operands")]
    #[non_exhaustive]
    TooManyOperands { most: usize },

    /// `depth` was asked for, and it can be 2 to `most`.
    #[error("a pipeline is 2 to {most} tiles deep, not {depth}")]
    #[non_exhaustive]
    Depth { depth: usize, most: usize },

    /// There are `given` sizes for `loops`.
    #[error("{given} sizes were given for {loops} loops")]
    #[non_exhaustive]
    SizeCount { given: usize, loops: usize },

    /// The tile size or the multiple of loop `index` is zero.
    #[error("loop {index} was given a size of 0")]
    #[non_exhaustive]
    EmptyLoop { index: usize },

    /// The length or the step of `axis` is zero.
    #[error("axis {axis} has a length or a step of 0")]
    #[non_exhaustive]
    EmptyAxis { axis: usize },

    /// `axis` follows loop `index`, and there are only `loops`.
    #[error("axis {axis} follows loop {index}, and there are only {loops} loops")]
    #[non_exhaustive]
    NoSuchLoop { axis: usize, index: usize, loops: usize },

    /// The length, stride, step or halo of `axis` reaches past the address space.
    #[error("axis {axis} overflows the address space")]
    #[non_exhaustive]
    AxisOverflow { axis: usize },

    /// Tiles reach `position` on `axis`, whose `len` does not have it, and no border covers it.
    #[error("tiles reach position {position} on axis {axis}, which has {len} elements")]
    #[non_exhaustive]
    LeavesTensor { axis: usize, position: isize, len: usize },

    /// The halo or the stride of an output's `axis` makes its elements overlap, or leaves gaps.
    #[error("on axis {axis}, an output's tiles must cover each element just once")]
    #[non_exhaustive]
    OutputOverlaps { axis: usize },

    /// `axis` was to be aligned to `align`.
    #[error(
        "axis {axis} cannot be aligned to {align} B: give a power of two up to 128, and not for the last axis"
    )]
    #[non_exhaustive]
    AxisAlignment { axis: usize, align: usize },

    /// `axis` goes through a table of indices, and cannot.
    #[error(
        "axis {axis} cannot go through indices: only one axis of an input can, with no step or halo"
    )]
    #[non_exhaustive]
    AxisIndices { axis: usize },

    /// `operand` was given indices, and has no axis that goes through them.
    #[error("operand {operand} has no indexed axis")]
    #[non_exhaustive]
    NotIndexed { operand: usize },

    /// A prepared pipeline was run before `operand` was given its memory.
    #[error("operand {operand} has no memory: give it some with `set_input` or `set_output`")]
    #[non_exhaustive]
    NoMemory { operand: usize },

    /// The innermost of `loops` was to be limited by loop `index`.
    #[error("loop {index} is not outside the innermost of {loops} loops, so it cannot limit that")]
    #[non_exhaustive]
    NotOuter { index: usize, loops: usize },

    /// Loop `index` was given more indices than the operands were checked for.
    #[error("loop {index} cannot have {extent} indices: it was described with {most}")]
    #[non_exhaustive]
    LoopTooLong { index: usize, extent: usize, most: usize },

    /// A run failed, and going on from `step` would update some elements twice.
    #[error(
        "a failed run has changed an updated operand past step {step}: write it again, and restart"
    )]
    #[non_exhaustive]
    Spoiled { step: usize },

    /// An output follows loop `inner`, and not loop `outer`, so its tiles would be written twice.
    #[error("an output is reduced over loop {outer}, which must then come after loop {inner}")]
    #[non_exhaustive]
    ReductionOutside { outer: usize, inner: usize },

    /// With the tile size of loop `index`, there are more steps than a `usize` counts.
    #[error("the number of steps overflows at loop {index}")]
    #[non_exhaustive]
    TooManySteps { index: usize },

    /// The tiles take `needed` of VTCM, and there is `available`.
    #[error("the tiles take {needed} B of VTCM, and only {available} B are available")]
    #[non_exhaustive]
    DoesNotFit { needed: usize, available: usize },

    /// A kernel asked for `operand` of another pipeline, or for an output's tile twice in one step.
    #[error("operand {operand} is not this pipeline's, or its tile was taken already")]
    #[non_exhaustive]
    NoSuchTile { operand: usize },

    /// There is no `share` among `count`, or it has fewer steps than are `done`.
    #[error("there is no share {share} of {count} with {done} steps done")]
    #[non_exhaustive]
    NoSuchShare { share: usize, count: usize, done: usize },

    /// An earlier run has done every step, up to `steps`.
    #[error("all steps up to {steps} have been run: restart the pipeline, or make a new stream")]
    #[non_exhaustive]
    AlreadyRun { steps: usize },
}
