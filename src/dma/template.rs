//! A descriptor that is complete but for its two addresses.
#![expect(unsafe_code)]

use core::{iter, ptr};

use super::ring::Flags;
use super::schedule::Scheduler;
use super::{Queue, Ticket};
use crate::arch::descriptor::Geometry;
use crate::buffer::{Backing, RawSpan, Span};
use crate::element::ElementType;
use crate::error::Result;
use crate::hook::Access;
use crate::layout::Shape;
use crate::rows::{Rows, Run};

/// Rows of one shape, between two kinds of memory, under one queue's policy.
#[derive(Clone, Copy)]
#[expect(missing_debug_implementations, reason = "it is internal")]
#[repr(C, align(8))] // So that its fields load in pairs.
pub struct Template {
    run: Run,
    geometry: Geometry,
    flags: Flags,
    /// The destination's, then the source's.
    backings: [Backing; 2],
}

impl Template {
    #[inline(always)]
    fn at(&self, [dst, src]: [usize; 2]) -> Run {
        let (dst, src) = (Rows { addr: dst, ..self.run.dst }, Rows { addr: src, ..self.run.src });
        Run { dst, src, ..self.run }
    }
}

impl Queue<'_, '_> {
    /// A template for rows like those of `run`, from the same source to any destination, if one
    /// descriptor can move them. A source that `is_flushed` gets no maintenance.
    #[inline(always)]
    pub(crate) fn template(
        self,
        run: Run,
        backings: [Backing; 2],
        is_flushed: bool,
    ) -> Option<Template> {
        let (engine, Run { len, count, .. }) = (&self.scheduler.engine, run);
        let [least, most] = [usize::min, usize::max].map(|pick| pick(run.dst.pitch, run.src.pitch));
        let is_mappable = || u32::try_from(most.wrapping_mul(count)).is_ok();
        if !(engine.format.holds(&run) && (count == 1 || least >= len && is_mappable())) {
            return None;
        }
        let flags = self.flags_between(backings, is_flushed, run.src.addr);
        Some(Template { run, geometry: Geometry::new(&run, engine.format), flags, backings })
    }

    /// Makes `template` this queue's, for other memory whose source is at `src`. Returns false if it was
    /// made for another format of descriptor.
    #[inline(always)]
    pub(crate) fn adopt(
        self,
        template: &mut Template,
        backings: [Backing; 2],
        is_flushed: bool,
        src: usize,
    ) -> bool {
        let is_fit = !(template.flags ^ self.flags).contains(Flags::NARROW);
        (template.flags, template.backings) =
            (self.flags_between(backings, is_flushed, src), backings);
        is_fit
    }

    #[inline(always)]
    fn flags_between(self, [to, from]: [Backing; 2], is_flushed: bool, src: usize) -> Flags {
        let is_flushed = is_flushed
            && self.flags.contains(Flags::LOCATE_SRC)
            && !self.scheduler.engine.is_vtcm(src);
        self.flags.for_scopes(to.is_cached(), from.is_cached(), is_flushed)
    }

    /// Queues `template` to the first of `addresses` from the second. Returns false, with nothing
    /// changed, if the ring is full or cache lines cut the rows.
    ///
    /// # Safety
    /// The template is this queue's, and the rows are in its memory. They are apart, and are the
    /// engine's until the request is over. Unless the queue is raw, no request in flight conflicts.
    #[inline(always)]
    pub(crate) unsafe fn submit_template(
        self,
        template: &Template,
        [dst, src]: [usize; 2],
    ) -> bool {
        let (scheduler, flags) = (self.scheduler, template.flags);
        // SAFETY: the same contract. With no obstacle there is no conflict, and flags that do not depend
        // on addresses ask for nothing first.
        unsafe {
            if scheduler.obstacles() | (flags & Flags::BY_ADDRESS).bits() as usize != 0 {
                return submit_past_obstacles(scheduler, template, dst, src, true);
            }
            start(scheduler, template, [dst, src], flags);
        }
        true
    }

    /// As [`submit_template`](Self::submit_template), for a raw queue.
    ///
    /// # Safety
    /// As for `submit_template`. No request in flight conflicts, unless one `may_conflict`.
    #[inline(always)]
    pub(crate) unsafe fn submit_raw(
        self,
        template: &Template,
        [dst, src]: [usize; 2],
        may_conflict: bool,
    ) -> bool {
        // SAFETY: the same contract.
        unsafe { submit_raw(self.scheduler, template, dst, src, may_conflict) }
    }

    /// Queues `run`, after waiting for room, in as many descriptors as it takes. The destination's kind of
    /// memory is first. A source that `is_flushed` gets no maintenance.
    ///
    /// # Safety
    /// As for [`submit_template`](Self::submit_template), and no two rows of a side overlap.
    #[inline(never)]
    pub(crate) unsafe fn submit_rows(
        self,
        run: Run,
        backings: [Backing; 2],
        is_flushed: bool,
    ) -> Result<()> {
        self.wait_for_room()?;
        let (template, addresses) =
            (self.template(run, backings, is_flushed), [run.dst.addr, run.src.addr]);
        // SAFETY: the same contract.
        unsafe {
            if template.is_some_and(|template| self.submit_template(&template, addresses)) {
                return Ok(());
            }
            let [to, from] = [(backings[0], run.dst), (backings[1], run.src)];
            let spans = [to, from].map(|(backing, rows)| backing.span(rows.addr, run.reach(rows)));
            let shapes = [run.dst, run.src]
                .map(|rows| Shape::matrix(run.count, run.len).with_pitch(rows.pitch));
            self.submit_bytes(spans, &shapes, is_flushed)
        }
    }

    /// The general path, for the bytes of two `shapes` in two spans. The destination is first in each pair.
    ///
    /// # Safety
    /// Those bytes are valid and apart, and are the engine's until the request is over.
    #[inline(always)]
    pub(crate) unsafe fn submit_bytes(
        self,
        [mut to, from]: [RawSpan; 2],
        shapes: &[Shape; 2],
        is_flushed: bool,
    ) -> Result<()> {
        // SAFETY: the transfer touches only those bytes. The queue keeps their addresses, and no reference
        // to the spans.
        let sides = unsafe {
            (
                &mut *ptr::from_mut(Span::from_raw_mut(&mut to)),
                &*ptr::from_ref(Span::from_raw(&from)),
            )
        };
        self.submit_shaped(sides, ElementType::U8, shapes, [is_flushed, true]).map(drop)
    }

    /// Waits until the ring has room for a request.
    #[inline(always)]
    pub(crate) fn wait_for_room(self) -> Result<()> {
        if self.scheduler.has_room() { Ok(()) } else { self.scheduler.make_room(true) }
    }

    /// The newest request, of any queue.
    #[inline(always)]
    pub(crate) fn newest(self) -> Ticket {
        Ticket(self.scheduler.tally.submitted.get())
    }
}

/// # Safety
/// As for [`Queue::submit_template`], and with `flags` the descriptor can go straight to the engine.
#[inline(always)]
unsafe fn start(
    scheduler: &Scheduler<'_>,
    template: &Template,
    addresses: [usize; 2],
    flags: Flags,
) {
    let (ticket, run) = (scheduler.tally.next(), template.at(addresses));
    announce(scheduler, ticket, run, template.backings);
    // SAFETY: the same contract.
    unsafe { scheduler.start_one(ticket, run, template.geometry, flags) }
}

/// # Safety
/// As for [`Queue::submit_template`].
#[inline(always)]
unsafe fn submit_raw(
    scheduler: &Scheduler<'_>,
    template: &Template,
    dst: usize,
    src: usize,
    may_conflict: bool,
) -> bool {
    let by_address = (template.flags & Flags::BY_ADDRESS).bits() as usize;
    // SAFETY: the same contract. With nothing in flight there is no conflict.
    unsafe {
        match scheduler.raw_obstacles(may_conflict) | by_address {
            0 => start_apart(scheduler, template, dst, src, template.flags),
            _ => submit_past_obstacles(scheduler, template, dst, src, may_conflict),
        }
    }
}

/// [`start`], out of line. It returns true.
///
/// # Safety
/// As for that.
#[inline(never)]
unsafe fn start_apart(
    scheduler: &Scheduler<'_>,
    template: &Template,
    dst: usize,
    src: usize,
    flags: Flags,
) -> bool {
    // SAFETY: the same contract.
    unsafe { start(scheduler, template, [dst, src], flags) };
    true
}

/// # Safety
/// As for [`Queue::submit_template`].
#[inline(never)]
unsafe fn submit_past_obstacles(
    scheduler: &Scheduler<'_>,
    template: &Template,
    dst: usize,
    src: usize,
    may_conflict: bool,
) -> bool {
    let (run, mut flags) = (template.at([dst, src]), Some(template.flags));
    if template.flags.intersects(Flags::BY_ADDRESS) {
        flags = template.flags.for_addresses(&scheduler.engine, dst, src).for_run(&run);
    }
    let Some(flags) = flags.filter(|_| scheduler.has_room()) else { return false };
    let (ticket, may_conflict) = (scheduler.tally.next(), may_conflict & scheduler.is_untracked());
    if scheduler.raw_obstacles(may_conflict) | (flags & Flags::BEFORE).bits() as usize == 0 {
        // SAFETY: only its flags were in the way, and those ask for nothing first.
        return unsafe { start_apart(scheduler, template, dst, src, flags) };
    }
    announce(scheduler, ticket, run, template.backings);
    // SAFETY: there is room, and only a raw queue's requests can conflict.
    unsafe { scheduler.submit_one(ticket, &(run, template.geometry), flags, may_conflict) };
    true
}

/// Tells the simulator, if there is one, that request `ticket` has the rows.
#[inline(always)]
fn announce(scheduler: &Scheduler<'_>, ticket: u64, run: Run, [dst, src]: [Backing; 2]) {
    match scheduler.engine.hook() {
        Some(hook) => {
            hook.submitted(ticket, [src.is_watched(), dst.is_watched()], &mut iter::once(run))
        }
        // A simulated pool has to know that an engine which it cannot see will write here.
        None => dst.announce(Access::Expose, run.dst.addr, run.reach(run.dst)),
    }
}
