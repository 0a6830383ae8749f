//! Runs the same test functions under `cargo test` and in a firmware image.

pub use platform::ddr;
pub use vtcm_testkit::Rng;

/// The least scratchpad that a test gets: Cortex-M's. The host and Hexagon give 8 MiB.
pub const MIN_SCRATCHPAD: usize = 512 << 10;

/// Declares tests: `tests!(a, b)`, each a `fn(scratchpad: &mut [u8])`.
///
/// The scratchpad is aligned to its size. It holds whatever the last test left there.
macro_rules! tests {
    ($($name:ident),+ $(,)?) => {
        #[cfg(not(target_os = "none"))]
        mod tests {
            $(#[test]
            fn $name() {
                $crate::harness::platform::run(super::$name);
            })+
        }
        $(#[cfg(target_os = "none")]
        vtcm_firmware::register!(concat!(module_path!(), "::tests::", stringify!($name)), $name);)+
    };
}

#[cfg(not(target_os = "none"))]
pub mod platform {
    use core::alloc::GlobalAlloc;

    const SCRATCHPAD: usize = 8 << 20;

    /// The heap for DDR buffers.
    pub fn ddr() -> &'static (dyn GlobalAlloc + Sync) {
        &std::alloc::System
    }

    pub fn run(test: fn(&mut [u8])) {
        let mut memory = alloc::vec![0; 2 * SCRATCHPAD];
        let start = memory.as_ptr().align_offset(SCRATCHPAD);
        test(&mut memory[start..][..SCRATCHPAD]);
    }
}

#[cfg(target_os = "none")]
mod platform {
    pub use vtcm_firmware::ddr;

    vtcm_firmware::entry!(run);

    /// The input is `SKIP FILTER`. A failure ends the image, so the runner starts it again, with
    /// the number of matching tests that have already run.
    fn run(scratchpad: &mut [u8], input: &[u8]) {
        let (skip, filter) = str::from_utf8(input)
            .ok()
            .and_then(|text| text.split_once(' '))
            .and_then(|(skip, filter)| Some((skip.parse().ok()?, filter)))
            .expect("the input is `SKIP FILTER`");
        let tests = vtcm_firmware::registry::entries()
            .into_iter()
            .map(|test| (test.name.trim_start_matches("suite::"), test.run))
            .filter(|(name, _)| name.contains(filter));
        for (name, test) in tests.skip(skip) {
            defmt::println!("start {=str}", name);
            test(scratchpad);
            defmt::println!("pass");
        }
    }
}
