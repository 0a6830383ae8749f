//! From one node to an operator and its results, or to constants.

use std::collections::BTreeMap;
use std::mem;

use anyhow::{Error, Result, ensure};

use super::Reader;
use super::infer::{Call, Inferred, MICROSOFT, Unknown};
use super::proto::{self, Node};
use super::value::Value;
use super::variant::{self, Output};
use crate::graph::{self, Attribute, Element, Kind, Operator, Origin};

/// No operator has nearly so many. Rules look them up by name, so they must be few.
const MOST_ATTRIBUTES: usize = 256;

impl Reader {
    pub(super) fn add_node(&mut self, mut node: Node, name: &str, type_name: &str) -> Result<()> {
        ensure!(
            node.attribute.iter().all(|attribute| attribute.g.is_none()),
            "control flow has no fixed order of steps: export the model with it unrolled, or plan \
             each branch as a model"
        );
        ensure!(
            node.attribute.len() <= MOST_ATTRIBUTES,
            "the limit is {MOST_ATTRIBUTES} attributes"
        );
        if let ("Constant", [output], [attribute]) =
            (type_name, &node.output[..], &node.attribute[..])
            && let Some(tensor) = &attribute.t
        {
            return self.add_constant(output.clone(), tensor);
        }

        let variant = variant::standardise(&mut node);
        let indices = |names: &[String]| -> Result<Vec<_>> {
            names.iter().map(|name| self.optional(name)).collect()
        };
        let (mut inputs, extra) = (indices(&node.input)?, indices(&variant.parameters)?);
        let mut values = BTreeMap::new();
        for &index in inputs.iter().flatten() {
            values.entry(index).or_insert_with(|| Value::of(&self.graph.tensors[index]));
        }
        let call = Call {
            node: &node,
            inputs: inputs.iter().map(|index| index.map(|index| &values[&index])).collect(),
            version: self.version,
            result: self.result_type(&variant.result, inputs.iter().zip(&variant.operands))?,
        };
        let (mut inferred, failure) = match call.infer() {
            Ok(inferred) => (inferred, None),
            Err(cause) => (Inferred::from(Vec::new()), Some(cause)),
        };
        if variant.changes_values() {
            inferred.outputs.iter_mut().for_each(|output| output.data = None);
        }
        let is_constant = |&index: &usize| self.graph.tensors[index].origin == Origin::Constant;
        let is_folded = call.reads_only_shapes()
            || (!call.is_random() && inputs.iter().chain(&extra).flatten().all(is_constant));
        let in_place_inputs = call.in_place_inputs();

        let origin = if is_folded { Origin::Constant } else { Origin::Computed };
        let outputs = self.add_results(&mut node, inferred.outputs, failure, origin)?;
        let mut parameters = inputs.split_off(inferred.operands.min(inputs.len()));
        parameters.extend(extra);
        inputs.shrink_to_fit();
        let mut operator = Operator {
            name: name.into(),
            type_name: type_name.into(),
            kind: inferred.kind,
            activation: variant.activation,
            inputs,
            parameters,
            outputs,
            attributes: Vec::new(),
            in_place_inputs,
        };
        self.quantise_operands(&mut operator, &node, &variant)?;
        if is_folded {
            return self.follow_weights(&operator);
        }
        if operator.needs_attributes() {
            operator.attributes = node.attribute.into_iter().filter_map(attribute).collect();
        }
        self.graph.operators.push(operator);
        graph::check_count(self.graph.operators.len(), "operators")
    }

    /// A quantised result with no zero point has the type of the first quantised operand.
    fn result_type<'a>(
        &self,
        result: &Output,
        mut operands: impl Iterator<Item = (&'a Option<usize>, &'a Option<variant::Scale>)>,
    ) -> Result<Option<Element>> {
        let like = match result {
            Output::Standard => None,
            Output::Of(element) => return Ok(Some(*element)),
            Output::Like(name) => self.optional(name)?,
            Output::Quantised([_, zero_point]) => (self.optional(zero_point)?)
                .or_else(|| operands.find_map(|(index, scale)| index.filter(|_| scale.is_some()))),
        };
        Ok(like.map(|index| self.graph.tensors[index].element))
    }

    /// Defines the node's outputs. `failure` is why a rule gave no `values`.
    fn add_results(
        &mut self,
        node: &mut Node,
        values: Vec<Value>,
        failure: Option<Error>,
        origin: Origin,
    ) -> Result<Vec<Option<usize>>> {
        let (mut values, mut outputs) = (values.into_iter(), Vec::new());
        for name in mem::take(&mut node.output) {
            let mut value = values.next();
            if name.is_empty() {
                outputs.push(None);
                continue;
            }
            // A declared shape may be stale, so it serves only where there is no rule to apply.
            if value.is_none() && failure.as_ref().is_none_or(Error::is::<Unknown>) {
                value = self.declared.value(&name);
                self.trusted.push(self.graph.tensors.len());
            }
            let Some(value) = value else {
                let failure = failure.unwrap_or_else(|| Unknown::NoRule.into());
                let failure = match failure.downcast_ref() {
                    Some(unknown) => Error::msg(format!("{unknown}. {}", advice(unknown, node))),
                    None => failure,
                };
                return Err(failure.context(format!("the shape of {name:?} is unknown")));
            };
            outputs.push(Some(self.define(name, value, origin)?));
        }
        outputs.shrink_to_fit();
        Ok(outputs)
    }

    /// Keeps track of weights that are dequantised, and then perhaps reshaped or transposed.
    fn follow_weights(&mut self, operator: &Operator) -> Result<()> {
        let (Some(input), Some(output)) = (operator.input(0), operator.output(0)) else {
            return Ok(());
        };
        let quantised = match (&operator.kind, self.dequantised.get(&input)) {
            _ if super::fold::dequantises(operator) => Some(input),
            (Kind::Reshape | Kind::Transpose { .. }, Some(&source)) => {
                self.rearranged(source, &operator.kind, output)?
            }
            _ => None,
        };
        self.dequantised.extend(quantised.map(|quantised| (output, quantised)));
        Ok(())
    }
}

fn advice(unknown: &Unknown, node: &Node) -> &'static str {
    match (unknown, &*node.domain) {
        (Unknown::DependsOnData(_), _) => {
            "Declare its largest shape in the model's value_info, or cut the model before this \
             operator"
        }
        (_, "com.microsoft.nchwc") => {
            "Its layout suits only the processor that optimised the model: save that at ONNX \
             Runtime's level ORT_ENABLE_EXTENDED"
        }
        (_, MICROSOFT) => {
            "Declare the shape in the model's value_info, or cut the model before this operator. \
             `python -m onnxruntime.tools.symbolic_shape_infer` declares it for many operators of \
             this domain, once the inputs' sizes are fixed"
        }
        _ => "Declare the shape in the model's value_info, or cut the model before this operator",
    }
}

/// Tensors and lists of strings are left out.
fn attribute(source: proto::Attribute) -> Option<(String, Attribute)> {
    let numbers = match source.r#type {
        proto::Attribute::STRING => return Some((source.name, Attribute::Text(source.s))),
        proto::Attribute::FLOAT => vec![source.f.into()],
        proto::Attribute::INT => vec![source.i as f64],
        proto::Attribute::FLOATS => source.floats.into_iter().map(f64::from).collect(),
        proto::Attribute::INTS => source.ints.into_iter().map(|number| number as f64).collect(),
        _ => return None,
    };
    Some((source.name, Attribute::Numbers(numbers)))
}
