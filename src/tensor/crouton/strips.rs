//! Cuts a tensor into strips for the crouton kernels, and stages what they cannot address.

use super::Croutons;
use crate::arch::{
    self, CROUTON, CROUTON_ALIGN, CROUTON_CHANNELS, CROUTON_ROWS, STAGE, Stage, Strip, cut,
};
use crate::buffer::{Chain, RawSpan, copy_chains};
use crate::layout::{Side, Spacing, Strided};
use crate::rows::Rows;
use crate::tensor::stream;

/// The most croutons in a strip.
const MOST: usize = 32;
/// The most croutons in a strip that may need a stage. Its two forms take one stage in all.
const MOST_STAGED: usize = (STAGE / 2).div_ceil(CROUTON);

impl Croutons {
    /// # Safety
    /// The spans are disjoint and hold the tensor's two forms. The destination, which is `croutons`
    /// if `PACK`, is writable, and the other is readable.
    pub(super) unsafe fn each_strip<const PACK: bool>(&self, croutons: &RawSpan, nhwc: &RawSpan) {
        if self.packed_len == 0 {
            return;
        }
        let ([batch, height, width, channels], size) = (self.nhwc, self.element.size());
        let [image_pitch, row_pitch, pixel_stride] = self.pitches;
        let (wide, pixel_len) = (size == 2, CROUTON_CHANNELS * size);
        let (tile_width, deep) = (8 >> u32::from(wide), channels.div_ceil(CROUTON_CHANNELS));
        let first = nhwc.seek(self.offset);
        let is_flat = self.extent <= first.contiguous();
        let mut most = if is_flat { MOST } else { MOST_STAGED };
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
                    if !is_located && most != MOST_STAGED {
                        most = MOST_STAGED;
                        continue;
                    }
                    let strip = Strip {
                        wide,
                        rows,
                        columns,
                        depth: (channels * size - block * pixel_len).min(blocks * pixel_len),
                        row_pitch,
                        pixel_stride,
                        pixels: first.addr().wrapping_add(offset),
                        croutons: table,
                    };
                    (x, block) =
                        if block + blocks == deep { (x + columns, 0) } else { (x, block + blocks) };
                    // SAFETY: the spans hold the strip, and its addresses are used where they hold.
                    unsafe {
                        if is_flat && is_located {
                            if PACK && nhwc.is_cached() {
                                let line = image * image_pitch + y * row_pitch;
                                let next = match (x < width, y + rows < height) {
                                    (true, _) => line + x * pixel_stride + block * pixel_len,
                                    (false, true) => line + rows * row_pitch,
                                    (false, false) => (image + 1).wrapping_mul(image_pitch),
                                };
                                if next < self.extent {
                                    fetch(first.addr() + next, &strip);
                                }
                            }
                            self.run::<PACK>(&strip);
                        } else {
                            let croutons = (!is_located).then_some(&mut next);
                            self.run_staged::<PACK>(
                                strip,
                                nhwc.seek(self.offset + offset),
                                croutons,
                            );
                        }
                    }
                }
            }
        }
    }

    /// # Safety
    /// The strip's addresses hold, on the terms of [`each_strip`](Self::each_strip).
    #[inline(always)]
    unsafe fn run<const PACK: bool>(&self, strip: &Strip<'_>) {
        // SAFETY: the source is readable, and the destination is writable and disjoint from it.
        unsafe {
            if PACK { arch::pack_strip(strip, self.padding) } else { arch::unpack_strip(strip) }
        }
    }

    /// Stages the pixels if a segment's end cuts them. If `unlocated` is the position of the
    /// croutons, it stages those too, and moves past them.
    ///
    /// # Safety
    /// As for [`each_strip`](Self::each_strip). The strip has at most [`MOST_STAGED`] croutons, and
    /// its first pixel is at `pixels`.
    #[inline(never)]
    unsafe fn run_staged<const PACK: bool>(
        &self,
        strip: Strip<'_>,
        pixels: Chain,
        unlocated: Option<&mut Chain>,
    ) {
        let mut stages = [Stage::<{ MOST_STAGED * CROUTON }>::new(), Stage::new()];
        let (unpacked, packed) = (stages[0].addr(), stages[1].addr());
        let Strip { rows, columns, depth, .. } = strip;
        let (len, packed_len) = (rows * columns * depth, strip.croutons.len() * CROUTON);
        let table: [usize; MOST_STAGED] = core::array::from_fn(|i| packed + i * CROUTON);
        let stage = Chain::flat(packed, packed_len);

        let mut staged = Strip { pixels: pixels.addr(), ..strip };
        let mut scattered = (strip.extent() > pixels.contiguous()).then(|| {
            (staged.pixels, staged.pixel_stride, staged.row_pitch) =
                (unpacked, depth, columns * depth);
            Strided::new(pixels, spacing(&strip))
        });
        if unlocated.is_some() {
            staged.croutons = table.get(..strip.croutons.len()).unwrap_or_default();
        }
        // SAFETY: each stage holds its form of the strip, and the spans hold the rest.
        unsafe {
            match (PACK, &mut scattered, &unlocated) {
                (true, Some(pixels), _) => stream::read(unpacked, pixels, len, false),
                (false, _, Some(croutons)) => copy_chains(&stage, croutons, packed_len, false),
                _ => {}
            }
            self.run::<PACK>(&staged);
            match (PACK, &mut scattered, &unlocated) {
                (false, Some(pixels), _) => stream::write(pixels, unpacked, len),
                (true, _, Some(croutons)) => copy_chains(croutons, &stage, packed_len, false),
                _ => {}
            }
        }
        if let Some(croutons) = unlocated {
            croutons.skip(packed_len);
        }
    }
}

/// The bytes of a strip's pixels, in the longest units.
fn spacing(strip: &Strip<'_>) -> Spacing {
    let (gap, row) = (strip.pixel_stride - strip.depth, strip.row_extent());
    match (gap, strip.row_pitch - row) {
        (0, 0) => Spacing::dense(strip.rows * row),
        (0, row_gap) => Spacing { unit: row, gap: row_gap, per_row: strip.rows, row_gap },
        (_, row_gap) => Spacing { unit: strip.depth, gap, per_row: strip.columns, row_gap },
    }
}

/// Asks for the start of each row of the strip at `pixels`, which is taken to be like `strip`.
///
/// # Safety
/// The byte at `pixels` is readable.
#[inline(always)]
unsafe fn fetch(pixels: usize, strip: &Strip<'_>) {
    const PER_ROW: usize = 1024;
    let rows = Rows { addr: pixels, pitch: strip.row_pitch };
    // SAFETY: the same condition.
    unsafe { arch::fetch_rows(rows, strip.row_extent().min(PER_ROW), strip.rows) };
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
