//! Typed, strided transfers, and croutons.

use vtcm::Span;
use vtcm::tensor::{Croutons, ElementType, Shape, Tensor, TensorMut};

use crate::buffer::{VTCM_SCOPE_VTCM, vtcm_layout};
use crate::objects::{transfer, vtcm_pool, vtcm_span};
use crate::pointer::{input, output};
use crate::status::{Failure, Result, VTCM_ERROR_ARGUMENT, bad, status, vtcm_status};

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

fn element_type(code: u32) -> Result<ElementType> {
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
    /// By default 1.
    pub stride: usize,
    /// By default `columns * stride`.
    pub pitch: usize,
}

impl vtcm_tensor {
    fn stride(&self) -> usize {
        self.stride.max(1)
    }

    fn pitch(&self) -> usize {
        if self.pitch == 0 { self.columns.saturating_mul(self.stride()) } else { self.pitch }
    }

    /// The span, and the bytes from the first element's start to the last one's end.
    pub(crate) fn side(&self) -> Result<(&vtcm_span, usize)> {
        let size = element_type(self.element)?.size();
        let advice = "rows is 0; for a request that moves nothing, copy 0 columns or 0 bytes";
        let row = self.rows.checked_sub(1).ok_or(Failure::Text(VTCM_ERROR_ARGUMENT, advice))?;
        let reach = self.columns.checked_sub(1).map_or(0, |column| {
            let last = row
                .saturating_mul(self.pitch())
                .saturating_add(column.saturating_mul(self.stride()));
            last.saturating_add(1).saturating_mul(size)
        });
        Ok((&self.span, reach))
    }

    fn shape(&self) -> Shape {
        Shape::matrix(self.rows, self.columns).with_stride(self.stride()).with_pitch(self.pitch())
    }

    pub(crate) fn over<'a>(&self, span: &'a Span) -> Result<Tensor<'a>> {
        Ok(Tensor::new(span, element_type(self.element)?, self.shape())?)
    }

    pub(crate) fn over_mut<'a>(&self, span: &'a mut Span) -> Result<TensorMut<'a>> {
        Ok(TensorMut::new(span, element_type(self.element)?, self.shape())?)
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
    unsafe {
        vtcm_pool::call(pool, |pool| {
            let (dst, src) = (input(dst)?, input(src)?);
            let convert = &mut |to: &mut Span, from: &Span| {
                Ok(dst.over_mut(to)?.copy_from(&src.over(from)?)?)
            };
            transfer(pool, dst.side()?, src.side()?, convert).map(drop)
        })
    }
}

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
    /// The form, and its bytes as croutons and as NHWC.
    fn checked(&self) -> Result<(Croutons, usize, usize)> {
        let element = element_type(self.element)?;
        let form = Croutons::new(element, self.nhwc)?.with_zero_point(self.zero_point);
        let nhwc_len = self.nhwc.into_iter().fold(element.size(), usize::saturating_mul);
        let packed_len = if nhwc_len == 0 { 0 } else { form.layout()?.capacity() };
        Ok((form, packed_len, nhwc_len))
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
        let found = input(form)?.checked()?.0.layout()?;
        output(layout)?.write(vtcm_layout {
            segments: found.segment_count(),
            segment_size: found.segment_len(),
            align: found.align(),
            boundary: 0,
            scope: VTCM_SCOPE_VTCM,
            flags: 0,
        });
        Ok(())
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
    unsafe {
        vtcm_pool::call(pool, |pool| {
            let (form, packed_len, nhwc_len) = input(form)?.checked()?;
            let (dst, src) = ((&input(croutons)?, packed_len), (&input(nhwc)?, nhwc_len));
            transfer(pool, dst, src, &mut |to, from| Ok(form.pack(to, from)?)).map(drop)
        })
    }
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
    unsafe {
        vtcm_pool::call(pool, |pool| {
            let (form, packed_len, nhwc_len) = input(form)?.checked()?;
            let (dst, src) = ((&input(nhwc)?, nhwc_len), (&input(croutons)?, packed_len));
            transfer(pool, dst, src, &mut |to, from| Ok(form.unpack(to, from)?)).map(drop)
        })
    }
}
