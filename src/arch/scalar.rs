//! Element-by-element kernels. Every back end has them, for strides and for what is too short or
//! too rare to be worth a vector kernel.

use core::ptr;

use half::f16;

use super::number::Number;
use super::{ElementType, Rows};

/// Whether a [`Converter`] needs aligned elements. Hexagon's scalar unit has no unaligned access.
pub(crate) const ALIGNED_ELEMENTS: bool = cfg!(target_arch = "hexagon");

/// Converts a count of equally spaced elements, as `convert(dst, src, count)`.
///
/// # Safety
/// The source elements are readable, the destination's are writable, and no two overlap. If
/// [`ALIGNED_ELEMENTS`], each is aligned to its size.
pub(crate) type Converter = unsafe fn(Rows, Rows, usize);

/// The loop for a pair of types. It is all that exists once for each pair.
#[inline(never)]
pub(crate) fn converter(to: ElementType, from: ElementType) -> Converter {
    fn from_type<S: Number>(to: ElementType) -> Converter {
        match to {
            ElementType::U8 => convert::<u8, S>,
            ElementType::I8 => convert::<i8, S>,
            ElementType::I16 => convert::<i16, S>,
            ElementType::I32 => convert::<i32, S>,
            ElementType::F16 => convert::<f16, S>,
            ElementType::F32 => convert::<f32, S>,
            ElementType::F64 => convert::<f64, S>,
        }
    }
    match from {
        ElementType::U8 => from_type::<u8>(to),
        ElementType::I8 => from_type::<i8>(to),
        ElementType::I16 => from_type::<i16>(to),
        ElementType::I32 => from_type::<i32>(to),
        ElementType::F16 => from_type::<f16>(to),
        ElementType::F32 => from_type::<f32>(to),
        ElementType::F64 => from_type::<f64>(to),
    }
}

/// # Safety
/// As for a [`Converter`].
unsafe fn convert<D: Number, S: Number>(dst: Rows, src: Rows, count: usize) {
    let each = |dst_stride: usize, src_stride: usize| {
        let from = ptr::with_exposed_provenance::<S>(src.addr);
        let to = ptr::with_exposed_provenance_mut::<D>(dst.addr);
        for i in 0..count {
            // SAFETY: the caller vouches for each element, and any bits are a `Number`.
            unsafe {
                let (to, from) = (to.byte_add(i * dst_stride), from.byte_add(i * src_stride));
                if ALIGNED_ELEMENTS {
                    to.write(D::nearest(from.read().exact()));
                } else {
                    to.write_unaligned(D::nearest(from.read_unaligned().exact()));
                }
            }
        }
    };
    // Constant strides let the compiler vectorise. Where it cannot, a second loop is only bulk.
    let vectorises = cfg!(any(target_feature = "sse2", target_feature = "neon"));
    if vectorises && dst.stride == size_of::<D>() && src.stride == size_of::<S>() {
        each(size_of::<D>(), size_of::<S>());
    } else {
        each(dst.stride, src.stride);
    }
}

/// Copies `count` rows if `len` is the size of an element, and says whether it was. For rows so
/// short, a call or a vector for each would cost far more than the bytes.
///
/// # Safety
/// Every source row is readable, and every destination row is writable and overlaps no other row.
#[inline]
pub(crate) unsafe fn copy_elements(dst: Rows, src: Rows, len: usize, count: usize) -> bool {
    let kernel = match len {
        1 => copy_typed::<u8>,
        2 => copy_typed::<u16>,
        4 => copy_typed::<u32>,
        8 => copy_typed::<u64>,
        _ => return false,
    };
    // SAFETY: the caller's promise, for rows of `len`.
    unsafe { kernel(dst, src, count) };
    true
}

/// # Safety
/// As for [`copy_elements`], with rows of one `T`, an integer.
unsafe fn copy_typed<T>(dst: Rows, src: Rows, count: usize) {
    let from = ptr::with_exposed_provenance::<T>(src.addr);
    let to = ptr::with_exposed_provenance_mut::<T>(dst.addr);
    let rows = (0..count)
        .map(|i| (to.wrapping_byte_add(i * dst.stride), from.wrapping_byte_add(i * src.stride)));
    let low_bits = dst.addr | dst.stride | src.addr | src.stride;
    if ALIGNED_ELEMENTS && low_bits.is_multiple_of(size_of::<T>()) {
        // SAFETY: the caller vouches for each row, and all are aligned.
        rows.for_each(|(to, from)| unsafe { to.write(from.read()) });
    } else {
        // SAFETY: the caller vouches for each row.
        rows.for_each(|(to, from)| unsafe { to.write_unaligned(from.read_unaligned()) });
    }
}

/// Eight bytes to repeat, the first of them in the low bits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Motif(pub(crate) u64);

impl Motif {
    /// The motif as it goes on after `len` bytes.
    #[inline(always)]
    pub(crate) fn after(self, len: usize) -> Self {
        // Not one rotation by `len % 8` bytes: for Hexagon, rustc 1.95 drops the `% 8` from that,
        // and the shifts that it emits then smear the top bit.
        let step = |word: u64, bytes: u32| match len as u32 & bytes {
            0 => word,
            _ => word.rotate_right(8 * bytes),
        };
        Self(step(step(step(self.0, 4), 2), 1))
    }
}

/// Fills `len` bytes with `motif`, over and over.
///
/// # Safety
/// The bytes are writable.
#[inline]
pub(crate) unsafe fn repeat(dst: usize, motif: Motif, len: usize) {
    let start = ptr::with_exposed_provenance_mut::<u8>(dst);
    // SAFETY: the caller's promise; the bytes of a span are initialised.
    let bytes = unsafe { &mut *ptr::slice_from_raw_parts_mut(start, len) };
    let (head, words, tail) = bytemuck::pod_align_to_mut::<u8, u64>(bytes);
    let aligned = motif.after(head.len());
    words.fill(aligned.0.to_le());
    for (edge, motif) in [(head, motif), (tail, aligned)] {
        edge.iter_mut().enumerate().for_each(|(i, byte)| *byte = motif.after(i).0 as u8);
    }
}
/// Copies row `indices[i]` of `table` to row `i` of `list` if `GATHER`, and else the other way.
/// `cached` says that the source is worth prefetching.
///
/// # Safety
/// `len` is not zero. Of the rows of `len` named, the sources are readable, the destinations are
/// writable, and no source overlaps a destination.
#[inline(never)]
pub(crate) unsafe fn copy_indexed<const GATHER: bool>(
    list: Rows,
    table: Rows,
    indices: &[u32],
    len: usize,
    cached: bool,
) {
    for (position, &index) in indices.iter().enumerate() {
        let in_list = list.addr + position * list.stride;
        let in_table = table.addr + index as usize * table.stride;
        let (dst, src) = if GATHER { (in_list, in_table) } else { (in_table, in_list) };
        // SAFETY: the caller vouches for each row.
        unsafe { super::copy(dst, src, len, cached) };
    }
}
