//! The job of each kind of operation, for any shape.

use alloc::{boxed::Box, format, vec::Vec};

use vtcm::tensor::{Croutons, Element, ElementType, MatrixTiles, Shape, Tensor, TensorMut};

use super::job::Job;

const VECTOR: usize = 128;

fn index(shape: Shape, row: usize, column: usize) -> usize {
    shape.offset() + row * shape.pitch() + column * shape.stride()
}

fn side(element: ElementType, shape: Shape) -> (ElementType, usize) {
    (element, (index(shape, shape.rows() - 1, shape.columns() - 1) + 1) * element.size())
}

fn floor_of((element, shape): (ElementType, Shape)) -> usize {
    let (rows, columns) = (shape.rows(), shape.columns());
    let stride = if shape.stride() <= shape.pitch() { shape.stride() } else { 1 };
    let has_gaps = shape.pitch() > columns * shape.stride();
    (rows * columns * stride * element.size()).div_ceil(VECTOR).max(if has_gaps { rows } else { 0 })
}

/// A copy between two shapes of equal rows and columns. `target` is given the floor.
fn copy(
    to: (ElementType, Shape),
    from: (ElementType, Shape),
    target: impl Fn(usize) -> usize,
) -> Job {
    let (rows, columns) = (from.1.rows(), from.1.columns());
    let floor = floor_of(to).max(floor_of(from));
    let text = |(element, shape): (ElementType, Shape)| {
        format!("{element:?} (pitch {}, stride {})", shape.pitch(), shape.stride())
    };
    Job {
        shape: format!("{rows} x {columns} from {} to {}", text(from), text(to)),
        floor,
        target: target(floor),
        sides: [side(to.0, to.1), side(from.0, from.1)],
        is_outbound: false,
        work: Box::new(move |dst, src, lent| {
            TensorMut::new(dst, to.0, to.1)?
                .copy_from_with(&Tensor::new(src, from.0, from.1)?, lent)
        }),
        sample: Box::new(move |rng| {
            let (row, column) = (rng.below(rows), rng.below(columns));
            [index(to.1, row, column), index(from.1, row, column)]
        }),
    }
}

/// Converts `shape` to adjacent elements.
pub fn convert(to: ElementType, from: ElementType, shape: Shape) -> Job {
    use ElementType::{BF16, F16, F32};
    let has_float = [to, from].iter().any(|element| matches!(element, F16 | F32 | BF16));
    let target = (shape.rows() * shape.columns()).div_ceil(if has_float { 2 } else { 10 });
    copy((to, Shape::matrix(shape.rows(), shape.columns())), (from, shape), |_| target)
}

/// Copies `len` elements, with the destination's stride and the source's.
pub fn stride(element: ElementType, len: usize, strides: [usize; 2]) -> Job {
    let [to, from] = strides.map(|stride| (element, Shape::vector(len).with_stride(stride)));
    copy(to, from, |floor| 4 * floor + 300)
}

/// Copies a source that repeats or overlaps to rows with `gap` elements between them.
pub fn broadcast(element: ElementType, source: Shape, gap: usize) -> Job {
    let shape = Shape::matrix(source.rows(), source.columns()).with_pitch(source.columns() + gap);
    let floor = floor_of((element, shape));
    Job {
        floor,
        target: 4 * floor + 5 * shape.rows(),
        ..copy((element, shape), (element, source), |_| 0)
    }
}

/// Fills `shape` with the source's one element, which is a `T`.
pub fn fill<T: Element>(shape: Shape) -> Job {
    let value = Shape::matrix(shape.rows(), shape.columns()).with_pitch(0).with_stride(0);
    let floor = floor_of((T::TYPE, shape));
    Job {
        floor,
        target: 4 * floor + 300,
        work: Box::new(move |dst, src, _| {
            let value: T = bytemuck::pod_read_unaligned(src.as_slice()?);
            TensorMut::new(dst, T::TYPE, shape)?.fill(value)
        }),
        ..copy((T::TYPE, shape), (T::TYPE, value), |_| 0)
    }
}

/// Gathers every row of a table, in the `order` given, or scatters them back.
pub fn gather(
    [list, table]: [ElementType; 2],
    order: Vec<u32>,
    columns: usize,
    scatters: bool,
) -> Job {
    let (rows, shape) = (order.len(), Shape::matrix(order.len(), columns));
    let job = convert(list, table, shape);
    let (floor, converting) = (job.floor.max(rows), if list == table { 0 } else { job.target });
    let [forth, back] = [order.clone(), order.clone()];
    let job = Job {
        floor,
        target: 5 * floor + converting,
        work: Box::new(move |dst, src, lent| {
            TensorMut::new(dst, list, shape)?.gather_with(
                &Tensor::new(src, table, shape)?,
                &forth,
                lent,
            )
        }),
        sample: Box::new(move |rng| {
            let (row, column) = (rng.below(rows), rng.below(columns));
            [index(shape, row, column), index(shape, order[row] as usize, column)]
        }),
        ..job
    };
    if !scatters {
        return job;
    }
    job.reversed(Box::new(move |dst, src, lent| {
        TensorMut::new(dst, table, shape)?.scatter_with(
            &Tensor::new(src, list, shape)?,
            &back,
            lent,
        )
    }))
}

/// Transposes a stored matrix, whose rows have `gap` elements between them.
pub fn transpose(element: ElementType, rows: usize, columns: usize, gap: usize) -> Job {
    let stored = Shape::matrix(rows, columns).with_pitch(columns + gap);
    let job = copy((element, Shape::matrix(columns, rows)), (element, stored.transposed()), |_| 0);
    let floor = job.floor.max(if gap == 0 { 0 } else { rows });
    Job { floor, target: 7 * floor, ..job }
}

/// Copies rows of up to a vector, with the destination's pitch and the source's.
pub fn tile(rows: usize, len: usize, pitches: [usize; 2]) -> Job {
    let [to, from] =
        pitches.map(|pitch| (ElementType::U8, Shape::matrix(rows, len).with_pitch(pitch)));
    copy(to, from, |_| 120 + 5 * rows)
}

pub fn permute(element: ElementType, dims: [usize; 4], order: [usize; 4]) -> Job {
    let shape = Shape::vector(dims.iter().product());
    Job {
        shape: format!("{dims:?} {element:?} in the order {order:?}"),
        work: Box::new(move |dst, src, lent| {
            TensorMut::new(dst, element, shape)?.permute_from_with(
                &Tensor::new(src, element, shape)?,
                dims,
                order,
                lent,
            )
        }),
        sample: Box::new(move |rng| {
            let place = dims.map(|len| rng.below(len));
            [order, [0, 1, 2, 3]]
                .map(|axes| axes.iter().fold(0, |sum, &axis| sum * dims[axis] + place[axis]))
        }),
        ..copy((element, shape), (element, shape), |floor| 7 * floor)
    }
}

/// Packs a window with `margin` pixels on its right, or unpacks it.
pub fn croutons(element: ElementType, nhwc: [usize; 4], margin: usize, unpacks: bool) -> Job {
    let ([n, h, w, c], size) = (nhwc, element.size());
    let outer = [n, h, w + margin, c];
    let form = Croutons::new(element, nhwc).unwrap().window_of(outer, [0; 4]).unwrap();
    let (packed_len, width) = (form.layout().unwrap().capacity(), 8 / size);
    let job = Job {
        shape: format!("{nhwc:?} {element:?} of {outer:?}"),
        floor: packed_len / VECTOR,
        target: 8 * packed_len / VECTOR,
        sides: [(element, packed_len), (element, outer.iter().product::<usize>() * size)],
        is_outbound: false,
        work: Box::new(move |dst, src, lent| form.pack_with(dst, src, lent)),
        sample: Box::new(move |rng| {
            let [image, y, x, channel] = nhwc.map(|len| rng.below(len));
            let tile = (image * h.div_ceil(8) + y / 8) * w.div_ceil(width) + x / width;
            let in_row = (x % width / size * 32 + channel % 32) * size + x % size;
            let packed = ((tile * c.div_ceil(32) + channel / 32) * 8 + y % 8) * 256 / size + in_row;
            [packed, ((image * h + y) * (w + margin) + x) * c + channel]
        }),
    };
    if unpacks {
        job.reversed(Box::new(move |dst, src, lent| form.unpack_with(dst, src, lent)))
    } else {
        job
    }
}

/// Packs a stored matrix, or unpacks it: as weights of `[N][K]` if `transposes`, and else as
/// activations.
pub fn matrix(element: ElementType, shape: Shape, transposes: bool, unpacks: bool) -> Job {
    let (rows, columns) = (shape.rows(), shape.columns());
    let form = match transposes {
        true => MatrixTiles::weights(columns, rows).unwrap().stored_transposed(),
        false => MatrixTiles::activations(rows, columns).unwrap(),
    };
    let packed_len = form.layout().unwrap().capacity();
    let floor = packed_len / VECTOR * element.size() / 2;
    let converting = if element == ElementType::F16 { 0 } else { rows * columns / 2 };
    let job = Job {
        shape: format!(
            "{rows} x {columns} {element:?} (pitch {}), transposed: {transposes}",
            shape.pitch()
        ),
        floor,
        target: 7 * floor + converting,
        sides: [(ElementType::F16, packed_len), side(element, shape)],
        is_outbound: false,
        work: Box::new(move |dst, src, lent| {
            form.pack_with(dst, &Tensor::new(src, element, shape)?, lent)
        }),
        sample: Box::new(move |rng| {
            let (row, column) = (rng.below(rows), rng.below(columns));
            let tile = row / 32 * columns.div_ceil(32) + column / 32;
            let (y, x) = if transposes { (column % 32, row % 32) } else { (row % 32, column % 32) };
            [1024 * tile + 64 * (y / 2) + 2 * x + y % 2, index(shape, row, column)]
        }),
    };
    if !unpacks {
        return job;
    }
    job.reversed(Box::new(move |dst, src, lent| {
        form.unpack_with(&mut TensorMut::new(dst, element, shape)?, src, lent)
    }))
}
