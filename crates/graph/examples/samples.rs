//! Writes the sample models into a folder, with so many random int8 networks. The fuzzer starts from them.
//!
//! `cargo run -p vtcm-graph --example samples -- FOLDER [COUNT]`

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use vtcm_graph::samples;

fn main() -> Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).context("name a folder")?);
    let count = env::args().nth(2).map_or(Ok(0), |count| count.parse())?;
    fs::create_dir_all(&folder)?;
    for (name, bytes) in samples::files() {
        fs::write(folder.join(name), bytes)?;
    }
    for seed in 0..count {
        fs::write(folder.join(format!("random-{seed}.tflite")), samples::random_network(seed))?;
    }
    Ok(())
}
