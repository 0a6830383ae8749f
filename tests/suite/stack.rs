//! How much stack the library holds while a kernel runs.

use alloc::vec;
use core::hint::black_box;

use vtcm::dma::Stream;
use vtcm::pipeline::{Axis, Pipeline};
use vtcm::{Layout, Result};

use crate::dma::bench_at_software_pace;

const MOST_UNDER_A_KERNEL: usize = 2048;

#[inline(never)]
fn stack_address() -> usize {
    let local = 0_u8;
    black_box(&raw const local).addr()
}

/// The stack between here and the kernel of `run`, which gives that kernel's address.
#[inline(never)]
fn held(run: &mut dyn FnMut() -> Result<usize>) -> Result<usize> {
    Ok(stack_address() - black_box(run)()?)
}

fn a_kernel_has_most_of_the_stack(scratchpad: &mut [u8]) {
    bench_at_software_pace(scratchpad, 4, |pool, dma| {
        let (input, mut output, mut at) = (vec![1_u8; 1024], vec![0_u8; 1024], 0);
        let layout = Layout::segmented(2, 256)?;
        let (mut ins, mut outs) = (pool.alloc(layout)?, pool.alloc(layout)?);
        let mut stream = Stream::new(&input[..], &mut output[..]);
        let by_stream = held(&mut || {
            stream.run(dma, &mut ins, &mut outs, |tile| {
                tile.output.fill(2);
                at = stack_address();
                Ok(())
            })?;
            Ok(at)
        })?;

        let mut pipeline = Pipeline::new(&[1024])?;
        pipeline.input(&input[..], [Axis::along(0, 1024)])?;
        let mut tiles = pool.alloc(pipeline.layout()?)?;
        let by_pipeline = held(&mut || {
            pipeline.run(dma, &mut tiles, &mut (), |_| -> Result<()> {
                at = stack_address();
                Ok(())
            })?;
            Ok(at)
        })?;
        assert!(by_stream.max(by_pipeline) <= MOST_UNDER_A_KERNEL, "{by_stream}, {by_pipeline}");
        Ok(())
    });
}

tests!(a_kernel_has_most_of_the_stack);
