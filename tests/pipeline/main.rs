//! Tile pipelines in the simulator. `tests/suite` has what every target runs.

mod operands;
mod order;
mod prepared;
mod refusals;
mod scratch;
mod tiling;
mod yielding;

use vtcm::dma::{Descriptor, Dma};
use vtcm::sim::Device;
use vtcm::{Pool, Result};

fn with_device(test: impl FnOnce(&Device, &Pool<'_>, &mut Dma<'_>) -> Result<()>) {
    let (device, mut ring) = (Device::v66(), [Descriptor::EMPTY; 64]);
    test(&device, &device.pool(), &mut Dma::new(device.engine(), &mut ring).unwrap()).unwrap();
}
