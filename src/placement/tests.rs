//! What the public API cannot reach: corrupt bookkeeping, and regions that are not memory.

use std::vec::Vec;

use super::region::MAX_REGION;
use super::{Blocks, CheckedRegion, Node, Placement, index};
use crate::error::Error;
use crate::layout::Layout;

fn nodes<'a>() -> [Node<'a>; 12] {
    [const { Node::new() }; 12]
}

fn flat(len: usize) -> Layout {
    Layout::flat(len).unwrap()
}

/// Has a buffer of two extents, two holes in one bin, a sliver, and spare slots.
fn busy<'a>(nodes: &'a [Node<'a>]) -> Placement<'a> {
    let mut placement = Placement::new(CheckedRegion::new(0x8000..0xC000, 128, nodes).unwrap());
    let tile = flat(2048).align_to(2048).unwrap();
    let tiles = [(); 8].map(|()| placement.place(tile).unwrap());
    [0, 2, 4, 6].into_iter().for_each(|index| placement.release(tiles[index]));
    placement.place(Layout::segmented(2, 2000).unwrap()).unwrap();
    placement
        .truncate(Blocks { head: tiles[7], capacity: 2048, segment_len: 128, stride: 128 }, 128);
    placement.check().unwrap();
    placement
}

#[track_caller]
fn assert_corrupt(placement: &Placement, what: core::fmt::Arguments) {
    assert!(matches!(placement.check(), Err(Error::Corrupt { .. })), "{what} went unnoticed");
}

#[test]
fn check_notices_any_wrong_field_of_any_node() {
    let nodes = nodes();
    let placement = busy(&nodes);
    for (index, node) in nodes.iter().enumerate() {
        let live = placement.is_live(node);
        let listed = live && node.gap.get() != 0;
        let numbers =
            [(&node.start, live), (&node.end, live), (&node.gap, live), (&node.bin, listed)];
        for (field, (cell, _)) in numbers.iter().enumerate().filter(|(_, (_, valid))| *valid) {
            let right = cell.get();
            for wrong in [right + 1, right + 128, right.wrapping_sub(128), usize::MAX] {
                cell.set(wrong);
                assert_corrupt(&placement, format_args!("node {index}, number {field}"));
            }
            cell.set(right);
        }
        let links = [
            (&node.below, live),
            (&node.above, live),
            (&node.newer, listed),
            (&node.older, listed || !live),
            (&node.next, node.next.get().is_none()),
        ];
        for (field, (cell, _)) in links.iter().enumerate().filter(|(_, (_, valid))| *valid) {
            let right = cell.get();
            for wrong in nodes.iter().map(Some).chain([None]) {
                if wrong.map(core::ptr::from_ref) != right.map(core::ptr::from_ref) {
                    cell.set(wrong);
                    assert_corrupt(&placement, format_args!("node {index}, link {field}"));
                }
            }
            cell.set(right);
        }
    }
    placement.check().unwrap();
}

#[test]
fn check_notices_a_broken_chain() {
    let nodes = nodes();
    let placement = busy(&nodes);
    let head = nodes.iter().find(|node| node.next.get().is_some()).unwrap();
    let tail = head.next.get();
    for next in [None, Some(head), Some(placement.origin), placement.spare] {
        head.next.set(next);
        assert_corrupt(&placement, format_args!("a wrong next extent"));
    }
    head.next.set(tail);
    for payload in [0, 2049] {
        head.payload.set(payload);
        assert_corrupt(&placement, format_args!("a payload of {payload}"));
    }
}

#[test]
fn check_notices_wrong_counters_and_bins() {
    let faults: [fn(&mut Placement); 8] = [
        |placement| placement.used -= 128,
        |placement| placement.peak = 0,
        |placement| placement.buffers += 1,
        |placement| placement.buffers = usize::MAX,
        |placement| placement.extra_extents = 0,
        |placement| placement.limit += 128,
        |placement| placement.spare = None,
        |placement| placement.bins.pop(placement.origin.bin.get(), None),
    ];
    for (index, fault) in faults.into_iter().enumerate() {
        let nodes = nodes();
        let mut placement = busy(&nodes);
        fault(&mut placement);
        assert_corrupt(&placement, format_args!("fault {index}"));
    }
}

#[test]
fn the_largest_regions_work_at_both_ends_of_the_address_space() {
    for start in [0, usize::MAX - MAX_REGION] {
        for granule in [1, 128, 1 << 29] {
            let nodes = nodes();
            let region = CheckedRegion::new(start..start + MAX_REGION, granule, &nodes).unwrap();
            let mut placement = Placement::new(region);
            let capacity = placement.stats().capacity;
            let bytes = |len| flat(len).align_to(1).unwrap();
            for lens in [&[capacity][..], &[1, capacity - granule], &[capacity - 2 * granule, 1, 1]]
            {
                let blocks: Vec<_> = lens.iter().map(|&len| placement.place(bytes(len))).collect();
                assert_eq!(placement.stats().free, 0);
                placement.check().unwrap();
                blocks.into_iter().for_each(|block| placement.release(block.unwrap()));
            }
            assert!(placement.place(bytes(capacity + 1)).is_err());
            assert_eq!(placement.stats().largest_hole, capacity);
        }
    }
    let nodes = nodes();
    assert!(matches!(CheckedRegion::new(0..1 << 31, 128, &nodes), Err(Error::BadRegion { .. })));
}

#[test]
fn a_suspended_placement_refuses_every_request() {
    let nodes = nodes();
    let mut placement = busy(&nodes);
    let layouts = [flat(1), flat(2048), flat(200).within(256).unwrap()];
    placement.set_suspended(true);
    for layout in layouts {
        assert!(matches!(placement.place(layout), Err(Error::Yielded)));
    }
    placement.set_suspended(false);
    assert!(layouts.into_iter().all(|layout| placement.place(layout).is_ok()));
}

#[test]
fn a_search_of_a_sliding_window_is_right_and_takes_few_steps() {
    const WINDOW: usize = 1000;
    let nodes = Vec::from_iter((0..6 * WINDOW).map(|_| Node::new()));
    let number = |node: &Node| {
        (core::ptr::from_ref(node).addr() - nodes.as_ptr().addr()) / size_of::<Node>()
    };
    nodes.iter().for_each(|node| node.payload.set(3));
    nodes[1].position.set(usize::MAX - 5000);
    let (mut head, mut most_steps) = (&nodes[0], 0);
    for last in 1..nodes.len() {
        index::last(head).next.set(Some(&nodes[last]));
        index::extend(head);
        if last > WINDOW {
            let old = head;
            head = index::detach(old).unwrap();
            // As its slot's next use may, so that a stale link would mislead a search.
            old.position.set(nodes[last].position.get());
        }
        let first = number(head);
        for wanted in (first + 1..=last).rev().step_by(97) {
            let (found, len) = index::find_from_head(head, 3 * (wanted - first) + 2);
            assert_eq!((number(found), len), (wanted, 2));
            let step = |&at: &usize| {
                let skip = nodes[at].skip.get().map(number);
                assert!(skip.is_none_or(|skip| skip > first), "a link leaves the trees");
                (at != wanted)
                    .then(|| skip.filter(|skip| (at..=wanted).contains(skip)).unwrap_or(at + 1))
            };
            most_steps = most_steps.max(core::iter::successors(Some(first + 1), step).count());
        }
    }
    assert!(most_steps <= 4 * WINDOW.ilog2() as usize, "{most_steps} steps");
}
