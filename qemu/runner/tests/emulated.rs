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
        let run = |input| ["run", "faults", input, "--target", target, "--timeout", "2"];
        assert_eq!(qemu(&run("nothing")).status, Some(0));
        assert_fails(&run("panic"), 1, "arithmetic is broken");
        assert_fails(&run("fault"), 1, fault);
        assert_fails(&run("hang"), 1, "hung: no output for 2 s");
    }
}
