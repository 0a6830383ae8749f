//! The sizes that follow from an open batch.
//!
//! The file stores 1 for every open dimension. That is the batch that the interpreter runs by
//! default, but an operator such as `SPACE_TO_BATCH_ND` then makes more than 1 of it.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};

use super::describe::{self, Operands};
use super::read::{FIX_SHAPES, Node, UNKNOWN};
use crate::graph::{self, Graph};

#[derive(Default)]
pub struct Batches {
    /// The tensors whose first axis is open.
    pub open: HashSet<usize>,
    /// Those of them whose stored size was wrong.
    corrected: HashSet<usize>,
    /// The short lists that the model computes from shapes.
    values: HashMap<usize, Vec<f64>>,
}

impl Batches {
    /// Gives the node's open outputs their true size.
    pub fn resolve(&mut self, graph: &mut Graph, node: &Node) -> Result<()> {
        for &output in node.outputs.iter().flatten().filter(|it| self.open.contains(it)) {
            let size = self.size(graph, node, output);
            let tensor = &mut graph.tensors[output];
            let (name, code) = (&tensor.name, node.code);
            let (stored, size) = tensor.shape.first_mut().zip(size).with_context(|| {
                format!("axis 0 of {name:?} is open, and {code} may change it: {FIX_SHAPES}")
            })?;
            if std::mem::replace(stored, size) != size {
                self.corrected.insert(output);
            }
            graph::elements(&tensor.shape)?;
        }
        if let ([Some(output)], Some(values)) = (&node.outputs[..], self.follow(graph, node)) {
            self.values.insert(*output, values);
        }
        Ok(())
    }

    fn size(&self, graph: &Graph, node: &Node, output: usize) -> Option<u64> {
        let operands = Operands { graph, node };
        let (&stored, rest) = graph.tensors[output].shape.split_first()?;
        let holding = |elements: u64| elements.checked_div(rest.iter().product());
        let batch = |position| operands.shape(position)?.first().copied();
        let values = |position| self.values(graph, node, position);
        let first = |position| u64::try_from(*values(position)?.first()? as i64).ok();
        let block = || Some(values(1)?.iter().product::<f64>() as u64);
        match node.code {
            "EXPAND_DIMS" | "RESHAPE" | "SQUEEZE" => holding(operands.input(0)?.elements()),
            "FULLY_CONNECTED" => {
                let &[outputs, length] = operands.shape(1)? else { return None };
                holding(operands.input(0)?.elements().checked_div(length)?.checked_mul(outputs)?)
            }
            "SPACE_TO_BATCH_ND" => batch(0)?.checked_mul(block()?),
            "BATCH_TO_SPACE_ND" => batch(0)?.checked_div(block()?),
            "CONCATENATION" if operands.axis(node.settings.int("axis"))? == 0 => {
                (0..node.inputs.len()).try_fold(0, |sum, at| batch(at)?.checked_add(sum))
            }
            "MIRROR_PAD" | "PAD" | "PADV2" => {
                batch(0)?.checked_add_signed(values(1)?.iter().take(2).sum::<f64>() as i64)
            }
            "TILE" => batch(0)?.checked_mul(first(1)?),
            "FILL" | "RANDOM_STANDARD_NORMAL" | "RANDOM_UNIFORM" => first(0),
            "BROADCAST_TO" | "SPARSE_TO_DENSE" => first(1),
            "SCATTER_ND" => first(2),
            "READ_VARIABLE" => Some(stored),
            code if may_grow_the_batch(code) => None,
            _ => {
                let open = || node.inputs.iter().flatten().filter(|it| self.open.contains(it));
                let largest = open().filter_map(|&it| graph.tensors[it].shape.first()).max()?;
                if !open().any(|it| self.corrected.contains(it)) {
                    return Some(stored);
                }
                // Nothing else makes more than 1 of 1, but many operators can make less of more.
                (*largest == 1 || keeps_the_batch(node)).then_some(*largest)
            }
        }
    }

    fn values(&self, graph: &Graph, node: &Node, position: usize) -> Option<Vec<f64>> {
        let index = (*node.inputs.get(position)?)?;
        self.values.get(&index).cloned().or_else(|| graph.tensors[index].numbers().read_short())
    }

    /// Converters build a shape from the batch with these operators.
    fn follow(&self, graph: &Graph, node: &Node) -> Option<Vec<f64>> {
        let operands = Operands { graph, node };
        let count = operands.output()?.elements();
        if self.open.is_empty()
            || count > crate::MAX_RANK as u64
            || operands.output()?.shape.len() > 1
        {
            return None;
        }
        let values = |position| self.values(graph, node, position);
        let list: Vec<f64> = match node.code {
            "SHAPE" => operands.shape(0)?.iter().map(|&size| size as f64).collect(),
            "CONCATENATION" | "PACK" if node.inputs.len() as u64 <= count => {
                (0..node.inputs.len()).map(values).collect::<Option<Vec<_>>>()?.concat()
            }
            "STRIDED_SLICE" if values(3)? == [1.0] => {
                let start =
                    if node.settings.flag("begin_mask") { 0.0 } else { *values(1)?.first()? };
                let list = values(0)?;
                let start = graph::axis(start as i64, list.len()).ok()?;
                list[start..].get(..count as usize)?.into()
            }
            _ => return None,
        };
        (list.len() as u64 == count).then_some(list)
    }
}

/// Whether the first axis of the result follows from values, or from a kernel that is not known.
fn may_grow_the_batch(code: &str) -> bool {
    matches!(code, "CUSTOM" | UNKNOWN | "DILATE" | "EMBEDDING_LOOKUP_SPARSE")
        || ["NON_MAX_SUPPRESSION", "SEGMENT", "STABLEHLO"].iter().any(|part| code.contains(part))
}

fn keeps_the_batch(node: &Node) -> bool {
    #[rustfmt::skip]
    const BY_IMAGE: &[&str] = &[
        "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D",
        "DEPTH_TO_SPACE", "L2_NORMALIZATION", "L2_POOL_2D", "LOG_SOFTMAX", "MAX_POOL_2D",
        "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "SOFTMAX", "SPACE_TO_DEPTH", "TRANSPOSE_CONV",
    ];
    BY_IMAGE.contains(&node.code) || describe::function(node).is_some()
}
