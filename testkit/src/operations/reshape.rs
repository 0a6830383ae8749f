//! The operations that change a buffer's segments, its length or its scope.

use alloc::vec::Vec;

use vtcm::{Buffer, Error, ResizeError, Result, Scope};

use super::{MOST_BUFFERS, Machine, Tracked, assert_holds};

fn starts(buffer: &Buffer<'_>) -> Vec<usize> {
    buffer.segments().unwrap().map(|bytes| bytes.as_ptr().addr()).collect()
}

impl<'pool, D: Iterator<Item = u32>> Machine<'pool, D> {
    /// Does operation `kind`, in the order of [`Tally::reshaped`](super::Tally::reshaped).
    pub(super) fn reshape(&mut self, tracked: &mut Tracked<'pool>, kind: usize) -> Option<()> {
        let (count, segment_len) = (tracked.buffer.segment_count(), tracked.buffer.segment_len());
        let (added, at, len) = (self.below(4)?, self.below(count + 1)?, self.below(1500)?);
        let (before, stats) = (starts(&tracked.buffer), self.pool.stats());
        let stays = tracked.buffer.scope() == Scope::Vtcm;
        self.set_owned(&tracked.buffer, false);
        // The old segments that it keeps where they were.
        let kept = match kind {
            0 => tracked.buffer.grow(added).map(|()| 0..count),
            1 => tracked.buffer.release_front(at).map(|()| at..count),
            2 => self.split(tracked, at).map(|()| 0..at),
            3 => self.join(tracked).map(|()| 0..count),
            4 => tracked.buffer.resize(len).map(|()| 0..usize::from(len <= segment_len)),
            _ => {
                tracked.buffer.move_to(if stays { Scope::Ddr } else { Scope::Vtcm }).map(|()| 0..0)
            }
        };
        let Tracked { buffer, bytes, rules: (align, boundary) } = tracked;
        let after = starts(buffer);
        match kept {
            Ok(kept) => {
                bytes.drain(..kept.start * segment_len);
                assert!(!stays || after.starts_with(&before[kept]), "a segment has moved");
                let expected = [
                    (count + added) * segment_len,
                    bytes.len(),
                    at * segment_len,
                    bytes.len(),
                    len,
                ];
                bytes.resize(expected.get(kind).copied().unwrap_or(bytes.len()), 0);
                self.tally.reshaped[kind] += 1;
            }
            Err(error) => {
                let now = self.pool.stats();
                assert!(
                    after == before && (now.used, now.slots_used) == (stats.used, stats.slots_used)
                );
                let is_due = match error {
                    Error::Resize(ResizeError::EmptyPart { .. }) => at % count == 0,
                    Error::Resize(ResizeError::InsideGranule { granule, .. }) => {
                        before[at] % granule != 0
                    }
                    Error::Resize(ResizeError::NotFlat { .. }) => count > 1,
                    Error::Resize(_) => kind == 3,
                    Error::EmptyLayout { .. } => len == 0,
                    Error::BoundaryTooSmall { .. } => {
                        boundary.is_some_and(|boundary| len > boundary)
                    }
                    _ => matches!(
                        error,
                        Error::Exhausted { .. }
                            | Error::Fragmented { .. }
                            | Error::OutOfSlots { .. }
                    ),
                };
                assert!(is_due, "{error}");
            }
        }
        let crosses = |start: usize, boundary| start % boundary + buffer.segment_len() > boundary;
        assert!(after.iter().all(|&start| start % *align == 0
            && boundary.is_none_or(|boundary| !crosses(start, boundary))));
        assert_holds(buffer, bytes);
        self.set_owned(buffer, true);
        Some(())
    }

    fn split(&mut self, front: &mut Tracked<'pool>, at: usize) -> Result<()> {
        let buffer = front.buffer.split_off(at)?;
        let bytes = front.bytes[at * buffer.segment_len()..].to_vec();
        assert_holds(&buffer, &bytes);
        if self.live.len() < MOST_BUFFERS {
            self.set_owned(&buffer, true);
            self.live.push(Tracked { buffer, bytes, rules: front.rules });
        }
        Ok(())
    }

    /// Joins a buffer of the same layout if there is one, as after a split, and else any.
    fn join(&mut self, front: &mut Tracked<'pool>) -> Result<()> {
        let layout = |tracked: &Tracked<'_>| {
            (tracked.rules, tracked.buffer.segment_len(), tracked.buffer.scope())
        };
        let alike = self.live.iter().rposition(|back| layout(back) == layout(front));
        let Tracked { buffer, bytes, rules } = self.live.swap_remove(alike.unwrap_or(0));
        let (stays, before) = (buffer.scope() == Scope::Vtcm, starts(&buffer));
        self.set_owned(&buffer, false);
        let joined = front.buffer.join(buffer);
        assert_eq!(joined.is_ok(), alike.is_some());
        let Err(refused) = joined else {
            assert!(!stays || starts(&front.buffer).ends_with(&before), "a segment has moved");
            front.bytes.extend(bytes);
            return Ok(());
        };
        let (error, buffer) = (refused.error(), refused.into_buffer());
        self.set_owned(&buffer, true);
        self.live.push(Tracked { buffer, bytes, rules });
        Err(error)
    }
}
