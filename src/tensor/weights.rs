//! Weights in memory that is mapped once.

use crate::buffer::{Span, View};
use crate::error::{Error, Result};

/// A blob of weights that is already mapped: flash or shared memory as a `&[u8]`, or a
/// memory-mapped file such as `memmap2::Mmap`. Each load is one copy, with no system call.
///
/// ```
/// use vtcm::Layout;
/// use vtcm::tensor::Weights;
///
/// # let device = vtcm::sim::Device::v68();
/// # let pool = device.pool();
/// static FLASH: [u8; 8192] = [3; 8192];
///
/// let weights = Weights::new(&FLASH)?;
/// let mut layer = pool.alloc(Layout::segmented(2, 2048)?)?;
/// weights.load(&mut layer, 4096, 3000)?;
/// assert!(weights.load(&mut layer, 8000, 3000).is_err());
/// # Ok::<(), vtcm::Error>(())
/// ```
#[derive(Clone)]
pub struct Weights<M> {
    mapping: M,
}

impl<M: AsRef<[u8]>> Weights<M> {
    /// Keeps `mapping` for as long as the weights are needed.
    ///
    /// # Errors
    /// [`Error::EmptyWeights`], which is what an empty file gives.
    pub fn new(mapping: M) -> Result<Self> {
        if mapping.as_ref().is_empty() { Err(Error::EmptyWeights) } else { Ok(Self { mapping }) }
    }

    /// The `len` bytes at `offset`, as the source of a conversion, a gather, a pack or DMA.
    ///
    /// # Errors
    /// [`Error::PastWeights`].
    #[inline]
    pub fn view(&self, offset: usize, len: usize) -> Result<View<'_>> {
        self.bytes(offset, len).map(View::from)
    }

    /// Copies the `len` bytes at `offset` to the leading bytes of `dst`.
    ///
    /// # Errors
    /// [`Error::PastWeights`]; those of [`Span::copy_from_slice`].
    #[inline]
    pub fn load(&self, dst: &mut Span, offset: usize, len: usize) -> Result<()> {
        dst.copy_from_slice(self.bytes(offset, len)?)
    }

    #[inline]
    fn bytes(&self, offset: usize, len: usize) -> Result<&[u8]> {
        let all = self.mapping.as_ref();
        let bytes = all.get(offset..).and_then(|rest| rest.get(..len));
        bytes.ok_or(Error::PastWeights { offset, len, available: all.len() })
    }
}

impl<M: AsRef<[u8]>> core::fmt::Debug for Weights<M> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Weights").field("len", &self.mapping.as_ref().len()).finish()
    }
}
