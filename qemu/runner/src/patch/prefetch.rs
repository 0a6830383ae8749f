//! Makes `l2fetch` fault on its start address, as it does on a device. QEMU ignores the instruction.

use anyhow::Result;

use super::elf::Elf;
use super::{PARSE_BITS, put};

/// The register that holds the address, in both instructions.
const ADDRESS: u32 = 0x1F << 16;
const SHAPE: u32 = 0x1F << 8;
/// `l2fetch(Rs,Rt)` and `l2fetch(Rs,Rtt)`.
const L2FETCH: [u32; 2] = [0xA600_0000, 0xA680_0000];
/// `v0.tmp = vmem(Rs+#0)`. It reads the address's vector, which is in the same page, and changes no
/// register. Only scalar arithmetic may share a packet with `l2fetch`, so nothing uses the result.
const DISCARDED_LOAD: u32 = 0x2800_0040;

/// Replaces each `l2fetch` in its own packet, so packet counts do not change.
pub fn turn_into_loads(file: &mut [u8]) -> Result<()> {
    let mut loads = Vec::new();
    for code in Elf::parse(file)?.code()? {
        let words = code.bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let offsets = (code.file_offset..).step_by(4);
        loads.extend(offsets.zip(words).filter_map(|(at, word)| Some((at, as_load(word)?))));
    }
    loads.into_iter().for_each(|(offset, load)| put(file, offset, &load.to_le_bytes()));
    Ok(())
}

fn as_load(word: u32) -> Option<u32> {
    let is_duplex = word & PARSE_BITS == 0;
    let is_l2fetch = !is_duplex && L2FETCH.contains(&(word & !(ADDRESS | SHAPE | PARSE_BITS)));
    is_l2fetch.then_some(DISCARDED_LOAD | word & (ADDRESS | PARSE_BITS))
}
