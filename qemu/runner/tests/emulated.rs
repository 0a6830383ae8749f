//! The commands of `cargo qemu`, run as a user runs them.

use std::process::Command;

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

fn qemu(arguments: &[&str]) -> Outcome {
    let output = Command::new(env!("CARGO_BIN_EXE_vtcm-qemu")).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        status: output.status.code(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

#[track_caller]
fn assert_fails(arguments: &[&str], status: i32, message: &str) {
    let outcome = qemu(arguments);
    assert!(outcome.stderr.contains(message), "{}{}", outcome.stdout, outcome.stderr);
    assert_eq!(outcome.status, Some(status));
}

#[test]
fn a_panic_fault_or_hang_fails_with_its_cause() {
    for (target, fault) in [("hexagon", "a bad address"), ("cortex-m", "hard fault at pc")] {
        let limit = |input| if input == "hang" { "2" } else { "60" };
        let run = |input| ["run", "faults", input, "--target", target, "--timeout", limit(input)];
        assert_eq!(qemu(&run("nothing")).status, Some(0));
        assert_fails(&run("panic"), 1, "arithmetic is broken");
        assert_fails(&run("fault"), 1, fault);
        assert_fails(&run("hang"), 1, "hung: no output for 2 s");
    }
}

fn demo(arguments: &[&str]) -> serde_json::Value {
    let outcome = qemu(&[&["demo", "--json"], arguments].concat());
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    let report: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(report["mismatches"], 0);
    report
}

fn trace_file(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

#[test]
fn the_demo_verifies_resnet50_far_cheaper_than_memcpy() {
    let report = demo(&[]);
    assert_eq!(report["target"], "hexagon");
    assert_eq!(report["tensors"], 177);
    assert_eq!(report["bytes_verified"], 37_713_360);
    let packets = |key: &str| report[key].as_u64().unwrap();
    assert!(packets("packets") >= 2 * 37_713_360 / 128, "below the floor: {report}");
    assert!(packets("packets") * 45 <= packets("memcpy_packets"), "{report}");
}

#[test]
fn the_demo_runs_on_every_target_in_just_its_live_segments() {
    let resnet8 = concat!(env!("CARGO_MANIFEST_DIR"), "/../../traces/resnet8.csv");
    for target in ["host", "hexagon", "cortex-m"] {
        let report = demo(&[resnet8, "--target", target, "--vtcm", "48KiB"]);
        assert_eq!((&report["tensors"], &report["peak_bytes"]), (&17.into(), &49152.into()));
    }
}

#[test]
fn the_demo_verifies_every_tensor_by_dma() {
    for (target, tensors) in [("hexagon", 177), ("host", 177), ("cortex-m", 17)] {
        let report = demo(&["--dma", "--target", target]);
        assert_eq!(report["tensors"], tensors);
        assert!(report["dma_descriptors"].as_u64().unwrap() >= 2 * tensors, "{report}");
    }
}

#[test]
fn the_demo_takes_back_idle_buffers_and_unused_tails() {
    // `small` reuses all of `big`, so `next` fits only in its tail; `last` needs both buffers.
    let trace =
        "id,lower,upper,size\nbig,0,1,8192\nsmall,1,3,1\nnone,1,2,0\nnext,2,3,6144\nlast,3,4,8192";
    let report = demo(&[trace_file(trace).path().to_str().unwrap(), "--vtcm", "8K"]);
    assert_eq!((&report["tensors"], &report["reused"]), (&5.into(), &1.into()));
}

#[test]
fn the_demo_says_which_tensor_does_not_fit() {
    let trace = trace_file("id,lower,upper,size\na,0,2,4096\nb,1,2,4097\nhuge,5,6,99999999999");
    let run = |vtcm| ["demo", trace.path().to_str().unwrap(), "--vtcm", vtcm];
    assert_fails(&run("8K"), 1, "line 3: tensor \"b\" (4097 B) does not fit, by 2048 B");
    assert_fails(&run("1M"), 1, "tensor \"huge\" (99999999999 B) does not fit");
    assert_fails(&run("9M"), 2, "--vtcm must be 2048 to 8388608 B on hexagon");
    assert_fails(&["demo", "no-such-trace.csv"], 2, "no-such-trace.csv");
}
