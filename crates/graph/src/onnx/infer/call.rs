//! One node with its inputs, and checked access to both.

use std::fmt;

use anyhow::{Context, Result, ensure};

use crate::graph::{self, Element, Kind};
use crate::onnx::proto::{Attribute, Node};
use crate::onnx::value::{self, Value};

pub struct Call<'a> {
    pub node: &'a Node,
    /// `None` for an optional input that is left out.
    pub inputs: Vec<Option<&'a Value>>,
    /// The version of the standard operator set.
    pub version: i64,
    /// The result's type, if it is not the first input's, as for the quantised form of an operator.
    pub result: Option<Element>,
}

/// What a rule finds.
pub struct Inferred {
    /// The leading outputs, which may be fewer than the node has.
    pub outputs: Vec<Value>,
    pub kind: Kind,
    /// How many of the inputs are the kind's operands. The rest are parameters.
    pub operands: usize,
}

impl Inferred {
    /// Names the operator in the vocabulary, if `kind` is there.
    pub fn by(self, kind: impl Into<Option<Kind>>, operands: usize) -> Self {
        match kind.into() {
            Some(kind) => Self { kind, operands, ..self },
            None => self,
        }
    }
}

impl From<Vec<Value>> for Inferred {
    fn from(outputs: Vec<Value>) -> Self {
        Self { outputs, kind: Kind::Other, operands: usize::MAX }
    }
}

impl From<Value> for Inferred {
    fn from(output: Value) -> Self {
        vec![output].into()
    }
}

impl Value {
    pub fn by(self, kind: impl Into<Option<Kind>>, operands: usize) -> Inferred {
        Inferred::from(self).by(kind, operands)
    }
}

/// Why a valid node's shape cannot be worked out.
#[derive(Debug)]
pub enum Unknown {
    NoRule,
    DependsOnData(String),
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRule => f.write_str("vtcm has no rule for it"),
            Self::DependsOnData(name) => write!(f, "it depends on the values in {name:?}"),
        }
    }
}

impl std::error::Error for Unknown {}

impl Call<'_> {
    pub fn optional(&self, index: usize) -> Option<&Value> {
        self.inputs.get(index).copied().flatten()
    }

    pub fn input(&self, index: usize) -> Result<&Value> {
        self.optional(index).with_context(|| format!("input {index} is missing"))
    }

    pub fn shape(&self, index: usize) -> Result<&[u64]> {
        Ok(&self.input(index)?.shape)
    }

    /// An input's shape, which must have `N` dimensions.
    pub fn dimensions<const N: usize>(&self, index: usize) -> Result<[u64; N]> {
        let shape = self.shape(index)?;
        let sizes = shape.try_into().ok();
        sizes.with_context(|| format!("input {index} is {shape:?}, but must have {N} dimensions"))
    }

    /// A value of `shape`, with the result's type.
    pub fn result(&self, shape: Vec<u64>) -> Result<Value> {
        Value::new(self.result.unwrap_or(self.input(0)?.element), shape)
    }

    /// The elements of an input that a shape depends on.
    pub fn data(&self, index: usize) -> Result<&[f64]> {
        let unknown = || Unknown::DependsOnData(self.node.input[index].clone()).into();
        self.input(index)?.data.as_deref().ok_or_else(unknown)
    }

    pub fn integers(&self, index: usize) -> Result<Vec<i64>> {
        Ok(self.data(index)?.iter().map(|&number| number as i64).collect())
    }

    pub fn scalar(&self, index: usize) -> Result<f64> {
        self.data(index)?.first().copied().with_context(|| format!("input {index} is empty"))
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.node.attribute.iter().find(|attribute| attribute.name == name)
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        self.attribute(name).map(|attribute| attribute.i)
    }

    pub fn float(&self, name: &str) -> Option<f32> {
        self.attribute(name).map(|attribute| attribute.f)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.int(name).is_some_and(|value| value != 0)
    }

    pub fn positive(&self, name: &str) -> Result<u64> {
        let value = self.int(name).and_then(|value| value.try_into().ok());
        value.filter(|&value| value > 0).with_context(|| format!("`{name}` must be at least 1"))
    }

    pub fn text(&self, name: &str) -> &[u8] {
        self.attribute(name).map_or(&[], |attribute| &attribute.s)
    }

    pub fn element(&self, name: &str) -> Option<Element> {
        self.int(name).filter(|&code| code != 0).map(value::element)
    }

    /// A list that older operator sets give as an attribute, and newer ones as an input.
    pub fn list(&self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        match self.attribute(name) {
            Some(attribute) => Ok(Some(attribute.ints.clone())),
            None => self.optional(index).map(|_| self.integers(index)).transpose(),
        }
    }

    pub fn required_list(&self, name: &str, index: usize) -> Result<Vec<i64>> {
        self.list(name, index)?.with_context(|| format!("`{name}` is missing"))
    }

    /// An attribute of `len` sizes, each of which is `default` if it is absent.
    pub fn sizes(&self, name: &str, len: usize, default: u64) -> Result<Vec<u64>> {
        let Some(attribute) = self.attribute(name) else { return Ok(vec![default; len]) };
        let found = attribute.ints.len();
        ensure!(found == len, "`{name}` has {found} entries, not {len}");
        value::sizes(&attribute.ints)
    }

    /// The attribute `axis`, as an index into the first input's shape.
    pub fn axis(&self, default: i64) -> Result<usize> {
        graph::axis(self.int("axis").unwrap_or(default), self.shape(0)?.len())
    }
}

/// Resolves `listed`, or gives every axis if there is no list.
pub fn axes(listed: Option<Vec<i64>>, rank: usize) -> Result<Vec<usize>> {
    let Some(listed) = listed else { return Ok((0..rank).collect()) };
    ensure!(listed.len() <= rank, "{} axes are listed for rank {rank}", listed.len());
    listed.into_iter().map(|listed| graph::axis(listed, rank)).collect()
}

/// Checks the result of arithmetic that was done in a type too wide to overflow.
pub fn size(number: i128) -> Result<u64> {
    let size = i64::try_from(number).ok().and_then(|number| number.try_into().ok());
    size.with_context(|| format!("a dimension comes to {number}: check the input's shape"))
}
