//! A simulated pool's device.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, Once, PoisonError, Weak};

use vtcm::Span;
use vtcm::sim::{Device, Report};

use crate::status::{VTCM_ERROR_MISTAKE, VTCM_OK, vtcm_status};

/// The pool's lease points at what the device keeps on the heap.
pub(crate) type SharedDevice = Arc<Mutex<Device>>;

/// Every device whose pool may still be alive.
static DEVICES: Mutex<Vec<Weak<Mutex<Device>>>> = Mutex::new(Vec::new());

/// Shares `device`, and has its mistakes printed at exit if nothing has taken them by then. Firmware often never
/// destroys its pool.
pub(crate) fn share(device: Device) -> SharedDevice {
    unsafe extern "C" {
        safe fn atexit(function: extern "C" fn()) -> c_int;
    }
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| _ = atexit(print_at_exit));
    let device = Arc::new(Mutex::new(device));
    let mut devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
    devices.retain(|it| it.strong_count() != 0);
    devices.push(Arc::downgrade(&device));
    device
}

extern "C" fn print_at_exit() {
    let devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
    for device in devices.iter().filter_map(Weak::upgrade) {
        print(&with(&device, Device::take_reports));
    }
}

fn print(reports: &[Report]) {
    reports.iter().for_each(|report| eprintln!("vtcm: {report:#}"));
}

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
    print(&reports);
    if reports.is_empty() { VTCM_OK } else { VTCM_ERROR_MISTAKE }
}
