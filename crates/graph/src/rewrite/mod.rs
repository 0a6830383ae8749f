//! Rewrites a graph into the one that kernels run. The inputs and outputs keep their types and layouts.

mod fold;
mod layout;

use crate::graph::{Graph, Kind, Operator, Origin, Tensor};

impl Graph {
    /// Folds clamps and padding into their neighbours, makes images channels-last, and gives each output an
    /// operator of its own that writes it.
    pub fn rewrite_for_kernels(&mut self) {
        self.fold_clamps();
        self.fold_padding();
        self.move_channels_last();
        let mut is_taken = vec![false; self.tensors.len()];
        for position in 0..self.outputs.len() {
            let output = self.outputs[position];
            let is_repeated = std::mem::replace(&mut is_taken[output], true);
            if is_repeated || self.tensors[output].origin != Origin::Computed {
                let copy =
                    self.add(Tensor { origin: Origin::Computed, ..self.tensors[output].clone() });
                self.operators.push(self.copy("Identity", Kind::Reshape, output, copy));
                self.outputs[position] = copy;
            }
        }
    }

    fn add(&mut self, tensor: Tensor) -> usize {
        self.tensors.push(tensor);
        self.tensors.len() - 1
    }

    /// An operator that only moves elements.
    fn copy(&self, type_name: &str, kind: Kind, from: usize, to: usize) -> Operator {
        Operator {
            name: self.tensors[to].name.clone(),
            type_name: type_name.into(),
            kind,
            activation: None,
            inputs: vec![Some(from)],
            parameters: Vec::new(),
            outputs: vec![Some(to)],
            attributes: Vec::new(),
            in_place_inputs: 0,
        }
    }
}
