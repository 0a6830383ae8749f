//! A transfer that is described and checked once, and queued many times.

use core::ptr;

use vtcm::Scope;
use vtcm::internal;

use crate::dma::{policy, rows_between, shapes_of, side_of};
use crate::objects::{Flat, Object, Policy, Repeatable, Shapes, Side, Table, short_call, vtcm_dma};
use crate::pointer::{borrow, input, output};
use crate::status::{Failure, Result, VTCM_ERROR_BOUNDS, VTCM_ERROR_HANDLE, vtcm_status};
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
    short: Option<Repeatable>,
    /// All of each span, and how far the copy reaches in it.
    spans: [Side; 2],
    reaches: [usize; 2],
    /// The shapes, for the general path.
    shapes: Shapes,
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
        let ([dst, src], [written, read]) = (self.spans, self.reaches);
        Ok([dst.part(dst_offset, written)?, src.part(src_offset, read)?])
    }
}

/// One side of a transfer, checked.
struct Checked {
    whole: Side,
    reach: usize,
    elements: usize,
    /// Where it starts now, if the short path can find it.
    flat: Option<Flat>,
}

#[inline(never)]
fn check(tensor: &vtcm_tensor, table: &Table) -> Result<Checked> {
    let (whole, reach) = (tensor.span.whole(table)?, side_of(tensor)?.len());
    whole.part(0, reach)?;
    // SAFETY: only the shape is looked at, and no byte is touched.
    let mut nowhere = unsafe { internal::flat(1, reach, Scope::Ddr) };
    let elements = tensor.over_mut(&mut nowhere)?.len();
    let _guard = table.guard();
    Ok(Checked { whole, reach, elements, flat: Flat::of_known(table, &whole) })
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
            let (policy, table) = (policy(queue, flags)?, &dma.pool.table);
            let (queue, shapes) = (dma.queue(queue)?, shapes_of(dst, src)?);
            let (to, from) = (check(dst, table)?, check(src, table)?);
            if from.elements > to.elements {
                return Err(Failure::Value(
                    VTCM_ERROR_BOUNDS,
                    "the destination's elements",
                    to.elements,
                ));
            }
            let (spans, reaches) = ([to.whole, from.whole], [to.reach, from.reach]);
            let short = (|| {
                let flats = [to.flat?, from.flat?];
                let template = dma.template(queue, policy, flats, rows_between(dst, src)?)?;
                let (number, scopes) = (dma.streaks.number_transfer(), flats.map(|it| it.scope));
                Some(Repeatable { number, reaches, template, scopes })
            })();
            Ok(_ =
                place.write(Described { seal: seal(dma), policy, short, spans, reaches, shapes }))
        })
    }
}

/// Queues a transfer of this DMA object, with each side moved on by so many bytes.
///
/// It is quickest for repeats that go through the destination in order, as round a ring of slots, and for
/// transfers whose spans are apart. It takes no lock while an earlier repeat of this transfer is in flight,
/// if the transfer is one descriptor, and those in flight are among eight that were described in a row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_dma_repeat(
    dma: *mut vtcm_dma,
    transfer: *const vtcm_transfer,
    dst_offset: usize,
    src_offset: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        short_call(
            dma,
            #[inline(always)]
            move |dma| {
                let Described { policy, short, spans, .. } = Described::open(dma, transfer).ok()?;
                let queue = dma.queue(policy.queue).ok()?;
                dma.repeat(queue, short.as_ref()?, spans, [dst_offset, src_offset])
            },
            move |dma| {
                let it = Described::open(dma, transfer)?;
                dma.submit(it.policy, &it.sides([dst_offset, src_offset])?, &it.shapes)
            },
        )
    }
}
