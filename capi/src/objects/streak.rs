//! Lets a repeated transfer be queued with no lock, and with no look at each request in flight.
//!
//! A *streak* lasts while a transfer has repeats in flight. Those keep its buffers in place, so the addresses
//! that the first one found still hold. They cannot conflict with each other if they go round the
//! destination in order, as through a ring of slots. They cannot conflict with another streak's if the
//! spans are apart.
//!
//! ```text
//!   destination   |#####|     |     |#####|#####|      # in flight
//!                       ^head       ^tail
//! ```
//!
//! While any other request is in flight, the driver compares each new one with them all.

use core::cell::Cell;
use core::sync::atomic::{AtomicU32, Ordering};

use vtcm::Scope;
use vtcm::dma::{Queue, Ticket};
use vtcm::internal::{self, Template};

use super::entry::Pin;
use super::short::Flat;

/// So many transfers that were described in a row can each have a streak.
const STREAKS: usize = 8;

/// A transfer that is one descriptor while its sides are in these `scopes`.
pub(crate) struct Repeatable {
    /// From [`Streaks::number_transfer`].
    pub(crate) number: u64,
    /// How far it reaches in each side, which is a byte at least.
    pub(crate) reaches: [usize; 2],
    pub(crate) template: Template,
    pub(crate) scopes: [Scope; 2],
}

/// A transfer that has not been seen to end, and the buffers that it keeps in place.
#[derive(Default)]
pub(crate) struct Request {
    pub(super) ticket: Cell<Ticket>,
    pub(super) pins: Cell<[Option<Pin>; 2]>,
    /// If it is a repeat, its streak, and the end of what it writes.
    pub(super) streak: Cell<Option<&'static Streak>>,
    pub(super) end: Cell<usize>,
}

impl Request {
    /// Keeps two sides in place. It has no pins, and the lock that they were found under is held.
    #[inline(always)]
    pub(super) fn pin(&self, sides: [Flat; 2]) {
        core::mem::forget(self.pins.replace(sides.map(|flat| flat.entry.map(Pin::new))));
    }

    #[cold]
    #[inline(never)]
    pub(super) fn abandon(&self) -> Option<()> {
        self.pins.take();
        None
    }
}

/// In each pair, the destination is first.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Streak {
    /// The number of its transfer.
    transfer: Cell<u64>,
    /// It lasts until this request is over.
    newest: Cell<Ticket>,
    /// The address of each span, and the last offset at which a repeat has valid and adjacent bytes.
    starts: Cell<[usize; 2]>,
    lasts: Cell<[usize; 2]>,
    /// The repeats after `before` that are in flight write only from the offset `tail` up to `head`. These wrap.
    head: Cell<usize>,
    tail: Cell<usize>,
    before: Cell<Ticket>,
    /// The bytes of each span that it may reach.
    rooms: Cell<[usize; 2]>,
    /// The newest request, which has the pins of both sides.
    pub(super) holder: Cell<Option<&'static Request>>,
    /// Whether its spans may conflict with each other, or with those of a streak that began earlier.
    is_tangled: Cell<bool>,
}

impl Streak {
    #[inline(always)]
    pub fn is_over(&self, queue: Queue<'_, '_>) -> bool {
        queue.is_over(self.newest.get())
    }

    #[inline(always)]
    pub fn is_of(&self, transfer: &Repeatable) -> bool {
        self.transfer.get() == transfer.number
    }

    /// The addresses of a repeat at `offsets`, if its bytes are there.
    #[inline(always)]
    pub fn locate(&self, [dst, src]: [usize; 2]) -> Option<[usize; 2]> {
        let (starts, lasts) = (self.starts.get(), self.lasts.get());
        ((dst <= lasts[0]) & (src <= lasts[1])).then(|| [starts[0] + dst, starts[1] + src])
    }

    /// Whether the `len` bytes at `offset` lie between its head and its tail.
    #[inline(always)]
    fn is_in_turn(&self, offset: usize, len: usize) -> bool {
        let head = self.head.get();
        len <= self.tail.get().wrapping_sub(head).saturating_sub(offset.wrapping_sub(head))
    }

    /// Notes that its repeat `ticket`, which wrote up to the offset `end`, is over.
    #[inline(always)]
    pub(super) fn retire(&self, ticket: Ticket, end: usize) {
        if ticket > self.before.get() {
            self.tail.set(end);
        }
    }
}

/// Whether two runs of bytes, each an address and a length that is not 0, share any.
#[inline(always)]
fn meet((a, a_len): (usize, usize), (b, b_len): (usize, usize)) -> bool {
    (b.wrapping_sub(a) < a_len) | (a.wrapping_sub(b) < b_len)
}

/// Those of one DMA object.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Streaks {
    /// The newest request of any that is not tangled.
    newest: Cell<Ticket>,
    /// Up to this request, some may conflict with a streak's.
    unknown: Cell<Ticket>,
    /// The number of the latest transfer. It is 0 until there is one.
    transfer: Cell<u64>,
    all: [Streak; STREAKS],
}

impl Streaks {
    /// A number that no other transfer has, even of an earlier DMA object in the same storage.
    pub fn number_transfer(&self) -> u64 {
        static OBJECTS: AtomicU32 = AtomicU32::new(0);
        if self.transfer.get() == 0 {
            self.transfer.set(u64::from(OBJECTS.fetch_add(1, Ordering::Relaxed)) << 40);
        }
        self.transfer.update(|number| number.wrapping_add(1));
        self.transfer.get()
    }

    /// The place of a streak of `transfer`.
    #[inline(always)]
    pub fn of(&self, transfer: u64) -> &Streak {
        self.all.get(transfer as usize % STREAKS).unwrap_or(&self.all[0])
    }

    /// Whether a repeat at `offset` follows on from `streak`, with no other kind of request in between.
    #[inline(always)]
    pub(super) fn goes_on(
        &self,
        streak: &Streak,
        queue: Queue<'_, '_>,
        transfer: &Repeatable,
        offset: usize,
    ) -> bool {
        !streak.is_over(queue)
            & streak.is_of(transfer)
            & (internal::newest(queue) == self.newest.get())
            & !streak.is_tangled.get()
            & streak.is_in_turn(offset, transfer.reaches[0])
    }

    /// Makes `streak`, which is over, that of `transfer` between two spans: each an address, and the valid and
    /// adjacent bytes there. `is_alone` says that no other lasts.
    #[inline(always)]
    pub(super) fn begin(
        &self,
        (streak, transfer): (&Streak, &Repeatable),
        queue: Queue<'_, '_>,
        [dst, src]: [(usize, usize); 2],
        is_alone: bool,
    ) -> Option<()> {
        streak.lasts.set([
            dst.1.checked_sub(transfer.reaches[0])?,
            src.1.checked_sub(transfer.reaches[1])?,
        ]);
        streak.transfer.set(transfer.number);
        streak.starts.set([dst.0, src.0]);
        streak.rooms.set([dst.1, src.1]);
        streak.holder.set(None);
        streak.is_tangled.set(meet(dst, src) || !is_alone && self.meets_another(streak, queue));
        Some(())
    }

    #[inline(never)]
    fn meets_another(&self, streak: &Streak, queue: Queue<'_, '_>) -> bool {
        let spans = |it: &Streak| {
            let (starts, rooms) = (it.starts.get(), it.rooms.get());
            [(starts[0], rooms[0]), (starts[1], rooms[1])]
        };
        // The optimiser would unroll a loop whose length it could see.
        let (all, [dst, src]) = (core::hint::black_box(&self.all[..]), spans(streak));
        let mut others = all.iter().filter(|other| !other.is_over(queue)).map(spans);
        others.any(|[written, read]| meet(dst, written) | meet(dst, read) | meet(src, written))
    }

    /// Readies `streak` for a repeat at `offsets` that does not [go on](Self::goes_on) from it. Gives `None` if
    /// the repeat's two sides meet.
    #[inline(always)]
    pub(super) fn turn(
        &self,
        (streak, transfer): (&Streak, &Repeatable),
        queue: Queue<'_, '_>,
        offsets: [usize; 2],
    ) -> Option<()> {
        let ([written, read], newest) = (transfer.reaches, internal::newest(queue));
        if streak.is_tangled.get() {
            streak.locate(offsets).filter(|&[dst, src]| !meet((dst, written), (src, read)))?;
        }
        let is_over = streak.is_over(queue);
        let is_in_turn = !is_over && streak.is_in_turn(offsets[0], written);
        if (newest != self.newest.get()) | !(is_over | is_in_turn) | streak.is_tangled.get() {
            self.unknown.set(newest);
        }
        if !is_in_turn {
            streak.tail.set(offsets[0]);
            streak.before.set(newest);
        }
        Some(())
    }

    /// Whether a request in flight may conflict with a streak's next.
    #[inline(always)]
    pub(super) fn may_conflict(&self, queue: Queue<'_, '_>) -> bool {
        !queue.is_over(self.unknown.get())
    }

    /// Counts request `ticket`, which writes up to the offset `end`, as the newest of `streak`.
    #[inline(always)]
    pub(super) fn extend(&self, streak: &Streak, ticket: Ticket, end: usize) {
        streak.head.set(end);
        streak.newest.set(ticket);
        // To every other streak, a tangled one's request is of another kind.
        if !streak.is_tangled.get() {
            self.newest.set(ticket);
        }
    }
}
