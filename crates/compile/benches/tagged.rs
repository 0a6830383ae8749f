//! Compiles each model in a folder, and runs it in the simulator on tagged bytes: each kernel checks every byte that
//! it is given, and writes its tensor's own. Floats count as one byte.
//!
//! `cargo bench -p vtcm-compile -- FOLDER [--band-rows N]`

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cpu_time::ProcessTime;
use vtcm::dma::{Descriptor, Dma};
use vtcm::executor::Band;
use vtcm::program::Program;
use vtcm::sim::Device;
use vtcm::{View, ViewMut};
use vtcm_compile::{Compiled, Model, Outcome, Settings};
use vtcm_graph::{Data, Format, Graph, Options, Origin, Tensor};

const CAPACITIES: [u64; 5] = [16 << 10, 32 << 10, 256 << 10, 1 << 20, 2 << 20];

fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1).filter(|it| it != "--bench"));
    let folder = arguments.first().context("give a folder of models")?;
    let settings = Settings {
        band_rows: arguments.get(2).map_or(Ok(1), |it| it.parse())?,
        ..Settings::default()
    };
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    println!(
        "| Model | Compulsory | VTCM | Traffic | Waited for | Calls | Tables | Seconds |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    );
    for path in paths.iter().filter(|path| Format::of(path).is_some()) {
        measure(path, &settings).with_context(|| path.display().to_string())?;
    }
    Ok(())
}

/// At the least capacity that spills nothing, and at the usual ones near it.
fn measure(path: &Path, settings: &Settings) -> Result<()> {
    let options = Options { float_bytes: Some(1), ..Options::default() };
    let model = Model::new(Graph::read(path, &options)?, &options, settings)?;
    let row = |capacity: u64, compiled: &Compiled, start: ProcessTime| {
        let (seconds, name) =
            (start.elapsed().as_secs_f64(), path.file_stem().unwrap_or_default().display());
        run(&model, compiled, capacity as usize)?;
        let (compulsory, traffic, waited) =
            (model.compulsory_bytes(), compiled.traffic(), compiled.waited_bytes);
        let (calls, tables) = (compiled.calls(), 4 * compiled.words().len());
        println!(
            "| {name} | {compulsory} | {capacity} | {traffic} | {waited} | {calls} | {tables} | {seconds:.2} |"
        );
        anyhow::Ok(())
    };
    let start = ProcessTime::now();
    let (least, compiled) = model.compile_for_least_traffic()?;
    row(least, &compiled, start)?;
    for capacity in CAPACITIES.into_iter().filter(|it| (least / 8..2 * least).contains(it)) {
        let start = ProcessTime::now();
        if let Outcome::Fits(compiled) = model.compile(capacity)? {
            row(capacity, &compiled, start)?;
        }
    }
    Ok(())
}

/// The bytes of the tensors of one name.
fn tags(name: &str) -> impl Fn(usize) -> u8 + use<> {
    let seed = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
    move |offset| ((offset as u64 ^ seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8
}

/// Each pixel's row in `band`, its bytes in that row, and its offset in the tensor.
fn pixels(band: &Band) -> Vec<(usize, Range<usize>, usize)> {
    let (size, [_, width, depth]) = (
        band.tensor().element_bits.div_ceil(8) as usize,
        band.tensor().extent.map(|it| it as usize),
    );
    let pixel = |i: usize, j: usize| {
        let offset = ((band.start[0] + i) * width + band.start[1] + j) * depth + band.start[2];
        (i, j * band.pitch * size..(j * band.pitch + band.extent[2]) * size, offset * size)
    };
    (0..band.extent[0]).flat_map(|i| (0..band.extent[1]).map(move |j| pixel(i, j))).collect()
}

fn run(model: &Model, compiled: &Compiled, capacity: usize) -> Result<()> {
    let (graph, words, mut constants) =
        (model.graph(), compiled.words(), model.constants(compiled).into_owned());
    let mut supplied = HashMap::new();
    for it in &compiled.supplied {
        let bytes = Vec::from_iter((0..it.bytes as usize).map(tags(&it.name)));
        constants[it.offset as usize..][..bytes.len()].copy_from_slice(&bytes);
        supplied.insert(&it.name, bytes);
    }
    let is_right = |tensor: &Tensor, band: &Band| {
        let (tag, stored) = (
            tags(&tensor.name),
            match &tensor.data {
                Data::Stored(bytes) if bytes.len() == band.tensor().bytes() => Some(&bytes[..]),
                _ => supplied.get(&tensor.name).map(Vec::as_slice),
            },
        );
        pixels(band).into_iter().all(|(row, range, offset)| {
            let found = band.row::<u8>(row).map_or(&[][..], |row| &row[range]);
            match tensor.origin {
                // A constant that the compiler works out is checked only to be there.
                Origin::Constant => stored.is_none_or(|all| all[offset..].starts_with(found)),
                _ => found.iter().zip(offset..).all(|(&byte, at)| byte == tag(at)),
            }
        })
    };
    let whole = |tensors: &[usize], sizes: &[usize]| {
        Vec::from_iter(
            tensors
                .iter()
                .zip(sizes)
                .map(|(&it, &len)| Vec::from_iter((0..len).map(tags(&graph.tensors[it].name)))),
        )
    };
    let (inputs, expected) = (
        whole(&graph.inputs, &compiled.input_bytes),
        whole(&graph.outputs, &compiled.output_bytes),
    );
    let (mut outputs, mut ddr) =
        (Vec::from_iter(expected.iter().map(|it| vec![0; it.len()])), vec![0; compiled.ddr_bytes]);

    let program = Program::check(&words, &constants, &mut vec![0; compiled.scratch_words])?;
    let (device, mut ring) = (Device::with_vtcm(capacity), [Descriptor::EMPTY; 256]);
    let (pool, mut dma) = (device.pool(), Dma::new(device.engine(), &mut ring)?);
    let inputs = Vec::from_iter(inputs.iter().map(|it| View::from(&it[..])));
    let mut views = Vec::from_iter(outputs.iter_mut().map(|it| ViewMut::from(&mut it[..])));
    pool.program_executor(program, ddr.as_mut_slice().into())?
        .inference(&inputs, &mut views)?
        .run(&mut dma, &mut (), |call| {
            let operator = &graph.operators[call.index()];
            for (position, tensor) in operator.inputs.iter().enumerate() {
                let Some((tensor, band)) = tensor.zip(call.input(position).ok()) else { continue };
                ensure!(
                    is_right(&graph.tensors[tensor], band),
                    "input {position} of {:?} is wrong",
                    operator.name
                );
            }
            for (position, tensor) in operator.outputs.iter().enumerate() {
                let Some((tensor, mut band)) = tensor.zip(call.output(position).ok()) else {
                    continue;
                };
                let tag = tags(&graph.tensors[tensor].name);
                for (row, range, offset) in pixels(&band) {
                    band.row_mut::<u8>(row)?[range]
                        .iter_mut()
                        .zip(offset..)
                        .for_each(|(byte, at)| *byte = tag(at));
                }
            }
            Ok(())
        })?;
    let counts = device.counts();
    let promised = [compiled.read_bytes, compiled.written_bytes, compiled.waited_bytes];
    ensure!(
        [counts.ddr_read, counts.ddr_written, counts.waited] == promised,
        "it moved {counts:?}, and not {promised:?}"
    );
    ensure!(outputs == expected, "an output is wrong");
    Ok(())
}
