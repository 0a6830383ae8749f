use vtcm::dma::Dma;
use vtcm::{Buffer, Pool, Result};

fn slide_under_a_slice(window: &mut Buffer) -> Result<u8> {
    let oldest = window.segment(0)?;
    window.release_front(1)?;
    Ok(oldest[0])
}

fn grow_under_dma(dma: &mut Dma, window: &mut Buffer) -> Result<()> {
    dma.scope(|queue| {
        queue.copy(&mut *window, &[0; 64], 64)?;
        window.grow(1)
    })
}

fn leak_padding_into_borrowed_memory(pool: &Pool) {
    allocator_api2::boxed::Box::leak(allocator_api2::boxed::Box::new_in((1_u8, 2_u32), pool));
}

fn main() {}
