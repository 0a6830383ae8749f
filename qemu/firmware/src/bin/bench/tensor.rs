//! Tensor transfers, beside the loops that a runtime would write for them.

use alloc::{format, vec, vec::Vec};
use core::hint::black_box;

use vtcm::tensor::{Batch, Croutons, Element, ElementType, Shape, Tensor, TensorMut, f16};
use vtcm::{Buffer, Layout, Pool, Result, Scope, Slot, View, ViewMut};

use crate::harness::{Case, DdrBytes, Rng};
use crate::peers;

fn with_buffer(vtcm: &mut [u8], layout: Result<Layout>, work: impl FnOnce(&mut Buffer)) {
    let mut slots = [Slot::EMPTY; 8];
    let pool = Pool::new(vtcm, &mut slots).unwrap();
    work(&mut pool.alloc(layout.unwrap()).unwrap());
}

fn gather(case: Case, vtcm: &mut [u8], misalignment: usize) {
    let (rows, row_len) = black_box((1024, 512));
    let table = &*DdrBytes::new(rows * row_len, misalignment);
    let (mut indices, mut rng) = (Vec::from_iter(0..rows as u32), Rng::new(1));
    (1..rows).for_each(|i| indices.swap(i, rng.below(i + 1)));
    let row = |&index: &u32| &table[index as usize * row_len..][..row_len];
    let expected: Vec<u8> = indices.iter().flat_map(row).copied().collect();

    with_buffer(vtcm, Layout::flat(table.len()), |buffer| {
        let gathered = case.measure("vtcm", || {
            let shape = Shape::matrix(rows, row_len);
            let table = Tensor::from_slice(table, shape)?;
            TensorMut::new(buffer, ElementType::U8, shape)?.gather(&table, &indices)
        });
        let bytes = buffer.as_mut_slice().unwrap();
        assert!(gathered.is_ok() && *bytes == expected);
        for (peer, copy) in peers::COPIES {
            bytes.fill(0);
            let pairs = bytes.chunks_mut(row_len).zip(&indices);
            case.measure(peer, || pairs.for_each(|(to, index)| copy(to, row(index))));
            assert!(*bytes == expected);
        }
    });
}

/// Copies each pixel's 32 channels, or each 16-bit element, to its place in zeroed croutons.
#[inline(never)]
fn pack_by_loops(packed: &mut [u8], nhwc: &[u8], size: usize, [_, _, w, c]: [usize; 4]) {
    let (columns, deep) = (8 / size, c.div_ceil(32));
    let mut pixels = nhwc.chunks(c * size);
    for y in 0.. {
        for x in 0..w {
            let Some(pixel) = pixels.next() else { return };
            let first = (y / 8 * w.div_ceil(columns) + (x >> columns.ilog2())) * deep;
            for (block, channels) in (first..).zip(pixel.chunks(32 * size)) {
                let row = &mut packed[block * 2048 + y % 8 * 256..];
                if size == 1 {
                    row[x % 8 * 32..][..channels.len()].copy_from_slice(channels);
                } else {
                    let places = row[x % 4 / 2 * 128 + x % 2 * 2..].as_chunks_mut::<2>().0;
                    let pairs = places.iter_mut().step_by(2).zip(channels.as_chunks().0);
                    pairs.for_each(|(to, from)| *to = *from);
                }
            }
        }
    }
}

fn crouton(case: Case, vtcm: &mut [u8], element: ElementType, nhwc: [usize; 4]) {
    let (element, nhwc) = black_box((element, nhwc));
    let source = &*DdrBytes::new(nhwc.iter().product::<usize>() * element.size(), 0);
    let form = Croutons::new(element, nhwc).unwrap();
    with_buffer(vtcm, form.layout(), |buffer| {
        let packed = case
            .measure("vtcm", || Croutons::new(element, nhwc)?.pack(buffer, &View::from(source)));
        let expected = &mut *DdrBytes::new(buffer.len(), 0);
        expected.fill(0);
        case.measure("scalar", || pack_by_loops(expected, source, element.size(), nhwc));
        assert!(packed.is_ok() && buffer.as_slice().unwrap() == expected);

        let back = &mut *DdrBytes::new(source.len(), 128);
        let unpacked = Case(&format!("{}/unpack", case.0))
            .measure("vtcm", || form.unpack(&mut ViewMut::from(&mut *back), buffer));
        assert!(unpacked.is_ok() && back == source);
    });
}

fn batch_resize(case: Case, vtcm: &mut [u8]) {
    let (mut slots, mut table, mut rng) = ([Slot::EMPTY; 8], [0; 256], Rng::new(2));
    let pool = Pool::new(vtcm, &mut slots).unwrap();
    let layout = Layout::flat(1 << 20).unwrap();
    let mut batch = Batch::new(&pool, Scope::Vtcm, layout, black_box(128), &mut table).unwrap();
    let sizes: Vec<_> = (0..black_box(256)).map(|_| 1 + rng.below(4000)).collect();
    assert!(case.measure("vtcm", || batch.resize(&sizes).is_ok()));

    let mut next = batch.buffer().as_slice().unwrap().as_ptr().addr();
    assert_eq!((batch.len(), batch.buffer().capacity()), (sizes.len(), layout.capacity()));
    for (sample, &size) in batch.samples().unwrap().zip(&sizes) {
        assert_eq!((sample.as_slice().unwrap().as_ptr().addr(), sample.len()), (next, size));
        next += size.next_multiple_of(128);
    }
}

fn convert<S: Element, D: Element>(
    case: Case,
    vtcm: &mut [u8],
    value: impl Fn(u64) -> S,
    scalar: impl Fn(S) -> D,
) {
    let (len, mut rng) = (black_box(32_768), Rng::new(3));
    let mut storage = DdrBytes::new(len * size_of::<S>(), 0);
    let source: &mut [S] = bytemuck::cast_slice_mut(&mut storage);
    source.fill_with(|| value(rng.next_u64()));
    let source = &*source;

    with_buffer(vtcm, Layout::flat(len * size_of::<D>()), |buffer| {
        let converted = case.measure("vtcm", || {
            TensorMut::new(buffer, D::TYPE, Shape::vector(len))?.copy_from(&source.into())
        });
        let mut expected = vec![D::zeroed(); len];
        case.measure("scalar", || {
            expected.iter_mut().zip(source).for_each(|(to, &from)| *to = scalar(from));
        });
        let expected: &[u8] = bytemuck::cast_slice(&expected);
        assert!(converted.is_ok() && buffer.as_slice().unwrap() == expected);
    });
}

/// Evenly spread over -8 to 8, as activations are: nearly all are normal as `f16`.
fn activation(bits: u64) -> f32 {
    bits as i32 as f32 / (1 << 28) as f32
}

fn fill_elements(case: Case, vtcm: &mut [u8]) {
    let (len, value) = black_box((16_384, 1.5f32));
    with_buffer(vtcm, Layout::flat(4 * len), |buffer| {
        let filled = case.measure("vtcm", || {
            TensorMut::new(buffer, ElementType::F32, Shape::vector(len))?.fill(value)
        });
        let elements: &mut [f32] = bytemuck::cast_slice_mut(buffer.as_mut_slice().unwrap());
        assert!(filled.is_ok() && elements.iter().all(|&found| found == value));
        case.measure("scalar", || elements.fill(-value));
        assert!(elements.iter().all(|&found| found == -value));
    });
}

cases! {
    "gather-rows" => |case, vtcm| gather(case, vtcm, 0),
    "gather-rows-misaligned" => |case, vtcm| gather(case, vtcm, 4),
    "crouton-pack" => |case, vtcm| crouton(case, vtcm, ElementType::U8, [1, 56, 56, 256]),
    "crouton-pack-f16" => |case, vtcm| crouton(case, vtcm, ElementType::F16, [1, 56, 56, 128]),
    "crouton-pack-ragged" => |case, vtcm| crouton(case, vtcm, ElementType::U8, [1, 55, 55, 96]),
    "batch-resize" => batch_resize,
    "convert-f32-f16" => |case, vtcm| convert(case, vtcm, activation, f16::from_f32),
    "convert-f16-f32" => |case, vtcm| {
        convert(case, vtcm, |bits| f16::from_f32(activation(bits)), f16::to_f32);
    },
    "convert-u8-i16" => |case, vtcm| convert(case, vtcm, |bits| bits as u8, i16::from),
    "convert-i16-u8" => |case, vtcm| {
        convert(case, vtcm, |bits| bits as i16 >> 6, |value| value.clamp(0, 255) as u8);
    },
    "fill-f32" => fill_elements,
}
