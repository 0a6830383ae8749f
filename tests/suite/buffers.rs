//! Buffers and copies, case by case. Most cases are those that TVM's `HexagonBuffer` tests check.

use alloc::{vec, vec::Vec};
use core::{ptr, slice};

use vtcm::{Buffer, Error, Layout, Pool, Scope, Slot, Span, View, ViewMut};

use crate::harness::ddr;

const SCOPES: [Scope; 2] = [Scope::Ddr, Scope::Vtcm];

fn with_pool(scratchpad: &mut [u8], test: impl FnOnce(&Pool)) {
    let mut slots = [Slot::EMPTY; 32];
    let pool = Pool::new(&mut scratchpad[..64 << 10], &mut slots).unwrap().with_ddr(ddr());
    test(&pool);
    assert_eq!(pool.stats().used, 0);
}

/// A buffer of 0xEE bytes, aligned to 8.
fn buffer<'p>(pool: &'p Pool, scope: Scope, (segments, len): (usize, usize)) -> Buffer<'p> {
    let layout = Layout::segmented(segments, len).unwrap().align_to(8).unwrap();
    let mut buffer = pool.alloc_in(scope, layout).unwrap();
    buffer.fill(0xEE).unwrap();
    buffer
}

fn counting(len: usize) -> Vec<u8> {
    (0..len).map(|i| i as u8).collect()
}

fn contents(span: &Span) -> Vec<u8> {
    span.pieces().unwrap().flatten().copied().collect()
}

fn scopes_parse_as_tvm_spells_them(scratchpad: &mut [u8]) {
    let spellings = [
        ("", Scope::Ddr),
        ("global", Scope::Ddr),
        ("global.ddr", Scope::Ddr),
        ("global.vtcm", Scope::Vtcm),
    ];
    let region = scratchpad.as_ptr_range();
    with_pool(scratchpad, |pool| {
        for (text, scope) in spellings {
            for shape in [(1, 8), (2, 4)] {
                let buffer = buffer(pool, text.parse().unwrap(), shape);
                assert_eq!(buffer.scope(), scope);
                let in_region = region.contains(&buffer.segment(0).unwrap().as_ptr());
                assert_eq!(in_region, scope == Scope::Vtcm);
            }
        }
    });
    assert!(matches!("invalid".parse::<Scope>(), Err(Error::UnknownScope { .. })));
}

fn a_payload_may_be_smaller_but_not_larger(scratchpad: &mut [u8]) {
    with_pool(scratchpad, |pool| {
        for (scope, shape) in SCOPES.into_iter().flat_map(|s| [(s, (1, 8)), (s, (2, 4))]) {
            let mut buffer = buffer(pool, scope, shape);
            let refused = buffer.copy_from_slice(&counting(9));
            assert!(matches!(refused, Err(Error::OutOfBounds { len: 9, capacity: 8, .. })));
            buffer.copy_from_slice(&[]).unwrap();
            assert_eq!(contents(&buffer), [0xEE; 8]);
            buffer.copy_from_slice(&counting(6)).unwrap();
            assert_eq!(contents(&buffer), [0, 1, 2, 3, 4, 5, 0xEE, 0xEE]);
            buffer.copy_from_slice(&counting(8)).unwrap();

            let mut out = [0xAA; 9];
            assert!(buffer.copy_to_slice(&mut out).is_err());
            assert_eq!(out, [0xAA; 9]);
            buffer.copy_to_slice(&mut out[..8]).unwrap();
            assert_eq!(out, [0, 1, 2, 3, 4, 5, 6, 7, 0xAA]);
        }
    });
}

fn padding_is_not_capacity(scratchpad: &mut [u8]) {
    with_pool(scratchpad, |pool| {
        for scope in SCOPES {
            assert!(buffer(pool, scope, (1, 4)).copy_from_slice(&counting(8)).is_err());
            let roomy = Layout::flat(16).unwrap().align_to(16).unwrap();
            pool.alloc_in(scope, roomy).unwrap().copy_from_slice(&counting(8)).unwrap();
        }
    });
}

fn any_layout_copies_to_any_layout(scratchpad: &mut [u8]) {
    let shapes = [(1, 4), (2, 2), (1, 8), (2, 4), (2, 8), (3, 4), (4, 3), (1, 16), (2, 16)];
    let sides = || SCOPES.into_iter().flat_map(|scope| shapes.map(|shape| (scope, shape)));
    with_pool(scratchpad, |pool| {
        for (from, to) in sides().flat_map(|from| sides().map(move |to| (from, to))) {
            let mut src = buffer(pool, from.0, from.1);
            src.copy_from_slice(&counting(from.1.0 * from.1.1)).unwrap();
            for len in [0, 4, 8, 12, 16, 32] {
                let mut dst = buffer(pool, to.0, to.1);
                let mut expected = vec![0xEE; dst.capacity()];
                let fits = len <= src.capacity().min(dst.capacity());
                assert_eq!(dst.copy_from(&src, len).is_ok(), fits);
                if fits {
                    expected[..len].copy_from_slice(&counting(len));
                }
                assert_eq!(contents(&dst), expected);
            }
        }
    });
}

fn offsets_are_checked_and_never_wrap(scratchpad: &mut [u8]) {
    with_pool(scratchpad, |pool| {
        for shape in [(1, 12), (3, 4)] {
            let mut buffer = buffer(pool, Scope::Vtcm, shape);
            buffer.write_at(12, &[]).unwrap();
            buffer.read_at(12, &mut []).unwrap();
            for (offset, len) in [(13, 0), (12, 1), (10, 3), (usize::MAX, 2), (usize::MAX - 1, 0)] {
                assert!(buffer.write_at(offset, &[1; 3][..len]).is_err());
                assert!(buffer.read_at(offset, &mut [1; 3][..len]).is_err());
                assert!(buffer.view(offset..offset.saturating_add(len)).is_err());
            }
            assert!(buffer.view(..=usize::MAX).is_err() && buffer.view(13..).is_err());
            assert!(buffer.split_at_mut(13).is_err() && buffer.segment(usize::MAX).is_err());
            assert!(buffer.segment(shape.0).is_err());
            assert_eq!(contents(&buffer), [0xEE; 12]);
            buffer.write_at(3, &[1, 2, 3]).unwrap();
            assert_eq!(contents(&buffer.view(2..=6).unwrap()), [0xEE, 1, 2, 3, 0xEE]);
        }
    });
}

fn the_pointer_table_reaches_each_segment(scratchpad: &mut [u8]) {
    with_pool(scratchpad, |pool| {
        for scope in SCOPES {
            let mut buffer = buffer(pool, scope, (2, 4));
            buffer.copy_from_slice(&counting(8)).unwrap();
            let mut table = [ptr::null_mut::<u8>(); 3];
            let refused = buffer.pointer_table(&mut table[..1]);
            assert!(matches!(refused, Err(Error::TableTooSmall { needed: 2, entries: 1, .. })));
            let table = buffer.pointer_table(&mut table).unwrap();
            // SAFETY: each entry points at four bytes of the buffer, which nothing else borrows.
            let found = table.iter().map(|&segment| unsafe { slice::from_raw_parts(segment, 4) });
            assert!(found.eq([[0, 1, 2, 3], [4, 5, 6, 7]]));
        }
    });
}

fn segments_and_views_lend_disjoint_bytes(scratchpad: &mut [u8]) {
    with_pool(scratchpad, |pool| {
        let mut buffer = buffer(pool, Scope::Vtcm, (3, 4));
        assert!(matches!(buffer.as_slice(), Err(Error::NotContiguous { contiguous: 4, .. })));
        let segments: Vec<_> = buffer.segments_mut().unwrap().collect();
        segments.into_iter().zip(1..).for_each(|(segment, byte)| segment.fill(byte));
        let (mut head, tail) = buffer.split_at_mut(5).unwrap();
        let (mut middle, tail) = tail.split_at(3).unwrap();
        assert_eq!(tail.as_slice().unwrap(), [3; 4]);
        middle.fill(9).unwrap();
        head.view_mut(2..).unwrap().copy_from(&tail, 3).unwrap();
        buffer.segment_mut(2).unwrap()[3] = 7;
        assert_eq!(contents(&buffer), [1, 1, 3, 3, 3, 9, 9, 9, 3, 3, 3, 7]);
    });
}

fn slices_are_views_too(_: &mut [u8]) {
    let mut bytes = [0; 4];
    ViewMut::from(&mut bytes[1..]).copy_from(&View::from(&[5, 6, 7][..]), 2).unwrap();
    assert_eq!(bytes, [0, 5, 6, 0]);
    assert!(View::from(&[][..]).is_empty());
}

fn a_shrunk_buffer_keeps_its_leading_segments(scratchpad: &mut [u8]) {
    with_pool(scratchpad, |pool| {
        for scope in SCOPES {
            let mut buffer = buffer(pool, scope, (8, 256));
            buffer.copy_from_slice(&counting(2048)).unwrap();
            assert!(buffer.shrink_to(2049).is_err());
            for (len, segments) in [(2048, 8), (1025, 5), (1024, 4), (0, 1)] {
                buffer.shrink_to(len).unwrap();
                assert_eq!(buffer.segment_count(), segments);
                assert_eq!(contents(&buffer), counting(segments * 256));
                assert_eq!(
                    pool.stats().used,
                    if scope == Scope::Vtcm { segments * 256 } else { 0 }
                );
            }
        }
    });
}

fn zeroed_and_ddr_buffers_start_at_zero(scratchpad: &mut [u8]) {
    with_pool(scratchpad, |pool| {
        let layout = Layout::segmented(3, 100).unwrap();
        for (scope, layout) in [(Scope::Vtcm, layout.zeroed()), (Scope::Ddr, layout)] {
            pool.alloc_in(scope, layout).unwrap().fill(0xCC).unwrap();
            assert_eq!(contents(&pool.alloc_in(scope, layout).unwrap()), [0; 300]);
        }
    });
}

fn a_sub_pool_stays_inside_its_buffer(scratchpad: &mut [u8]) {
    with_pool(scratchpad, |pool| {
        let mut share = pool.alloc(Layout::flat(1024).unwrap()).unwrap();
        let mut slots = [Slot::EMPTY; 4];
        let own = share.sub_pool(&mut slots).unwrap();
        assert!(own.alloc(Layout::flat(1025).unwrap()).is_err());
        own.alloc(Layout::flat(1024).unwrap()).unwrap().fill(3).unwrap();
        assert_eq!(buffer(&own, Scope::Ddr, (1, 8)).scope(), Scope::Ddr);
        assert_eq!(contents(&share), [3; 1024]);
    });
}

fn one_byte_past_a_scattered_block_comes_from_the_next(scratchpad: &mut [u8]) {
    let mut slots = [Slot::EMPTY; 8];
    let pool = Pool::new(&mut scratchpad[..384], &mut slots).unwrap().with_ddr(ddr());
    let [first, _between, last] = [(); 3].map(|()| buffer(&pool, Scope::Vtcm, (1, 128)));
    drop((first, last));
    let (mut scattered, mut out) = (buffer(&pool, Scope::Vtcm, (2, 128)), [0; 129]);
    scattered.copy_from_slice(&counting(256)).unwrap();
    scattered.copy_to_slice(&mut out).unwrap();
    assert_eq!(out[..], counting(129));
    assert!(scattered.view(..128).unwrap().as_slice().is_ok());
    assert!(scattered.view(..129).unwrap().as_slice().is_err());
}

fn lost_bytes_stay_lost_until_rewritten_in_order(scratchpad: &mut [u8]) {
    with_pool(scratchpad, |pool| {
        let mut buffer = buffer(pool, Scope::Vtcm, (4, 8));
        buffer.discard();
        buffer.write_at(0, &[1; 3]).unwrap();
        assert!(matches!(buffer.write_at(4, &[1]), Err(Error::Lost { valid: 3, .. })));
        buffer.shrink_to(16).unwrap();
        assert!(matches!(buffer.view(..4), Err(Error::Lost { valid: 3, .. })));
    });
}

fn a_layout_ends_at_half_the_address_space(_: &mut [u8]) {
    let half = isize::MAX as usize / 2 + 1;
    assert!(Layout::segmented(2, half - 1).is_ok());
    assert!(matches!(Layout::segmented(2, half), Err(Error::LayoutOverflow { .. })));
}

tests!(
    one_byte_past_a_scattered_block_comes_from_the_next,
    lost_bytes_stay_lost_until_rewritten_in_order,
    a_layout_ends_at_half_the_address_space,
    scopes_parse_as_tvm_spells_them,
    a_payload_may_be_smaller_but_not_larger,
    padding_is_not_capacity,
    any_layout_copies_to_any_layout,
    offsets_are_checked_and_never_wrap,
    the_pointer_table_reaches_each_segment,
    segments_and_views_lend_disjoint_bytes,
    slices_are_views_too,
    a_shrunk_buffer_keeps_its_leading_segments,
    zeroed_and_ddr_buffers_start_at_zero,
    a_sub_pool_stays_inside_its_buffer,
);
