//! Streams a tensor through 256 KiB of simulated VTCM, with late DMA and forced preemption.
//!
//! `cargo run --release --example stream [SEEDS [MIB]]`; the default is 1,000 seeds of 64 MiB.

use std::error::Error;

use vtcm::Layout;
use vtcm::dma::{Cache, Descriptor, Dma, Engine, Progress, Stream, Tile};
use vtcm::lease::{Contents, Lease, Provider};
use vtcm::sim::Device;

const TILE: usize = 60 << 10;
const KEY: usize = 4096;

/// The portable part: XORs `input` with a key that is kept in VTCM. Returns how often it yielded.
fn cipher(
    lease: &Lease<'_, impl Provider>,
    engine: Engine,
    key: &[u8],
    input: &[u8],
    output: &mut [u8],
) -> vtcm::Result<usize> {
    let (pool, mut ring) = (lease.pool(), [Descriptor::EMPTY; 16]);
    let mut dma = Dma::new(engine, &mut ring)?;
    let tiles = Layout::segmented(2, TILE)?;
    let (mut ins, mut outs) = (pool.alloc(tiles)?, pool.alloc(tiles)?);
    let mut table = pool.alloc(Layout::flat(KEY)?)?;
    table.copy_from_slice(key)?;

    let mut stream = Stream::new(input, output).with_cache(Cache::Bypass);
    let mut yields = 0;
    loop {
        let key = table.as_slice()?;
        let kernel = |tile: Tile<'_>| {
            xor(tile.input, key, tile.output);
            Ok(())
        };
        let pause = || lease.is_wanted();
        if stream.run_until(&mut dma, &mut ins, &mut outs, pause, kernel)? == Progress::Finished {
            return Ok(yields);
        }
        // Only the key is worth saving.
        ins.discard();
        outs.discard();
        lease.yield_if_wanted([&mut ins, &mut outs, &mut table], Contents::Saved)?;
        yields += 1;
    }
}

fn xor(input: &[u8], key: &[u8], output: &mut [u8]) {
    for (output, input) in output.chunks_mut(key.len()).zip(input.chunks(key.len())) {
        output.iter_mut().zip(input).zip(key).for_each(|((y, x), k)| *y = x ^ k);
    }
}

fn noise(len: usize) -> Vec<u8> {
    let mix = |i: u64| (i ^ i >> 13).wrapping_mul(i | 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..len as u64).map(|i| (mix(i + len as u64) >> 56) as u8).collect()
}

fn run(seeds: u64, len: usize) -> Result<usize, Box<dyn Error>> {
    let (key, input) = (noise(KEY), noise(len));
    let (mut expected, mut output, mut yields) = (vec![0; len], vec![0; len], 0);
    xor(&input, &key, &mut expected);
    for seed in 0..seeds {
        let device = Device::v66().with_preemption(100).with_seed(seed);
        output.fill(0);
        yields += cipher(&device.lease(), device.engine(), &key, &input, &mut output)?;
        if let Some(report) = device.finish().first() {
            return Err(report.to_string().into());
        }
        if output != expected {
            return Err(format!("the result is wrong under seed {seed}").into());
        }
    }
    Ok(yields)
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let seeds = arguments.next().map_or(Ok(1000), |text| text.parse())?;
    let mib: u16 = arguments.next().map_or(Ok(64), |text| text.parse())?;
    let yields = run(seeds, usize::from(mib) << 20)?;
    println!("{mib} MiB through 256 KiB of VTCM: right under {seeds} seeds, with {yields} yields");
    Ok(())
}

#[test]
fn a_few_seeds_give_the_right_result() {
    assert!(run(25, 4 << 20).unwrap() >= 25);
}
