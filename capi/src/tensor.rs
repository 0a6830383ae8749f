//! Typed, strided transfers.

use core::ffi::c_void;
use core::ops::Range;
use core::{ptr, slice};

use vtcm::Span;
use vtcm::tensor::{ElementType, Shape, Tensor, TensorMut};

use crate::objects::{
    Flat, Held, Object, Side, Sides, Table, short_call, transfer, transfer_short, vtcm_pool,
    vtcm_span,
};
use crate::pointer::{self, borrow, input};
use crate::status::{Failure, Result, VTCM_ERROR_OVERLAP, VTCM_OK, bad, invalid, vtcm_status};
use crate::storage::Sealed;

/// An element type: `uint8_t`.
pub const VTCM_U8: u32 = 0;
/// `int8_t`.
pub const VTCM_I8: u32 = 1;
/// `int16_t`.
pub const VTCM_I16: u32 = 2;
/// `int32_t`.
pub const VTCM_I32: u32 = 3;
/// IEEE 754 half precision.
pub const VTCM_F16: u32 = 4;
/// `float`.
pub const VTCM_F32: u32 = 5;
/// `double`.
pub const VTCM_F64: u32 = 6;
/// `uint16_t`.
pub const VTCM_U16: u32 = 7;
/// `uint32_t`.
pub const VTCM_U32: u32 = 8;
/// `int64_t`.
pub const VTCM_I64: u32 = 9;
/// bfloat16, the top half of a `float`.
pub const VTCM_BF16: u32 = 10;

/// The size of workspace with which every `_with` function is quickest.
pub const VTCM_WORKSPACE_BYTES: usize = 36864;
const _: () = assert!(VTCM_WORKSPACE_BYTES == vtcm::tensor::WORKSPACE_BYTES);

/// A zero stride or pitch, since 0 selects the default. The header has it from `cbindgen.toml`.
const VTCM_REPEAT: usize = usize::MAX;

/// A stride or a pitch, which is `default` if it is not given.
#[inline(always)]
pub(crate) fn distance(given: usize, default: usize) -> usize {
    match given {
        0 => default,
        VTCM_REPEAT => 0,
        _ => given,
    }
}

#[inline(always)]
pub(crate) fn element_type(code: u32) -> Result<ElementType> {
    Ok(match code {
        VTCM_U8 => ElementType::U8,
        VTCM_I8 => ElementType::I8,
        VTCM_I16 => ElementType::I16,
        VTCM_I32 => ElementType::I32,
        VTCM_F16 => ElementType::F16,
        VTCM_F32 => ElementType::F32,
        VTCM_F64 => ElementType::F64,
        VTCM_U16 => ElementType::U16,
        VTCM_U32 => ElementType::U32,
        VTCM_I64 => ElementType::I64,
        VTCM_BF16 => ElementType::BF16,
        _ => return Err(bad("element", code)),
    })
}

/// Elements in a span: element (row, column) is `row * pitch + column * stride` elements into it.
///
/// In a source for the CPU, any stride and pitch will do. So it may be a transpose, a broadcast or
/// overlapping windows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_tensor {
    /// Where the first element is.
    pub span: vtcm_span,
    /// The elements' type, such as `VTCM_F32`.
    pub element: u32,
    /// A vector has 1; 0 is an error. To queue a request that moves nothing and keeps its place in
    /// the order, give 0 `columns`, or call `vtcm_dma_copy` with a size of 0.
    pub rows: usize,
    /// The elements in each row.
    pub columns: usize,
    /// By default 1. To repeat one element, give `VTCM_REPEAT`.
    pub stride: usize,
    /// By default `columns * stride`. To repeat one row, give `VTCM_REPEAT`.
    pub pitch: usize,
}

impl vtcm_tensor {
    #[inline(always)]
    pub(crate) fn form(&self) -> Result<(ElementType, Shape)> {
        let shape = Shape::matrix(self.rows, self.columns).with_stride(distance(self.stride, 1));
        Ok((element_type(self.element)?, shape.with_pitch(distance(self.pitch, shape.pitch()))))
    }

    /// The bytes from the first element's start to the last one's end.
    #[inline(always)]
    pub(crate) fn side(&self) -> Result<Side> {
        let (element, shape) = self.form()?;
        let advice = "rows is 0; for a request that moves nothing, copy 0 columns or 0 bytes";
        let row = self.rows.checked_sub(1).ok_or(invalid(advice))?;
        self.span.side(self.columns.checked_sub(1).map_or(0, |column| {
            let across = column.saturating_mul(shape.stride());
            let last = row.saturating_mul(shape.pitch()).saturating_add(across);
            last.saturating_add(1).saturating_mul(element.size())
        }))
    }

    /// [`side`](Self::side), for a general path.
    #[inline(never)]
    pub(crate) fn bytes(&self) -> Result<Side> {
        self.side()
    }

    #[inline(always)]
    pub(crate) fn over<'a>(&self, span: &'a Span) -> Result<Tensor<'a>> {
        let (element, shape) = self.form()?;
        Ok(Tensor::new(span, element, shape)?)
    }

    #[inline(always)]
    pub(crate) fn over_mut<'a>(&self, span: &'a mut Span) -> Result<TensorMut<'a>> {
        let (element, shape) = self.form()?;
        Ok(TensorMut::new(span, element, shape)?)
    }
}

/// The bytes from the first element's start to the last one's end, of a shape that a tensor has
/// been made of. It is 0 if there are none.
#[inline(always)]
pub(crate) fn extent(element: ElementType, shape: Shape) -> usize {
    let (rows, columns) = (shape.rows(), shape.columns());
    if rows == 0 || columns == 0 {
        return 0;
    }
    ((rows - 1) * shape.pitch() + (columns - 1) * shape.stride() + 1) * element.size()
}

/// The `workspace` and `size` arguments of a call.
#[derive(Clone, Copy)]
pub(crate) struct Lent(pub *mut c_void, pub usize);

impl Lent {
    pub(crate) const NONE: Self = Self(ptr::null_mut(), 0);

    /// Its bytes, which may not be among those of the transfer's `sides`, and what keeps them in place.
    ///
    /// # Safety
    /// The crate's contract. The bytes are not used once the other result is dropped.
    #[inline(never)]
    pub(crate) unsafe fn beside<'a>(
        self,
        table: &Table,
        sides: &[Side; 2],
    ) -> Result<(Option<Held>, &'a mut [u8])> {
        let Self(start, size) = self;
        if size == 0 {
            return Ok((None, &mut []));
        }
        // SAFETY: the bytes are writable and held, and the call uses them in no other way.
        unsafe {
            let (held, _) = Held::revived(table, Side::of_memory(start, size, 0, size)?)?;
            held.check_apart(table, sides)?;
            Ok((Some(held), slice::from_raw_parts_mut(start.cast(), size)))
        }
    }
}

/// The memory of a transfer between two tensors.
struct Opened<'a> {
    sides: Sides<'a>,
    workspace: (Option<Held>, &'a mut [u8]),
}

impl<'a> Opened<'a> {
    /// Refuses any of `listed` in the destination or the workspace. It is out of line, so that its frame is
    /// gone while the transfer runs.
    ///
    /// # Safety
    /// The crate's contract.
    #[inline(never)]
    unsafe fn new(
        table: &'a Table,
        [dst, src]: [*const vtcm_tensor; 2],
        (lent, listed): &(Lent, &[u32]),
    ) -> Result<Self> {
        // SAFETY: the crate's contract.
        let opened = unsafe {
            let sides = &[borrow(dst)?.bytes()?, borrow(src)?.bytes()?];
            Self { workspace: lent.beside(table, sides)?, sides: Sides::open(table, sides)? }
        };
        let Range { start, end } = listed.as_ptr_range();
        let meets = |bytes: Range<usize>| bytes.start.max(start.addr()) < bytes.end.min(end.addr());
        if !listed.is_empty()
            && (meets(lent.0.addr()..lent.0.addr() + lent.1)
                || opened.sides.to.addresses().any(meets))
        {
            return Err(Failure::Text(
                VTCM_ERROR_OVERLAP,
                "the indices are in the destination or the workspace",
            ));
        }
        Ok(opened)
    }
}

/// # Safety
/// The crate's contract.
#[inline(never)]
unsafe fn tensors<'a>(
    sides: &'a mut Sides<'_>,
    [dst, src]: [*const vtcm_tensor; 2],
) -> Result<(TensorMut<'a>, Tensor<'a>)> {
    // SAFETY: the crate's contract.
    unsafe { Ok((borrow(dst)?.over_mut(&mut sides.to)?, borrow(src)?.over(&sides.from)?)) }
}

/// Gives `work` the two tensors and the workspace, if none of `listed` is in the first or the last.
///
/// # Safety
/// The crate's contract.
#[inline(always)]
unsafe fn with_tensors(
    pool: &vtcm_pool,
    described: [*const vtcm_tensor; 2],
    lent_and_listed: (Lent, &[u32]),
    work: impl Fn(&mut TensorMut<'_>, &Tensor<'_>, &mut [u8]) -> Result<()>,
) -> Result<()> {
    // SAFETY: the crate's contract. The descriptions are read before anything is written.
    unsafe {
        // Each result is used where it is, since a copy would take as much stack again.
        let opened = &mut Opened::new(&pool.table, described, &lent_and_listed);
        let Opened { sides, workspace } = opened.as_mut().map_err(|failure| *failure)?;
        match &mut tensors(sides, described) {
            Ok((dst, src)) => work(dst, src, workspace.1),
            Err(failure) => Err(*failure),
        }
    }
}

/// Copies all of `src` to the leading elements of `dst`, converting them if the types differ.
///
/// Values round to nearest even. One that is too large saturates in an integer type, and becomes
/// infinity in a float type. NaN becomes the integer 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_convert(
    pool: *mut vtcm_pool,
    dst: *const vtcm_tensor,
    src: *const vtcm_tensor,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { vtcm_convert_with(pool, dst, src, ptr::null_mut(), 0) }
}

/// As `vtcm_convert`, with `size` bytes at `workspace` to overwrite, at any alignment and best in VTCM.
/// Transposes, and transfers of several steps, are quicker with up to `VTCM_WORKSPACE_BYTES`. The result
/// is the same with any size, and with 0 `workspace` may be null. It may not overlap either side, and as any
/// address, it stands for the buffer that it is in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_convert_with(
    pool: *mut vtcm_pool,
    dst: *const vtcm_tensor,
    src: *const vtcm_tensor,
    workspace: *mut c_void,
    size: usize,
) -> vtcm_status {
    // Each path is a call of its own, so that their frames do not add up.
    #[inline(never)]
    unsafe fn short<const SHARED: bool>(
        pool: &vtcm_pool,
        dst: &vtcm_tensor,
        src: &vtcm_tensor,
    ) -> Option<()> {
        // SAFETY: the crate's contract. The bytes are there, and are used only here.
        unsafe {
            transfer_short::<SHARED, _>(
                &pool.table,
                [dst.span.rest()?, src.span.rest()?],
                #[inline(always)]
                |sides @ [to, from]| {
                    if dst.element != src.element
                        && dst.convert_vector(src, sides.map(|it| (it.addr, it.room))).is_some()
                    {
                        return Some(());
                    }
                    let ((a, dst), (b, src)) = (dst.form().ok()?, src.form().ok()?);
                    let views = (&mut to.view(to.room), &from.view(from.room));
                    let tensors = (TensorMut::new(views.0, a, dst), Tensor::new(views.1, b, src));
                    let (mut target, source) = (tensors.0.ok()?, tensors.1.ok()?);
                    let extents = [extent(a, dst), extent(b, src)];
                    Flat::hold_apart(sides, extents).then_some(())?;
                    target.copy_from(&source).ok()
                },
            )
        }
    }
    #[inline(never)]
    unsafe fn general(
        pool: *mut vtcm_pool,
        dst: *const vtcm_tensor,
        src: *const vtcm_tensor,
        lent: Lent,
    ) -> vtcm_status {
        // SAFETY: the crate's contract.
        unsafe {
            Object::call(pool, |pool| {
                // The tensors stay in registers here, as `copy_from_with` is inlined.
                let opened = &mut Opened::new(&pool.table, [dst, src], &(lent, &[]));
                let Opened { sides, workspace } = opened.as_mut().map_err(|failure| *failure)?;
                let source = borrow(src)?.over(&sides.from)?;
                Ok(borrow(dst)?.over_mut(&mut sides.to)?.copy_from_with(&source, workspace.1)?)
            })
        }
    }
    let lent = Lent(workspace, size);
    // SAFETY: the crate's contract.
    unsafe {
        let done = Sealed::open(pool).ok().filter(|_| size == 0).and_then(|pool| {
            let (dst, src) = (borrow(dst).ok()?, borrow(src).ok()?);
            match pool.table.is_shared() {
                true => short::<true>(pool, dst, src),
                false => short::<false>(pool, dst, src),
            }
        });
        if done.is_some() { VTCM_OK } else { general(pool, dst, src, lent) }
    }
}

/// As `vtcm_convert`, with the axes reordered. `src` is an array of four `dims`, and axis `i` of
/// the result is its axis `order[i]`: NCHW to NHWC is {0, 2, 3, 1}. Neither tensor may have gaps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_permute(
    pool: *mut vtcm_pool,
    dst: *const vtcm_tensor,
    src: *const vtcm_tensor,
    dims: *const usize,
    order: *const usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { vtcm_permute_with(pool, dst, src, dims, order, ptr::null_mut(), 0) }
}

/// As `vtcm_permute`, with a workspace as for `vtcm_convert_with`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_permute_with(
    pool: *mut vtcm_pool,
    dst: *const vtcm_tensor,
    src: *const vtcm_tensor,
    dims: *const usize,
    order: *const usize,
    workspace: *mut c_void,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            with_tensors(
                pool,
                [dst, src],
                (Lent(workspace, size), &[]),
                #[inline(always)]
                |dst, src, lent| {
                    Ok(dst.permute_from_with(
                        src,
                        input(dims.cast())?,
                        input(order.cast())?,
                        lent,
                    )?)
                },
            )
        })
    }
}

/// Sets every element to `value`, converted as by `vtcm_convert`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_fill_tensor(
    pool: *mut vtcm_pool,
    dst: *const vtcm_tensor,
    value: f64,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        short_call(
            pool,
            #[inline(always)]
            move |pool| borrow(dst).ok()?.fill_vector(&pool.table, value),
            move |pool| {
                let dst = input(dst)?;
                transfer(&pool.table, [dst.bytes()?, Side::NONE], |to, _| {
                    Ok(dst.over_mut(to)?.fill(value)?)
                })
            },
        )
    }
}

/// Gathers if `gathers`, and else scatters.
///
/// # Safety
/// The crate's contract.
#[inline(never)]
unsafe fn move_rows(
    pool: *mut vtcm_pool,
    sides: [*const vtcm_tensor; 2],
    (indices, count): (*const u32, usize),
    lent: Lent,
    gathers: bool,
) -> vtcm_status {
    // SAFETY: the crate's contract. The indices are used only if the call does not write them.
    unsafe {
        Object::call(pool, |pool| {
            let indices = pointer::table(indices, count)?;
            with_tensors(
                pool,
                sides,
                (lent, indices),
                #[inline(always)]
                |dst, src, lent| match gathers {
                    true => Ok(dst.gather_with(src, indices, lent)?),
                    false => Ok(dst.scatter_with(src, indices, lent)?),
                },
            )
        })
    }
}

/// Sets row `i` of `dst` to row `indices[i]` of `src`, for `count` rows, converting as
/// `vtcm_convert` does. If any index is too large, nothing is written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_gather(
    pool: *mut vtcm_pool,
    dst: *const vtcm_tensor,
    src: *const vtcm_tensor,
    indices: *const u32,
    count: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { move_rows(pool, [dst, src], (indices, count), Lent::NONE, true) }
}

/// As `vtcm_gather`, with a workspace as for `vtcm_convert_with`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_gather_with(
    pool: *mut vtcm_pool,
    dst: *const vtcm_tensor,
    src: *const vtcm_tensor,
    indices: *const u32,
    count: usize,
    workspace: *mut c_void,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { move_rows(pool, [dst, src], (indices, count), Lent(workspace, size), true) }
}

/// As `vtcm_gather`, but sets row `indices[i]` to row `i`. Of equal indices, the last wins.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_scatter(
    pool: *mut vtcm_pool,
    dst: *const vtcm_tensor,
    src: *const vtcm_tensor,
    indices: *const u32,
    count: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { move_rows(pool, [dst, src], (indices, count), Lent::NONE, false) }
}

/// As `vtcm_scatter`, with a workspace as for `vtcm_convert_with`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_scatter_with(
    pool: *mut vtcm_pool,
    dst: *const vtcm_tensor,
    src: *const vtcm_tensor,
    indices: *const u32,
    count: usize,
    workspace: *mut c_void,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { move_rows(pool, [dst, src], (indices, count), Lent(workspace, size), false) }
}
