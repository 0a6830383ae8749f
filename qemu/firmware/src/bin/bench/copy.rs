//! Copies and fills, beside peers that are called once for each run of bytes.

use alloc::{format, vec, vec::Vec};

use vtcm::{Buffer, Layout, Pool, Slot, Span};

use crate::harness::{Case, DdrBytes};
use crate::peers;

type Run = fn(Case, &mut Buffer);

const CROUTON: usize = 2048;

fn with_pool(vtcm: &mut [u8], work: impl FnOnce(&Pool)) {
    let mut slots = vec![Slot::EMPTY; 30_000];
    work(&Pool::new(vtcm, &mut slots).unwrap());
}

pub fn assert_holds(span: &Span, expected: &[u8]) {
    assert!(span.pieces().unwrap().flatten().eq(expected));
}

/// Measures the peers on `source`, one call for each piece of `destination`.
fn measure_peers(case: Case, destination: &mut Span, source: &[u8]) {
    for (peer, copy) in peers::COPIES {
        destination.fill(0).unwrap();
        let mut rest = source;
        let pair = |to| {
            let to: &mut [u8] = to;
            let from = rest.split_off(..to.len()).unwrap();
            (to, from)
        };
        let mut runs: Vec<_> = destination.pieces_mut().unwrap().map(pair).collect();
        case.measure(peer, || runs.iter_mut().for_each(|(to, from)| copy(to, from)));
        assert_holds(destination, source);
    }
}

fn flat(case: Case, vtcm: &mut [u8], len: usize, offset: usize, misalignment: usize) {
    with_pool(vtcm, |pool| {
        let source = DdrBytes::new(len, misalignment);
        let (source, buffer) =
            (&*source, &mut pool.alloc(Layout::flat(offset + len).unwrap()).unwrap());
        case.measure("vtcm", || buffer.write_at(offset, source).is_ok());
        let written = &mut buffer.as_mut_slice().unwrap()[offset..];
        assert!(written == source);
        peers::measure_flat(case, written, source);
    });
}

fn from_slice(case: Case, buffer: &mut Buffer) {
    let source = &*DdrBytes::new(buffer.capacity(), 0);
    case.measure("vtcm", || buffer.copy_from_slice(source).is_ok());
    assert_holds(buffer, source);
    measure_peers(case, buffer, source);
}

fn to_slice(case: Case, buffer: &mut Buffer) {
    let expected = DdrBytes::new(buffer.capacity(), 0);
    buffer.copy_from_slice(&expected).unwrap();
    let destination = &mut *DdrBytes::new(buffer.capacity(), 128);
    case.measure("vtcm", || buffer.copy_to_slice(destination).is_ok());
    assert!(*destination == *expected);
    let pieces: Vec<_> = buffer.pieces().unwrap().collect();
    for (peer, copy) in peers::COPIES {
        destination.fill(0);
        let mut runs: Vec<_> = destination.chunks_mut(buffer.segment_len()).zip(&pieces).collect();
        case.measure(peer, || runs.iter_mut().for_each(|(to, from)| copy(to, from)));
        assert!(*destination == *expected);
    }
}

fn one_block(case: Case, vtcm: &mut [u8], segments: usize, segment_len: usize) {
    let layout = Layout::segmented(segments, segment_len).unwrap();
    with_pool(vtcm, |pool| from_slice(case, &mut pool.alloc(layout).unwrap()));
}

/// Copies to a buffer in which no two segments are adjacent.
pub fn scattered(case: Case, vtcm: &mut [u8], segments: usize, segment_len: usize, run: Run) {
    with_pool(&mut vtcm[..2 * segments * segment_len], |pool| {
        let one = Layout::flat(segment_len).unwrap();
        let mut blocks: Vec<_> = (0..2 * segments).map(|_| pool.alloc(one).unwrap()).collect();
        blocks.retain(|block| {
            (block.as_slice().unwrap().as_ptr().addr() / segment_len).is_multiple_of(2)
        });
        let mut buffer = pool.alloc(Layout::segmented(segments, segment_len).unwrap()).unwrap();
        assert_eq!(buffer.pieces().unwrap().count(), segments);
        run(case, &mut buffer);
    });
}

fn regroup(case: Case, vtcm: &mut [u8]) {
    with_pool(vtcm, |pool| {
        let alloc = |segments, len| {
            pool.alloc(Layout::segmented(segments, len).unwrap().align_to(CROUTON).unwrap())
        };
        let (mut from, mut to) = (alloc(96, 2048).unwrap(), alloc(64, 3072).unwrap());
        let bytes = DdrBytes::new(from.capacity(), 0);
        from.copy_from_slice(&bytes).unwrap();
        let len = bytes.len();
        case.measure("vtcm", || to.copy_from(&from, len).is_ok());
        assert_holds(&to, &bytes);
        measure_peers(case, &mut to, from.as_slice().unwrap());
    });
}

fn fill(case: Case, vtcm: &mut [u8]) {
    with_pool(vtcm, |pool| {
        let mut buffer = pool.alloc(Layout::flat(64 << 10).unwrap()).unwrap();
        let byte = 0x5a;
        case.measure("vtcm", || buffer.fill(byte).is_ok());
        let bytes = buffer.as_mut_slice().unwrap();
        assert!(bytes.iter().all(|&found| found == byte));
        let byte = !byte;
        case.measure("memset", || bytes.fill(byte));
        assert!(bytes.iter().all(|&found| found == byte));
    });
}

fn scaling(case: Case, vtcm: &mut [u8]) {
    for segments in [10, 100, 1000, 10_000] {
        vtcm.fill(0);
        scattered(Case(&format!("{}/{segments}", case.0)), vtcm, segments, 256, from_slice);
    }
}

cases! {
    "copy-aligned" => |case, vtcm| flat(case, vtcm, 64 << 10, 0, 0),
    "copy-src-misaligned" => |case, vtcm| flat(case, vtcm, 64 << 10, 0, 3),
    "copy-both-misaligned" => |case, vtcm| flat(case, vtcm, 64 << 10, 3, 5),
    "copy-small" => |case, vtcm| flat(case, vtcm, CROUTON, 0, 0),
    "copy-adjacent" => |case, vtcm| one_block(case, vtcm, 512, CROUTON),
    "copy-scattered" => |case, vtcm| scattered(case, vtcm, 512, CROUTON, from_slice),
    "copy-scattered-out" => |case, vtcm| scattered(case, vtcm, 512, CROUTON, to_slice),
    "copy-padded" => |case, vtcm| one_block(case, vtcm, 1024, 100),
    "copy-padded-tiny" => |case, vtcm| one_block(case, vtcm, 2, 1),
    "copy-regroup" => regroup,
    "copy-segments" => scaling,
    "fill" => fill,
}
