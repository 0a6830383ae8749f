//! Where the simulator attaches. Without the `sim` feature, none of it is compiled in.

use core::ops::Range;

use crate::layout::{Layout, Scope};

/// Address ranges, in the order of the stream that they hold.
pub(crate) type Ranges<'a> = &'a mut dyn Iterator<Item = Range<usize>>;

/// What the CPU is about to do with a buffer's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// The library reads them.
    Read,
    /// The library overwrites them all.
    Write,
    /// The caller's code gets to read them.
    Lend,
    /// The caller's code gets to read and write them.
    LendMut,
}

/// Watches a pool and its buffers. No method is called under the pool's lock.
pub(crate) trait Hook: Sync {
    /// Whether to refuse this request as if memory had run out.
    fn refuses(&self, scope: Scope, layout: &Layout) -> bool;

    /// A buffer was made of these bytes, and they have not been zeroed yet.
    fn allocated(&self, scope: Scope, layout: &Layout, bytes: Ranges<'_>);

    /// The buffer of these bytes is about to be freed.
    fn freed(&self, bytes: Ranges<'_>);

    /// The buffer of these bytes is to keep only its first `kept`. The hook must call `attempt`
    /// once, which gives the buffer's address afterwards, or `None` if nothing changed.
    fn shrink(&self, bytes: Ranges<'_>, kept: usize, attempt: &mut dyn FnMut() -> Option<usize>);

    /// The CPU is about to access these bytes.
    fn accessed(&self, access: Access, bytes: Ranges<'_>);
}

/// A pool's hook, if it has one. Whoever installs a hook keeps it alive as long as the pool.
#[derive(Clone, Copy)]
pub(crate) struct Probe(#[cfg(feature = "sim")] pub(crate) Option<&'static dyn Hook>);

#[cfg(feature = "sim")]
impl Probe {
    pub(crate) const NONE: Self = Self(None);

    #[inline(always)]
    pub(crate) fn hook(&self) -> Option<&dyn Hook> {
        self.0
    }
}

#[cfg(not(feature = "sim"))]
impl Probe {
    pub(crate) const NONE: Self = Self();

    #[inline(always)]
    pub(crate) fn hook(&self) -> Option<&dyn Hook> {
        None
    }
}
