//! ONNX gives scales and zero points as operators' inputs. The graph keeps them with the tensors.

use std::sync::Arc;

use anyhow::Result;

use super::Reader;
use super::proto::Node;
use super::value::Value;
use super::variant::{Output, Scale, Variant};
use crate::graph::{self, Function, Kind, Operator, Origin, Quantisation};

/// Whether a tensor took on the quantisation that an operator has for it.
#[derive(PartialEq)]
enum Outcome {
    Kept,
    /// The scale or the zero point is not a constant.
    Dynamic,
    /// Another operator gives the same integers another meaning, or the scales do not suit them.
    Unsuited,
}

impl Reader {
    pub(super) fn quantise_operands(
        &mut self,
        operator: &mut Operator,
        node: &Node,
        variant: &Variant,
    ) -> Result<()> {
        if operator.kind == Kind::ElementWise(Function::Quantise) {
            let int = |name| node.attribute.iter().find(|it| it.name == name).map(|it| it.i);
            let scale = [1, 2].map(|at| node.input.get(at).cloned().unwrap_or_default());
            let is_result = node.op_type == "QuantizeLinear";
            let tensor = if is_result { operator.output(0) } else { operator.input(0) };
            let block =
                int("block_size").and_then(|size| size.try_into().ok()).filter(|&it| it > 0);
            if self.quantise(tensor, &scale, int("axis").unwrap_or(1), block)? != Outcome::Kept {
                operator.kind = Kind::ElementWise(Function::Other);
            }
            return Ok(());
        }
        let mut outcomes = Vec::new();
        for (position, scale) in variant.operands.iter().enumerate() {
            let Some(scale) = scale else { continue };
            // Weights have a scale for each output channel, and a left factor for each row.
            let axis = match operator.kind {
                Kind::MatMul { transposed, .. } if transposed[position] == (position == 0) => -1,
                Kind::MatMul { .. } => -2,
                _ => 0,
            };
            outcomes.push(self.quantise(operator.input(position), scale, axis, None)?);
        }
        if let Output::Quantised(scale) = &variant.result {
            outcomes.push(self.quantise(operator.output(0), scale, -2, None)?);
        }
        if outcomes.contains(&Outcome::Unsuited) {
            operator.kind = Kind::Other;
        }
        Ok(())
    }

    fn quantise(
        &mut self,
        tensor: Option<usize>,
        [scale, zero_point]: &Scale,
        axis: i64,
        block: Option<u64>,
    ) -> Result<Outcome> {
        let (Some(index), Some(scale)) = (tensor, self.optional(scale)?) else {
            return Ok(Outcome::Unsuited);
        };
        let tensors = &self.graph.tensors;
        let (tensor, scale) = (&tensors[index], &tensors[scale]);
        let zero_point = self.optional(zero_point)?.map(|index| &tensors[index]);
        if [scale].into_iter().chain(zero_point).any(|it| it.origin != Origin::Constant) {
            return Ok(Outcome::Dynamic);
        }
        let count = scale.elements();
        let suits = |&axis: &usize| block.is_some() || tensor.shape[axis] == count;
        let axis = match graph::axis(axis, tensor.shape.len()).ok().filter(suits) {
            _ if count == 1 => None,
            None => return Ok(Outcome::Unsuited),
            axis => axis,
        };
        let quantisation = Quantisation {
            scales: scale.numbers(),
            zero_points: zero_point.map(|tensor| tensor.numbers()),
            axis,
            block: axis.and(block),
        };
        Ok(match &mut self.graph.tensors[index].quantisation {
            Some(earlier) if !earlier.agrees_with(&quantisation) => Outcome::Unsuited,
            Some(_) => Outcome::Kept,
            unset => {
                *unset = Some(Arc::new(quantisation));
                Outcome::Kept
            }
        })
    }

    /// A new constant: the quantised `source`, reshaped or transposed as the floats `like` were.
    pub(super) fn rearranged(
        &mut self,
        source: usize,
        kind: &Kind,
        like: usize,
    ) -> Result<Option<usize>> {
        let (source, like) = (self.graph.tensors[source].clone(), &self.graph.tensors[like]);
        let Some(mut quantisation) = source.quantisation.map(Arc::unwrap_or_clone) else {
            return Ok(None);
        };
        quantisation.axis = match (kind, quantisation.axis, quantisation.block) {
            (_, None, _) => None,
            (Kind::Transpose { order }, Some(axis), None) => {
                order.iter().position(|&it| it == axis)
            }
            _ => return Ok(None),
        };
        let value = Value::new(source.element, like.shape.clone())?;
        let index = self.push(like.name.clone(), value, Origin::Constant)?;
        let tensor = &mut self.graph.tensors[index];
        tensor.quantisation = Some(Arc::new(quantisation));
        if *kind == Kind::Reshape {
            tensor.data = source.data;
        }
        Ok(Some(index))
    }
}
