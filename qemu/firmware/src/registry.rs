//! The tests or benchmark cases of an image, collected by the linker, so that a new file needs
//! only its `mod` line.

use alloc::vec::Vec;
use core::{hint::black_box, slice};

/// A test or a benchmark case.
pub struct Entry {
    /// What filters match and reports show.
    pub name: &'static str,
    /// Takes the scratchpad.
    pub run: fn(&mut [u8]),
}

/// Adds an [`Entry`] to the image.
#[macro_export]
macro_rules! register {
    ($name:expr, $run:expr) => {
        const _: () = {
            #[used]
            #[unsafe(link_section = "registry")]
            static ENTRY: $crate::registry::Entry =
                $crate::registry::Entry { name: $name, run: $run };
        };
    };
}

// The linker defines these around a section whose name is an identifier.
unsafe extern "C" {
    static __start_registry: u8;
    static __stop_registry: u8;
}

/// Every entry, in order of name.
pub fn entries() -> Vec<&'static Entry> {
    let start = black_box(&raw const __start_registry);
    let len = (&raw const __stop_registry as usize - start as usize) / size_of::<Entry>();
    // SAFETY: only `register!` puts anything in the section, so it is an array of entries.
    let mut entries: Vec<_> =
        unsafe { slice::from_raw_parts(start.cast::<Entry>(), len) }.iter().collect();
    entries.sort_unstable_by_key(|entry| entry.name);
    entries
}
