//! Conversions between two streams of elements that run forwards, over any segments.
#![expect(unsafe_code)]

use core::ops::Range;

use super::flat::Located;
use super::route::STAGE;
use super::stream::{self, Stream};
use crate::arch::{self, Converter, VECTOR, Workspace};
use crate::buffer::{Chain, RawOperand};
use crate::element::ElementType;
use crate::layout::Side;
use crate::rows::Run;

/// # Safety
/// The source has some elements, and they and as many of the destination are accessible, adjacent, and
/// aligned to their size. The types differ. The sides and the workspace, which has
/// [`LEAST_TO_CONVERT`](arch::workspace::LEAST_TO_CONVERT), are disjoint.
#[inline(never)]
pub(super) unsafe fn adjacent(dst: Located<'_>, src: Located<'_>, cached: bool, spare: Workspace) {
    let ((dst, to), (src, from)) = (dst, src);
    let converter = Converter::new(to.element, from.element, spare);
    // SAFETY: the same conditions.
    unsafe { converter.run_ahead(dst, src, from.len(), cached) }
}

/// Converts long pieces of each side where they are. It stages gaps, short pieces, and elements that
/// are cut or that the kernel cannot address.
///
/// # Safety
/// As for [`run::copy`](super::run::copy). The types differ, and `src` is ordered.
#[inline(never)]
pub(super) unsafe fn streams(dst: RawOperand<'_>, src: RawOperand<'_>, mut workspace: Workspace) {
    let (to, from, cached, mut left) =
        (dst.grid.element, src.grid.element, src.span.is_cached(), src.grid.len());
    let (to_log2, from_log2, sides) = (to.size_log2(), from.size_log2(), [dst, src]);
    let (converter, dst, src) =
        (&Converter::new(to, from, workspace), &mut stream::of(dst), &mut stream::of(src));
    let is_whole = |side: RawOperand<'_>, start: &Chain| {
        side.grid.is_dense()
            && left << side.grid.element.size_log2() <= start.contiguous()
            && converter.can_address(start.addr(), side.grid.element)
    };
    // The sides share the workspace, but one that is in one piece needs none of it.
    let (dst_is_whole, src_is_whole) =
        (is_whole(sides[0], dst.inner()), is_whole(sides[1], src.inner()));
    let room = converter.room(workspace, dst_is_whole | src_is_whole).min(STAGE);
    let src_room = match (dst_is_whole, src_is_whole) {
        (true, _) => room,
        (_, true) => 0,
        // A destination with no gaps seldom needs a stage.
        _ if room < STAGE / 4 && sides[0].grid.is_dense() => room - VECTOR,
        _ => (room / 2) & !(VECTOR - 1),
    };
    let (src_stage, dst_stage) = (workspace.take(src_room), workspace.take(room - src_room));
    let dst_room = room - src_room;

    // The adjacent bytes that are next on each side. Those of the destination go to it by `owed`, once
    // they are written, unless they are its own.
    let (mut target, mut source, mut owed, mut is_own) = (0..0, 0..0, None, false);
    while left != 0 {
        if target.is_empty() {
            let (len, room) = (left << to_log2, dst_room.min(left << to_log2));
            owed = None;
            target = own_bytes(dst, len, dst_room, to, converter).unwrap_or_else(|| {
                let run = *owed.insert(dst.take_units(dst.inner().addr(), dst_stage, room));
                dst_stage..dst_stage + run.map_or(room, |run| run.len * run.count)
            });
        }
        if source.is_empty() {
            let (len, mut stage, mut room) = (left << from_log2, src_stage, src_room);
            // A piece of the destination is a larger stage than a small workspace. The source then ends
            // with the elements that it becomes, or after them.
            if room < STAGE / 4 && !src_is_whole && owed.is_none() {
                let count = (target.len() >> to_log2.max(from_log2)).min(STAGE >> from_log2)
                    & !(VECTOR - 1);
                let spare = target.start + (count << to_log2).saturating_sub(count << from_log2);
                if count << from_log2 > room && converter.can_address(spare, from) {
                    (stage, room) = (spare, count << from_log2);
                }
            }
            let own = own_bytes(src, len, room, from, converter);
            // A borrowed piece is filled exactly, as a part of a block costs more than a cut row.
            let (room, exact) = (room.min(len), stage != src_stage && !dst_is_whole);
            is_own = own.is_some();
            // SAFETY: these are the next bytes of the source, and the stage holds them.
            let mut read = || unsafe { stream::read_some(stage, src, room, cached, exact) };
            source = own.unwrap_or_else(|| stage..stage + read());
        }
        let count = (target.len() >> to_log2).min(source.len() >> from_log2);
        // SAFETY: the ranges are the next elements of each side, or stages that hold them. A source that
        // lies in the destination is read before that part of it is written.
        unsafe { converter.run_ahead(target.start, source.start, count, cached && is_own) };
        target.start += count << to_log2;
        (source.start, left) = (source.start + (count << from_log2), left - count);
        // SAFETY: the stage is full, and is owed to the next bytes of the destination.
        unsafe {
            match owed.filter(|_| target.is_empty()) {
                Some(Some(Run { src, dst, len, count })) => {
                    arch::copy_or_place(src, dst, [len, count], false, workspace)
                }
                Some(None) => stream::write(dst, dst_stage, target.end - dst_stage, workspace),
                None => {}
            }
        }
    }
}

/// Moves past the next adjacent elements of `side`, up to `len` bytes, unless they are better staged in
/// `room` bytes.
#[inline(always)]
fn own_bytes(
    side: &mut Stream,
    len: usize,
    room: usize,
    element: ElementType,
    converter: &Converter,
) -> Option<Range<usize>> {
    let (addr, bytes) = side.piece();
    let is_long = bytes >= len.min(room.min(STAGE / 2) / 2);
    (is_long && converter.can_address(addr, element)).then(|| {
        let bytes = bytes.min(len) & element.size().wrapping_neg();
        side.advance(bytes);
        addr..addr + bytes
    })
}
