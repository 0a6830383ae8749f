//! Generated traces. In a perfect packing, the tensors are cut from one block of time and memory,
//! so they fit its height exactly, with no byte to spare at any step.

use alloc::{vec, vec::Vec};

use vtcm::plan::Tensor;

use crate::Rng;

/// The height of a perfect packing.
pub const HEIGHT: usize = 1 << 20;
const GRAIN: usize = 1024;

/// Cuts the block in two, across time or across memory, and goes on with one of the larger parts.
pub fn guillotine(rng: &mut Rng, count: usize) -> Vec<Tensor> {
    let mut parts = vec![(0..1024, HEIGHT / GRAIN)];
    while parts.len() < count {
        let picks = [rng.below(parts.len()), rng.below(parts.len())];
        let pick = picks.into_iter().max_by_key(|&at| parts[at].0.len() * parts[at].1).unwrap();
        let (steps, size) = parts[pick].clone();
        if rng.below(2) == 0 && steps.len() > 1 {
            let cut = steps.start + 1 + rng.below(steps.len() - 1);
            parts[pick].0.end = cut;
            parts.push((cut..steps.end, size));
        } else if size > 1 {
            parts[pick].1 = 1 + rng.below(size - 1);
            parts.push((steps, size - parts[pick].1));
        }
    }
    shuffled(rng, parts.into_iter().map(|(steps, size)| Tensor::new(steps, size * GRAIN)).collect())
}

/// At each step up to three neighbours die, and their space is cut anew. About `alive` tensors are
/// alive at once, and no straight cut runs through the packing.
pub fn interlocked(rng: &mut Rng, count: usize, alive: usize) -> Vec<Tensor> {
    let (mut live, mut dead, mut now) = (vec![(0, HEIGHT / GRAIN)], Vec::new(), 0);
    let tensor = |born, now, size| Tensor::new(born..now, size * GRAIN);
    while dead.len() + live.len() < count {
        let dying = (1 + rng.below(3)).min(live.len());
        let (at, mut space) = (rng.below(live.len() - dying + 1), 0);
        let cuts = rng.below(2) + usize::from(live.len() < alive) * (1 + rng.below(2));
        for (born, size) in live.drain(at..at + dying) {
            dead.extend((born < now).then(|| tensor(born, now, size)));
            space += size;
        }
        for _ in 0..cuts.min(space - 1) {
            let size = 1 + rng.below(space - 1);
            if size < space {
                live.insert(at, (now, size));
                space -= size;
            }
        }
        live.insert(at, (now, space));
        now += usize::from(now > 0 || live.len() >= alive);
    }
    dead.extend(live.into_iter().map(|(born, size)| tensor(born, now + 1, size)));
    shuffled(rng, dead)
}

/// One tensor of up to 64 KiB is born at each step, and lives for 2 to `longest` steps.
pub fn short_lived(rng: &mut Rng, count: usize, longest: usize) -> Vec<Tensor> {
    (0..count)
        .map(|born| Tensor::new(born..born + 2 + rng.below(longest - 1), 1 + rng.below(64 << 10)))
        .collect()
}

pub fn shuffled(rng: &mut Rng, mut tensors: Vec<Tensor>) -> Vec<Tensor> {
    for last in 1..tensors.len() {
        tensors.swap(last, rng.below(last + 1));
    }
    tensors
}
