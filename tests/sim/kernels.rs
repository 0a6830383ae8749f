//! What is found of kernels and of segments with no sanitizer.

use vtcm::dma::{Descriptor, Dma, Stream};
use vtcm::executor::Operands;
use vtcm::plan::{Plan, Schedule, Tensor, Use};
use vtcm::sim::{Device, Mistake};
use vtcm::{Layout, Result};

fn reports(
    program: impl FnOnce(&Device, &mut Dma<'_>) -> Result<()>,
) -> Vec<(Mistake, usize, String)> {
    let (device, mut ring) = (Device::v66(), [Descriptor::EMPTY; 4]);
    program(&device, &mut Dma::new(device.engine(), &mut ring).unwrap()).unwrap();
    device.finish().iter().map(|it| (it.mistake(), it.offset(), it.to_string())).collect()
}

#[test]
fn half_of_a_reused_output_tile_is_missed() {
    let writing = |len_of_fourth| {
        reports(|device, dma| {
            let (pool, tiles, mut output) = (device.pool(), Layout::segmented(2, 256)?, [0; 1024]);
            let (mut inputs, mut outputs) = (pool.alloc(tiles)?, pool.alloc(tiles)?);
            Stream::new(&[1; 1024][..], &mut output[..]).run(
                dma,
                &mut inputs,
                &mut outputs,
                |tile| {
                    tile.output[..if tile.index == 3 { len_of_fourth } else { 256 }].fill(2);
                    Ok(())
                },
            )
        })
    };
    assert_eq!(writing(256), []);
    assert!(matches!(writing(128)[..], [(Mistake::UnwrittenRead, 384, _)]));
}

/// Step 0 reads a weight and writes a tensor, which step 1 reads.
fn scheduled(
    operator: impl Fn(usize, Operands<'_>) -> Result<()>,
) -> Vec<(Mistake, usize, String)> {
    reports(|device, dma| {
        let (stays, homes) = (
            [Tensor::new(0..1, 256), Tensor::new(0..2, 256)],
            [Tensor::new(0..2, 256), Tensor::new(0..2, 0)],
        );
        let uses = [
            (0, Use::Fill { tensor: 0, stay: 0 }),
            (0, Use::Write { tensor: 1, stay: 1 }),
            (1, Use::Read { tensor: 1, stay: 1 }),
        ];
        let scratch = &mut [0; 64];
        let (stays, homes) =
            (Plan::check(&stays, &[0, 256], scratch)?, Plan::check(&homes, &[0, 0], scratch)?);
        let (pool, mut ddr) = (device.pool(), [0_u8; 256]);
        let mut executor =
            pool.executor(Schedule::check(stays, homes, &uses, scratch)?, (&mut ddr[..]).into())?;
        // What the first run wrote must not pass for the second's.
        for run in 0..2 {
            while let Some(step) = executor.next_step() {
                executor.step(dma, |operands, _| operator(2 * run + step, operands))?;
            }
            executor.restart();
        }
        Ok(())
    })
}

#[test]
fn half_of_an_intermediate_tensor_is_missed() {
    for wrong_call in [0, 2, 4] {
        let found = scheduled(|call, operands| {
            let len = if call == wrong_call { 128 } else { 256 };
            operands
                .skip(1)
                .try_for_each(|mut output| output.view.as_mut_slice().map(|it| it[..len].fill(1)))
        });
        match &found[..] {
            [] => assert_eq!(wrong_call, 4),
            [(Mistake::UnwrittenRead, 384, text)] if wrong_call != 4 => {
                assert!(text.contains("in step 1"), "{text}")
            }
            _ => panic!("{found:?}"),
        }
    }
}

#[test]
fn an_operator_may_borrow_its_input_mutably_but_not_change_it() {
    let flipping = |flipped_call, bits: u8| {
        scheduled(|call, mut operands| {
            operands.next().unwrap().view.as_mut_slice()?[9] ^=
                if call == flipped_call { bits } else { 0 };
            operands.try_for_each(|mut output| output.view.fill(1))
        })
    };
    assert_eq!(flipping(0, 0), []);
    assert!(
        matches!(&flipping(0, 1)[..], [(Mistake::StrayWrite, 9, text)] if text.contains("its input"))
    );
    assert!(matches!(flipping(1, 1)[..], [(Mistake::StrayWrite, 265, _)]));
}

#[test]
fn scattered_segments_follow_the_seed_and_take_no_more_room() -> Result<()> {
    let offsets = |seed, layout: Layout| -> Result<Vec<usize>> {
        let device = Device::with_vtcm(4096).with_seed(seed);
        device.scatter_segments();
        let pool = device.pool();
        let mut buffer = pool.alloc(layout)?;
        let bytes = Vec::from_iter((0..buffer.len()).map(|at| (at / 7) as u8));
        buffer.copy_from_slice(&bytes)?;
        assert!(buffer.pieces()?.flatten().eq(&bytes));
        assert!(buffer.as_slice().is_err());
        Ok(buffer.segments()?.map(|segment| segment.as_ptr().addr() % 4096).collect())
    };
    for layout in [
        Layout::segmented(32, 128)?,
        Layout::segmented(32, 100)?,
        Layout::segmented(128, 32)?.align_to(32)?,
    ] {
        let orders = (0..8).map(|seed| offsets(seed, layout)).collect::<Result<Vec<_>>>()?;
        assert_eq!(orders[3], offsets(3, layout)?);
        assert!(
            orders.iter().all(|order| !order.is_sorted())
                && orders.iter().any(|it| *it != orders[0])
        );
    }
    Ok(())
}
