//! Writes the sample models into a folder, for the fuzzer to start from.
//!
//! `cargo run -p vtcm-graph --example samples -- FOLDER`

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).context("give a folder")?);
    fs::create_dir_all(&folder)?;
    for (name, bytes) in vtcm_graph::samples::files() {
        fs::write(folder.join(name), bytes)?;
    }
    Ok(())
}
