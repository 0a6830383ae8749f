//! What the executor adds to a compiled model's kernels, on the model of `examples/model`.

#[path = "../../../../../examples/model/kernels.rs"]
mod kernels;
#[path = "../../../../../examples/model/block_tables.rs"]
mod tables;

use alloc::{vec, vec::Vec};

use bytemuck::{cast_slice, cast_slice_mut};
use vtcm::program::Program;
use vtcm::{Pool, Slot};
use vtcm_firmware::board::packet_counter;
use vtcm_firmware::dma_model::{self, Core};

use crate::dma::with_dma;
use crate::harness::{Case, count_packets};

fn program(case: Case, vtcm: &mut [u8]) {
    let (file, mut scratch) = (
        include_bytes!("../../../../../examples/model/block.tflite"),
        vec![0; tables::SCRATCH_WORDS],
    );
    let (checking, program) =
        count_packets(|| Program::check(&tables::TABLES, file, &mut scratch).unwrap());
    let input = Vec::from_iter((0..kernels::LENS[0]).map(|index| (index * 11 % 17) as f32));
    let (mut ddr, mut output, mut slots) =
        (vec![0; tables::DDR_BYTES], vec![0.0_f32; kernels::LENS[1]], [Slot::EMPTY; 2]);
    let pool = Pool::new(vtcm, &mut slots).unwrap();
    let mut executor = pool.program_executor(program, ddr.as_mut_slice().into()).unwrap();
    // Before each call: the packets since the last one returned, and the transfers and polls among them.
    let mut gaps = Vec::with_capacity(1000);
    with_dma(Core::V68, |dma| {
        let (inputs, mut outputs) =
            ([cast_slice(&input).into()], [cast_slice_mut(&mut output).into()]);
        let (mut before, mut left) = (dma_model::counters(), packet_counter());
        executor.inference(&inputs, &mut outputs)?.run(dma, &mut (), |call| {
            let (packets, now) = (packet_counter().wrapping_sub(left), dma_model::counters());
            gaps.push((packets, now.links - before.links, now.polls - before.polls));
            kernels::kernel(call)?;
            (before, left) = (now, packet_counter());
            Ok(())
        })
    });
    assert!(
        (0..output.len())
            .step_by(97)
            .all(|it| output[it] == kernels::expected(&|at| input[at], it))
    );
    let (calls, quiet) = (gaps.len() as u32, gaps.iter().filter(|it| (it.1, it.2) == (0, 0)));
    case.report("vtcm", quiet.map(|it| it.0).max().unwrap());
    Case("program-band/with-transfers")
        .report("vtcm", gaps.iter().map(|it| it.0).sum::<u32>() / calls);
    Case("program-band/check").report("vtcm", checking / calls);
}

cases! {
    "program-band" => program,
}
