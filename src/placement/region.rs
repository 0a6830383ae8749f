//! Validated arguments for `Placement::new`.

use core::ops::Range;

use super::Node;
use super::fit::padding;
use crate::error::{Error, Result};

pub(super) const MAX_REGION: usize = i32::MAX as usize;

/// At least one whole granule, under 2 GiB in all, and at least one node.
///
/// Checking apart from building keeps the placement, which is 2 KiB, out of a `Result` of its own,
/// and so spares a thread's stack one copy of it.
pub(crate) struct CheckedRegion<'a> {
    pub(super) base: usize,
    pub(super) capacity: usize,
    pub(super) granule: usize,
    pub(super) origin: &'a Node<'a>,
    pub(super) spares: &'a [Node<'a>],
}

impl<'a> CheckedRegion<'a> {
    /// Takes the whole granules of `region`. The `nodes` must be as `Node::new` made them.
    pub(crate) fn new(region: Range<usize>, granule: usize, nodes: &'a [Node<'a>]) -> Result<Self> {
        if !granule.is_power_of_two() {
            return Err(Error::NotPowerOfTwo { value: granule });
        }
        let (len, skipped) = (region.len(), padding(region.start, granule - 1));
        let capacity = len.saturating_sub(skipped) & !(granule - 1);
        if capacity == 0 || len > MAX_REGION {
            return Err(Error::BadRegion { len, granule });
        }
        let (origin, spares) = nodes.split_first().ok_or(Error::OutOfSlots { slots: 0 })?;
        Ok(Self { base: region.start + skipped, capacity, granule, origin, spares })
    }
}
