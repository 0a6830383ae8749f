//! Runs the job that `cargo qemu demo` or `cargo qemu infer` sends, and prints its report.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::string::{String, ToString};
use alloc::vec;

use vtcm::dma::Engine;
use vtcm::{Pool, Result, Slot};
use vtcm_demo::{
    InferenceJob, Job, PacketCounter, Platform, SEGMENT, ScheduledJob, execute, execute_scheduled,
    infer,
};
use vtcm_firmware::board::{count_packets, packet_counter};

vtcm_firmware::entry!(main);

fn main(scratchpad: &mut [u8], input: &[u8]) {
    let alive = || defmt::println!("alive");
    let report = if let Some(job) = InferenceJob::decode(input) {
        run(&mut scratchpad[..job.vtcm], true, |pool, engine| {
            let is_modelled = engine.is_hardware();
            let mut report =
                infer(&job, pool, engine, Platform { packets: packet_counter, alive })?;
            if is_modelled {
                report.moved = moved_by_the_model();
            }
            Ok(report)
        })
    } else if let Some(job) = ScheduledJob::decode(input) {
        run(&mut scratchpad[..job.vtcm], job.dma, |pool, engine| {
            execute_scheduled(&job, pool, engine, alive)
        })
    } else {
        let job = Job::decode(input).expect("the input is a job");
        let counter: PacketCounter = |work| count_packets(work).0;
        let counter = cfg!(target_arch = "hexagon").then_some(counter);
        run(&mut scratchpad[..job.vtcm], job.dma, |pool, engine| {
            execute(&job, pool, engine, counter, alive)
        })
    };
    match report {
        Ok(report) => defmt::println!("{=str}", report),
        Err(error) => defmt::error!("{}", defmt::Display2Format(&error)),
    }
}

fn run<R: ToString>(
    vtcm: &mut [u8],
    dma: bool,
    job: impl FnOnce(&Pool<'_>, Engine) -> Result<R>,
) -> Result<String> {
    let mut slots = vec![Slot::EMPTY; vtcm.len() / SEGMENT + 1];
    // SAFETY: nothing else in this image uses DMA, and this runs once.
    let engine = if dma { unsafe { Engine::hardware() } } else { Engine::software() };
    let pool = Pool::new(vtcm, &mut slots)?.with_ddr(vtcm_firmware::ddr());
    job(&pool, engine).map(|report| report.to_string())
}

/// The bytes from and to DDR, as the model of the engine has counted them.
fn moved_by_the_model() -> [u64; 2] {
    #[cfg(target_arch = "hexagon")]
    return vtcm_firmware::dma_model::traffic().map(u64::from);
    #[cfg(not(target_arch = "hexagon"))]
    unreachable!("only Hexagon has the model")
}
