//! The flags that say how to read a model.

/// How to size a model's tensors, and which of them to count.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
#[command(next_help_heading = "Models")]
pub struct Options {
    /// The size of a dimension that the model leaves open
    #[arg(long = "dim", value_name = "NAME=N", value_parser = dim)]
    pub dims: Vec<(String, u64)>,
    /// The whole shape of an input, such as image=1x3x640x640
    #[arg(long = "shape", value_name = "INPUT=DIMS", value_parser = shape)]
    pub shapes: Vec<(String, Vec<u64>)>,
    /// Count each floating-point element as N bytes, to ask about a quantised model
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=16))]
    pub float_bytes: Option<u8>,
    /// Count constants too, as rows of kind weight
    #[arg(long)]
    pub weights: bool,
    /// Keep the floats between ONNX's quantise and dequantise operators, which are else folded away
    #[arg(long)]
    pub as_written: bool,
}

impl Options {
    /// As with other flags, the last one given counts.
    pub(crate) fn dim(&self, name: &str) -> Option<u64> {
        self.dims.iter().rfind(|(given, _)| given == name).map(|&(_, size)| size)
    }

    pub(crate) fn shape(&self, input: &str) -> Option<&[u64]> {
        self.shapes.iter().rfind(|(given, _)| given == input).map(|(_, shape)| &shape[..])
    }
}

fn dim(text: &str) -> Result<(String, u64), String> {
    let parsed = text.rsplit_once('=').and_then(|(name, size)| Some((name.into(), extent(size)?)));
    parsed.ok_or_else(|| "give a name and a whole number, such as batch_size=1".into())
}

fn shape(text: &str) -> Result<(String, Vec<u64>), String> {
    let parsed = text.rsplit_once('=').and_then(|(name, sizes)| {
        let sizes = sizes.split_terminator(['x', 'X', ',']).map(extent);
        Some((name.into(), sizes.collect::<Option<_>>()?))
    });
    parsed.ok_or_else(|| "give an input and its dimensions, such as image=1x3x640x640".into())
}

/// Both formats store a dimension as a signed integer.
fn extent(text: &str) -> Option<u64> {
    text.trim().parse::<i64>().ok()?.try_into().ok()
}
