//! Cuts the operators into groups, and chooses the tensors that stay whole in VTCM between them.
//!
//! It is dynamic programming over the cuts. The state at a cut is the set of tensors that are *resident* there.

use std::collections::{BTreeMap, BTreeSet};

use crate::group::{self, Choice, Choices, Cost, Group, Shape, Tiling};
use crate::net::{Net, Role};

/// The states that are kept at a cut: so many of the cheapest, and as many of the smallest.
const BEAM: usize = 6;
/// Of the tensors that a group could leave resident, so many are chosen one by one, and the rest together.
const MOST_CHOSEN: usize = 3;

pub struct Plan {
    pub groups: Vec<Group>,
    pub resident: BTreeSet<usize>,
}

impl Plan {
    /// Each operator in one call, with every tensor going through DDR.
    pub fn whole(net: &Net) -> Self {
        let group =
            |node| Group { nodes: node..node + 1, shape: Shape::Tiled(Tiling::WHOLE), variant: 0 };
        Self { groups: (0..net.nodes.len()).map(group).collect(), resident: BTreeSet::new() }
    }
}

/// Traffic, and then work.
type Price = (u64, u64);

#[derive(Default)]
struct State {
    /// In order. It is listed only once the state is among those that are kept, and until then has what the last
    /// group added.
    resident: Vec<usize>,
    /// The sum of the residents' [`mark`]s, which stands for the set.
    key: u64,
    bytes: u64,
    price: Price,
    /// The group that led here, and the index of the state before that.
    last: Option<(Group, usize)>,
}

/// The plan with the least traffic whose groups each take at most `capacity`. Unless it `may_keep` tensors
/// resident, all pass between groups through DDR.
pub fn least_traffic(net: &Net, capacity: u64, may_keep: bool) -> Option<Plan> {
    let mut cuts = vec![vec![State::default()]];
    for end in 1..=net.nodes.len() {
        let mut reached = BTreeMap::new();
        group::each_ending_at(net, end, capacity, |choices| {
            for (index, state) in cuts[choices.nodes.start].iter().enumerate() {
                go_on(net, (capacity, may_keep), (index, state), choices, &mut reached);
            }
        });
        let mut states = Vec::from_iter(reached.into_values());
        states.sort_by_key(|state| state.price);
        if let Some(rest) = states.get_mut(BEAM..) {
            rest.sort_by_key(|state| state.bytes);
        }
        states.truncate(2 * BEAM);
        for state in &mut states {
            let Some((group, before)) = &state.last else { continue };
            let earlier = cuts[group.nodes.start][*before].resident.iter();
            state.resident.extend(earlier.filter(|&&value| net.values[value].readers.end > end));
            state.resident.sort();
        }
        cuts.push(states);
    }

    let (mut plan, mut state) =
        (Plan { groups: Vec::new(), resident: BTreeSet::new() }, cuts.last()?.first()?);
    while let Some((group, before)) = &state.last {
        plan.resident.extend(&state.resident);
        plan.groups.push(group.clone());
        state = &cuts[group.nodes.start][*before];
    }
    plan.groups.reverse();
    Some(plan)
}

/// A hash of `value`. If two sets had the same sum, a plan would be missed, but none would be wrong.
fn mark(value: usize) -> u64 {
    let spread = (value as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (spread ^ spread >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(27)
}

/// Whether the group is the first to have `value`, and a later one reads it.
fn can_leave_resident(net: &Net, choices: &Choices, value: usize) -> bool {
    let (value, nodes) = (&net.values[value], &choices.nodes);
    nodes.contains(&value.writer.unwrap_or(value.readers.start)) && value.readers.end > nodes.end
}

/// What a value costs that a group leaves resident. An end of the model still moves once.
fn resident_cost(net: &Net, value: usize) -> Cost {
    let traffic = if net.values[value].role == Role::Inner { 0 } else { net.values[value].bytes() };
    Cost { memory: net.room(value), traffic, ..Cost::default() }
}

/// The cost of the ends that are `in_ddr`.
fn ends_cost(net: &Net, (choices, choice): (&Choices, &Choice), in_ddr: &[usize]) -> Cost {
    // An input counts in full, so that no plan takes many calls to skip the few bytes that a stride leaves out.
    let cost = |&end: &usize| {
        let value = &net.values[choices.ends[end]];
        let least = if value.role == Role::Input { value.bytes() } else { 0 };
        Cost { traffic: choice.ends[end].traffic.max(least), ..choice.ends[end] }
    };
    in_ddr.iter().map(cost).sum()
}

/// Adds the states that `choices` lead to from one of those at their start.
fn go_on(
    net: &Net,
    (capacity, may_keep): (u64, bool),
    (index, state): (usize, &State),
    choices: &Choices,
    reached: &mut BTreeMap<u64, State>,
) {
    let fresh = Vec::from_iter(
        choices.ends.iter().copied().filter(|&it| may_keep && can_leave_resident(net, choices, it)),
    );
    let is_resident = |value: &usize| state.resident.binary_search(value).is_ok();
    let is_last_read = |value: &usize| net.values[*value].readers.end <= choices.nodes.end;
    let (mut key, mut bytes) = (state.key, state.bytes);
    for &value in choices.ends.iter().filter(|it| is_last_read(it) && is_resident(it)) {
        (key, bytes) = (key.wrapping_sub(mark(value)), bytes - net.room(value));
    }
    let is_inside = choices.nodes.start != 0 && choices.nodes.end != net.nodes.len();
    for subset in 0..1_usize << fresh.len().min(MOST_CHOSEN + 1) {
        let kept = fresh
            .iter()
            .enumerate()
            .filter(|(bit, _)| subset >> bit.min(&MOST_CHOSEN) & 1 != 0)
            .map(|it| *it.1);
        let base =
            Cost { memory: state.bytes, traffic: state.price.0, work: state.price.1, exposed: 0 };
        let base = base + kept.clone().map(|value| resident_cost(net, value)).sum();
        if base.memory > capacity {
            continue;
        }
        let added = Vec::from_iter(kept);
        let in_ddr = Vec::from_iter((0..choices.ends.len()).filter(|&end| {
            !is_resident(&choices.ends[end]) && !added.contains(&choices.ends[end])
        }));
        let priced = choices.all.iter().filter_map(|choice| {
            let outer = base + ends_cost(net, (choices, choice), &in_ddr);
            let variant = choice.variants.partition_point(|it| it.memory + outer.memory > capacity);
            let Cost { memory, traffic, work, exposed } = outer + *choice.variants.get(variant)?;
            // Spare VTCM can hide as much of the first loads and the last stores, if there are neighbours.
            let waited = exposed.saturating_sub(if is_inside { capacity - memory } else { 0 });
            Some(((traffic, work.saturating_add(waited)), choice.shape, variant))
        });
        let Some((price, shape, variant)) = priced.min_by_key(|it| it.0) else { continue };
        let key = added.iter().fold(key, |key, &value| key.wrapping_add(mark(value)));
        if reached.get(&key).is_none_or(|known| price < known.price) {
            let bytes = bytes + added.iter().map(|&value| net.room(value)).sum::<u64>();
            let last = Some((Group { nodes: choices.nodes.clone(), shape, variant }, index));
            reached.insert(key, State { resident: added, key, bytes, price, last });
        }
    }
}

/// The least capacity for which some plan has only the traffic that every plan has.
pub fn least_capacity(net: &Net) -> u64 {
    // All that crosses a cut is resident there.
    let mut changes = vec![0_u64; net.nodes.len() + 2];
    for (index, value) in net.values.iter().enumerate().filter(|(_, it)| it.readers.end != 0) {
        let first = value.writer.unwrap_or(value.readers.start) + 1;
        changes[first] = changes[first].wrapping_add(net.room(index));
        changes[value.readers.end] = changes[value.readers.end].wrapping_sub(net.room(index));
    }
    let running =
        |sum: &mut u64, more: u64| Some(sum.wrapping_add(more)).inspect(|now| *sum = *now);
    let crossing = Vec::from_iter(changes.into_iter().scan(0, running));
    let floors = (0..net.nodes.len()).map(|node| net.floor(node..node + 1));
    let floors = Vec::from_iter([0].into_iter().chain(floors).scan(0, running));

    let mut least = vec![0];
    for end in 1..=net.nodes.len() {
        let mut best = u64::MAX;
        // No group need be larger than this one operator with all its operands whole.
        let node = &net.nodes[end - 1];
        let whole: u64 = node.operands().flatten().map(|it| net.room(it.value)).sum();
        group::each_ending_at(net, end, least[end - 1].max(crossing[end - 1] + whole), |choices| {
            let start = choices.nodes.start;
            let (mut base, mut in_ddr) =
                (Cost { memory: crossing[start], ..Cost::default() }, Vec::new());
            for (end, &value) in choices.ends.iter().enumerate() {
                if can_leave_resident(net, choices, value) {
                    base += resident_cost(net, value);
                } else if net.values[value].writer.unwrap_or(net.values[value].readers.start)
                    >= start
                {
                    in_ddr.push(end);
                }
            }
            for choice in &choices.all {
                let outer = base + ends_cost(net, (choices, choice), &in_ddr);
                let costs = choice.variants.iter().map(|&variant| outer + variant);
                if let Some(cost) =
                    costs.take_while(|it| it.traffic <= floors[end] - floors[start]).last()
                {
                    best = best.min(cost.memory.max(least[start]));
                }
            }
        });
        least.push(if best == u64::MAX {
            least[end - 1].max(crossing[end - 1] + whole)
        } else {
            best
        });
    }
    least[net.nodes.len()]
}
