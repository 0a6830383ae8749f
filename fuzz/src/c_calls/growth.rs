//! Changing buffers, finding them by address, and sub-pools.

use std::mem;
use std::ptr::null_mut;

use vtcm_capi::{
    address::*, buffer::*, copy::*, dma::*, growth::*, objects::*, pool::*, status::*,
};

use super::{Machine, ok};

impl Machine<'_> {
    unsafe fn info(&self, buffer: vtcm_buffer) -> Option<vtcm_info> {
        let mut info = unsafe { mem::zeroed() };
        (unsafe { vtcm_buffer_info(self.pool, buffer, &mut info) } == VTCM_OK).then_some(info)
    }

    pub unsafe fn reshape(
        &mut self,
        buffer: vtcm_buffer,
        other: vtcm_buffer,
        size: usize,
    ) -> vtcm_status {
        let (pool, choice, count, mut back) = (self.pool, self.byte() % 7, size % 4, 0);
        unsafe {
            let segment = self.info(buffer).map_or(0, |info| info.segment_size);
            let status = match choice {
                0 => vtcm_release_front(pool, buffer, count),
                1 => vtcm_split(pool, buffer, count, &mut back),
                2 => vtcm_join(pool, buffer, other),
                3 => vtcm_grow(pool, buffer, size),
                4 => vtcm_shrink(pool, buffer, size),
                5 => vtcm_resize(pool, buffer, size),
                _ => vtcm_move(pool, buffer, (size % 3) as u32),
            };
            if status != VTCM_OK {
                return status;
            }
            let mut bytes = self.live.remove(&buffer).unwrap();
            match choice {
                0 => _ = bytes.drain(..count * segment),
                1 => {
                    self.handles.push(back);
                    self.live.insert(back, bytes.split_off(count * segment));
                }
                2 => bytes.extend(self.live.remove(&other).unwrap()),
                _ => bytes.resize(self.info(buffer).unwrap().capacity, 0),
            }
            self.live.insert(buffer, bytes);
            status
        }
    }

    /// Names `dst` by an address in one of its segments.
    pub unsafe fn addresses(&mut self, dst: vtcm_span, src: vtcm_span, size: usize) -> vtcm_status {
        let (pool, mut data, mut found) = (self.pool, null_mut(), (0, 0));
        unsafe {
            let Some(info) = self.info(dst.buffer) else { return VTCM_ERROR_HANDLE };
            let offset = dst.offset % info.capacity;
            let (index, within) = (offset / info.segment_size, offset % info.segment_size);
            ok(vtcm_segment(pool, dst.buffer, index, &mut data));
            let (data, size) = (data.byte_add(within), size.min(info.segment_size - within));
            ok(vtcm_locate(pool, data, &mut found.0, &mut found.1));
            assert_eq!(found, (dst.buffer, offset));
            if self.byte() < 64 {
                let status = vtcm_free_address(pool, data);
                assert_eq!(
                    status == VTCM_OK,
                    offset == 0 && self.live.remove(&dst.buffer).is_some()
                );
                return status;
            }
            let by_address = vtcm_span { buffer: 0, data, size, offset: 0 };
            let status = vtcm_dma_copy(self.dma, 0, &by_address, &src, size, 0);
            self.copied(status, vtcm_span { offset, ..dst }, src, size)
        }
    }

    pub unsafe fn sub_pool(&mut self, buffer: vtcm_buffer, size: usize) -> vtcm_status {
        let mut storage = vec![0_usize; VTCM_POOL_WORDS + VTCM_BUFFER_WORDS + VTCM_BLOCK_WORDS];
        let (start, len, mut sub, mut own) =
            (storage.as_mut_ptr().cast(), size_of_val(&*storage), null_mut(), 0);
        unsafe {
            let config = vtcm_pool_config { max_buffers: 1, ..mem::zeroed() };
            let status = vtcm_sub_pool_init(self.pool, buffer, start, len, &config, &mut sub);
            if status == VTCM_OK {
                if vtcm_alloc(
                    sub,
                    &vtcm_layout { segments: 1, segment_size: size, ..mem::zeroed() },
                    &mut own,
                ) == VTCM_OK
                {
                    ok(vtcm_fill(sub, own, 0, 0xA5, size));
                }
                assert_eq!(vtcm_free(self.pool, buffer), VTCM_ERROR_BUSY);
                ok(vtcm_pool_destroy(sub));
            }
            self.accept(status, vtcm_span { buffer, ..mem::zeroed() })
        }
    }
}
