//! Runs a job of the demo image, under QEMU or in the simulator.

use anyhow::{Context, Result, ensure};
use vtcm::Pool;
use vtcm::dma::Engine;
use vtcm::sim::{Counts, Device};

use crate::emulator::Image;
use crate::target::{Board, Target};
use crate::{BadInput, Options};

/// The scratchpad that was `asked` for, which has to be from `least` to what the target has.
pub fn vtcm_size(asked: u64, least: u64, target: Target) -> Result<usize> {
    let most = match target {
        Target::Host => 256 << 20,
        Target::Emulated(Board::CortexM) => 512 << 10,
        Target::Emulated(_) => 8 << 20,
    };
    ensure!(
        (least..=most).contains(&asked),
        BadInput(format!("--vtcm must be {least} to {most} B on {target}, not {asked} B"))
    );
    Ok(asked as usize)
}

pub fn simulate<R>(
    vtcm: usize,
    run: impl FnOnce(&Pool<'_>, Engine) -> vtcm::Result<R>,
) -> Result<(R, Counts)> {
    let device = Device::with_vtcm(vtcm);
    let (report, counts) = (run(&device.pool(), device.engine()), device.counts());
    let mistakes: Vec<_> = device.finish().iter().map(ToString::to_string).collect();
    ensure!(mistakes.is_empty(), "the simulator found mistakes:\n{}", mistakes.join("\n"));
    Ok((report?, counts))
}

pub fn run_image<R>(
    job: &[u8],
    dma: bool,
    board: Board,
    options: Options,
    parse: fn(&str) -> Option<R>,
) -> Result<R> {
    let mut report = None;
    let image = Image::build("demo", board, options)?;
    let image = if dma { image } else { image.without_dma_model() };
    image.run(job, |record| {
        // Anything else only shows that a long run is not hung.
        report = report.take().or_else(|| parse(record));
        Ok(())
    })?;
    report.context("the image ended with no report")
}

pub fn heading(name: &str, target: Target, vtcm: usize) -> String {
    let place = if target == Target::Host { "the simulator" } else { "QEMU" };
    format!("{name} on {target} ({place}), {vtcm} B of VTCM")
}

pub fn counts_packets(target: Target) -> bool {
    matches!(target, Target::Emulated(Board::Hexagon | Board::HexagonScalar | Board::HexagonV73))
}
