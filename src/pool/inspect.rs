//! Diagnostics.

use core::fmt::{self, Write};
use core::iter;
use core::ops::Range;

use super::{Lock, Pool};
use crate::error::Result;
use crate::placement::{Block, Stats};

impl<L: Lock> Pool<'_, L> {
    /// How the region is used. DDR buffers are not counted.
    pub fn stats(&self) -> Stats {
        self.placement(|placement| placement.stats())
    }

    /// The addresses that it manages. [`Block::offset`] counts from their start.
    pub fn addresses(&self) -> Range<usize> {
        self.placement(|placement| placement.addresses())
    }

    /// Checks that the bookkeeping agrees with itself, in time linear in the blocks.
    ///
    /// # Errors
    /// [`Error::Corrupt`](crate::Error::Corrupt), which takes a stray write to the slots.
    pub fn check(&self) -> Result<()> {
        self.placement(|placement| placement.check())
    }

    /// The used and free blocks, in address order.
    ///
    /// Each step takes the lock anew, so the caller and other threads may allocate meanwhile. The
    /// walk then goes on from the offset that it has reached.
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        let mut offset = 0;
        iter::from_fn(move || {
            let mut block = self.placement(|placement| placement.block_at(offset))?;
            let end = block.offset + block.len;
            (block.offset, block.len) = (offset, end - offset);
            offset = end;
            Some(block)
        })
    }

    /// A picture of the region, in at most `width` characters for equal parts of it: `#` is used,
    /// `.` free, and `+` some of each.
    ///
    /// ```
    /// # use vtcm::Layout;
    /// # let device = vtcm::sim::Device::v66();
    /// # let pool = device.pool();
    /// let _half = pool.alloc(Layout::flat(128 * 1024)?.align_to(2048)?)?;
    /// assert_eq!(pool.map(8).to_string(), "####....");
    /// # Ok::<(), vtcm::Error>(())
    /// ```
    pub fn map(&self, width: usize) -> impl fmt::Display {
        Map { pool: self, width }
    }
}

struct Map<'a, L: Lock> {
    pool: &'a Pool<'a, L>,
    width: usize,
}

impl<L: Lock> fmt::Display for Map<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let capacity = self.pool.stats().capacity;
        let Some(cell) = (capacity - 1).checked_div(self.width).map(|cell| cell + 1) else {
            return Ok(());
        };
        let (mut cell_end, mut used, mut free) = (cell, false, false);
        for block in self.pool.blocks() {
            let mut at = block.offset;
            while at < block.offset + block.len {
                (used, free) = (used | block.used, free | !block.used);
                at = cell_end.min(block.offset + block.len);
                if at == cell_end {
                    f.write_char(if !used {
                        '.'
                    } else if free {
                        '+'
                    } else {
                        '#'
                    })?;
                    (cell_end, used, free) = (capacity.min(cell_end + cell), false, false);
                }
            }
        }
        Ok(())
    }
}
