//! Finds the buffer that an address is in.
//!
//! Allocating and freeing only put an entry on a list. The next search brings its record up to date.
//! The records form a treap, ordered by the address of each buffer's first byte.

use core::cell::Cell;
use core::ops::Range;
use core::ptr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::entry::Entry;

type Link = Cell<Option<&'static Record>>;

/// What the index knows of one entry's buffer.
#[derive(Default)]
pub(crate) struct Record {
    /// Its first piece. It is empty if the record is not in the tree.
    start: Cell<usize>,
    end: Cell<usize>,
    /// The subtrees of lower and of higher addresses.
    children: [Link; 2],
    entry: Cell<Option<&'static Entry>>,
    /// If it has several pieces, a range that covers them. Else an empty one.
    lowest: Cell<usize>,
    highest: Cell<usize>,
    /// The list of records that had several pieces when they joined it.
    next_scattered: Link,
    is_listed: Cell<bool>,
}

/// Where an address is.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    pub entry: &'static Entry,
    pub offset: usize,
    /// The adjacent bytes of the buffer from there on.
    pub room: usize,
}

/// A range that covers every DDR buffer that any pool has had, so that a sub-pool can rule out its
/// parents' with no lock.
static DDR: [AtomicUsize; 2] = [AtomicUsize::new(usize::MAX), AtomicUsize::new(0)];

/// Whether a DDR buffer may have `addr`.
#[inline(always)]
pub(super) fn may_be_in_ddr_buffer(addr: usize) -> bool {
    (DDR[0].load(Relaxed) <= addr) & (addr < DDR[1].load(Relaxed))
}

/// The cells are touched only under the table's lock.
pub(super) struct Index {
    /// The region of the outermost pool that this one lies in, or else its own.
    pub(super) outermost: Range<usize>,
    region: Range<usize>,
    /// The entries whose records are out of date.
    first_changed: Cell<Option<&'static Entry>>,
    root: Link,
    first_scattered: Link,
    /// One for each entry.
    records: &'static [Record],
}

impl Index {
    pub fn new(records: &'static [Record], region: Range<usize>) -> Self {
        let (first_changed, root, first_scattered) = Default::default();
        Self { outermost: region.clone(), region, first_changed, root, first_scattered, records }
    }

    /// Notes that `entry` was opened or closed.
    #[inline(always)]
    pub fn mark(&self, entry: &'static Entry) {
        if !entry.has_changed.replace(true) {
            entry.next_changed.set(self.first_changed.replace(Some(entry)));
        }
    }

    /// Notes the addresses of `entry`, which is open and in DDR.
    #[inline(never)]
    pub fn cover_ddr(&self, entry: &'static Entry) {
        let all = bounds(entry);
        DDR[0].fetch_min(all.start, Relaxed);
        DDR[1].fetch_max(all.end, Relaxed);
    }

    #[inline(always)]
    pub fn meets_region(&self, bytes: &Range<usize>) -> bool {
        (bytes.start < self.region.end) & (self.region.start < bytes.end)
    }

    /// Whether `bytes` may be in a buffer of this pool, or of one above it. It needs no lock.
    #[inline(always)]
    pub fn may_hold(&self, bytes: &Range<usize>) -> bool {
        (bytes.start < self.outermost.end) & (self.outermost.start < bytes.end)
            | may_be_in_ddr_buffer(bytes.start)
    }

    /// Takes time logarithmic in the buffers, and as much for each that has changed since the last
    /// search. An address outside every buffer's first block is also compared with the scattered ones.
    pub fn find(&self, addr: usize) -> Option<Found> {
        if self.first_changed.get().is_some() {
            self.update();
        }
        let (mut below, mut next) = (None, self.root.get());
        while let Some(record) = next {
            let is_below = record.start.get() <= addr;
            below = if is_below { next } else { below };
            next = record.child(is_below).get();
        }
        match below {
            Some(it) if addr < it.end.get() => Some(Found {
                entry: it.entry.get()?,
                offset: addr - it.start.get(),
                room: it.end.get() - addr,
            }),
            _ => self.find_scattered(below, addr),
        }
    }

    /// Looks in `likely` first. It drops from the list the records that no longer belong there.
    #[inline(never)]
    fn find_scattered(&self, likely: Option<&Record>, addr: usize) -> Option<Found> {
        let (mut found, mut link) = (likely.and_then(|it| it.find(addr)), &self.first_scattered);
        while let (None, Some(record)) = (found, link.get()) {
            if record.highest.get() == 0 {
                record.is_listed.set(false);
                link.set(record.next_scattered.get());
            } else {
                (found, link) = (record.find(addr), &record.next_scattered);
            }
        }
        found
    }

    #[inline(never)]
    fn update(&self) {
        let changed = core::iter::successors(self.first_changed.take(), |it| it.next_changed.get());
        let records = changed
            .filter_map(|entry| Some((entry, self.records.get(Entry::index_of(entry.handle()))?)));
        // A new buffer may have the address of an old record, so all of those go first.
        records.clone().for_each(|(_, record)| self.remove(record));
        for (entry, record) in records {
            entry.has_changed.set(false);
            if entry.is_open() {
                self.add(entry, record);
            }
        }
    }

    fn add(&self, entry: &'static Entry, record: &'static Record) {
        // SAFETY: the entry is open, and this runs under the lock.
        let Some(first) = unsafe { &*entry.buffer() }.addresses().next() else { return };
        let all = bounds(entry);
        record.entry.set(Some(entry));
        record.start.set(first.start);
        record.end.set(first.end);
        if all != first {
            record.lowest.set(all.start);
            record.highest.set(all.end);
            if !record.is_listed.replace(true) {
                record.next_scattered.set(self.first_scattered.replace(Some(record)));
            }
        }
        // It takes the place of the first record of a lower rank, whose subtree it splits.
        let mut rest = self.link_to(record).replace(Some(record));
        let [mut lower, mut higher] = record.children.each_ref();
        while let Some(other) = rest {
            let is_below = other.start.get() < first.start;
            let side = if is_below { &mut lower } else { &mut higher };
            side.set(rest);
            *side = other.child(is_below);
            rest = side.get();
        }
        lower.set(None);
        higher.set(None);
    }

    /// Takes `record` out of the tree, if it is there, and merges its subtrees.
    fn remove(&self, record: &'static Record) {
        record.highest.set(0);
        if record.end.replace(0) == 0 {
            return;
        }
        let (mut link, [mut lower, mut higher]) =
            (self.link_to(record), record.children.each_ref().map(Cell::get));
        while let (Some(low), Some(high)) = (lower, higher) {
            let low_is_first = low.rank() > high.rank();
            let (first, side) = if low_is_first { (low, &mut lower) } else { (high, &mut higher) };
            link.set(Some(first));
            link = first.child(low_is_first);
            *side = link.get();
        }
        link.set(lower.or(higher));
    }

    /// The link that `record` has in the tree, or would have.
    fn link_to(&self, record: &Record) -> &Link {
        let (mut link, rank) = (&self.root, record.rank());
        while let Some(other) = link.get().filter(|other| other.rank() > rank) {
            link = other.child(other.start.get() < record.start.get());
        }
        link
    }
}

impl Record {
    #[inline(always)]
    fn child(&self, is_higher: bool) -> &Link {
        let [lower, higher] = &self.children;
        if is_higher { higher } else { lower }
    }

    /// A parent outranks its children. No two records of a table have the same rank.
    #[inline(always)]
    fn rank(&self) -> u32 {
        let mixed = ((ptr::from_ref(self).addr() >> 2) as u32).wrapping_mul(0x9e37_79b9);
        (mixed ^ mixed >> 16).wrapping_mul(0x85eb_ca6b)
    }

    /// Looks through its pieces, if it has several. It is up to date.
    fn find(&self, addr: usize) -> Option<Found> {
        let is_around = (self.lowest.get()..self.highest.get()).contains(&addr);
        let (entry, mut offset) = (self.entry.get().filter(|_| is_around)?, 0);
        // SAFETY: the entry of a record that covers any address is open, and the lock is held.
        for piece in unsafe { &*entry.buffer() }.addresses() {
            if piece.contains(&addr) {
                let (offset, room) = (offset + addr - piece.start, piece.end - addr);
                return Some(Found { entry, offset, room });
            }
            offset += piece.len();
        }
        None
    }
}

/// From the lowest address of an open entry's buffer to the end of its highest.
#[inline(never)]
fn bounds(entry: &Entry) -> Range<usize> {
    // SAFETY: the entry is open, and this runs under the lock.
    let pieces = unsafe { &*entry.buffer() }.addresses();
    let (start, end) =
        pieces.fold((usize::MAX, 0), |(start, end), it| (it.start.min(start), it.end.max(end)));
    start..end
}
