//! Passes the target's linker script from `targets/`.

use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let on_hexagon = env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "hexagon");
    let (script, name) =
        if on_hexagon { ("hexagon.ld", "link.x") } else { ("cortex-m55.ld", "memory.x") };
    let script = format!("../../targets/{script}");
    fs::copy(&script, out.join(name))?;
    println!("cargo::rerun-if-changed={script}");
    println!("cargo::rustc-link-search={}", out.display());
    println!("cargo::rustc-link-arg=-Tlink.x");
    println!("cargo::rustc-link-arg=-Tdefmt.x");
    Ok(())
}
