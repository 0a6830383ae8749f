//! Makes ONNX's images channels-last, so that a band of rows is adjacent bytes.
//!
//! A convolution or a pool works on *twins* of its tensors, whose axis 1 has moved to the end. An operator
//! that does not mind follows it. Elsewhere, and at the model's ends, a transpose makes one from the other.

use std::sync::Arc;

use crate::graph::{Graph, Kind, Operator, Origin, Quantisation, Tensor, Window};

struct Twins<'a> {
    graph: &'a mut Graph,
    /// For each tensor of the file.
    twins: Vec<Option<usize>>,
    /// Whether only its twin has been written.
    is_missing: Vec<bool>,
}

impl Graph {
    pub(super) fn move_channels_last(&mut self) {
        let (count, operators) = (self.tensors.len(), std::mem::take(&mut self.operators));
        let mut is_output = vec![false; count];
        self.outputs.iter().for_each(|&output| is_output[output] = true);
        let mut twins =
            Twins { graph: self, twins: vec![None; count], is_missing: vec![false; count] };
        for operator in operators {
            let outputs = Vec::from_iter(operator.writes().filter(|&tensor| is_output[tensor]));
            twins.add(operator);
            outputs.into_iter().for_each(|output| twins.restore(output));
        }
    }
}

/// Where `axis` is in a twin.
fn moved(axis: usize, rank: usize) -> usize {
    match axis {
        0 => 0,
        1 => rank - 1,
        _ => axis - 1,
    }
}

/// A list with an entry for each axis, in a twin's order.
fn reordered<T: Clone>(list: &[T]) -> Vec<T> {
    let mut list = list.to_vec();
    list[1..].rotate_left(1);
    list
}

/// `shape` with ones in front, as broadcasting adds them.
fn raised(shape: &[u64], rank: usize) -> Vec<u64> {
    std::iter::repeat_n(1, rank.saturating_sub(shape.len())).chain(shape.iter().copied()).collect()
}

/// Whether a tensor and its twin have the same bytes.
fn is_unmoved(shape: &[u64]) -> bool {
    shape[1] == 1 || shape[2..].iter().all(|&size| size == 1)
}

impl Twins<'_> {
    fn add(&mut self, mut operator: Operator) {
        let rank = operator
            .output(0)
            .into_iter()
            .chain(operator.input(0))
            .map(|it| self.shape(it).len())
            .max();
        let rank = rank.unwrap_or(0);
        let (kind, images) =
            self.on_twins(&operator, rank).unwrap_or((operator.kind.clone(), Vec::new()));
        for (position, input) in
            operator.inputs.iter_mut().chain(&mut operator.parameters).enumerate()
        {
            let Some(input) = input else { continue };
            let has_same_bytes =
                kind == Kind::Reshape && self.is_missing[*input] && is_unmoved(self.shape(*input));
            if images.contains(&position) {
                *input = self.twin(*input, rank);
            } else if let Some(twin) = self.twins[*input].filter(|_| has_same_bytes) {
                *input = twin;
            } else {
                self.restore(*input);
            }
        }
        for output in operator.outputs.iter_mut().flatten() {
            if !images.is_empty() && self.shape(*output).len() == rank {
                let twin = self.new_twin(*output, rank, Origin::Computed);
                (self.twins[*output], self.is_missing[*output]) = (Some(twin), true);
                *output = twin;
            }
        }
        if !images.is_empty() {
            // They have the file's numbers, and the kind has the twins'.
            operator.attributes.retain(|(name, _)| !matches!(&name[..], "axis" | "axes"));
        }
        self.graph.operators.push(Operator { kind, ..operator });
    }

    /// If the operator is to work on twins: its kind then, and the positions of the inputs that have them.
    fn on_twins(&self, operator: &Operator, rank: usize) -> Option<(Kind, Vec<usize>)> {
        let follows = operator.inputs.iter().flatten().any(|&input| self.is_missing[input]);
        let move_windows = |windows: &mut Vec<Window>| {
            windows
                .iter()
                .all(|window| window.axis >= 2)
                .then(|| windows.iter_mut().for_each(|it| it.axis -= 1))
        };
        let (mut kind, mut images) = (operator.kind.clone(), vec![0]);
        match &mut kind {
            _ if rank < 3 => return None,
            Kind::Convolution { windows, .. } => {
                images.extend(move_windows(windows).map(|()| Some(3))?)
            }
            Kind::Pool { windows, .. } => move_windows(windows)?,
            _ if !follows => return None,
            Kind::ElementWise(_) => images = (0..operator.inputs.len()).collect(),
            Kind::Concat { axis } => {
                (*axis, images) = (moved(*axis, rank), (0..operator.inputs.len()).collect())
            }
            Kind::BatchNorm { axis, .. } | Kind::Split { axis } => *axis = moved(*axis, rank),
            Kind::Pad { amounts, .. } => *amounts = reordered(amounts),
            Kind::Slice { walks } => *walks = reordered(walks),
            Kind::Softmax { axes, .. } if axes.len() == 1 => {
                *axes = moved(axes.start, rank)..moved(axes.start, rank) + 1;
            }
            Kind::Reduce { axes, .. } => {
                // If axes are dropped, those that are left have to be in the file's order.
                let keeps_order = axes.contains(&1) || (2..rank).all(|axis| axes.contains(&axis));
                (keeps_order || self.shape(operator.output(0)?).len() == rank).then_some(())?;
                axes.iter_mut().for_each(|axis| *axis = moved(*axis, rank));
                axes.sort_unstable();
            }
            Kind::Resize { .. } => {}
            Kind::Reshape if self.shape(operator.input(0)?) == self.shape(operator.output(0)?) => {}
            _ => return None,
        }
        // A constant stays as it is, so its twin has to have its bytes.
        let can_move = |tensor: &Tensor| match tensor.shape.len() == rank {
            true if tensor.origin != Origin::Constant => true,
            _ => {
                (tensor.origin == Origin::Constant || tensor.elements() == 1)
                    && is_unmoved(&raised(&tensor.shape, rank))
            }
        };
        let must = matches!(kind, Kind::Convolution { .. } | Kind::Pool { .. });
        let mut inputs = images.iter().filter_map(|&position| operator.input(position));
        (must || inputs.all(|input| can_move(&self.graph.tensors[input]))).then_some((kind, images))
    }

    fn shape(&self, tensor: usize) -> &[u64] {
        &self.graph.tensors[tensor].shape
    }

    /// The twin of `tensor`, for an operator of `rank`.
    fn twin(&mut self, tensor: usize, rank: usize) -> usize {
        let Tensor { origin, ref shape, .. } = self.graph.tensors[tensor];
        if origin == Origin::Constant && is_unmoved(&raised(shape, rank)) {
            return self.new_twin(tensor, rank, origin);
        } else if shape.len() != rank {
            self.restore(tensor);
            return tensor;
        } else if let Some(twin) = self.twins[tensor] {
            return twin;
        }
        let twin = self.new_twin(tensor, rank, Origin::Computed);
        let kind = Kind::Transpose { order: reordered(&Vec::from_iter(0..rank)) };
        self.graph.operators.push(self.graph.copy("Transpose", kind, tensor, twin));
        self.twins[tensor] = Some(twin);
        twin
    }

    fn new_twin(&mut self, tensor: usize, rank: usize, origin: Origin) -> usize {
        let own = &self.graph.tensors[tensor];
        let quantisation = own.quantisation.as_deref().map(|it| {
            let axis = it.axis.map(|axis| moved(axis + rank - own.shape.len(), rank));
            Arc::new(Quantisation { axis, ..it.clone() })
        });
        self.graph.add(Tensor {
            shape: reordered(&raised(&own.shape, rank)),
            quantisation,
            origin,
            ..own.clone()
        })
    }

    /// Makes sure that `tensor` itself has been written.
    fn restore(&mut self, tensor: usize) {
        if let Some(twin) =
            self.twins[tensor].filter(|_| std::mem::take(&mut self.is_missing[tensor]))
        {
            let rank = self.shape(tensor).len();
            let kind = Kind::Transpose { order: (0..rank).map(|axis| moved(axis, rank)).collect() };
            self.graph.operators.push(self.graph.copy("Transpose", kind, twin, tensor));
        }
    }
}
