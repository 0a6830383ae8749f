//! The simulated device's memory.
#![expect(unsafe_code)]

use core::cell::Cell;
use std::alloc::System;
use std::vec::Vec;
use std::{ptr, vec};

use crate::pool::{Pool, Slot};

/// A Hexagon DSP's VTCM and DDR.
#[derive(Debug)]
pub struct Device {
    memory: Vec<Cell<u8>>,
    slots: Vec<core::cell::UnsafeCell<Slot>>,
    lent: Cell<bool>,
}

impl Device {
    /// A v66 device, with 256 KiB of VTCM.
    pub fn v66() -> Self {
        Self::with_vtcm(256 << 10)
    }

    /// A v68 device, with 4 MiB of VTCM.
    pub fn v68() -> Self {
        Self::with_vtcm(4 << 20)
    }

    /// A v73 device, with 8 MiB of VTCM.
    pub fn v73() -> Self {
        Self::with_vtcm(8 << 20)
    }

    /// A device with `len` bytes of VTCM.
    pub fn with_vtcm(len: usize) -> Self {
        let slots = (0..=len / 128).map(|_| Slot::EMPTY.into()).collect();
        Self { memory: vec![Cell::new(0xCD); len + 4096], slots, lent: Cell::new(false) }
    }

    /// The pool over the device's VTCM, with a DDR heap.
    ///
    /// # Panics
    /// If called twice, or if the VTCM's size is one that no pool can have.
    #[expect(clippy::expect_used)]
    pub fn pool(&self) -> Pool<'_> {
        assert!(!self.lent.replace(true), "a device has one pool");
        let start = self.memory.as_ptr().cast::<u8>().cast_mut();
        let base = start.wrapping_add(start.align_offset(4096));
        let slots = self.slots.as_ptr().cast::<Slot>().cast_mut();
        // SAFETY: the memory and the slots are in cells, live as long as `self`, and are lent once.
        let pool = unsafe {
            let slots = &mut *ptr::slice_from_raw_parts_mut(slots, self.slots.len());
            Pool::from_raw(base, self.memory.len() - 4096, slots)
        };
        pool.expect("the VTCM's size suits a pool").with_ddr(&System)
    }
}
