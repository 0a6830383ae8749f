//! Calls the C interface with good and bad arguments, against a byte vector for each buffer.

mod growth;
mod runs;
mod tensors;

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{self, null_mut};

use vtcm_capi::{
    buffer::*, copy::*, dma::*, hooks::*, lease::*, objects::*, pool::*, provider::*, status::*,
};

const REGION: usize = 16 << 10;
const PLAIN: usize = 4096;
const HEAP_ALIGN: usize = 4096;

#[repr(align(4096))]
struct Region([u8; REGION]);

unsafe extern "C" fn heap_alloc(_: *mut c_void, size: usize, align: usize) -> *mut c_void {
    if size > REGION || align > HEAP_ALIGN {
        return null_mut();
    }
    unsafe { alloc::alloc(Layout::from_size_align(size, HEAP_ALIGN).unwrap()).cast() }
}

unsafe extern "C" fn heap_free(_: *mut c_void, block: *mut c_void, size: usize) {
    unsafe { alloc::dealloc(block.cast(), Layout::from_size_align(size, HEAP_ALIGN).unwrap()) }
}

unsafe extern "C" fn acquire(region: *mut c_void, base: *mut *mut c_void, size: *mut usize) -> i32 {
    unsafe { (*base, *size) = (region, REGION) };
    0
}

unsafe extern "C" fn release(region: *mut c_void) {
    unsafe { region.cast::<u8>().write_bytes(0xDB, REGION) }
}

unsafe extern "C" fn toggle_lock(is_locked: *mut c_void) {
    unsafe { *is_locked.cast::<bool>() ^= true }
}

struct Machine<'a> {
    input: &'a [u8],
    pool: *mut vtcm_pool,
    dma: *mut vtcm_dma,
    /// Every handle that was ever given out, by this pool or the one before it.
    handles: &'a mut Vec<vtcm_buffer>,
    live: BTreeMap<vtcm_buffer, Vec<u8>>,
    /// Never written.
    plain: Vec<u8>,
}

/// Runs the input's halves on two pools in the same storage. Returns the calls that succeeded.
pub fn c_interface(input: &[u8]) -> usize {
    let words = |count: usize| vec![0_usize; count];
    let mut storage = words(VTCM_POOL_WORDS + 8 * VTCM_BUFFER_WORDS + 12 * VTCM_BLOCK_WORDS);
    let mut ring = words(VTCM_DMA_WORDS + 3 * VTCM_DESCRIPTOR_WORDS);
    let (mut region, mut wanted) = (Box::new(Region([0; REGION])), vtcm_release_flag { opaque: 0 });
    let mut is_locked = false;
    let mut config = vtcm_pool_config {
        provider: vtcm_provider {
            acquire: Some(acquire),
            release: Some(release),
            wanted: &mut wanted,
            context: region.0.as_mut_ptr().cast(),
        },
        max_buffers: 8,
        max_blocks: 12,
        heap: vtcm_heap { alloc: Some(heap_alloc), free: Some(heap_free), context: null_mut() },
        ..unsafe { std::mem::zeroed() }
    };
    let (mut handles, mut succeeded) = (vec![0, 1, u64::MAX], 0);
    for input in <[_; 2]>::from(input.split_at(input.len() / 2)) {
        let (mut pool, mut dma) = (null_mut(), null_mut());
        unsafe {
            ok(vtcm_pool_init(
                storage.as_mut_ptr().cast(),
                size_of_val(&*storage),
                &config,
                &mut pool,
            ));
            ok(vtcm_dma_init(pool, 0, 3, ring.as_mut_ptr().cast(), size_of_val(&*ring), &mut dma));
            let plain = (0..PLAIN).map(|i| (i * 7 + i / 256) as u8).collect();
            let mut machine =
                Machine { input, pool, dma, handles: &mut handles, live: BTreeMap::new(), plain };
            while !machine.input.is_empty() {
                succeeded += usize::from(machine.step() == VTCM_OK);
            }
            machine.verify();
            ok(vtcm_dma_destroy(dma));
            ok(vtcm_pool_destroy(pool));
            assert_eq!(vtcm_free(pool, handles[handles.len() - 1]), VTCM_ERROR_HANDLE);
        }
        // A pool with a lock has its own code.
        let (hook, context) = (Some(toggle_lock as _), (&raw mut is_locked).cast());
        config.lock = vtcm_lock { lock: hook, unlock: hook, context };
    }
    assert!(!is_locked);
    succeeded
}

#[track_caller]
fn ok(status: vtcm_status) {
    assert_eq!(status, VTCM_OK);
}

impl Machine<'_> {
    fn byte(&mut self) -> u8 {
        self.input.split_off_first().copied().unwrap_or(0)
    }

    /// Mostly small, and now and then near a limit of the type.
    fn size(&mut self) -> usize {
        match usize::from(self.byte()) {
            small @ 0..200 => small % 20,
            200..250 => usize::from(self.byte()) * 16,
            _ => (usize::MAX >> (self.byte() % 64))
                .wrapping_add_signed((self.byte() as i8 / 16).into()),
        }
    }

    /// Mostly one of the latest, which may have been freed.
    fn handle(&mut self) -> vtcm_buffer {
        let choice = usize::from(self.byte());
        match self.live.keys().nth(choice % self.live.len().max(1)) {
            Some(&live) if choice < 224 => live,
            _ => self.handles[self.handles.len() - 1 - choice % 32 % self.handles.len()],
        }
    }

    fn destination(&mut self) -> vtcm_span {
        vtcm_span { buffer: self.handle(), data: null_mut(), size: 0, offset: self.size() }
    }

    fn source(&mut self) -> vtcm_span {
        let (span, data) = (self.destination(), self.plain.as_mut_ptr().cast());
        if self.byte().is_multiple_of(2) {
            span
        } else {
            vtcm_span { buffer: 0, data, size: PLAIN, ..span }
        }
    }

    /// The model's bytes, if they exist.
    fn bytes(&mut self, span: vtcm_span, size: usize) -> Option<&mut [u8]> {
        let all =
            if span.data.is_null() { self.live.get_mut(&span.buffer)? } else { &mut self.plain };
        all.get_mut(span.offset..)?.get_mut(..size)
    }

    /// Checks that a copy succeeded exactly when it should have, and does it in the model.
    fn copied(
        &mut self,
        status: vtcm_status,
        dst: vtcm_span,
        src: vtcm_span,
        size: usize,
    ) -> vtcm_status {
        let overlap = dst.buffer == src.buffer && dst.offset.abs_diff(src.offset) < size;
        let payload = self.bytes(src, size).filter(|_| !overlap).map(|bytes| bytes.to_vec());
        let done = payload.zip(self.bytes(dst, size)).map(|(from, to)| to.copy_from_slice(&from));
        assert_eq!(status == VTCM_OK, done.is_some());
        status
    }

    unsafe fn read(&self, buffer: vtcm_buffer) -> Vec<u8> {
        let mut bytes = vec![0; self.live[&buffer].len()];
        ok(unsafe { vtcm_read(self.pool, buffer, 0, bytes.as_mut_ptr().cast(), bytes.len()) });
        bytes
    }

    unsafe fn verify(&self) {
        unsafe {
            ok(vtcm_dma_wait(self.dma, 0, 0));
            ok(vtcm_pool_check(self.pool));
            self.live.iter().for_each(|(&buffer, bytes)| assert!(self.read(buffer) == *bytes));
        }
    }

    /// Takes the library's word for what it wrote, which other tests check, but not for where.
    unsafe fn accept(&mut self, status: vtcm_status, dst: vtcm_span) -> vtcm_status {
        unsafe {
            ok(vtcm_dma_wait(self.dma, 0, 0));
            if status == VTCM_OK {
                let bytes = self.read(dst.buffer);
                self.live.get_mut(&dst.buffer).unwrap()[dst.offset..]
                    .copy_from_slice(&bytes[dst.offset..]);
            }
            self.verify();
        }
        status
    }

    unsafe fn alloc(&mut self) -> vtcm_status {
        let [segments, segment_size] = [self.size(), self.size().saturating_mul(9)];
        let align = 1 << (self.byte() % 10) >> 1;
        let boundary = if self.byte() < 32 { self.size() } else { 0 };
        let scope = (self.byte() % 5 / 4).into();
        let layout =
            vtcm_layout { segments, segment_size, align, boundary, scope, flags: VTCM_ZEROED };
        let mut buffer = 0;
        let status = unsafe { vtcm_alloc(self.pool, &layout, &mut buffer) };
        if status == VTCM_OK {
            assert!(!self.handles.contains(&buffer));
            self.handles.push(buffer);
            self.live.insert(buffer, vec![0; segments * segment_size]);
        }
        status
    }

    unsafe fn yield_and_regain(&mut self) -> vtcm_status {
        let contents = u32::from(self.byte() % 2);
        unsafe {
            let status = vtcm_lease_release(self.pool, self.dma, contents);
            ok(vtcm_lease_regain(self.pool));
            for (&buffer, bytes) in self.live.iter().filter(|_| contents == VTCM_CONTENTS_LOST) {
                ok(vtcm_write(self.pool, buffer, 0, bytes.as_ptr().cast(), bytes.len()));
            }
            status
        }
    }

    unsafe fn step(&mut self) -> vtcm_status {
        let (pool, dma, operation) = (self.pool, self.dma, self.byte() % 24);
        let (dst, src, size) = (self.destination(), self.source(), self.size());
        unsafe {
            // The rest touch bytes, which they may not while a transfer has them.
            if operation > 8 {
                ok(vtcm_dma_wait(dma, 0, 0));
            }
            match operation {
                0..=2 => self.alloc(),
                3 | 4 => {
                    let status = vtcm_free(pool, dst.buffer);
                    if status != VTCM_ERROR_BUSY {
                        let expected =
                            self.live.remove(&dst.buffer).map_or(VTCM_ERROR_HANDLE, |_| VTCM_OK);
                        assert_eq!(status, expected);
                    }
                    status
                }
                5 => self.reshape(dst.buffer, src.buffer, size),
                6 | 7 => {
                    let flags = u32::from(operation % 2) * VTCM_DMA_BYPASS;
                    self.copied(vtcm_dma_copy(dma, 0, &dst, &src, size, flags), dst, src, size)
                }
                8 => self.yield_and_regain(),
                9 if src.data.is_null() => {
                    let status =
                        vtcm_copy(pool, dst.buffer, dst.offset, src.buffer, src.offset, size);
                    self.copied(status, dst, src, size)
                }
                9 | 10 => {
                    let (data, size) = (self.plain.as_mut_ptr().cast(), size.min(PLAIN));
                    let src = vtcm_span { buffer: 0, data, size, offset: 0 };
                    self.copied(
                        vtcm_write(pool, dst.buffer, dst.offset, data, size),
                        dst,
                        src,
                        size,
                    )
                }
                11 => {
                    let status = vtcm_fill(pool, dst.buffer, dst.offset, operation, size);
                    assert_eq!(
                        status == VTCM_OK,
                        self.bytes(dst, size).map(|to| to.fill(operation)).is_some()
                    );
                    status
                }
                12 => {
                    let mut table = vec![ptr::null_mut(); size.min(32)];
                    vtcm_pointer_table(pool, dst.buffer, table.as_mut_ptr(), table.len())
                }
                13..=15 => self.tensors(dst, src),
                16 => self.blocks(dst, src, size),
                17 => self.reshape(dst.buffer, src.buffer, size),
                18 => self.addresses(dst, src, size),
                19 => self.sub_pool(dst.buffer, size),
                20 | 21 => self.pipeline(dst, src),
                _ => self.plan(dst, src.buffer),
            }
        }
    }
}
