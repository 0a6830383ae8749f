use vtcm::dma::{Descriptor, Dma, Engine};
use vtcm::{Layout, Pool, Slot};

fn queue_a_local_of_the_scope(dma: &mut Dma<'_>) {
    _ = dma.scope(|queue| {
        let mut local = [0; 8];
        queue.copy(&mut local, &[1; 8], 8)
    });
}

fn lend_from_a_pool_that_ends_first(dma: &mut Dma<'_>, region: &mut [u8], slots: &mut [Slot]) {
    _ = dma.scope(|queue| {
        let pool = Pool::new(region, slots)?;
        std::mem::forget(queue.lend(pool.alloc(Layout::flat(8)?)?));
        Ok(())
    });
}

fn take_the_queue_out(dma: &mut Dma<'_>) {
    _ = dma.scope(|queue| Ok(queue));
}

fn borrow_outside_a_scope(dma: &Dma<'static>) {
    let mut local = [0; 8];
    _ = dma.unscoped().copy(&mut local, &[1; 8], 8);
}

fn own_a_buffer_of_a_borrowed_region(dma: &Dma<'static>, pool: &Pool<'_>, layout: Layout) {
    dma.unscoped().lend(pool.alloc(layout).unwrap());
}

fn leave_the_scope_with_a_borrowed_ring() {
    let mut ring = [Descriptor::EMPTY; 2];
    Dma::new(Engine::software(), &mut ring).unwrap().unscoped();
}

fn main() {}
