//! Keeps the data cache and DDR in agreement around transfers that bypass the cache.
#![expect(unsafe_code)]

use core::fmt;

use super::Engine;
use super::ring::{Descriptor, Flags, Record};
use crate::arch::{CACHE_ISOLATION as LINE, CacheOp, cache};
use crate::buffer::{Span, View};
use crate::rows::{Rows, Run};

/// How a transfer treats the data cache in front of DDR. VTCM is never cached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Cache {
    /// The engine goes through the cache, and nothing needs maintenance.
    #[default]
    Coherent,
    /// The engine goes past the cache. The library flushes before, and invalidates after.
    ///
    /// Lines that the destination shares with other data are still written through the cache.
    Bypass,
}

/// Memory that [`Dma::flush_once`](super::Dma::flush_once) has written back to DDR, and that cannot
/// change while this borrows it. As the source of a bypassing copy it needs no maintenance, on any
/// thread's engine.
#[derive(Clone, Copy)]
pub struct Flushed<'a> {
    pub(crate) bytes: View<'a>,
    pub(crate) is_in_ddr: bool,
}

impl fmt::Debug for Flushed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Flushed").field(&self.bytes).finish()
    }
}

impl Flags {
    pub(super) const BYPASS: Self = Self::SRC_BYPASS.union(Self::DST_BYPASS);
    /// Without these, a descriptor's flags do not depend on its addresses, and ask for nothing before.
    pub(super) const BY_ADDRESS: Self = Self::LOCATE_SRC.union(Self::DST_BYPASS);
    const SRC_POLICY: Self = Self::SRC_BYPASS.union(Self::CLEAN_SRC).union(Self::LOCATE_SRC);
    const WHOLE_LINES: Self = Self::DST_BYPASS.union(Self::FLUSH_DST).union(Self::INVALIDATE_AFTER);
    const DST_POLICY: Self = Self::WHOLE_LINES
        .union(Self::CLEAN_AFTER)
        .union(Self::CLEAN_IF_CACHED)
        .union(Self::SYNC_AFTER);

    /// What a bypassing copy from DDR to whole lines of DDR takes on `engine`.
    #[inline]
    pub(super) fn bypassing(engine: &Engine, is_maintained: bool) -> Self {
        let maintenance = if !engine.can_bypass() {
            // The CPU sees its own cache, so the bytes only have to reach DDR afterwards.
            Self::CLEAN_AFTER
        } else if is_maintained {
            Self::CLEAN_SRC | Self::FLUSH_DST | Self::INVALIDATE_AFTER
        } else {
            // The caller will invalidate, and cannot know that some lines went through the cache.
            Self::CLEAN_IF_CACHED
        };
        Self::BYPASS | Self::LOCATE_SRC | Self::SYNC_AFTER | maintenance
    }

    /// Keeps the part of a queue's policy that applies to sides of these kinds.
    #[inline(always)]
    pub(super) fn for_scopes(self, dst_in_ddr: bool, src_in_ddr: bool, is_flushed: bool) -> Self {
        let flags = if is_flushed { self - (Self::CLEAN_SRC | Self::LOCATE_SRC) } else { self };
        let flags = if src_in_ddr { flags | Self::SRC_IN_DDR } else { flags - Self::SRC_POLICY };
        if dst_in_ddr { flags | Self::DST_IN_DDR } else { flags - Self::DST_POLICY }
    }

    /// Drops the policy of a side that turns out to be VTCM by its address, as a slice may.
    #[inline(always)]
    pub(super) fn for_addresses(mut self, engine: &Engine, dst: usize, src: usize) -> Self {
        if self.contains(Self::LOCATE_SRC) && engine.is_vtcm(src) {
            self -= Self::SRC_POLICY;
        }
        if self.contains(Self::DST_BYPASS) && engine.is_vtcm(dst) {
            self -= Self::DST_POLICY;
        }
        self
    }

    /// The flags of `run` as one descriptor, or `None` if it should be cut at its cache lines.
    #[inline(always)]
    pub(super) fn for_run(self, run: &Run) -> Option<Self> {
        if !self.contains(Self::DST_BYPASS) || writes_whole_lines(run) {
            return Some(self);
        }
        (run.count > 1).then(|| self.through_cache())
    }

    /// For a destination that shares a line with other data. That line may be dirtied or read at
    /// any time, so it is written through the cache.
    #[inline(always)]
    pub(super) fn through_cache(self) -> Self {
        let clean =
            if self.contains(Self::CLEAN_IF_CACHED) { Self::CLEAN_AFTER } else { Self::empty() };
        (self - Self::WHOLE_LINES) | clean
    }
}

/// Whether `run` writes only whole cache lines.
#[inline(always)]
pub(super) fn writes_whole_lines(&Run { dst, len, count, .. }: &Run) -> bool {
    let edges = if dst.pitch == len || count == 1 { count * len } else { dst.pitch | len };
    (dst.addr | edges).is_multiple_of(LINE)
}

/// Starts the maintenance that `slot` needs before the engine gets it, and clears those flags.
///
/// # Safety
/// The memory that it names is the engine's.
#[inline]
pub(super) unsafe fn prepare(engine: &Engine, slot: &Descriptor) {
    let record = slot.record.get();
    let Record { run: Run { src, dst, len, count }, flags, .. } = record;
    slot.record.set(Record { flags: flags - Flags::BEFORE, ..record });
    // SAFETY: the rows are mapped, and cleaning loses no write.
    unsafe {
        if flags.contains(Flags::CLEAN_SRC) {
            engine.maintain(true, CacheOp::Clean, src, len, count);
        }
        if flags.contains(Flags::FLUSH_DST) {
            // No dirty line is left to be evicted over the new bytes, or for the invalidate after
            // them to write back.
            engine.maintain(true, CacheOp::CleanInvalidate, dst, len, count);
        }
    }
}

/// Starts the maintenance that `slot` needs once the engine has left it, done or not.
///
/// # Safety
/// The memory that it names is still the engine's.
#[inline(never)]
pub(super) unsafe fn finish(engine: &Engine, slot: &Descriptor) {
    let Record { run: Run { dst, len, count, .. }, flags, .. } = slot.record.get();
    let op = if flags.contains(Flags::CLEAN_AFTER) {
        CacheOp::Clean
    } else if !flags.contains(Flags::FLUSH_DST) {
        // A prefetch may have brought old bytes in meanwhile.
        CacheOp::Invalidate
    } else {
        // It was cancelled before it was prepared, so its lines may hold the CPU's writes.
        return;
    };
    // SAFETY: only whole lines of a destination are invalidated, and they were cleaned before.
    unsafe { engine.maintain(true, op, dst, len, count) };
}

#[inline(always)]
pub(super) fn is_in_ddr(engine: &Engine, bytes: &Span) -> bool {
    bytes.raw().is_cached() && !engine.is_vtcm(bytes.raw().start().addr())
}

/// Does `op` on `bytes` for the program, and waits for it. An invalidate leaves out the lines that
/// they share with other data.
///
/// # Safety
/// For [`CacheOp::Invalidate`], the lines hold no write that matters.
pub(super) unsafe fn maintain_span(engine: &Engine, op: CacheOp, bytes: &Span) {
    if !is_in_ddr(engine, bytes) {
        return;
    }
    for mut piece in bytes.raw().pieces() {
        if op == CacheOp::Invalidate {
            piece = piece.start.saturating_add(LINE - 1) & !(LINE - 1)..piece.end & !(LINE - 1);
        }
        if let len @ 1.. = piece.len() {
            // SAFETY: the span's bytes are mapped, and no write that matters is lost.
            unsafe { engine.maintain(false, op, Rows { addr: piece.start, pitch: len }, len, 1) };
        }
    }
    cache::synchronise();
}
