//! `cargo qemu lint`: every check that runs no code.

use std::process::Command;

use anyhow::{Result, ensure};
use vtcm_qemu::features::Features;

use crate::capi;
use crate::cargo::{
    self, BUILDER_MANIFEST, DMA_MODEL_MANIFEST, FIRMWARE_MANIFEST, FUZZ_MANIFEST, succeed,
};
use crate::target::{Board, OLDEST_HEXAGON};

/// Where the library must compile, besides the boards.
const OTHER_TARGETS: [&str; 5] = [
    OLDEST_HEXAGON,
    "hexagon-unknown-qurt",
    "hexagon-unknown-linux-musl",
    "thumbv6m-none-eabi",
    "riscv32imc-unknown-none-elf",
];

pub fn run() -> Result<()> {
    let mut failed = Vec::new();
    for (name, mut command) in checks()? {
        eprintln!("lint: {name}");
        if succeed(&mut command).is_err() {
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "these checks failed: {}", failed.join("; "));
    Ok(())
}

fn checks() -> Result<Vec<(String, Command)>> {
    let mut checks = Vec::new();
    for manifest in [
        "Cargo.toml",
        FIRMWARE_MANIFEST,
        capi::MANIFEST,
        BUILDER_MANIFEST,
        FUZZ_MANIFEST,
        DMA_MODEL_MANIFEST,
    ] {
        let mut fmt = cargo::host("fmt");
        // `--all` would follow the others' path dependencies back into the workspace.
        fmt.args((manifest == "Cargo.toml").then_some("--all"));
        fmt.args(["--check", "--manifest-path", manifest]);
        checks.push((format!("formatting of {manifest}"), fmt));
    }

    let mut clippy = |name: &str, mut command: Command, arguments: &[&str]| {
        command.arg("--quiet").args(arguments).args(["--", "-D", "warnings"]);
        checks.push((format!("clippy on {name}"), command));
    };
    let everything = ["--workspace", "--all-features", "--all-targets", "--test", "*"];
    clippy("the workspace", cargo::host("clippy"), &everything);
    for manifest in [capi::MANIFEST, BUILDER_MANIFEST, FUZZ_MANIFEST, DMA_MODEL_MANIFEST] {
        let arguments = ["--manifest-path", manifest, "--all-features", "--all-targets"];
        clippy(manifest, cargo::host("clippy"), &arguments);
    }

    let features = Features::of_library(cargo::root())?;
    clippy("the library, with no feature", cargo::host("clippy"), &["--package", "vtcm"]);
    for name in features.names() {
        let arguments = ["--package", "vtcm", "--features", name];
        clippy(&format!("the library, with {name}"), cargo::host("clippy"), &arguments);
    }

    let [hexagon, scalar, cortex_m] =
        [Board::Hexagon, Board::HexagonScalar, Board::CortexM].map(Board::rust_target);
    let firmware = ["--manifest-path", FIRMWARE_MANIFEST];
    let with_bench = [&firmware[..], &["--all-features"]].concat();
    clippy("the HVX firmware", cargo::cross("clippy", &[hexagon])?, &with_bench);
    clippy("the Cortex-M firmware", cargo::cross("clippy", &[cortex_m])?, &firmware);
    let dma_model = ["--manifest-path", DMA_MODEL_MANIFEST, "--features", "image"];
    clippy("the DMA model's image", cargo::cross("clippy", &[scalar])?, &dma_model);
    let c_library = ["--manifest-path", capi::MANIFEST];
    clippy("the C library", cargo::cross("clippy", &[hexagon, cortex_m])?, &c_library);

    let targets = [&[hexagon, scalar, cortex_m][..], &OTHER_TARGETS].concat();
    let arguments = ["--package", "vtcm", "--features", &features.no_std()];
    clippy("the library, for every target", cargo::cross("clippy", &targets)?, &arguments);

    let mut doc = cargo::host("doc");
    doc.args(["--quiet", "--workspace", "--exclude", "vtcm-cli", "--all-features", "--no-deps"]);
    doc.env("RUSTDOCFLAGS", "-D warnings");
    checks.push(("docs".to_owned(), doc));
    Ok(checks)
}
