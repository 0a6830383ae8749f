//! Declares cases, gives them memory, and reports their figures to the runner.

use alloc::{vec, vec::Vec};
use core::ops::{Deref, DerefMut};

pub use vtcm_firmware::board::count_packets;
use vtcm_firmware::registry;
pub use vtcm_testkit::Rng;

/// Declares cases: `cases! { "name" => function, ... }`, each a `fn(Case, vtcm: &mut [u8])`.
macro_rules! cases {
    ($($name:literal => $run:expr),+ $(,)?) => {
        $(vtcm_firmware::register!($name, |vtcm| {
            let run: fn($crate::harness::Case, &mut [u8]) = $run;
            run($crate::harness::Case($name), vtcm)
        });)+
    };
}

/// A row of the results. A sweep makes further rows, whose names start with its own:
/// `Case(&format!("{}/{size}", case.0))`.
#[derive(Clone, Copy)]
pub struct Case<'a>(pub &'a str);

impl Case<'_> {
    /// Reports a figure. CI watches those whose `peer` starts with `vtcm`.
    pub fn report(self, peer: &str, figure: u32) {
        defmt::println!("{=str}\t{=str}\t{=u32}", self.0, peer, figure);
    }

    /// Runs `work`, reports its packets, and returns its result.
    pub fn measure<R>(self, peer: &str, work: impl FnOnce() -> R) -> R {
        let (packets, result) = count_packets(work);
        self.report(peer, packets);
        result
    }
}

/// Pseudo-random bytes in DDR at a known alignment, so that counts do not depend on the heap.
pub struct DdrBytes {
    storage: Vec<u8>,
    start: usize,
    len: usize,
}

impl DdrBytes {
    const ALIGN: usize = 2048;

    /// `len` bytes that start `misalignment` bytes past a 2 KiB boundary.
    pub fn new(len: usize, misalignment: usize) -> Self {
        let storage = vec![0; Self::ALIGN + misalignment + len];
        let start = storage.as_ptr().align_offset(Self::ALIGN) + misalignment;
        let mut bytes = Self { storage, start, len };
        Rng::new((len ^ misalignment) as u64).fill(&mut bytes);
        bytes
    }
}

impl Deref for DdrBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.storage[self.start..][..self.len]
    }
}

impl DerefMut for DdrBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..][..self.len]
    }
}

/// Runs the cases that can have a row matching the filter.
pub fn run(vtcm: &mut [u8], filter: &[u8]) {
    let filter = str::from_utf8(filter).expect("the filter is text");
    for case in registry::entries() {
        if case.name.contains(filter) || filter.starts_with(case.name) {
            // Bytes left by one case must not pass the next one's check.
            vtcm.fill(0);
            (case.run)(vtcm);
        }
    }
}
