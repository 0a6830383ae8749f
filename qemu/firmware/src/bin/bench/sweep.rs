//! Copies of 1 B to 4 MiB at several alignments.

use alloc::format;

use vtcm::{Layout, Pool, Slot};

use crate::harness::{Case, DdrBytes, count_packets};
use crate::peers;

const LONGEST: usize = 4 << 20;

/// The offsets of the source and the destination from a vector boundary.
const ALIGNMENTS: [(usize, usize); 4] = [(0, 0), (3, 0), (5, 3), (0, 127)];

fn sweep(case: Case, vtcm: &mut [u8]) {
    let mut slots = [Slot::EMPTY; 4];
    let pool = Pool::new(vtcm, &mut slots).unwrap();
    let buffer = &mut pool.alloc(Layout::flat(LONGEST + 128).unwrap()).unwrap();
    for (from, to) in ALIGNMENTS {
        let bytes = DdrBytes::new(LONGEST, from);
        for len in (0..=LONGEST.ilog2()).map(|power| 1 << power) {
            let name = format!("{}/src+{from}/dst+{to}/{len}", case.0);
            let source = &bytes[..len];
            buffer.view_mut(..to + len).unwrap().fill(0).unwrap();
            Case(&name).measure("vtcm", || buffer.write_at(to, source).is_ok());
            let written = &mut buffer.as_mut_slice().unwrap()[to..][..len];
            assert!(written == source);
            peers::measure_flat(Case(&name), written, source);
        }
    }
}

/// The most packets that a short copy in, out or between flat buffers takes beyond `memcpy`'s,
/// over every pair of alignments. Past these lengths `memcpy` is far behind.
fn worst_excess(case: Case, vtcm: &mut [u8]) {
    const SHORT: usize = 40;
    let mut slots = [Slot::EMPTY; 4];
    let pool = Pool::new(vtcm, &mut slots).unwrap();
    let [mut first, mut second] = [(); 2].map(|()| pool.alloc(Layout::flat(256).unwrap()).unwrap());
    let (bytes, mut out) = (DdrBytes::new(256, 0), DdrBytes::new(256, 0));
    let mut worst = 0;
    for (from, to) in (0..128).flat_map(|from| (0..128).map(move |to| (from, to))) {
        let (mut here, mut there) =
            (first.view_mut(to..).unwrap(), second.view_mut(from..).unwrap());
        for len in 0..=SHORT {
            let (source, out) = (&bytes[from..][..len], &mut out[to..][..len]);
            let (memcpy, ()) = count_packets(|| peers::memcpy(out, source));
            out.fill(0);
            let (write, _) = count_packets(|| here.copy_from_slice(source).is_ok());
            let (between, _) = count_packets(|| there.copy_from(&here, len).is_ok());
            let (read, _) = count_packets(|| there.copy_to_slice(out).is_ok());
            assert!(out == source);
            worst = worst.max(write.max(between).max(read).saturating_sub(memcpy));
        }
    }
    case.report("vtcm", worst);
}

cases! {
    "sweep" => sweep,
    "sweep-worst-over-memcpy" => worst_excess,
}
