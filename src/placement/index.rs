//! Finds a byte in a chain of extents in logarithmic time, with one more link in each.
//!
//! The nodes after the head are read as a row of perfect binary trees in pre-order, each a level
//! higher than the last. A node's `skip` leads past its subtree, and the two nodes' `position`s say how
//! many bytes that is. A leaf's `skip` is its `next`.
//!
//! ```text
//! next   0 -> 1 -> 2 -> 3 -> 4 -> 5 -> 6 -> 7 -> 8 -> 9 -> 10 -> 11
//! skip        '--------------^    '--------------^'--------------^
//!                            '-----------------------------------^
//! ```
//!
//! A subtree that holds the chain's last node is *open*. Its root's `skip` leads back to its parent
//! instead, which is all that appending needs. Positions wrap, so a search sees such a skip as too
//! long. No other link points backwards, so the first node can leave in constant time.
//!
//! The head is in no tree. Its `skip` is the last node, if that is another, and its `position` is the
//! height of that node's subtree.

use core::ptr;

use super::Node;
use crate::layout::Extent;

/// A window that slides for ever would otherwise have ever higher trees.
const MAX_HEIGHT: usize = 15;

/// See [`Extent::find`](crate::layout::Extent::find). `node` is not a head.
#[inline(always)]
pub(super) fn find<'a>(mut node: &'a Node<'a>, len: usize) -> (&'a Node<'a>, usize) {
    let last = node.position.get().wrapping_add(len - 1);
    let mut left = len - 1;
    while left >= node.payload.get() {
        let from = node.position.get();
        let skip = node.skip.get().filter(|skip| skip.position.get().wrapping_sub(from) <= left);
        let Some(next) = skip.or(node.next.get()) else { break };
        (node, left) = (next, last.wrapping_sub(next.position.get()));
    }
    (node, left + 1)
}

/// As [`find`], from a head.
#[inline(always)]
pub(super) fn find_from_head<'a>(head: &'a Node<'a>, len: usize) -> (&'a Node<'a>, usize) {
    match head.next.get() {
        Some(next) if len > head.payload.get() => next.find(len - head.payload.get()),
        _ => (head, len),
    }
}

/// The last node that has been indexed.
#[inline(always)]
pub(super) fn last<'a>(head: &'a Node<'a>) -> &'a Node<'a> {
    head.skip.get().unwrap_or(head)
}

/// Starts an index at `head`, as if it were the last node too.
#[inline(always)]
pub(super) fn start(head: &Node<'_>) {
    head.skip.set(None);
}

/// Indexes the nodes that follow the [`last`].
#[inline(always)]
pub(super) fn extend<'a>(head: &'a Node<'a>) {
    let (mut tail, mut height) = match (head.skip.get(), head.next.get()) {
        (Some(tail), _) => (tail, head.position.get()),
        (None, Some(first)) => {
            first.skip.set(None);
            (first, 0)
        }
        (None, None) => return,
    };
    while let Some(node) = tail.next.get() {
        node.position.set(tail.position.get().wrapping_add(tail.payload.get()));
        let parent;
        (parent, height) = if height == 0 { close(tail, node) } else { (Some(tail), height - 1) };
        node.skip.set(parent);
        tail = node;
    }
    head.skip.set(Some(tail));
    head.position.set(height);
}

/// Closes the subtrees that end with `leaf`. Returns the parent and the height of `next`, which follows.
#[inline(always)]
fn close<'a>(leaf: &'a Node<'a>, next: &'a Node<'a>) -> (Option<&'a Node<'a>>, usize) {
    let (mut closed, mut height) = (leaf, 0);
    loop {
        match closed.skip.replace(Some(next)) {
            Some(parent) if is(parent.next.get(), closed) => return (Some(parent), height),
            // A subtree ends with its root's second child.
            Some(parent) => (closed, height) = (parent, height + 1),
            None => return (None, MAX_HEIGHT.min(height + 1)),
        }
    }
}

/// Indexes the chain of `head` anew.
#[inline(never)]
pub(super) fn rebuild<'a>(head: &'a Node<'a>) {
    start(head);
    extend(head);
}

/// Takes `head` off its chain, and returns the new head.
#[inline(always)]
pub(super) fn detach<'a>(head: &'a Node<'a>) -> Option<&'a Node<'a>> {
    let heir = head.next.take()?;
    // If its subtree is open, so is that of one child, which becomes a root.
    let first = heir.next.get();
    let open = first
        .and_then(|first| if is(first.skip.get(), heir) { Some(first) } else { first.skip.get() });
    if let Some(child) = open.filter(|child| is(child.skip.get(), heir)) {
        child.skip.set(None);
    }
    heir.skip.set(first.and(head.skip.get()));
    heir.position.set(head.position.get());
    Some(heir)
}

#[inline(always)]
fn is<'a>(link: Option<&'a Node<'a>>, node: &'a Node<'a>) -> bool {
    link.is_some_and(|link| ptr::eq(link, node))
}
