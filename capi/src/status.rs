//! Status codes, and the errors behind them.

use core::ffi::{CStr, c_char};
use core::fmt;

use vtcm::Error;
use vtcm::dma::DmaError;
use vtcm::lease::LeaseError;
use vtcm::pipeline::PipelineError;
use vtcm::plan::PlanError;
use vtcm::program::Op;

/// `VTCM_OK`, or a `VTCM_ERROR_` code. Later releases may add codes.
pub type vtcm_status = i32;

/// Success.
pub const VTCM_OK: vtcm_status = 0;
/// A null pointer, an unknown constant, or a size, alignment or shape that makes no sense.
pub const VTCM_ERROR_ARGUMENT: vtcm_status = 1;
/// A pool, buffer or DMA handle is null, was freed, or belongs elsewhere. Or an address is in the
/// pool's VTCM, and in no buffer.
pub const VTCM_ERROR_HANDLE: vtcm_status = 2;
/// Another call or an unfinished transfer is using it.
pub const VTCM_ERROR_BUSY: vtcm_status = 3;
/// The bytes asked for go past the end of a buffer, an array or a table.
pub const VTCM_ERROR_BOUNDS: vtcm_status = 4;
/// The source and the destination share bytes.
pub const VTCM_ERROR_OVERLAP: vtcm_status = 5;
/// Too little VTCM is free.
pub const VTCM_ERROR_EXHAUSTED: vtcm_status = 6;
/// Enough VTCM is free, but not in holes of the right size and alignment.
pub const VTCM_ERROR_FRAGMENTED: vtcm_status = 7;
/// The storage is too small, or holds as many buffers or blocks as it can.
pub const VTCM_ERROR_STORAGE: vtcm_status = 8;
/// The pool has no DDR heap, or the heap refused.
pub const VTCM_ERROR_HEAP: vtcm_status = 9;
/// Something has overwritten the pool's storage.
pub const VTCM_ERROR_CORRUPT: vtcm_status = 10;
/// The contents were lost in a yield or overwritten by a run, and have not been rewritten.
pub const VTCM_ERROR_LOST: vtcm_status = 11;
/// VTCM is yielded to another client.
pub const VTCM_ERROR_YIELDED: vtcm_status = 12;
/// The provider gave no VTCM, or gave it at another address.
pub const VTCM_ERROR_PROVIDER: vtcm_status = 13;
/// The DMA ring is full. Try again.
pub const VTCM_ERROR_RING_FULL: vtcm_status = 14;
/// DMA made no progress. Its transfers are still queued.
pub const VTCM_ERROR_TIMEOUT: vtcm_status = 15;
/// The DMA engine failed. The next poll or wait tries again.
pub const VTCM_ERROR_DMA: vtcm_status = 16;
/// The simulator found a mistake.
pub const VTCM_ERROR_MISTAKE: vtcm_status = 17;
/// A run with `VTCM_RUN_PAUSE` has stopped, because another client wants VTCM. Run it again.
pub const VTCM_ERROR_PAUSED: vtcm_status = 18;
/// For a kernel to return: it cannot compute this operator. The library itself never gives it.
pub const VTCM_ERROR_UNSUPPORTED: vtcm_status = 19;

const TEXTS: [&CStr; 20] = [
    c"success",
    c"bad argument",
    c"null, stale or foreign handle",
    c"in use by another call or a transfer",
    c"out of bounds",
    c"source and destination overlap",
    c"out of VTCM",
    c"VTCM is fragmented",
    c"out of bookkeeping storage",
    c"out of DDR, or no DDR heap",
    c"the pool's bookkeeping is corrupt",
    c"contents lost, and not rewritten",
    c"VTCM is yielded to another client",
    c"the provider did not give the VTCM",
    c"the DMA ring is full",
    c"DMA timed out",
    c"the DMA engine failed",
    c"the simulator found a mistake",
    c"paused, because another client wants VTCM",
    c"the kernel does not support the operator",
];

/// A fixed text for any status. `vtcm_last_error` gives one with the numbers in it.
#[unsafe(no_mangle)]
pub extern "C" fn vtcm_status_text(status: vtcm_status) -> *const c_char {
    text(status).as_ptr()
}

fn text(status: vtcm_status) -> &'static CStr {
    TEXTS.get(status as usize).copied().unwrap_or(c"unknown status")
}

/// Why a call failed.
#[derive(Clone, Copy)]
pub(crate) enum Failure {
    Library(Error),
    /// With nothing more to say than the status.
    Plain(vtcm_status),
    /// With a sentence that says what is at fault.
    Text(vtcm_status, &'static str),
    /// With the name and value of what is at fault.
    Value(vtcm_status, &'static str, usize),
    /// Some bytes go past the end of a span.
    Outside {
        offset: usize,
        len: usize,
        size: usize,
    },
    /// What the caller's kernel or operator returned, or the status of a failure that has been
    /// kept.
    PassedOn(vtcm_status),
    /// What the kernel of a program returned, for an operator of this kind.
    Kernel(vtcm_status, Op),
}

pub(crate) const BUSY: Failure = Failure::Plain(VTCM_ERROR_BUSY);

pub(crate) type Result<T> = core::result::Result<T, Failure>;

impl From<Error> for Failure {
    #[inline(always)]
    fn from(error: Error) -> Self {
        Self::Library(error)
    }
}

impl Failure {
    pub(crate) fn status(&self) -> vtcm_status {
        let error = match self {
            Self::Library(error) => error,
            Self::Outside { .. } => return VTCM_ERROR_BOUNDS,
            Self::Plain(status)
            | Self::Text(status, _)
            | Self::Value(status, ..)
            | Self::Kernel(status, _)
            | Self::PassedOn(status) => {
                return *status;
            }
        };
        match error {
            Error::OutOfBounds { .. }
            | Error::TableTooSmall { .. }
            | Error::TooManyRows { .. }
            | Error::BadIndex { .. }
            | Error::TooManyElements { .. } => VTCM_ERROR_BOUNDS,
            Error::Exhausted { .. } | Error::Pipeline(PipelineError::DoesNotFit { .. }) => {
                VTCM_ERROR_EXHAUSTED
            }
            Error::Fragmented { .. } => VTCM_ERROR_FRAGMENTED,
            Error::OutOfSlots { .. } | Error::Dma(DmaError::RingTooSmall { .. }) => {
                VTCM_ERROR_STORAGE
            }
            Error::HeapExhausted { .. } | Error::NoHeap { .. } => VTCM_ERROR_HEAP,
            Error::Corrupt { .. } => VTCM_ERROR_CORRUPT,
            Error::Lost { .. }
            | Error::Plan(PlanError::Spoiled { .. } | PlanError::Overwritten { .. }) => {
                VTCM_ERROR_LOST
            }
            Error::Yielded { .. } => VTCM_ERROR_YIELDED,
            Error::Lease(LeaseError::Refused { .. } | LeaseError::Moved { .. }) => {
                VTCM_ERROR_PROVIDER
            }
            Error::Lease(_) => VTCM_ERROR_BUSY,
            Error::Dma(DmaError::RingFull { .. }) => VTCM_ERROR_RING_FULL,
            Error::Dma(DmaError::Timeout { .. }) => VTCM_ERROR_TIMEOUT,
            Error::Dma(DmaError::Fault { .. } | DmaError::Cancelled { .. }) => VTCM_ERROR_DMA,
            _ => VTCM_ERROR_ARGUMENT,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = text(self.status()).to_str().unwrap_or_default();
        match self {
            Self::Library(error) => error.fmt(f),
            Self::Plain(_) => f.write_str(text),
            Self::Text(_, sentence) => write!(f, "{text}: {sentence}"),
            Self::Value(_, name, value) => write!(f, "{text}: {name} is {value}"),
            Self::Outside { offset, len, size } => {
                write!(f, "{text}: {len} B at offset {offset}, in a span of {size} B")
            }
            Self::PassedOn(status) => write!(f, "the callback returned {status}"),
            Self::Kernel(VTCM_ERROR_UNSUPPORTED, Op::Other) => {
                write!(f, "{text}, whose name is at this index in the generated header")
            }
            Self::Kernel(VTCM_ERROR_UNSUPPORTED, kind) => {
                write!(f, "the kernel does not support {kind}")
            }
            Self::Kernel(status, kind) => write!(f, "the kernel returned {status} for {kind}"),
        }
    }
}

/// A failure, and the name and any index of the argument that it was found in.
#[derive(Clone, Copy)]
pub(crate) struct Report {
    pub(crate) failure: Failure,
    pub(crate) argument: Option<(&'static str, Option<usize>)>,
    /// Whether it came since the latest run began, and so may be what a callback passes on.
    pub(crate) is_fresh: bool,
}

impl Report {
    pub(crate) fn of(failure: Failure) -> Self {
        Self { failure, argument: None, is_fresh: true }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.argument {
            Some((name, Some(index))) => write!(f, "{name}[{index}]: {}", self.failure),
            Some((name, None)) => write!(f, "{name}: {}", self.failure),
            None => self.failure.fmt(f),
        }
    }
}

/// An argument that is none of its constants, or is otherwise out of range.
#[inline(always)]
pub(crate) fn bad(name: &'static str, value: u32) -> Failure {
    Failure::Value(VTCM_ERROR_ARGUMENT, name, value as usize)
}

/// Arguments that make no sense together.
#[inline(always)]
pub(crate) fn invalid(sentence: &'static str) -> Failure {
    Failure::Text(VTCM_ERROR_ARGUMENT, sentence)
}

/// Passes on what a kernel or an operator returned.
#[inline(always)]
pub(crate) fn callback(status: vtcm_status) -> Result<()> {
    if status == VTCM_OK { Ok(()) } else { Err(Failure::PassedOn(status)) }
}

pub(crate) fn status(result: Result<()>) -> vtcm_status {
    result.map_or_else(|failure| failure.status(), |()| VTCM_OK)
}

pub(crate) fn changed_at(addr: usize) -> Failure {
    Failure::Value(VTCM_ERROR_HANDLE, "an address whose buffer has changed", addr)
}
