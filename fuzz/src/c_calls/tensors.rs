//! The typed transfers.

use std::mem;

use vtcm_capi::{crouton::*, dma::*, matrix::*, objects::*, repeat::*, status::*, tensor::*};

use super::Machine;

impl Machine<'_> {
    fn tensor(&mut self, span: vtcm_span) -> vtcm_tensor {
        let [rows, columns, stride, pitch] = [(); 4].map(|()| self.size());
        let [stride, pitch] = if self.byte() < 128 { [0, 0] } else { [stride, pitch] };
        vtcm_tensor { span, element: (self.byte() % 12).into(), rows, columns, stride, pitch }
    }

    pub unsafe fn tensors(&mut self, dst: vtcm_span, src: vtcm_span) -> vtcm_status {
        let (to, from, pool, dma) = (self.tensor(dst), self.tensor(src), self.pool, self.dma);
        let same_type = vtcm_tensor { element: from.element, ..to };
        let same_width = vtcm_tensor { columns: from.columns, ..to };
        let indices = [(); 3].map(|()| self.size() as u32);
        let (count, flags) = (usize::from(self.byte() % 4), u32::from(self.byte() % 2));
        unsafe {
            let status = match self.byte() % 7 {
                0 => vtcm_convert(pool, &to, &from),
                1 => vtcm_dma_copy_tensor(dma, 0, &same_type, &from, flags),
                2 => vtcm_fill_tensor(pool, &to, self.size() as f64),
                3 => vtcm_gather(pool, &same_width, &from, indices.as_ptr(), count),
                4 => vtcm_scatter(pool, &same_width, &from, indices.as_ptr(), count),
                5 => {
                    let (dims, mut order) = ([1, from.rows, 1, from.columns], [0, 1, 2, 3]);
                    order.swap(count, usize::from(self.byte() % 4));
                    vtcm_permute(pool, &to, &from, dims.as_ptr(), order.as_ptr())
                }
                _ => {
                    let mut transfer = mem::zeroed();
                    let described =
                        vtcm_transfer_init(dma, 0, &same_type, &from, flags, &mut transfer);
                    let status = vtcm_dma_repeat(dma, &transfer, self.size(), self.size());
                    assert_eq!(status == VTCM_ERROR_HANDLE, described != VTCM_OK);
                    status
                }
            };
            self.accept(status, dst)
        }
    }

    /// Croutons and matrix tiles.
    pub unsafe fn blocks(&mut self, dst: vtcm_span, src: vtcm_span, size: usize) -> vtcm_status {
        let [nhwc, origin] = [(); 2].map(|()| [(); 4].map(|()| self.size()));
        let form =
            vtcm_croutons { element: (self.byte() % 5).into(), nhwc, zero_point: size as i32 };
        let dims: [usize; 4] = std::array::from_fn(|i| nhwc[i].wrapping_add(origin[i]));
        let (pool, kind, dims, origin) =
            (self.pool, (self.byte() % 4).into(), dims.as_ptr(), origin.as_ptr());
        unsafe {
            let status = match self.byte() % 6 {
                0 => vtcm_pack(pool, &form, &dst, &src),
                1 => vtcm_unpack(pool, &form, &dst, &src),
                2 => vtcm_pack_window(pool, &form, &dst, &src, dims, origin),
                3 => vtcm_unpack_window(pool, &form, &dst, &src, dims, origin),
                4 => vtcm_pack_matrix(pool, kind, &dst, &self.tensor(src)),
                _ => vtcm_unpack_matrix(pool, kind, &self.tensor(dst), &src),
            };
            self.accept(status, dst)
        }
    }
}
