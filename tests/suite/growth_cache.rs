//! The example's paged cache, for 10,000 tokens beside short-lived buffers.

use alloc::{vec, vec::Vec};

use vtcm::lease::Yield;
use vtcm::{Buffer, Layout, Pool, Result, Slot};
use vtcm_layers::paged_cache::PagedCache;
use vtcm_testkit::Rng;

const VTCM: usize = 128 << 10;
const TOKENS: usize = 10_000;
const TOKEN_LEN: usize = 64;
const PAGE_TOKENS: usize = 16;
/// More than VTCM holds.
const WINDOW: usize = 2500;

fn token(number: usize) -> [u8; TOKEN_LEN] {
    core::array::from_fn(|at| ((number * 31 + at) ^ (number >> 8)) as u8)
}

fn last_page(cache: &PagedCache<'_>, from_end: usize) -> *const u8 {
    cache.recent().segment(cache.recent().segment_count() - 1 - from_end).unwrap().as_ptr()
}

/// Returns the number of yields.
fn generate(pool: &Pool<'_>, yielder: &mut dyn Yield) -> Result<usize> {
    let mut cache = PagedCache::new(pool, TOKEN_LEN, PAGE_TOKENS, WINDOW)?;
    let (mut rng, mut scratch) = (Rng::new(1), Vec::<Buffer<'_>>::new());
    let (mut fullest, mut refilled, mut yields) = (0, 0, 0);
    for number in 0..TOKENS {
        let page = last_page(&cache, 0);
        cache.push(&token(number))?;
        let has_grown = number != 0 && number % PAGE_TOKENS == 0;
        assert_eq!(last_page(&cache, has_grown.into()), page, "growing has moved a page");
        fullest = fullest.max(cache.recent().capacity());

        if rng.below(40) == 0 {
            let layout = Layout::flat(1 + rng.below(6000))?;
            let mut buffer = cache.with_room(|_| pool.alloc(layout))?;
            buffer.fill(0xEE)?;
            scratch.push(buffer);
        } else if rng.below(60) == 0 {
            scratch.clear();
            refilled += cache.refill()?;
        }
        yields += usize::from(yielder.yield_if_wanted(&mut (&mut cache, &mut scratch[..]))?);
        if number % 500 == 499 {
            let mut expected = (number + 1).saturating_sub(WINDOW)..number + 1;
            cache.each_token(|found| {
                assert!(Some(found) == expected.next().map(token).as_ref().map(|token| &token[..]))
            })?;
            assert!(expected.is_empty());
            pool.check()?;
        }
    }
    assert!(
        fullest * 100 >= VTCM * 95 && refilled > 100,
        "{fullest} B of pages, {refilled} refilled"
    );
    Ok(yields)
}

fn a_paged_cache_fills_vtcm_and_stays_exact(scratchpad: &mut [u8]) {
    let mut slots = vec![Slot::EMPTY; 160];
    let pool =
        Pool::new(&mut scratchpad[..VTCM], &mut slots).unwrap().with_ddr(crate::harness::ddr());
    generate(&pool, &mut ()).unwrap();
    #[cfg(not(target_os = "none"))]
    {
        let device = vtcm::sim::Device::with_vtcm(VTCM).with_preemption(500);
        let lease = device.lease();
        let yields = generate(lease.pool(), &mut lease.set_aside((), vtcm::lease::Contents::Saved));
        assert!(yields.unwrap() > 0);
    }
}

tests!(a_paged_cache_fills_vtcm_and_stays_exact);
