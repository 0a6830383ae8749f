//! Copies that run in the background.

use core::ffi::c_void;

use vtcm::dma::{Cache, Descriptor, Dma, Engine, Queue};
use vtcm::tensor::{ElementType, Shape};

use crate::objects::{
    Held, Object, PipelineRoom, Policy, Request, Rows, Shapes, Side, Streaks, Thread, short_call,
    vtcm_dma, vtcm_pool, vtcm_span,
};
use crate::pointer::{borrow, output};
use crate::status::{Result, VTCM_OK, bad, invalid, vtcm_status};
use crate::storage::{Sealed, Storage, WORD};
use crate::tensor::{distance, element_type, vtcm_tensor};

/// For `VTCM_DMA_STORAGE`. These numbers may change between releases.
pub const VTCM_DMA_WORDS: usize = 2368;
/// For `VTCM_DMA_STORAGE`.
pub const VTCM_DESCRIPTOR_WORDS: usize = 22;

const _: () = {
    let objects = size_of::<Sealed<vtcm_dma>>() + size_of::<Dma>() + size_of::<PipelineRoom>();
    let fixed = objects + size_of::<Streaks>() + align_of::<Descriptor>() + 8 * WORD;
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
/// A flag of a transfer or a pipeline: as `VTCM_DMA_BYPASS`, but you manage the cache. The DDR of both sides
/// is flushed first, and a destination is invalidated before the CPU next uses it. The simulator checks that.
pub const VTCM_DMA_NO_MAINTENANCE: u32 = 512;

#[inline(always)]
pub(crate) fn cache_policy(flags: u32) -> Cache {
    if flags & VTCM_DMA_BYPASS == 0 { Cache::Coherent } else { Cache::Bypass }
}

#[inline(always)]
pub(crate) fn policy(queue: u32, flags: u32) -> Result<Policy> {
    if flags & !(VTCM_DMA_BYPASS | VTCM_DMA_NO_WAIT | VTCM_DMA_FLUSHED | VTCM_DMA_NO_MAINTENANCE)
        != 0
    {
        return Err(bad("flags", flags));
    }
    let (is_flushed, may_wait) = (flags & VTCM_DMA_FLUSHED != 0, flags & VTCM_DMA_NO_WAIT == 0);
    Ok(Policy {
        queue,
        cache: cache_policy(flags),
        is_managed: flags & VTCM_DMA_NO_MAINTENANCE != 0,
        is_flushed,
        may_wait,
    })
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
            let (place, driver, pipeline) = (storage.one()?, storage.one()?, storage.one()?);
            let streaks = storage.one()?.write(Streaks::default());
            let requests = storage.many(descriptors, |_| Request::default())?;
            let ring = storage.many(descriptors, |_| Descriptor::EMPTY)?;
            // Before the engine is made, which stops whatever this thread's is doing.
            let thread = match engine {
                VTCM_ENGINE_HARDWARE => Thread::take_engine(storage.bounds().start)?,
                _ => Thread::default(),
            };
            let engine = self::engine(pool, engine)?;
            let (is_hardware, driver) =
                (engine.is_hardware(), driver.write(Dma::new(engine, ring)?));
            pool.count_engines(1);
            let dma =
                vtcm_dma::new(pool, driver, (requests, streaks), pipeline, thread, is_hardware);
            Ok(_ = handle.write(Sealed::install(place, dma)))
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
    // SAFETY: the crate's contract.
    unsafe {
        short_call(
            dma,
            #[inline(always)]
            move |dma| {
                let sides = [borrow(dst).ok()?.rest()?, borrow(src).ok()?.rest()?];
                dma.submit_rows(policy(queue, flags).ok()?, sides, Rows::flat(size))
            },
            move |dma| {
                let sides = [borrow(dst)?.side(size)?, borrow(src)?.side(size)?];
                dma.submit(
                    policy(queue, flags)?,
                    &sides,
                    &(ElementType::U8, [Shape::vector(size); 2]),
                )
            },
        )
    }
}

/// The rows of a copy between two tensors of one type and shape, if those have no stride, and their
/// sizes cannot overflow.
#[inline(never)]
pub(crate) fn rows_between(dst: &vtcm_tensor, src: &vtcm_tensor) -> Option<Rows> {
    let vtcm_tensor { element, rows, columns, .. } = *src;
    let pitches = [dst, src].map(|tensor| distance(tensor.pitch, columns));
    let differences =
        (dst.element ^ element) as usize | (dst.rows ^ rows) | (dst.columns ^ columns);
    let too_large =
        rows.wrapping_sub(1) >> 16 | (columns.wrapping_sub(1) | pitches[0] | pitches[1]) >> 24;
    if differences | too_large | (dst.stride | src.stride) >> 1 != 0 {
        return None;
    }
    let size = element_type(element).ok()?.size();
    let (len, pitches) = (columns * size, pitches.map(|pitch| pitch * size));
    let reaches = pitches.map(|pitch| (rows as u64 - 1) * pitch as u64 + len as u64);
    if (reaches[0] | reaches[1]) >> 31 != 0 || pitches[0].min(pitches[1]) < len {
        return None;
    }
    let reaches = reaches.map(|reach| reach as usize);
    let is_dense = pitches[0].max(pitches[1]) == len;
    Some(if is_dense {
        Rows::flat(reaches[0])
    } else {
        Rows { len, count: rows, pitches, reaches }
    })
}

/// [`vtcm_tensor::side`], for the general path.
#[inline(never)]
pub(crate) fn side_of(tensor: &vtcm_tensor) -> Result<Side> {
    tensor.side()
}

#[inline(never)]
pub(crate) fn shapes_of(dst: &vtcm_tensor, src: &vtcm_tensor) -> Result<Shapes> {
    let ((to, dst), (from, src)) = (dst.form()?, src.form()?);
    if to != from {
        return Err(invalid("DMA cannot convert, and the element types differ"));
    }
    Ok((to, [dst, src]))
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
        short_call(
            dma,
            #[inline(always)]
            move |dma| {
                let (dst, src) = (borrow(dst).ok()?, borrow(src).ok()?);
                let sides = [dst.span.rest()?, src.span.rest()?];
                dma.submit_rows(policy(queue, flags).ok()?, sides, rows_between(dst, src)?)
            },
            move |dma| {
                let (policy, dst, src) = (policy(queue, flags)?, borrow(dst)?, borrow(src)?);
                dma.submit(policy, &[side_of(dst)?, side_of(src)?], &shapes_of(dst, src)?)
            },
        )
    }
}

/// Writes the first `size` bytes of `span` back from the cache, for `VTCM_DMA_FLUSHED` or
/// `VTCM_DMA_NO_MAINTENANCE`. That then holds on every thread's DMA object.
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

/// Drops the cache's lines of the first `size` bytes of `span`, after a `VTCM_DMA_NO_MAINTENANCE` transfer has
/// written them. The CPU must not have written them since their flush.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_invalidate(
    dma: *mut vtcm_dma,
    span: *const vtcm_span,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract. The view is used only while its bytes are held.
    unsafe {
        Object::call(dma, |dma| {
            let (_held, mut bytes) = Held::new(&dma.pool.table, borrow(span)?.side(size)?)?;
            Ok(dma.driver()?.invalidate(&mut bytes))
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
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(dma, |dma| {
            let in_flight = output(in_flight)?;
            let count = if dma.poll_if_lent() { 0 } else { dma.on_queue(queue, |it| it.poll())? };
            Ok(_ = in_flight.write(count))
        })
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
    let wait =
        |it: Queue<'_, '_>| if remaining == 0 { it.wait() } else { it.wait_until(remaining) };
    // SAFETY: the crate's contract.
    unsafe { Object::call(dma, |dma| dma.on_queue(queue, wait)) }
}

/// # Safety
/// The crate's contract.
#[inline(never)]
unsafe fn command(dma: *mut vtcm_dma, queue: u32, command: fn(Queue<'_, '_>)) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(dma, |dma| dma.on_queue(queue, |queue| Ok(command(queue)))) }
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
