//! The copies that the library's are compared with.

use core::arch::asm;

use crate::harness::Case;

const VECTOR: usize = 128;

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

/// Copies `$count` vectors, four to a loop, with the packets `$step` for each.
macro_rules! unrolled {
    ($to:ident, $from:ident, $count:ident, $step:literal) => {
        asm!(
            "{{ p0 = cmp.eq({fours}, #0); if (p0.new) jump:nt 3f; loop0(2f, {fours}) }}",
            "2:", $step, $step, $step, concat!($step, ":endloop0"),
            "3: {{ p0 = cmp.eq({ones}, #0); if (p0.new) jump:t 5f; loop0(4f, {ones}) }}",
            "4:", concat!($step, ":endloop0"),
            "5:",
            to = inout(reg) $to,
            from = inout(reg) $from,
            fours = in(reg) $count / 4,
            ones = in(reg) $count % 4,
            out("p0") _,
            options(nostack),
        )
    };
}

/// A plain loop over HVX vectors, unrolled four times, with a masked store for the tail. It has
/// the shape of llama.cpp's `hvx_copy`: unaligned accesses on each side that is not aligned.
///
/// It is in assembly to get one packet a vector when aligned, and else two.
/// rustc unrolls it further and spills, which would flatter the library.
#[inline(never)]
pub fn vector_loop(destination: &mut [u8], source: &[u8]) {
    let len = destination.len().min(source.len());
    let (mut to, mut from, count) = (destination.as_mut_ptr(), source.as_ptr(), len / VECTOR);
    // SAFETY: both slices hold `len` bytes, and each loop gets the alignment that it assumes.
    // Mapped memory follows the DDR heap and every range that the cases copy from.
    unsafe {
        match (to.addr() % VECTOR, from.addr() % VECTOR) {
            (0, 0) => {
                unrolled!(to, from, count, "{{ v0.cur = vmem({from}++#1); vmem({to}++#1) = v0 }}")
            }
            (0, _) => {
                unrolled!(to, from, count, "v0 = vmemu({from}++#1); {{ vmem({to}++#1) = v0 }}")
            }
            (_, 0) => {
                unrolled!(to, from, count, "v0 = vmem({from}++#1); {{ vmemu({to}++#1) = v0 }}")
            }
            _ => unrolled!(to, from, count, "v0 = vmemu({from}++#1); {{ vmemu({to}++#1) = v0 }}"),
        }
        if !len.is_multiple_of(VECTOR) {
            copy_tail(to, from, len % VECTOR);
        }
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
