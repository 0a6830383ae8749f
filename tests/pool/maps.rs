//! Snapshots of where blocks go.

use std::fmt::Write;

use vtcm::sim::Device;
use vtcm::{Layout, Pool};

fn flat(len: usize) -> Layout {
    Layout::flat(len).unwrap()
}

fn croutons(count: usize) -> Layout {
    Layout::segmented(count, 2048).unwrap().align_to(2048).unwrap()
}

fn draw(story: &mut String, pool: &Pool, event: &str) {
    writeln!(story, "{} {event}", pool.map(64)).unwrap();
}

#[test]
fn segments_fill_the_holes_that_a_flat_buffer_cannot_use() {
    let (device, mut story) = (Device::with_vtcm(128 << 10), String::new());
    let pool = &device.pool();
    let sizes = [6, 2, 12, 4, 8, 10, 16, 6];
    let mut buffers = sizes.map(|count| pool.alloc(croutons(count)).ok());
    draw(&mut story, pool, "eight buffers");
    buffers.iter_mut().step_by(2).for_each(|buffer| *buffer = None);
    draw(&mut story, pool, "every other one freed");
    draw(&mut story, pool, &pool.alloc(flat(64 << 10)).unwrap_err().to_string());
    let mut scattered = pool.alloc(croutons(32)).unwrap();
    draw(&mut story, pool, "32 x 2048 B, largest holes first");
    scattered.shrink_to(40_000).unwrap();
    draw(&mut story, pool, "shrunk to 40,000 B");
    drop(buffers);
    draw(&mut story, pool, "the others freed");
    insta::assert_snapshot!(story);
}

#[test]
fn small_blocks_leave_the_aligned_addresses_free() {
    let (device, mut story) = (Device::with_vtcm(8 << 10), String::new());
    let pool = &device.pool();
    let mut live = Vec::new();
    for (len, align) in [(256, 2048), (384, 128), (1024, 2048), (512, 128), (1920, 128), (100, 128)]
    {
        live.push(pool.alloc(flat(len).align_to(align).unwrap()).unwrap());
        draw(&mut story, pool, &format!("{len} B aligned to {align}"));
    }
    for block in pool.blocks() {
        writeln!(story, "{block:?}").unwrap();
    }
    insta::assert_snapshot!(format!("{story}{:#?}", pool.stats()));
}

#[test]
fn a_map_of_any_width_shows_partly_used_cells() {
    let device = Device::with_vtcm(1280);
    let pool = device.pool();
    let _buffer = pool.alloc(flat(384).align_to(2048).unwrap()).unwrap();
    let maps = [0, 1, 3, 5, 10].map(|width| pool.map(width).to_string());
    assert_eq!(maps, ["", "+", "+..", "#+...", "###......."]);
    assert_eq!(pool.map(usize::MAX).to_string().len(), 1280);
}
