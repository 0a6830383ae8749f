//! Scratch memory for data on its way between two kernels, and how much of it each kernel wants.

use core::mem::MaybeUninit;

use super::VECTOR;

/// Whole, aligned vectors that one transfer may overwrite. Each step takes what it needs, and passes
/// the rest down.
#[derive(Clone, Copy)]
pub(crate) struct Workspace {
    pub(crate) addr: usize,
    pub(crate) len: usize,
}

impl Workspace {
    /// The bytes that every transfer has. They are a third of the stack that a call may take.
    pub(crate) const LEAST: usize = 9 * VECTOR;
    pub(crate) const NONE: Self = Self { addr: 0, len: 0 };

    /// The whole vectors among the `len` bytes at `addr`, which are at least a vector.
    #[inline(always)]
    pub(crate) fn within(addr: usize, len: usize) -> Self {
        let skipped = addr.wrapping_neg() % VECTOR;
        Self { addr: addr + skipped, len: (len - skipped) & !(VECTOR - 1) }
    }

    /// Splits off the first `len` bytes, which are whole vectors, and returns their address.
    #[inline(always)]
    pub(crate) fn take(&mut self, len: usize) -> usize {
        debug_assert!(len <= self.len && len.is_multiple_of(VECTOR), "{len} of {} B", self.len);
        (self.addr, self.len) = (self.addr + len, self.len - len);
        self.addr - len
    }
}

/// The default workspace, on the stack. It has room to align, so that its frame need not be aligned.
#[repr(align(8))]
pub(crate) struct StackWorkspace(MaybeUninit<[u64; (Workspace::LEAST + VECTOR) / 8 - 1]>);

impl StackWorkspace {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    /// This workspace, or `lent` if that is larger. Only an HVX kernel may read bytes of it that were
    /// never written.
    #[inline(always)]
    pub(crate) fn or(&mut self, lent: &mut [u8]) -> Workspace {
        let (addr, len) = match lent.len() > size_of::<Self>() + 8 {
            true => (lent.as_mut_ptr().expose_provenance(), lent.len()),
            false => (self.0.as_mut_ptr().expose_provenance(), size_of::<Self>()),
        };
        #[cfg(target_feature = "hvx-length128b")]
        // SAFETY: it does nothing. The compiler must assume that it wrote the bytes, so the spare
        // lanes of a vector loaded from them are arbitrary, and not undefined.
        unsafe {
            core::arch::asm!("// {}", in(reg) addr, options(nostack, preserves_flags));
        }
        Workspace::within(addr, len)
    }
}

/// The workspace that any conversion needs: a block of 32-bit elements.
pub(crate) const LEAST_TO_CONVERT: usize = 4 * VECTOR;

/// The workspace that any transpose needs.
pub(crate) const LEAST_TO_TRANSPOSE: usize = 2 * VECTOR;

/// The workspace with which any transpose of elements of `size` is quickest: a square that is a
/// vector wide, an eighth of that more, and a vector.
#[inline(always)]
pub(crate) const fn to_transpose(size: usize) -> usize {
    (((VECTOR + VECTOR / 8) * VECTOR) >> size.trailing_zeros()) + VECTOR
}

/// The most bytes that [`look_up`](super::look_up) reorders. It needs a vector more of workspace.
pub(crate) const MOST_LOOKED_UP: usize = Workspace::LEAST - VECTOR;

/// The longest pitch that puts two rows in a vector.
pub(crate) const MAX_PITCH: usize = VECTOR / 2;

/// With fewer rows than this for each vector permutation, working it out costs more than it saves.
pub(crate) const ROWS_PER_PERMUTATION: usize = 48;

/// The workspace that a [`Placer`](super::Placer) needs to spread `count` rows to `pitch`: a vector
/// for each permutation, and one more. It is `usize::MAX` if the rows are too few or too far apart.
#[inline(always)]
pub(crate) fn to_place(pitch: usize, count: usize) -> usize {
    let phases = pitch.wrapping_shr(pitch.trailing_zeros());
    let is_close = (1..=MAX_PITCH).contains(&pitch) && phases < 16;
    if is_close && count >= ROWS_PER_PERMUTATION * phases {
        (phases + 1) * VECTOR
    } else {
        usize::MAX
    }
}
