//! Which addresses are VTCM: those of the pools that are alive.
//!
//! DMA asks, because VTCM is never bypassed or flushed, even when it is given as a plain slice.
//! Only Hexagon keeps the record. Elsewhere no engine can bypass a cache, but the simulator's,
//! and that knows its own VTCM.

#[cfg(target_arch = "hexagon")]
pub use hexagon::is_in_live_pool;
#[cfg(target_arch = "hexagon")]
pub(crate) use hexagon::{Region, is_vtcm};
#[cfg(not(target_arch = "hexagon"))]
pub use others::is_vtcm as is_in_live_pool;
#[cfg(not(target_arch = "hexagon"))]
pub(crate) use others::{Region, is_vtcm};

#[cfg(target_arch = "hexagon")]
mod hexagon {
    use core::ops::Range;
    use core::sync::atomic::AtomicUsize;
    use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

    const MOST_POOLS: usize = 16;

    /// The region of each live pool. A free entry starts at 0, and is empty.
    static LIVE: [Bounds; MOST_POOLS] = [const { Bounds::starting_at(0) }; MOST_POOLS];
    /// Covers every region that there has been, so that most of DDR needs no search.
    static ALL: Bounds = Bounds::starting_at(usize::MAX);
    /// Covers the regions that found no entry. It never shrinks, so an address whose flush it made
    /// needless is never bypassed later.
    static UNRECORDED: Bounds = Bounds::starting_at(usize::MAX);

    /// The optimiser would unroll a loop whose length it could see.
    fn live() -> impl Iterator<Item = &'static Bounds> {
        core::hint::black_box(&LIVE[..]).iter()
    }

    struct Bounds {
        start: AtomicUsize,
        end: AtomicUsize,
    }

    impl Bounds {
        const fn starting_at(start: usize) -> Self {
            Self { start: AtomicUsize::new(start), end: AtomicUsize::new(0) }
        }

        fn widen(&self, region: &Range<usize>) {
            self.start.fetch_min(region.start, Relaxed);
            self.end.fetch_max(region.end, Relaxed);
        }

        #[inline(always)]
        fn contains(&self, addr: usize) -> bool {
            (self.start.load(Relaxed) <= addr) & (addr < self.end.load(Relaxed))
        }

        /// As `contains`, for an entry that another thread may be giving to another pool.
        fn is_live_at(&self, addr: usize) -> bool {
            let start = self.start.load(Acquire);
            (start..self.end.load(Acquire)).contains(&addr) && self.start.load(Relaxed) == start
        }
    }

    /// Counts a pool's addresses as VTCM until it is dropped.
    pub(crate) struct Region(Option<&'static Bounds>);

    impl Region {
        /// For a sub-pool, whose addresses are its parent's.
        pub(crate) const NONE: Self = Self(None);

        #[inline(never)]
        pub(crate) fn new(region: Range<usize>) -> Self {
            ALL.widen(&region);
            let take = |entry: &&Bounds| {
                entry.start.compare_exchange(0, region.start, Acquire, Relaxed).is_ok()
            };
            let entry = live().find(take);
            match entry {
                Some(entry) => entry.end.store(region.end, Release),
                None => UNRECORDED.widen(&region),
            }
            Self(entry)
        }
    }

    impl Drop for Region {
        fn drop(&mut self) {
            if let Some(entry) = self.0 {
                entry.end.store(0, Release);
                entry.start.store(0, Release);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn is_vtcm(addr: usize) -> bool {
        ALL.contains(addr) && may_be_in_live_pool(addr)
    }

    /// As [`is_vtcm`], but never wrong about DDR. It misses the pools that found no entry.
    #[inline(never)]
    pub fn is_in_live_pool(addr: usize) -> bool {
        live().any(|entry| entry.is_live_at(addr))
    }

    #[cold]
    #[inline(never)]
    fn may_be_in_live_pool(addr: usize) -> bool {
        is_in_live_pool(addr) || UNRECORDED.contains(addr)
    }
}

#[cfg(not(target_arch = "hexagon"))]
mod others {
    use core::ops::Range;

    pub(crate) struct Region;

    impl Region {
        pub(crate) const NONE: Self = Self;

        #[inline(always)]
        pub(crate) fn new(_region: Range<usize>) -> Self {
            Self
        }
    }

    /// So that a program that compiles here also does on Hexagon.
    impl Drop for Region {
        fn drop(&mut self) {}
    }

    /// No address is known for VTCM here.
    #[inline(always)]
    pub fn is_vtcm(_addr: usize) -> bool {
        false
    }
}
