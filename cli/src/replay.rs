//! `vtcm replay`: the trace through the library's own pool, over host memory.

use std::ops::Range;

use anyhow::{Result, ensure};
use vtcm::plan::{Status, Tensor};
use vtcm::{Buffer, Error, Layout, Pool, Slot};

use crate::args::ReplayArgs;
use crate::demand::Demand;
use crate::files::Contents;
use crate::model::{self, Model};
use crate::report::{Failure, Report};
use crate::svg::{self, Extent};
use crate::text;

/// A pool's region is under 2 GiB.
const REGION_LIMIT: usize = 1 << 31;
const PAGE: usize = 64 << 10;

/// Is told each tensor that the pool places, with its blocks of contiguous bytes.
type Placed<'a> = dyn FnMut(usize, &[Range<usize>]) + 'a;

/// How far the pool got.
#[derive(Default)]
struct Replay {
    /// Where each tensor's first block starts.
    offsets: Vec<usize>,
    blocks: usize,
    /// From the lowest byte ever used to the highest. The pool may start at either end.
    touched: Option<Range<usize>>,
    most_used: usize,
    refused: Option<(usize, Error)>,
}

pub fn run<'a>(model: &'a Model, args: &'a ReplayArgs) -> Result<(Report<'a>, Contents<'a>)> {
    let ReplayArgs { capacity, common, .. } = args;
    ensure!(common.align.is_power_of_two(), "replay needs an --align that is a power of two");
    ensure!(*capacity < REGION_LIMIT, "a pool's --capacity must be under 2 GiB");
    let layouts = layouts(model, args.segment, *capacity)?;
    let aligns = || layouts.iter().flatten().map(Layout::align);
    let granule = aligns().fold(common.align, usize::min);
    ensure!(
        *capacity >= granule,
        "a pool's --capacity must be at least its alignment, {granule} B"
    );

    // Like VTCM, the region starts on a multiple of every alignment, so offsets are aligned too.
    // The pool also favours well-aligned addresses, so a start on a page keeps runs repeatable.
    let base_align = aligns().fold(granule.max(PAGE), usize::max);
    let mut memory = vec![0_u8; capacity + base_align];
    let start = memory.as_ptr().addr().wrapping_neg() % base_align;
    let region = &mut memory[start..start + capacity];
    let mut replay_with = |slots: usize, placed: &mut Placed<'_>| {
        let base = region.as_ptr().addr();
        let mut table = vec![Slot::EMPTY; slots];
        let pool = Pool::with_granule(region, &mut table, granule)?;
        replay(&pool, base, granule, &model.tensors, &layouts, placed)
    };
    let mut slots = layouts.len() + 1;
    let replay = loop {
        match replay_with(slots, &mut |_, _| {})? {
            Replay { refused: Some((_, Error::OutOfSlots { .. })), .. } => slots *= 4,
            replay => break replay,
        }
    };

    let mut report = report(model, args, &replay);
    let mut contents = Contents::new();
    let refused = replay.refused.map(|(tensor, _)| tensor);
    if let Some(path) = &common.svg {
        let top = replay.touched.as_ref().map_or(0, |touched| touched.end);
        // The first run gave the map its scale. A second takes less memory than keeping each block.
        let map =
            svg::draw(&report, model, Extent { top, blocks: replay.blocks, refused }, |map| {
                replay_with(slots, &mut |tensor, blocks| map.add(tensor, blocks)).map(drop)
            })?;
        contents.push((path, map.into()));
    }
    match &common.output {
        Some(_) if refused.is_some() => report.notes.push("no offsets were written".into()),
        Some(path) => contents.push((path, model.csv(&replay.offsets)?)),
        None => {}
    }
    Ok((report, contents))
}

/// Each tensor's request to the pool; none for a tensor of size 0.
fn layouts(model: &Model, segment: Option<usize>, capacity: usize) -> Result<Vec<Option<Layout>>> {
    // Offset 0 alone meets an alignment this wide, or any wider one.
    let widest = capacity.next_power_of_two();
    let layout = |tensor: &Tensor| {
        let segment = segment.unwrap_or(tensor.footprint());
        let layout = Layout::segmented(tensor.size().div_ceil(segment), segment)?;
        layout.align_to(tensor.align())?.align_to(tensor.align().min(widest))
    };
    let layouts = model.tensors.iter().zip(model.trace().rows()).map(|(tensor, row)| {
        let layout = (tensor.size() > 0).then(|| layout(tensor)).transpose();
        layout.map_err(|cause| model.trace().error_at(row, format!("in the pool, {cause}")).into())
    });
    layouts.collect()
}

fn replay(
    pool: &Pool<'_>,
    base: usize,
    granule: usize,
    tensors: &[Tensor],
    layouts: &[Option<Layout>],
    placed: &mut Placed<'_>,
) -> Result<Replay> {
    // Sorted, these put frees first at equal steps, then rows in order.
    let mut events = Vec::with_capacity(2 * tensors.len());
    for (index, tensor) in tensors.iter().enumerate() {
        events.extend([(tensor.steps().start, true, index), (tensor.steps().end, false, index)]);
    }
    events.sort_unstable();

    let mut buffers: Vec<Option<Buffer<'_>>> = tensors.iter().map(|_| None).collect();
    let mut replay = Replay { offsets: vec![0; tensors.len()], ..Replay::default() };
    for (_, is_birth, tensor) in events {
        let Some(layout) = layouts[tensor].filter(|_| is_birth) else {
            buffers[tensor] = None;
            continue;
        };
        let buffer = match pool.alloc(layout) {
            Ok(buffer) => buffers[tensor].insert(buffer),
            Err(error) => {
                replay.refused = Some((tensor, error));
                break;
            }
        };
        let mut blocks = Vec::<Range<usize>>::new();
        for piece in buffer.pieces()? {
            let start = piece.as_ptr().addr() - base;
            let end = (start + piece.len()).next_multiple_of(granule);
            let touched = replay.touched.get_or_insert(start..end);
            *touched = touched.start.min(start)..touched.end.max(end);
            match blocks.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => blocks.push(start..end),
            }
        }
        replay.offsets[tensor] = blocks[0].start;
        replay.blocks += blocks.len();
        placed(tensor, &blocks);
    }
    replay.most_used = pool.stats().peak;
    Ok(replay)
}

fn report<'a>(model: &'a Model, args: &ReplayArgs, replay: &Replay) -> Report<'a> {
    let demand = Demand::of(model);
    let lower_bound = demand.busiest.1;
    let buffers = match args.segment {
        Some(segment) => format!("segments of {segment} B"),
        None => "flat buffers".into(),
    };
    let mut notes = model.notes();
    let pins = model.tensors.iter().filter(|tensor| tensor.pin().is_some()).count();
    if pins > 0 {
        notes.push(format!("the pool chooses offsets, so it ignored {}", text::count(pins, "pin")));
    }
    if replay.refused.is_some() && model::busiest(&model.loads).1 <= args.capacity {
        let other = if args.segment.is_some() { "a smaller --segment" } else { "--segment" };
        notes.push(format!("the lower bound fits, so try `vtcm plan` or {other}"));
    }
    let (status, verdict) = match replay.refused {
        None => (Status::Fits, format!("fits in the pool, as {buffers}")),
        Some(_) if demand.has_gaps && lower_bound <= args.capacity => {
            (Status::Unknown, format!("unknown: the pool ran out, as {buffers} kept through gaps"))
        }
        Some(_) => (Status::Infeasible, format!("does not fit in the pool, as {buffers}")),
    };
    Report {
        model,
        status,
        verdict,
        capacity: Some(args.capacity),
        peak: Some(replay.touched.as_ref().map_or(0, Range::len)),
        lower_bound,
        details: vec![
            ("segment_bytes", args.segment.into()),
            ("most_used_bytes", replay.most_used.into()),
            ("refused", replay.refused.map(|(tensor, _)| model.row(tensor).id.as_str()).into()),
        ],
        failure: replay.refused.map(|(tensor, error)| {
            let step = model.tensors[tensor].steps().start;
            let cause = format!("the pool refused {:?}: {error}", model.row(tensor).id);
            Failure { step, cause, alive: model.alive(step) }
        }),
        traffic: None,
        notes,
    }
}
