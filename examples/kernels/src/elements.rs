//! Operators on single elements.

use vtcm::Result;
use vtcm::executor::{Band, Call};
use vtcm::tensor::ElementType::{F32, U8};

use crate::band::{pixel, pixel_mut, pixels};
use crate::fixed::{Factor, Limits, quantised};

/// The bits of fraction that an addition works with.
const ADD_SHIFT: u32 = 20;

pub fn add(call: &Call) -> Result<()> {
    let (inputs, mut y) = ([call.input(0)?, call.input(1)?], call.output(0)?);
    let (output, unit) =
        (*y.tensor(), 2.0 * f64::from(inputs[0].tensor().scale.max(inputs[1].tensor().scale)));
    let factors = inputs.map(|x| Factor::new(f64::from(x.tensor().scale) / unit));
    let back = Factor::new(unit / (f64::from(1 << ADD_SHIFT) * f64::from(output.scale)));
    let limits = Limits::new(call.operator(), &output);
    for at in pixels(&y) {
        // An axis that is broadcast has one position.
        let broadcast = |x: &Band| [0, 1].map(|axis| at[axis].min(x.extent[axis] - 1));
        let sides = [
            pixel::<i8>(inputs[0], broadcast(inputs[0]))?,
            pixel(inputs[1], broadcast(inputs[1]))?,
        ];
        for (channel, y) in pixel_mut(&mut y, at)?.iter_mut().enumerate() {
            let term = |side: usize| {
                let x = sides[side][channel.min(sides[side].len() - 1)];
                factors[side].apply((i32::from(x) - inputs[side].tensor().zero_point) << ADD_SHIFT)
            };
            *y = limits.clamp(back.apply(term(0) + term(1)) + output.zero_point);
        }
    }
    Ok(())
}

/// Between int8 and any of int8, uint8 and float.
pub fn quantise(call: &Call) -> Result<()> {
    let (x, mut y) = (call.input(0)?, call.output(0)?);
    let (input, output) = (x.tensor(), *y.tensor());
    let factor = Factor::new(f64::from(input.scale) / f64::from(output.scale));
    let is_unsigned = [input, &output].map(|it| it.element_type() == Some(U8));
    let steps = |byte: u8| if is_unsigned[0] { i32::from(byte) } else { i32::from(byte as i8) } - input.zero_point;
    let byte = |value: i32| if is_unsigned[1] { value.clamp(0, 255) } else { value.clamp(-128, 127) } as u8;
    for at in pixels(&y) {
        if input.element_type() == Some(F32) {
            let pairs = pixel_mut(&mut y, at)?.iter_mut().zip(pixel(x, at)?);
            pairs.for_each(|(y, &x)| *y = byte(quantised(&output, x)));
        } else if output.element_type() == Some(F32) {
            let pairs = pixel_mut(&mut y, at)?.iter_mut().zip(pixel(x, at)?);
            pairs.for_each(|(y, &x)| *y = (f64::from(input.scale) * f64::from(steps(x))) as f32);
        } else {
            let pairs = pixel_mut(&mut y, at)?.iter_mut().zip(pixel(x, at)?);
            pairs.for_each(|(y, &x)| {
                *y = byte(factor.apply(steps(x)).saturating_add(output.zero_point))
            });
        }
    }
    Ok(())
}
