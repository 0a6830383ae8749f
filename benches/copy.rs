//! The host's time for a copy into a buffer, over that of one `memcpy` of as many bytes.

mod timing;

use std::hint::black_box;

use vtcm::{Layout, Pool, Slot};

const PAGE: usize = 4096;
const REGION: usize = 1 << 20;

fn main() -> vtcm::Result<()> {
    let mut memory: Vec<u8> = (0..3 * REGION + PAGE).map(|i| (i % 251) as u8).collect();
    let start = memory.as_ptr().align_offset(PAGE);
    let (source, rest) = memory[start..].split_at_mut(REGION);
    let (region, plain) = rest.split_at_mut(REGION);
    let mut slots = [Slot::EMPTY; 4];
    let pool = Pool::new(region, &mut slots)?;

    println!("{:<10} {:>10} {:>10} {:>6}", "layout", "vtcm ns", "memcpy ns", "ratio");
    for (segments, segment_len) in [(1, 4096), (16, 128), (64, 2048), (1024, 100)] {
        let mut buffer = pool.alloc(Layout::segmented(segments, segment_len)?.zeroed())?;
        let source = &source[..buffer.capacity()];
        // At the buffer's place in a page, since that decides which cache sets the two share.
        let skew = buffer.segment(0)?.as_ptr().addr() % PAGE;
        let plain = &mut plain[skew..][..source.len()];
        let (ours, memcpy) = timing::race(
            || black_box(&mut buffer).copy_from_slice(black_box(source)).unwrap(),
            || black_box(&mut *plain).copy_from_slice(black_box(source)),
        );
        assert!(buffer.pieces()?.flatten().eq(source));
        let name = format!("{segments}x{segment_len}");
        println!("{name:<10} {ours:>10.1} {memcpy:>10.1} {:>6.2}", ours / memcpy);
    }
    Ok(())
}
