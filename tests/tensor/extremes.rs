//! Shapes whose counts and distances are at the limits of `usize`. Nothing may panic or hang.

use vtcm::dma::{Descriptor, Dma, Engine, Source, Transfer};
use vtcm::tensor::{ElementType, Shape, Tensor, TensorMut};
use vtcm::{Error, Result, View, ViewMut};

fn shapes() -> impl Iterator<Item = Shape> + Clone {
    const COUNTS: [usize; 6] = [0, 1, 3, usize::MAX / 8 + 1, isize::MAX as usize, usize::MAX];
    let matrices = COUNTS.into_iter().flat_map(|rows| COUNTS.map(|it| Shape::matrix(rows, it)));
    matrices.flat_map(|shape| {
        [shape, shape.with_stride(usize::MAX), shape.with_pitch(usize::MAX), shape.with_offset(9)]
    })
}

#[test]
fn an_empty_shape_of_any_size_moves_nothing() -> Result<()> {
    let mut ring = [Descriptor::EMPTY; 4];
    let (mut dma, mut empty_pairs) = (Dma::new(Engine::software(), &mut ring)?, 0);
    for (to, from) in shapes().flat_map(|to| shapes().map(move |from| (to, from))) {
        for element in [ElementType::F32, ElementType::F16] {
            let (source, mut target) = ([1.0_f32; 20], [0_u8; 80]);
            let mut bytes = ViewMut::from(&mut target[..]);
            let (Ok(src), Ok(mut dst)) =
                (Tensor::from_slice(&source, from), TensorMut::new(&mut bytes, element, to))
            else {
                continue;
            };
            let is_empty = src.is_empty() && dst.is_empty();
            assert_eq!(dst.copy_from(&src).is_ok(), src.len() <= dst.len());
            _ = (dst.gather(&src, &[]), dst.gather(&src, &[0]), dst.scatter(&src, &[0]));
            dst.fill(1.0_f32)?;
            _ = dma.scope(|queue| queue.copy_all(dst, src));
            if let Ok(transfer) = Transfer::new(element, to, from) {
                _ = dma.scope(|queue| queue.repeat(&transfer, &mut target, &source));
            }
            assert!(!is_empty || target == [0; 80]);
            empty_pairs += usize::from(is_empty);
        }
    }
    assert!(empty_pairs > 1000);
    Ok(())
}

#[test]
fn a_shape_starts_after_the_bytes_that_were_left_out() -> Result<()> {
    let mut ring = [Descriptor::EMPTY; 4];
    let (mut dma, mut tile) = (Dma::new(Engine::software(), &mut ring)?, [0; 4]);
    let (bytes, square) = (View::from(&b"abcdefghijkl"[..]), Shape::matrix(2, 2).with_pitch(4));
    let at = |offset| Source::from(bytes).at(offset).shaped(ElementType::U8, square.with_offset(1));
    let source = at(4)?;
    dma.scope(|queue| queue.copy(&mut tile, source, 4))?;
    assert_eq!(&tile, b"fgjk");
    assert!(at(5).is_ok());
    assert!([6, usize::MAX].iter().all(|&it| matches!(at(it), Err(Error::OutOfBounds { .. }))));
    assert!(matches!(source.at(1).shaped(ElementType::U8, square), Err(Error::Dma(_))));
    Ok(())
}
