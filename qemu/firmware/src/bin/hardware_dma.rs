//! A bypassing round trip on the hardware DMA engine. The v68 build runs on the model of the
//! engine, and the v66 build on the CPU.
#![no_std]
#![no_main]

use vtcm::dma::{Cache, Descriptor, Dma, Engine};
use vtcm::{Layout, Pool, Scope, Slot};

vtcm_firmware::entry!(main);

fn main(scratchpad: &mut [u8], input: &[u8]) {
    if let Err(error) = round_trip(scratchpad, input) {
        defmt::error!("{}", error);
    }
}

fn round_trip(scratchpad: &mut [u8], input: &[u8]) -> vtcm::Result<()> {
    let (mut slots, mut ring) = ([Slot::EMPTY; 2], [Descriptor::EMPTY; 4]);
    let pool = Pool::new(scratchpad, &mut slots)?.with_ddr(vtcm_firmware::ddr());
    let layout = Layout::flat(input.len())?;
    let (tile, mut output) = (pool.alloc(layout)?, pool.alloc_in(Scope::Ddr, layout)?);
    // SAFETY: nothing else in this image uses DMA.
    Dma::new(unsafe { Engine::hardware() }, &mut ring)?.scope(|queue| {
        let (queue, mut tile) = (queue.with_cache(Cache::Bypass), queue.lend(tile));
        queue.copy(&mut tile, input, input.len())?;
        queue.copy(&mut output, &tile, input.len())
    })?;
    defmt::println!("{=str}", str::from_utf8(output.as_slice()?).unwrap_or("garbage"));
    Ok(())
}
