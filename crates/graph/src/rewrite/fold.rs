//! Folds an operator into the one before or after it, where that gives the same elements.

use crate::graph::{Fill, Function, Graph, Kind, Operator, Origin};

impl Graph {
    /// Makes a ReLU the activation of the operator before it.
    pub(super) fn fold_clamps(&mut self) {
        self.fold(|graph, [writer, clamp]| {
            let Kind::ElementWise(function @ Function::Clamp { .. }) = clamp.kind else {
                return None;
            };
            let has_room = matches!(
                writer.kind,
                Kind::Convolution { .. }
                    | Kind::FullyConnected
                    | Kind::MatMul { .. }
                    | Kind::BatchNorm { .. }
                    | Kind::ElementWise(Function::Add | Function::Multiply)
            );
            let is_plain =
                writer.activation.or(clamp.activation).is_none() && graph.only_moves(clamp);
            let outputs = clamp.outputs.clone();
            (has_room && is_plain).then(|| Operator {
                activation: Some(function),
                outputs,
                ..writer.clone()
            })
        });
    }

    /// Makes explicit zeros the padding of the convolution after them.
    pub(super) fn fold_padding(&mut self) {
        self.fold(|graph, [pad, reader]| {
            let Kind::Pad { amounts, fill: Fill::Constant(0.0) } = &pad.kind else { return None };
            let (mut folded, mut left) = (reader.clone(), amounts.clone());
            let Kind::Convolution { windows, transposed: false, .. } = &mut folded.kind else {
                return None;
            };
            for window in windows {
                let more = std::mem::take(&mut left[window.axis]);
                window.padding = [0, 1].map(|end| window.padding[end].saturating_add(more[end]));
            }
            folded.inputs[0] = pad.input(0);
            let is_spatial =
                left.iter().all(|&it| it == [0; 2]) && amounts.iter().flatten().all(|&it| it >= 0);
            (is_spatial && pad.activation.is_none() && graph.only_moves(pad)).then_some(folded)
        });
    }

    /// Offers `join` each operator whose first input nothing else reads, with the one that writes that.
    fn fold(&mut self, join: impl Fn(&Self, [&Operator; 2]) -> Option<Operator>) {
        let mut uses = vec![0_usize; self.tensors.len()];
        let read = self.operators.iter().flat_map(Operator::reads);
        read.chain(self.outputs.iter().copied()).for_each(|tensor| uses[tensor] += 1);
        let mut writers: Vec<Option<usize>> = vec![None; self.tensors.len()];
        let mut kept: Vec<Option<Operator>> = Vec::new();
        for mut operator in std::mem::take(&mut self.operators) {
            if let Some(index) =
                operator.input(0).filter(|&it| uses[it] == 1).and_then(|it| writers[it])
                && let Some(writer) =
                    kept[index].as_ref().filter(|writer| writer.outputs.len() == 1)
                && let Some(joined) = join(self, [writer, &operator])
            {
                (operator, kept[index]) = (joined, None);
            }
            operator.writes().for_each(|tensor| writers[tensor] = Some(kept.len()));
            kept.push(Some(operator));
        }
        self.operators = kept.into_iter().flatten().collect();
    }

    /// Whether the operator's parameters are constant, and an element means the same on both its sides.
    fn only_moves(&self, operator: &Operator) -> bool {
        let Some((from, to)) = operator.input(0).zip(operator.output(0)) else { return false };
        let (from, to) = (&self.tensors[from], &self.tensors[to]);
        let agrees = match (&from.quantisation, &to.quantisation) {
            (Some(a), Some(b)) => a.agrees_with(b),
            (a, b) => a.is_none() && b.is_none(),
        };
        let is_constant = |&tensor: &usize| self.tensors[tensor].origin == Origin::Constant;
        agrees
            && from.element == to.element
            && operator.parameters.iter().flatten().all(is_constant)
    }
}
