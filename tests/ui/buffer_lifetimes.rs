use vtcm::{Buffer, Layout, Pool, Slot};

fn outlive_the_pool(pool: Pool<'_>, layout: Layout) {
    let buffer = pool.alloc(layout).unwrap();
    drop(pool);
    drop(buffer);
}

fn touch_the_region(region: &mut [u8], slots: &mut [Slot]) {
    let pool = Pool::new(region, slots).unwrap();
    region[0] = 1;
    pool.stats();
}

fn free_twice(buffer: Buffer<'_>) {
    drop(buffer);
    drop(buffer);
}

fn use_after_free(buffer: Buffer<'_>) -> u8 {
    let segment = buffer.segment(0).unwrap();
    drop(buffer);
    segment[0]
}

fn use_a_tail_given_back(buffer: &mut Buffer<'_>) -> u8 {
    let tail = buffer.segment(1).unwrap();
    buffer.shrink_to(1).unwrap();
    tail[0]
}

fn copy_over_the_source(buffer: &mut Buffer<'_>) {
    let source = buffer.view(1..).unwrap();
    buffer.copy_from(&source, 4).unwrap();
}

fn touch_a_sub_pools_memory(buffer: &mut Buffer<'_>, slots: &mut [Slot]) {
    let own = buffer.sub_pool(slots).unwrap();
    buffer.fill(0).unwrap();
    own.stats();
}

fn main() {}
