//! How much stack the library holds while a kernel runs.

use alloc::vec;
use core::hint::black_box;

use vtcm::dma::Stream;
use vtcm::pipeline::{Axis, Pipeline};
use vtcm::plan::{Plan, Schedule, Tensor, Use};
use vtcm::program::Program;
use vtcm::{Layout, Result};

use crate::dma::bench_at_software_pace;
use crate::program::{FILE, kernels::LENS, tables};

const MOST_UNDER_A_KERNEL: usize = 2048;

#[inline(never)]
fn stack_address() -> usize {
    let local = 0_u8;
    black_box(&raw const local).addr()
}

type Kernel<'a> = &'a mut dyn FnMut() -> Result<()>;

/// The stack between here and where `run` calls the kernel that it is given.
#[inline(never)]
fn held(run: &mut dyn FnMut(Kernel<'_>) -> Result<()>) -> Result<usize> {
    let mut at = 0;
    black_box(run)(&mut || {
        at = stack_address();
        Ok(())
    })?;
    Ok(stack_address() - at)
}

fn a_kernel_has_most_of_the_stack(scratchpad: &mut [u8]) {
    bench_at_software_pace(scratchpad, 4, |pool, dma| {
        let (input, mut output) = (vec![1_u8; 1024], vec![0_u8; 1024]);
        let layout = Layout::segmented(2, 256)?;
        let (mut ins, mut outs) = (pool.alloc(layout)?, pool.alloc(layout)?);
        let mut stream = Stream::new(&input[..], &mut output[..]);
        let by_stream = held(&mut |kernel| {
            stream.run(dma, &mut ins, &mut outs, |tile| {
                tile.output.fill(2);
                kernel()
            })
        })?;

        let mut pipeline = Pipeline::new(&[1024])?;
        pipeline.input(&input[..], [Axis::along(0, 1024)])?;
        let mut tiles = pool.alloc(pipeline.layout()?)?;
        let by_pipeline = held(&mut |kernel| pipeline.run(dma, &mut tiles, &mut (), |_| kernel()))?;
        assert!(by_stream.max(by_pipeline) <= MOST_UNDER_A_KERNEL, "{by_stream}, {by_pipeline}");
        Ok(())
    });
}

fn an_operator_has_most_of_the_stack(scratchpad: &mut [u8]) {
    bench_at_software_pace(scratchpad, 4, |pool, dma| {
        let (mut scratch, mut ddr) = (vec![0; tables::SCRATCH_WORDS], vec![0; tables::DDR_BYTES]);
        let (input, mut output) = (vec![0; 4 * LENS[0]], vec![0; 4 * LENS[1]]);
        let program = Program::check(&tables::TABLES, FILE, &mut scratch)?;
        let mut executor = pool.program_executor(program, ddr.as_mut_slice().into())?;
        let (inputs, mut outputs) = ([input.as_slice().into()], [output.as_mut_slice().into()]);
        let mut inference = executor.inference(&inputs, &mut outputs)?;
        let by_program = held(&mut |kernel| inference.run(dma, &mut (), |_| kernel()))?;

        let (places, scratch) = ([Tensor::new(0..1, 128)], &mut [0; Schedule::scratch_len(1, 1)]);
        let (plan, uses) =
            (Plan::check(&places, &[0], scratch)?, [(0, Use::Fill { tensor: 0, stay: 0 })]);
        let mut home = vec![0; 128];
        let schedule = Schedule::check(plan, plan, &uses, scratch)?;
        let mut executor = pool.executor(schedule, home.as_mut_slice().into())?;
        let by_schedule = held(&mut |kernel| executor.step(dma, |_, _| kernel()))?;
        assert!(by_program.max(by_schedule) <= MOST_UNDER_A_KERNEL, "{by_program}, {by_schedule}");
        Ok(())
    });
}

tests!(a_kernel_has_most_of_the_stack, an_operator_has_most_of_the_stack);
