//! Runs the same test functions under `cargo test` and in a firmware image.

pub use platform::ddr;
use vtcm::dma::{Engine, Format};
pub use vtcm_testkit::Rng;

/// The least scratchpad that a test gets: Cortex-M's. The host and Hexagon give 8 MiB.
pub const MIN_SCRATCHPAD: usize = 512 << 10;

/// How many seeds of the DMA model a test runs under.
pub const SEEDS: u32 = 16;

/// Runs `test` on the software engine. On Hexagon with HVX, it then runs it on the hardware driver,
/// with a fresh model of the engine for each seed and each form of descriptor.
pub fn each_engine(test: impl FnMut(Engine)) {
    each_engine_under(SEEDS, &[Format::Narrow, Format::Wide], test);
}

/// As [`each_engine`], with only so many `seeds` and these `formats` for the hardware driver.
#[cfg_attr(not(target_feature = "hvxv68"), expect(unused_variables))]
pub fn each_engine_under(seeds: u32, formats: &[Format], mut test: impl FnMut(Engine)) {
    test(Engine::software());
    #[cfg(target_feature = "hvxv68")]
    {
        use vtcm_firmware::dma_model::{self, Core};
        for (seed, &format) in (0..seeds).flat_map(|seed| formats.iter().map(move |f| (seed, f))) {
            let core = if format == Format::Wide { Core::V75 } else { Core::V68 };
            // The runner shows the last case with a failure.
            defmt::println!(
                "case on the DMA model, with seed {=u32} on v{=u32}",
                seed,
                core as u32
            );
            dma_model::reset(seed, core);
            // SAFETY: a test drops its engine before the next is made, and the core has `format`.
            test(unsafe { Engine::hardware() }.with_format(format));
        }
        defmt::println!("case ");
    }
}

/// One engine, for a test that is too long to run on each: the hardware driver on a model that runs
/// late, where there is one. A test drops it before it makes another.
#[cfg_attr(not(target_feature = "hvxv68"), expect(unused_variables))]
pub fn late_engine(seed: u32, format: Format) -> Engine {
    #[cfg(target_feature = "hvxv68")]
    {
        use vtcm_firmware::dma_model::{self, Core};
        dma_model::reset(seed + 1, if format == Format::Wide { Core::V75 } else { Core::V68 });
        // SAFETY: there is no other engine, and the core has `format`.
        unsafe { Engine::hardware() }.with_format(format)
    }
    #[cfg(not(target_feature = "hvxv68"))]
    Engine::software()
}

/// Whether [`guarded`] can unmap pages on this target.
pub const HAS_GUARD_PAGES: bool = cfg!(target_arch = "hexagon");

/// Runs `test` on two areas of 256 KiB. On Hexagon, each has 1 MiB of unmapped pages on either side,
/// so a load, store or prefetch that strays from an end of it faults.
pub fn guarded(scratchpad: &mut [u8], test: impl FnOnce([&mut [u8]; 2])) {
    const AREA: usize = MIN_SCRATCHPAD / 2;
    #[cfg(target_arch = "hexagon")]
    {
        use vtcm_firmware::board::while_unmapped;
        const GUARD: usize = 1 << 20;
        let (before, rest) = scratchpad.split_at_mut(GUARD);
        let (first, rest) = rest.split_at_mut(AREA);
        let (between, rest) = rest.split_at_mut(GUARD);
        let (second, after) = rest.split_at_mut(AREA);
        let test = || test([first, second]);
        while_unmapped(before, || while_unmapped(between, || while_unmapped(after, test)));
    }
    #[cfg(not(target_arch = "hexagon"))]
    test(scratchpad[..2 * AREA].split_at_mut(AREA).into());
}

/// Runs `test` on 64 KiB of DDR. On Hexagon, it has unmapped pages on either side.
pub fn guarded_ddr(test: impl FnOnce(&mut [u8])) {
    const PAGE: usize = 64 << 10;
    let mut memory = alloc::vec![0; if HAS_GUARD_PAGES { 4 * PAGE } else { PAGE }];
    #[cfg(target_arch = "hexagon")]
    {
        use vtcm_firmware::board::while_unmapped;
        let start = memory.as_ptr().align_offset(PAGE);
        let (before, rest) = memory[start..][..3 * PAGE].split_at_mut(PAGE);
        let (area, after) = rest.split_at_mut(PAGE);
        while_unmapped(before, || while_unmapped(after, || test(area)));
    }
    #[cfg(not(target_arch = "hexagon"))]
    test(&mut memory);
}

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
            #[cfg(target_arch = "hexagon")]
            vtcm_firmware::board::on_thread_stack(&mut || test(scratchpad));
            #[cfg(not(target_arch = "hexagon"))]
            test(scratchpad);
            defmt::println!("pass");
        }
    }
}
