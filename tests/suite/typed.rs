//! Slices of elements, and what a tensor says of itself.

use vtcm::tensor::{Shape, Tensor, TensorMut};
use vtcm::{CastError, Error, Layout, Pool, Slot};

fn segments_and_pieces_are_slices_of_elements(scratchpad: &mut [u8]) {
    let mut slots = [Slot::EMPTY; 4];
    let pool = Pool::new(scratchpad, &mut slots).unwrap();
    let mut rows = pool.alloc(Layout::segmented(3, 8).unwrap()).unwrap();
    rows.segments_mut_of::<i32>().unwrap().zip(1..).for_each(|(row, value)| row.fill(value));
    rows.segment_mut_of::<i32>(1).unwrap()[1] = -1;
    rows.pieces_mut_of::<i32>().unwrap().flatten().for_each(|value| *value *= 2);
    assert!(rows.segments_of::<i32>().unwrap().eq([[2, 2], [4, -2], [6, 6]]));
    assert!(rows.view(4..12).unwrap().pieces_of::<i32>().unwrap().eq([[2], [4]]));
    assert_eq!(rows.segment_of::<u16>(2).unwrap(), [6, 0, 6, 0]);
    rows.view_mut(8..16).unwrap().as_mut_slice_of::<f64>().unwrap()[0] = 0.5;
    assert_eq!(rows.view(8..16).unwrap().as_slice_of::<f64>().unwrap(), [0.5]);
    assert!(rows.view(1..1).unwrap().as_slice_of::<f64>().unwrap().is_empty());
}

fn bytes_that_are_no_elements_are_refused(scratchpad: &mut [u8]) {
    let mut slots = [Slot::EMPTY; 4];
    let pool = Pool::with_granule(&mut scratchpad[1..64], &mut slots, 1).unwrap();
    let odd = pool.alloc(Layout::segmented(2, 4).unwrap().align_to(1).unwrap()).unwrap();
    let start = odd.addresses().next().unwrap().start;
    assert!(pool.addresses().contains(&start));
    assert!(matches!(
        odd.segments_of::<i64>().err(),
        Some(Error::Cast(CastError::PartialElement { len: 4, size: 8, .. }))
    ));
    let shifted = odd.view(1 - start % 2..).unwrap();
    assert!(matches!(
        shifted.view(..4).unwrap().pieces_of::<i16>().err(),
        Some(Error::Cast(CastError::Misaligned { align: 2, .. }))
    ));
    assert_eq!(odd.segments_of::<i32>().is_ok(), start.is_multiple_of(4));
}

fn a_tensor_gives_back_its_shape(_: &mut [u8]) {
    let shape = Shape::matrix(2, 3).with_stride(2).with_offset(1);
    assert_eq!((shape.stride(), shape.pitch(), shape.offset()), (2, 6, 1));
    assert_eq!(shape.with_pitch(9).pitch(), 9);
    let mut values = [0_u32; 12];
    let tensor = TensorMut::from_slice(&mut values, shape).unwrap();
    assert_eq!([tensor.shape(), tensor.as_tensor().unwrap().shape()], [shape; 2]);
    assert_eq!(Tensor::from(&values[..]).shape(), Shape::vector(12));
}

tests!(
    segments_and_pieces_are_slices_of_elements,
    bytes_that_are_no_elements_are_refused,
    a_tensor_gives_back_its_shape,
);
