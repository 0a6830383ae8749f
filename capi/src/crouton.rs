//! NHWC tensors to and from croutons.

use core::ffi::c_void;

use vtcm::tensor::Croutons;

use crate::buffer::vtcm_layout;
use crate::objects::{Object, Side, transfer, vtcm_pool, vtcm_span};
use crate::pointer::{borrow, input, output};
use crate::status::{Result, status, vtcm_status};
use crate::tensor::{Lent, element_type};

/// An NHWC tensor that is kept as 2 KiB croutons, in TVM's layouts.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_croutons {
    /// An 8-bit or 16-bit type. Elements are moved and never converted.
    pub element: u32,
    /// Batch, height, width and channels.
    pub nhwc: [usize; 4],
    /// What the croutons at an edge are padded with.
    pub zero_point: i32,
}

impl vtcm_croutons {
    fn checked(&self) -> Result<Croutons> {
        Ok(Croutons::new(element_type(self.element)?, self.nhwc)?.with_zero_point(self.zero_point))
    }
}

/// The dimensions of a larger tensor, and where a form starts in it.
type Window = [*const usize; 2];

/// The form of a window, and its bytes in the croutons and in the larger tensor.
///
/// # Safety
/// The crate's contract.
#[inline(never)]
unsafe fn sides(
    form: *const vtcm_croutons,
    window: Option<Window>,
    [croutons, nhwc]: [*const vtcm_span; 2],
) -> Result<(Croutons, [Side; 2])> {
    // SAFETY: the crate's contract.
    unsafe {
        let described = input(form)?;
        let (dims, origin) = match window {
            Some([dims, origin]) => (input(dims.cast())?, input(origin.cast())?),
            None => (described.nhwc, [0; 4]),
        };
        let form = described.checked()?.window_of(dims, origin)?;
        let packed_len = form.layout().map_or(0, |layout| layout.capacity());
        let size = element_type(described.element)?.size();
        let nhwc_len = if packed_len == 0 { 0 } else { dims.into_iter().product::<usize>() * size };
        Ok((form, [borrow(croutons)?.side(packed_len)?, borrow(nhwc)?.side(nhwc_len)?]))
    }
}

/// Packs if `PACK`, and else unpacks. The spans are the croutons and the pixels.
///
/// # Safety
/// The crate's contract.
#[inline(never)]
unsafe fn convert<const PACK: bool>(
    pool: *mut vtcm_pool,
    (form, window): (*const vtcm_croutons, Option<Window>),
    spans: [*const vtcm_span; 2],
    lent: Lent,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let (ref form, [packed, plain]) = sides(form, window, spans)?;
            let sides = if PACK { [packed, plain] } else { [plain, packed] };
            let (_held, lent) = lent.beside(&pool.table, &sides)?;
            transfer(&pool.table, sides, |to, from| {
                Ok(if PACK {
                    form.pack_with(to, from, lent)
                } else {
                    form.unpack_with(to, from, lent)
                }?)
            })
        })
    }
}

/// Gives the layout of a VTCM buffer with one aligned segment for each crouton.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_crouton_layout(
    form: *const vtcm_croutons,
    layout: *mut vtcm_layout,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    let describe = || unsafe {
        Ok(_ = output(layout)?.write(vtcm_layout::of(input(form)?.checked()?.layout()?)))
    };
    status(describe())
}

/// Packs an NHWC tensor into croutons, padding included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pack(
    pool: *mut vtcm_pool,
    form: *const vtcm_croutons,
    croutons: *const vtcm_span,
    nhwc: *const vtcm_span,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { convert::<true>(pool, (form, None), [croutons, nhwc], Lent::NONE) }
}

/// Undoes `vtcm_pack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_unpack(
    pool: *mut vtcm_pool,
    form: *const vtcm_croutons,
    nhwc: *const vtcm_span,
    croutons: *const vtcm_span,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { convert::<false>(pool, (form, None), [croutons, nhwc], Lent::NONE) }
}

/// As `vtcm_pack`, for a window in a larger tensor of four `dims`. The window has the dimensions of
/// `form`, and starts at the four indices `origin`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pack_window(
    pool: *mut vtcm_pool,
    form: *const vtcm_croutons,
    croutons: *const vtcm_span,
    nhwc: *const vtcm_span,
    dims: *const usize,
    origin: *const usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { convert::<true>(pool, (form, Some([dims, origin])), [croutons, nhwc], Lent::NONE) }
}

/// Undoes `vtcm_pack_window`, and changes only the window.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_unpack_window(
    pool: *mut vtcm_pool,
    form: *const vtcm_croutons,
    nhwc: *const vtcm_span,
    croutons: *const vtcm_span,
    dims: *const usize,
    origin: *const usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { convert::<false>(pool, (form, Some([dims, origin])), [croutons, nhwc], Lent::NONE) }
}

/// As `vtcm_pack_window`, with a workspace as for `vtcm_convert_with`. With null `dims` and `origin`,
/// it is as `vtcm_pack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pack_with(
    pool: *mut vtcm_pool,
    form: *const vtcm_croutons,
    croutons: *const vtcm_span,
    nhwc: *const vtcm_span,
    dims: *const usize,
    origin: *const usize,
    workspace: *mut c_void,
    size: usize,
) -> vtcm_status {
    let window = (!dims.is_null() || !origin.is_null()).then_some([dims, origin]);
    // SAFETY: the crate's contract.
    unsafe { convert::<true>(pool, (form, window), [croutons, nhwc], Lent(workspace, size)) }
}

/// As `vtcm_unpack_window`, with a workspace as for `vtcm_convert_with`. With null `dims` and `origin`,
/// it is as `vtcm_unpack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_unpack_with(
    pool: *mut vtcm_pool,
    form: *const vtcm_croutons,
    nhwc: *const vtcm_span,
    croutons: *const vtcm_span,
    dims: *const usize,
    origin: *const usize,
    workspace: *mut c_void,
    size: usize,
) -> vtcm_status {
    let window = (!dims.is_null() || !origin.is_null()).then_some([dims, origin]);
    // SAFETY: the crate's contract.
    unsafe { convert::<false>(pool, (form, window), [croutons, nhwc], Lent(workspace, size)) }
}
