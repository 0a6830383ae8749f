//! Why the model ends a run.

use core::fmt;

/// What a driver must not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Rule {
    #[error("a descriptor's address is 0")]
    Null,
    #[error("a descriptor is not aligned to its size")]
    Misaligned,
    #[error("the size field is 2 or 3")]
    SizeField,
    #[error("the type is neither 0 nor 9")]
    Type,
    #[error("the state bits are not 0")]
    State,
    #[error("the done bit is already set")]
    AlreadyDone,
    #[error("the width is greater than a stride")]
    WidthOverStride,
    #[error("the length, width or row count is 0")]
    Empty,
    #[error("the offsets differ, or are not less than the width")]
    Offset,
    #[error("the data is at address 0, or runs past the last address")]
    DataAddress,
    #[error("compression and padding are not modelled")]
    NotModelled,
    #[error("the wide form needs v75")]
    WideBeforeV75,
    #[error("v68 cannot bypass the cache for a VTCM destination")]
    BypassedVtcm,
    #[error("the chain loops")]
    Loop,
    #[error("dmstart or dmresume while the engine is running")]
    AlreadyRunning,
    #[error("dmlink onto a descriptor that is not the tail")]
    NotTheTail,
    #[error("the new descriptor is not the one just released")]
    NotReleased,
    #[error("dmresume with a status that is not from the last dmpause")]
    NotPaused,
    #[error("dmwait would never return, because a test has stalled the engine")]
    WaitWhileStalled,
    #[error("the model has no such command")]
    UnknownCommand,
}

/// A broken rule, and the descriptor concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// What was wrong.
    pub rule: Rule,
    pub(crate) descriptor: Option<Snapshot>,
}

impl From<Rule> for Refusal {
    fn from(rule: Rule) -> Self {
        Self { rule, descriptor: None }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.rule)?;
        let Some(Snapshot { address, words, len }) = self.descriptor else { return Ok(()) };
        write!(formatter, "\n  descriptor at {address:#010x}:")?;
        words[..len].iter().try_for_each(|word| write!(formatter, " {word:08x}"))
    }
}

/// The `len` words of the descriptor at `address`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Snapshot {
    pub address: u32,
    pub words: [u32; 8],
    pub len: usize,
}

impl Snapshot {
    pub fn refuse(self, rule: Rule) -> Refusal {
        Refusal { rule, descriptor: Some(self) }
    }
}
