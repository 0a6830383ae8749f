//! Compiled models, run by the library in the simulator.

mod damaged;
mod layouts;
mod random;
mod recovery;

use vtcm::dma::{Cache, Descriptor, Dma};
use vtcm::executor::Call;
use vtcm::lease::Contents;
use vtcm::program::Program;
use vtcm::sim::Device;
use vtcm::{View, ViewMut};
use vtcm_compile::{Compiled, Model, Outcome, Settings};
use vtcm_graph::{Format, Graph, Options, samples};
use vtcm_testkit::Rng;

fn read(file: Vec<u8>, format: Format, settings: &Settings) -> Model {
    let options = Options::default();
    Model::new(Graph::parse(file, format, &options).unwrap(), &options, settings).unwrap()
}

fn random_model(seed: u64, settings: &Settings) -> Model {
    read(samples::random_network(seed), Format::Tflite, settings)
}

/// For `capacity`, or if that is too little, for the least that the refusal names.
fn compile(model: &Model, capacity: u64) -> (usize, Box<Compiled>) {
    match model.compile(capacity).unwrap() {
        Outcome::Fits(compiled) => (capacity as usize, compiled),
        Outcome::DoesNotFit { least_capacity, .. } => {
            assert!(least_capacity > capacity);
            compile(model, least_capacity)
        }
    }
}

fn reference_kernel(call: &Call) -> vtcm::Result<()> {
    vtcm_kernels::kernel_for(call).unwrap_or_else(|| panic!("no kernel for {call:?}"))(call)
}

/// An inference's memory in DDR.
struct Memory {
    inputs: Vec<Vec<u8>>,
    outputs: Vec<Vec<u8>>,
    ddr: Vec<u8>,
}

impl Memory {
    fn seeded(program: &Program<'_>) -> Self {
        let mut inputs = Vec::from_iter(program.inputs().iter().map(|it| vec![0; it.bytes()]));
        inputs.iter_mut().zip(0..).for_each(|(bytes, seed)| Rng::new(seed).fill(bytes));
        let outputs = program.outputs().iter().map(|it| vec![0; it.bytes()]).collect();
        Self { inputs, outputs, ddr: vec![0; program.ddr_bytes()] }
    }

    fn views(&mut self) -> (Vec<View<'_>>, Vec<ViewMut<'_>>, ViewMut<'_>) {
        let inputs = self.inputs.iter().map(|it| it[..].into()).collect();
        (
            inputs,
            self.outputs.iter_mut().map(|it| it.as_mut_slice().into()).collect(),
            self.ddr.as_mut_slice().into(),
        )
    }
}

fn check<'a>(words: &'a [u32], constants: &'a [u8]) -> vtcm::Result<Program<'a>> {
    Program::check(words, constants, &mut vec![0; Program::scratch_len(words)?])
}

/// Runs `program` once on `device`, which has to move exactly what the checker counted.
fn run(
    device: &Device,
    (program, cache): (Program<'_>, Cache),
    memory: &mut Memory,
    kernel: impl FnMut(&Call) -> vtcm::Result<()>,
) {
    // A short ring is often full. With a long one, the engine waits only where the tables say.
    let (lease, mut ring) =
        (device.lease(), vec![Descriptor::EMPTY; if cache == Cache::Bypass { 5 } else { 1024 }]);
    let (mut dma, (inputs, mut outputs, ddr)) =
        (Dma::new(device.engine(), &mut ring).unwrap(), memory.views());
    let mut executor = lease.pool().program_executor(program, ddr).unwrap();
    let mut inference = executor.inference(&inputs, &mut outputs).unwrap().with_cache(cache);
    inference.run(&mut dma, &mut lease.set_aside((), Contents::Saved), kernel).unwrap();
    let (counts, traffic) = (device.counts(), inference.traffic());
    assert_eq!([counts.ddr_read, counts.ddr_written], [program.ddr_read(), program.ddr_written()]);
    assert_eq!([counts.ddr_read, counts.ddr_written], [traffic.filled, traffic.spilled]);
}

/// The outputs of one call for each operator.
fn whole_outputs(model: &Model) -> Vec<Vec<u8>> {
    let compiled = model.compile_whole().unwrap();
    assert_eq!(compiled.calls(), model.graph().operators.len());
    let (words, constants) = (compiled.words(), model.constants(&compiled));
    let program = check(&words, &constants).unwrap();
    let mut memory = Memory::seeded(&program);
    run(
        &Device::with_vtcm(compiled.peak.next_multiple_of(128)),
        (program, Cache::Coherent),
        &mut memory,
        reference_kernel,
    );
    memory.outputs
}
