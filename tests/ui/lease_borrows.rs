use vtcm::dma::Dma;
use vtcm::lease::{Contents, Lease, Provider};
use vtcm::{Buffer, Layout, Slot};

fn yield_under_a_slice(lease: &Lease<'_, impl Provider>, mut tile: Buffer<'_>) -> u8 {
    let slice = tile.as_slice().unwrap();
    _ = lease.release(&mut tile, Contents::Saved);
    slice[0]
}

fn yield_under_a_transfer(lease: &Lease<'_, impl Provider>, dma: &mut Dma, mut tile: Buffer<'_>) {
    _ = dma.scope(|queue| {
        queue.copy(&mut tile, &[1; 8], 8)?;
        lease.release(&mut tile, Contents::Lost)
    });
}

fn yield_under_a_sub_pool(lease: &Lease<'_, impl Provider>, mut share: Buffer, slots: &mut [Slot]) {
    let own = share.sub_pool(slots).unwrap();
    _ = lease.release(&mut share, Contents::Lost);
    own.stats();
}

fn outlive_the_lease(lease: Lease<'_, impl Provider>, layout: Layout) {
    let tile = lease.pool().alloc(layout).unwrap();
    drop(lease);
    drop(tile);
}

fn outlive_the_heap(provider: impl Provider, slots: &mut [Slot]) {
    let _lease;
    let heap = std::alloc::System;
    _lease = Lease::new(provider, slots).unwrap().with_ddr(&heap);
}

fn main() {}
