//! Why a compiled model was refused.

/// Why a compiled model was refused. A `word` is an index into its tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum ProgramError {
    /// The tables have this format `version`, and the library reads up to `newest`.
    #[error("the tables have format {version}, and this library reads up to {newest}")]
    #[non_exhaustive]
    Version { version: u32, newest: u32 },

    /// The record or action at `word` makes no sense, or the tables do not end where they say.
    #[error("the tables are not as `vtcm compile` writes them, at word {word}")]
    #[non_exhaustive]
    Damaged { word: usize },

    /// The `len` bytes of constants are another file's. The one that was compiled has `needed`.
    #[error(
        "the constants ({len} B) differ in length or contents from the file that was compiled ({needed} B): \
         give that file, or its external data if it has any"
    )]
    #[non_exhaustive]
    OtherConstants { len: usize, needed: usize },

    /// The action at `word` reads a part of `tensor` that has not arrived, or has been overwritten.
    #[error("the action at word {word} reads a part of tensor {tensor} that is not there")]
    #[non_exhaustive]
    NotThere { word: usize, tensor: usize },

    /// The action at `word` writes `tensor` twice, out of order, or over bytes that are in use.
    #[error("the action at word {word} writes tensor {tensor} out of turn")]
    #[non_exhaustive]
    OutOfTurn { word: usize, tensor: usize },

    /// No action stores all of `output`.
    #[error("the tables do not store all of output {output}")]
    #[non_exhaustive]
    Unfinished { output: usize },

    /// The model has `needed` inputs, and was `given` another number.
    #[error("inputs: the model has {needed}, and was given {given}")]
    #[non_exhaustive]
    InputCount { needed: usize, given: usize },

    /// The same, for its outputs.
    #[error("outputs: the model has {needed}, and was given {given}")]
    #[non_exhaustive]
    OutputCount { needed: usize, given: usize },

    /// A kernel asked for the input at `position`, which its operator lacks.
    #[error("the call has no input {position}")]
    #[non_exhaustive]
    NoSuchInput { position: usize },

    /// A kernel asked for a band to write that its operator lacks, or that it has taken already. `position` counts
    /// the outputs, and then any sums and scratch.
    #[error("the call has no output, sums or scratch left to lend at position {position}")]
    #[non_exhaustive]
    NoSuchOutput { position: usize },

    /// A kernel asked for `row` of a band that has so many `rows`.
    #[error("a band of {rows} rows has no row {row}")]
    #[non_exhaustive]
    NoSuchRow { row: usize, rows: usize },
}
