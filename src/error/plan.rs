//! Why sharing in place or a schedule was refused.

/// Why sharing in place or a schedule was refused. An `entry` is an index into the table of uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum PlanError {
    /// `tensor` is first alive at `step`, and `donor` is not another tensor that is last alive then.
    #[error("tensor {tensor} cannot replace tensor {donor}, which does not end at step {step}")]
    #[non_exhaustive]
    DonorLifetime { tensor: usize, donor: usize, step: usize },

    /// `tensor` differs from its `donor` in size, padding, alignment, pin or offset.
    #[error(
        "tensor {tensor} replaces tensor {donor}, so it needs the same size, alignment and offset"
    )]
    #[non_exhaustive]
    DonorMismatch { tensor: usize, donor: usize },

    /// `tensor` would be the third with the bytes of `donor` at `step`.
    #[error(
        "tensor {tensor} cannot replace tensor {donor}, which is already shared at step {step}"
    )]
    #[non_exhaustive]
    DonorShared { tensor: usize, donor: usize, step: usize },

    /// `tensor` has the bytes of `donor` at this step, and both were to be lent for writing.
    #[error("tensor {tensor} is in place of tensor {donor}, so only one can be lent for writing")]
    #[non_exhaustive]
    LentInPlace { tensor: usize, donor: usize },

    /// `entry` is for `step`, and follows one for the later step `previous`.
    #[error("use {entry} is for step {step}, but follows one for step {previous}")]
    #[non_exhaustive]
    Unsorted { entry: usize, step: usize, previous: usize },

    /// `entry` names a tensor, a stay or tiles that `step` uses already.
    #[error("use {entry} repeats a tensor, a stay or the tiles at step {step}")]
    #[non_exhaustive]
    Repeated { entry: usize, step: usize },

    /// `entry` needs `stay`, which does not exist or is not alive at `step`.
    #[error("use {entry} needs stay {stay}, which is not alive at step {step}")]
    #[non_exhaustive]
    NoStay { entry: usize, stay: usize, step: usize },

    /// `entry` needs a home for `tensor` from `step`: one of its own, with its stay's size.
    #[error("use {entry} needs a home of the right size for tensor {tensor}, from step {step}")]
    #[non_exhaustive]
    NoHome { entry: usize, tensor: usize, step: usize },

    /// `entry` reads `tensor` from a stay or a home that does not hold it at `step`.
    #[error("use {entry} reads tensor {tensor} from where it is not at step {step}")]
    #[non_exhaustive]
    NotThere { entry: usize, tensor: usize, step: usize },

    /// `entry` writes `tensor`, which an earlier entry has used. Or only one of the two is an update.
    #[error(
        "use {entry} writes tensor {tensor} after an earlier use, or only one of the two is an update"
    )]
    #[non_exhaustive]
    Rewritten { entry: usize, tensor: usize },

    /// `entry` starts `stay`, whose bytes hold something else until then.
    #[error("use {entry} starts stay {stay}, whose bytes are in use")]
    #[non_exhaustive]
    StayInUse { entry: usize, stay: usize },

    /// A tensor is streamed at `step`, which has no tiles.
    #[error("step {step} streams a tensor, but has no tiles")]
    #[non_exhaustive]
    NoTiles { step: usize },

    /// `tensor` was asked for, and is not one of the operands of `step`.
    #[error("tensor {tensor} is not an operand of step {step}")]
    #[non_exhaustive]
    NotAnOperand { tensor: usize, step: usize },

    /// A pipeline was to yield during `step`, while other code could still reach `stay`.
    #[error(
        "to yield in step {step}, the pipeline needs the whole operand or tiles in stay {stay}"
    )]
    #[non_exhaustive]
    StayWithheld { stay: usize, step: usize },

    /// The operator of `step` failed while it was writing in place of `tensor`, which it reads.
    #[error("step {step} failed while writing over its input, tensor {tensor}: restart the run")]
    #[non_exhaustive]
    Spoiled { tensor: usize, step: usize },

    /// `step` of an earlier run reused the home of `tensor`, an input that was not written since.
    /// Or `tensor` is state, which that step changed in a run that never finished.
    #[error("step {step} of an earlier run overwrote input or state {tensor}: write it again")]
    #[non_exhaustive]
    Overwritten { tensor: usize, step: usize },

    /// `tensor` is state, but its home does not hold it after `step`, which is the last.
    #[error("tensor {tensor} is state, but is not in its home after the last step, {step}")]
    #[non_exhaustive]
    StateNotKept { tensor: usize, step: usize },
}
