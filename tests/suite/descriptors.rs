//! The descriptors that requests become, and the limits of their fields.

use alloc::{vec, vec::Vec};

use vtcm::dma::{Cache, Descriptor, Dma, Format};
use vtcm::tensor::{Shape, Tensor};
use vtcm::{Layout, Pool, Slot};

use crate::dma::noise;
use crate::harness::{SEEDS, each_engine_under};

const ORDERED: u32 = 1 << 30;
const DONE: u32 = 1 << 31;

/// Copies `shape` of some noise to VTCM, checks the bytes, and gives the descriptors' words.
fn gather(scratchpad: &mut [u8], format: Format, cache: Cache, shape: [usize; 3]) -> Vec<[u32; 8]> {
    let [rows, columns, pitch] = shape;
    let mut src = vec![0; (rows - 1) * pitch + columns];
    let expected = noise(rows * columns);
    for (row, bytes) in src.chunks_mut(pitch).zip(expected.chunks(columns)) {
        row[..columns].copy_from_slice(bytes);
    }
    let tensor = Tensor::from_slice(&src, Shape::matrix(rows, columns).with_pitch(pitch)).unwrap();
    let mut submitted: Vec<[u32; 8]> = Vec::new();
    each_engine_under(SEEDS, &[format], |engine| {
        let (mut slots, mut ring) = ([Slot::EMPTY; 2], [Descriptor::EMPTY; 8]);
        // SAFETY: any bits are a valid descriptor.
        unsafe { ring.as_mut_ptr().write_bytes(0xFF, ring.len()) };
        let pool = Pool::new(scratchpad, &mut slots).unwrap();
        let mut dst = pool.alloc(Layout::flat(expected.len()).unwrap()).unwrap();
        dst.fill(0).unwrap();

        let is_hardware = engine.is_hardware();
        let mut dma = Dma::new(engine.with_format(format), &mut ring).unwrap();
        dma.scope(|queue| {
            queue.with_cache(cache).copy(&mut dst, tensor, expected.len())?;
            // A done bit left over from the slot's last use would end the request at once.
            assert!(is_hardware || queue.in_flight() == 1);
            Ok(())
        })
        .unwrap();
        let count = dma.descriptor_count() as usize;
        drop(dma);

        let found = dst.as_slice().unwrap();
        assert!(found == expected);
        let words: Vec<_> = ring[..count].iter().map(Descriptor::words).collect();
        assert!(words.iter().all(|words| words[0] & 0xF == 0 && words[1] & DONE != 0));
        assert_eq!(words[count - 1][0], 0);
        if cfg!(target_pointer_width = "32") && count > 1 {
            assert_eq!(words[0][0] as usize, (&raw const ring[1]).addr());
        }
        // The hardware rewrites the other words.
        if is_hardware {
            assert_eq!(count, submitted.len());
        } else {
            assert_eq!(words[0][2..4], [src.as_ptr(), found.as_ptr()].map(|at| at.addr() as u32));
            submitted = words;
        }
    });
    submitted
}

/// Words 1, 4, 5, 6 and 7 as they were submitted.
fn fields(descriptors: Vec<[u32; 8]>) -> Vec<[u32; 5]> {
    descriptors.into_iter().map(|w| [w[1] & !DONE, w[4], w[5], w[6], w[7]]).collect()
}

/// The first vector has the order bit, which a copy with nothing before it leaves clear.
fn requests_become_the_test_vectors(scratchpad: &mut [u8]) {
    let flat = gather(scratchpad, Format::Narrow, Cache::Bypass, [1, 16_384, 16_384]);
    assert_eq!(fields(flat), [[0x6000_4000 & !ORDERED, 0, 0, 0, 0]]);
    let narrow = gather(scratchpad, Format::Narrow, Cache::Coherent, [4, 128, 512]);
    assert_eq!(fields(narrow), [[0x0100_0000, 0, 0x0004_0080, 0x0080_0200, 0]]);
    let wide = gather(scratchpad, Format::Wide, Cache::Coherent, [300, 128, 69_632]);
    assert_eq!(fields(wide), [[0x0100_0080, 9, 0x2C00_0080, 0x0110_0001, 0]]);
}

fn a_stride_of_64_kib_needs_the_wide_form(scratchpad: &mut [u8]) {
    for (format, pitch, count) in
        [(Format::Narrow, 65_535, 1), (Format::Narrow, 65_536, 4), (Format::Wide, 65_536, 1)]
    {
        assert_eq!(gather(scratchpad, format, Cache::Coherent, [4, 128, pitch]).len(), count);
    }
    assert_eq!(gather(scratchpad, Format::Wide, Cache::Coherent, [2, 128, 1 << 24]).len(), 2);
}

fn rows_are_split_at_16_bits(scratchpad: &mut [u8]) {
    for format in [Format::Narrow, Format::Wide] {
        assert_eq!(gather(scratchpad, format, Cache::Coherent, [65_535, 2, 3]).len(), 1);
        assert_eq!(gather(scratchpad, format, Cache::Coherent, [65_538, 2, 3]).len(), 2);
    }
}

fn lengths_are_split_at_24_bits(_: &mut [u8]) {
    let (src, mut dst) = (noise(1 << 24), vec![0; 1 << 24]);
    for (len, count) in [((1 << 24) - 1, 1), (1 << 24, 2)] {
        // Each run moves and checks 16 MiB, so there are few.
        each_engine_under(2, &[Format::Narrow], |engine| {
            dst.fill(0);
            let mut ring = [Descriptor::EMPTY; 2];
            let mut dma = Dma::new(engine, &mut ring).unwrap();
            dma.scope(|queue| queue.copy(&mut dst[..], &src[..], len)).unwrap();
            assert_eq!(dma.descriptor_count(), count);
            assert!(dst[..len] == src[..len] && dst[len..].iter().all(|&byte| byte == 0));
        });
    }
}

tests!(
    requests_become_the_test_vectors,
    a_stride_of_64_kib_needs_the_wide_form,
    rows_are_split_at_16_bits,
    lengths_are_split_at_24_bits,
);
