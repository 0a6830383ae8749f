//! Tensors that move between VTCM and DDR as the steps go by.

mod check;

use core::ops::Range;

use super::Plan;
use crate::error::{PlanError, Result};
use crate::layout::Scope;

/// What a step does with a tensor, or with its tiles. A `tensor` is an index into a
/// [`Schedule`]'s homes, and a `stay` one into its stays.
///
/// A tensor is written once, at its first use. One whose first use reads it starts in its home.
///
/// *State* is the exception: it lasts in its home from one run to the next, and every use of it is
/// an update, which may both read and write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "the type's text names the fields")]
pub enum Use {
    /// The operator reads the stay, which already holds the tensor.
    Read { tensor: usize, stay: usize },
    /// The tensor is copied from its home to the stay, and the operator reads that.
    Fill { tensor: usize, stay: usize },
    /// The operator writes the stay.
    Write { tensor: usize, stay: usize },
    /// The operator writes the stay, which is then copied to the tensor's home.
    Spill { tensor: usize, stay: usize },
    /// The operator reads the tensor's home, through the step's tiles.
    StreamIn { tensor: usize },
    /// The operator writes the tensor's home, through the step's tiles.
    StreamOut { tensor: usize },
    /// The stay holds the step's tiles.
    Tiles { stay: usize },
    /// The operator updates state in the stay. With `fill`, the state is first copied from its home.
    /// With `spill`, it is copied back afterwards.
    Update { tensor: usize, stay: usize, fill: bool, spill: bool },
    /// The operator updates state in its home, through the step's tiles.
    StreamUpdate { tensor: usize },
}

impl Use {
    /// The tensor, unless this is for tiles.
    pub const fn tensor(self) -> Option<usize> {
        match self {
            Self::Read { tensor, .. }
            | Self::Fill { tensor, .. }
            | Self::Write { tensor, .. }
            | Self::Spill { tensor, .. }
            | Self::StreamIn { tensor }
            | Self::StreamOut { tensor }
            | Self::Update { tensor, .. }
            | Self::StreamUpdate { tensor } => Some(tensor),
            Self::Tiles { .. } => None,
        }
    }

    /// The stay, unless the tensor is streamed.
    pub const fn stay(self) -> Option<usize> {
        match self {
            Self::Read { stay, .. }
            | Self::Fill { stay, .. }
            | Self::Write { stay, .. }
            | Self::Spill { stay, .. }
            | Self::Update { stay, .. }
            | Self::Tiles { stay } => Some(stay),
            Self::StreamIn { .. } | Self::StreamOut { .. } | Self::StreamUpdate { .. } => None,
        }
    }

    /// The tensor and the stay, if the one is copied to the other before the operator runs.
    pub const fn filled(self) -> Option<(usize, usize)> {
        match self {
            Self::Fill { tensor, stay } | Self::Update { tensor, stay, fill: true, .. } => {
                Some((tensor, stay))
            }
            _ => None,
        }
    }

    /// The tensor and the stay, if that is copied to the tensor's home after the operator runs.
    pub(crate) const fn spilled(self) -> Option<(usize, usize)> {
        match self {
            Self::Spill { tensor, stay } | Self::Update { tensor, stay, spill: true, .. } => {
                Some((tensor, stay))
            }
            _ => None,
        }
    }

    /// Whether its tensor is state.
    pub const fn is_update(self) -> bool {
        matches!(self, Self::Update { .. } | Self::StreamUpdate { .. })
    }
}

/// A checked schedule, for an [`Executor`](crate::executor::Executor). `vtcm plan --spill --rust` writes the
/// tables.
///
/// It is two plans and the uses that join them. A *stay* is a span of steps during which a tensor
/// is in VTCM at one offset. A *home* is a tensor's place in DDR, and may be empty if no use
/// needs it. A stay that starts before its [`Use::Fill`] lets the fill start early.
///
/// Holding one proves that:
/// 1. The uses are in order of step, and no step names a tensor, a stay or its tiles twice.
/// 2. Each stay is alive at its uses, and each home at the uses that read or write it.
/// 3. A filled stay replaces no other. From its start to its fill, its home is alive and nothing
///    else uses its tensor.
/// 4. No home that is used is in place of another. Where two stays share bytes, the step can only
///    read the old one and write the new one.
/// 5. Whatever is read holds the tensor's latest bytes.
/// 6. The home of state is alive at every step, and holds its latest bytes after the last.
#[derive(Clone, Copy, Debug)]
pub struct Schedule<'a> {
    stays: Plan<'a>,
    homes: Plan<'a>,
    uses: &'a [(usize, Use)],
}

impl<'a> Schedule<'a> {
    /// The words of scratch that checking needs. They are enough for [`Plan::check`] on both plans.
    pub const fn scratch_len(stays: usize, homes: usize) -> usize {
        Plan::scratch_len(stays.saturating_add(homes))
    }

    /// Checks `uses`, each of which comes with its step. `scratch` is free again afterwards.
    ///
    /// # Errors
    /// A [`PlanError`], or [`TableTooSmall`](crate::Error::TableTooSmall).
    pub fn check(
        stays: Plan<'a>,
        homes: Plan<'a>,
        uses: &'a [(usize, Use)],
        scratch: &mut [usize],
    ) -> Result<Self> {
        check::check(stays.tensors(), homes.tensors(), uses, scratch)?;
        Ok(Self { stays, homes, uses })
    }

    /// The plan of VTCM.
    pub const fn stays(&self) -> Plan<'a> {
        self.stays
    }

    /// The plan of DDR.
    pub const fn homes(&self) -> Plan<'a> {
        self.homes
    }

    /// Where the operator of `step` finds `tensor`: among the stays in VTCM, or if the step streams it,
    /// among the homes in DDR.
    ///
    /// # Errors
    /// [`PlanError::NotAnOperand`].
    pub fn locate(&self, tensor: usize, step: usize) -> Result<(Scope, Range<usize>)> {
        let from_step = self.uses.get(self.uses.partition_point(|&(at, _)| at < step)..);
        let mut of_step = from_step.unwrap_or_default().iter().take_while(|&&(at, _)| at == step);
        match of_step.find(|(_, usage)| usage.tensor() == Some(tensor)).map(|(_, it)| it.stay()) {
            Some(Some(stay)) => Ok((Scope::Vtcm, self.stays.bytes(stay, step)?)),
            Some(None) => Ok((Scope::Ddr, self.homes.bytes(tensor, step)?)),
            None => Err(PlanError::NotAnOperand { tensor, step }.into()),
        }
    }

    /// What each step uses, in order of step.
    pub const fn uses(&self) -> &'a [(usize, Use)] {
        self.uses
    }
}
