//! Buffers that grow, slide, split, join and move. The operation model tries them at random.

use alloc::{string::ToString, vec, vec::Vec};

use vtcm::tensor::Batch;
use vtcm::{Buffer, Error, Layout, Pool, Scope, Slot};

use crate::dma::noise;

const REGION: usize = 64 << 10;

fn with_pool(
    scratchpad: &mut [u8],
    slots: usize,
    test: impl FnOnce(&Pool<'_>) -> vtcm::Result<()>,
) {
    let mut slots = vec![Slot::EMPTY; slots];
    let pool =
        Pool::new(&mut scratchpad[..REGION], &mut slots).unwrap().with_ddr(crate::harness::ddr());
    test(&pool).unwrap();
    pool.check().unwrap();
    assert_eq!(pool.stats().used, 0);
}

/// Buffers of `len` that fill every other place in the pool.
fn comb<'p>(pool: &'p Pool<'_>, len: usize) -> Vec<Buffer<'p>> {
    let mut teeth =
        Vec::from_iter(core::iter::from_fn(|| pool.alloc(Layout::flat(len).unwrap()).ok()));
    teeth.retain(|tooth| address(tooth).is_multiple_of(2 * len));
    teeth
}

fn address(buffer: &Buffer<'_>) -> usize {
    buffer.addresses().next().unwrap().start
}

fn bytes(buffer: &Buffer<'_>) -> Vec<u8> {
    buffer.pieces().unwrap().flatten().copied().collect()
}

fn growing_is_refused_only_when_the_holes_are_full(scratchpad: &mut [u8]) {
    with_pool(scratchpad, 257, |pool| {
        let _teeth = comb(pool, 256);
        let mut buffer = pool.alloc(Layout::segmented(1, 200)?)?;
        (0..27).try_for_each(|_| buffer.grow(1))?;
        assert!(buffer.grow(101).is_err() && buffer.grow(usize::MAX).is_err());
        buffer.grow(100)?;
        assert_eq!((buffer.segment_count(), pool.stats().free), (128, 0));
        Ok(())
    });
}

fn every_segment_of_a_scattered_window_is_found(scratchpad: &mut [u8]) {
    with_pool(scratchpad, 513, |pool| {
        let _teeth = comb(pool, 128);
        let mut window = pool.alloc(Layout::segmented(200, 128)?)?;
        window.segments_mut()?.zip(0..).for_each(|(segment, number)| segment[0] = number);
        for first in 1..600_usize {
            window.release_front(1)?;
            window.grow(1)?;
            window.segment_mut(199)?[0] = (first + 199) as u8;
            for index in (first % 7..200).step_by(7) {
                assert_eq!(window.segment(index)?[0], (first + index) as u8);
            }
        }
        Ok(())
    });
}

fn growing_page_by_page_in_an_empty_pool_takes_few_slots(scratchpad: &mut [u8]) {
    with_pool(scratchpad, 3, |pool| {
        let mut buffer = pool.alloc(Layout::flat(512)?)?;
        (1..REGION / 512).try_for_each(|_| buffer.grow(1))
    });
}

fn a_split_takes_a_slot_and_a_join_gives_it_back(scratchpad: &mut [u8]) {
    with_pool(scratchpad, 3, |pool| {
        let (mut front, data) = (pool.alloc(Layout::segmented(8, 256)?)?, noise(2048));
        front.copy_from_slice(&data)?;
        let mut back = front.split_off(3)?;
        assert!(matches!(back.split_off(1), Err(Error::OutOfSlots { .. })));
        assert_eq!((front.as_slice()?, back.as_slice()?), data.split_at(768));
        front.join(back)?;
        assert!(front.as_slice()? == data && pool.stats().slots_used == 2);
        Ok(())
    });
}

fn refusals_give_the_numbers_and_the_buffer_back(scratchpad: &mut [u8]) {
    with_pool(scratchpad, 8, |pool| {
        let layout = Layout::segmented(4, 64)?.align_to(64)?;
        let mut buffer = pool.alloc(layout)?;
        let offset = address(&buffer) + 64 - pool.addresses().start;
        let mut joining = |scope, layout: vtcm::Result<Layout>| {
            let refused = buffer.join(pool.alloc_in(scope, layout?)?).unwrap_err();
            let error = refused.error();
            refused.into_buffer().fill(0).and(Err::<(), _>(error))
        };
        let refusals = [
            (
                joining(Scope::Ddr, Ok(layout)),
                "buffers of different pools or scopes cannot be joined",
            ),
            (
                joining(Scope::Vtcm, Layout::flat(65)),
                "segments of 64 B cannot be joined to segments of 65 B",
            ),
            (
                joining(Scope::Vtcm, Layout::flat(64)),
                "a buffer aligned to 64 cannot be joined to one aligned to 128",
            ),
            (
                joining(Scope::Vtcm, layout.within(4096)),
                "a buffer with a boundary of 0 cannot be joined to one with 4096",
            ),
            (buffer.release_front(4), "a cut before segment 4 of 4 leaves an empty buffer"),
            (buffer.split_off(0).map(drop), "a cut before segment 0 of 4 leaves an empty buffer"),
            (
                buffer.release_front(1),
                &alloc::format!("the cut at offset {offset} is inside a granule of 128 B"),
            ),
            (buffer.resize(10), "a buffer of 4 segments is not flat: grow or shrink it instead"),
        ];
        refusals
            .into_iter()
            .for_each(|(refused, text)| assert_eq!(refused.unwrap_err().to_string(), text));
        assert!(buffer.release_front(usize::MAX).is_err() && buffer.segment_count() == 4);
        Ok(())
    });
}

fn a_flat_buffer_resizes_into_the_holes_on_either_side(scratchpad: &mut [u8]) {
    with_pool(scratchpad, 3, |pool| {
        let (mut buffer, data) = (pool.alloc(Layout::flat(REGION - 256)?)?, noise(REGION - 256));
        buffer.copy_from_slice(&data)?;
        buffer.resize(REGION)?;
        assert!(buffer.as_slice()?.starts_with(&data));
        let start = address(&buffer);
        buffer.resize(1000)?;
        assert_eq!(pool.stats().used, 1024);
        buffer.resize(REGION / 2)?;
        assert!(address(&buffer) == start && buffer.as_slice()?.starts_with(&data[..1000]));
        assert!(buffer.resize(REGION + 1).is_err() && buffer.capacity() == REGION / 2);
        Ok(())
    });
}

fn a_batch_grows_until_it_fills_the_pool(scratchpad: &mut [u8]) {
    for layout in [Layout::flat(4096), Layout::segmented(2, 2048)] {
        with_pool(scratchpad, 4, |pool| {
            let (mut table, sizes) = ([0; 16], [4096; 16]);
            let mut batch = Batch::new(pool, Scope::Vtcm, layout?, 128, &mut table)?;
            for count in 1..=16 {
                batch.resize(&sizes[..count])?;
                batch.sample_mut(count - 1)?.fill(count as u8)?;
            }
            assert_eq!(pool.stats().free, 0);
            assert!(
                bytes(batch.buffer())
                    .chunks(4096)
                    .zip(1..)
                    .all(|(sample, byte)| sample == [byte; 4096])
            );
            Ok(())
        });
    }
}

fn lost_bytes_stay_lost_and_valid_ones_stay_valid(scratchpad: &mut [u8]) {
    let valid = |buffer: &Buffer<'_>| match buffer.view(..) {
        Err(Error::Lost { valid, .. }) => valid,
        whole => whole.unwrap().len(),
    };
    for (scope, other) in [(Scope::Vtcm, Scope::Ddr), (Scope::Ddr, Scope::Vtcm)] {
        with_pool(scratchpad, 8, |pool| {
            let (layout, data) = (Layout::segmented(4, 256)?, noise(600));
            let mut buffer = pool.alloc_in(scope, layout)?;
            buffer.discard();
            buffer.copy_from_slice(&data)?;
            buffer.grow(1)?;
            buffer.release_front(1)?;
            let back = buffer.split_off(1)?;
            assert_eq!((valid(&buffer), valid(&back), back.capacity()), (256, 88, 768));
            buffer.join(back)?;
            let refused = buffer.join(pool.alloc_in(scope, layout)?).unwrap_err();
            assert!(matches!(refused.error(), Error::Lost { valid: 344, .. }));
            buffer.move_to(other)?;
            buffer.shrink_to(512)?;
            assert!(
                valid(&buffer) == 344
                    && buffer.scope() == other
                    && buffer.view(..344)?.as_slice()? == &data[256..]
            );
            let mut flat = buffer.split_off(1)?;
            flat.resize(5000)?;
            assert!(valid(&flat) == 88 && flat.view(..88)?.as_slice()? == &data[512..]);
            Ok(())
        });
    }
}

tests!(
    growing_is_refused_only_when_the_holes_are_full,
    every_segment_of_a_scattered_window_is_found,
    growing_page_by_page_in_an_empty_pool_takes_few_slots,
    a_split_takes_a_slot_and_a_join_gives_it_back,
    refusals_give_the_numbers_and_the_buffer_back,
    a_flat_buffer_resizes_into_the_holes_on_either_side,
    a_batch_grows_until_it_fills_the_pool,
    lost_bytes_stay_lost_and_valid_ones_stay_valid,
);
