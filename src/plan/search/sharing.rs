//! Tensors that take the bytes of others. The planner places each chain of them as one item.

use super::scratch::{NONE, Table};
use crate::plan::Tensor;

/// For each tensor, the one that takes its bytes.
#[derive(Clone, Copy)]
pub(super) struct Heirs<'a>(&'a [usize]);

impl<'a> Heirs<'a> {
    /// `words` has one for each tensor, and the checker has accepted the donors.
    pub fn new(tensors: &[Tensor], words: &'a mut [usize]) -> Self {
        words.fill(NONE);
        for (heir, tensor) in tensors.iter().enumerate() {
            words.put(tensor.donor().unwrap_or(NONE), heir);
        }
        Self(words)
    }

    /// `first`, and each tensor that has its bytes after it.
    pub fn chain(self, first: usize) -> impl Iterator<Item = usize> {
        core::iter::successors(Some(first), move |&at| {
            self.0.get(at).copied().filter(|&it| it != NONE)
        })
    }

    /// Gives every tensor the offset of the first in its chain.
    pub fn spread(self, tensors: &[Tensor], offsets: &mut [usize]) {
        for (first, _) in tensors.iter().enumerate().filter(|(_, tensor)| tensor.donor().is_none())
        {
            let offset = offsets.at(first);
            self.chain(first).for_each(|heir| offsets.put(heir, offset));
        }
    }
}
