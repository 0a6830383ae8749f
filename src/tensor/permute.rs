//! Reordering the axes of a tensor.
#![expect(unsafe_code)]

use core::mem::swap;

use super::grids::{LEAST_TRANSPOSE, copy_grid};
use super::{Tensor, TensorMut};
use crate::buffer::RawOperand;
use crate::error::{Result, TensorError};
use crate::hook::Access;
use crate::layout::Grid;

const AXES: usize = 4;

/// One axis of a permutation. Its steps count elements.
#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    dst_step: usize,
    src_step: usize,
}

impl Axis {
    const NONE: Self = Self { len: 1, dst_step: 1, src_step: 1 };
}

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
            unsafe { copy_planes(dst, src, axes(dims, order)) };
        }
        Ok(())
    }
}

/// The axes, as few as can be, from the innermost. The first two make the planes that are copied.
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
    // A plane is a transpose if it has the source's innermost axis too. Else the longest is best.
    let is_kept = axes[0].src_step == 1;
    let [mut columns, mut rows, mut inner, mut outer] = axes;
    for other in [&mut inner, &mut outer] {
        let is_better =
            if is_kept { other.len > rows.len } else { other.src_step == 1 && other.len != 1 };
        if is_better {
            swap(other, &mut rows);
        }
    }
    // Small planes would spend all their time on setting up, so take the two longest axes.
    if rows.len * columns.len < 2 * LEAST_TRANSPOSE {
        for other in [&mut inner, &mut outer] {
            let shorter = if rows.len < columns.len { &mut rows } else { &mut columns };
            if other.len > shorter.len {
                swap(other, shorter);
            }
        }
        if rows.dst_step < columns.dst_step {
            swap(&mut rows, &mut columns);
        }
    }
    [columns, rows, inner, outer]
}

/// # Safety
/// The axes cover the elements of `src`, which are readable, and as many of `dst`, which are
/// writable and disjoint from them. Both are dense.
unsafe fn copy_planes(dst: RawOperand<'_>, src: RawOperand<'_>, axes: [Axis; AXES]) {
    let [columns, rows, inner, outer] = axes;
    let first = |grid: &Grid, steps: [usize; 2]| {
        let distances = steps.map(|step| step * grid.element.size());
        Grid::strided(grid.element, grid.offset, [rows.len, columns.len], distances)
    };
    let mut to = first(dst.grid, [rows.dst_step, columns.dst_step]);
    let mut from = first(src.grid, [rows.src_step, columns.src_step]);
    for i in 0..outer.len {
        for j in 0..inner.len {
            let (target, source) =
                (i * outer.dst_step + j * inner.dst_step, i * outer.src_step + j * inner.src_step);
            to.offset = dst.grid.offset + target * to.element.size();
            from.offset = src.grid.offset + source * from.element.size();
            // SAFETY: the plane is among the caller's elements, and its destination is ordered.
            unsafe {
                copy_grid(RawOperand { grid: &to, ..dst }, RawOperand { grid: &from, ..src })
            };
        }
    }
}
