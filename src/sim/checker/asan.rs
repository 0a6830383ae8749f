//! AddressSanitizer's interface, if the program has its runtime.
#![expect(unsafe_code)]

use std::vec::Vec;

use super::{Addresses, Use};

/// The sanitizer keeps one record for this many aligned bytes: how many of the first are allowed. So a barred
/// byte that comes before an allowed one in the same granule stays allowed.
pub(super) const GRANULE: usize = 8;

/// Its record of a granule that a program has poisoned. Other negative records are its own.
const POISONED_BY_USER: i8 = 0xf7_u8.cast_signed();

type OnRange = unsafe extern "C" fn(addr: usize, len: usize);

/// The runtime's functions.
#[repr(C)]
struct Runtime {
    poison: Option<OnRange>,
    unpoison: Option<OnRange>,
    check_read: Option<OnRange>,
    check_write: Option<OnRange>,
    first_poisoned: Option<unsafe extern "C" fn(addr: usize, len: usize) -> usize>,
    mapping: Option<unsafe extern "C" fn(scale: &mut usize, offset: &mut usize)>,
}

// Weak references are null without the runtime. `dlsym` would miss one that is linked statically, as
// rustc's is.
#[cfg(target_os = "linux")]
core::arch::global_asm!(
    ".weak __asan_poison_memory_region, __asan_unpoison_memory_region, __asan_loadN, __asan_storeN",
    ".weak __asan_region_is_poisoned, __asan_get_shadow_mapping, asan_runtime_of_vtcm",
    ".hidden asan_runtime_of_vtcm",
    ".pushsection .data.rel.ro.asan_runtime_of_vtcm, \"aw\"",
    ".balign 8",
    "asan_runtime_of_vtcm: .dc.a __asan_poison_memory_region, __asan_unpoison_memory_region",
    ".dc.a __asan_loadN, __asan_storeN, __asan_region_is_poisoned, __asan_get_shadow_mapping",
    ".popsection",
);

#[cfg(target_os = "linux")]
// SAFETY: it is defined above as an address for each field, which is null or of such a function.
unsafe extern "C" {
    #[link_name = "asan_runtime_of_vtcm"]
    safe static RUNTIME: Runtime;
}

#[cfg(not(target_os = "linux"))]
static RUNTIME: Runtime = Runtime {
    poison: None,
    unpoison: None,
    check_read: None,
    check_write: None,
    first_poisoned: None,
    mapping: None,
};

pub(super) fn is_present() -> bool {
    RUNTIME.poison.is_some()
}

pub(super) fn poison(range: &Addresses) {
    call(RUNTIME.poison, range);
}

pub(super) fn unpoison(range: &Addresses) {
    call(RUNTIME.unpoison, range);
}

/// Has the sanitizer report the first byte of `range` that is poisoned, if there is one.
pub(super) fn check(range: &Addresses, usage: Use) {
    // SAFETY: it only reads the sanitizer's records.
    let first = RUNTIME.first_poisoned.map_or(0, |find| unsafe { find(range.start, range.len()) });
    let report = if usage == Use::Write { RUNTIME.check_write } else { RUNTIME.check_read };
    call(report.filter(|_| first != 0), &(first..first + 1));
}

/// The granules of `range` that the sanitizer has poisoned itself, as it does those that are freed.
pub(super) fn freed_in(range: &Addresses) -> Vec<Addresses> {
    let (Some(mapping), mut scale, mut offset) = (RUNTIME.mapping, 0, 0) else { return Vec::new() };
    // SAFETY: it only writes its arguments.
    unsafe { mapping(&mut scale, &mut offset) };
    let granules = (range.start - range.start % GRANULE..range.end).step_by(GRANULE);
    let freed = granules.filter(|addr| {
        // SAFETY: each address of the program has a record there.
        let record = unsafe { read_record((addr >> scale) + offset) };
        record < 0 && record != POISONED_BY_USER
    });
    freed.map(|addr| addr..addr + GRANULE).collect()
}

/// A plain read would be checked if this crate were built with the sanitizer, and records have no records.
///
/// # Safety
/// `addr` is readable.
#[cfg(target_arch = "x86_64")]
unsafe fn read_record(addr: usize) -> i8 {
    let record;
    // SAFETY: the same contract.
    unsafe {
        core::arch::asm!("mov {}, byte ptr [{}]", out(reg_byte) record, in(reg) addr, options(nostack, readonly));
    }
    record
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn read_record(_: usize) -> i8 {
    POISONED_BY_USER
}

fn call(function: Option<OnRange>, range: &Addresses) {
    if let Some(function) = function {
        // SAFETY: the addresses are the program's memory, and only the sanitizer's record of them is used.
        unsafe { function(range.start, range.len()) }
    }
}
