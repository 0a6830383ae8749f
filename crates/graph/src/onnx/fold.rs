//! Folds quantise and dequantise operators into the operator between them, as a runtime for
//! quantised hardware does. The floats on either side then never exist.

use std::collections::{HashMap, HashSet};

use crate::graph::{self, Function, Graph, Kind, Operator, Origin, Tensor};

fn converts(operator: &Operator, name: &str) -> bool {
    operator.kind == Kind::ElementWise(Function::Quantise)
        && operator.type_name.rsplit('.').next() == Some(name)
        && matches!(operator.outputs[..], [Some(_)])
}

fn quantises(operator: &Operator) -> bool {
    converts(operator, "QuantizeLinear")
}

pub fn dequantises(operator: &Operator) -> bool {
    converts(operator, "DequantizeLinear")
}

/// Floats of 8 bits or fewer are what a model is quantised to.
fn is_real(tensor: &Tensor) -> bool {
    tensor.element.is_float() && tensor.element.bits() > Some(8)
}

/// `weights` gives the quantised form of each dequantised constant.
pub fn fold(graph: &mut Graph, weights: &HashMap<usize, usize>) {
    let mut folder = Folder {
        sources: weights.clone(),
        readers: vec![Vec::new(); graph.tensors.len()],
        outputs: graph.outputs.iter().copied().collect(),
        is_removed: vec![false; graph.operators.len()],
        twins: HashMap::new(),
        bypassed: HashSet::new(),
        graph,
    };
    for (step, operator) in folder.graph.operators.iter().enumerate() {
        operator.reads().for_each(|tensor| folder.readers[tensor].push(step as u32));
        if dequantises(operator) {
            folder.sources.extend(operator.output(0).zip(operator.input(0)));
        }
    }
    let steps = 0..folder.is_removed.len();
    let folded = steps.filter(|&step| folder.fold_operator(step).is_some()).count();
    let inputs = folder.fold_inputs();
    folder.remove_operators();
    let outputs = fold_outputs(graph);

    let mut parts = Vec::new();
    if folded > 0 {
        let operators = graph::counted(folded, "operator");
        parts.push(format!("folded quantise and dequantise pairs into {operators}"));
    }
    let ends = [(inputs, "float input"), (outputs, "float output")];
    let ends = ends.into_iter().filter(|end| end.0 > 0).map(|end| graph::counted(end.0, end.1));
    let ends = Vec::from_iter(ends).join(" and ");
    if !ends.is_empty() {
        parts.push(format!("counted {ends} as quantised, which the caller converts"));
    }
    if !parts.is_empty() {
        graph.notes.push(format!("{}: --as-written keeps the floats", parts.join(", and ")));
    }
}

struct Folder<'a> {
    graph: &'a mut Graph,
    /// For each dequantised tensor, the quantised one.
    sources: HashMap<usize, usize>,
    /// For each tensor, the steps that read it as the model is written.
    readers: Vec<Vec<u32>>,
    outputs: HashSet<usize>,
    /// For each step.
    is_removed: Vec<bool>,
    /// Where a tensor is quantised several times in the same way, the first result stands for all.
    twins: HashMap<usize, usize>,
    /// The dequantised tensors that some operator no longer reads.
    bypassed: HashSet<usize>,
}

impl Folder<'_> {
    /// Makes the operator at `step` read and write quantised tensors, unless the model leaves an
    /// operand or a result of it in floats.
    fn fold_operator(&mut self, step: usize) -> Option<()> {
        let (tensors, operator) = (&self.graph.tensors, &self.graph.operators[step]);
        // A bias, a bound or a normalisation's scale may stay a float constant.
        let factors = match operator.kind {
            Kind::Convolution { .. } | Kind::MatMul { .. } => 2,
            Kind::ElementWise(_) | Kind::Concat { .. } => operator.inputs.len(),
            _ => 1,
        };
        let is_float_operand = |(position, index): (usize, usize)| {
            let tensor = &tensors[index];
            // Outside the vocabulary, only its shape tells a matrix of weights from a bias.
            let is_weights = operator.kind == Kind::Other
                && tensor.shape.iter().filter(|&&size| size > 1).count() > 1;
            let is_exempt = position >= factors && tensor.origin == Origin::Constant && !is_weights;
            is_real(tensor) && !self.sources.contains_key(&index) && !is_exempt
        };
        if self.is_removed[step]
            || dequantises(operator)
            || operator.kind == Kind::ElementWise(Function::Cast)
            || operator.reads().enumerate().any(is_float_operand)
            || !operator.reads().any(|index| self.sources.contains_key(&index))
        {
            return None;
        }

        let clamp = self.clamp_after(operator);
        let last = clamp.map_or(operator, |(step, _)| &self.graph.operators[step]);
        let mut outputs = last.outputs.clone();
        let floats = outputs.iter_mut().flatten().filter(|index| is_real(&tensors[**index]));
        let floats: Vec<_> = floats
            .map(|index| self.is_only_quantised(*index).then_some(index))
            .collect::<Option<_>>()?;
        for index in floats {
            *index = self.take_quantised(*index);
        }

        let operator = &mut self.graph.operators[step];
        operator.outputs = outputs;
        if let Some((step, function)) = clamp {
            (operator.activation, self.is_removed[step]) = (Some(function), true);
        }
        for index in operator.inputs.iter_mut().chain(&mut operator.parameters).flatten() {
            if let Some(&source) = self.sources.get(index) {
                self.bypassed.insert(std::mem::replace(index, source));
            }
        }
        Some(())
    }

    /// The step and function of a ReLU or a clip that alone reads the result. Quantisers leave no
    /// pair before one.
    fn clamp_after(&self, operator: &Operator) -> Option<(usize, Function)> {
        let ([Some(result)], None) = (&operator.outputs[..], operator.activation) else {
            return None;
        };
        let [step] = self.readers[*result][..] else { return None };
        let follower = &self.graph.operators[step as usize];
        let Kind::ElementWise(clamp @ Function::Clamp { .. }) = follower.kind else { return None };
        (is_real(&self.graph.tensors[*result]) && !self.outputs.contains(result))
            .then_some((step as usize, clamp))
    }

    /// What the readers of `tensor` write, where they quantise it.
    fn quantised_forms(&self, tensor: usize) -> impl Iterator<Item = Option<usize>> {
        let readers = self.readers[tensor].iter().map(|&it| &self.graph.operators[it as usize]);
        readers.map(move |it| it.output(0).filter(|_| quantises(it) && it.input(0) == Some(tensor)))
    }

    /// Whether `tensor` is read only to be quantised, and always in the same way.
    fn is_only_quantised(&self, tensor: usize) -> bool {
        let mut forms = self.quantised_forms(tensor);
        let Some(first) = forms.next().flatten().map(|index| &self.graph.tensors[index]) else {
            return false;
        };
        let is_twin = |index: usize| {
            let other = &self.graph.tensors[index];
            let both = first.quantisation.as_ref().zip(other.quantisation.as_ref());
            first.element == other.element && both.is_some_and(|(a, b)| a.agrees_with(b))
        };
        !self.outputs.contains(&tensor) && forms.all(|form| form.is_some_and(is_twin))
    }

    /// Removes the operators that quantise `tensor`, and returns the tensor that replaces it.
    fn take_quantised(&mut self, tensor: usize) -> usize {
        let forms: Vec<_> = self.quantised_forms(tensor).flatten().collect();
        self.twins.extend(forms[1..].iter().map(|&twin| (twin, forms[0])));
        self.readers[tensor].iter().for_each(|&step| self.is_removed[step as usize] = true);
        forms[0]
    }

    /// Takes each input that is only quantised as its quantised form, and counts them.
    fn fold_inputs(&mut self) -> usize {
        let mut count = 0;
        for position in 0..self.graph.inputs.len() {
            let input = self.graph.inputs[position];
            let is_returned = |form| self.outputs.contains(&form);
            if self.is_only_quantised(input)
                && !self.quantised_forms(input).flatten().any(is_returned)
            {
                let quantised = self.take_quantised(input);
                self.graph.tensors[quantised].origin = Origin::Input;
                self.graph.inputs[position] = quantised;
                count += 1;
            }
        }
        count
    }

    /// Removes what was folded, and each dequantise whose result nothing needs any more.
    fn remove_operators(self) {
        let Self { graph, is_removed, twins, mut bypassed, .. } = self;
        let mut is_removed = is_removed.into_iter();
        graph.operators.retain(|_| is_removed.next() == Some(false));
        graph.references().for_each(|index| *index = *twins.get(index).unwrap_or(index));
        let needed = graph.operators.iter().flat_map(Operator::reads).chain(graph.outputs.clone());
        needed.for_each(|index| _ = bypassed.remove(&index));
        graph.operators.retain(|it| !it.output(0).is_some_and(|index| bypassed.contains(&index)));
    }
}

/// Takes each output that is only a dequantised result as that result, and counts them.
fn fold_outputs(graph: &mut Graph) -> usize {
    let read: HashSet<_> = graph.operators.iter().flat_map(Operator::reads).collect();
    let mut returned: HashSet<_> = graph.outputs.iter().copied().collect();
    let mut sources = HashMap::new();
    graph.operators.retain(|operator| {
        let (Some(source), Some(output)) = (operator.input(0), operator.output(0)) else {
            return true;
        };
        let is_folded = dequantises(operator)
            && graph.tensors[source].origin == Origin::Computed
            && returned.contains(&output)
            && !read.contains(&output)
            && returned.insert(source);
        sources.extend(is_folded.then_some((output, source)));
        !is_folded
    });
    graph.outputs.iter_mut().for_each(|index| *index = *sources.get(index).unwrap_or(index));
    sources.len()
}
