//! Finding, adding and releasing the segments of a scattered buffer.

use alloc::{format, vec::Vec};
use core::hint::black_box;

use vtcm::tensor::{ElementType, Shape, Tensor, TensorMut};
use vtcm::{Buffer, Layout, Pool, Slot};
use vtcm_testkit::Rng;

use crate::copy::scattered;
use crate::harness::{Case, DdrBytes, count_packets};

const CALLS: usize = 1000;
const LEN: usize = 256;

/// Reports the mean of `call`, and the worst as a case of its own.
fn report_each(case: &str, mut call: impl FnMut() -> u32) {
    let packets = Vec::from_iter((0..CALLS).map(|_| call()));
    Case(case).report("vtcm", packets.iter().sum::<u32>() / CALLS as u32);
    Case(&format!("{case}/worst")).report("vtcm", packets.into_iter().max().unwrap());
}

fn each_length(case: Case, vtcm: &mut [u8], run: fn(Case, &mut Buffer)) {
    for segments in [32, 512, 8192] {
        scattered(Case(&format!("{}/{segments}", case.0)), vtcm, segments, LEN, run);
    }
}

fn random_segments(case: Case, buffer: &mut Buffer) {
    let (starts, mut rng) =
        (Vec::from_iter(buffer.segments().unwrap().map(<[u8]>::as_ptr)), Rng::new(1));
    report_each(case.0, || {
        let index = rng.below(starts.len());
        let (packets, found) = count_packets(|| black_box(&*buffer).segment(black_box(index)).ok());
        assert_eq!(found.unwrap().as_ptr(), starts[index]);
        packets
    });
}

fn gather(case: Case, buffer: &mut Buffer) {
    let (rows, mut rng) = (buffer.capacity() / LEN, Rng::new(1));
    let (table, gathered) =
        (&*DdrBytes::new(buffer.capacity(), 0), &mut *DdrBytes::new(256 * LEN, 128));
    let indices = Vec::from_iter((0..256).map(|_| rng.below(rows) as u32));
    buffer.copy_from_slice(table).unwrap();
    let done = case.measure("vtcm", || {
        let table = Tensor::new(buffer, ElementType::U8, Shape::matrix(rows, black_box(LEN)))?;
        TensorMut::from_slice(gathered, Shape::matrix(indices.len(), black_box(LEN)))?
            .gather(&table, &indices)
    });
    let row = |&index: &u32| &table[index as usize * LEN..][..LEN];
    assert!(done.is_ok() && gathered.chunks(LEN).eq(indices.iter().map(row)));
}

/// Measures releasing the first segment or adding one, in a window that does both in turn.
fn slide(case: Case, buffer: &mut Buffer, reports_growth: bool) {
    let segments = buffer.segment_count();
    report_each(case.0, || {
        let second = buffer.segment(1).unwrap().as_ptr();
        let (releasing, released) =
            count_packets(|| black_box(&mut *buffer).release_front(black_box(1)).is_ok());
        let (growing, grown) = count_packets(|| black_box(&mut *buffer).grow(black_box(1)).is_ok());
        assert!(released && grown && buffer.segment_count() == segments);
        assert_eq!(buffer.segment(0).unwrap().as_ptr(), second);
        if reports_growth { growing } else { releasing }
    });
}

/// In an empty pool, where the buffer has one or two blocks. Its segments are padded if `len` is odd.
fn unfragmented(case: Case, vtcm: &mut [u8], len: usize) {
    let mut slots = [Slot::EMPTY; 4];
    let pool = Pool::new(vtcm, &mut slots).unwrap();
    for (name, reports_growth) in [("grow", true), ("release-front", false)] {
        let mut buffer = pool.alloc(Layout::segmented(512, len).unwrap()).unwrap();
        slide(Case(&format!("{}/{name}", case.0)), &mut buffer, reports_growth);
    }
}

cases! {
    "segment-random" => |case, vtcm| each_length(case, vtcm, random_segments),
    "segment-gather" => |case, vtcm| scattered(case, vtcm, 512, 2048, gather),
    "segment-grow" => |case, vtcm| each_length(case, vtcm, |case, buffer| slide(case, buffer, true)),
    "segment-release-front" => |case, vtcm| each_length(case, vtcm, |case, buffer| slide(case, buffer, false)),
    "segment-adjacent" => |case, vtcm| unfragmented(case, vtcm, 2048),
    "segment-padded" => |case, vtcm| unfragmented(case, vtcm, 2001),
}
