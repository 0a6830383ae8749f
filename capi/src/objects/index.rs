//! Finds the buffer that an address is in.
//!
//! Allocating and freeing only mark an entry. The next search brings the records up to date.

use core::cell::Cell;
use core::ops::Range;

use super::entry::Entry;

/// The lowest address of an open entry's buffer, and the end of its highest.
#[derive(Clone, Copy, Default)]
pub(crate) struct Record {
    start: usize,
    end: usize,
    entry: Option<&'static Entry>,
}

/// Where an address is.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    pub entry: &'static Entry,
    pub offset: usize,
    /// The adjacent bytes of the buffer from there on.
    pub room: usize,
}

/// The cells are touched only under the table's lock.
pub(super) struct Index {
    /// One for each entry. Buffers of one piece are at the front, in order, and the rest at the
    /// back.
    records: &'static [Cell<Record>],
    contiguous: Cell<usize>,
    scattered: Cell<usize>,
    is_stale: Cell<bool>,
    region: Range<usize>,
    /// The start and the length of a range that covers every DDR buffer that there has been.
    ddr: Cell<(usize, usize)>,
}

impl Index {
    pub fn new(records: &'static [Cell<Record>], region: Range<usize>) -> Self {
        let (contiguous, scattered, is_stale) = Default::default();
        Self { records, contiguous, scattered, is_stale, region, ddr: Cell::default() }
    }

    /// Notes that `entry` was opened or closed.
    #[inline(always)]
    pub fn mark(&self, entry: &Entry) {
        entry.has_changed.set(true);
        self.is_stale.set(true);
    }

    /// Notes the addresses of `entry`, which is open and in DDR.
    #[inline(never)]
    pub fn cover_ddr(&self, entry: &'static Entry) {
        let (Record { start, end, .. }, _) = record_of(entry);
        let (lowest, len) = Some(self.ddr.get()).filter(|&(_, len)| len != 0).unwrap_or((start, 0));
        self.ddr.set((lowest.min(start), end.max(lowest + len) - lowest.min(start)));
    }

    #[inline(always)]
    pub fn meets_region(&self, bytes: &Range<usize>) -> bool {
        (bytes.start < self.region.end) & (self.region.start < bytes.end)
    }

    /// Whether `bytes` may be in a buffer.
    #[inline(always)]
    pub fn may_hold(&self, bytes: &Range<usize>) -> bool {
        let (lowest, len) = self.ddr.get();
        self.meets_region(bytes) | (bytes.start.wrapping_sub(lowest) < len)
    }

    /// Takes time logarithmic in the contiguous buffers, and linear in the others. After a change
    /// it is linear in `entries`, which are all that have ever been used.
    pub fn find(&self, entries: &'static [Entry], addr: usize) -> Option<Found> {
        if self.is_stale.replace(false) {
            self.update(entries);
        }
        let (contiguous, scattered) = self.parts();
        let below = contiguous.partition_point(|record| record.get().start <= addr);
        if let Some(Record { start, end, entry }) =
            contiguous.get(below.wrapping_sub(1)).map(Cell::get)
            && addr < end
        {
            return Some(Found { entry: entry?, offset: addr - start, room: end - addr });
        }
        let around =
            scattered.iter().map(Cell::get).filter(|it| (it.start..it.end).contains(&addr));
        around.filter_map(|record| record.entry).find_map(|entry| find_in_pieces(entry, addr))
    }

    fn parts(&self) -> (&[Cell<Record>], &[Cell<Record>]) {
        let back = self.records.len() - self.scattered.get();
        let part = |range| self.records.get(range).unwrap_or_default();
        (part(0..self.contiguous.get()), part(back..self.records.len()))
    }

    #[inline(never)]
    fn update(&self, entries: &'static [Entry]) {
        let (contiguous, scattered) = self.parts();
        self.contiguous.set(drop_changed(contiguous.iter()));
        self.scattered.set(drop_changed(scattered.iter().rev()));
        for entry in entries.iter().filter(|entry| entry.has_changed.replace(false)) {
            if entry.is_open() {
                self.insert(entry);
            }
        }
    }

    fn insert(&self, entry: &'static Entry) {
        let (record, is_contiguous) = record_of(entry);
        let count = if is_contiguous { &self.contiguous } else { &self.scattered };
        count.update(|count| count + 1);
        let (contiguous, scattered) = self.parts();
        if !is_contiguous {
            return scattered.iter().take(1).for_each(|first| first.set(record));
        }
        let mut places = contiguous.iter().rev();
        let Some(mut place) = places.next() else { return };
        for before in places.take_while(|before| before.get().start > record.start) {
            place.set(before.get());
            place = before;
        }
        place.set(record);
    }
}

/// Moves the records that are still true to the first `places`, and counts them.
fn drop_changed<'a>(places: impl Iterator<Item = &'a Cell<Record>> + Clone) -> usize {
    let is_true = |record: &Record| record.entry.is_some_and(|entry| !entry.has_changed.get());
    let kept = places.clone().map(Cell::get).filter(is_true);
    let mut count = 0;
    for (record, place) in kept.zip(places) {
        place.set(record);
        count += 1;
    }
    count
}

/// The record of an open entry, and whether its buffer is one piece.
fn record_of(entry: &'static Entry) -> (Record, bool) {
    // SAFETY: the entry is open, and this runs under the lock.
    let buffer = unsafe { &*entry.buffer() };
    let (start, end, pieces) =
        buffer.addresses().fold((usize::MAX, 0, 0), |(start, end, pieces), it| {
            (it.start.min(start), it.end.max(end), pieces + 1)
        });
    (Record { start, end, entry: Some(entry) }, pieces == 1)
}

#[inline(never)]
fn find_in_pieces(entry: &'static Entry, addr: usize) -> Option<Found> {
    let mut offset = 0;
    // SAFETY: an entry with a true record is open, and this runs under the lock.
    for piece in unsafe { &*entry.buffer() }.addresses() {
        if piece.contains(&addr) {
            return Some(Found {
                entry,
                offset: offset + addr - piece.start,
                room: piece.end - addr,
            });
        }
        offset += piece.len();
    }
    None
}
