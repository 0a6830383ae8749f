//! A simulated pool's device.

use std::sync::{Arc, Mutex, PoisonError};

use vtcm::Span;
use vtcm::sim::Device;

use crate::status::{VTCM_ERROR_MISTAKE, VTCM_OK, vtcm_status};

/// The pool's lease points at what the device keeps on the heap.
pub(crate) type SharedDevice = Arc<Mutex<Device>>;

pub(crate) fn with<R>(device: &SharedDevice, work: impl FnOnce(&Device) -> R) -> R {
    work(&device.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Tells the simulator that a sub-pool has ended, so that pointers into its `memory` are good again.
pub(crate) fn take_back(memory: &mut Span) {
    _ = memory.as_mut_slice();
}

/// Prints the mistakes of a device whose pool is gone.
pub(crate) fn finish(device: SharedDevice) -> vtcm_status {
    let device = Arc::into_inner(device).and_then(|device| device.into_inner().ok());
    let reports = device.map(Device::finish).unwrap_or_default();
    reports.iter().for_each(|report| eprintln!("vtcm: {report:#}"));
    if reports.is_empty() { VTCM_OK } else { VTCM_ERROR_MISTAKE }
}
