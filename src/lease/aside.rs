//! Setting buffers aside, so that code below can yield without naming them.

use super::{Contents, Holdings, Lease, Provider};
use crate::error::Result;
use crate::pool::Lock;

/// The right to yield VTCM, with every buffer of the callers above already listed.
///
/// A function that may yield takes `&mut dyn Yield`, and lists only its own buffers. `()` never
/// yields.
///
/// ```
/// use vtcm::lease::{Contents, Yield};
/// use vtcm::{Layout, Pool};
///
/// fn layer(pool: &Pool<'_>, yielder: &mut dyn Yield) -> vtcm::Result<bool> {
///     let mut scratch = pool.alloc(Layout::flat(4096)?)?;
///     yielder.yield_if_wanted(&mut scratch)
/// }
///
/// # let device = vtcm::sim::Device::v68();
/// # let lease = device.lease();
/// let mut cache = lease.pool().alloc(Layout::flat(4096)?)?;
/// # device.request_release();
/// assert!(layer(lease.pool(), &mut lease.set_aside(&mut cache, Contents::Saved))?);
/// # Ok::<(), vtcm::Error>(())
/// ```
pub trait Yield {
    /// Whether another client is waiting for the memory.
    fn is_wanted(&self) -> bool;

    /// As [`Lease::yield_if_wanted`], for `holdings` and all that was set aside.
    ///
    /// # Errors
    /// As for `Lease::yield_if_wanted`.
    fn yield_if_wanted(&mut self, holdings: &mut dyn Holdings) -> Result<bool>;

    /// As [`Lease::check`], for `holdings` and all that was set aside.
    ///
    /// # Errors
    /// As for `Lease::check`.
    fn check(&mut self, holdings: &mut dyn Holdings) -> Result<()>;
}

impl Yield for () {
    fn is_wanted(&self) -> bool {
        false
    }

    fn yield_if_wanted(&mut self, _: &mut dyn Holdings) -> Result<bool> {
        Ok(false)
    }

    fn check(&mut self, _: &mut dyn Holdings) -> Result<()> {
        Ok(())
    }
}

impl<P: Provider, L: Lock> Lease<'_, P, L> {
    /// Borrows `holdings` for as long as the result lives, and lists them in each of its yields,
    /// which treat all bytes as `contents` says.
    pub fn set_aside(&self, holdings: impl Holdings, contents: Contents) -> impl Yield {
        Outermost { lease: self, holdings, contents }
    }
}

/// Sets `holdings` aside too, on top of what `outer` has.
pub fn set_aside(outer: &mut dyn Yield, holdings: impl Holdings) -> impl Yield {
    Nested { outer, holdings }
}

struct Outermost<'a, 'memory, P: Provider, L: Lock, H> {
    lease: &'a Lease<'memory, P, L>,
    holdings: H,
    contents: Contents,
}

impl<P: Provider, L: Lock, H: Holdings> Yield for Outermost<'_, '_, P, L, H> {
    fn is_wanted(&self) -> bool {
        self.lease.is_wanted()
    }

    fn yield_if_wanted(&mut self, holdings: &mut dyn Holdings) -> Result<bool> {
        self.lease.yield_if_wanted((&mut self.holdings, holdings), self.contents)
    }

    fn check(&mut self, holdings: &mut dyn Holdings) -> Result<()> {
        self.lease.check((&mut self.holdings, holdings))
    }
}

struct Nested<'a, H> {
    outer: &'a mut dyn Yield,
    holdings: H,
}

impl<H: Holdings> Yield for Nested<'_, H> {
    fn is_wanted(&self) -> bool {
        self.outer.is_wanted()
    }

    fn yield_if_wanted(&mut self, holdings: &mut dyn Holdings) -> Result<bool> {
        self.outer.yield_if_wanted(&mut (&mut self.holdings, holdings))
    }

    fn check(&mut self, holdings: &mut dyn Holdings) -> Result<()> {
        self.outer.check(&mut (&mut self.holdings, holdings))
    }
}
