//! Placement faults that other runtimes have had, and the pool's limits.

use alloc::{vec, vec::Vec};

use vtcm::{Buffer, Error, Layout, Pool, Slot};

use crate::harness::{MIN_SCRATCHPAD, Rng};

fn with_pool(region: &mut [u8], work: impl FnOnce(&Pool)) {
    let mut slots = vec![Slot::EMPTY; 300];
    let pool = Pool::new(region, &mut slots).unwrap();
    work(&pool);
    pool.check().unwrap();
    assert_eq!(pool.stats().largest_hole, pool.stats().capacity);
}

fn flat(len: usize) -> Layout {
    Layout::flat(len).unwrap()
}

fn aligned(len: usize, align: usize) -> Layout {
    flat(len).align_to(align).unwrap()
}

fn address(buffer: &Buffer) -> usize {
    buffer.segment(0).unwrap().as_ptr().addr()
}

/// Fills the pool with blocks of `len`, and returns them in address order.
fn fill<'pool>(pool: &'pool Pool, len: usize) -> Vec<Option<Buffer<'pool>>> {
    let mut blocks: Vec<_> = core::iter::from_fn(|| pool.alloc(flat(len)).ok()).collect();
    blocks.sort_by_key(address);
    blocks.into_iter().map(Some).collect()
}

fn a_hole_that_is_too_small_does_not_end_the_search(scratchpad: &mut [u8]) {
    with_pool(&mut scratchpad[..512], |pool| {
        let [first, _second] = [128, 128].map(|len| pool.alloc(flat(len)).unwrap());
        drop(first);
        pool.alloc(flat(256)).unwrap();
    });
}

fn the_address_is_aligned_not_just_the_size(scratchpad: &mut [u8]) {
    for skipped in (0..2048).step_by(128) {
        with_pool(&mut scratchpad[skipped..][..8192], |pool| {
            let [a, b, _c] = [1920, 1920, 128].map(|len| pool.alloc(flat(len)).unwrap());
            drop((a, b));
            assert_eq!(address(&pool.alloc(aligned(2048, 2048)).unwrap()) % 2048, 0);
        });
    }
}

fn padded_segments_are_each_aligned(scratchpad: &mut [u8]) {
    with_pool(&mut scratchpad[..8192], |pool| {
        let rows = pool.alloc(Layout::segmented(64, 100).unwrap()).unwrap();
        assert_eq!((rows.capacity(), pool.stats().used), (6400, 8192));
        assert!(rows.segments().unwrap().all(|row| row.as_ptr().addr() % 128 == 0));
    });
}

fn huge_requests_are_refused_and_change_nothing(scratchpad: &mut [u8]) {
    let half = 1 << (usize::BITS / 2);
    for (segments, len) in [(1, usize::MAX), (1, usize::MAX - 126), (half, half), (usize::MAX, 1)] {
        assert!(matches!(Layout::segmented(segments, len), Err(Error::LayoutOverflow { .. })));
    }
    let base = scratchpad.as_ptr().addr();
    with_pool(&mut scratchpad[128..MIN_SCRATCHPAD], |pool| {
        let _live = pool.alloc(flat(128)).unwrap();
        let before: Vec<_> = pool.blocks().collect();
        let powers = (0..usize::BITS).map(|power| 1usize << power);
        for len in powers.clone().flat_map(|len| [len - 1, len, len + 128]) {
            for align in powers.clone() {
                let Ok(layout) = Layout::flat(len).and_then(|flat| flat.align_to(align)) else {
                    continue;
                };
                let fits = (base + 128).next_multiple_of(align) - base + len < MIN_SCRATCHPAD - 256;
                let top_page = layout.within(1 << (usize::BITS - 1)).unwrap();
                for layout in [layout, top_page] {
                    match pool.alloc(layout) {
                        Ok(buffer) => {
                            assert!(len < MIN_SCRATCHPAD && address(&buffer).is_multiple_of(align))
                        }
                        Err(Error::Exhausted { .. } | Error::Fragmented { .. }) => assert!(!fits),
                        Err(error) => panic!("{error}"),
                    }
                }
            }
        }
        assert!(pool.blocks().eq(before));
    });
}

fn tiny_and_misaligned_regions_are_refused_untouched(scratchpad: &mut [u8]) {
    scratchpad[..512].fill(0xA5);
    let slots = &mut [Slot::EMPTY; 4];
    for region in [0..0, 0..1, 0..127, 1..201] {
        assert!(matches!(Pool::new(&mut scratchpad[region], slots), Err(Error::BadRegion { .. })));
    }
    for granule in [0, 3, usize::MAX] {
        let refused = Pool::with_granule(scratchpad, slots, granule);
        assert!(matches!(refused, Err(Error::NotPowerOfTwo { .. })));
    }
    let refused = Pool::with_granule(scratchpad, slots, 1 << (usize::BITS - 1));
    assert!(matches!(refused, Err(Error::BadRegion { .. })));
    assert!(matches!(Pool::new(scratchpad, &mut []), Err(Error::OutOfSlots { slots: 0, .. })));
    assert_eq!(Pool::new(&mut scratchpad[1..511], slots).unwrap().stats().capacity, 256);
    assert!(scratchpad[..512].iter().all(|&byte| byte == 0xA5));
}

fn statistics_add_up_when_empty_part_full_and_full(scratchpad: &mut [u8]) {
    with_pool(&mut scratchpad[..4096], |pool| {
        let figures = || {
            let stats = pool.stats();
            assert_eq!((stats.capacity, stats.used + stats.free), (4096, 4096));
            [stats.used, stats.peak, stats.largest_hole, stats.buffers, stats.failures]
        };
        assert_eq!(figures(), [0, 0, 4096, 0, 0]);
        let part = pool.alloc(flat(1000)).unwrap();
        assert_eq!(figures(), [1024, 1024, 3072, 1, 0]);
        let rest = pool.alloc(flat(3072)).unwrap();
        assert!(matches!(
            pool.alloc(flat(1)),
            Err(Error::Exhausted { requested: 128, free: 0, .. })
        ));
        assert_eq!(figures(), [4096, 4096, 0, 2, 1]);
        drop((part, rest));
        assert_eq!(figures(), [0, 4096, 4096, 0, 1]);
    });
}

/// With 8 MiB, the pages are 4 MiB and the table 1 MiB.
fn a_gather_table_stays_in_one_page(scratchpad: &mut [u8]) {
    let page = scratchpad.len() / 2;
    with_pool(scratchpad, |pool| {
        let _used = pool.alloc(aligned(page / 8 * 7, 2 * page)).unwrap();
        let layout = aligned(page / 4, 2048).within(page).unwrap();
        let tables = [(); 4].map(|()| pool.alloc(layout).unwrap());
        assert!(tables.iter().all(|table| address(table) % page + page / 4 <= page));
        assert!(pool.alloc(layout).is_err());
    });
}

fn the_whole_region_is_usable_and_never_written(scratchpad: &mut [u8]) {
    let region = &mut scratchpad[..256 << 10];
    region.fill(0xCC);
    with_pool(region, |pool| {
        drop(pool.alloc(flat(256 << 10)).unwrap());
        let tiles = core::iter::from_fn(|| pool.alloc(aligned(2048, 2048)).ok());
        assert_eq!(tiles.collect::<Vec<_>>().len(), 128);
    });
    assert!(region.iter().all(|&byte| byte == 0xCC));
}

fn scattered_memory_is_zeroed_on_request(scratchpad: &mut [u8]) {
    scratchpad[..4096].fill(0xCC);
    with_pool(&mut scratchpad[..4096], |pool| {
        let mut blocks = fill(pool, 256);
        blocks.iter_mut().step_by(2).for_each(|block| *block = None);
        let refused = pool.alloc(flat(384));
        assert!(matches!(refused, Err(Error::Fragmented { free: 2048, largest_hole: 256, .. })));
        let zeroed = pool.alloc(Layout::segmented(16, 128).unwrap().zeroed()).unwrap();
        assert!(zeroed.segments().unwrap().flatten().all(|&byte| byte == 0));
        let mut neighbours = blocks.iter().flatten().flat_map(|block| block.segment(0).unwrap());
        assert!(neighbours.all(|&byte| byte == 0xCC));
    });
}

fn each_block_takes_a_slot_and_giving_back_takes_none(scratchpad: &mut [u8]) {
    let mut slots = [Slot::EMPTY; 3];
    let pool = Pool::new(scratchpad, &mut slots).unwrap();
    let [mut a, _b] = [(); 2].map(|()| pool.alloc(Layout::segmented(4, 128).unwrap()).unwrap());
    assert!(matches!(pool.alloc(flat(1)), Err(Error::OutOfSlots { slots: 3, .. })));
    a.shrink_to(129).unwrap();
    assert_eq!(pool.stats().used, 6 * 128);
    drop(a);
    pool.alloc(flat(1)).unwrap();
    pool.check().unwrap();
}

fn only_the_last_look_finds_the_one_aligned_hole_among_many(scratchpad: &mut [u8]) {
    with_pool(&mut scratchpad[..8192], |pool| {
        let mut blocks = fill(pool, 256);
        blocks.iter_mut().step_by(2).for_each(|block| *block = None);
        pool.set_last_look(false);
        assert!(matches!(pool.alloc(aligned(256, 8192)), Err(Error::Fragmented { .. })));
        pool.set_last_look(true);
        assert_eq!(address(&pool.alloc(aligned(256, 8192)).unwrap()) % 8192, 0);
    });
}

/// Where `layout` goes, with the last look off, when only these `(start, len)` granules are free.
fn chosen_granule(scratchpad: &mut [u8], holes: &[(usize, usize)], layout: Layout) -> usize {
    let (base, mut chosen) = (scratchpad.as_ptr().addr(), 0);
    with_pool(&mut scratchpad[..256 * 128], |pool| {
        let mut blocks = fill(pool, 128);
        holes.iter().for_each(|&(start, len)| blocks[start..][..len].fill_with(|| None));
        pool.set_last_look(false);
        chosen = (address(&pool.alloc(layout).unwrap()) - base) / 128;
    });
    chosen
}

fn the_bounded_search_takes_a_tight_hole(scratchpad: &mut [u8]) {
    assert_eq!(chosen_granule(scratchpad, &[(16, 20), (100, 21)], flat(20 * 128)), 16);
    // The two smallest holes have too little room after their aligned addresses.
    let holes = [(1, 16), (33, 17), (64, 18), (128, 100)];
    assert_eq!(chosen_granule(scratchpad, &holes, aligned(2048, 2048)), 64);
}

fn unaligned_blocks_keep_off_aligned_addresses(scratchpad: &mut [u8]) {
    // The larger hole ends just before an aligned address, and the smaller holds one.
    assert_eq!(chosen_granule(scratchpad, &[(10, 6), (31, 3)], flat(256)), 10);
    assert_eq!(chosen_granule(scratchpad, &[(14, 20)], flat(256)), 14);
    assert_eq!(chosen_granule(scratchpad, &[(14, 20)], flat(384)), 31);
}

fn a_walk_goes_on_while_the_pool_changes(scratchpad: &mut [u8]) {
    with_pool(&mut scratchpad[..1024], |pool| {
        let mut blocks = fill(pool, 256);
        let mut walk = pool.blocks().map(|block| (block.offset, block.len, block.used));
        assert_eq!(walk.nth(1), Some((256, 256, true)));
        blocks[1..3].fill_with(|| None);
        assert!(walk.eq([(512, 256, false), (768, 256, true)]));
    });
}

/// The host's model tests go deeper. This one shows that each target's code agrees with itself.
fn churn_never_hands_out_a_byte_twice(scratchpad: &mut [u8]) {
    with_pool(&mut scratchpad[..128 << 10], |pool| {
        let (mut rng, mut live) = (Rng::new(9), Vec::<(Buffer, u8)>::new());
        for step in 0..3000 {
            let layout = Layout::segmented(1 << rng.below(4), 1 + rng.below(3000)).unwrap();
            let layout = layout.align_to(1 << rng.below(12)).unwrap();
            let layout = if step % 4 == 0 { layout.within(4096).unwrap() } else { layout };
            if let Ok(mut buffer) = pool.alloc(layout) {
                let mut starts = buffer.segments().unwrap().map(|segment| segment.as_ptr().addr());
                assert!(starts.all(|start| start % layout.align() == 0));
                drop(starts);
                buffer.fill(step as u8).unwrap();
                live.push((buffer, step as u8));
            } else {
                let (buffer, mark) = live.swap_remove(rng.below(live.len()));
                assert!(buffer.segments().unwrap().flatten().all(|&byte| byte == mark));
            }
            pool.check().unwrap();
        }
    });
}

tests!(
    a_hole_that_is_too_small_does_not_end_the_search,
    the_address_is_aligned_not_just_the_size,
    padded_segments_are_each_aligned,
    huge_requests_are_refused_and_change_nothing,
    tiny_and_misaligned_regions_are_refused_untouched,
    statistics_add_up_when_empty_part_full_and_full,
    a_gather_table_stays_in_one_page,
    the_whole_region_is_usable_and_never_written,
    scattered_memory_is_zeroed_on_request,
    each_block_takes_a_slot_and_giving_back_takes_none,
    only_the_last_look_finds_the_one_aligned_hole_among_many,
    the_bounded_search_takes_a_tight_hole,
    unaligned_blocks_keep_off_aligned_addresses,
    a_walk_goes_on_while_the_pool_changes,
    churn_never_hands_out_a_byte_twice,
);
