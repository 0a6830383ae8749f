//! Runs the job that `cargo qemu demo` sends, and prints its report.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::{string::ToString, vec};

use vtcm::dma::Engine;
use vtcm::{Pool, Slot};
use vtcm_demo::{Job, PacketCounter, SEGMENT, execute};
use vtcm_firmware::board::count_packets;

vtcm_firmware::entry!(main);

fn main(scratchpad: &mut [u8], input: &[u8]) {
    let job = Job::decode(input).expect("the input is a job");
    let mut slots = vec![Slot::EMPTY; job.vtcm / SEGMENT + 1];
    let counter: PacketCounter = |work| count_packets(work).0;
    // SAFETY: nothing else in this image uses DMA.
    let engine = if job.dma { unsafe { Engine::hardware() } } else { Engine::software() };
    let report = Pool::new(&mut scratchpad[..job.vtcm], &mut slots).and_then(|pool| {
        let pool = pool.with_ddr(vtcm_firmware::ddr());
        execute(&job, &pool, engine, cfg!(target_arch = "hexagon").then_some(counter), || {
            defmt::println!("alive")
        })
    });
    match report {
        Ok(report) => defmt::println!("{=str}", report.to_string()),
        Err(error) => defmt::error!("{}", defmt::Display2Format(&error)),
    }
}
