//! The descriptors that are in use, oldest first.

use core::cell::Cell;
use core::ptr;

use super::Descriptor;

/// A circular queue in the caller's storage, which never moves.
pub(super) struct Ring<'a> {
    slots: &'a [Descriptor],
    oldest: Cell<usize>,
    len: Cell<usize>,
}

impl<'a> Ring<'a> {
    pub(super) fn new(slots: &'a [Descriptor]) -> Self {
        Self { slots, oldest: Cell::new(0), len: Cell::new(0) }
    }

    pub(super) fn capacity(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn len(&self) -> usize {
        self.len.get()
    }

    pub(super) fn is_full(&self) -> bool {
        self.len() == self.capacity()
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &'a Descriptor> {
        (0..self.len()).filter_map(|age| self.slots.get(self.index(age)))
    }

    pub(super) fn front(&self) -> Option<&'a Descriptor> {
        self.iter().next()
    }

    pub(super) fn pop(&self) {
        self.oldest.set(self.index(1));
        self.len.set(self.len() - 1);
    }

    /// Takes the next slot, which is never the one taken last: the engine links onto that.
    pub(super) fn push(&self) -> Option<&'a Descriptor> {
        let slot = self.slots.get(self.index(self.len())).filter(|_| !self.is_full())?;
        self.len.set(self.len() + 1);
        Some(slot)
    }

    fn index(&self, age: usize) -> usize {
        let index = self.oldest.get() + age;
        index.checked_sub(self.capacity()).unwrap_or(index)
    }

    /// The address by which the engine knows `descriptor`, one of this ring's.
    pub(super) fn bus_address(&self, descriptor: &Descriptor) -> u32 {
        let offset = ptr::from_ref(descriptor).addr() - self.slots.as_ptr().addr();
        (self.bus_base() + offset) as u32
    }

    pub(super) fn at_bus_address(&self, address: u32) -> Option<&'a Descriptor> {
        self.slots.get((address as usize).checked_sub(self.bus_base())? / size_of::<Descriptor>())
    }

    /// A 64-bit host maps the ring low on the bus, clear of 0, which ends a chain.
    fn bus_base(&self) -> usize {
        if usize::BITS > 32 { 0x1000 } else { self.slots.as_ptr().expose_provenance() }
    }
}
