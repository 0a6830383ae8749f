//! Equally spaced rows of bytes: what every kernel and every DMA descriptor works on.

/// The start of equally spaced rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rows {
    pub(crate) addr: usize,
    /// The bytes from one row's start to the next one's.
    pub(crate) pitch: usize,
}

impl Rows {
    /// The same rows, `bytes` further on.
    #[inline(always)]
    pub(crate) const fn after(self, bytes: usize) -> Self {
        Self { addr: self.addr + bytes, ..self }
    }
}

/// `count` rows of `len` bytes, each contiguous on both sides. Neither number is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) src: Rows,
    pub(crate) dst: Rows,
    pub(crate) len: usize,
    pub(crate) count: usize,
}

impl Run {
    /// One row of `len` bytes.
    #[inline(always)]
    pub(crate) const fn flat(dst: usize, src: usize, len: usize) -> Self {
        let (dst, src) = (Rows { addr: dst, pitch: len }, Rows { addr: src, pitch: len });
        Self { src, dst, len, count: 1 }
    }

    /// The bytes from the start of `side`, which is one of its own, to the end of its last row.
    #[inline(always)]
    pub(crate) fn reach(&self, side: Rows) -> usize {
        (self.count - 1) * side.pitch + self.len
    }

    /// Whether a copy kernel may be given this: it is not empty, no address wraps, and no two
    /// destination rows overlap. For debug assertions.
    pub(crate) fn is_copyable(&self) -> bool {
        let fits = |rows: Rows| {
            let last = (self.count - 1).checked_mul(rows.pitch)?;
            rows.addr.checked_add(last)?.checked_add(self.len)
        };
        self.len != 0
            && self.count != 0
            && (self.count == 1 || self.dst.pitch >= self.len)
            && fits(self.src).and(fits(self.dst)).is_some()
    }
}
