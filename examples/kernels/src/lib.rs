//! Reference kernels for int8 TFLite models. They give TensorFlow Lite Micro's results bit for bit, on any
//! target, and are written to be read: none is fast.
//!
//! To add an operator, write its kernel and give it an arm in [`kernel_for`].
#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod band;
mod elements;
mod fixed;
mod movement;
mod products;
mod reductions;
mod softmax;

use vtcm::Result;
use vtcm::executor::{Band, Call};
use vtcm::program::{Op, PadMode, TensorInfo, WeightOrder};
use vtcm::tensor::ElementType::{F32, I8, I32, U8};

/// Computes one call.
pub type Kernel = fn(&Call) -> Result<()>;

/// The kernel for `call`, unless its operator or its types have none.
pub fn kernel_for(call: &Call) -> Option<Kernel> {
    let (operator, output) = (call.operator(), call.output_tensor(0)?);
    let inputs = || {
        (0..operator.input_count as usize)
            .map(|position| call.input(position).ok().map(Band::tensor))
    };
    let first = inputs().next()??;
    let has_weights =
        matches!(operator.kind(), Op::Convolution | Op::DepthwiseConvolution | Op::FullyConnected);
    // The rows of a batch of images are those of all its images, which only a few kernels do not mind.
    let is_batch =
        |it: &TensorInfo| it.shape[..it.rank as usize].iter().rev().skip(3).any(|&size| size > 1);
    let minds_batch = !matches!(operator.kind(), Op::Reshape | Op::Quantise | Op::Softmax);
    let is_plain = operator.activation() == Op::Clamp && operator.parameter_count == 0;
    if !is_plain
        || !has_sound_shapes(call, first, output)
        || minds_batch && (is_batch(first) || is_batch(output))
    {
        return None;
    }
    let types = [first.element_type()?, output.element_type()?];
    match (operator.kind(), types) {
        (Op::Reshape, [from, to]) if from == to => return Some(movement::reshape),
        (Op::Quantise, [I8 | U8 | F32, I8] | [I8, U8 | F32])
            if first.scale_count.max(output.scale_count) == 1 =>
        {
            return Some(elements::quantise);
        }
        _ => {}
    }
    let is_int8 = inputs().enumerate().all(|(position, tensor)| {
        let (element, most_scales) = match position {
            // Weights that are not constant do not come in slices.
            1 if has_weights && tensor.is_some_and(|it| it.extent[0] != 1) => return false,
            1 if has_weights => (I8, u32::MAX),
            2 if has_weights => return tensor.is_none_or(|it| it.element_type() == Some(I32)),
            _ => (I8, 1),
        };
        tensor.is_some_and(|it| {
            it.element_type() == Some(element) && (1..=most_scales).contains(&it.scale_count)
        })
    });
    let has_one_meaning =
        inputs().flatten().all(|it| (it.scale, it.zero_point) == (output.scale, output.zero_point));
    // TFLite lets a pool's two scales differ by so much.
    let can_pool =
        first.zero_point == output.zero_point && (first.scale - output.scale).abs() <= 1e-6;
    let is_unclamped = operator.activation_values == [f32::NEG_INFINITY, f32::INFINITY];
    let is = |variant: i32| call.integers().first() == Some(&variant);
    Some(match operator.kind() {
        _ if !is_int8 || types[1] != I8 || output.scale_count != 1 => return None,
        Op::Convolution if is(WeightOrder::Ohwi as i32) => products::convolution,
        Op::DepthwiseConvolution if is(WeightOrder::Hwo as i32) => products::depthwise_convolution,
        Op::FullyConnected => products::fully_connected,
        Op::Add if operator.input_count == 2 => elements::add,
        Op::AveragePool | Op::MaxPool if can_pool => reductions::pool,
        Op::GlobalAveragePool | Op::GlobalMaxPool if can_pool => reductions::with_sums,
        Op::ReduceMean if call.has_sums() => reductions::with_sums,
        Op::ReduceMean => reductions::mean,
        Op::Concat if has_one_meaning && is_unclamped => movement::concatenate,
        Op::Pad if is(PadMode::Constant as i32) => movement::pad,
        Op::Softmax if softmax::suits(output) => softmax::softmax,
        _ => return None,
    })
}

/// The reader takes a TFLite file's shapes as they are, and a damaged one may have any.
fn has_sound_shapes(call: &Call, first: &TensorInfo, output: &TensorInfo) -> bool {
    let count = |it: &TensorInfo| it.extent.iter().product::<u32>();
    let positions = 0..call.operator().input_count as usize;
    let mut inputs = positions.filter_map(|position| call.input(position).ok().map(Band::tensor));
    let each_axis = |it: &TensorInfo, suits: fn(u32, u32) -> bool| {
        (0..3).all(|axis| suits(it.extent[axis], output.extent[axis]))
    };
    match call.operator().kind() {
        Op::Reshape => count(first) == count(output),
        Op::Quantise | Op::Softmax => first.extent == output.extent,
        Op::Add => inputs.all(|it| each_axis(it, |own, whole| own == whole || own == 1)),
        Op::Concat => {
            inputs.clone().all(|it| each_axis(it, |own, whole| own <= whole))
                && inputs.map(|it| u64::from(count(it))).sum::<u64>() == count(output).into()
        }
        Op::ReduceMean => {
            let reduced = call.integers().iter().filter_map(|&axis| first.shape.get(axis as usize));
            reduced.fold(count(output), |all, &size| all.saturating_mul(size)) == count(first)
        }
        _ => true,
    }
}
