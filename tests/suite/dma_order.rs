//! Which descriptors get the order bit, and what the hardware driver does for the engine.

use alloc::{vec, vec::Vec};

use vtcm::ViewMut;
use vtcm::dma::{Descriptor, Dma, Engine, Source, Target};
use vtcm::tensor::{ElementType::U8, Shape};

const ORDERED: u32 = 1 << 30;

/// Whether it writes the lent memory or reads it, and which bytes.
type Use = (bool, Shape);

/// Queues a copy for each use of one lent matrix, and says which got the order bit.
fn ordered(uses: &[Use]) -> Vec<bool> {
    let [lent, raw] = [false, true].map(|is_raw| {
        let (mut matrix, mut others) = (vec![0; 1 << 16], vec![vec![0; 1024]; uses.len()]);
        let mut ring = vec![Descriptor::EMPTY; 128];
        let mut dma = Dma::new(Engine::software(), &mut ring).unwrap();
        let len = |shape: &Shape| shape.rows() * shape.columns();
        if is_raw {
            for ((writes, shape), other) in uses.iter().zip(&mut others) {
                // SAFETY: nothing touches the memory until the engine is dropped.
                let (queue, len) = (unsafe { dma.raw() }, len(shape));
                match writes {
                    true => queue.copy(
                        Target::from(&mut matrix[..]).shaped(U8, *shape).unwrap(),
                        &other[..],
                        len,
                    ),
                    false => queue.copy(
                        &mut other[..],
                        Source::from(&matrix[..]).shaped(U8, *shape).unwrap(),
                        len,
                    ),
                }
                .unwrap();
            }
        } else {
            dma.scope(|queue| {
                let mut matrix = queue.lend(ViewMut::from(&mut matrix[..]));
                for ((writes, shape), other) in uses.iter().zip(&mut others) {
                    match writes {
                        true => queue.copy(
                            Target::from(&mut matrix).shaped(U8, *shape)?,
                            &other[..],
                            len(shape),
                        ),
                        false => queue.copy(
                            &mut other[..],
                            Source::from(&matrix).shaped(U8, *shape)?,
                            len(shape),
                        ),
                    }?;
                }
                Ok(())
            })
            .unwrap();
        }
        drop(dma);
        ring[..uses.len()].iter().map(|slot| slot.words()[1] & ORDERED != 0).collect::<Vec<_>>()
    });
    // A raw queue's deep summary also covers the other buffers, which lie anywhere.
    assert!(uses.len() > 16 || lent == raw);
    lent
}

fn bytes(offset: usize, len: usize) -> Shape {
    Shape::vector(len).with_offset(offset)
}

fn only_a_conflict_sets_the_order_bit(_: &mut [u8]) {
    let (first, next, across) = (bytes(0, 100), bytes(100, 100), bytes(99, 2));
    assert_eq!(ordered(&[(true, next), (true, first), (true, across)]), [false, false, true]);
    assert_eq!(ordered(&[(true, first), (false, next), (false, across)]), [false, false, true]);
    assert_eq!(ordered(&[(false, first), (false, first), (true, across)]), [false, false, true]);
}

fn tiles_side_by_side_need_no_order(_: &mut [u8]) {
    let tile = |offset| (true, Shape::matrix(8, 64).with_pitch(256).with_offset(offset));
    assert_eq!(ordered(&[tile(64), tile(0), tile(128), tile(192)]), [false; 4]);
    assert_eq!(ordered(&[tile(0), tile(63)]), [false, true]);
    // The second tile's rows run on into the first one's next rows.
    assert_eq!(ordered(&[tile(0), tile(193)]), [false, true]);
}

fn a_deep_queue_still_finds_a_conflict(_: &mut [u8]) {
    let mut uses: Vec<_> = (0..100).map(|index| (true, bytes(index * 100, 100))).collect();
    uses.push((false, bytes(50, 1)));
    assert!(ordered(&uses).into_iter().eq((0..=100).map(|index| index == 100)));
}

tests!(
    only_a_conflict_sets_the_order_bit,
    tiles_side_by_side_need_no_order,
    a_deep_queue_still_finds_a_conflict
);

#[cfg(target_feature = "hvxv68")]
mod hardware {
    use alloc::vec;

    use vtcm::dma::{Descriptor, Dma, Engine, Stream};
    use vtcm::tensor::{Shape, Tensor};
    use vtcm::{Layout, Pool, Result, Slot};
    use vtcm_firmware::dma_model::{self, Core};

    fn with_dma(seed: u32, test: impl FnOnce(&mut Dma<'_>) -> Result<()>) {
        dma_model::reset(seed, Core::V68);
        let mut ring = [Descriptor::EMPTY; 16];
        // SAFETY: no other engine exists meanwhile.
        test(&mut Dma::new(unsafe { Engine::hardware() }, &mut ring).unwrap()).unwrap();
    }

    fn a_request_of_many_descriptors_takes_one_link(_: &mut [u8]) {
        with_dma(1, |dma| {
            let (src, mut dst) = (vec![1_u8; 10 << 16], [0; 640]);
            let rows = Tensor::from_slice(&src, Shape::matrix(10, 64).with_pitch(1 << 16))?;
            dma.scope(|queue| queue.copy_all(&mut dst[..], rows))?;
            let counters = dma_model::counters();
            assert_eq!(
                (counters.done, counters.links, counters.ordered, dst),
                (10, 1, 0, [1_u8; 640])
            );
            Ok(())
        });
    }

    fn independent_copies_do_finish_out_of_order(_: &mut [u8]) {
        let mut overtaken = 0;
        for seed in 1..16 {
            with_dma(seed, |dma| {
                let mut rows = [[0; 64]; 12];
                dma.scope(|queue| {
                    rows.iter_mut().try_for_each(|row| queue.copy(row, &[1; 64], 64).map(drop))
                })?;
                assert_eq!(rows, [[1; 64]; 12]);
                overtaken += dma_model::counters().done_out_of_order;
                Ok(())
            });
        }
        assert!(overtaken > 0);
    }

    fn a_long_kernel_can_restart_the_engine_after_a_tlb_miss(scratchpad: &mut [u8]) {
        with_dma(0, |dma| {
            let mut slots = [Slot::EMPTY; 4];
            let (pool, tiles) = (Pool::new(scratchpad, &mut slots)?, Layout::segmented(2, 128)?);
            let (mut ins, mut outs, mut output) =
                (pool.alloc(tiles)?, pool.alloc(tiles)?, [0; 512]);
            Stream::new(&[1; 512][..], &mut output[..]).run(dma, &mut ins, &mut outs, |tile| {
                // A miss while the last tile was stored has not kept the next load from starting.
                assert_eq!(dma_model::counters().done as usize, (2 * tile.index + 2).min(7));
                let polls = dma_model::counters().polls;
                tile.poll();
                assert_eq!(dma_model::counters().polls, polls + 1);
                tile.output.copy_from_slice(tile.input);
                dma_model::hold_until_poll();
                Ok(())
            })?;
            assert_eq!(output, [1; 512]);
            Ok(())
        });
    }

    tests!(
        a_request_of_many_descriptors_takes_one_link,
        independent_copies_do_finish_out_of_order,
        a_long_kernel_can_restart_the_engine_after_a_tlb_miss,
    );
}
