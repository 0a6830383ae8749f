//! A trace, and the file that it came from.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use prost::bytes::Bytes;
use vtcm_trace::{Dataflow, Kind, Trace};

use crate::{Graph, Options, file, onnx, tflite};

const SCRATCH_NOTE: &str = "the file does not list kernels' scratch buffers, so the runtime fits \
    them around this plan: its arena may then be larger than with its own planner, which places \
    them with the tensors";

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

impl Graph {
    /// Reads the model at `path`, whose name gives its format. The file stays mapped.
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        let name = || path.display().to_string();
        let format = Format::of(path).context("a model's name must end in .onnx or .tflite");
        format.and_then(|format| Self::parse(file::open(path)?, format, options)).with_context(name)
    }

    /// Reads a model from memory.
    pub fn parse(bytes: impl Into<Bytes>, format: Format, options: &Options) -> Result<Self> {
        match format {
            Format::Onnx => onnx::read(bytes.into(), options),
            Format::Tflite => tflite::read(&bytes.into(), options),
        }
    }
}

/// The memory that the tensors are planned for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetimes {
    /// Each input arrives from DDR for its first use.
    Scratchpad,
    /// TensorFlow Lite Micro's arena: all inputs are written before the first step, and the runtime
    /// keeps the state.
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
        if Format::of(path).is_some() {
            let graph = Graph::read(path, options)?;
            return Self::project(&path.display().to_string(), graph, options, lifetimes);
        }
        let (name, mut source) = Trace::open(path)?;
        let mut head = Vec::new();
        source.by_ref().take(8).read_to_end(&mut head).with_context(|| name.clone())?;
        check_not_a_model(&name, &head)?;
        ensure!(
            *options == Options::default(),
            "{name}: --dim, --shape, --float-bytes, --weights and --as-written are for .onnx and \
             .tflite files"
        );
        Ok(Trace::read_from(&name, head.chain(source))?.read_dataflow(dataflow)?.into())
    }

    /// Reads a model from memory. Messages call it `name`.
    pub fn parse(
        name: &str,
        bytes: impl Into<Bytes>,
        format: Format,
        options: &Options,
        lifetimes: Lifetimes,
    ) -> Result<Self> {
        let graph = Graph::parse(bytes, format, options).with_context(|| name.to_owned())?;
        Self::project(name, graph, options, lifetimes)
    }

    fn project(
        name: &str,
        mut graph: Graph,
        options: &Options,
        lifetimes: Lifetimes,
    ) -> Result<Self> {
        let (rows, tensors) = graph.rows(options, lifetimes).with_context(|| name.to_owned())?;
        if !options.weights && lifetimes == Lifetimes::Scratchpad {
            graph.notes.extend(graph.note_on_weights(options));
        }
        if lifetimes == Lifetimes::Arena {
            graph.notes.push(SCRATCH_NOTE.into());
        }
        drop(graph.tensors);
        let mut operators: Vec<_> = graph.operators.into_iter().map(|it| it.name).collect();
        operators.shrink_to_fit();
        Ok(Self {
            trace: Trace::from_rows(name, rows)?,
            operators,
            notes: graph.notes,
            tflite: tflite::is_tflite(&graph.file).then_some((graph.file, tensors)),
        })
    }

    /// The TFLite model with an offline plan that gives each row its entry of `offsets`.
    pub fn tflite_with_offsets(&self, offsets: &[usize]) -> Result<Vec<u8>> {
        let name = self.trace.name();
        let Some((bytes, tensors)) = &self.tflite else { bail!("{name} is not a .tflite file") };
        let planned = tensors.iter().copied().zip(offsets.iter().copied()).zip(self.trace.rows());
        // The runtime keeps state outside the part of the arena that is planned.
        let planned = planned.filter(|(_, row)| row.kind != Some(Kind::State)).map(|it| it.0);
        tflite::with_offsets(bytes, planned).with_context(|| name.to_owned())
    }
}

/// Refuses a file that is taken for a trace, but starts as a model does. No text starts so.
fn check_not_a_model(name: &str, head: &[u8]) -> Result<()> {
    let (model, extension) = if tflite::is_tflite(head) && head.contains(&0) {
        ("a TFLite model", "tflite")
    } else if onnx::is_onnx(head) {
        ("an ONNX model", "onnx")
    } else {
        return Ok(());
    };
    bail!("{name}: this is {model}, which is read only from a file whose name ends in .{extension}")
}

impl From<Trace> for Source {
    fn from(trace: Trace) -> Self {
        Self { trace, operators: Vec::new(), notes: Vec::new(), tflite: None }
    }
}
