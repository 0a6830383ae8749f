//! Runs a residual block whose tensors take 16 KiB each in 4 KiB of VTCM, in the simulator, while another
//! client keeps asking for that. Its tables were written by:
//!
//! `vtcm compile block.tflite --capacity 4KiB --rust block_tables.rs --header block_tables.h`

mod block_tables;
mod kernels;

use block_tables::{DDR_BYTES, SCRATCH_WORDS, TABLES};
use bytemuck::{cast_slice, cast_slice_mut};
use vtcm::dma::{Descriptor, Dma};
use vtcm::lease::Contents;
use vtcm::program::Program;

fn run_model(input: &[f32], output: &mut [f32]) -> vtcm::Result<()> {
    let device = vtcm::sim::Device::with_vtcm(4 << 10).with_preemption(20);
    let (lease, mut ring, mut ddr) = (device.lease(), [Descriptor::EMPTY; 16], vec![0; DDR_BYTES]);
    let mut dma = Dma::new(device.engine(), &mut ring)?;
    let program =
        Program::check(&TABLES, include_bytes!("block.tflite"), &mut vec![0; SCRATCH_WORDS])?;
    let mut executor = lease.pool().program_executor(program, ddr.as_mut_slice().into())?;

    // Repeat this for each inference.
    let (inputs, mut outputs) = ([cast_slice(input).into()], [cast_slice_mut(output).into()]);
    let mut yielder = lease.set_aside((), Contents::Saved);
    executor.inference(&inputs, &mut outputs)?.run(&mut dma, &mut yielder, kernels::kernel)
}

fn main() -> vtcm::Result<()> {
    let input = Vec::from_iter((0..kernels::LENS[0]).map(|index| (index * 11 % 17) as f32));
    let mut output = vec![0.0; kernels::LENS[1]];
    run_model(&input, &mut output)?;
    assert!(
        output.iter().enumerate().all(|(index, &y)| y == kernels::expected(&|at| input[at], index))
    );
    println!("every output matches");
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
