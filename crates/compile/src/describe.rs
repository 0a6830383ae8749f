//! What the tables tell a kernel of an operator.

use anyhow::{Context, Result, ensure};
use vtcm::program::{self, Op, PadMode, WeightOrder};
use vtcm_graph::{
    Attribute, Coordinates, Fill, Filter, Function, Graph, Interpolation, Kind, Operator, Origin,
    Reduction, Window,
};

/// The most spatial axes that an operator's record has room for.
pub const MAX_WINDOWS: usize = 3;

pub struct Description {
    pub kind: Op,
    pub values: [f32; 2],
    pub activation: (Op, [f32; 2]),
    pub groups: u32,
    /// Each one's size, stride, dilation and padding.
    pub windows: Vec<[i32; 4]>,
    pub integers: Vec<i32>,
    pub text: String,
}

/// Whether it is a pool whose one window is all of one image.
pub fn is_global_pool(graph: &Graph, operator: &Operator) -> bool {
    let (Kind::Pool { reduction: Reduction::Mean | Reduction::Maximum, windows, .. }, Some(input)) =
        (&operator.kind, operator.input(0))
    else {
        return false;
    };
    let shape = &graph.tensors[input].shape;
    let is_whole =
        |it: &Window| it.size == shape[it.axis] && it.dilation == 1 && it.padding == [0; 2];
    shape[0] == 1
        && operator.outputs.len() == 1
        && operator.parameters.is_empty()
        && windows.iter().all(is_whole)
}

/// Whether it is one of ONNX's global pools, over one channels-last image. The graph has those as reductions.
fn is_named_global(graph: &Graph, operator: &Operator, axes: &[usize]) -> bool {
    let shape = operator.input(0).map(|input| &graph.tensors[input].shape[..]);
    operator.type_name.contains("Global")
        && !axes.is_empty()
        && operator
            .parameters
            .iter()
            .flatten()
            .all(|&it| graph.tensors[it].origin == Origin::Constant)
        && matches!(shape, Some([1, spatial @ .., _]) if axes.iter().copied().eq(1..=spatial.len()))
}

pub fn kind_of(graph: &Graph, operator: &Operator) -> Op {
    let channels = operator.input(0).and_then(|input| graph.tensors[input].shape.last().copied());
    match operator.kind {
        Kind::ElementWise(function) => function_of(function).0,
        Kind::BatchNorm { .. } => Op::BatchNorm,
        Kind::Convolution { transposed: true, .. } => Op::TransposedConvolution,
        Kind::Convolution { groups, filter, .. }
            if filter == Filter::SpaceOutput
                || filter == Filter::OutputInputSpace && groups > 1 && Some(groups) == channels =>
        {
            Op::DepthwiseConvolution
        }
        Kind::Convolution { .. } => Op::Convolution,
        Kind::Pool { reduction, .. } => match (reduction, is_global_pool(graph, operator)) {
            (Reduction::Mean, true) => Op::GlobalAveragePool,
            (Reduction::Mean, false) => Op::AveragePool,
            (Reduction::Maximum, true) => Op::GlobalMaxPool,
            (Reduction::Maximum, false) => Op::MaxPool,
            _ => Op::Other,
        },
        Kind::MatMul { .. } => Op::Matmul,
        Kind::FullyConnected => Op::FullyConnected,
        Kind::Reduce { reduction, ref axes } => match reduction {
            Reduction::Mean if is_named_global(graph, operator, axes) => Op::GlobalAveragePool,
            Reduction::Maximum if is_named_global(graph, operator, axes) => Op::GlobalMaxPool,
            Reduction::Mean => Op::ReduceMean,
            Reduction::Sum => Op::ReduceSum,
            Reduction::Product => Op::ReduceProduct,
            Reduction::Maximum => Op::ReduceMax,
            Reduction::Minimum => Op::ReduceMin,
            _ => Op::Other,
        },
        Kind::Softmax { log: false, .. } => Op::Softmax,
        Kind::Softmax { log: true, .. } => Op::LogSoftmax,
        Kind::LayerNorm { centred: true, .. } => Op::LayerNorm,
        Kind::LayerNorm { centred: false, .. } => Op::RmsNorm,
        Kind::Concat { .. } => Op::Concat,
        Kind::Split { .. } => Op::Split,
        Kind::Slice { .. } => Op::Slice,
        Kind::Gather { .. } => Op::Gather,
        Kind::Pad { .. } => Op::Pad,
        Kind::Resize { .. } => Op::Resize,
        Kind::Reshape => Op::Reshape,
        Kind::Transpose { .. } => Op::Transpose,
        _ => Op::Other,
    }
}

fn function_of(function: Function) -> (Op, [f32; 2]) {
    let plain = match function {
        Function::Clamp { min, max } => return (Op::Clamp, [min, max]),
        Function::LeakyRelu { slope } => return (Op::LeakyRelu, [slope, 0.0]),
        Function::HardSigmoid { slope, offset } => return (Op::HardSigmoid, [slope, offset]),
        Function::Swish { alpha } => return (Op::Swish, [alpha, 0.0]),
        Function::Gelu { by_tanh } => return (Op::Gelu, [u8::from(by_tanh).into(), 0.0]),
        Function::Add => Op::Add,
        Function::Subtract => Op::Subtract,
        Function::Multiply => Op::Multiply,
        Function::Divide => Op::Divide,
        Function::Maximum => Op::Maximum,
        Function::Minimum => Op::Minimum,
        Function::Power => Op::Power,
        Function::SquaredDifference => Op::SquaredDifference,
        Function::Quantise => Op::Quantise,
        Function::Cast => Op::Cast,
        Function::PRelu => Op::Prelu,
        Function::Sigmoid => Op::Sigmoid,
        Function::HardSwish => Op::HardSwish,
        Function::Tanh => Op::Tanh,
        Function::Abs => Op::Abs,
        Function::Negate => Op::Negate,
        Function::Exp => Op::Exp,
        Function::Log => Op::Log,
        Function::Sqrt => Op::Sqrt,
        Function::Rsqrt => Op::Rsqrt,
        _ => Op::Other,
    };
    (plain, [0.0; 2])
}

pub fn describe(graph: &Graph, operator: &Operator) -> Result<Description> {
    let numbers = |axes: &[usize]| Vec::from_iter(axes.iter().map(|&axis| axis as i64));
    let (mut values, mut group_count, mut sliding) = ([0.0; 2], 1, &[][..]);
    let kind = kind_of(graph, operator);
    let integers = match &operator.kind {
        _ if matches!(kind, Op::GlobalAveragePool | Op::GlobalMaxPool) => Vec::new(),
        &Kind::ElementWise(function) => {
            values = function_of(function).1;
            Vec::new()
        }
        &Kind::BatchNorm { axis, epsilon } => {
            values[0] = epsilon;
            numbers(&[axis])
        }
        Kind::Convolution { windows, groups, filter, .. } => {
            (group_count, sliding) = (*groups, windows);
            vec![match filter {
                Filter::OutputSpaceInput => WeightOrder::Ohwi,
                Filter::OutputInputSpace => WeightOrder::Oihw,
                Filter::SpaceOutput => WeightOrder::Hwo,
                Filter::InputOutputSpace => WeightOrder::Iohw,
            } as i64]
        }
        Kind::Pool { windows, counts_padding, .. } => {
            sliding = windows;
            [i64::from(*counts_padding)]
                .into_iter()
                .chain(windows.iter().map(|it| it.padding[1]))
                .collect()
        }
        Kind::MatMul { transposed, scale } => {
            values[0] = *scale;
            transposed.map(i64::from).into()
        }
        Kind::Softmax { axes, beta: value, .. } | Kind::LayerNorm { axes, epsilon: value, .. } => {
            values[0] = *value;
            numbers(&[axes.start, axes.end])
        }
        Kind::Reduce { axes, .. } | Kind::Transpose { order: axes } => numbers(axes),
        Kind::Concat { axis } | Kind::Split { axis } | Kind::Gather { axis } => numbers(&[*axis]),
        Kind::Slice { walks } => walks.iter().flat_map(|&(first, step)| [first, step]).collect(),
        Kind::Pad { amounts, fill } => {
            let fill = match *fill {
                Fill::Constant(value) => {
                    values[0] = value as f32;
                    PadMode::Constant
                }
                Fill::Edge => PadMode::Edge,
                Fill::Reflect => PadMode::Reflect,
                Fill::Symmetric => PadMode::Symmetric,
                Fill::Wrap => PadMode::Wrap,
            };
            [&[fill as i64], amounts.as_flattened()].concat()
        }
        Kind::Resize { interpolation, coordinates } => vec![
            match interpolation {
                Interpolation::Floor => program::Interpolation::Floor,
                Interpolation::Ceiling => program::Interpolation::Ceiling,
                Interpolation::NearestDown => program::Interpolation::NearestDown,
                Interpolation::NearestUp => program::Interpolation::NearestUp,
                Interpolation::Linear => program::Interpolation::Linear,
            } as i64,
            match coordinates {
                Coordinates::Asymmetric => program::Coordinates::Asymmetric,
                Coordinates::HalfPixel => program::Coordinates::HalfPixel,
                Coordinates::AlignCorners => program::Coordinates::AlignCorners,
            } as i64,
        ],
        _ => Vec::new(),
    };
    ensure!(
        sliding.len() <= MAX_WINDOWS,
        "it has {} spatial axes, and the limit is {MAX_WINDOWS}",
        sliding.len()
    );
    let narrow = |number: i64| {
        i32::try_from(number).with_context(|| format!("its attribute {number} is over 32 bits"))
    };
    let window = |it: &Window| {
        Ok([
            narrow(it.size as i64)?,
            narrow(it.stride as i64)?,
            narrow(it.dilation as i64)?,
            narrow(it.padding[0])?,
        ])
    };
    let no_activation = Function::Clamp { min: f32::NEG_INFINITY, max: f32::INFINITY };
    Ok(Description {
        kind,
        values,
        activation: function_of(operator.activation.unwrap_or(no_activation)),
        groups: group_count as u32,
        windows: sliding.iter().map(window).collect::<Result<_>>()?,
        integers: integers.into_iter().map(narrow).collect::<Result<_>>()?,
        text: text(operator),
    })
}

fn text(operator: &Operator) -> String {
    let attributes = operator.attributes.iter().map(|(name, attribute)| match attribute {
        Attribute::Numbers(numbers) => {
            format!(" {name}={}", Vec::from_iter(numbers.iter().map(f64::to_string)).join(","))
        }
        Attribute::Text(text) => format!(" {name}={:?}", String::from_utf8_lossy(text)),
    });
    (operator.type_name.clone() + &String::from_iter(attributes)).replace('\0', r"\0")
}
