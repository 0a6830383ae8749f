//! The shapes that a model declares, completed by `--dim` and `--shape`.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};
use prost::Message;
use prost::bytes::Bytes;

use super::proto::{Dimension, Graph, TensorType, ValueInfo};
use super::value::{self, Value};
use crate::Options;

/// What the model says of its computed tensors. Few models need it, so it is decoded on demand.
pub struct Declared {
    dimensions: Dimensions,
    encoded: Vec<Bytes>,
    values: HashMap<String, Value>,
}

impl Declared {
    pub fn new(dimensions: Dimensions) -> Self {
        Self { dimensions, encoded: Vec::new(), values: HashMap::new() }
    }

    pub fn add(&mut self, graph: &mut Graph) {
        self.encoded.append(&mut graph.value_info);
        self.encoded.extend_from_slice(&graph.output);
    }

    /// The last declaration of `name` that leaves nothing open.
    pub fn value(&mut self, name: &str) -> Option<Value> {
        for info in self.encoded.drain(..).flat_map(ValueInfo::decode) {
            self.values.extend(self.dimensions.value(&info).map(|value| (info.name, value)));
        }
        self.values.get(name).cloned()
    }
}

/// The size of each named dimension.
pub struct Dimensions(HashMap<String, u64>);

impl Dimensions {
    /// Collects the sizes that the flags give, and refuses flags that match nothing.
    pub fn new(inputs: &[ValueInfo], graph: &Graph, options: &Options) -> Result<Self> {
        let mut names = BTreeSet::new();
        let mut add_names = |info: &ValueInfo| {
            names.extend(dimensions(info).unwrap_or(&[]).iter().filter_map(name).map(String::from));
        };
        inputs.iter().for_each(&mut add_names);
        let others = graph.value_info.iter().chain(&graph.output).cloned();
        others.flat_map(ValueInfo::decode).for_each(|info| add_names(&info));
        if let Some((given, _)) = options.dims.iter().find(|(given, _)| !names.contains(&**given)) {
            bail!("--dim names {given:?}, but the model's named dimensions are {names:?}");
        }
        let mut sizes: HashMap<_, _> = options.dims.iter().cloned().collect();

        for (given, _) in &options.shapes {
            let Some(input) = inputs.iter().find(|input| input.name == *given) else {
                let names: Vec<_> = inputs.iter().map(|input| &input.name).collect();
                bail!("--shape names {given:?}, but the model's inputs are {names:?}");
            };
            let (Some(declared), Some(shape)) = (dimensions(input), options.shape(given)) else {
                continue;
            };
            let agrees = |(dimension, &size): (&Dimension, &u64)| {
                let flagged = name(dimension).and_then(|name| options.dim(name));
                fixed(dimension).or(flagged).is_none_or(|known| known == size)
            };
            ensure!(
                declared.len() == shape.len() && declared.iter().zip(shape).all(agrees),
                "--shape gives {given:?} the shape {shape:?}, but it is {}",
                Self(sizes).show(declared)
            );
            for (name, &size) in declared.iter().map(name).zip(shape) {
                sizes.extend(name.map(|name| (name.into(), size)));
            }
        }
        Ok(Self(sizes))
    }

    /// The model's inputs, or an error that lists all that is open.
    pub fn inputs(&self, inputs: &[ValueInfo], options: &Options) -> Result<Vec<Value>> {
        let (mut values, mut open, mut flags) = (Vec::new(), Vec::new(), Vec::new());
        for input in inputs {
            let id = &input.name;
            let tensor = tensor_type(input).with_context(|| {
                format!("the input {id:?} is not a tensor: export the model with tensors as inputs")
            })?;
            if let Some(shape) = options.shape(id).map(<[_]>::to_vec).or_else(|| self.shape(input))
            {
                let value = Value::new(value::element(tensor.elem_type.into()), shape);
                values.push(value.with_context(|| format!("the input {id:?}"))?);
                continue;
            }
            let declared = dimensions(input);
            let shown = declared.map_or("of any shape".into(), |declared| self.show(declared));
            open.push(format!("{id:?} is {shown}"));
            let unknown = declared.unwrap_or(&[]).iter().filter(|it| self.size(it).is_none());
            match declared.and(unknown.map(name).collect::<Option<Vec<_>>>()) {
                Some(names) => {
                    flags.extend(
                        names.iter().map(|name| format!("--dim {}=N", name.escape_debug())),
                    );
                }
                None => flags.push(format!("--shape {}=AxBx...", id.escape_debug())),
            }
        }
        let flags = Vec::from_iter(BTreeSet::from_iter(flags)).join(" ");
        ensure!(open.is_empty(), "the model leaves sizes open ({}): give {flags}", open.join(", "));
        Ok(values)
    }

    /// The value that `info` declares, if no part of it is open.
    fn value(&self, info: &ValueInfo) -> Option<Value> {
        Value::new(value::element(tensor_type(info)?.elem_type.into()), self.shape(info)?).ok()
    }

    fn shape(&self, info: &ValueInfo) -> Option<Vec<u64>> {
        dimensions(info)?.iter().map(|dimension| self.size(dimension)).collect()
    }

    fn size(&self, dimension: &Dimension) -> Option<u64> {
        fixed(dimension).or_else(|| self.0.get(name(dimension)?).copied())
    }

    fn show(&self, dimensions: &[Dimension]) -> String {
        let show = |dimension| match self.size(dimension) {
            Some(size) => size.to_string(),
            None => name(dimension).unwrap_or("?").escape_debug().to_string(),
        };
        format!("[{}]", dimensions.iter().map(show).collect::<Vec<_>>().join(", "))
    }
}

fn tensor_type(info: &ValueInfo) -> Option<&TensorType> {
    info.r#type.as_ref()?.tensor_type.as_ref()
}

fn dimensions(info: &ValueInfo) -> Option<&[Dimension]> {
    Some(&tensor_type(info)?.shape.as_ref()?.dim)
}

/// Some exporters write -1 for an open dimension.
fn fixed(dimension: &Dimension) -> Option<u64> {
    dimension.dim_value?.try_into().ok()
}

/// Some exporters call every open dimension `?`, which does not make them equal.
fn name(dimension: &Dimension) -> Option<&str> {
    Some(&*dimension.dim_param).filter(|name| !["", "?"].contains(name))
}
