//! Reordering the axes of a tensor.
#![expect(unsafe_code)]

use super::route::{Geometry, LEAST_TRANSPOSE, PermuteRoute};
use super::{ElementType, Tensor, TensorMut, boxes, run};
use crate::arch::{self, StackWorkspace, indices};
use crate::buffer::RawOperand;
use crate::error::{Result, TensorError};
use crate::hook::Access;
use crate::layout::{Axes, Grid};

const AXES: usize = 4;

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
    #[inline]
    pub fn permute_from(
        &mut self,
        src: &Tensor<'_>,
        dims: [usize; AXES],
        order: [usize; AXES],
    ) -> Result<()> {
        self.permute_from_with(src, dims, order, &mut [])
    }

    /// As [`permute_from`](Self::permute_from), with a [workspace](super#workspace).
    ///
    /// # Errors
    /// As for that.
    pub fn permute_from_with(
        &mut self,
        src: &Tensor<'_>,
        dims: [usize; AXES],
        order: [usize; AXES],
        workspace: &mut [u8],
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
            unsafe { permute(dst, src, dims, order, workspace) };
        }
        Ok(())
    }
}

/// The axes, as few as can be, from the destination's innermost. A short row that stays whole becomes
/// one wider element, of the type that is returned.
#[inline(always)]
fn axes(
    dims @ [_, b, c, d]: [usize; AXES],
    [w, x, y, z]: [usize; AXES],
    same: Option<ElementType>,
) -> (Axes<AXES, 2>, Option<ElementType>) {
    let at = |all: &[usize; AXES], axis: usize| all.get(axis % AXES).copied().unwrap_or(1);
    let of = |all| [at(all, z), at(all, y), at(all, x), at(all, w)];
    let steps = [b * c * d, c * d, d, 1];
    let ([p, q, r, s], [e, f, g, h]) = (of(&dims), of(&steps));
    let Axes { lens: [row, p, q, r, s], steps: [_, [_, e, f, g, h]] } =
        Axes { lens: [1, p, q, r, s], steps: [[1, 1, p, p * q, p * q * r], [1, e, f, g, h]] }
            .merged();
    let wider = match same.map_or(0, |element| row * element.size()) {
        2 => Some(ElementType::U16),
        4 => Some(ElementType::U32),
        8 => Some(ElementType::I64),
        _ => None,
    };
    let shift = row.trailing_zeros();
    let (lens @ [p, q, r, _], steps) = match row == 1 || wider.is_some() {
        true => ([p, q, r, s], [e >> shift, f >> shift, g >> shift, h >> shift]),
        false => ([row, p, q, r], [1, e, f, g]),
    };
    (Axes { lens, steps: [[1, p, p * q, p * q * r], steps] }, wider)
}

/// # Safety
/// `order` names each axis once, and `dims` cover the elements of `src`, which are some and readable. As
/// many of `dst` are writable, and disjoint from them. Both are dense.
#[inline(always)]
unsafe fn permute(
    dst: RawOperand<'_>,
    src: RawOperand<'_>,
    dims: [usize; AXES],
    order: [usize; AXES],
    lent: &mut [u8],
) {
    let (mut grids, mut stack) = ([*dst.grid, *src.grid], StackWorkspace::new());
    let (mut axes, wider) =
        axes(dims, order, Some(src.grid.element).filter(|&from| from == dst.grid.element));
    grids.iter_mut().for_each(|grid| grid.element = wider.unwrap_or(grid.element));
    let (to, from) = (dst.with(&grids[0]), src.with(&grids[1]));
    let (target, source, workspace) = (Geometry::of(to), Geometry::of(from), stack.or(lent));
    let Axes { lens, steps: [_, steps] } = &axes;
    // A plane is a transpose if it has the source's innermost axis too. Else the longest is best.
    let merit = |len: usize, step: usize| if steps[0] == 1 || step == 1 { len } else { 1 };
    let rows = merit(lens[1], steps[1]).max(merit(lens[2], steps[2])).max(merit(lens[3], steps[3]));
    let (addrs, size) = ([target.addr, source.addr], from.grid.element.size());
    let route = PermuteRoute::choose(target, source, &axes, rows, workspace.len);
    // SAFETY: each route covers the caller's elements, and has the sides and the workspace that it was
    // chosen for.
    unsafe {
        match route {
            PermuteRoute::LookUp => return arch::look_up(addrs, size, lens, steps, workspace),
            PermuteRoute::Boxes => return boxes::copy(to, from, &axes, workspace),
            PermuteRoute::Planes => {}
        }
    }
    let are_flat = target.is_flat() & source.is_flat();
    first_plane(&mut grids, &mut axes, rows, are_flat);
    for [j, i] in indices([axes.lens[2], axes.lens[3]]) {
        for ((grid, whole), steps) in grids.iter_mut().zip([dst.grid, src.grid]).zip(&axes.steps) {
            grid.offset = whole.offset + (i * steps[3] + j * steps[2]) * grid.element.size();
        }
        // SAFETY: the plane is among the caller's elements, and its destination is ordered.
        unsafe { run::copy(dst.with(&grids[0]), src.with(&grids[1]), workspace) };
    }
}

/// Puts the two `axes` of the best plane first, and makes the `grids` those of that plane. The
/// destination's plane is ordered. `rows` is the length of the axis that makes the best plane with the first.
#[inline(never)]
fn first_plane(grids: &mut [Grid; 2], axes: &mut Axes<AXES, 2>, rows: usize, are_flat: bool) {
    if axes.lens[2] != 1 {
        let is_kept = axes.steps[1][0] == 1;
        // A small transpose goes an element at a time, for which the two longest axes are best.
        let is_small = !is_kept && axes.lens[0] * rows < 2 * LEAST_TRANSPOSE;
        let merit = |axes: &Axes<AXES, 2>, axis: usize| {
            let of = |all: &[usize; AXES]| all.get(axis % AXES).copied().unwrap_or(1);
            if is_kept || is_small || of(&axes.steps[1]) == 1 { of(&axes.lens) } else { 1 }
        };
        for &(kept, other) in
            [(1, 2), (1, 3), (0, 2), (0, 3)].iter().take(if is_small { 4 } else { 2 })
        {
            // Gaps between the elements of a row are slow to write in segments.
            let handicap = if kept == 0 && !are_flat { 8 } else { 1 };
            if merit(axes, other) > handicap * merit(axes, kept) {
                axes.swap(kept, other);
            }
        }
        if axes.steps[0][0] > axes.steps[0][1] {
            axes.swap(0, 1);
        }
    }
    for (grid, steps) in grids.iter_mut().zip(&axes.steps) {
        let distances = [steps[1], steps[0]].map(|step| step * grid.element.size());
        *grid = Grid::strided(grid.element, 0, [axes.lens[1], axes.lens[0]], distances);
    }
}
