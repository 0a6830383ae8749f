//! ONNX's plain operators work on the integers of a quantised tensor, where a [`Kind`] speaks of real numbers.

use crate::graph::{Fill, Function, Graph, Kind, Quantisation};

/// Restates each such operator for the real numbers, or takes it out of the vocabulary.
pub fn restate(graph: &mut Graph) {
    let Graph { tensors, operators, .. } = graph;
    for operator in operators.iter_mut().filter(|it| !it.type_name.contains("QLinear")) {
        let mut ends = operator.inputs.iter().chain(&operator.outputs).flatten();
        if ends.all(|&it| tensors[it].quantisation.is_none()) {
            continue;
        }
        let [from, to] =
            [operator.input(0), operator.output(0)].map(|it| tensors[it?].quantisation.as_deref());
        let differs = from.zip(to).is_some_and(|(from, to)| !from.agrees_with(to));
        let shared = from.filter(|_| to.is_some() && !differs).and_then(single);
        let real = |integer: f64| shared.map(|[scale, zero]| (integer - zero) * scale);
        let other = Kind::ElementWise(Function::Other);
        operator.kind = match operator.kind.clone() {
            Kind::Pad { amounts, fill: Fill::Constant(value) } => real(value)
                .map_or(Kind::Other, |it| Kind::Pad { amounts, fill: Fill::Constant(it) }),
            Kind::ElementWise(Function::Clamp { min, max }) => {
                match [min, max].map(|it| real(it.into())) {
                    [Some(min), Some(max)] => {
                        Kind::ElementWise(Function::Clamp { min: min as f32, max: max as f32 })
                    }
                    _ => other,
                }
            }
            Kind::ElementWise(function)
                if !matches!(function, Function::Quantise | Function::Cast) =>
            {
                other
            }
            kind @ (Kind::ElementWise(_) | Kind::Convolution { .. } | Kind::MatMul { .. }) => kind,
            _ if differs => Kind::Other,
            kind => kind,
        };
    }
}

/// The scale and the zero point, if the whole tensor has one of each.
fn single(quantisation: &Quantisation) -> Option<[f64; 2]> {
    let only = |numbers: &crate::graph::Numbers| {
        (numbers.count == 1).then(|| numbers.read_short()?.pop())?
    };
    Some([only(&quantisation.scales)?, quantisation.zero_points.as_ref().map_or(Some(0.0), only)?])
}
