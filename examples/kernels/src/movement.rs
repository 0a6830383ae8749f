//! Operators that only move elements.

use vtcm::Result;
use vtcm::executor::{Band, BandMut, Call};

use crate::band::{pixel, pixel_mut, pixels};
use crate::fixed::quantised;

/// Copies `x` into `y`, after the positions that come before it.
fn insert(y: &mut BandMut<'_>, x: &Band) -> Result<()> {
    for [row, column] in pixels(x) {
        let to = pixel_mut::<i8>(y, [x.before[0] + row, x.before[1] + column])?;
        to[x.before[2]..][..x.extent[2]].copy_from_slice(pixel(x, [row, column])?);
    }
    Ok(())
}

pub fn concatenate(call: &Call) -> Result<()> {
    let mut y = call.output(0)?;
    (0..call.operator().input_count as usize)
        .try_for_each(|position| insert(&mut y, call.input(position)?))
}

pub fn pad(call: &Call) -> Result<()> {
    let mut y = call.output(0)?;
    let fill = quantised(y.tensor(), call.operator().values[0]) as i8;
    pixels(&y).try_for_each(|at| pixel_mut(&mut y, at).map(|channels| channels.fill(fill)))?;
    insert(&mut y, call.input(0)?)
}

/// For elements of any type.
pub fn reshape(call: &Call) -> Result<()> {
    let (x, mut y) = (call.input(0)?, call.output(0)?);
    let size = x.tensor().element_bits as usize / 8;
    let bytes_of = |band: &Band, column: usize| {
        column * band.pitch * size..(column * band.pitch + band.extent[2]) * size
    };
    let (mut sources, mut from) = (pixels(x), &[][..]);
    for [row, column] in pixels(&y) {
        let range = bytes_of(&y, column);
        for to in &mut y.row_mut::<u8>(row)?[range] {
            if let Some([row, column]) = from.is_empty().then(|| sources.next()).flatten() {
                from = &x.row::<u8>(row)?[bytes_of(x, column)];
            }
            (*to, from) = (from[0], &from[1..]);
        }
    }
    Ok(())
}
