//! Runs these tests again with GCC's AddressSanitizer preloaded. It checks each `memcpy` and `memset`, and
//! needs no other build.

use std::env;
use std::hint::black_box;
use std::process::{Command, Output};

use vtcm::lease::Contents;
use vtcm::plan::{Plan, Tensor};
use vtcm::sim::Device;
use vtcm::{Layout, Result};

fn sanitized(arguments: &[&str]) -> Output {
    let runtime =
        Command::new("gcc").arg("-print-file-name=libasan.so").output().expect("GCC is there");
    let mut tests = Command::new(env::current_exe().unwrap());
    tests.env("LD_PRELOAD", String::from_utf8(runtime.stdout).unwrap().trim());
    // The leak check needs `ptrace`, which many containers forbid.
    tests.env("ASAN_OPTIONS", "detect_leaks=0").args(arguments).output().unwrap()
}

#[test]
fn correct_programs_stay_clean() {
    let Output { status, stdout, stderr } = sanitized(&["correct_programs::", "counts::"]);
    let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(status.success() && stdout.contains("no_report ... ok"), "{stdout}{stderr}");
}

#[test]
fn a_tensor_may_be_born_during_a_yield() {
    let Output { status, stdout, stderr } = sanitized(&["--ignored", "steps_during_a_yield"]);
    let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
}

#[test]
#[ignore = "a_tensor_may_be_born_during_a_yield runs it"]
fn steps_during_a_yield() -> Result<()> {
    let device = Device::v66();
    let lease = device.lease();
    let tensors = [Tensor::new(0..1, 128), Tensor::new(2..3, 128)];
    let mut arena =
        lease.pool().arena(Plan::check(&tensors, &[0, 0], &mut [0; Plan::scratch_len(2)])?)?;
    let bytes = arena.at(0).view_mut(0)?.as_mut_ptr()?;
    arena.at(1);
    lease.release(&mut arena, Contents::Saved)?;
    arena.at(2);
    lease.regain(&mut arena)?;
    // SAFETY: these are the second tensor's bytes, and nothing borrows them.
    unsafe { bytes.write_bytes(1, black_box(128)) };
    Ok(())
}

#[test]
fn a_bad_read_is_stopped() {
    let Output { status, stderr, .. } = sanitized(&["--ignored", "reads_padding"]);
    let report = String::from_utf8(stderr).unwrap();
    assert!(!status.success() && report.contains("use-after-poison"), "{report}");
}

#[test]
#[ignore = "a_bad_read_is_stopped runs it"]
fn reads_padding() {
    let device = Device::v66();
    let pool = device.pool();
    let mut row = pool.alloc(Layout::flat(100).unwrap()).unwrap();
    // SAFETY: the padding is the simulator's memory.
    black_box(
        unsafe { std::slice::from_raw_parts(row.as_mut_ptr().unwrap(), black_box(101)) }.to_vec(),
    );
}
