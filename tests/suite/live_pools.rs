//! Which addresses DMA takes for VTCM on Hexagon.

use alloc::vec;

use vtcm::{Layout, Pool, Slot, View};
use vtcm_firmware::board::count_packets;

use crate::dma::bench;

/// A flush of VTCM does nothing, so its packets tell which of the two the library takes bytes for.
fn vtcm_is_what_live_pools_cover(scratchpad: &mut [u8]) {
    const PART: usize = 64 << 10;
    bench(scratchpad, 8, |_, dma| {
        let is_flushed = |bytes: &[u8]| count_packets(|| dma.flush(&View::from(bytes))).0 > 500;
        let mut memory = vec![0; 3 * PART];
        let ([below, between, above], []) = memory.as_chunks_mut::<PART>() else { unreachable!() };
        let (mut low_slots, mut high_slots) = ([Slot::EMPTY; 2], [Slot::EMPTY; 2]);
        let high = Pool::new(above, &mut high_slots)?;
        // More than the library has entries for, so each must give its own back.
        for _ in 0..40 {
            let low = Pool::new(below, &mut low_slots)?;
            assert!(!is_flushed(low.alloc(Layout::flat(PART / 2)?)?.as_slice()?));
            assert!(is_flushed(between));
        }
        assert!(is_flushed(below) && is_flushed(between));
        assert!(!is_flushed(high.alloc(Layout::flat(PART / 2)?)?.as_slice()?));
        Ok(())
    });
}

tests!(vtcm_is_what_live_pools_cover);
