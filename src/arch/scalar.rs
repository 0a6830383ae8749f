//! Copies and fills, one element at a time. Every back end has them, for strides and for what is
//! too short to be worth a vector kernel.

use core::mem::MaybeUninit;
use core::ptr;

use super::rolled;
use crate::rows::Rows;

/// Whether typed accesses need aligned elements. Hexagon's scalar unit has no unaligned access.
pub(crate) const ALIGNED_ELEMENTS: bool = cfg!(target_arch = "hexagon");

/// Whether each row of `len`, on both sides, is one integer that the target can address.
#[inline(always)]
pub(super) fn are_elements(a: Rows, b: Rows, len: usize) -> bool {
    matches!(len, 1 | 2 | 4 | 8)
        && !(ALIGNED_ELEMENTS && (a.addr | a.pitch | b.addr | b.pitch) & (len - 1) != 0)
}

/// Copies `count` rows if each is one integer that the target can address, and says whether it did.
/// For rows so short, a call or a vector for each would cost far more than the bytes.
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
    if !are_elements(dst, src, len) {
        return false;
    }
    // SAFETY: the rows are accessible, and each is one integer of the kernel's size and alignment.
    unsafe { kernel(dst, src, count) };
    true
}

/// [`copy_elements`] for several `lines`, each of them `steps` after the one before it in the
/// destination and in the source.
///
/// # Safety
/// As for that, for each line. Steps are whole elements.
#[inline(never)]
pub(crate) unsafe fn copy_lines(
    [dst, src]: [Rows; 2],
    [len, count, lines]: [usize; 3],
    steps: [usize; 2],
) -> bool {
    let each = |copy: unsafe fn(usize, usize)| {
        for line in rolled(0..lines) {
            let (to, from) = (dst.addr + line * steps[0], src.addr + line * steps[1]);
            // SAFETY: the element is accessible, and has the size and alignment that `copy` needs.
            (0..count).for_each(|i| unsafe { copy(to + i * dst.pitch, from + i * src.pitch) });
        }
    };
    match if are_elements(dst, src, len) { len } else { 0 } {
        1 => each(copy_one::<u8>),
        2 => each(copy_one::<u16>),
        4 => each(copy_one::<u32>),
        _ => return false,
    }
    true
}

/// # Safety
/// As for [`copy_elements`], with rows of one `T`, an integer, aligned if [`ALIGNED_ELEMENTS`].
unsafe fn copy_typed<T>(dst: Rows, src: Rows, count: usize) {
    for i in 0..count {
        // SAFETY: the caller vouches for each row, and for its alignment.
        unsafe { copy_one::<T>(dst.addr + i * dst.pitch, src.addr + i * src.pitch) };
    }
}

/// # Safety
/// As for [`read`] and [`write()`].
#[inline(always)]
unsafe fn copy_one<T>(dst: usize, src: usize) {
    // SAFETY: the same conditions.
    unsafe {
        write::<T>(ptr::with_exposed_provenance_mut(dst), read(ptr::with_exposed_provenance(src)))
    }
}

/// # Safety
/// The element is readable, and aligned if [`ALIGNED_ELEMENTS`].
#[inline(always)]
pub(super) unsafe fn read<T>(from: *const T) -> T {
    // SAFETY: it is readable, and aligned where that is assumed.
    unsafe { if ALIGNED_ELEMENTS { from.read() } else { from.read_unaligned() } }
}

/// # Safety
/// The element is writable, and aligned if [`ALIGNED_ELEMENTS`].
#[inline(always)]
pub(super) unsafe fn write<T>(to: *mut T, value: T) {
    // SAFETY: it is writable, and aligned where that is assumed.
    unsafe { if ALIGNED_ELEMENTS { to.write(value) } else { to.write_unaligned(value) } }
}

/// Eight bytes to repeat, the first of them in the low bits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FillPattern(pub(crate) u64);

impl FillPattern {
    /// The element of `size` bytes at `addr`, repeated.
    ///
    /// # Safety
    /// The element is readable, at any alignment.
    #[inline(always)]
    pub(crate) unsafe fn of_element(addr: usize, size: usize) -> Self {
        let from = ptr::with_exposed_provenance::<u8>(addr);
        // SAFETY: each case reads `size` bytes.
        Self(unsafe {
            match size {
                1 => u64::from(from.read()) * 0x0101_0101_0101_0101,
                2 => u64::from(u16::from_le_bytes(*from.cast())) * 0x0001_0001_0001_0001,
                4 => u64::from(u32::from_le_bytes(*from.cast())) * 0x0000_0001_0000_0001,
                _ => u64::from_le_bytes(*from.cast()),
            }
        })
    }

    /// The pattern as it goes on after `len` bytes.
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

/// Fills each of `count` rows of `len` bytes with `pattern`, over and over.
///
/// # Safety
/// `len` and `count` are not zero. The rows are writable, and each is after the one before it.
#[inline(never)]
pub(crate) unsafe fn repeat_rows(dst: Rows, pattern: FillPattern, len: usize, count: usize) {
    let word = pattern.0.to_le();
    let element = Rows { addr: (&raw const word).expose_provenance(), pitch: 0 };
    // SAFETY: the rows are writable, and `word` is as long as any that is copied from it.
    unsafe {
        if copy_elements(dst, element, len, count) {
            return;
        }
        if pattern.after(1).0 == pattern.0 {
            return super::fill_rows(dst, pattern.0 as u8, len, count);
        }
        rolled(0..count).for_each(|row| repeat(dst.addr + row * dst.pitch, pattern, len));
    }
}

/// # Safety
/// The bytes are writable.
#[inline]
unsafe fn repeat(dst: usize, pattern: FillPattern, len: usize) {
    let start = ptr::with_exposed_provenance_mut::<u8>(dst);
    // SAFETY: the bytes are writable. Those of a workspace may be uninitialised, and are not read.
    let (head, words, tail) = unsafe {
        (*ptr::slice_from_raw_parts_mut(start.cast::<MaybeUninit<u8>>(), len))
            .align_to_mut::<MaybeUninit<u64>>()
    };
    let aligned = pattern.after(head.len());
    words.iter_mut().for_each(|word| _ = word.write(aligned.0.to_le()));
    for (edge, pattern) in [(head, pattern), (tail, aligned)] {
        edge.iter_mut().enumerate().for_each(|(i, byte)| _ = byte.write(pattern.after(i).0 as u8));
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
    debug_assert!(len != 0, "rows are not empty");
    let rows = indices.iter().enumerate().map(|(position, &index)| {
        let in_list = list.addr + position * list.pitch;
        let in_table = table.addr + index as usize * table.pitch;
        if GATHER { (in_list, in_table) } else { (in_table, in_list) }
    });
    // SAFETY: the caller vouches for each row, and `are_elements` for those that are typed.
    unsafe {
        match if are_elements(list, table, len) { len } else { 0 } {
            1 => rows.for_each(|(dst, src)| copy_one::<u8>(dst, src)),
            2 => rows.for_each(|(dst, src)| copy_one::<u16>(dst, src)),
            4 => rows.for_each(|(dst, src)| copy_one::<u32>(dst, src)),
            8 => rows.for_each(|(dst, src)| copy_one::<u64>(dst, src)),
            _ => rows.for_each(|(dst, src)| super::copy(dst, src, len, cached)),
        }
    }
}
