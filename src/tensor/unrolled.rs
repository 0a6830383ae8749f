//! A loop that takes several entries a round. The builds for Hexagon unroll no loop of unknown length.

/// The entries in a round.
pub(super) const ROUND: usize = 8;

/// As `entries.iter().for_each(visit)`, for a `visit` of a few instructions.
#[inline(always)]
pub(super) fn for_each<T>(entries: &[T], mut visit: impl FnMut(&T)) {
    let (rounds, rest) = entries.as_chunks::<ROUND>();
    rounds.iter().for_each(|round| round.iter().for_each(&mut visit));
    rest.iter().for_each(visit);
}
