//! Decodes one action of the tables.
//!
//! Its first word has the verb in bits 0 and 1, flags, and from bit 8 the index of an operator or a buffer.
//! A range follows for each axis that it does not take whole: a start and an end, in one word or in two.
//! A last word may have a bit for each operand of a call that is in the second buffer of its pair.

use super::Area;

const HAS_ROWS: u32 = 1 << 2;
const HAS_COLUMNS: u32 = 1 << 3;
const HAS_CHANNELS: u32 = 1 << 4;
const IS_WIDE: u32 = 1 << 5;
const HAS_SECONDS: u32 = 1 << 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verb {
    /// For every transfer.
    Wait,
    /// From a tensor's home to a buffer.
    Load,
    /// From a buffer to its tensor's home.
    Store,
    Call,
}

#[derive(Clone, Copy)]
pub(crate) struct Action {
    pub verb: Verb,
    pub index: usize,
    /// Of a call's loops, or of a transfer's tensor. It has to be clipped to those.
    pub area: Area,
    pub seconds: u32,
}

impl Action {
    /// The action at word `place` of `actions`, and the place of the next.
    #[inline(always)]
    pub fn decode(actions: &[u32], mut place: usize) -> Option<(Self, usize)> {
        let mut take = || actions.get(place).copied().inspect(|_| place += 1);
        let first = take()?;
        let mut range = |flag: u32| match first & flag {
            0 => Some((0, u32::MAX)),
            _ if first & IS_WIDE == 0 => take().map(|both| (both & 0xFFFF, both >> 16)),
            _ => take().zip(take()),
        };
        let (rows, columns, channels) =
            (range(HAS_ROWS)?, range(HAS_COLUMNS)?, range(HAS_CHANNELS)?);
        let area =
            Area { start: [rows.0, columns.0, channels.0], end: [rows.1, columns.1, channels.1] };
        let seconds = if first & HAS_SECONDS == 0 { 0 } else { take()? };
        let verb = match first & 3 {
            0 => Verb::Wait,
            1 => Verb::Load,
            2 => Verb::Store,
            _ => Verb::Call,
        };
        Some((Self { verb, index: (first >> 8) as usize, area, seconds }, place))
    }
}
