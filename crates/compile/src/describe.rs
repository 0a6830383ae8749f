//! What the tables tell a kernel of an operator.

use anyhow::{Context, Result, ensure};
use vtcm::program::{self, Kind as Code, PadMode, WeightOrder};
use vtcm_graph::{
    Attribute, Coordinates, Fill, Filter, Function, Graph, Interpolation, Kind, Operator,
    Reduction, Window,
};

/// The most spatial axes that an operator's record has room for.
pub const MAX_WINDOWS: usize = 3;

pub struct Description {
    pub kind: Code,
    pub values: [f32; 2],
    pub activation: (Code, [f32; 2]),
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
        && matches!(shape, Some([1, spatial @ .., _]) if axes.iter().copied().eq(1..=spatial.len()))
}

pub fn kind_of(graph: &Graph, operator: &Operator) -> Code {
    let channels = operator.input(0).and_then(|input| graph.tensors[input].shape.last().copied());
    match operator.kind {
        Kind::ElementWise(function) => function_of(function).0,
        Kind::BatchNorm { .. } => Code::BatchNorm,
        Kind::Convolution { transposed: true, .. } => Code::TransposedConvolution,
        Kind::Convolution { groups, filter, .. }
            if filter == Filter::SpaceOutput
                || filter == Filter::OutputInputSpace && groups > 1 && Some(groups) == channels =>
        {
            Code::DepthwiseConvolution
        }
        Kind::Convolution { .. } => Code::Convolution,
        Kind::Pool { reduction, .. } => match (reduction, is_global_pool(graph, operator)) {
            (Reduction::Mean, true) => Code::GlobalAveragePool,
            (Reduction::Mean, false) => Code::AveragePool,
            (Reduction::Maximum, true) => Code::GlobalMaxPool,
            (Reduction::Maximum, false) => Code::MaxPool,
            _ => Code::Other,
        },
        Kind::MatMul { .. } => Code::Matmul,
        Kind::FullyConnected => Code::FullyConnected,
        Kind::Reduce { reduction, ref axes } => match reduction {
            Reduction::Mean if is_named_global(graph, operator, axes) => Code::GlobalAveragePool,
            Reduction::Maximum if is_named_global(graph, operator, axes) => Code::GlobalMaxPool,
            Reduction::Mean => Code::ReduceMean,
            Reduction::Sum => Code::ReduceSum,
            Reduction::Product => Code::ReduceProduct,
            Reduction::Maximum => Code::ReduceMax,
            Reduction::Minimum => Code::ReduceMin,
            _ => Code::Other,
        },
        Kind::Softmax { log: false, .. } => Code::Softmax,
        Kind::Softmax { log: true, .. } => Code::LogSoftmax,
        Kind::LayerNorm { centred: true, .. } => Code::LayerNorm,
        Kind::LayerNorm { centred: false, .. } => Code::RmsNorm,
        Kind::Concat { .. } => Code::Concat,
        Kind::Split { .. } => Code::Split,
        Kind::Slice { .. } => Code::Slice,
        Kind::Gather { .. } => Code::Gather,
        Kind::Pad { .. } => Code::Pad,
        Kind::Resize { .. } => Code::Resize,
        Kind::Reshape => Code::Reshape,
        Kind::Transpose { .. } => Code::Transpose,
        _ => Code::Other,
    }
}

fn function_of(function: Function) -> (Code, [f32; 2]) {
    let plain = match function {
        Function::Clamp { min, max } => return (Code::Clamp, [min, max]),
        Function::LeakyRelu { slope } => return (Code::LeakyRelu, [slope, 0.0]),
        Function::HardSigmoid { slope, offset } => return (Code::HardSigmoid, [slope, offset]),
        Function::Swish { alpha } => return (Code::Swish, [alpha, 0.0]),
        Function::Gelu { by_tanh } => return (Code::Gelu, [u8::from(by_tanh).into(), 0.0]),
        Function::Add => Code::Add,
        Function::Subtract => Code::Subtract,
        Function::Multiply => Code::Multiply,
        Function::Divide => Code::Divide,
        Function::Maximum => Code::Maximum,
        Function::Minimum => Code::Minimum,
        Function::Power => Code::Power,
        Function::SquaredDifference => Code::SquaredDifference,
        Function::Quantise => Code::Quantise,
        Function::Cast => Code::Cast,
        Function::PRelu => Code::Prelu,
        Function::Sigmoid => Code::Sigmoid,
        Function::HardSwish => Code::HardSwish,
        Function::Tanh => Code::Tanh,
        Function::Abs => Code::Abs,
        Function::Negate => Code::Negate,
        Function::Exp => Code::Exp,
        Function::Log => Code::Log,
        Function::Sqrt => Code::Sqrt,
        Function::Rsqrt => Code::Rsqrt,
        _ => Code::Other,
    };
    (plain, [0.0; 2])
}

pub fn describe(graph: &Graph, operator: &Operator) -> Result<Description> {
    let numbers = |axes: &[usize]| Vec::from_iter(axes.iter().map(|&axis| axis as i64));
    let (mut values, mut group_count, mut sliding) = ([0.0; 2], 1, &[][..]);
    let integers = match &operator.kind {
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
        kind: kind_of(graph, operator),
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
