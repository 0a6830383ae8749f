//! The example's compiled model, on each engine.

#[path = "../../examples/model/kernels.rs"]
pub mod kernels;
#[path = "../../examples/model/block_tables.rs"]
pub mod tables;

use alloc::{vec, vec::Vec};

use bytemuck::{cast_slice, cast_slice_mut};
use vtcm::dma::{Cache, Descriptor, Dma, Format};
use vtcm::program::Program;
use vtcm::{Pool, Slot};

use crate::harness::each_engine_under;

pub const FILE: &[u8] = include_bytes!("../../examples/model/block.tflite");

fn a_compiled_model_moves_what_its_checker_counted(scratchpad: &mut [u8]) {
    let program =
        Program::check(&tables::TABLES, FILE, &mut vec![0; tables::SCRATCH_WORDS]).unwrap();
    assert_eq!((program.peak(), program.ddr_bytes()), (tables::PEAK, tables::DDR_BYTES));
    let input = Vec::from_iter((0..kernels::LENS[0]).map(|index| (index * 11 % 17) as f32));
    // The plain loops are slow, so they check one element in so many.
    let expected = Vec::from_iter(
        (0..kernels::LENS[1]).step_by(13).map(|it| kernels::expected(&|at| input[at], it)),
    );
    let mut caches = [Cache::Bypass, Cache::Coherent].into_iter().cycle();
    each_engine_under(2, &[Format::Narrow], |engine| {
        let (mut slots, mut ring) = ([Slot::EMPTY; 2], [Descriptor::EMPTY; 3]);
        let (mut ddr, mut output) = (vec![0; tables::DDR_BYTES], vec![0.0_f32; kernels::LENS[1]]);
        let (pool, mut dma) =
            (Pool::new(scratchpad, &mut slots).unwrap(), Dma::new(engine, &mut ring).unwrap());
        let mut executor = pool.program_executor(program, ddr.as_mut_slice().into()).unwrap();
        let (inputs, mut outputs) =
            ([cast_slice(&input).into()], [cast_slice_mut(&mut output).into()]);
        let mut inference =
            executor.inference(&inputs, &mut outputs).unwrap().with_cache(caches.next().unwrap());
        inference.run(&mut dma, &mut (), kernels::kernel).unwrap();
        let traffic = inference.traffic();
        assert_eq!((traffic.filled, traffic.spilled), (program.ddr_read(), program.ddr_written()));
        assert!(output.iter().step_by(13).eq(&expected));
    });
}

tests!(a_compiled_model_moves_what_its_checker_counted);
