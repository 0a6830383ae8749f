//! `cargo qemu infer`: compiles an int8 TFLite model, and runs it with the reference kernels.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use vtcm::dma::{Cache, Descriptor, Dma, Engine};
use vtcm::program::Program;
use vtcm::{Pool, Slot, View, ViewMut};
use vtcm_compile::{Compiled, Model, Outcome, Settings};
use vtcm_demo::{InferenceJob, InferenceReport, Platform, infer};
use vtcm_graph::{Format, Graph, samples};
use vtcm_testkit::Rng;
use vtcm_trace::parse_size;

use crate::job::{counts_packets, heading, run_image, simulate, vtcm_size};
use crate::target::{Board, Target};
use crate::{BadInput, Options};

const LEAST_VTCM: u64 = 128;
/// An image reads its job into a buffer that doubles, in a heap of 64 MiB.
const MOST_EMULATED_BYTES: usize = 16 << 20;
/// The summary shows so many bytes of the output.
const SHOWN_BYTES: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// An int8 .tflite model [default: a small residual network with seeded weights]
    model: Option<PathBuf>,
    /// The scratchpad's size, such as 16KiB [default: the least at which nothing is spilled]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    vtcm: Option<u64>,
    /// The raw bytes of each input, in order [default: seeded]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Write the raw bytes of each output, in order
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Where to run
    #[arg(long, value_enum, default_value_t = Target::Emulated(Board::Hexagon))]
    target: Target,
    /// Make the transfers bypass the cache
    #[arg(long)]
    bypass: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, options: Options) -> Result<()> {
    let bad_input = |error: anyhow::Error| BadInput(format!("{error:#}"));
    let name =
        args.model.as_ref().map_or("a residual network".into(), |path| path.display().to_string());
    let model = read(args).map_err(bad_input)?;
    let (vtcm, compiled) = compile(args, &model).context(name.clone())?;
    let (constants, inputs) =
        (model.constants(&compiled), inputs(args, &model, &compiled).map_err(bad_input)?);
    let cache = if args.bypass { Cache::Bypass } else { Cache::Coherent };
    let job = InferenceJob {
        vtcm,
        cache,
        tables: compiled.words(),
        constants: &constants,
        inputs: &inputs,
    };
    check_kernels(&job, &model, &compiled).context(name.clone()).map_err(bad_input)?;

    let (report, counter) = match args.target {
        Target::Host => {
            let platform = Platform { packets: || 0, alive: || () };
            let (report, counts) =
                simulate(vtcm, |pool, engine| infer(&job, pool, engine, platform))?;
            (
                InferenceReport { moved: [counts.ddr_read, counts.ddr_written], ..report },
                "the simulated engine",
            )
        }
        Target::Emulated(board) => {
            let encoded = job.encode();
            let bytes = encoded.len()
                + compiled.ddr_bytes
                + 8 * compiled.output_bytes.iter().sum::<usize>();
            let refusal = format!(
                "{name} needs {bytes} B of DDR, and an image has {MOST_EMULATED_BYTES}: use --target host"
            );
            ensure!(bytes <= MOST_EMULATED_BYTES, BadInput(refusal));
            let is_modelled = matches!(board, Board::Hexagon | Board::HexagonV73);
            let counter = if is_modelled {
                "a model of the DMA engine"
            } else {
                "the executor, on a software engine"
            };
            (run_image(&encoded, is_modelled, board, options, InferenceReport::parse)?, counter)
        }
    };
    let promised = [compiled.read_bytes, compiled.written_bytes];
    ensure!(
        report.moved == promised,
        "it read and wrote {:?} B, but the compiler said {promised:?} B",
        report.moved
    );
    if let Some(path) = &args.output {
        fs::write(path, &report.outputs)
            .with_context(|| format!("{}: cannot write", path.display()))
            .map_err(bad_input)?;
    }
    if args.json {
        println!("{}", to_json(args.target, vtcm, &model, &compiled, &report));
    } else {
        println!("{}", heading(&name, args.target, vtcm));
        print!("{}", to_text(args.target, counter, &model, &compiled, &report));
    }
    Ok(())
}

fn read(args: &Args) -> Result<Model> {
    let mut read = args.model.iter().chain(&args.input);
    let is_read = |output| read.any(|it| same_file::is_same_file(it, output).unwrap_or(false));
    ensure!(
        !args.output.as_ref().is_some_and(is_read),
        "--output would overwrite the model or its input"
    );
    let flags = vtcm_graph::Options::default();
    let Some(path) = &args.model else {
        let graph = Graph::parse(samples::residual_network(), Format::Tflite, &flags)?;
        return Model::new(graph, &flags, &Settings::default());
    };
    let name = path.display();
    ensure!(
        Format::of(path) == Some(Format::Tflite),
        "{name}: the reference kernels are for .tflite models"
    );
    Model::new(Graph::read(path, &flags)?, &flags, &Settings::default())
        .with_context(|| name.to_string())
}

fn compile(args: &Args, model: &Model) -> Result<(usize, Box<Compiled>)> {
    let Some(asked) = args.vtcm else {
        let (least, compiled) = model.compile_for_least_traffic()?;
        let vtcm = vtcm_size(least, LEAST_VTCM, args.target);
        return Ok((
            vtcm.with_context(|| format!("it takes {least} B to spill nothing"))?,
            compiled,
        ));
    };
    let vtcm = vtcm_size(asked, LEAST_VTCM, args.target)?;
    match model.compile(asked)? {
        Outcome::Fits(compiled) => Ok((vtcm, compiled)),
        Outcome::DoesNotFit { operator, least_capacity } => {
            bail!(
                "it does not fit in {vtcm} B: {} needs {least_capacity} B",
                named(model, operator)
            )
        }
    }
}

fn named(model: &Model, index: usize) -> String {
    let operator = &model.graph().operators[index];
    format!("operator {index}, {} {:?},", operator.type_name.escape_debug(), operator.name)
}

fn inputs(args: &Args, model: &Model, compiled: &Compiled) -> Result<Vec<u8>> {
    let Some(path) = &args.input else {
        let (graph, mut rng) = (model.graph(), Rng::new(1));
        let seeded = graph.inputs.iter().zip(&compiled.input_bytes).flat_map(|(&tensor, &len)| {
            let mut bytes = vec![0; len];
            rng.fill(&mut bytes);
            // Random bits would be floats of any size.
            for word in bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .filter(|_| graph.tensors[tensor].element.is_float())
            {
                *word = (i32::from_le_bytes(*word) as f32 / i32::MAX as f32).to_le_bytes();
            }
            bytes
        });
        return Ok(seeded.collect());
    };
    let (bytes, len) = (
        fs::read(path).with_context(|| path.display().to_string())?,
        compiled.input_bytes.iter().sum::<usize>(),
    );
    ensure!(
        bytes.len() == len,
        "{} has {} B, and the model takes {len} B, with no header",
        path.display(),
        bytes.len()
    );
    Ok(bytes)
}

/// Goes through the calls with no kernel, to refuse an operator before anything is built.
fn check_kernels(job: &InferenceJob<'_>, model: &Model, compiled: &Compiled) -> Result<()> {
    if let Some(name) = compiled.supplied.first().map(|it| &it.name) {
        bail!("the file lacks the bytes of {name:?}");
    }
    let program = Program::check(&job.tables, job.constants, &mut vec![0; compiled.scratch_words])?;
    let (mut region, mut slots) = (vec![0; compiled.peak + 256], [Slot::EMPTY; 2]);
    let (mut ring, mut ddr) = ([Descriptor::EMPTY; 4], vec![0; compiled.ddr_bytes]);
    let mut outputs = Vec::from_iter(compiled.output_bytes.iter().map(|&len| vec![0; len]));
    let mut outputs = Vec::from_iter(outputs.iter_mut().map(|bytes| ViewMut::from(&mut bytes[..])));
    let (pool, inputs) = (
        Pool::new(&mut region, &mut slots)?,
        vec![View::from(job.inputs); compiled.input_bytes.len()],
    );
    let (mut dma, mut executor) = (
        Dma::new(Engine::software(), &mut ring)?,
        pool.program_executor(program, ddr.as_mut_slice().into())?,
    );
    executor.inference(&inputs, &mut outputs)?.run(&mut dma, &mut (), |call| {
        let graph = model.graph();
        let types =
            graph.operators[call.index()].inputs.iter().flatten().map(|&it| &graph.tensors[it]);
        let types =
            || Vec::from_iter(types.map(|it| format!("{} {:?}", it.element, it.shape))).join(", ");
        let kernel = vtcm_kernels::kernel_for(call).map(drop);
        kernel.with_context(|| {
            format!("{} has no reference kernel for {}", named(model, call.index()), types())
        })
    })
}

fn to_json(
    target: Target,
    vtcm: usize,
    model: &Model,
    compiled: &Compiled,
    report: &InferenceReport,
) -> serde_json::Value {
    let packets = |count: u64| counts_packets(target).then_some(count);
    json!({
        "status": "fits",
        "target": target.to_string(),
        "vtcm_bytes": vtcm,
        "peak_bytes": compiled.peak,
        "operators": model.graph().operators.len(),
        "calls": compiled.calls(),
        "read_total_bytes": report.moved[0],
        "write_total_bytes": report.moved[1],
        "compulsory_bytes": model.compulsory_bytes(),
        "waited_bytes": compiled.waited_bytes,
        "dma_descriptors": report.descriptors,
        "check_packets": packets(report.check_packets),
        "library_packets": packets(report.library_packets),
        "kernel_packets": packets(report.kernel_packets),
    })
}

fn to_text(
    target: Target,
    counter: &str,
    model: &Model,
    compiled: &Compiled,
    report: &InferenceReport,
) -> String {
    let InferenceReport {
        moved: [read, written],
        check_packets,
        library_packets,
        kernel_packets,
        outputs,
        ..
    } = report;
    let (operators, groups) = (model.graph().operators.len(), compiled.groups.len());
    let shown = Vec::from_iter(outputs.iter().take(SHOWN_BYTES).map(|byte| format!("{byte:02x}")))
        .join(" ");
    let mut lines = vec![
        format!("operators   {operators}, in {groups} groups and {} calls", compiled.calls()),
        format!("peak use    {} B", compiled.peak),
        format!(
            "DDR traffic {read} B read and {written} B written, as compiled; counted by {counter}"
        ),
        format!("compulsory  {} B of inputs, outputs and weights", model.compulsory_bytes()),
        format!("waited for  {} B, with no kernel running", compiled.waited_bytes),
        format!("output      {shown}{}", if outputs.len() > SHOWN_BYTES { " ..." } else { "" }),
    ];
    lines.extend(counts_packets(target).then(|| {
        format!(
            "packets     {library_packets} in the library, {kernel_packets} in the kernels, {check_packets} to check the \
             tables (packets are not cycles)"
        )
    }));
    lines.iter().map(|line| format!("  {line}\n")).collect()
}
