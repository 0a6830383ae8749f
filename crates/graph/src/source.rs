//! A trace, and the file that it came from.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use prost::bytes::Bytes;
use vtcm_trace::{Dataflow, Trace};

use crate::graph::Origin;
use crate::{Options, file, onnx, tflite};

/// A kind of model file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `.onnx`
    Onnx,
    /// `.tflite`
    Tflite,
}

impl Format {
    /// The format that the name of `path` gives. Any other file is taken for a trace.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "onnx" => Some(Self::Onnx),
            "tflite" => Some(Self::Tflite),
            _ => None,
        }
    }
}

/// The memory that the tensors are planned for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetimes {
    /// Each input arrives from DDR for its first use.
    Scratchpad,
    /// TensorFlow Lite Micro's arena: all inputs are written before the first step, and the runtime
    /// keeps the variables.
    Arena,
}

/// A trace that was read from CSV or derived from a model.
#[derive(Debug)]
#[non_exhaustive]
pub struct Source {
    /// The tensors.
    pub trace: Trace,
    /// The name of each step's operator. Empty for CSV.
    pub operators: Vec<String>,
    /// What the user should know about how a model was read.
    pub notes: Vec<String>,
    /// The name of a tensor that keeps its value between runs, if there is one.
    variable: Option<String>,
    /// A TFLite file, and each row's index among its tensors.
    tflite: Option<(Bytes, Vec<usize>)>,
}

impl Source {
    /// Reads a model, or else a trace with its `dataflow` columns.
    pub fn read(
        path: &Path,
        options: &Options,
        dataflow: Dataflow,
        lifetimes: Lifetimes,
    ) -> Result<Self> {
        let name = path.display().to_string();
        if let Some(format) = Format::of(path) {
            let bytes = file::open(path).with_context(|| name.clone())?;
            return Self::parse(&name, bytes, format, options, lifetimes);
        }
        ensure!(
            *options == Options::default(),
            "{name}: --dim, --shape, --float-bytes and --weights are for .onnx and .tflite files"
        );
        Ok(Trace::read(path)?.read_dataflow(dataflow)?.into())
    }

    /// Reads a model from memory. Messages call it `name`.
    pub fn parse(
        name: &str,
        bytes: impl Into<Bytes>,
        format: Format,
        options: &Options,
        lifetimes: Lifetimes,
    ) -> Result<Self> {
        let bytes = bytes.into();
        let graph = match format {
            Format::Onnx => onnx::read(bytes.clone(), options),
            Format::Tflite => tflite::read(&bytes, options),
        };
        let mut graph = graph.with_context(|| name.to_owned())?;
        let (rows, tensors) = graph.rows(options, lifetimes).with_context(|| name.to_owned())?;
        if !options.weights && lifetimes == Lifetimes::Scratchpad {
            graph.notes.push("weights are left out: --weights counts them".into());
        }
        let variable = graph.tensors.iter().find(|tensor| tensor.origin == Origin::Variable);
        Ok(Self {
            trace: Trace::from_rows(name, rows)?,
            variable: variable.map(|tensor| tensor.name.clone()),
            operators: graph.operators.into_iter().map(|operator| operator.name).collect(),
            notes: graph.notes,
            tflite: (format == Format::Tflite).then_some((bytes, tensors)),
        })
    }

    /// Refuses a model that a schedule could not run.
    pub fn check_written_once(&self) -> Result<()> {
        let (name, Some(variable)) = (self.trace.name(), &self.variable) else { return Ok(()) };
        bail!("{name}: --spill needs each tensor written once, but {variable:?} is a variable")
    }

    /// The TFLite model with an offline plan that gives each row its entry of `offsets`.
    pub fn tflite_with_offsets(&self, offsets: &[usize]) -> Result<Vec<u8>> {
        let name = self.trace.name();
        let Some((bytes, tensors)) = &self.tflite else { bail!("{name} is not a .tflite file") };
        let planned = tensors.iter().copied().zip(offsets.iter().copied());
        tflite::with_offsets(bytes, planned).with_context(|| name.to_owned())
    }
}

impl From<Trace> for Source {
    fn from(trace: Trace) -> Self {
        Self { trace, operators: Vec::new(), notes: Vec::new(), variable: None, tflite: None }
    }
}
