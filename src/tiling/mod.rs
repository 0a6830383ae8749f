//! The geometry of a tiled layer: its loops, its operands' axes, and what a choice of tiles costs.
//!
//! It has no addresses, so a tool can price a layer with the arithmetic that a
//! [`Pipeline`](crate::pipeline::Pipeline) runs.
//!
//! ```
//! use vtcm::Scope;
//! use vtcm::tensor::ElementType::I8;
//! use vtcm::tiling::{Axis, Role, Tiling};
//!
//! let mut tiling = Tiling::<2>::new(&[100_000])?;
//! tiling.add(I8, &[Axis::along(0, 100_000).with_halo(1, 1)], Role::PaddedInput, Scope::Ddr)?;
//! tiling.add(I8, &[Axis::along(0, 100_000)], Role::Output, Scope::Ddr)?;
//! tiling.set_tiles(&[10_000])?;
//! assert_eq!((tiling.step_count(), tiling.ddr_bytes()), (10, 200_018));
//! # Ok::<(), vtcm::Error>(())
//! ```

mod axis;
mod cost;
mod fit;
mod footprint;
mod loops;
mod order;
mod resident;
mod rows;

use core::fmt;

pub use axis::Axis;
pub(crate) use axis::Clipped;
pub use footprint::Role;
pub(crate) use footprint::{Footprint, Indexed, MAX_AXES, Nest};
use heapless::Vec;
pub(crate) use loops::{Loops, MAX_LOOPS, NO_LOOP, PerLoop, ceil_div};
pub(crate) use rows::TileRows;

use crate::element::ElementType;
use crate::error::{PipelineError, Result};
use crate::layout::Scope;

/// The most tiles of one operand that can be in VTCM at once.
pub(crate) const MAX_DEPTH: usize = 16;

/// Nested loops that are cut into tiles, and up to `N` operands whose axes follow them.
pub struct Tiling<const N: usize = 4> {
    loops: Loops,
    depth: usize,
    footprints: Vec<Footprint, N>,
}

impl<const N: usize> Tiling<N> {
    /// Loops with these `extents`, outermost first. They are one tile until
    /// [`set_tiles`](Self::set_tiles) or [`fit`](Self::fit) cuts them. If one is 0, there is no step.
    ///
    /// # Errors
    /// [`PipelineError::LoopCount`].
    // Inlined so that it is built in place.
    #[inline(always)]
    pub fn new(extents: &[usize]) -> Result<Self> {
        Ok(Self { loops: Loops::new(extents)?, depth: 2, footprints: Vec::new() })
    }

    /// Adds an operand of these `axes`, outermost first, that lies in `scope`. Returns its index.
    ///
    /// One in VTCM is taken to be contiguous and aligned, and is used where it is if its tiles allow.
    ///
    /// # Errors
    /// A [`PipelineError`] that names an axis or a loop, or [`PipelineError::TooManyOperands`].
    pub fn add(
        &mut self,
        element: ElementType,
        axes: &[Axis],
        role: Role,
        scope: Scope,
    ) -> Result<usize> {
        self.add_if(element, axes, role, scope, |_| Ok(()))
    }

    /// As [`add`](Self::add), unless `accept` refuses the checked operand.
    #[inline(always)]
    pub(crate) fn add_if(
        &mut self,
        element: ElementType,
        axes: &[Axis],
        role: Role,
        scope: Scope,
        accept: impl FnOnce(&mut Footprint) -> Result<()>,
    ) -> Result<usize> {
        let index = self.footprints.len();
        let roles = self.footprints.iter().map(|it| it.role).chain([role]);
        if index + roles.filter(|&it| it == Role::Update).count() >= N {
            return Err(PipelineError::TooManyOperands { most: N }.into());
        }
        let pushed = self.footprints.push(Footprint::new(element, role, scope));
        let footprint = self.footprints.last_mut().filter(|_| pushed.is_ok());
        let footprint = footprint.ok_or(PipelineError::TooManyOperands { most: N })?;
        let checked = footprint.set_axes(axes, &self.loops).and_then(|()| accept(footprint));
        checked.inspect_err(|_| self.footprints.truncate(index))?;
        if self.footprints.iter().any(|it| it.role == Role::Overwrite) {
            // An input's slice would cover bytes that an earlier tile's store is writing.
            self.footprints
                .iter_mut()
                .filter(|it| !it.is_output())
                .for_each(|it| (it.may_reside, it.is_resident) = (false, false));
        }
        Ok(index)
    }

    /// Keeps `depth` tiles of each operand in VTCM. The default is 2.
    ///
    /// # Errors
    /// [`PipelineError::Depth`].
    pub fn set_depth(&mut self, depth: usize) -> Result<()> {
        if !(2..=MAX_DEPTH).contains(&depth) {
            return Err(PipelineError::Depth { depth, most: MAX_DEPTH }.into());
        }
        self.depth = depth;
        Ok(())
    }

    /// Cuts each loop into tiles of so many indices.
    ///
    /// # Errors
    /// [`PipelineError::SizeCount`], [`PipelineError::EmptyLoop`] or [`PipelineError::TooManySteps`].
    pub fn set_tiles(&mut self, sizes: &[usize]) -> Result<()> {
        self.loops.set_tiles(sizes)
    }

    /// Chooses tiles that take at most `budget` bytes of VTCM, and cost little in bytes moved, rows,
    /// descriptors and steps. A loop that is cut gets a multiple of its entry in `multiples`.
    ///
    /// The search is bounded, and may miss the very cheapest.
    ///
    /// # Errors
    /// [`PipelineError::DoesNotFit`], with the least that it found; [`PipelineError::SizeCount`] or
    /// [`PipelineError::EmptyLoop`].
    pub fn fit(&mut self, budget: usize, multiples: &[usize]) -> Result<()> {
        let (tiles, _) = fit::fit(self.nest(), budget, multiples)?;
        self.loops.set_tiles(tiles.first(self.loops.len))
    }

    /// The indices in a whole tile of each loop.
    pub fn tiles(&self) -> &[usize] {
        self.loops.tiles.first(self.loops.len)
    }

    /// The steps in a whole run.
    pub fn step_count(&self) -> usize {
        self.loops.steps()
    }

    /// The VTCM that the tiles take. It saturates.
    pub fn vtcm_bytes(&self) -> usize {
        self.nest().vtcm_bytes()
    }

    /// The bytes that a whole run with no pause moves to and from DDR. It saturates.
    pub fn ddr_bytes(&self) -> u64 {
        self.nest().ddr_bytes()
    }

    /// Shortens the loops to `extents`. The operands were checked against `described`. Returns
    /// whether each has the slots that it had.
    #[inline(always)]
    pub(crate) fn shorten(&mut self, described: &Loops, extents: &[usize]) -> Result<bool> {
        self.loops.shorten(described, extents, self.depth)
    }

    #[inline(always)]
    pub(crate) fn footprint_mut(&mut self, operand: usize) -> Option<&mut Footprint> {
        self.footprints.get_mut(operand)
    }

    #[inline(always)]
    pub(crate) fn nest(&self) -> Nest<'_> {
        Nest { loops: &self.loops, footprints: &self.footprints, depth: self.depth }
    }
}

impl<const N: usize> fmt::Debug for Tiling<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operands = self.footprints.len();
        f.debug_struct("Tiling").field("operands", &operands).field("tiles", &self.tiles()).finish()
    }
}
