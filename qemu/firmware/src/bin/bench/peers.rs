//! The copies that the library's are compared with.

use core::arch::{asm, hexagon::v128::HvxVector};

use crate::harness::Case;

const VECTOR: usize = size_of::<HvxVector>();

/// Copies `source` to a destination of the same length.
pub type CopyFn = fn(destination: &mut [u8], source: &[u8]);

/// Measures and checks both peers on one run of bytes.
pub fn measure_flat(case: Case, destination: &mut [u8], source: &[u8]) {
    for (peer, copy) in COPIES {
        destination.fill(0);
        case.measure(peer, || copy(destination, source));
        assert!(destination == source, "{peer} copied wrongly in {}", case.0);
    }
}

/// Each peer with its name, for cases that call it once per run of bytes.
pub const COPIES: [(&str, CopyFn); 2] = [("vector-loop", vector_loop), ("memcpy", memcpy)];

/// The scalar `memcpy` that a `no_std` Rust image gets.
#[inline(never)]
pub fn memcpy(destination: &mut [u8], source: &[u8]) {
    destination.copy_from_slice(source);
}

/// A plain loop over HVX vectors, unrolled four times, with a masked store for the tail. It has
/// the shape of llama.cpp's `hvx_copy`: unaligned accesses on each side that is not aligned.
#[inline(never)]
pub fn vector_loop(destination: &mut [u8], source: &[u8]) {
    assert!(destination.len() == source.len());
    let (to, from) = (destination.as_mut_ptr(), source.as_ptr());
    let (vectors, tail) = (source.len() / VECTOR, source.len() % VECTOR);
    // SAFETY: both slices hold `vectors` vectors and `tail` bytes, and each loop gets the alignment
    // that it assumes. Mapped memory follows the DDR heap and every range that the cases copy from.
    unsafe {
        match (to.addr() % VECTOR, from.addr() % VECTOR) {
            (0, 0) => copy_vectors::<true, true>(to.cast(), from.cast(), vectors),
            (0, _) => copy_vectors::<true, false>(to.cast(), from.cast(), vectors),
            (_, 0) => copy_vectors::<false, true>(to.cast(), from.cast(), vectors),
            _ => copy_vectors::<false, false>(to.cast(), from.cast(), vectors),
        }
        if tail != 0 {
            copy_tail(to.add(vectors * VECTOR), from.add(vectors * VECTOR), tail);
        }
    }
}

/// # Safety
/// Both pointers are valid for `count` vectors, and aligned if their parameter says so.
#[inline(always)]
unsafe fn copy_vectors<const TO_ALIGNED: bool, const FROM_ALIGNED: bool>(
    mut to: *mut HvxVector,
    mut from: *const HvxVector,
    count: usize,
) {
    // SAFETY: it is called `count` times.
    let mut step = || unsafe {
        let vector = if FROM_ALIGNED { from.read() } else { from.read_unaligned() };
        if TO_ALIGNED {
            to.write(vector)
        } else {
            to.write_unaligned(vector)
        }
        (to, from) = (to.add(1), from.add(1));
    };
    for _ in 0..count / 4 {
        step();
        step();
        step();
        step();
    }
    for _ in 0..count % 4 {
        step();
    }
}

/// # Safety
/// `to` is writable for `len` bytes, which is 1 to 127, and a whole vector at `from` is mapped.
#[inline(never)]
unsafe extern "C" fn copy_tail(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: the masks select only those `len` bytes. Vector registers are caller-saved.
    unsafe {
        asm!(
            "{{ v0 = vmemu({from}+#0); p0 = cmp.gtu({end},#128) }}",
            "{{ v0 = vlalign(v0,v0,{to}) }}",
            "{{ q0 = vsetq({to}) }}",
            "{{ q1 = vsetq2({end}); if (!p0) jump 1f }}",
            "{{ if (q1) vmem({to}+#1) = v0; q1 = or(q1,!q1) }}",
            "1: q1 = and(q1,!q0)",
            "if (q1) vmem({to}+#0) = v0",
            to = in(reg) to,
            from = in(reg) from,
            end = in(reg) to.addr() % VECTOR + len,
            out("p0") _,
            options(nostack),
        );
    }
}
