//! Typed, strided transfers.

use vtcm::Span;
use vtcm::tensor::{ElementType, Shape, Tensor, TensorMut};

use crate::objects::{
    Flat, Object, Side, quick_call, transfer, transfer_short, vtcm_pool, vtcm_span,
};
use crate::pointer::{self, borrow, input};
use crate::status::{Failure, Result, VTCM_ERROR_OVERLAP, bad, invalid, vtcm_status};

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

/// A stride or a pitch of nothing. The header has it from `cbindgen.toml`.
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
    /// By default 1. For none, give `VTCM_REPEAT`.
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

/// Gives `work` the bytes and the description of `dst`, and the elements of `src`.
///
/// # Safety
/// The crate's contract.
#[inline(never)]
unsafe fn with_tensors(
    pool: &vtcm_pool,
    [dst, src]: [*const vtcm_tensor; 2],
    work: &dyn Fn(&mut Span, &vtcm_tensor, &Tensor<'_>) -> Result<()>,
) -> Result<()> {
    // SAFETY: the crate's contract.
    unsafe {
        let (dst, src) = (input(dst)?, input(src)?);
        transfer(&pool.table, [dst.side()?, src.side()?], |to, from| {
            work(to, &dst, &src.over(from)?)
        })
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
    #[inline(always)]
    unsafe fn short<const SHARED: bool>(
        pool: &vtcm_pool,
        [dst, src]: [*const vtcm_tensor; 2],
    ) -> Option<()> {
        // SAFETY: the crate's contract. The bytes are there, and are used only here.
        unsafe {
            let (dst, src) = (borrow(dst).ok()?, borrow(src).ok()?);
            transfer_short::<SHARED, _>(
                &pool.table,
                [dst.span.rest()?, src.span.rest()?],
                #[inline(always)]
                |sides @ [to, from]| {
                    let (to, from) = (&mut to.view(to.room), &from.view(from.room));
                    let (mut to, from) = (dst.over_mut(to).ok()?, src.over(from).ok()?);
                    let extents = [
                        extent(to.element_type(), to.shape()),
                        extent(from.element_type(), from.shape()),
                    ];
                    Flat::hold_apart(sides, extents).then_some(())?;
                    to.copy_from(&from).ok()
                },
                |(), _| (),
            )
        }
    }
    // SAFETY: the crate's contract.
    unsafe {
        quick_call!(short(pool, [dst, src]) else move |pool| {
            with_tensors(pool, [dst, src], &|to, dst, src| Ok(dst.over_mut(to)?.copy_from(src)?))
        })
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
    unsafe {
        Object::call(pool, |pool| {
            with_tensors(pool, [dst, src], &|to, dst, src| {
                Ok(dst.over_mut(to)?.permute_from(
                    src,
                    input(dims.cast())?,
                    input(order.cast())?,
                )?)
            })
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
        Object::call(pool, |pool| {
            let dst = input(dst)?;
            transfer(&pool.table, [dst.side()?, Side::NONE], |to, _| {
                Ok(dst.over_mut(to)?.fill(value)?)
            })
        })
    }
}

/// A list of rows, which must not be written once it has been checked.
///
/// # Safety
/// `indices` is null, or readable for `count` of them.
unsafe fn indices_outside<'a>(dst: &Span, indices: *const u32, count: usize) -> Result<&'a [u32]> {
    // SAFETY: the indices are readable, and are used only if the call does not write them.
    let indices = unsafe { pointer::table(indices, count) }?;
    let (start, end) = (indices.as_ptr().addr(), indices.as_ptr_range().end.addr());
    match dst.addresses().any(|piece| piece.start.max(start) < piece.end.min(end)) {
        true => Err(Failure::Text(VTCM_ERROR_OVERLAP, "the indices are in the destination")),
        false => Ok(indices),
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
    unsafe {
        Object::call(pool, |pool| {
            with_tensors(pool, [dst, src], &|to, dst, src| {
                let indices = indices_outside(to, indices, count)?;
                Ok(dst.over_mut(to)?.gather(src, indices)?)
            })
        })
    }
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
    unsafe {
        Object::call(pool, |pool| {
            with_tensors(pool, [dst, src], &|to, dst, src| {
                let indices = indices_outside(to, indices, count)?;
                Ok(dst.over_mut(to)?.scatter(src, indices)?)
            })
        })
    }
}
