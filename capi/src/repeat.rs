//! A transfer that is described and checked once, and queued many times.

use core::ptr;

use vtcm::dma::Transfer;
use vtcm::internal;

use crate::dma::policy;
use crate::objects::{Flat, Object, Policy, Side, quick_call, vtcm_dma};
use crate::pointer::{borrow, input, output};
use crate::status::{Failure, Result, VTCM_ERROR_HANDLE, invalid, vtcm_status};
use crate::tensor::vtcm_tensor;

/// A copy that `vtcm_transfer_init` has checked. It may be copied, and needs no destroying.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_transfer {
    /// Only the library reads or writes this.
    pub seal: u64,
    /// Or this.
    pub opaque: [usize; 62],
}

#[repr(C)]
struct Described {
    seal: u64,
    policy: Policy,
    /// All of each span, and how far the copy reaches in it.
    spans: [(Side, usize); 2],
    transfer: Transfer,
}

const _: () = {
    assert!(size_of::<Described>() <= size_of::<vtcm_transfer>());
    assert!(align_of::<Described>() <= align_of::<vtcm_transfer>());
};

/// Tells a transfer of `dma` from any other bytes.
#[inline(always)]
fn seal(dma: &vtcm_dma) -> u64 {
    0x3b91_c7e5_0000_0000 ^ ptr::from_ref(dma).addr() as u64
}

impl Described {
    /// # Safety
    /// `transfer` is null, or readable for `'a`.
    #[inline(always)]
    unsafe fn open<'a>(dma: &vtcm_dma, transfer: *const vtcm_transfer) -> Result<&'a Self> {
        // SAFETY: it is readable, and only `vtcm_transfer_init` writes a seal that passes.
        unsafe {
            let is_sealed = input(transfer.cast::<u64>())? == seal(dma);
            if is_sealed { Ok(&*transfer.cast()) } else { Err(Failure::Plain(VTCM_ERROR_HANDLE)) }
        }
    }

    #[inline(always)]
    fn sides(&self, [dst_offset, src_offset]: [usize; 2]) -> Result<[Side; 2]> {
        let [(dst, written), (src, read)] = self.spans;
        Ok([dst.part(dst_offset, written)?, src.part(src_offset, read)?])
    }
}

/// Checks the arguments of a `vtcm_dma_copy_tensor`, and keeps them for `vtcm_dma_repeat`. Each
/// span covers all the memory that the repeats will reach. Bytes of a buffer that are named by
/// address give `VTCM_ERROR_HANDLE` once they have another address or offset.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_transfer_init(
    dma: *mut vtcm_dma,
    queue: u32,
    dst: *const vtcm_tensor,
    src: *const vtcm_tensor,
    flags: u32,
    transfer: *mut vtcm_transfer,
) -> vtcm_status {
    // SAFETY: the crate's contract. A `vtcm_transfer` has the room and the alignment of a
    // `Described`.
    unsafe {
        Object::call(dma, |dma| {
            let (place, dst, src) = (output(transfer.cast())?, borrow(dst)?, borrow(src)?);
            let ((to, dst_shape), (from, src_shape)) = (dst.form()?, src.form()?);
            if to != from {
                return Err(invalid("DMA cannot convert, and the element types differ"));
            }
            dma.on_queue::<true, _>(queue, |_| Ok(()))?;
            let span = |tensor: &vtcm_tensor| {
                let (whole, reach) = (tensor.span.whole(&dma.pool.table)?, tensor.side()?.len());
                whole.part(0, reach).map(|_| (whole, reach))
            };
            let (policy, spans) = (policy(queue, flags)?, [span(dst)?, span(src)?]);
            let transfer = Transfer::new(to, dst_shape, src_shape)?;
            Ok(_ = place.write(Described { seal: seal(dma), policy, spans, transfer }))
        })
    }
}

/// Queues a transfer of this DMA object, with each side moved on by so many bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_repeat(
    dma: *mut vtcm_dma,
    transfer: *const vtcm_transfer,
    dst_offset: usize,
    src_offset: usize,
) -> vtcm_status {
    #[inline(always)]
    unsafe fn short<const SHARED: bool>(
        dma: &vtcm_dma,
        transfer: *const vtcm_transfer,
        offsets: [usize; 2],
    ) -> Option<()> {
        // SAFETY: the crate's contract. The bytes are there, and the request keeps them in place.
        unsafe {
            let it @ Described { policy, spans: [(_, written), (_, read)], transfer, .. } =
                Described::open(dma, transfer).ok()?;
            dma.submit_short::<SHARED>(
                *policy,
                it.sides(offsets).ok()?,
                #[inline(always)]
                |queue, sides @ [dst, src]| {
                    Flat::hold_apart(sides, [*written, *read]).then_some(())?;
                    let from = dma.source(src.view(*read).into(), policy.is_flushed);
                    internal::repeat_short(queue, transfer, dst.view(*written).into(), from.into())
                },
            )
        }
    }
    // SAFETY: the crate's contract.
    unsafe {
        quick_call!(short(dma, transfer, [dst_offset, src_offset]) else move |dma| {
            let it @ Described { policy, transfer, .. } = Described::open(dma, transfer)?;
            dma.submit(*policy, &it.sides([dst_offset, src_offset])?, &|queue, to, from| {
                Ok(internal::repeat(queue, transfer, (to.into(), from), policy.may_wait)?)
            })
        })
    }
}
