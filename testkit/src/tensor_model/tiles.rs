//! Croutons and matrix tiles.

use alloc::vec::Vec;

use vtcm::tensor::{Croutons, ElementType, MatrixTiles, Shape, Tensor};

use super::number::{self, TYPES, read, write};
use super::{Case, Naive};

pub fn croutons(case: &mut Case<'_>) {
    let narrow: Vec<_> = TYPES.into_iter().filter(|element| element.size() <= 2).collect();
    let element = case.pick(&narrow);
    let (size, any) = (element.size(), case.below(170));
    let (block_width, c) =
        (8 / size, case.pick(&[any, any, any % 5, any % 33, 32, 64, 128, 160, 1100]));
    let (any_h, any_w) =
        (case.below(12), case.below(if c <= 32 { 50 } else { 2 * block_width + 2 }));
    let (h, w) = (case.pick(&[any_h, 8]), case.pick(&[any_w, block_width, 2 * block_width]));
    let (h, w) = if c > 200 { (h.min(3), w.min(block_width)) } else { (h, w) };
    let n = if c <= 64 && w < 10 { 1 + case.below(2) } else { 1 };
    let zero_point = case.pick(&[0, 0, 5, 100, -3i16]);
    let form = Croutons::new(element, [n, h, w, c]).unwrap();
    let form = if zero_point == 0 { form } else { form.with_zero_point(zero_point) };
    // What lies before and after the window on each axis.
    let is_window = case.below(3) == 1 && c <= 200;
    let [origin, after] =
        [(); 2].map(|()| [(); 4].map(|()| if is_window { case.pick(&[0, 0, 1]) } else { 0 }));
    let outer: [usize; 4] =
        core::array::from_fn(|axis| origin[axis] + [n, h, w, c][axis] + after[axis]);
    let form = if is_window { form.window_of(outer, origin).unwrap() } else { form };

    let (high, wide, deep) = (h.div_ceil(8), w.div_ceil(block_width), c.div_ceil(32));
    let (packed_len, nhwc_len) =
        (n * high * wide * deep * 2048, outer.iter().product::<usize>() * size);
    assert_eq!(form.layout().map_or(0, |layout| layout.capacity()), packed_len);
    let tail = case.pick(&[0, 130]);
    let (nhwc, before) = (case.noise(nhwc_len + tail), case.noise(packed_len + tail));
    let (mut packed, dirty) = (before.clone(), case.noise(nhwc_len + tail));
    let mut unpacked = dirty.clone();
    let padding = number::convert(element, ElementType::I16, u64::from(zero_point as u16));
    (0..packed_len / size).for_each(|at| write(&mut packed, element, at, padding));
    for pixel in 0..n * h * w {
        let (image, row, column) = (pixel / w / h, pixel / w % h, pixel % w);
        let first = ((image * high + row / 8) * wide + column / block_width) * deep;
        let (y, x) = (row % 8, column % block_width);
        for channel in 0..c {
            let within = match size {
                1 => 256 * y + 32 * x + channel % 32,
                _ => 128 * y + 64 * (x / 2) + 2 * (channel % 32) + x % 2,
            };
            let at = (first + channel / 32) * (2048 >> (size - 1)) + within;
            let place = [image, row, column, channel];
            let from =
                (0..4).fold(0, |index, axis| index * outer[axis] + origin[axis] + place[axis]);
            write(&mut packed, element, at, read(&nhwc, element, from));
            write(&mut unpacked, element, from, read(&nhwc, element, from));
        }
    }
    let found =
        case.run_with(&before, &nhwc, |to, from, lent| form.pack_with(to, from, lent).unwrap());
    assert!(found == packed, "packed wrongly: {form:?}");

    let found =
        case.run_with(&dirty, &packed, |to, from, lent| form.unpack_with(to, from, lent).unwrap());
    assert!(found == unpacked, "unpacked wrongly: {form:?}");
}

pub fn matrix_tiles(case: &mut Case<'_>) {
    use ElementType::{BF16, F16, F32, I8, I64, U32};
    let [rows, columns] = [(); 2].map(|()| {
        let any = case.below(100);
        case.pick(&[any, any, 32, 64])
    });
    // In tall weights, neighbouring tiles are many segments apart.
    let is_tall = case.below(8) == 1;
    let (rows, columns) =
        if is_tall { (300 + rows % 20, columns.min(36)) } else { (rows, columns) };
    let (is_weights, is_transposed) = (case.below(2) == 1, case.below(2) == 1);
    let form =
        if is_weights { MatrixTiles::weights } else { MatrixTiles::activations }(rows, columns)
            .unwrap();
    let form = if is_transposed { form.stored_transposed() } else { form };
    let (high, wide) = (rows.div_ceil(32), columns.div_ceil(32));
    let packed_len = high * wide * 2048;
    assert_eq!(form.layout().map_or(0, |layout| layout.capacity()), packed_len);

    let (height, width) = if is_transposed { (columns, rows) } else { (rows, columns) };
    let places: Vec<usize> = (0..height)
        .flat_map(|y| (0..width).map(move |x| if is_transposed { (x, y) } else { (y, x) }))
        .map(|(row, column)| {
            let tile = if is_weights {
                column / 32 * high + row / 32
            } else {
                row / 32 * wide + column / 32
            };
            1024 * tile + 64 * (row % 32 / 2) + 2 * (column % 32) + row % 2
        })
        .collect();
    let element =
        if is_tall { I8 } else { case.pick(&[F16, F16, F16, F16, F32, F32, I8, BF16, U32, I64]) };

    let matrix = Naive::draw_source(case, element, height, width);
    let tail = case.pick(&[0, 130]);
    let (source, before) = (case.noise(matrix.span_len), case.noise(packed_len + tail));
    let mut expected = before.clone();
    expected[..packed_len].fill(0);
    for (from, &to) in matrix.all().zip(&places) {
        write(&mut expected, F16, to, number::convert(F16, element, read(&source, element, from)));
    }
    let found = case.run_with(&before, &source, |to, from, lent| {
        let taller = Shape::matrix(height + 1, width).with_pitch(0).with_stride(0);
        if let Ok(taller) = Tensor::new(from, element, taller) {
            assert!(form.pack(to, &taller).is_err());
        }
        form.pack_with(to, &matrix.of(from), lent).unwrap();
    });
    assert!(found == expected, "packed wrongly: {form:?} from {matrix:?}");

    let matrix = Naive::draw(case, element, height, width);
    let mut expected = case.noise(matrix.span_len);
    let found = case.run_with(&expected, &before, |to, from, lent| {
        form.unpack_with(&mut matrix.of_mut(to), from, lent).unwrap()
    });
    for (to, &from) in matrix.all().zip(&places) {
        write(&mut expected, element, to, number::convert(element, F16, read(&before, F16, from)));
    }
    assert!(found == expected, "unpacked wrongly: {form:?} to {matrix:?}");
}
