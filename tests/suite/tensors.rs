//! Seeded tensor transfers against their naive references, and the faults that they rule out.

use alloc::vec::Vec;

use vtcm::dma::DmaError;
use vtcm::tensor::{Batch, Croutons, ElementType, MatrixTiles, Shape, Tensor, TensorMut, Weights};
use vtcm::{Error, Layout, Pool, Scope, Slot, View, ViewMut};
use vtcm_testkit::tensor_model::{self, Case};

use crate::dma::bench;
use crate::harness::{HAS_GUARD_PAGES, Rng, ddr, guarded};

pub fn repeat(scratchpad: &mut [u8], cases: usize, check: fn(&mut Case<'_>)) {
    let mut rng = Rng::new(4);
    let draws = &mut core::iter::repeat_with(|| rng.next_u64() as u32);
    guarded(scratchpad, |[dst, src]| {
        let case = &mut Case { draws, areas: [dst, src], is_guarded: HAS_GUARD_PAGES, heap: ddr() };
        (0..cases).for_each(|_| check(case));
    });
}

fn copies_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 600, tensor_model::copy);
}

fn gathers_and_scatters_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 400, tensor_model::gather_or_scatter);
}

fn fills_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 400, tensor_model::fill);
}

fn croutons_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 200, tensor_model::croutons);
}

fn spaced_rows_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 300, tensor_model::spaced);
}

fn pitched_rows_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 200, tensor_model::pitched);
}

fn long_rows_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 80, tensor_model::long_rows);
}

/// Only the first row is read ahead, so the later ones lie past the end of what is prefetched.
fn rows_that_end_with_their_page_are_copied_to_segments(scratchpad: &mut [u8]) {
    const ROW: usize = 4 * 4096;
    guarded(scratchpad, |[vtcm, ddr]| {
        let source = ddr.rchunks_mut(7 * ROW).next().unwrap();
        Rng::new(6).fill(source);
        let (view, shape) = (View::from(&*source), Shape::matrix(4, 4096));
        let mut slots = [Slot::EMPTY; 80];
        let pool = Pool::new(vtcm, &mut slots).unwrap();
        let block = Layout::flat(2048).unwrap();
        let mut blockers = Vec::from_iter((0..64).map(|_| pool.alloc(block).unwrap()));
        blockers.extend(pool.alloc(Layout::flat(128 << 10).unwrap()));
        blockers.retain(|block| {
            block.len() != 2048 || block.as_slice().unwrap().as_ptr().addr() / 2048 % 2 == 0
        });
        let mut segments = pool.alloc(Layout::segmented(32, 2048).unwrap()).unwrap();

        let from = Tensor::new(&view, ElementType::F32, shape.with_pitch(8192)).unwrap();
        TensorMut::new(&mut segments, ElementType::F32, shape).unwrap().copy_from(&from).unwrap();
        let rows = source.chunks(ROW).step_by(2).flatten();
        assert!(segments.pieces().unwrap().flatten().eq(rows));
    });
}

fn two_strides_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 60, tensor_model::two_strides);
}

fn broadcasts_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 250, tensor_model::broadcast);
}

fn large_fills_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 200, tensor_model::fill_many);
}

fn long_gathers_and_scatters_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 200, tensor_model::gather_many);
}

fn transposes_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 250, tensor_model::transpose);
}

fn permutations_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 250, tensor_model::permute);
}

fn matrix_tiles_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 100, tensor_model::matrix_tiles);
}

fn weights_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 100, tensor_model::weights);
}

fn batches_match_the_reference(scratchpad: &mut [u8]) {
    repeat(scratchpad, 60, tensor_model::batch);
}

/// Whole, aligned vectors have a kernel of their own, which few random cases reach.
fn aligned_rows_gather_and_scatter(scratchpad: &mut [u8]) {
    const PITCH: usize = 640;
    let (table, rest) = scratchpad.split_at_mut(5 * PITCH);
    let (list, back) = rest[..10 * PITCH].split_at_mut(5 * PITCH);
    Rng::new(5).fill(table);
    for columns in [128, 384, PITCH] {
        for indices in [&[3][..], &[4, 0], &[2, 2, 1, 4, 0]] {
            let shape = Shape::matrix(5, columns).with_pitch(PITCH);
            list.fill(0);
            back.fill(0);
            let from = Tensor::from_slice(table, shape).unwrap();
            let mut rows = TensorMut::from_slice(list, shape).unwrap();
            rows.gather(&from, indices).unwrap();
            let rows = rows.as_tensor().unwrap();
            TensorMut::from_slice(back, shape).unwrap().scatter(&rows, indices).unwrap();
            for at in 0..5 * PITCH {
                let (row, column) = (at / PITCH, at % PITCH);
                let byte = |row: Option<&u32>| match row {
                    Some(&row) if column < columns => table[row as usize * PITCH + column],
                    _ => 0,
                };
                assert_eq!(list[at], byte(indices.get(row)));
                assert_eq!(back[at], byte(indices.iter().find(|&&index| index as usize == row)));
            }
        }
    }
}

fn crouton_padding_is_zero_in_a_dirty_pool(scratchpad: &mut [u8]) {
    let mut slots = [Slot::EMPTY; 4];
    for element in [ElementType::U8, ElementType::I16] {
        scratchpad[..8192].fill(0xCC);
        let pool = Pool::new(&mut scratchpad[..8192], &mut slots).unwrap();
        let form = Croutons::new(element, [1, 3, 3, 3]).unwrap();
        let mut crouton = pool.alloc(form.layout().unwrap()).unwrap();
        assert_eq!(crouton.as_slice().unwrap(), [0xCC; 2048]);
        form.pack(&mut crouton, &View::from(&[1; 54][..27 * element.size()])).unwrap();
        let count = |byte| crouton.as_slice().unwrap().iter().filter(|&&b| b == byte).count();
        assert_eq!((count(1), count(0)), (27 * element.size(), 2048 - 27 * element.size()));
    }
}

/// Every mix of small and huge numbers gives a tensor that lies in its span, or an error.
fn shapes_that_overflow_are_errors(_: &mut [u8]) {
    const HALF: usize = 1 << (usize::BITS / 2);
    const NUMBERS: [usize; 8] =
        [0, 1, 2, 5, HALF, usize::MAX / 4 + 1, usize::MAX / 2 + 1, usize::MAX];
    let elements = &mut [0i32; 12];
    for choice in 0..8usize.pow(5) {
        let [rows, columns, stride, pitch, offset] =
            [0, 3, 6, 9, 12].map(|i| NUMBERS[choice >> i & 7]);
        let shape = Shape::matrix(rows, columns).with_stride(stride).with_pitch(pitch);
        let empty = rows == 0 || columns == 0;
        let row = columns.saturating_sub(1).saturating_mul(stride).saturating_add(1);
        let extent = rows.saturating_sub(1).saturating_mul(pitch).saturating_add(row);
        let distinct = (columns == 1 || stride != 0) && (rows == 1 || pitch >= row);
        let fits =
            if empty { offset <= 12 } else { distinct && offset.saturating_add(extent) <= 12 };

        elements.fill(0);
        let filled = TensorMut::from_slice(elements, shape.with_offset(offset))
            .and_then(|mut tensor| tensor.fill(1));
        assert_eq!(filled.is_ok(), fits, "{shape:?} at {offset}");
        assert_eq!(elements.iter().sum::<i32>() as usize, if fits { rows * columns } else { 0 });

        // A source may overlap itself, as long as its stream can be counted.
        let len = rows.saturating_mul(columns).saturating_mul(4);
        let is_within = offset.saturating_add(extent) <= 12 && len <= isize::MAX as usize;
        let source = Tensor::from_slice(elements, shape.with_offset(offset));
        assert_eq!(source.is_ok(), if empty { fits } else { is_within }, "{shape:?} at {offset}");

        if choice < 8usize.pow(4) {
            let tiles = MatrixTiles::weights(rows, columns).and_then(|form| form.layout());
            assert!(tiles.is_err() || (!empty && len < usize::MAX), "{rows} x {columns}");
            let nhwc = [rows, columns, stride, pitch];
            let form = Croutons::new(ElementType::F16, nhwc);
            let unpacked = form.and_then(|form| {
                form.unpack(&mut ViewMut::from(&mut [][..]), &View::from(&[][..]))
            });
            assert_eq!(unpacked.is_ok(), nhwc.contains(&0), "{nhwc:?}");
        }
    }
}

/// Some of these shapes have as many bytes as their extent, as a dense one has.
fn dma_refuses_a_source_that_is_out_of_order(scratchpad: &mut [u8]) {
    let (square, source) = (Shape::matrix(4, 4), [1_u8; 32]);
    let overlapping = Shape::matrix(2, 2).with_pitch(0).with_stride(3);
    bench(scratchpad, 4, |_, dma| {
        for shape in [square.transposed(), square.with_pitch(0), square.with_pitch(1), overlapping]
        {
            let (tensor, mut tile) = (Tensor::from_slice(&source, shape)?, [0_u8; 16]);
            for len in [tensor.len(), 2] {
                let queued = dma.scope(|queue| queue.copy(&mut tile, tensor, len).map(drop));
                assert!(matches!(queued, Err(Error::Dma(DmaError::UnorderedSource { .. }))));
            }
            let target =
                TensorMut::from_slice(&mut tile, Shape::matrix(shape.rows(), shape.columns()))?;
            let queued = dma.scope(|queue| queue.copy_all(target, tensor).map(drop));
            assert!(matches!(queued, Err(Error::Dma(DmaError::UnorderedSource { .. }))));
            assert_eq!(tile, [0; 16]);
            assert!(matches!(
                TensorMut::from_slice(&mut [0_u8; 32], shape),
                Err(Error::ShapeOverlaps { .. })
            ));
        }
        Ok(())
    });
}

fn sizes_that_overflow_are_errors(scratchpad: &mut [u8]) {
    const MAX: usize = usize::MAX;
    let (mut slots, mut table) = ([Slot::EMPTY; 8], [0; 5]);
    let pool = Pool::new(&mut scratchpad[..4096], &mut slots).unwrap();
    let layout = Layout::flat(1024).unwrap();
    let mut batch = Batch::new(&pool, Scope::Vtcm, layout, 128, &mut table).unwrap();
    batch.resize(&[10, 20]).unwrap();
    for sizes in
        [&[MAX][..], &[MAX, 1], &[MAX - 126, 0], &[1, MAX - 127], &[MAX / 4 + 1; 5], &[MAX / 2, 0]]
    {
        assert!(matches!(batch.resize(sizes), Err(Error::BatchOverflow { .. })), "{sizes:?}");
    }
    assert!(matches!(batch.resize(&[MAX / 2]), Err(Error::Exhausted { .. })));
    assert!(batch.samples().unwrap().map(|sample| sample.len()).eq([10, 20]));

    let weights = Weights::new([1; 8]).unwrap();
    for (offset, len) in [(MAX, 2), (2, MAX), (9, 0)] {
        assert!(matches!(weights.view(offset, len), Err(Error::PastWeights { .. })));
    }
}

tests!(
    copies_match_the_reference,
    gathers_and_scatters_match_the_reference,
    fills_match_the_reference,
    croutons_match_the_reference,
    spaced_rows_match_the_reference,
    pitched_rows_match_the_reference,
    long_rows_match_the_reference,
    rows_that_end_with_their_page_are_copied_to_segments,
    two_strides_match_the_reference,
    broadcasts_match_the_reference,
    large_fills_match_the_reference,
    long_gathers_and_scatters_match_the_reference,
    transposes_match_the_reference,
    permutations_match_the_reference,
    matrix_tiles_match_the_reference,
    weights_match_the_reference,
    batches_match_the_reference,
    aligned_rows_gather_and_scatter,
    crouton_padding_is_zero_in_a_dirty_pool,
    shapes_that_overflow_are_errors,
    dma_refuses_a_source_that_is_out_of_order,
    sizes_that_overflow_are_errors,
);
