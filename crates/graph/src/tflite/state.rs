//! Resource variables. Each becomes one tensor of state, and its handles take no step.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::read::Node;
use super::schema::{operator, var_handle};
use super::tables::Tables;
use crate::graph::{self, Data, Origin, Tensor};

/// A variable's container and its name.
type Key = [String; 2];

/// The variable that each handle of one subgraph stands for, as its place in [`Variables`].
pub type Handles = HashMap<usize, usize>;

#[derive(Default)]
pub struct Variables {
    places: HashMap<Key, usize>,
    list: Vec<Variable>,
}

struct Variable {
    name: String,
    /// Its index in the graph, once the main subgraph has used it.
    state: Option<usize>,
    /// What `CALL_ONCE` assigns to it.
    initial: Option<Tensor>,
}

impl Variables {
    /// Reads a `VAR_HANDLE`.
    pub fn declare(
        &mut self,
        tables: &mut Tables<'_>,
        node: &Node,
        handles: &mut Handles,
    ) -> Result<()> {
        let options = tables.table(node.table, operator::OPTIONS)?;
        let (Some(options), &[Some(handle)]) = (options, &node.outputs[..]) else {
            bail!("it names no variable, or no handle");
        };
        let key = [
            tables.string(options, var_handle::CONTAINER)?,
            tables.string(options, var_handle::SHARED_NAME)?,
        ];
        let name = key[1].clone();
        graph::check_name(&name)?;
        let place = *self.places.entry(key).or_insert(self.list.len());
        if place == self.list.len() {
            self.list.push(Variable { name, state: None, initial: None });
        }
        handles.insert(handle, place);
        Ok(())
    }

    /// Reads an `ASSIGN_VARIABLE` that runs only once.
    pub fn initialise(&mut self, node: &Node, handles: &Handles, tensors: &[Tensor]) -> Result<()> {
        let (variable, value) = self.operands(node, handles)?;
        variable.initial = Some(tensors[value].clone());
        Ok(())
    }

    /// Turns a `READ_VARIABLE` or an `ASSIGN_VARIABLE` into a copy from or to the state.
    pub fn access(
        &mut self,
        node: &mut Node,
        handles: &Handles,
        tensors: &mut Vec<Tensor>,
    ) -> Result<()> {
        let (variable, value) = self.operands(node, handles)?;
        let state = *variable.state.get_or_insert_with(|| {
            let (name, like) = (variable.name.clone(), tensors[value].clone());
            tensors.push(Tensor { name, origin: Origin::State, data: Data::Zero, ..like });
            tensors.len() - 1
        });
        check_size(&tensors[state], &tensors[value])?;
        let (from, to) = if node.code == "READ_VARIABLE" { (state, value) } else { (value, state) };
        (node.inputs, node.outputs) = (vec![Some(from)], vec![Some(to)]);
        Ok(())
    }

    /// Gives each state the value that it starts with.
    pub fn finish(self, tensors: &mut [Tensor]) -> Result<()> {
        for Variable { state, initial, .. } in self.list {
            if let Some((state, initial)) = state.zip(initial) {
                check_size(&tensors[state], &initial)?;
                tensors[state].data = initial.data;
            }
        }
        Ok(())
    }

    /// The variable, and the tensor that is read from it or assigned to it.
    fn operands(&mut self, node: &Node, handles: &Handles) -> Result<(&mut Variable, usize)> {
        let (handle, value) = match (node.code, &node.inputs[..], &node.outputs[..]) {
            ("READ_VARIABLE", &[Some(handle)], &[Some(value)])
            | ("ASSIGN_VARIABLE", &[Some(handle), Some(value)], []) => (handle, value),
            _ => bail!("{} must have a handle and a value", node.code),
        };
        let place = handles.get(&handle).context("no earlier VAR_HANDLE gives its handle")?;
        Ok((&mut self.list[*place], value))
    }
}

fn check_size(state: &Tensor, value: &Tensor) -> Result<()> {
    let describe = |it: &Tensor| format!("{} of {}", it.elements(), it.element);
    ensure!(
        (state.elements(), state.element) == (value.elements(), value.element),
        "the variable {:?} holds {}, but {:?} holds {}",
        state.name,
        describe(state),
        value.name,
        describe(value)
    );
    Ok(())
}
