//! Valgrind's client requests, with the numbers of `valgrind.h` and `memcheck.h`.
#![cfg_attr(target_arch = "x86_64", expect(unsafe_code))]

use std::sync::LazyLock;
use std::vec;
use std::vec::Vec;

use super::Addresses;

const RUNNING_ON_VALGRIND: usize = 0x1001;
const CHANGE_ERROR_DISABLEMENT: usize = 0x1801;
const MEMCHECK: usize = (b'M' as usize) << 24 | (b'C' as usize) << 16;
const CHECK_ADDRESSABLE: usize = MEMCHECK + 4;
const GET_VALIDITY_BITS: usize = MEMCHECK + 8;
/// What `GET_VALIDITY_BITS` answers for bytes that nobody may touch.
const UNADDRESSABLE: usize = 3;

#[derive(Clone, Copy)]
pub(super) enum Mark {
    NoAccess = 0,
    Undefined = 1,
    Defined = 2,
}

pub(super) fn is_present() -> bool {
    static IS_PRESENT: LazyLock<bool> = LazyLock::new(|| request(RUNNING_ON_VALGRIND, [0; 3]) != 0);
    *IS_PRESENT
}

pub(super) fn mark(range: &Addresses, mark: Mark) {
    request(MEMCHECK + mark as usize, [range.start, range.len(), 0]);
}

/// Has Valgrind report `range` unless it is addressable. This thread has one [`Quiet`].
pub(super) fn check(range: &Addresses) {
    request(CHANGE_ERROR_DISABLEMENT, [usize::MAX, 0, 0]);
    request(CHECK_ADDRESSABLE, [range.start, range.len(), 0]);
    request(CHANGE_ERROR_DISABLEMENT, [1, 0, 0]);
}

pub(super) fn is_unaddressable(addr: usize) -> bool {
    let mut bits = 0_u8;
    request(GET_VALIDITY_BITS, [addr, (&raw mut bits).expose_provenance(), 1]) == UNADDRESSABLE
}

/// The runs of `range` in which no bit is defined.
pub(super) fn undefined_in(range: &Addresses) -> Vec<Addresses> {
    let mut bits = vec![0_u8; range.len()];
    request(GET_VALIDITY_BITS, [range.start, bits.as_mut_ptr().expose_provenance(), range.len()]);
    let mut end = range.start;
    let runs = bits.chunk_by(|a, b| a == b).filter_map(|run| {
        end += run.len();
        (run[0] == u8::MAX).then_some(end - run.len()..end)
    });
    runs.collect()
}

/// Valgrind reports nothing of this thread until this is dropped.
pub(in crate::sim) struct Quiet(());

impl Quiet {
    pub(in crate::sim) fn new() -> Self {
        request(CHANGE_ERROR_DISABLEMENT, [1, 0, 0]);
        Self(())
    }
}

impl Drop for Quiet {
    fn drop(&mut self) {
        request(CHANGE_ERROR_DISABLEMENT, [usize::MAX, 0, 0]);
    }
}

/// Gives 0 without Valgrind.
#[cfg(target_arch = "x86_64")]
fn request(code: usize, [first, second, third]: [usize; 3]) -> usize {
    let (words, mut result) = ([code, first, second, third, 0, 0], 0);
    // SAFETY: the rotations add up to two whole turns, so a processor changes only its flags. Valgrind writes
    // no memory but the validity bits, for which the caller has made room.
    unsafe {
        core::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") words.as_ptr(),
            inout("rdx") result,
            options(nostack),
        );
    }
    result
}

#[cfg(not(target_arch = "x86_64"))]
fn request(_: usize, _: [usize; 3]) -> usize {
    0
}
