//! Cuts a tensor into strips for the crouton kernels, and stages what they cannot address.

use super::Croutons;
use crate::arch::{
    self, CROUTON, CROUTON_ALIGN, CROUTON_CHANNELS, CROUTON_ROWS, StackWorkspace, Strip, Workspace,
    cut,
};
use crate::buffer::{Chain, RawSpan, copy_chains};
use crate::layout::{Axes, Side};
use crate::rows::Rows;
use crate::tensor::segments::{Position, exchange, ordered};

/// The most croutons in a strip, and in one that is staged.
const MOST: usize = 32;
const MOST_STAGED: usize = 2;
/// The bytes in a row of a crouton.
const ROW: usize = CROUTON / CROUTON_ROWS;

impl Croutons {
    /// # Safety
    /// The spans are disjoint and hold the tensor's two forms. The destination, which is `croutons`
    /// if `PACK`, is writable, and the other is readable.
    pub(super) unsafe fn each_strip<const PACK: bool>(
        &self,
        croutons: &RawSpan,
        nhwc: &RawSpan,
        lent: &mut [u8],
    ) {
        if self.packed_len == 0 {
            return;
        }
        let ([batch, height, width, channels], size) = (self.nhwc, self.element.size());
        let [image_pitch, row_pitch, pixel_stride] = self.pitches;
        let (wide, pixel_len) = (size == 2, CROUTON_CHANNELS * size);
        let (tile_width, deep) = (8 >> u32::from(wide), channels.div_ceil(CROUTON_CHANNELS));
        let first = nhwc.seek(self.offset);
        let is_flat = self.extent <= first.contiguous();
        let mut stack = StackWorkspace::new();
        let workspace = stack.or(lent);
        let is_roomy = workspace.len >= 2 * MOST_STAGED * CROUTON + Workspace::LEAST;
        let most_staged = if is_roomy { MOST_STAGED } else { 1 };
        let mut most = if is_flat { MOST } else { most_staged };
        // Any address will do until the table is filled. Zeros would be a slow call of `memset`.
        let (mut next, mut table) = (croutons.start(), [first.addr(); MOST]);

        for image in 0..batch {
            for (y, rows) in cut(height, CROUTON_ROWS) {
                let (mut x, mut block) = (0, 0);
                while x < width {
                    // A strip is some whole pixels, or some channels of one crouton's pixels.
                    let blocks = most.min(deep - block);
                    let tiles = (most >> deep.next_power_of_two().trailing_zeros()).max(1);
                    let columns = (width - x).min(tiles * tile_width);
                    let count = (columns * size).div_ceil(8) * blocks;
                    let offset =
                        image * image_pitch + y * row_pitch + x * pixel_stride + block * pixel_len;
                    let table = table.get_mut(..count).unwrap_or_default();
                    let is_located = locate(table, &mut next);
                    if !is_located && most != most_staged {
                        most = most_staged;
                        continue;
                    }
                    let strip = &Strip {
                        wide,
                        rows,
                        columns,
                        height: CROUTON_ROWS,
                        padding: self.padding,
                        depth: (channels * size - block * pixel_len).min(blocks * pixel_len),
                        row_pitch,
                        pixel_stride,
                        pixels: first.addr().wrapping_add(offset),
                        croutons: table,
                    };
                    (x, block) =
                        if block + blocks == deep { (x + columns, 0) } else { (x, block + blocks) };
                    if !(is_flat && is_located) {
                        let (pixels, cut) =
                            ((nhwc, self.offset + offset), (!is_located).then_some(&mut next));
                        // SAFETY: the spans hold the strip, which is short enough to stage.
                        unsafe { move_staged::<PACK>(strip, pixels, cut, workspace) };
                        continue;
                    }
                    // Prefetch the start of each row of the next strip, assuming the same shape.
                    let line = image * image_pitch + y * row_pitch;
                    let ahead = match (x < width, y + rows < height) {
                        (true, _) => line + x * pixel_stride + block * pixel_len,
                        (false, true) => line + rows * row_pitch,
                        (false, false) => (image + 1).wrapping_mul(image_pitch),
                    };
                    if PACK && nhwc.is_cached() && ahead < self.extent {
                        let ahead = Rows { addr: first.addr() + ahead, pitch: row_pitch };
                        // SAFETY: that is a byte of the pixels.
                        unsafe { arch::fetch_rows(ahead, strip.row_extent().min(1024), rows) };
                    }
                    // SAFETY: the spans hold the strip, at these addresses.
                    unsafe { arch::move_strip::<PACK>(strip, workspace) };
                }
            }
        }
    }
}

/// Stages the pixels, which are at an offset in a span, if a segment's end cuts them. If `unlocated` is
/// the position of the croutons, it stages those too, and moves past them.
///
/// # Safety
/// As for [`Croutons::each_strip`]. The strip has one crouton, or as many as the workspace holds in both
/// forms beside [`Workspace::LEAST`].
#[inline(never)]
unsafe fn move_staged<const PACK: bool>(
    strip: &Strip<'_>,
    (nhwc, offset): Position<'_>,
    mut unlocated: Option<&mut Chain>,
    mut workspace: Workspace,
) {
    let Strip { rows, columns, depth, row_pitch, pixel_stride, croutons, .. } = *strip;
    let first = nhwc.seek(offset);
    let (first, is_cut) = (first.addr(), strip.extent() > first.contiguous());
    // A small workspace holds only a row or two of the strip at a time.
    let stages = usize::from(is_cut) + usize::from(unlocated.is_some());
    let is_roomy = workspace.len >= stages * croutons.len() * CROUTON + Workspace::LEAST;
    let height = if is_roomy { CROUTON_ROWS } else { 3 - stages };
    let len = croutons.len() * height * ROW;
    let unpacked = workspace.take(if is_cut { len } else { 0 });
    let packed = workspace.take(if unlocated.is_some() { len } else { 0 });

    for (y, _) in cut(if PACK || unlocated.is_some() { CROUTON_ROWS } else { rows }, height) {
        let table = [0, 1].map(|i| match croutons.get(i) {
            Some(crouton) if unlocated.is_none() => crouton + y * ROW,
            _ => packed + i * CROUTON,
        });
        let (rows, croutons) =
            (rows.saturating_sub(y).min(height), table.get(..croutons.len()).unwrap_or_default());
        let pixels = first.wrapping_add(y.wrapping_mul(row_pitch));
        let mut band = Strip { rows, height, pixels, croutons, ..*strip };
        if is_cut {
            (band.pixels, band.pixel_stride, band.row_pitch) = (unpacked, depth, columns * depth);
        }
        let mut move_side = |is_pixels: bool| match &mut unlocated {
            _ if is_pixels && is_cut && rows != 0 => {
                let axes =
                    &Axes::rows(depth, [(columns, pixel_stride), (rows, row_pitch)]).merged();
                let staged = Rows { addr: unpacked, pitch: axes.lens[0] };
                // SAFETY: the span and the stage hold the band's pixels.
                unsafe { exchange((nhwc, offset + y * row_pitch), axes, staged, !PACK) };
            }
            Some(position) if !is_pixels => {
                let stage = Chain::flat(packed, len);
                let (dst, src) = ordered(&**position, &stage, PACK);
                // SAFETY: the span and the stage hold the band's rows of the croutons.
                unsafe { copy_chains(dst, src, len, false) };
                position.skip(len);
            }
            _ => {}
        };
        move_side(PACK);
        // SAFETY: the band's addresses are those of the spans or of their stages.
        unsafe {
            if rows != 0 {
                arch::move_strip::<PACK>(&band, workspace);
            } else if PACK {
                arch::repeat_rows(Rows { addr: table[0], pitch: len }, strip.padding, len, 1);
            }
        }
        move_side(!PACK);
    }
}

/// Fills `table` with the addresses of the next croutons and moves past them, if each is contiguous
/// and aligned.
#[inline(always)]
fn locate(table: &mut [usize], next: &mut Chain) -> bool {
    let (first, contiguous) = next.piece();
    if contiguous >= table.len() * CROUTON && first.is_multiple_of(CROUTON_ALIGN) {
        table.iter_mut().enumerate().for_each(|(i, crouton)| *crouton = first + i * CROUTON);
        next.advance(table.len() * CROUTON);
        return true;
    }
    let mut position = *next;
    for crouton in table {
        let (addr, contiguous) = position.piece();
        if contiguous < CROUTON || !addr.is_multiple_of(CROUTON_ALIGN) {
            return false;
        }
        position.advance(CROUTON);
        *crouton = addr;
    }
    *next = position;
    true
}
