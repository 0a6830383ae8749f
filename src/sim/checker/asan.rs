//! AddressSanitizer's interface, if the program has its runtime.
#![expect(unsafe_code)]

use super::Addresses;

/// Of each so many aligned bytes, it can allow only the first few. It errs towards allowing.
pub(super) const GRANULE: usize = 8;

type Marker = unsafe extern "C" fn(addr: usize, len: usize);

// Weak references are null without the runtime. `dlsym` would miss one that is linked statically, as
// rustc's is.
#[cfg(target_os = "linux")]
core::arch::global_asm!(
    ".weak __asan_poison_memory_region, __asan_unpoison_memory_region, asan_markers_of_vtcm",
    ".hidden asan_markers_of_vtcm",
    ".pushsection .data.rel.ro.asan_markers_of_vtcm, \"aw\"",
    ".balign 8",
    "asan_markers_of_vtcm: .dc.a __asan_poison_memory_region, __asan_unpoison_memory_region",
    ".popsection",
);

#[cfg(target_os = "linux")]
// SAFETY: it is defined above as two addresses, which are null or of such functions.
unsafe extern "C" {
    #[link_name = "asan_markers_of_vtcm"]
    safe static MARKERS: [Option<Marker>; 2];
}

#[cfg(not(target_os = "linux"))]
static MARKERS: [Option<Marker>; 2] = [None; 2];

pub(super) fn is_present() -> bool {
    MARKERS[0].is_some()
}

pub(super) fn poison(range: &Addresses) {
    mark(MARKERS[0], range);
}

pub(super) fn unpoison(range: &Addresses) {
    mark(MARKERS[1], range);
}

fn mark(marker: Option<Marker>, range: &Addresses) {
    if let Some(marker) = marker {
        // SAFETY: the addresses are the program's memory, and only the sanitizer's record of them changes.
        unsafe { marker(range.start, range.len()) }
    }
}
