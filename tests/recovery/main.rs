//! Puts a fault at every point of small seeded programs, and recovers as the docs say. The result
//! must be right, or the recovery refused. `capi/tests/c/recovery.c` does the same in C.

mod meetings;
mod schedules;
mod tiles;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use vtcm::dma::{Descriptor, Dma, DmaError};
use vtcm::lease::LeaseError;
use vtcm::sim::{Device, Fault};
use vtcm::{Error, Result};

/// What a kernel gives when it is made to fail.
fn kernel_error() -> Error {
    vtcm::Layout::flat(0).unwrap_err()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    /// Of a descriptor.
    Dma(Fault),
    /// Of a kernel call, when it has written half of its output.
    Kernel,
    /// VTCM is wanted after a kernel call, and its contents are lost.
    LossyYield,
    /// The same, and the first acquire is refused.
    RefusedAcquire,
}

/// One trouble, at one point of a program.
struct Trial {
    device: Device,
    trouble: Trouble,
    point: u32,
    kernel_calls: AtomicU32,
    errors: AtomicU32,
}

impl Trial {
    /// Runs `program` with each trouble at each point. Returns how many errors it recovered from.
    fn at_every_point(seed: u64, program: impl Fn(&Trial) -> Result<()>) -> u32 {
        let troubles = [Fault::Dma, Fault::Stall].map(Trouble::Dma).into_iter();
        let mut errors = 0;
        for trouble in
            troubles.chain([Trouble::Kernel, Trouble::LossyYield, Trouble::RefusedAcquire])
        {
            for point in 0.. {
                let device = Device::with_vtcm(8192).with_seed(seed);
                if let Trouble::Dma(fault) = trouble {
                    device.inject(fault, point);
                }
                let (kernel_calls, errors_met) = Default::default();
                let trial = Trial { device, trouble, point, kernel_calls, errors: errors_met };
                // Shown if it fails.
                println!("seed {seed}: {trouble:?} at {point}");
                program(&trial).unwrap();
                errors += trial.errors.load(Relaxed);
                let is_past_the_end = match trouble {
                    Trouble::Dma(_) => trial.errors.load(Relaxed) == 0,
                    _ => trial.kernel_calls.load(Relaxed) <= point,
                };
                if is_past_the_end {
                    assert_ne!(point, 0, "{trouble:?} never happened");
                    break;
                }
            }
        }
        errors
    }

    fn dma<'ring>(&self, ring: &'ring mut [Descriptor]) -> Result<Dma<'ring>> {
        Dma::new(self.device.engine(), ring).inspect(|dma| dma.set_timeout(3))
    }

    /// For the middle of a kernel.
    fn in_kernel(&self) -> Result<()> {
        match self.trouble {
            _ if self.kernel_calls.fetch_add(1, Relaxed) != self.point => {}
            Trouble::Dma(_) => {}
            Trouble::Kernel => return Err(kernel_error()),
            Trouble::LossyYield => self.device.request_release(),
            Trouble::RefusedAcquire => {
                self.device.inject(Fault::Acquire, 0);
                self.device.request_release();
            }
        }
        Ok(())
    }

    /// Counts `error`, which has to be what the trouble causes.
    fn expect(&self, error: Error) {
        let is_expected = match (self.trouble, error) {
            (Trouble::Dma(Fault::Dma), Error::Dma(DmaError::Fault { .. }))
            | (Trouble::Dma(Fault::Stall), Error::Dma(DmaError::Timeout { .. })) => true,
            (Trouble::RefusedAcquire, Error::Lease(cause)) => {
                matches!(cause, LeaseError::Refused { .. } | LeaseError::HostFailed { .. })
            }
            (trouble, _) => trouble == Trouble::Kernel && error == kernel_error(),
        };
        assert!(is_expected, "{error}");
        assert!(self.errors.fetch_add(1, Relaxed) < 8, "it does not recover from: {error}");
    }

    /// Calls `run` again after each error.
    fn retry(&self, mut run: impl FnMut() -> Result<()>) {
        while let Err(error) = run() {
            self.expect(error);
        }
    }
}
