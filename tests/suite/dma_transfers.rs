//! Transfers that are described once, and sides that are slices of elements.

use alloc::{vec, vec::Vec};

use vtcm::dma::{Cache, DmaError, Source, Target, Transfer};
use vtcm::tensor::ElementType::{I16, U8};
use vtcm::tensor::{Shape, Tensor, TensorMut, bf16};
use vtcm::{Error, Layout, Scope};

use crate::dma::{bench, contents, noise};

/// The offset of each element.
fn offsets(shape: Shape) -> impl Iterator<Item = usize> {
    let row = move |row| {
        (0..shape.columns()).map(move |column| row * shape.pitch() + column * shape.stride())
    };
    (0..shape.rows()).flat_map(row).map(move |at| shape.offset() + at)
}

fn a_repeated_transfer_matches_its_shapes(scratchpad: &mut [u8]) {
    let (tile, matrix) = (Shape::matrix(3, 128), noise(150_000));
    let shapes = [
        (Shape::vector(384), Shape::vector(300).with_offset(7)),
        (tile, tile.with_pitch(1000)),
        (tile.with_pitch(256).with_offset(128), tile.with_pitch(130)),
        // Only the wide form has this pitch, and no form has two strides.
        (tile, tile.with_pitch(70_000)),
        (Shape::matrix(3, 5).with_stride(3).with_pitch(20), Shape::matrix(5, 3).with_pitch(4)),
        (tile, Shape::vector(0)),
    ];
    bench(scratchpad, 4, |pool, dma| {
        let flat = Layout::flat(1200)?;
        for (scope, layout) in
            [(Scope::Vtcm, flat), (Scope::Ddr, flat), (Scope::Vtcm, Layout::segmented(12, 100)?)]
        {
            let (mut buffer, mut expected) =
                (pool.alloc_in(scope, layout.zeroed())?, vec![0; 1200]);
            dma.scope(|queue| {
                let mut buffer = queue.lend(&mut buffer);
                for (dst, src) in shapes {
                    let transfer = Transfer::new(U8, dst, src)?;
                    for (cache, to, from) in
                        [(Cache::Coherent, 0, 5), (Cache::Bypass, 128, 999), (Cache::Bypass, 3, 0)]
                    {
                        let sides =
                            (Target::from(&mut buffer).at(to), Source::from(&matrix[..]).at(from));
                        queue.with_cache(cache).repeat(&transfer, sides.0, sides.1)?;
                        offsets(dst)
                            .zip(offsets(src))
                            .for_each(|(d, s)| expected[to + d] = matrix[from + s]);
                    }
                    assert!(contents(buffer.wait()?) == expected, "{dst:?} from {src:?}");
                }
                Ok(())
            })?;
        }
        Ok(())
    });
}

fn a_repeated_transfer_checks_each_side(scratchpad: &mut [u8]) {
    let (square, src) = (Shape::matrix(2, 2), [1_u8; 16]);
    assert!(matches!(
        Transfer::new(U8, square, Shape::vector(5)),
        Err(Error::TooManyElements { .. })
    ));
    assert!(matches!(
        Transfer::new(U8, square.with_pitch(1), square),
        Err(Error::ShapeOverlaps { .. })
    ));
    bench(scratchpad, 4, |pool, dma| {
        let transfer = Transfer::new(U8, square, square.with_pitch(8))?;
        let (mut tile, mut lost) =
            (pool.alloc(Layout::flat(8)?.zeroed())?, pool.alloc(Layout::flat(16)?)?);
        lost.discard();
        dma.scope(|queue| {
            let mut tile = queue.lend(&mut tile);
            let huge = [usize::MAX, usize::MAX - 3, usize::MAX / 2, usize::MAX / 2 + 1];
            let beyond = [(5, 0), (0, 7)]
                .into_iter()
                .chain(huge.into_iter().flat_map(|at| [(at, 0), (0, at)]));
            for (to, from) in beyond {
                let refused = queue.repeat(
                    &transfer,
                    Target::from(&mut tile).at(to),
                    Source::from(&src).at(from),
                );
                assert!(matches!(refused, Err(Error::OutOfBounds { .. })), "{to} {from}");
            }
            for len in huge {
                assert!(matches!(queue.copy(&mut tile, &src, len), Err(Error::OutOfBounds { .. })));
            }
            assert!(matches!(queue.repeat(&transfer, &mut tile, &lost), Err(Error::Lost { .. })));
            let gaps = Tensor::from_slice(&src, Shape::vector(8).with_stride(2))?;
            let refused = queue.repeat(&transfer, &mut tile, gaps);
            assert!(matches!(
                refused,
                Err(Error::Dma(DmaError::StridedSide { len: 8, extent: 15, .. }))
            ));
            assert_eq!(queue.in_flight(), 0);
            queue.repeat(&transfer, Target::from(&mut tile).at(4), Source::from(&src).at(6))
        })?;
        assert_eq!(contents(&tile), [0, 0, 0, 0, 1, 1, 1, 1]);
        Ok(())
    });
}

fn slices_of_any_element_and_whole_tensors_are_sides(scratchpad: &mut [u8]) {
    bench(scratchpad, 4, |pool, dma| {
        let (floats, halves) = (Vec::from_iter((0..6).map(|x| x as f32)), [bf16::ONE; 3]);
        let (mut back, mut column, mut copy) = (vec![0.0_f32; 6], [0_i16; 4], [bf16::ZERO; 3]);
        let (mut tile, mut ints) = (pool.alloc(Layout::flat(24)?)?, [0_i32; 6]);
        dma.scope(|queue| {
            let mut tile = queue.lend(&mut tile);
            queue.copy_all(&mut tile, &floats[..])?;
            queue.copy_all(&mut back[..], &tile)?;
            queue.copy_all(&mut copy, &halves)?;
            let every_third = Shape::vector(2).with_stride(3);
            queue.copy_all(TensorMut::from_slice(&mut column, every_third)?, &[7_i16, 8])?;
            let refused = queue.copy_all(&mut ints, &floats[..]);
            assert!(matches!(refused, Err(Error::Dma(DmaError::Conversion { .. }))));
            let refused =
                queue.copy_all(Target::from(&mut tile).shaped(I16, every_third)?, &[1_i16; 3]);
            assert!(matches!(refused, Err(Error::OutOfBounds { len: 6, capacity: 4, .. })));
            Ok(())
        })?;
        assert_eq!((back, column, copy), (floats, [7, 0, 0, 8], halves));
        Ok(())
    });
}

tests!(
    a_repeated_transfer_matches_its_shapes,
    a_repeated_transfer_checks_each_side,
    slices_of_any_element_and_whole_tensors_are_sides,
);
