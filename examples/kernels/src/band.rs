//! Ways to go through a band.

use core::ops::Range;

use vtcm::Result;
use vtcm::executor::{Band, BandMut};
use vtcm::program::Window;
use vtcm::tensor::Element;

/// Each row and column of a band.
pub fn pixels(band: &Band) -> impl Iterator<Item = [usize; 2]> + use<> {
    let [rows, columns, _] = band.extent;
    (0..rows).flat_map(move |row| (0..columns).map(move |column| [row, column]))
}

/// The channels at a row and a column.
#[inline]
pub fn pixel<T: Element>(band: &Band, [row, column]: [usize; 2]) -> Result<&[T]> {
    Ok(&band.row(row)?[column * band.pitch..][..band.extent[2]])
}

#[inline]
pub fn pixel_mut<'a, T: Element>(
    band: &'a mut BandMut<'_>,
    [row, column]: [usize; 2],
) -> Result<&'a mut [T]> {
    let (first, channels) = (column * band.pitch, band.extent[2]);
    Ok(&mut band.row_mut(row)?[first..][..channels])
}

/// The place of element `index` of a band, counting in order.
pub fn place(band: &Band, index: usize) -> ([usize; 2], usize) {
    let [_, columns, channels] = band.extent;
    ([index / channels / columns, index / channels % columns], index % channels)
}

/// The taps of the window for position `at` of an output's band, with their positions in the `input`'s band on
/// that `axis`. Those in the padding are left out.
#[inline]
pub fn taps(
    window: &Window,
    input: &Band,
    axis: usize,
    at: usize,
) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
    let (first, dilation) =
        ((at * window.stride as usize).wrapping_sub(input.before[axis]), window.dilation as usize);
    let inside: Range<usize> = 0..input.extent[axis];
    let positions =
        (0..window.size as usize).map(move |tap| (tap, first.wrapping_add(tap * dilation)));
    positions.filter(move |(_, position)| inside.contains(position))
}
