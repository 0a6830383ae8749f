//! Reordering the axes of a tensor.
#![expect(unsafe_code)]

use core::mem::swap;

use super::boxes::{self, AXES, Axis};
use super::grids::copy_grid;
use super::{ElementType, Tensor, TensorMut};
use crate::arch::{self, Repeat, STAGE, VECTOR, indices};
use crate::buffer::RawOperand;
use crate::error::{Result, TensorError};
use crate::hook::Access;
use crate::layout::Grid;

impl TensorMut<'_> {
    /// Copies `src`, seen as an array of `dims`, to the leading elements with its axes reordered:
    /// axis `i` of the result is axis `order[i]` of the source. It [converts](super#conversion) if
    /// the two types differ. For fewer than four axes, start `dims` with ones.
    ///
    /// ```
    /// use vtcm::tensor::TensorMut;
    ///
    /// let (nchw, mut nhwc) = (*b"rrrrggggbbbb", [0u8; 12]);
    /// TensorMut::from(&mut nhwc[..]).permute_from(&nchw[..].into(), [1, 3, 2, 2], [0, 2, 3, 1])?;
    /// assert_eq!(&nhwc, b"rgbrgbrgbrgb");
    /// # Ok::<(), vtcm::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`TensorError::BadAxis`], [`TensorError::DimensionsDiffer`], [`TensorError::NotDense`] if
    /// either tensor has gaps, or [`TooManyElements`](crate::Error::TooManyElements).
    pub fn permute_from(
        &mut self,
        src: &Tensor<'_>,
        dims: [usize; AXES],
        order: [usize; AXES],
    ) -> Result<()> {
        let mut seen = [false; AXES];
        for axis in order {
            match seen.get_mut(axis) {
                Some(seen @ false) => *seen = true,
                _ => return Err(TensorError::BadAxis { axis, axes: AXES }.into()),
            }
        }
        let (product, elements) = (dims.into_iter().fold(1, usize::saturating_mul), src.len());
        if product != elements {
            return Err(TensorError::DimensionsDiffer { product, elements }.into());
        }
        if let Some(grid) = [self.raw().grid, src.raw().grid].iter().find(|grid| !grid.is_dense()) {
            return Err(TensorError::NotDense { rows: grid.rows, columns: grid.columns }.into());
        }
        self.claim(elements)?;
        let (dst, src) = (self.raw(), src.raw());
        src.announce_read();
        dst.announce(Access::Write, elements * dst.grid.element.size());
        if elements != 0 {
            // SAFETY: a tensor is readable, `claim` succeeded, and a mutable borrow excludes `src`.
            unsafe { permute(dst, src, axes(dims, order)) };
        }
        Ok(())
    }
}

/// The axes, as few as can be, from the destination's innermost.
fn axes(dims: [usize; AXES], order: [usize; AXES]) -> [Axis; AXES] {
    let [_, b, c, d] = dims;
    let source = [(dims[0], b * c * d), (b, c * d), (c, d), (d, 1)];
    let (mut axes, mut dst_step) = ([Axis::NONE; AXES], 1);
    let mut count = 0usize;
    for &(len, src_step) in order.iter().rev().filter_map(|&axis| source.get(axis)) {
        match axes.get_mut(count.wrapping_sub(1)) {
            _ if len == 1 => {}
            Some(inner) if inner.len * inner.src_step == src_step => inner.len *= len,
            _ => {
                if let Some(axis) = axes.get_mut(count) {
                    *axis = Axis { len, dst_step, src_step };
                }
                count += 1;
            }
        }
        dst_step *= len;
    }
    axes
}

/// # Safety
/// The axes cover the elements of `src`, which are readable, and as many of `dst`, which are
/// writable and disjoint from them. Both are dense.
#[inline(always)]
unsafe fn permute(dst: RawOperand<'_>, src: RawOperand<'_>, mut axes: [Axis; AXES]) {
    let (mut to, mut from) = (*dst.grid, *src.grid);
    // A short row that stays whole is one wider element.
    let [row, b, c, d] = axes;
    let wider = match row.len * from.element.size() {
        2 => Some(ElementType::U16),
        4 => Some(ElementType::U32),
        8 => Some(ElementType::I64),
        _ => None,
    };
    if let (Some(element), true) = (wider, row.src_step == 1 && to.element == from.element) {
        let shift = row.len.trailing_zeros();
        let widened = |axis: Axis| Axis {
            dst_step: axis.dst_step >> shift,
            src_step: axis.src_step >> shift,
            ..axis
        };
        (to.element, from.element, axes) = (element, element, [b, c, d, Axis::NONE].map(widened));
    }
    let (dst, src) = (RawOperand { grid: &to, ..dst }, RawOperand { grid: &from, ..src });

    // A plane is a transpose if it has the source's innermost axis too. Else the longest is best.
    let [columns, mut rows, mut inner, mut outer] = axes;
    let is_kept = columns.src_step == 1;
    for other in [&mut inner, &mut outer] {
        let is_better = if is_kept { other.len > rows.len } else { other.src_step == 1 };
        if is_better {
            swap(other, &mut rows);
        }
    }
    let (row, planes) = (columns.len * from.element.size(), inner.len * outer.len);
    let addrs = dst.addr().zip(src.addr());
    let is_large = row * rows.len >= STAGE / 2 && (!is_kept || row >= VECTOR);
    let is_plain = to.element == from.element && rows.len != 1 && !is_large;
    // SAFETY: each covers the caller's elements. With more than one plane, three axes are real.
    unsafe {
        if let (Some((target, source)), true) = (addrs, is_plain) {
            let size = from.element.size();
            let repeat = |axis: Axis| Repeat { count: axis.len, pitch: axis.src_step * size };
            let [a, b, c, d] = axes;
            if arch::permute_directly(
                target,
                source,
                size,
                &[repeat(a), repeat(b), repeat(c), repeat(d)],
            ) {
                return;
            }
        }
        if planes == 1 || (is_large && addrs.is_some()) {
            copy_planes(dst, src, [columns, rows, inner, outer]);
        } else {
            boxes::copy(dst, src, &axes);
        }
    }
}

/// Copies each plane of the first two axes by itself.
///
/// # Safety
/// As for [`permute`]; the first axis is the destination's innermost.
#[inline(always)]
unsafe fn copy_planes(dst: RawOperand<'_>, src: RawOperand<'_>, axes: [Axis; AXES]) {
    let [columns, rows, inner, outer] = axes;
    let (counts, dst_size, size) =
        ([rows.len, columns.len], dst.grid.element.size(), src.grid.element.size());
    let mut to = Grid::strided(dst.grid.element, 0, counts, [rows.dst_step * dst_size, dst_size]);
    let mut from =
        Grid::strided(src.grid.element, 0, counts, [rows.src_step * size, columns.src_step * size]);
    for [j, i] in indices([inner.len, outer.len]) {
        let (target, source) =
            (i * outer.dst_step + j * inner.dst_step, i * outer.src_step + j * inner.src_step);
        to.offset = dst.grid.offset + target * to.element.size();
        from.offset = src.grid.offset + source * from.element.size();
        // SAFETY: the plane is among the caller's elements, and its destination is ordered.
        unsafe { copy_grid(RawOperand { grid: &to, ..dst }, RawOperand { grid: &from, ..src }) };
    }
}
