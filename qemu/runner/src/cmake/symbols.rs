//! Checks what a shared object exports and keeps of the library.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::project::printed;
use crate::{Options, setup};

/// What one trivial call may keep, with the C runtime's start-up code.
const MOST_BYTES_FOR_ONE_CALL: u64 = 512;

pub struct Function {
    pub name: String,
    section: String,
    /// In an object file, this is its offset in its section.
    address: u64,
    bytes: u64,
}

fn objdump(flag: &str, file: &Path, options: Options) -> Result<String> {
    printed(Command::new(setup::llvm_objdump(options.install_unasked)?).arg(flag).arg(file))
}

/// The functions that a file defines, whether or not it exports them.
pub fn functions(file: &Path, options: Options) -> Result<Vec<Function>> {
    let parse = |line: &str| {
        let (start, end) = line.split_once(" F .text")?;
        let number = |text: &str| u64::from_str_radix(text.split(' ').next()?, 16).ok();
        let (section, end) = end.split_once('\t')?;
        let (name, section) = (end.rsplit(' ').next()?.to_owned(), section.to_owned());
        Some(Function { name, section, address: number(start)?, bytes: number(end)? })
    };
    Ok(objdump("--syms", file, options)?.lines().filter_map(parse).collect())
}

/// A function with several names counts once.
fn bytes(functions: &[Function]) -> u64 {
    let by_place = functions.iter().map(|f| ((&f.section, f.address), f.bytes));
    BTreeMap::from_iter(by_place).values().sum()
}

/// `build` has the shared objects of `cmake/tests`.
pub fn check_shared_objects(build: &Path, library: &Path, options: Options) -> Result<()> {
    let whole = functions(library, options)?;
    let crowded = whole.iter().find(|f| f.name.starts_with("vtcm_") && f.address != 0);
    ensure!(crowded.is_none(), "{:?} shares its section", crowded.map(|function| &function.name));

    let objects = [
        ("libone_call.so", "one_call", MOST_BYTES_FOR_ONE_CALL),
        ("libskel.so", "skel_load", bytes(&whole) / 4),
    ];
    for (file, own_function, most_bytes) in objects {
        let table = objdump("--dynamic-syms", &build.join(file), options)?;
        let defined = table.lines().filter(|line| line.starts_with('0') && !line.contains("*UND*"));
        let exported: Vec<_> = defined.filter_map(|line| line.rsplit(' ').next()).collect();
        ensure!(exported == [own_function], "{file} exports {exported:?}");
        ensure!(!table.contains(" vtcm_"), "{file} asks the loader for a part of vtcm:\n{table}");

        let kept = bytes(&functions(&build.join(file), options)?);
        ensure!(
            (1..=most_bytes).contains(&kept),
            "{file} has {kept} B of code, and may have {most_bytes}"
        );
    }
    Ok(())
}
