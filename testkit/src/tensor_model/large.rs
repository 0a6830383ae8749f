//! Strides, broadcasts, transposes, permutations, gathers and fills that are large enough for every vector kernel.

use alloc::vec::Vec;

use vtcm::tensor::ElementType::{self, F16, F32, F64, U8};

use super::{Case, Naive, check_fill, check_indexed, check_moves, draw_types};

/// Mostly one type, as the kernels under test move elements and do not convert them.
fn draw_sizes(case: &mut Case<'_>) -> (ElementType, ElementType) {
    let (same, any) = (case.pick(&[U8, U8, F16, F16, F32, F64]), draw_types(case));
    case.pick(&[(same, same), (same, same), (same, same), any])
}

fn check_copy(case: &mut Case<'_>, dst: &Naive, src: &Naive) {
    let moves = dst.all().zip(src.all()).collect();
    check_moves(case, (dst, src), Some(moves), |dst, src, lent| dst.copy_from_with(src, lent));
}

/// Many short rows, with gaps on one side.
pub fn spaced(case: &mut Case<'_>) {
    let ((to, from), any) = (draw_sizes(case), case.below(50));
    let columns = case.pick(&[1, 1, 2, 3, 1 + any / from.size()]);
    let pitch = columns + case.pick(&[1, 2, 3, 1 + any % 13]);
    let counts = [1 + case.below(24_000 / (pitch * to.size().max(from.size()))).min(1500), columns];
    let pitches = case.pick(&[[pitch, columns], [columns, pitch]]);
    let dst = Naive::strided(case, to, counts, [pitches[0], 1]);
    let src = Naive::strided(case, from, counts, [pitches[1], 1]);
    check_copy(case, &dst, &src);
}

/// Rows of up to several vectors, with gaps on either side or both, and enough to fill some stages.
pub fn pitched(case: &mut Case<'_>) {
    let (to, from) = case.pick(&[draw_sizes, draw_types])(case);
    let size = to.size().max(from.size());
    let most = case.pick(&[130, 130, 900, 3000]);
    let any = 1 + case.below(most / size);
    let columns = case.pick(&[any, any, any, 128 / size]);
    let gaps = [0, 0, 1, 1 + case.below(200 / size), (1 + case.below(20_000)) / size];
    let pitches = [columns + case.pick(&gaps), columns + case.pick(&gaps)];
    let counts =
        [1 + case.below(30_000 / (pitches[0].max(pitches[1]) * size) + 1).min(400), columns];
    let dst = Naive::strided(case, to, counts, [pitches[0], 1]);
    let src = Naive::strided(case, from, counts, [pitches[1], 1]);
    check_copy(case, &dst, &src);
}

/// A few rows of up to three prefetch windows, with gaps on either side or both.
pub fn long_rows(case: &mut Case<'_>) {
    let (to, from) = draw_sizes(case);
    let size = to.size().max(from.size());
    let any = 2000 + case.below(24_000);
    let columns = case.pick(&[any, any, 8192, 8192 + 256, 16_384]) / size;
    let counts = [1 + case.below(50_000 / (columns * size)).min(4), columns];
    let [dst, src] = [to, from].map(|element| {
        let pitch = columns + case.pick(&[0, 1, 128, columns / 2]);
        Naive::strided(case, element, counts, [pitch, 1])
    });
    check_copy(case, &dst, &src);
}

/// Long rows with a stride on both sides.
pub fn two_strides(case: &mut Case<'_>) {
    let (to, from) = draw_sizes(case);
    let size = to.size().max(from.size());
    let rows = if size <= 2 { case.pick(&[1, 1, 2]) } else { 1 };
    let columns = 1000 + case.below(9000 / rows / size);
    let [dst, src] = [to, from].map(|element| {
        let stride = 2 + case.below(if size == 8 { 2 } else { 4 });
        let pitch = columns * stride + case.below(2);
        Naive::strided(case, element, [rows, columns], [pitch, stride])
    });
    check_copy(case, &dst, &src);
}

/// Up to a few stages of rows, from one element to several vectors long, and how they are spaced.
fn draw_rows(case: &mut Case<'_>, element: ElementType, size: usize) -> Naive {
    let most = case.pick(&[4, 40, 140, 140, 600, 5000]);
    let columns = 1 + case.below(most / size + 1);
    let (stride, gap) = (case.pick(&[1, 1, 1, 1, 2, 3]), 1 + case.below(40));
    let pitch = columns * stride + case.pick(&[0, 0, 1, gap]);
    let rows = 1 + case.below((30_000 / (pitch * size) + 1).min(2000));
    Naive::strided(case, element, [rows, columns], [pitch, stride])
}

/// A source that repeats a row, a column or an element, or whose rows overlap.
pub fn broadcast(case: &mut Case<'_>) {
    let (to, from) = draw_sizes(case);
    let dst = draw_rows(case, to, to.size().max(from.size()));
    let (rows, columns) = (dst.shape.rows(), dst.shape.columns());
    let step = 1 + case.below(columns);
    let distances = case.pick(&[[0, 1], [0, 1], [1, 0], [1, 0], [3, 0], [0, 0], [step, 1]]);
    let src = Naive::strided(case, from, [rows, columns], distances);
    check_copy(case, &dst, &src);
}

pub fn fill_many(case: &mut Case<'_>) {
    let (to, from) = draw_sizes(case);
    let dst = draw_rows(case, to, to.size());
    check_fill(case, &dst, from);
}

pub fn gather_many(case: &mut Case<'_>) {
    let (a, b) = case.pick(&[draw_sizes, draw_types])(case);
    let list = draw_rows(case, a, a.size().max(b.size()));
    let (rows, columns) = (1 + case.below(list.shape.rows()), list.shape.columns());
    let pitch = columns + case.pick(&[0, 0, 3]);
    let table = Naive::strided(case, b, [rows, columns], [pitch, 1]);
    let count = list.shape.rows() - case.below(2);
    let order = case.noise(count);
    let indices = Vec::from_iter(order.iter().map(|&byte| (7 * byte as usize % rows) as u32));
    let gathers = case.below(2) == 0;
    check_indexed(case, (&list, &table), &indices, gathers);
}

pub fn transpose(case: &mut Case<'_>) {
    let (to, from) = draw_sizes(case);
    let size = to.size().max(from.size());
    let (side, any) = (128 / size, 1 + case.below(200 / size));
    let few = case.pick(&[any, any, any, 1 + any % 9, side, side / 2]);
    let any = 1 + case.below((30_000 / size / few).min(3000));
    let many = case.pick(&[any, any, side]);
    let [rows, columns] = case.pick(&[[few, many], [many, few]]);
    let (dst_gap, src_gap) = (case.pick(&[0, 0, 3]), case.pick(&[0, 0, 1, 2]));
    let dst = Naive::strided(case, to, [rows, columns], [columns + dst_gap, 1]);
    let mut src = Naive::strided(case, from, [rows, columns], [1, rows + src_gap]);
    let stored = vtcm::tensor::Shape::matrix(columns, rows).with_pitch(rows + src_gap);
    src.shape = stored.with_offset(src.offset).transposed();
    check_copy(case, &dst, &src);
}

pub fn permute(case: &mut Case<'_>) {
    let (to, from) = draw_sizes(case);
    let mut order = [0, 1, 2, 3];
    // Few elements; some stages of them, on short axes or with a long one; and large planes.
    let most = case.pick(&[
        [3, 4, 12, 70],
        [3, 3, 5, 9],
        [9, 12, 16, 30],
        [2, 3, 9, 900],
        [2, 3, 90, 200],
    ]);
    let mut dims = most.map(|most| 1 + case.below(most));
    let bytes = dims[..3].iter().product::<usize>() * to.size().max(from.size());
    dims[3] = dims[3].min(30_000 / bytes) * usize::from(case.below(40) != 1);
    for i in 1..4 {
        dims.swap(i, case.below(i + 1));
        order.swap(i, case.below(i + 1));
    }
    let len: usize = dims.iter().product();
    let (dst, src) = (
        Naive::strided(case, to, [1, len + 2], [0, 1]),
        Naive::strided(case, from, [1, len], [0, 1]),
    );
    let source_of = |mut position: usize| {
        let mut index = [0; 4];
        for axis in order.into_iter().rev() {
            (index[axis], position) = (position % dims[axis], position / dims[axis]);
        }
        src.offset + (0..4).fold(0, |sum, axis| sum * dims[axis] + index[axis])
    };
    let moves: Vec<_> = dst.all().zip((0..len).map(source_of)).collect();
    check_moves(case, (&dst, &src), Some(moves), |dst, src, lent| {
        dst.permute_from_with(src, dims, order, lent)
    });
}
