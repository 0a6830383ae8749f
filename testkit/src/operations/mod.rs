//! Reads numbers as pool and buffer operations, and checks each against a plain model: a byte
//! vector for each buffer, and a map of who owns each byte of the region.
//!
//! The suite, the soak image and the fuzzer share it.

use alloc::{vec, vec::Vec};
use core::alloc::GlobalAlloc;
use core::ops::Range;

use vtcm::{Buffer, Error, Layout, Pool, Scope, Slot, Span};

mod reshape;

const MOST_BUFFERS: usize = 48;

/// What a sequence came to.
#[derive(Debug, Default)]
pub struct Tally {
    pub operations: usize,
    pub scattered: usize,
    pub refused: usize,
    pub copied: usize,
    /// The times that each succeeded: grow, release the front, split, join, resize and move.
    pub reshaped: [usize; 6],
}

struct Tracked<'pool> {
    buffer: Buffer<'pool>,
    bytes: Vec<u8>,
    rules: Rules,
}

/// The alignment, and the boundary if there is one.
type Rules = (usize, Option<usize>);

struct Machine<'pool, D> {
    pool: &'pool Pool<'pool>,
    draws: D,
    base: usize,
    owned: Vec<bool>,
    live: Vec<Tracked<'pool>>,
    /// Payloads are cut from this.
    noise: Vec<u8>,
    tally: Tally,
}

/// Runs until the draws end or `go_on` says to stop, and panics at the first difference.
pub fn run(
    region: &mut [u8],
    granule: usize,
    heap: &(dyn GlobalAlloc + Sync),
    draws: impl Iterator<Item = u32>,
    mut go_on: impl FnMut(&Tally) -> bool,
) -> Tally {
    let (base, len) = (region.as_ptr().addr(), region.len());
    let mut slots = vec![Slot::EMPTY; 2 * MOST_BUFFERS];
    let pool = Pool::with_granule(region, &mut slots, granule).unwrap().with_ddr(heap);
    let noise =
        (0..2 * len as u32).map(|i| (i.wrapping_mul(i ^ 0x9e37_79b9) >> 13) as u8).collect();
    let (owned, live, tally) = (vec![false; len], Vec::new(), Tally::default());
    let mut machine = Machine { pool: &pool, draws, base, owned, live, noise, tally };
    while go_on(&machine.tally) && machine.step().is_some() {
        machine.tally.operations += 1;
    }
    pool.check().unwrap();
    while let Some(tracked) = machine.live.pop() {
        machine.free(tracked);
    }
    let stats = pool.stats();
    assert_eq!((stats.used, stats.largest_hole), (0, stats.capacity));
    machine.tally
}

fn assert_holds(span: &Span, mut expected: &[u8]) {
    for piece in span.pieces().unwrap() {
        assert!(Some(piece) == expected.split_off(..piece.len()), "a buffer has a wrong byte");
    }
    assert!(expected.is_empty());
}

impl<'pool, D: Iterator<Item = u32>> Machine<'pool, D> {
    fn below(&mut self, bound: usize) -> Option<usize> {
        (self.draws.next()? as usize).checked_rem(bound)
    }

    /// A range in `0..capacity`, or now and then one that ends just past it.
    fn range(&mut self, capacity: usize) -> Option<Range<usize>> {
        let start = if self.below(2)? == 0 { 0 } else { self.below(capacity + 1)? };
        let len = match self.below(8)? {
            0 => capacity - start + 1,
            1 => capacity - start,
            _ => self.below(capacity - start + 1)?,
        };
        Some(start..start + len)
    }

    fn step(&mut self) -> Option<()> {
        let operation = self.below(22)?;
        if self.live.len() < 2 || (operation < 4 && self.live.len() < MOST_BUFFERS) {
            return self.alloc();
        }
        let index = self.below(self.live.len())?;
        let mut tracked = self.live.swap_remove(index);
        let done = match operation {
            0..=6 => {
                self.free(tracked);
                return Some(());
            }
            7 => self.shrink(&mut tracked),
            8 => self.fill(&mut tracked),
            9 | 10 => self.write(&mut tracked),
            11 | 12 => self.read(&tracked),
            13..=15 => self.copy(&mut tracked),
            _ => self.reshape(&mut tracked, operation - 16),
        };
        self.live.push(tracked);
        done
    }

    fn layout(&mut self) -> Option<(Layout, Option<usize>)> {
        let segments = if self.below(3)? == 0 { 1 } else { 1 + self.below(12)? };
        let segment_len = match self.below(4)? {
            0 => 1 + self.below(16)?,
            1 => 1 + self.below(700)?,
            _ => 128 * (1 + self.below(4)?),
        };
        let layout = Layout::segmented(segments, segment_len).unwrap();
        let layout = layout.align_to(1 << self.below(9)?).unwrap();
        Some(match self.below(8)? {
            0 => {
                let boundary = segment_len.next_power_of_two() << self.below(3)?;
                (layout.within(boundary).unwrap(), Some(boundary))
            }
            _ => (layout, None),
        })
    }

    fn alloc(&mut self) -> Option<()> {
        let (layout, boundary) = self.layout()?;
        let scope = if self.below(8)? == 0 { Scope::Ddr } else { Scope::Vtcm };
        let buffer = match self.pool.alloc_in(scope, layout.zeroed()) {
            Ok(buffer) => buffer,
            Err(Error::Exhausted { .. } | Error::Fragmented { .. } | Error::OutOfSlots { .. }) => {
                self.tally.refused += 1;
                return Some(());
            }
            Err(error) => panic!("{error}"),
        };
        assert_eq!(buffer.capacity(), layout.capacity());
        let starts: Vec<_> =
            buffer.segments().unwrap().map(|bytes| bytes.as_ptr().addr()).collect();
        assert!(starts.iter().all(|start| start % layout.align() == 0));
        let gap = |pair: &[usize]| pair[1].wrapping_sub(pair[0]);
        let scattered = starts.windows(2).any(|pair| gap(pair) != gap(&starts));
        self.tally.scattered += usize::from(scattered);
        self.set_owned(&buffer, true);
        self.live.push(Tracked {
            buffer,
            bytes: vec![0; layout.capacity()],
            rules: (layout.align(), boundary),
        });
        Some(())
    }

    fn set_owned(&mut self, buffer: &Buffer<'_>, owned: bool) {
        for piece in buffer.pieces().unwrap().filter(|_| buffer.scope() == Scope::Vtcm) {
            let bytes = &mut self.owned[piece.as_ptr().addr() - self.base..][..piece.len()];
            assert!(!bytes.contains(&owned), "two buffers overlap");
            bytes.fill(owned);
        }
    }

    fn free(&mut self, tracked: Tracked<'_>) {
        assert_holds(&tracked.buffer, &tracked.bytes);
        self.set_owned(&tracked.buffer, false);
    }

    fn shrink(&mut self, Tracked { buffer, bytes, .. }: &mut Tracked<'_>) -> Option<()> {
        let len = self.range(bytes.len())?.end;
        self.set_owned(buffer, false);
        assert_eq!(buffer.shrink_to(len).is_ok(), len <= bytes.len());
        self.set_owned(buffer, true);
        bytes.truncate(len.max(1).next_multiple_of(buffer.segment_len()));
        assert_holds(buffer, bytes);
        Some(())
    }

    fn fill(&mut self, Tracked { buffer, bytes, .. }: &mut Tracked<'_>) -> Option<()> {
        let (range, byte) = (self.range(bytes.len())?, self.below(256)? as u8);
        let done = buffer.view_mut(range.clone()).and_then(|mut view| view.fill(byte));
        assert_eq!(done.ok(), bytes.get_mut(range).map(|bytes| bytes.fill(byte)));
        Some(())
    }

    fn write(&mut self, Tracked { buffer, bytes, .. }: &mut Tracked<'_>) -> Option<()> {
        let (range, from) = (self.range(bytes.len())?, self.below(self.owned.len())?);
        // Joined DDR buffers can be longer than the region.
        while self.noise.len() < from + range.len() {
            self.noise.extend_from_within(..);
        }
        let payload = &self.noise[from..][..range.len()];
        let done = buffer.write_at(range.start, payload);
        assert_eq!(done.ok(), bytes.get_mut(range).map(|bytes| bytes.copy_from_slice(payload)));
        Some(())
    }

    fn read(&mut self, Tracked { buffer, bytes, .. }: &Tracked<'_>) -> Option<()> {
        let (range, skew) = (self.range(bytes.len())?, self.below(128)?);
        let out = &mut vec![0; skew + range.len()][skew..];
        assert!(buffer.read_at(range.start, out).ok().map(|()| &*out) == bytes.get(range));
        Some(())
    }

    fn copy(&mut self, Tracked { buffer, bytes, .. }: &mut Tracked<'_>) -> Option<()> {
        let index = self.below(self.live.len())?;
        let from = self.range(self.live[index].bytes.len())?;
        let to = self.range(bytes.len())?.start;
        // Often cut to fit, so that most copies happen.
        let len = if self.below(4)? == 0 { from.len() } else { from.len().min(bytes.len() - to) };
        let src = &self.live[index];
        let done =
            buffer.view_mut(to..).unwrap().copy_from(&src.buffer.view(from.start..).unwrap(), len);
        let sides = bytes[to..].get_mut(..len).zip(src.bytes[from.start..].get(..len));
        assert_eq!(done.ok(), sides.map(|(to, from)| to.copy_from_slice(from)));
        self.tally.copied += usize::from(done.is_ok());
        Some(())
    }
}
