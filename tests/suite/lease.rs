//! Yielding and regaining the scratchpad, with a provider that overwrites what it is given back.

use alloc::{vec, vec::Vec};
use core::cell::Cell;
use core::ptr::NonNull;

use vtcm::dma::{Descriptor, Dma, DmaError, Engine};
use vtcm::lease::{Contents, Holdings, Lease, LeaseError, Provider, ReleaseFlag, Roll};
use vtcm::plan::{Plan, Tensor};
use vtcm::{Buffer, Error, Layout, Result, Scope, Slot};

use crate::dma::{ENOUGH_POLLS, is_all, noise};
use crate::harness::{ddr, each_engine};

const SIZE: usize = 32 << 10;

#[derive(Default)]
struct System {
    base: Cell<*mut u8>,
    flag: ReleaseFlag,
    acquires: Cell<usize>,
    releases: Cell<usize>,
    refusal: Cell<Option<i32>>,
    calls_back_in_acquire: Cell<bool>,
}

// SAFETY: `base` is in the test's scratchpad, and `acquire` stops the test if it is held.
unsafe impl Provider for System {
    fn acquire(&self) -> Result<NonNull<[u8]>, i32> {
        assert_eq!(self.acquires, self.releases);
        self.refusal.take().map_or(Ok(()), Err)?;
        if self.calls_back_in_acquire.take() {
            self.flag.set();
        }
        self.acquires.update(|count| count + 1);
        Ok(NonNull::slice_from_raw_parts(NonNull::new(self.base.get()).unwrap(), SIZE))
    }

    unsafe fn release(&self) {
        self.releases.update(|count| count + 1);
        assert_eq!(self.acquires, self.releases);
        // SAFETY: the caller has stopped using the memory.
        unsafe { self.base.get().write_bytes(0xEE, SIZE) };
    }

    fn flag(&self) -> &ReleaseFlag {
        &self.flag
    }
}

fn bench(scratchpad: &mut [u8], test: impl FnOnce(&System, &Lease<'_, &System>) -> Result<()>) {
    let system = System { base: Cell::new(scratchpad.as_mut_ptr()), ..System::default() };
    let mut slots = [Slot::EMPTY; 40];
    test(&system, &Lease::new(&system, &mut slots).unwrap().with_ddr(ddr())).unwrap();
    assert_eq!(system.acquires, system.releases);
}

fn bench_each_engine(
    scratchpad: &mut [u8],
    test: impl Fn(&Lease<'_, &System>, Engine) -> Result<()>,
) {
    each_engine(|engine| bench(scratchpad, |_, lease| test(lease, engine)));
}

fn filled<'l>(lease: &'l Lease<'_, &System>, byte: u8) -> Result<Buffer<'l>> {
    let mut buffer = lease.pool().alloc(Layout::flat(1024)?)?;
    buffer.fill(byte).map(|()| buffer)
}

/// How many buffers were listed and how many are live, if that is the error.
#[track_caller]
fn unlisted(result: Result<()>) -> (usize, usize) {
    match result {
        Err(Error::Lease(LeaseError::Unlisted { listed, live, .. })) => (listed, live),
        other => panic!("{other:?}"),
    }
}

fn saved_buffers_keep_their_places_and_bytes(scratchpad: &mut [u8]) {
    bench(scratchpad, |_, lease| {
        let mut walls: Vec<_> = (0..32).map(|byte| filled(lease, byte).ok()).collect();
        walls.iter_mut().step_by(2).for_each(|wall| *wall = None);
        let (bytes, mut found) = (noise(4000), vec![0; 4000]);
        let mut scattered = lease.pool().alloc(Layout::segmented(40, 100)?)?;
        scattered.copy_from_slice(&bytes)?;
        let place = scattered.segment(29)?.as_ptr();

        lease.release((&mut scattered, &mut walls), Contents::Saved)?;
        assert!(matches!(scattered.fill(0), Err(Error::Yielded { .. })));
        assert!(matches!(scattered.revive(), Err(Error::Yielded { .. })));
        assert!(matches!(scattered.segment(0), Err(Error::Yielded { .. })));
        assert!(matches!(filled(lease, 0), Err(Error::Yielded { .. })));
        walls[1] = None;
        scattered.shrink_to(3000)?;
        walls.reverse();
        lease.regain((&mut walls[..], &mut scattered))?;

        scattered.copy_to_slice(&mut found[..3000])?;
        assert!(found[..3000] == bytes[..3000] && scattered.segment(29)?.as_ptr() == place);
        assert!(walls.iter().zip((0..32).rev()).all(|(w, b)| w.iter().all(|w| is_all(w, b))));
        filled(lease, 0).map(drop)
    });
}

fn an_arena_is_saved_or_lost_as_a_whole(scratchpad: &mut [u8]) {
    bench(scratchpad, |_, lease| {
        let tensors = [Tensor::new(0..2, 256); 2];
        let plan = Plan::check(&tensors, &[0, 256], &mut [0; Plan::scratch_len(2)])?;
        let mut arena = lease.pool().arena(plan)?;
        arena.at(0).view_mut(1)?.fill(7)?;
        lease.release(&mut arena, Contents::Saved)?;
        assert!(matches!(arena.at(1).view(1), Err(Error::Yielded { .. })));
        lease.regain(&mut arena)?;
        assert_eq!(arena.at(1).view(1)?.as_slice()?, [7; 256]);

        lease.release(&mut arena, Contents::Lost)?;
        lease.regain(&mut arena)?;
        assert!(matches!(arena.at(1).view(1), Err(Error::Lost { .. })));
        arena.revive()?;
        arena.at(0).view_mut(1)?.fill(8)
    });
}

fn lost_bytes_are_refused_until_rewritten(scratchpad: &mut [u8]) {
    bench_each_engine(scratchpad, |lease, engine| {
        let [mut kept, mut lost] = [filled(lease, 1)?, filled(lease, 2)?];
        lost.discard();
        lease.release([&mut kept, &mut lost], Contents::Saved)?;
        lease.regain([&mut kept, &mut lost])?;
        assert!(is_all(&kept, 1) && matches!(lost.as_slice(), Err(Error::Lost { .. })));

        lease.release([&mut kept, &mut lost], Contents::Lost)?;
        lease.regain([&mut kept, &mut lost])?;
        kept.copy_from_slice(&[3; 100])?;
        assert!(is_all(&kept.view(..100)?, 3));
        let beyond = kept.read_at(100, &mut [0]);
        assert!(matches!(beyond, Err(Error::Lost { needed: 101, valid: 100, .. })));
        kept.revive()?;
        kept.as_mut_slice()?.fill(4);

        let mut ring = [Descriptor::EMPTY; 2];
        let mut dma = Dma::new(engine, &mut ring)?;
        let stale = dma.scope(|queue| queue.copy(&mut kept, &lost, 1));
        assert!(matches!(stale, Err(Error::Lost { .. })));
        dma.scope(|queue| queue.copy(&mut lost, &kept, 1024))?;
        assert!(is_all(&lost, 4));
        Ok(())
    });
}

fn a_buffer_that_is_not_listed_stops_the_yield(scratchpad: &mut [u8]) {
    bench(scratchpad, |system, lease| {
        let [mut listed, mut in_use] = [filled(lease, 1)?, filled(lease, 2)?];
        let mut in_ddr = lease.pool().alloc_in(Scope::Ddr, Layout::flat(8)?)?;
        let slice = in_use.as_slice()?;
        let refused = lease.release((&mut listed, &mut in_ddr), Contents::Lost);
        assert!(matches!(
            refused,
            Err(Error::Lease(LeaseError::Unlisted { listed: 1, live: 2, .. }))
        ));
        assert!(slice[0] == 2 && is_all(&listed, 1) && filled(lease, 0).is_ok());
        assert_eq!(system.releases.get(), 0);

        lease.release((&mut listed, &mut in_ddr, &mut in_use), Contents::Saved)?;
        assert_eq!(unlisted(lease.regain(&mut listed)), (1, 2));
        assert!(lease.is_yielded() && is_all(&in_ddr, 0));
        lease.regain((&mut listed, &mut in_use))?;
        core::mem::forget(in_use);
        assert_eq!(unlisted(lease.release(&mut listed, Contents::Lost)), (1, 2));
        Ok(())
    });
}

fn listing_one_buffer_twice_does_not_pass_for_two(scratchpad: &mut [u8]) {
    struct Twice<T>(T);

    impl<T: Holdings> Holdings for Twice<T> {
        fn list(&mut self, roll: &mut Roll<'_>) {
            self.0.list(roll);
            self.0.list(roll);
        }
    }

    bench(scratchpad, |system, lease| {
        let [mut listed, mut in_use] = [filled(lease, 1)?, filled(lease, 2)?];
        assert_eq!(unlisted(lease.release(Twice(&mut listed), Contents::Saved)), (1, 2));
        assert!(system.releases.get() == 0 && is_all(&in_use, 2));
        lease.regain((&mut listed, &mut in_use))?;
        assert!(is_all(&listed, 1) && is_all(&in_use, 2));
        Ok(())
    });
}

fn a_failed_regain_can_be_tried_again(scratchpad: &mut [u8]) {
    bench(scratchpad, |system, lease| {
        let mut buffer = filled(lease, 1)?;
        lease.release(&mut buffer, Contents::Saved)?;
        system.refusal.set(Some(-7));
        let refused = lease.regain(&mut buffer);
        assert!(matches!(refused, Err(Error::Lease(LeaseError::Refused { code: -7, .. }))));
        let base = system.base.replace(system.base.get().wrapping_add(SIZE));
        assert!(matches!(lease.regain(&mut buffer), Err(Error::Lease(LeaseError::Moved { .. }))));
        assert!(matches!(buffer.as_slice(), Err(Error::Yielded { .. })));
        system.base.set(base);
        lease.regain(&mut buffer)?;
        assert!(is_all(&buffer, 1));
        Ok(())
    });
}

fn no_release_request_is_lost(scratchpad: &mut [u8]) {
    bench(scratchpad, |system, lease| {
        let mut buffer = filled(lease, 0)?;
        let mut releases = Vec::new();
        for operator in 0..5 {
            system.calls_back_in_acquire.set(operator == 2);
            lease.regain(&mut buffer)?;
            if operator == 1 {
                system.flag.set();
            }
            buffer.as_mut_slice()?[0] += 1;
            if lease.is_wanted() {
                lease.release(&mut buffer, Contents::Saved)?;
            }
            releases.push(system.releases.get());
        }
        assert_eq!((releases, buffer.as_slice()?[0]), (vec![0, 1, 2, 2, 2], 5));
        Ok(())
    });
}

fn yielding_drains_dma(scratchpad: &mut [u8]) {
    bench_each_engine(scratchpad, |lease, engine| {
        let mut ring = [Descriptor::EMPTY; 2];
        let mut dma = Dma::new(engine, &mut ring)?;
        let mut tile = filled(lease, 0)?;
        dma.scope(|queue| {
            let mut tile = queue.lend(&mut tile);
            queue.copy(&mut tile, &[1; 1024], 1024)?;
            lease.release(&mut tile, Contents::Saved)?;
            assert!(matches!(queue.copy(&mut tile, &[2], 1), Err(Error::Yielded { .. })));
            lease.regain(&mut tile)
        })?;
        assert!(is_all(&tile, 1));

        // SAFETY: the tile is left alone until the lease has drained the engine.
        unsafe { dma.raw() }.copy(&mut tile, &[3; 1024], 1024)?;
        dma.set_timeout(0);
        let refused = lease.release((&dma, &mut tile), Contents::Saved);
        assert!(
            matches!(refused, Err(Error::Dma(DmaError::Timeout { .. }))) && !lease.is_yielded()
        );
        dma.set_timeout(ENOUGH_POLLS);
        lease.release((&mut tile, &dma), Contents::Saved)?;
        lease.regain(&mut tile)?;
        assert!(is_all(&tile, 3));
        Ok(())
    });
}

fn regaining_in_any_order_costs_the_same(scratchpad: &mut [u8]) {
    let system = System { base: Cell::new(scratchpad.as_mut_ptr()), ..System::default() };
    let mut slots = vec![Slot::EMPTY; 251];
    let lease = Lease::new(&system, &mut slots).unwrap().with_ddr(ddr());
    let alloc = |byte| {
        let mut buffer = lease.pool().alloc(Layout::flat(128).unwrap()).unwrap();
        buffer.fill(byte).map(|()| buffer).unwrap()
    };
    let mut buffers = Vec::from_iter((0..250).map(alloc));
    let _packets = [false, true].map(|is_reversed| {
        lease.release(&mut buffers[..], Contents::Saved).unwrap();
        if is_reversed {
            buffers.reverse();
        }
        let mut regain = || lease.regain(&mut buffers[..]).unwrap();
        #[cfg(target_arch = "hexagon")]
        return vtcm_firmware::board::count_packets(&mut regain).0;
        #[cfg(not(target_arch = "hexagon"))]
        regain()
    });
    assert!(buffers.iter().rev().zip(0..250).all(|(buffer, byte)| is_all(buffer, byte)));
    #[cfg(target_arch = "hexagon")]
    assert!(_packets[1] < _packets[0] * 11 / 10 && _packets[0] < 250 * 400, "{_packets:?}");
}

tests!(
    regaining_in_any_order_costs_the_same,
    saved_buffers_keep_their_places_and_bytes,
    an_arena_is_saved_or_lost_as_a_whole,
    lost_bytes_are_refused_until_rewritten,
    a_buffer_that_is_not_listed_stops_the_yield,
    listing_one_buffer_twice_does_not_pass_for_two,
    a_failed_regain_can_be_tried_again,
    no_release_request_is_lost,
    yielding_drains_dma,
);
