//! When an operator makes its bands, and how many rows a ring then needs.
//!
//! Time here only orders the calls of one group. At equal times, earlier operators go first.

use std::ops::Range;

/// The time that an operator which nothing waits for takes over all its rows.
const PASS: i64 = 1 << 44;

#[derive(Clone, Debug)]
pub struct Band {
    pub time: i64,
    pub rows: Range<u32>,
}

/// The rows of a value that a call needs.
#[derive(Clone, Debug)]
pub struct Read {
    pub time: i64,
    pub node: usize,
    pub rows: Range<u32>,
    /// Whether it would take tiles from DDR, and no ring.
    pub is_crosswise: bool,
}

/// How an operator's `rows` are cut: into bands of about `band`, which start on a `multiple`.
#[derive(Clone, Copy)]
pub struct Cut {
    pub rows: u32,
    pub band: u32,
    pub multiple: u32,
}

impl Cut {
    /// Makes each band as late as it can. A demand is a time, and how many rows have to be there by then. If
    /// the result is needed `in_full`, the rows that none asks for follow.
    pub fn bands(self, demands: &[(i64, u32)], in_full: bool) -> Vec<Band> {
        let Self { rows, band, multiple } = self;
        let (mut bands, mut done) = (Vec::new(), 0);
        let pace = PASS / i64::from(rows) * i64::from(band.min(rows));
        let mut earlier = None;
        for together in demands.chunk_by(|a, b| a.0 == b.0) {
            let time = together[0].0;
            let needed = together.iter().map(|it| it.1).max().unwrap_or(0);
            let units = needed.saturating_sub(done).div_ceil(multiple);
            let count = ((units * multiple + band / 2) / band).clamp(1, units.max(1));
            // Bands that one demand needs are spread out, so that the operators before them take turns too.
            let spacing =
                earlier.map_or(pace, |earlier: i64| pace.min((time - earlier) / i64::from(count)));
            let first = done;
            for index in (1..=count).filter(|_| units != 0 && first < rows) {
                let end = first
                    + (u64::from(units) * u64::from(index) / u64::from(count)) as u32 * multiple;
                bands.push(Band {
                    time: time - spacing * i64::from(count - index),
                    rows: done..end.min(rows),
                });
                done = end.min(rows);
            }
            earlier = Some(time);
        }
        let (origin, first) = bands.last().map_or((0, 0), |last| (last.time, done));
        while done < rows && (in_full || demands.is_empty()) {
            let end = done.saturating_add(band).min(rows);
            bands.push(Band {
                time: origin + PASS / i64::from(rows) * i64::from(end - first),
                rows: done..end,
            });
            done = end;
        }
        bands
    }
}

/// The slots that `bands` need, so that no row is overwritten before its last read. If they are `stored`, a
/// band stays while the next is made.
pub fn made_slots(bands: &[Band], reads: &[Read], stored: bool) -> u32 {
    let own = bands
        .windows(1 + usize::from(stored && bands.len() > 1))
        .map(|it| it[it.len() - 1].rows.end - it[0].rows.start);
    let mut made = 0;
    let held = reads.iter().map(|read| {
        made += bands[made..].iter().take_while(|band| band.time <= read.time).count();
        bands[..made].last().map_or(0, |band| band.rows.end).saturating_sub(read.rows.start)
    });
    own.chain(held).max().unwrap_or(1)
}

/// The loads that bring each row once, when `reads` first need it, with the index of that read.
pub fn loads(reads: impl Iterator<Item = Range<u32>> + Clone) -> Vec<(usize, Range<u32>)> {
    let mut top = reads.clone().map(|rows| rows.start).min().unwrap_or(0);
    let load = |(index, rows): (usize, Range<u32>)| {
        (rows.end > top).then(|| (index, std::mem::replace(&mut top, rows.end)..rows.end))
    };
    reads.enumerate().filter_map(load).collect()
}

/// The slots that let each of `loads` run during the reads before it.
pub fn loaded_slots(reads: impl Iterator<Item = Range<u32>>, loads: &[(usize, Range<u32>)]) -> u32 {
    let mut next = 0;
    let held = reads.enumerate().map(|(index, rows)| {
        next += loads[next..].iter().take_while(|load| load.0 <= index).count();
        loads[next.min(loads.len() - 1)].1.end - rows.start
    });
    held.max().unwrap_or(1)
}
