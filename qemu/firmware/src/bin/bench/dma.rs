//! Queuing DMA on the hardware driver, beside a hand-written ring. The engine's own work is done by
//! a model, and is not counted.

use alloc::{format, vec, vec::Vec};
use core::hint::black_box;

use vtcm::dma::{Cache, Descriptor, Dma, Engine, Format, Source, Target, Transfer};
use vtcm::tensor::ElementType::U8;
use vtcm::tensor::{Shape, Tensor};
use vtcm::{Buffer, Layout, Pool, Result, Slot, ViewMut};
use vtcm_firmware::dma_model::{self, Core};

use crate::copy::{assert_holds, scattered};
use crate::harness::{Case, DdrBytes, count_packets};
use crate::ring::{Block, HandWritten, clean};

const PEER: &str = "hand-written";
const RING: usize = 1024;
const TILE: usize = 2048;
/// A tile of 16 rows in a matrix of 4,096 columns.
const STRIP: Block = Block { width: 128, rows: 16, dst_pitch: 128, src_pitch: 4096 };
const REPEATS: usize = 1000;

pub fn with_dma<R>(core: Core, work: impl FnOnce(&mut Dma<'_>) -> Result<R>) -> R {
    dma_model::reset(0, core);
    let format = if core == Core::V75 { Format::Wide } else { Format::Narrow };
    let mut ring = vec![Descriptor::EMPTY; RING];
    // SAFETY: no other ring is in use meanwhile, and the core has this format.
    let engine = unsafe { Engine::hardware() }.with_format(format);
    work(&mut Dma::new(engine, &mut ring).unwrap()).unwrap()
}

fn with_buffer(vtcm: &mut [u8], layout: Result<Layout>, work: impl FnOnce(&mut Buffer)) {
    let mut slots = [Slot::EMPTY; 2];
    work(&mut Pool::new(vtcm, &mut slots).unwrap().alloc(layout.unwrap()).unwrap());
}

/// Measures `push` on a new ring and a cleared buffer, and checks the buffer afterwards.
fn measure_peer(
    case: Case,
    buffer: &mut Buffer,
    expected: &[u8],
    push: impl FnOnce(&mut HandWritten, *mut u8) -> bool,
) {
    dma_model::reset(0, Core::V68);
    buffer.fill(0).unwrap();
    let (ring, dst) = (&mut HandWritten::new(RING), buffer.segment_mut(0).unwrap().as_mut_ptr());
    assert!(case.measure(PEER, move || push(ring, dst)));
    assert_holds(buffer, expected);
}

fn strip_of(matrix: &[u8], offset: usize) -> Vec<u8> {
    let rows = matrix[offset..].chunks(STRIP.src_pitch).take(STRIP.rows);
    rows.flat_map(|row| &row[..STRIP.width]).copied().collect()
}

fn submit(case: Case, vtcm: &mut [u8], layout: Result<Layout>, block: Block) {
    with_buffer(vtcm, layout, |buffer| {
        let source = &*DdrBytes::new(buffer.len(), 0);
        with_dma(Core::V68, |dma| {
            dma.scope(|queue| {
                let tile = &mut queue.lend(&mut *buffer);
                assert!(
                    case.measure("vtcm", move || queue.copy(tile, source, source.len()).is_ok())
                );
                Ok(())
            })
        });
        assert_holds(buffer, source);
        // SAFETY: the rows are those of the buffer and the source, and the model copies at once.
        measure_peer(case, buffer, source, move |ring, dst| unsafe {
            ring.push(dst, source.as_ptr(), block, false)
        });
    });
}

fn submit_2d(case: Case, vtcm: &mut [u8]) {
    let (matrix, block, offset) = (&*DdrBytes::new(STRIP.rows * STRIP.src_pitch, 0), STRIP, 256);
    with_buffer(vtcm, Layout::flat(TILE), |buffer| {
        with_dma(Core::V68, |dma| {
            dma.scope(|queue| {
                let tile = &mut queue.lend(&mut *buffer);
                let queued = case.measure("vtcm", move || {
                    let shape = Shape::matrix(block.rows, block.width).with_pitch(block.src_pitch);
                    let strip = Tensor::from_slice(matrix, shape.with_offset(offset));
                    strip.and_then(|strip| queue.copy_all(tile, strip)).is_ok()
                });
                assert!(queued);
                Ok(())
            })
        });
        let expected = strip_of(matrix, offset);
        assert_holds(buffer, &expected);
        // SAFETY: the strip is within the matrix, and fills the buffer.
        measure_peer(case, buffer, &expected, move |ring, dst| unsafe {
            ring.push(dst, matrix.as_ptr().add(offset), block, false)
        });
    });
}

fn strip_shapes() -> [Shape; 2] {
    let tile = Shape::matrix(STRIP.rows, STRIP.width);
    black_box([tile, tile.with_pitch(STRIP.src_pitch)])
}

/// Reports the mean packets of `step` over the offsets of `REPEATS` strips.
#[inline(always)]
fn mean(case: Case, peer: &str, mut step: impl FnMut(usize) -> bool) {
    let repeats = black_box(REPEATS);
    let (packets, all_queued) =
        count_packets(move || (0..repeats).all(|at| step(at * STRIP.width)));
    assert!(all_queued);
    case.report(peer, packets.div_ceil(REPEATS as u32));
}

fn repeat(case: Case, vtcm: &mut [u8]) {
    let matrix = &*DdrBytes::new(STRIP.rows * STRIP.src_pitch + REPEATS * STRIP.width, 0);
    let expected = strip_of(matrix, (REPEATS - 1) * STRIP.width);
    let [tile, strip] = strip_shapes();
    let load = &Transfer::new(U8, tile, strip).unwrap();
    with_buffer(vtcm, Layout::flat(TILE), |buffer| {
        with_dma(Core::V68, |dma| {
            dma.scope(|queue| {
                let tile = &mut queue.lend(&mut *buffer);
                mean(case, "vtcm", move |at| {
                    queue.repeat(load, &mut *tile, Source::from(matrix).at(at)).is_ok()
                        && tile.wait().is_ok()
                });
                Ok(())
            })
        });
        assert_holds(buffer, &expected);

        buffer.fill(0).unwrap();
        let (ring, dst, block) = (&mut HandWritten::new(RING), buffer.as_mut_ptr().unwrap(), STRIP);
        mean(case, PEER, move |at| {
            // SAFETY: the strip is within the matrix, and fills the buffer.
            let is_queued = unsafe { ring.push(dst, matrix.as_ptr().add(at), block, false) };
            ring.pop();
            is_queued
        });
        assert_holds(buffer, &expected);

        buffer.fill(0).unwrap();
        let (ring, push, pop) = (&mut HandWritten::new(RING), HandWritten::push, HandWritten::pop);
        let (push, pop) =
            black_box((push as unsafe fn(&mut _, _, _, _, _) -> _, pop as fn(&mut _)));
        mean(case, "hand-written-called", move |at| {
            // SAFETY: as above.
            let is_queued = unsafe { push(ring, dst, matrix.as_ptr().add(at), block, false) };
            pop(ring);
            is_queued
        });
        assert_holds(buffer, &expected);
    });
}

/// Two tiles take turns to go to one lent output, so each store is compared with the one before.
fn repeat_store(case: Case, vtcm: &mut [u8]) {
    let (bytes, output) = (&*DdrBytes::new(TILE, 0), &mut *DdrBytes::new(REPEATS * TILE, 0));
    let [tile, _] = strip_shapes();
    let store = &Transfer::new(U8, tile, tile).unwrap();
    let offset = |at| at * (TILE / STRIP.width);
    with_buffer(vtcm, Layout::flat(2 * TILE), |buffer| {
        [0, TILE].into_iter().try_for_each(|at| buffer.write_at(at, bytes)).unwrap();
        with_dma(Core::V68, |dma| {
            dma.scope(|queue| {
                let (first, second) = buffer.split_at_mut(TILE)?;
                let (mut this, mut other) = (&mut queue.lend(first), &mut queue.lend(second));
                let output = &mut queue.lend(ViewMut::from(&mut *output));
                mean(case, "vtcm", move |at| {
                    core::mem::swap(&mut this, &mut other);
                    let dst = Target::from(&mut *output).at(offset(at));
                    queue.repeat(store, dst, &*this).is_ok() && other.wait().is_ok()
                });
                Ok(())
            })
        });
        assert!(output.chunks(TILE).all(|found| found == bytes));

        output.fill(0);
        let (ring, block) = (&mut HandWritten::new(RING), Block::flat(TILE));
        let (dst, src) = (output.as_mut_ptr(), buffer.as_mut_ptr().unwrap());
        mean(case, PEER, move |at| {
            // SAFETY: the tile is within the output.
            let is_queued = unsafe { ring.push(dst.add(offset(at)), src, block, false) };
            ring.pop();
            is_queued
        });
        assert!(output.chunks(TILE).all(|found| found == bytes));
    });
}

/// The figures are for each descriptor.
fn each_segment(case: Case, buffer: &mut Buffer) {
    let (source, segments) = (&*DdrBytes::new(buffer.len(), 0), buffer.segment_count() as u32);
    with_dma(Core::V68, |dma| {
        let (packets, queued) = dma.scope(|queue| {
            let tile = &mut queue.lend(&mut *buffer);
            Ok(count_packets(move || queue.copy_all(tile, source).is_ok()))
        })?;
        assert!(queued && dma.descriptor_count() == u64::from(segments));
        case.report("vtcm", packets.div_ceil(segments));
        Ok(())
    });
    assert_holds(buffer, source);

    buffer.fill(0).unwrap();
    let (ring, block) = (&mut HandWritten::new(RING), Block::flat(buffer.segment_len()));
    let table: &[_] = &buffer.segments_mut().unwrap().map(<[u8]>::as_mut_ptr).collect::<Vec<_>>();
    let (packets, queued) = count_packets(move || {
        let mut pairs = table.iter().zip(source.chunks(block.width));
        // SAFETY: each pair is one segment and as many bytes of the source.
        pairs.all(|(&dst, src)| unsafe { ring.push(dst, src.as_ptr(), block, false) })
    });
    assert!(queued);
    case.report(PEER, packets.div_ceil(segments));
    assert_holds(buffer, source);
}

fn bypass(case: Case, vtcm: &mut [u8], core: Core, is_flushed: bool) {
    with_buffer(vtcm, Layout::flat(1 << 20), |buffer| {
        let source = &*DdrBytes::new(buffer.len(), 0);
        with_dma(core, |dma| {
            let flushed = dma.flush_once(source);
            dma.scope(|queue| {
                let (queue, tile) =
                    (queue.with_cache(Cache::Bypass), &mut queue.lend(&mut *buffer));
                assert!(match is_flushed {
                    true => case.measure("vtcm", move || queue.copy_all(tile, flushed).is_ok()),
                    false => case.measure("vtcm", move || queue.copy_all(tile, source).is_ok()),
                });
                Ok(())
            })
        });
        assert_holds(buffer, source);
        let (step, block) = (if core == Core::V75 { 128 } else { 32 }, Block::flat(4096));
        measure_peer(case, buffer, source, move |ring, dst| {
            if !is_flushed {
                clean(source, step);
            }
            // SAFETY: the rows are all of the buffer and of the source.
            unsafe { ring.push(dst, source.as_ptr(), Block { rows: 256, ..block }, true) }
        });
    });
}

/// The mean packets of a bypassing store that shares a line at each end, in a ring that is kept full.
fn deep_stores(case: Case, vtcm: &mut [u8]) {
    const STORES: usize = 8000;
    const LEN: usize = 300;
    let (bytes, output) = (&*DdrBytes::new(LEN, 0), &mut *DdrBytes::new(STORES * LEN, 0));
    with_buffer(vtcm, Layout::flat(LEN), |buffer| {
        buffer.copy_from_slice(bytes).unwrap();
        for descriptors in [64, 640, 6400] {
            dma_model::reset(0, Core::V68);
            output.fill(0);
            let mut ring = vec![Descriptor::EMPTY; descriptors];
            // SAFETY: no other ring is in use meanwhile.
            let mut dma = Dma::new(unsafe { Engine::hardware() }, &mut ring).unwrap();
            let stored = dma.scope(|queue| {
                let (queue, buffer) = (queue.with_cache(Cache::Bypass), &*buffer);
                let output = &mut queue.lend(ViewMut::from(&mut *output));
                let mut store = move |at| {
                    queue.copy_all(Target::from(&mut *output).at(at * LEN), buffer).is_ok()
                };
                Ok(count_packets(move || (0..STORES).all(&mut store) && queue.wait().is_ok()))
            });
            let (packets, all_queued) = stored.unwrap();
            assert!(all_queued && output.chunks(LEN).all(|found| found == bytes));
            Case(&format!("{}/{descriptors}", case.0)).report("vtcm", packets / STORES as u32);
        }
    });
}

cases! {
    "dma-submit" => |case, vtcm| submit(case, vtcm, Layout::flat(TILE), Block::flat(TILE)),
    "dma-submit-2d" => submit_2d,
    "dma-submit-padded" => |case, vtcm| {
        let block = Block { width: 100, rows: 64, dst_pitch: 128, src_pitch: 100 };
        submit(case, vtcm, Layout::segmented(block.rows, block.width), block);
    },
    "dma-repeat" => repeat,
    "dma-repeat-store" => repeat_store,
    "dma-scattered" => |case, vtcm| scattered(case, vtcm, 512, TILE, each_segment),
    "dma-bypass-load" => |case, vtcm| bypass(case, vtcm, Core::V68, false),
    "dma-bypass-load-v75" => |case, vtcm| bypass(case, vtcm, Core::V75, false),
    "dma-bypass-clean" => |case, vtcm| bypass(case, vtcm, Core::V68, true),
    "dma-bypass-stores" => deep_stores,
}
