//! Holds every function of a linked Hexagon image to the library's bound on stack.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Error, Result, ensure};
use object::{Object, ObjectSection, SectionKind};

use super::call_graph::CallGraph;
use crate::{Options, setup};

const MOST_BYTES: u32 = 3072;
const DISASSEMBLE: [&str; 5] =
    ["-d", "-C", "--no-show-raw-insn", "--mcpu=hexagonv68", "--mattr=+hvxv68,+hvx-length128b"];

pub fn check(image: &Path, options: Options) -> Result<()> {
    let (objdump, path) =
        (setup::llvm_objdump(options.install_unasked)?, image.display().to_string());
    let disassembly = setup::output(&objdump, &[&DISASSEMBLE[..], &[&path]].concat())?;
    let graph = CallGraph::new(&disassembly, &constants(&fs::read(image)?)?).map_err(Error::msg)?;
    // A C pool keeps the addresses of the code that calls its hooks.
    let mut bounds = graph.bounds(|name| name == "vtcm_pool_init");
    bounds.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
    ensure!(bounds.len() > 100, "only {} functions were found", bounds.len());
    println!("the deepest of {} functions takes {} B of stack", bounds.len(), bounds[0].1);
    for &(name, bytes) in bounds.iter().take_while(|&&(_, bytes)| bytes > MOST_BYTES) {
        println!("{name} takes {bytes} B. Its deepest direct calls are:");
        graph.deepest_chain(name).iter().for_each(|(name, frame)| println!("{frame:8} {name}"));
    }
    ensure!(bounds[0].1 <= MOST_BYTES, "that is over {MOST_BYTES} B");
    Ok(())
}

/// The words of the image that are not code, by address.
fn constants(image: &[u8]) -> Result<BTreeMap<u32, u32>> {
    let (file, mut words) = (object::File::parse(image)?, BTreeMap::new());
    for section in file.sections().filter(|it| it.address() != 0 && it.kind() != SectionKind::Text)
    {
        let values = section.data()?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        words.extend((section.address() as u32..).step_by(4).zip(values));
    }
    Ok(words)
}
