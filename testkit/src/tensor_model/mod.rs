//! Each tensor transfer beside a naive reference, on shapes and layouts drawn from a [`Case`].

mod large;
mod memory;
pub mod number;
mod tiles;

use alloc::{vec, vec::Vec};

pub use large::{
    broadcast, fill_many, gather_many, long_rows, permute, pitched, spaced, transpose, two_strides,
};
pub use memory::Case;
use number::{TYPES, read, write};
pub use tiles::{croutons, matrix_tiles};
use vtcm::tensor::{
    Batch, ElementType, ReadError, Shape, Tensor, TensorMut, Weights, bf16, f16, read_into,
};
use vtcm::{Error, Layout, Pool, Scope, Slot, Span};

/// A tensor, as the position of each of its elements.
#[derive(Debug)]
struct Naive {
    element: ElementType,
    shape: Shape,
    span_len: usize,
    stride: usize,
    pitch: usize,
    offset: usize,
}

impl Naive {
    fn draw(case: &mut Case<'_>, element: ElementType, rows: usize, columns: usize) -> Self {
        let stride = case.pick(&[1, 1, 1, 2, 3]);
        let row = (columns * stride + 1).saturating_sub(stride);
        let pitch = case.pick(&[columns * stride, row, row + 5, row.next_multiple_of(128)]);
        let offset = case.pick(&[0, 0, 0, 1, 7]);
        let shape = Shape::matrix(rows, columns).with_stride(stride).with_offset(offset);
        let shape = if pitch == columns * stride { shape } else { shape.with_pitch(pitch) };
        let extent = if rows == 0 || columns == 0 { 0 } else { (rows - 1) * pitch + row };
        let span_len = (offset + extent) * element.size() + case.pick(&[0, 0, 3, 200]);
        Self { element, shape, span_len, stride, pitch, offset }
    }

    /// A source whose elements may repeat, or be in any order.
    fn draw_source(case: &mut Case<'_>, element: ElementType, rows: usize, columns: usize) -> Self {
        let unordered =
            [(1, rows), (1, rows + 3), (2, 2 * rows), (0, 1), (1, 0), (0, 0), (1, 1), (3, 2)];
        let (pitch, stride) = case.pick(&unordered);
        match case.below(3) {
            1 => Self::strided(case, element, [rows, columns], [pitch, stride]),
            _ => Self::draw(case, element, rows, columns),
        }
    }

    fn strided(
        case: &mut Case<'_>,
        element: ElementType,
        [rows, columns]: [usize; 2],
        [pitch, stride]: [usize; 2],
    ) -> Self {
        let offset = case.pick(&[0, 0, 1, 7]);
        let shape =
            Shape::matrix(rows, columns).with_stride(stride).with_pitch(pitch).with_offset(offset);
        let extent = if rows == 0 || columns == 0 {
            0
        } else {
            (rows - 1) * pitch + (columns - 1) * stride + 1
        };
        Self { element, shape, span_len: (offset + extent) * element.size(), stride, pitch, offset }
    }

    fn row(&self, row: usize) -> impl Iterator<Item = usize> {
        (0..self.shape.columns()).map(move |c| self.offset + row * self.pitch + c * self.stride)
    }

    fn all(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.rows()).flat_map(|row| self.row(row))
    }

    fn of<'a>(&self, span: &'a Span) -> Tensor<'a> {
        Tensor::new(span, self.element, self.shape).unwrap()
    }

    fn of_mut<'a>(&self, span: &'a mut Span) -> TensorMut<'a> {
        TensorMut::new(span, self.element, self.shape).unwrap()
    }
}

/// Two types: often the same, and often a pair that has a vector kernel.
fn draw_types(case: &mut Case<'_>) -> (ElementType, ElementType) {
    use ElementType::{F16, F32, I8, I16, I32, U8};
    let (any, other) = (case.pick(&TYPES), case.pick(&TYPES));
    let narrower = [U8, I8, I16, I32, F16, F32];
    let vector = (case.pick(&narrower), case.pick(&narrower));
    case.pick(&[(any, any), (any, any), (any, other), (any, other), vector, (vector.1, vector.0)])
}

fn draw_columns(case: &mut Case<'_>) -> usize {
    let (few, many) = (case.below(10), case.below(300));
    case.pick(&[few, few, many, 64, 128, 256])
}

/// Checks that `transfer` moves exactly `moves`, which are `(to, from)`, or else refuses.
fn check_moves(
    case: &mut Case<'_>,
    (dst, src): (&Naive, &Naive),
    moves: Option<Vec<(usize, usize)>>,
    transfer: impl Fn(&mut TensorMut<'_>, &Tensor<'_>, &mut [u8]) -> vtcm::Result<()>,
) {
    let (mut expected, source) = (case.noise(dst.span_len), case.noise(src.span_len));
    let found = case.run_with(&expected, &source, |to, from, lent| {
        assert_eq!(transfer(&mut dst.of_mut(to), &src.of(from), lent).is_ok(), moves.is_some());
    });
    for (to, from) in moves.into_iter().flatten() {
        let (bits, result) = (read(&source, src.element, from), read(&found, dst.element, to));
        let bits = number::expected(dst.element, src.element, bits, result);
        write(&mut expected, dst.element, to, bits);
    }
    let wrong = || found.iter().zip(&expected).position(|(found, expected)| found != expected);
    assert!(found == expected, "byte {:?} is wrong from {src:?} to {dst:?}", wrong());
}

pub fn copy(case: &mut Case<'_>) {
    let ((to, from), rows, columns) = (draw_types(case), case.below(6), draw_columns(case));
    let src = Naive::draw_source(case, from, rows, columns);
    let (len, other) = (rows * columns, draw_columns(case).max(columns / 4 + 1));
    let shapes =
        [(rows, columns), (rows + 1, columns), (1, len), (len / other + case.below(2), other)];
    let (rows, columns) = case.pick(&shapes);
    let dst = Naive::draw(case, to, rows, columns);
    let moves = (len <= rows * columns).then(|| dst.all().zip(src.all()).collect());
    check_moves(case, (&dst, &src), moves, |dst, src, lent| dst.copy_from_with(src, lent));
}

pub fn gather_or_scatter(case: &mut Case<'_>) {
    let ((a, b), columns) = (draw_types(case), draw_columns(case));
    let (list_rows, table_rows) = (case.below(8), 1 + case.below(7));
    let gathers = case.below(2) == 0;
    let list = if gathers { Naive::draw } else { Naive::draw_source }(case, a, list_rows, columns);
    let table =
        if gathers { Naive::draw_source } else { Naive::draw }(case, b, table_rows, columns);
    let count = case.pick(&[list_rows, list_rows, list_rows, list_rows / 2, list_rows + 1]);
    let mut indices: Vec<_> = (0..count).map(|_| case.below(table_rows) as u32).collect();
    if let (1, Some(last)) = (case.below(8), indices.last_mut()) {
        *last = case.pick(&[table_rows as u32, u32::MAX]);
    }
    check_indexed(case, (&list, &table), &indices, gathers);
}

fn check_indexed(
    case: &mut Case<'_>,
    (list, table): (&Naive, &Naive),
    indices: &[u32],
    gathers: bool,
) {
    let allowed = indices.len() <= list.shape.rows()
        && indices.iter().all(|&index| index < table.shape.rows() as u32);
    let pairs =
        indices.iter().enumerate().flat_map(|(i, &row)| list.row(i).zip(table.row(row as usize)));
    if gathers {
        let moves = allowed.then(|| pairs.collect());
        check_moves(case, (list, table), moves, |list, table, lent| {
            list.gather_with(table, indices, lent)
        });
    } else {
        let moves = allowed.then(|| pairs.map(|(from, to)| (to, from)).collect());
        check_moves(case, (table, list), moves, |table, list, lent| {
            table.scatter_with(list, indices, lent)
        });
    }
}

pub fn fill(case: &mut Case<'_>) {
    let ((to, from), rows, columns) = (draw_types(case), case.below(6), draw_columns(case));
    let dst = Naive::draw(case, to, rows, columns);
    check_fill(case, &dst, from);
}

fn check_fill(case: &mut Case<'_>, dst: &Naive, from: ElementType) {
    let (to, mut value) = (dst.element, case.noise(8));
    if case.below(4) == 1 {
        value = vec![value[0]; 8];
    }
    let (bits, mut expected) = (read(&value, from, 0), case.noise(dst.span_len));
    let found = case.run(&expected, &[], |span, _| {
        let mut tensor = dst.of_mut(span);
        let filled = match from {
            ElementType::U8 => tensor.fill(bits as u8),
            ElementType::I8 => tensor.fill(bits as i8),
            ElementType::I16 => tensor.fill(bits as i16),
            ElementType::I32 => tensor.fill(bits as i32),
            ElementType::F16 => tensor.fill(f16::from_bits(bits as u16)),
            ElementType::F32 => tensor.fill(f32::from_bits(bits as u32)),
            ElementType::U16 => tensor.fill(bits as u16),
            ElementType::U32 => tensor.fill(bits as u32),
            ElementType::I64 => tensor.fill(bits as i64),
            ElementType::BF16 => tensor.fill(bf16::from_bits(bits as u16)),
            _ => tensor.fill(f64::from_bits(bits)),
        };
        filled.unwrap();
    });
    for at in dst.all() {
        write(&mut expected, to, at, number::expected(to, from, bits, read(&found, to, at)));
    }
    assert!(found == expected, "wrong bytes from {bits:#x} as {from:?} in {dst:?}");
}

/// Storage that gives a few bytes at a time, and at its end may fail.
struct Trickle<'a> {
    bytes: &'a [u8],
    most: usize,
    fails: bool,
}

impl embedded_io::ErrorType for Trickle<'_> {
    type Error = embedded_io::ErrorKind;
}

impl embedded_io::Read for Trickle<'_> {
    fn read(&mut self, into: &mut [u8]) -> Result<usize, Self::Error> {
        if self.bytes.is_empty() && self.fails {
            return Err(embedded_io::ErrorKind::TimedOut);
        }
        let len = into.len().min(self.most);
        Ok(self.bytes.read(&mut into[..len]).unwrap())
    }
}

pub fn weights(case: &mut Case<'_>) {
    let (blob_len, capacity) = (1 + case.below(3000), case.below(3000));
    let (blob, before) = (case.noise(blob_len), case.noise(capacity));
    let (offset, any) = (case.below(blob_len + 1), case.below(1500));
    let rest = &blob[offset..];
    let len = case.pick(&[any, any, rest.len(), rest.len() + 1, capacity, capacity + 1]);
    let with_leading = |len: usize| [&rest[..len], &before[len..]].concat();

    let allowed = len <= rest.len() && len <= capacity;
    let found = case.run(&before, &[], |dst, _| {
        assert_eq!(Weights::new(&blob).unwrap().load(dst, offset, len).is_ok(), allowed);
    });
    assert!(found == with_leading(if allowed { len } else { 0 }));

    let (most, fails) = (case.pick(&[usize::MAX, 7, 512]), case.below(2) == 1);
    let mut storage = Trickle { bytes: rest, most, fails };
    let arrives = if len <= capacity { len.min(rest.len()) } else { 0 };
    let found = case.run(&before, &[], |dst, _| match read_into(dst, &mut storage, len) {
        Ok(()) => assert!(allowed),
        Err(ReadError::Refused(Error::OutOfBounds { .. })) => assert!(len > capacity),
        Err(ReadError::Ended { read, .. }) => assert!(!fails && read == arrives && read < len),
        Err(ReadError::Storage { read, .. }) => assert!(fails && read == arrives && read < len),
        Err(error) => panic!("{error}"),
    });
    assert!(found == with_leading(arrives));
    assert_eq!(storage.bytes.len(), rest.len() - arrives);
}

pub fn batch(case: &mut Case<'_>) {
    let (align, scope) = (1 << case.below(9), case.pick(&[Scope::Vtcm, Scope::Ddr]));
    let layout = Layout::segmented(1 + case.below(3), align * (1 + case.below(3)) * 3).unwrap();
    let layout = layout.align_to(1).unwrap();
    let mut slots = [Slot::EMPTY; 16];
    let Case { draws, areas: [area, _], heap, .. } = case;
    let pool = Pool::new(&mut area[..8 << 10], &mut slots).unwrap().with_ddr(*heap);
    let case = &mut Case { draws, areas: [&mut [], &mut []], is_guarded: false, heap: *heap };
    let mut table = [usize::MAX; 7];
    let mut batch = Batch::new(&pool, scope, layout, align, &mut table).unwrap();
    // The buffer's bytes up to the end of the last sample, and each sample's place in them.
    let (mut stream, mut ranges) = (Vec::new(), Vec::new());

    for _ in 0..6 {
        let (count, most) = (case.below(9), case.pick(&[3, 100, 1500]));
        let sizes: Vec<_> = (0..count).map(|_| case.below(most)).collect();
        let wanted = sizes.iter().scan(0usize, |end, size| {
            let start = end.next_multiple_of(align);
            *end = start + size;
            Some(start..*end)
        });
        let wanted: Vec<_> = wanted.collect();
        let needed = wanted.last().map_or(0, |range| range.end);
        let home =
            |batch: &Batch<'_>| (batch.buffer().segment(0).unwrap().as_ptr(), batch.buffer().len());
        let before = home(&batch);
        match batch.resize(&sizes) {
            Ok(()) => ranges = wanted,
            Err(Error::TableTooSmall { .. }) => assert!(count > 7),
            Err(Error::Exhausted { .. } | Error::Fragmented { .. }) => assert!(needed > before.1),
            Err(error) => panic!("{error}"),
        }
        let used = ranges.last().map_or(0, |range| range.end);
        assert_eq!(home(&batch) == before, used <= before.1, "only growing may move the buffer");
        let bytes = |span: &Span| span.pieces().unwrap().flatten().copied().collect::<Vec<u8>>();
        assert!(bytes(batch.buffer()).starts_with(&stream), "data moved");

        stream = bytes(&batch.buffer().view(..used).unwrap());
        let mut samples: Vec<_> = batch.samples_mut().unwrap().collect();
        assert_eq!(samples.len(), ranges.len());
        for (sample, range) in samples.iter_mut().zip(&ranges) {
            let start = sample.pieces().unwrap().next().map_or(0, |piece| piece.as_ptr().addr());
            assert_eq!((sample.len(), start % align), (range.len(), 0));
            stream[range.clone()].copy_from_slice(&case.noise(range.len()));
            sample.copy_from_slice(&stream[range.clone()]).unwrap();
        }
        drop(samples);
        assert!(bytes(batch.buffer()).starts_with(&stream));
        let expected = || ranges.iter().map(|range| &stream[range.clone()]);
        assert!(batch.samples().unwrap().map(|sample| bytes(&sample)).eq(expected()));
        assert!((0..batch.len()).map(|i| bytes(&batch.sample(i).unwrap())).eq(expected()));
        assert!((0..batch.len()).map(|i| bytes(&batch.sample_mut(i).unwrap())).eq(expected()));
        assert!(batch.sample(ranges.len()).is_err());
    }
}
