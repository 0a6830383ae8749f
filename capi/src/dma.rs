//! Copies that run in the background.

use core::ffi::c_void;

use vtcm::dma::{Cache, Descriptor, Dma, Engine, Queue, Source, Target, Ticket};
use vtcm::internal;

use crate::objects::{
    Flat, Held, Object, Policy, Request, Thread, quick_call, vtcm_dma, vtcm_pool, vtcm_span,
};
use crate::pointer::{borrow, output};
use crate::status::{Result, VTCM_OK, bad, vtcm_status};
use crate::storage::{Sealed, Storage, WORD};
use crate::tensor::{extent, vtcm_tensor};

/// For `VTCM_DMA_STORAGE`. These numbers may change between releases.
pub const VTCM_DMA_WORDS: usize = 448;
/// For `VTCM_DMA_STORAGE`.
pub const VTCM_DESCRIPTOR_WORDS: usize = 36;

const _: () = {
    let fixed =
        size_of::<Sealed<vtcm_dma>>() + size_of::<Dma>() + align_of::<Descriptor>() + 8 * WORD;
    assert!(fixed <= VTCM_DMA_WORDS * WORD);
    assert!(size_of::<Descriptor>() + size_of::<Request>() <= VTCM_DESCRIPTOR_WORDS * WORD);
};

/// An engine: the CPU, which moves bytes when it is polled. A simulated pool has its own instead.
pub const VTCM_ENGINE_SOFTWARE: u32 = 0;
/// An engine: this thread's user DMA on v68 and later, and else the software one. Nothing else on
/// the thread may use user DMA. A second such object on a thread is refused, and so is a call from
/// another thread. This code has run under QEMU against a model of the engine, and never on silicon.
pub const VTCM_ENGINE_HARDWARE: u32 = 1;

/// A flag of a transfer: go past the cache. The library flushes before, and invalidates after.
pub const VTCM_DMA_BYPASS: u32 = 1;
/// A flag of a transfer: give `VTCM_ERROR_RING_FULL` rather than wait for room. Trying again is
/// enough to make progress.
pub const VTCM_DMA_NO_WAIT: u32 = 2;
/// A flag of a transfer or of an input: `vtcm_dma_flush` has had the source, and nothing has
/// written it since. A bypassing copy then does not flush it again.
pub const VTCM_DMA_FLUSHED: u32 = 4;

#[inline(always)]
pub(crate) fn cache_policy(flags: u32) -> Cache {
    if flags & VTCM_DMA_BYPASS == 0 { Cache::Coherent } else { Cache::Bypass }
}

#[inline(always)]
pub(crate) fn policy(queue: u32, flags: u32) -> Result<Policy> {
    if flags & !(VTCM_DMA_BYPASS | VTCM_DMA_NO_WAIT | VTCM_DMA_FLUSHED) != 0 {
        return Err(bad("flags", flags));
    }
    let (is_flushed, may_wait) = (flags & VTCM_DMA_FLUSHED != 0, flags & VTCM_DMA_NO_WAIT == 0);
    Ok(Policy { queue, cache: cache_policy(flags), is_flushed, may_wait })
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
/// `storage` holds `VTCM_DMA_STORAGE(descriptors)` bytes at any alignment, is outside VTCM, and stays in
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
        Object::call(pool, |pool| {
            let (handle, mut storage) = (output(dma)?, Storage::new(storage, storage_size)?);
            storage.require(
                VTCM_DESCRIPTOR_WORDS.saturating_mul(descriptors).saturating_add(VTCM_DMA_WORDS),
            )?;
            pool.check_storage(&storage)?;
            let (place, driver) = (storage.one()?, storage.one()?);
            let requests = storage.many(descriptors, |_| Request::default())?;
            let ring = storage.many(descriptors, |_| Descriptor::EMPTY)?;
            // Before the engine is made, which stops whatever this thread's is doing.
            let thread = match engine {
                VTCM_ENGINE_HARDWARE => Thread::take_engine(storage.bounds().start)?,
                _ => Thread::default(),
            };
            let driver = driver.write(Dma::new(self::engine(pool, engine)?, ring)?);
            pool.count_engines(1);
            handle.write(Sealed::install(place, vtcm_dma::new(pool, driver, requests, thread)));
            Ok(())
        })
    }
}

/// Waits for every transfer, and destroys the object. If the wait fails, cancel and call it again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_destroy(dma: *mut vtcm_dma) -> vtcm_status {
    // SAFETY: the crate's contract. Once drained, it is opened and borrows no buffer.
    unsafe {
        let mut owner = None;
        let drained = Object::call(dma, |this| {
            this.check_not_lent()?;
            this.drain().map(|()| owner = Some(this.pool))
        });
        let Some(pool) = owner else { return drained };
        Sealed::destroy(dma);
        pool.count_engines(-1);
        VTCM_OK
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
    #[inline(always)]
    unsafe fn short<const SHARED: bool>(
        dma: &vtcm_dma,
        policy: Result<Policy>,
        [dst, src]: [*const vtcm_span; 2],
        size: usize,
    ) -> Option<()> {
        // SAFETY: the crate's contract. The bytes are there, and the request keeps them in place.
        unsafe {
            let (policy, sides) =
                (policy.ok()?, [borrow(dst).ok()?.rest()?, borrow(src).ok()?.rest()?]);
            dma.submit_short::<SHARED>(
                policy,
                sides,
                #[inline(always)]
                |queue, sides @ [dst, src]| {
                    Flat::hold_apart(sides, [size; 2]).then_some(())?;
                    let from = dma.source(src.view(size).into(), policy.is_flushed);
                    internal::copy_short(queue, dst.view(size).into(), from.into(), size)
                },
            )
        }
    }
    // SAFETY: the crate's contract.
    unsafe {
        quick_call!(short(dma, policy(queue, flags), [dst, src], size) else move |dma| {
            let policy = policy(queue, flags)?;
            let sides = [borrow(dst)?.side(size)?, borrow(src)?.side(size)?];
            dma.submit(policy, &sides, &|queue, to, from| copy(queue, to.into(), from, size, policy))
        })
    }
}

#[inline(never)]
fn copy<'a>(
    queue: Queue<'_, 'a>,
    to: Target<'_, 'a>,
    from: Source<'_, 'a>,
    len: usize,
    policy: Policy,
) -> Result<Ticket> {
    Ok(if policy.may_wait { queue.copy(to, from, len) } else { queue.try_copy(to, from, len) }?)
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
    #[inline(always)]
    unsafe fn short<const SHARED: bool>(
        dma: &vtcm_dma,
        policy: Result<Policy>,
        [dst, src]: [*const vtcm_tensor; 2],
    ) -> Option<()> {
        // SAFETY: the crate's contract. The bytes are there, and the request keeps them in place.
        unsafe {
            let (policy, dst, src) = (policy.ok()?, borrow(dst).ok()?, borrow(src).ok()?);
            let sides = [dst.span.rest()?, src.span.rest()?];
            dma.submit_short::<SHARED>(
                policy,
                sides,
                #[inline(always)]
                |queue, sides @ [to, from]| {
                    let ((dst_type, dst_shape), (src_type, src_shape)) =
                        (dst.form().ok()?, src.form().ok()?);
                    let source = dma.source(from.view(from.room).into(), policy.is_flushed);
                    let source = Source::from(source).shaped(src_type, src_shape).ok()?;
                    let target = Target::from(to.view(to.room)).shaped(dst_type, dst_shape).ok()?;
                    let extents = [extent(dst_type, dst_shape), extent(src_type, src_shape)];
                    Flat::hold_apart(sides, extents).then_some(())?;
                    internal::copy_short(
                        queue,
                        target,
                        source,
                        src.rows * src.columns * src_type.size(),
                    )
                },
            )
        }
    }
    // SAFETY: the crate's contract.
    unsafe {
        quick_call!(short(dma, policy(queue, flags), [dst, src]) else move |dma| {
            let (policy, dst, src) = (policy(queue, flags)?, borrow(dst)?, borrow(src)?);
            dma.submit(policy, &[dst.side()?, src.side()?], &|queue, to, from| {
                let (element, shape) = src.form()?;
                let (to, from) = (dst.over_mut(to)?, from.shaped(element, shape)?);
                copy(queue, to.into(), from, src.rows * src.columns * element.size(), policy)
            })
        })
    }
}

/// Writes the first `size` bytes of `span` back from the cache, once, for `VTCM_DMA_FLUSHED`. That
/// then holds on every thread's DMA object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_flush(
    dma: *mut vtcm_dma,
    span: *const vtcm_span,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract. The view is used only while its bytes are held.
    unsafe {
        Object::call(dma, |dma| {
            let (_held, bytes) = Held::new(&dma.pool.table, borrow(span)?.side(size)?)?;
            Ok(dma.driver()?.flush(&bytes))
        })
    }
}

/// Gives the number of a queue's requests that have not ended, without waiting.
///
/// A hardware engine stands still after a TLB miss until its thread polls or waits, so call this
/// now and then in a long kernel. While a pipeline or a plan has the engine, it gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_poll(
    dma: *mut vtcm_dma,
    queue: u32,
    in_flight: *mut usize,
) -> vtcm_status {
    #[inline(always)]
    unsafe fn poll<const SHARED: bool>(
        dma: &vtcm_dma,
        queue: u32,
        in_flight: *mut usize,
    ) -> Result<()> {
        // SAFETY: the crate's contract.
        let in_flight = unsafe { output(in_flight) }?;
        let count =
            if dma.poll_if_lent() { 0 } else { dma.on_queue::<SHARED, _>(queue, |it| it.poll())? };
        Ok(_ = in_flight.write(count))
    }
    // SAFETY: the crate's contract.
    unsafe { quick_call!(poll(dma, queue, in_flight)) }
}

/// Waits until at most `remaining` of a queue's requests have not ended. With 0, it waits for
/// those of an open group too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_wait(
    dma: *mut vtcm_dma,
    queue: u32,
    remaining: usize,
) -> vtcm_status {
    #[inline(always)]
    fn wait<const SHARED: bool>(dma: &vtcm_dma, queue: u32, remaining: usize) -> Result<()> {
        dma.on_queue::<SHARED, _>(queue, |it| {
            if remaining == 0 { it.wait() } else { it.wait_until(remaining) }
        })
    }
    // SAFETY: the crate's contract.
    unsafe { quick_call!(wait(dma, queue, remaining)) }
}

/// # Safety
/// The crate's contract.
#[inline(never)]
unsafe fn command(dma: *mut vtcm_dma, queue: u32, command: fn(Queue<'_, '_>)) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(dma, |dma| dma.on_queue::<true, _>(queue, |queue| Ok(command(queue)))) }
}

/// Makes a queue's copies from here to `vtcm_dma_end_group` count as one request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_begin_group(dma: *mut vtcm_dma, queue: u32) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { command(dma, queue, |queue| queue.begin_group()) }
}

/// Ends a queue's group, if it has one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_end_group(dma: *mut vtcm_dma, queue: u32) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { command(dma, queue, |queue| queue.end_group()) }
}

/// Stops the engine, and gives up every queue's requests. Their destinations may be partly written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_cancel(dma: *mut vtcm_dma) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { command(dma, 0, |queue| queue.cancel()) }
}

/// Makes a wait give up after `polls` in a row find no progress. The default is 100 million.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_set_timeout(dma: *mut vtcm_dma, polls: u32) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(dma, |dma| Ok(dma.driver()?.set_timeout(polls))) }
}
