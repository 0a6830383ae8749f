//! The short path of converting or filling one row of adjacent elements, which makes no tensor.

use vtcm::internal;
use vtcm::tensor::ElementType;

use crate::objects::{Side, Table, transfer_short};
use crate::tensor::{element_type, vtcm_tensor};

/// With more elements than this, the set-up is little of the cost, and the source is worth prefetching.
const MOST_ELEMENTS: usize = 2048;

impl vtcm_tensor {
    /// Its type and its bytes, if it is one short row of adjacent elements.
    #[inline(always)]
    fn as_vector(&self) -> Option<(ElementType, usize)> {
        let is_vector = (self.rows == 1) & (self.stride <= 1) & (self.columns <= MOST_ELEMENTS);
        let element = element_type(self.element).ok().filter(|_| is_vector)?;
        Some((element, self.columns * element.size()))
    }

    /// As `vtcm_convert`, between two `sides` that have been found. If it gives `None`, nothing has changed.
    ///
    /// # Safety
    /// The crate's contract, and the sides stay in place.
    #[inline(always)]
    pub(crate) unsafe fn convert_vector(
        &self,
        src: &vtcm_tensor,
        [(to, dst_room), (from, src_room)]: [(usize, usize); 2],
    ) -> Option<()> {
        let ((a, written), (b, read)) = (self.as_vector()?, src.as_vector()?);
        let are_apart = (from.wrapping_sub(to) >= written) & (to.wrapping_sub(from) >= read);
        let is_good =
            (src.columns == self.columns) & (written <= dst_room) & (read <= src_room) & are_apart;
        // SAFETY: the elements are there, and are apart. A buffer that a simulator watches has no flat bytes.
        (is_good && unsafe { internal::convert((to, a), (from, b), src.columns) }).then_some(())
    }

    /// As `vtcm_fill_tensor`. If it gives `None`, nothing has changed.
    ///
    /// # Safety
    /// The crate's contract.
    #[inline(always)]
    pub(crate) unsafe fn fill_vector(&self, table: &Table, value: f64) -> Option<()> {
        let (element, len) = self.as_vector()?;
        transfer_short::<true, _>(
            table,
            [self.span.rest()?, Side::NONE],
            #[inline(always)]
            |[dst, _]| {
                // SAFETY: the elements are there. A buffer that a simulator watches has no flat bytes.
                let fill = || unsafe { internal::fill(dst.addr, len, element, value) };
                dst.holds(len).then(fill)
            },
        )
    }
}
