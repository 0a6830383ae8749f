//! What surrounds the engine: a core, its VTCM and its memory.

use core::fmt;
use core::ops::Range;

/// The cores whose engines differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Core {
    /// Refuses to bypass the cache for a VTCM destination.
    V68 = 68,
    /// Allows that bypass.
    V73 = 73,
    /// Adds the wide 2D descriptor.
    V75 = 75,
}

impl Core {
    /// Oldest first.
    pub const ALL: [Self; 3] = [Self::V68, Self::V73, Self::V75];

    /// The core with this number, such as 68.
    pub fn from_version(version: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|&core| core as u32 == version)
    }
}

impl fmt::Display for Core {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "v{}", *self as u32)
    }
}

/// What decides whether a descriptor is valid.
#[derive(Clone, Debug)]
pub struct Device {
    /// The instruction set.
    pub core: Core,
    /// The addresses of VTCM.
    pub vtcm: Range<u32>,
}

/// The address space that holds descriptors and their data.
pub trait Memory {
    /// Reads an aligned word.
    fn read(&self, address: u32) -> u32;
    /// Writes an aligned word.
    fn write(&mut self, address: u32, word: u32);
    /// Copies `len` bytes. Neither range holds address 0 or wraps.
    fn copy(&mut self, dst: u32, src: u32, len: u32);
}
