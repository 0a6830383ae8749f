//! The record of one block and of the hole behind it.

use core::cell::Cell;

use crate::layout::Extent;

pub(super) type Link<'a> = Cell<Option<&'a Node<'a>>>;

/// A used block, `start..end`, and the `gap` free bytes that follow it.
///
/// Other threads read a live buffer's `start` and the fields after it without the pool's lock, so
/// only the owner of that buffer may write them.
#[repr(C, align(8))] // Neighbouring fields can be loaded and stored in pairs.
pub(crate) struct Node<'a> {
    pub(super) end: Cell<usize>,
    pub(super) gap: Cell<usize>,
    /// The neighbours in address order.
    pub(super) below: Link<'a>,
    pub(super) above: Link<'a>,
    /// The neighbours in the hole's bin, and that bin. Valid while `gap` is not zero, but `older`
    /// also links the spare nodes.
    pub(super) newer: Link<'a>,
    pub(super) older: Link<'a>,
    pub(super) bin: Cell<usize>,
    pub(super) start: Cell<usize>,
    /// Valid in a chain of several extents.
    pub(super) payload: Cell<usize>,
    /// The buffer's next extent. `None` in a spare node.
    pub(super) next: Link<'a>,
    /// See [`index`](super::index) for these two.
    pub(super) skip: Link<'a>,
    pub(super) position: Cell<usize>,
}

impl Node<'_> {
    pub(crate) const fn new() -> Self {
        Self {
            start: Cell::new(0),
            payload: Cell::new(0),
            next: Cell::new(None),
            end: Cell::new(0),
            gap: Cell::new(0),
            below: Cell::new(None),
            above: Cell::new(None),
            bin: Cell::new(0),
            skip: Cell::new(None),
            position: Cell::new(0),
            newer: Cell::new(None),
            older: Cell::new(None),
        }
    }

    /// The size of the used block. Only the origin's is zero.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.end.get() - self.start.get()
    }

    /// The end of the hole, where the next block starts.
    #[inline]
    pub(super) fn limit(&self) -> usize {
        self.end.get() + self.gap.get()
    }
}

impl<'a> Extent for &'a Node<'a> {
    #[inline]
    fn start(self) -> usize {
        self.start.get()
    }

    #[inline]
    fn payload(self) -> usize {
        self.payload.get()
    }

    #[inline]
    fn next(self) -> Option<Self> {
        self.next.get()
    }

    #[inline]
    fn find(self, len: usize) -> (Self, usize) {
        super::index::find(self, len)
    }
}
