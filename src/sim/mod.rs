//! A host model of the device, for unit tests.

mod device;

pub use device::Device;
