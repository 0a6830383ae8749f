//! Seeded property tests of the pool against a shadow map of its region.
//!
//! A failure prints its seed. `VTCM_SEEDS=10000 cargo test --test pool` searches for longer.

use vtcm::{Pool, Slot};
use vtcm_testkit::Rng;

use crate::run::{Outcomes, Run};
use crate::shadow::{Request, Shadow};

const STEPS: usize = 400;

#[derive(Clone, Copy)]
struct Setup {
    granule: usize,
    /// The region's size, to within a quarter.
    len: usize,
    slots: usize,
    last_look: bool,
    /// The most bytes in a segment, and the highest alignment.
    largest: usize,
    boundaries: bool,
}

const VTCM: Setup = Setup {
    granule: 128,
    len: 128 << 10,
    slots: 2048,
    last_look: true,
    largest: 8192,
    boundaries: false,
};

/// A number in `1..=most`, as likely in one octave as in another.
fn log_uniform(rng: &mut Rng, most: usize) -> usize {
    let octave = 1 << rng.below(most.ilog2() as usize + 1);
    (octave + rng.below(octave)).min(most)
}

fn random_request(rng: &mut Rng, setup: &Setup) -> Request {
    let len = log_uniform(rng, setup.largest);
    // Exact fits are where off-by-one errors show.
    let len = if rng.below(2) == 0 { len.next_multiple_of(setup.granule) } else { len };
    let any_align = 1 << rng.below(setup.largest.ilog2() as usize + 1);
    let bounded = setup.boundaries && rng.below(3) != 0;
    Request {
        segments: if rng.below(2) == 0 { 1 } else { log_uniform(rng, 24) },
        len,
        align: if rng.below(3) == 0 { setup.granule } else { any_align },
        boundary: bounded.then(|| len.next_power_of_two() << rng.below(4)),
    }
}

struct NameOnPanic(u64);

impl Drop for NameOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the seed was {}", self.0);
        }
    }
}

fn run_seed(seed: u64, setup: &Setup, outcomes: &mut Outcomes) {
    let _name = NameOnPanic(seed);
    let rng = &mut Rng::new(seed);
    // The same low address bits every time, wherever the heap puts the memory.
    let period = 16 * setup.largest;
    let mut memory = vec![0; setup.len + 2 * period];
    let start = memory.as_ptr().align_offset(period) + rng.below(period);
    let region = &mut memory[start..][..setup.len - rng.below(setup.len / 4)];
    let base = region.as_ptr().addr();
    let shadow = Shadow::new(base..base + region.len(), setup.granule);
    let mut slots = vec![Slot::EMPTY; setup.slots];
    let pool = Pool::with_granule(region, &mut slots, setup.granule).unwrap();
    let mut run = Run::new(&pool, shadow, setup.slots, setup.last_look);
    for _ in 0..STEPS {
        let index = rng.below(run.buffers());
        let outcome = match rng.below(if run.buffers() == 0 { 1 } else { 10 }) {
            0..6 => run.alloc(random_request(rng, setup)),
            6..9 => run.free(index),
            _ => run.shrink(index, rng.below(run.capacity_of(index) + 1)),
        };
        *outcomes.entry(outcome).or_default() += 1;
        run.compare();
    }
    while run.buffers() > 0 {
        run.free(rng.below(run.buffers()));
        run.compare();
    }
}

/// Runs many seeds, which must between them give each of the `expected` outcomes.
fn explore(setup: Setup, expected: &[&str]) {
    let seeds = std::env::var("VTCM_SEEDS").map_or(40, |text| text.parse().unwrap());
    let mut outcomes = Outcomes::new();
    (0..seeds).for_each(|seed| run_seed(seed, &setup, &mut outcomes));
    for outcome in expected {
        assert!(outcomes.contains_key(outcome), "no {outcome:?} in {outcomes:?}");
    }
}

const USUAL: &[&str] = &["scattered", "fragmented", "exhausted", "shrunk by whole blocks"];
const BOUNDED: &[&str] = &["one block within boundaries", "scattered within boundaries"];

#[test]
fn refuses_only_what_cannot_fit() {
    explore(VTCM, USUAL);
}

#[test]
fn many_small_blocks() {
    explore(Setup { len: 32 << 10, largest: 512, ..VTCM }, USUAL);
}

#[test]
fn segments_stay_within_boundaries() {
    explore(Setup { boundaries: true, ..VTCM }, BOUNDED);
}

#[test]
fn small_granules() {
    explore(Setup { granule: 1, len: 2048, largest: 128, ..VTCM }, USUAL);
    explore(Setup { granule: 8, len: 8192, largest: 512, boundaries: true, ..VTCM }, BOUNDED);
}

#[test]
fn granules_larger_than_most_segments() {
    explore(Setup { granule: 2048, largest: 4096, boundaries: true, ..VTCM }, BOUNDED);
}

#[test]
fn regions_of_more_granules_than_the_bins_tell_apart() {
    explore(Setup { granule: 1, len: 4 << 20, largest: 512 << 10, ..VTCM }, USUAL);
}

#[test]
fn slots_run_out() {
    explore(Setup { slots: 32, boundaries: true, ..VTCM }, &["no slot", "too few slots"]);
    explore(Setup { slots: 2, ..VTCM }, &["no slot", "one block"]);
}

#[test]
fn without_the_last_look_only_tight_holes_are_missed() {
    let missed = &["missed by the bounded search", "scattered"];
    explore(Setup { last_look: false, ..VTCM }, missed);
    explore(Setup { last_look: false, boundaries: true, ..VTCM }, missed);
}

/// Random requests seldom end exactly on a boundary, so try every small shape in every small hole.
#[test]
fn every_small_layout_in_every_hole_across_pages() {
    const PAGE: usize = 8;
    let mut memory = [0; 6 * PAGE];
    let aligned = memory.as_ptr().align_offset(PAGE);
    let holes = (0..PAGE).flat_map(|start| (4..=4 * PAGE).map(move |len| start..start + len));
    for (hole, granule) in holes.flat_map(|hole| [(hole.clone(), 1), (hole, 2)]) {
        let region = &mut memory[aligned..][hole];
        let base = region.as_ptr().addr();
        let shadow = Shadow::new(base..base + region.len(), granule);
        let mut slots = [Slot::EMPTY; 8];
        let pool = Pool::with_granule(region, &mut slots, granule).unwrap();
        let mut run = Run::new(&pool, shadow, 8, true);
        for (segments, len) in (1..=6).flat_map(|count| (1..=PAGE).map(move |len| (count, len))) {
            for align in [1, 2, 4] {
                run.alloc(Request { segments, len, align, boundary: Some(PAGE) });
                if run.buffers() > 0 {
                    run.free(0);
                }
            }
        }
    }
}
