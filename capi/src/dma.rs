//! Copies that run in the background.

use core::ffi::c_void;

use vtcm::Lock;
use vtcm::dma::{Cache, Descriptor, Dma, Engine, Queue};

use crate::objects::{Policy, Request, vtcm_dma, vtcm_pool, vtcm_span};
use crate::pointer::{input, output};
use crate::status::{Result, bad, vtcm_status};
use crate::storage::{Sealed, Storage, WORD};
use crate::tensor::vtcm_tensor;

/// For `VTCM_DMA_STORAGE`. These numbers may change between releases.
pub const VTCM_DMA_WORDS: usize = 448;
/// For `VTCM_DMA_STORAGE`.
pub const VTCM_DESCRIPTOR_WORDS: usize = 32;

const _: () = {
    let fixed = size_of::<Sealed<vtcm_dma>>() + align_of::<Descriptor>() + 8 * WORD;
    assert!(fixed <= VTCM_DMA_WORDS * WORD);
    assert!(size_of::<Descriptor>() + size_of::<Request>() <= VTCM_DESCRIPTOR_WORDS * WORD);
};

/// An engine: the CPU, which moves bytes when it is polled. A simulated pool has its own instead.
pub const VTCM_ENGINE_SOFTWARE: u32 = 0;
/// An engine: this thread's user DMA on v68 and later, and else the software one. Nothing else on
/// the thread may use user DMA. This code has run under QEMU against a model of the engine, and
/// never on silicon.
pub const VTCM_ENGINE_HARDWARE: u32 = 1;

/// A flag of a transfer: go past the cache. The library flushes before, and invalidates after.
pub const VTCM_DMA_BYPASS: u32 = 1;
/// A flag of a transfer: give `VTCM_ERROR_RING_FULL` rather than wait for room. Trying again is
/// enough to make progress.
pub const VTCM_DMA_NO_WAIT: u32 = 2;

fn policy(flags: u32) -> Result<Policy> {
    if flags & !(VTCM_DMA_BYPASS | VTCM_DMA_NO_WAIT) != 0 {
        return Err(bad("flags", flags));
    }
    let cache = if flags & VTCM_DMA_BYPASS == 0 { Cache::Coherent } else { Cache::Bypass };
    Ok(Policy { cache, may_wait: flags & VTCM_DMA_NO_WAIT == 0 })
}

/// # Safety
/// As for [`Engine::hardware`], if that is asked for.
unsafe fn engine(_pool: &vtcm_pool, kind: u32) -> Result<Engine> {
    #[cfg(not(target_os = "none"))]
    if let (Some(device), VTCM_ENGINE_SOFTWARE | VTCM_ENGINE_HARDWARE) = (&_pool.device, kind) {
        return Ok(crate::objects::device::with(device, vtcm::sim::Device::engine));
    }
    match kind {
        VTCM_ENGINE_SOFTWARE => Ok(Engine::software()),
        // SAFETY: nothing else on this thread uses user DMA.
        VTCM_ENGINE_HARDWARE => Ok(unsafe { Engine::hardware() }),
        _ => Err(bad("engine", kind)),
    }
}

/// Makes a DMA object for a pool's buffers, with a `VTCM_ENGINE_` and a ring of `descriptors`.
///
/// `storage` holds `VTCM_DMA_STORAGE(descriptors)` bytes at any alignment, is in DDR, and stays in
/// place until `vtcm_dma_destroy`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_init(
    pool: *mut vtcm_pool,
    engine: u32,
    descriptors: usize,
    storage: *mut c_void,
    storage_size: usize,
    dma: *mut *mut vtcm_dma,
) -> vtcm_status {
    // SAFETY: the crate's contract. The pool cannot be destroyed while it counts this object.
    unsafe {
        vtcm_pool::call(pool, |pool| {
            let (handle, mut storage) = (output(dma)?, Storage::new(storage, storage_size)?);
            storage.require(
                VTCM_DESCRIPTOR_WORDS.saturating_mul(descriptors).saturating_add(VTCM_DMA_WORDS),
            )?;
            let place = storage.one()?;
            let requests = storage.many(descriptors, Request::default)?;
            let ring = storage.many(descriptors, || Descriptor::EMPTY)?;
            let dma = Dma::new(self::engine(pool, engine)?, ring)?;
            pool.table.lock.lock(|| pool.engines.set(pool.engines.get() + 1));
            handle.write(Sealed::install(place, vtcm_dma::new(pool, dma, requests)));
            Ok(())
        })
    }
}

/// Waits for every transfer, and destroys the object. If the wait fails, cancel and call it again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_destroy(dma: *mut vtcm_dma) -> vtcm_status {
    let mut owner = None;
    // SAFETY: the crate's contract. Once drained, it is opened and borrows no buffer.
    unsafe {
        let drained =
            vtcm_dma::call(dma, 0, &mut |this, _| this.drain().map(|()| owner = Some(this.pool)));
        if let Some(pool) = owner {
            Sealed::destroy(dma);
            pool.table.lock.lock(|| pool.engines.set(pool.engines.get() - 1));
        }
        drained
    }
}

/// Queues a copy of `size` bytes, with `VTCM_DMA_` flags. It is one request, however many
/// descriptors it takes, and even if `size` is 0. A copy sees what earlier ones on any queue wrote,
/// and requests end in order.
///
/// Until a poll or wait shows it to have ended, leave its bytes alone, and keep plain memory in
/// place. Freeing, shrinking or yielding its buffers gives `VTCM_ERROR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_copy(
    dma: *mut vtcm_dma,
    queue: u32,
    dst: *const vtcm_span,
    src: *const vtcm_span,
    size: usize,
    flags: u32,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        vtcm_dma::call(dma, queue, &mut |this, _| {
            let sides = [(&input(dst)?, size), (&input(src)?, size)];
            this.submit(queue, policy(flags)?, sides, &|to, from| {
                Ok((to.into(), from.into(), size))
            })
        })
    }
}

/// As `vtcm_dma_copy`, from all of one tensor to the leading elements of another of the same type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_copy_tensor(
    dma: *mut vtcm_dma,
    queue: u32,
    dst: *const vtcm_tensor,
    src: *const vtcm_tensor,
    flags: u32,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        vtcm_dma::call(dma, queue, &mut |this, _| {
            let (dst, src) = (input(dst)?, input(src)?);
            this.submit(queue, policy(flags)?, [dst.side()?, src.side()?], &|to, from| {
                let (to, from) = (dst.over_mut(to)?, src.over(from)?);
                let len = from.len() * from.element_type().size();
                Ok((to.into(), from.into(), len))
            })
        })
    }
}

/// Gives the number of a queue's requests that have not ended, without waiting.
///
/// A hardware engine stands still after a TLB miss until its thread polls or waits, so call this now
/// and then in a long kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_poll(
    dma: *mut vtcm_dma,
    queue: u32,
    in_flight: *mut usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        vtcm_dma::call(dma, queue, &mut |_, queue| Ok(_ = output(in_flight)?.write(queue.poll()?)))
    }
}

/// Waits until at most `remaining` of a queue's requests have not ended. With 0, it waits for
/// those of an open group too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_wait(
    dma: *mut vtcm_dma,
    queue: u32,
    remaining: usize,
) -> vtcm_status {
    let wait = &mut |_: &vtcm_dma, queue: Queue<'_, '_>| {
        Ok(if remaining == 0 { queue.wait() } else { queue.wait_until(remaining) }?)
    };
    // SAFETY: the crate's contract.
    unsafe { vtcm_dma::call(dma, queue, wait) }
}

/// Makes a queue's copies from here to `vtcm_dma_end_group` count as one request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_begin_group(dma: *mut vtcm_dma, queue: u32) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { vtcm_dma::call(dma, queue, &mut |_, queue| Ok(queue.begin_group())) }
}

/// Ends a queue's group, if it has one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_end_group(dma: *mut vtcm_dma, queue: u32) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { vtcm_dma::call(dma, queue, &mut |_, queue| Ok(queue.end_group())) }
}

/// Stops the engine, and gives up every queue's requests. Their destinations may be partly written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_cancel(dma: *mut vtcm_dma) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { vtcm_dma::call(dma, 0, &mut |_, queue| Ok(queue.cancel())) }
}

/// Makes a wait give up after `polls` in a row find no progress. The default is 100 million.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_set_timeout(dma: *mut vtcm_dma, polls: u32) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { vtcm_dma::call(dma, 0, &mut |this, _| Ok(this.dma.set_timeout(polls))) }
}
