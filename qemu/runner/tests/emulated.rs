//! The commands of `cargo qemu`, run as a user runs them.

use std::path::Path;
use std::process::Command;

use object::read::elf::ElfFile32;
use object::{FileFlags, LittleEndian, Object};
use tempfile::TempDir;
use vtcm_qemu::cargo::succeed;
use vtcm_qemu::setup;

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
fn the_demo_keeps_state_from_one_run_to_the_next() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let rows = "h,0,6,8192,0 1 2 4,state\nwide,0,6,32768,5,state\nx,3,4,16384,3,output\n";
    std::fs::write(&trace, format!("id,lower,upper,size,uses,kind\n{rows}")).unwrap();
    for target in ["host", "hexagon"] {
        let path = trace.path().to_str().unwrap();
        let report = demo(&[path, "--target", target, "--spill", "--vtcm", "16KiB"]);
        assert!(report["spill_bytes"] == 8192 && report["fill_bytes"] == 8192, "{report}");
        // In each run: every use of state, and then every home.
        assert_eq!(report["bytes_verified"], 2 * (5 * 8192 + 2 * 32768 + 16384));
    }
}

#[test]
fn the_demo_spills_and_fills_what_its_schedule_says() {
    let report = demo(&["--spill", "--vtcm", "256KiB"]);
    let moved = report["spill_bytes"].as_u64().unwrap() + report["fill_bytes"].as_u64().unwrap();
    assert!(moved == 59_609_088 && report["streamed_steps"] == 89, "{report}");

    let model = tempfile::Builder::new().suffix(".onnx").tempfile().unwrap();
    std::fs::write(&model, vtcm_graph::samples::residual_onnx().encode()).unwrap();
    let flags =
        ["--dim", "batch=4", "--weights", "--spill", "--in-place", "--vtcm", "24KiB", "--dma"];
    for target in ["hexagon", "host"] {
        let report =
            demo(&[&[model.path().to_str().unwrap(), "--target", target], &flags[..]].concat());
        assert!(report["fill_bytes"] == report["planned_fill_bytes"] && report["fill_bytes"] != 0);
    }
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

#[test]
fn the_demo_says_which_engine_it_used() {
    let trace = trace_file("id,lower,upper,size\na,0,1,4096");
    let text = qemu(&["demo", trace.path().to_str().unwrap(), "--dma"]).stdout;
    assert!(text.contains("2, by the hardware driver, on a model of the engine"), "{text}");
}

#[test]
fn started_directly_it_builds_an_exporting_library_for_the_newest_core() {
    // Under cargo, this variable leads the toolchain's programs to their libraries.
    let mut runner = Command::new(env!("CARGO_BIN_EXE_vtcm-qemu"));
    runner.args(["capi", "--target", "hexagon-v81"]).env_remove("LD_LIBRARY_PATH");
    let output = runner.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let library = Path::new(str::from_utf8(&output.stdout).unwrap().trim_end());
    assert!(library.with_file_name("vtcm.h").exists());

    let directory = TempDir::new().unwrap();
    let shared = directory.path().join("shared.so");
    let mut lld = Command::new(setup::rust_tool("rust-lld").unwrap());
    lld.args(["-flavor", "gnu", "-shared", "--gc-sections", "--whole-archive"]).arg(library);
    succeed(lld.arg("-o").arg(&shared)).unwrap();
    let bytes = std::fs::read(shared).unwrap();
    let elf = ElfFile32::<LittleEndian>::parse(&*bytes).unwrap();
    assert!(matches!(elf.flags(), FileFlags::Elf { e_flags: 0x81, .. }), "{:?}", elf.flags());
    assert!(elf.exports().unwrap().iter().any(|export| export.name() == b"vtcm_alloc"));
}

#[test]
#[cfg(unix)]
fn a_compiler_that_cannot_build_for_hexagon_is_refused_at_once() {
    use std::os::unix::fs::PermissionsExt;
    let directory = TempDir::new().unwrap();
    let rustc = directory.path().join("rustc");
    let script = "#!/bin/sh\n[ \"$1\" = --version ] && echo rustc 1.97.1 || exec rustc \"$@\"\n";
    std::fs::write(&rustc, script).unwrap();
    std::fs::set_permissions(&rustc, PermissionsExt::from_mode(0o755)).unwrap();
    for command in ["demo", "test", "bench", "capi", "setup"] {
        let mut runner = Command::new(env!("CARGO_BIN_EXE_vtcm-qemu"));
        let output = runner.arg(command).env("RUSTC", &rustc).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        for part in ["1.97.1 cannot build", "1.95 and 1.96 work", "rustup toolchain install"] {
            assert!(!output.status.success() && stderr.contains(part), "{command}: {stderr}");
        }
    }
}

#[test]
fn capi_lists_its_targets_after_a_wrong_one() {
    for target in ["hexagon-v67t", "hexagon-v55", "thumbv7", "v73"] {
        assert_fails(&["capi", "--target", target], 2, "one of v60 v62");
    }
}

/// A program from `images/`, which links nothing of this project's.
struct UserImage {
    path: String,
    _directory: TempDir,
}

impl UserImage {
    fn build(source: &str, compiler_flags: &[&str], linker_flags: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        let [object, image] = ["image.o", "image.elf"].map(|name| directory.path().join(name));
        let mut clang = Command::new(setup::clang(false).unwrap());
        clang.args(["--target=hexagon-unknown-none-elf", "-mv68", "-G0", "-ffreestanding", "-O2"]);
        clang.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/images").join(source));
        succeed(clang.args(compiler_flags).args(["-c", "-o"]).arg(&object)).unwrap();
        let mut lld = Command::new(setup::rust_tool("rust-lld").unwrap());
        lld.args(["-flavor", "gnu"]).args(linker_flags).arg(object);
        succeed(lld.arg("-o").arg(&image)).unwrap();
        Self { path: image.to_str().unwrap().to_owned(), _directory: directory }
    }

    fn exec<'a>(&'a self, arguments: &'a str) -> Vec<&'a str> {
        ["exec", &self.path].into_iter().chain(arguments.split_whitespace()).collect()
    }

    #[track_caller]
    fn assert_prints(&self, arguments: &str, expected: &str) {
        let outcome = qemu(&self.exec(arguments));
        assert_eq!((outcome.status, &*outcome.stdout), (Some(0), expected), "{}", outcome.stderr);
    }
}

#[test]
fn exec_runs_an_image_wherever_there_is_room_for_the_model() {
    // The model goes above the first, and below the second.
    for (defines, base) in
        [(&[][..], "--image-base=0x10000"), (&["-DHUGE"], "--image-base=0x100000")]
    {
        let ring = UserImage::build("ring.c", defines, &[base]);
        for seed in 0..4 {
            ring.assert_prints(&format!("--dma-seed {seed}"), "copied\n");
        }
    }
    let crowded = UserImage::build("ring.c", &["-DHUGE"], &["--image-base=0x10000"]);
    assert_fails(&crowded.exec(""), 2, "link with --image-base=0x100000");
}

#[test]
fn exec_keeps_every_register() {
    let image = UserImage::build("registers.S", &[], &[]);
    for seed in 0..4 {
        image.assert_prints(&format!("--dma-seed {seed}"), "");
    }
}

#[test]
fn exec_faults_a_prefetch_that_starts_outside_mapped_memory() {
    for prefetch in ["-DPREFETCH=l2fetch(r1,r2)", "-DPREFETCH=l2fetch(r1,r3:2)"] {
        let at = |offset: i32| {
            let flags = ["-mhvx", prefetch, &format!("-DOFFSET={offset}")];
            UserImage::build(
                "prefetch.S",
                &flags,
                &["--section-start=alone=0x400000", "--section-start=.text=0x100000"],
            )
        };
        for (inside, outside) in [(0, -1), (65_535, 65_536)] {
            at(inside).assert_prints("", "");
            assert_fails(
                &at(outside).exec(""),
                1,
                "a bad address in a load, a store or an l2fetch",
            );
        }
    }
}

#[test]
fn exec_fails_a_wrong_driver() {
    let vtcm = [
        "--defsym=__scratchpad_start=ADDR(scratchpad)",
        "--defsym=__scratchpad_end=ADDR(scratchpad)+8192",
    ];
    let ring = UserImage::build("ring.c", &[], &vtcm);
    assert_fails(&ring.exec("-- release-the-tail"), 1, "is not the one just released");
    assert_fails(
        &ring.exec("-- keep-the-tail"),
        1,
        "dmlink onto a descriptor that is not the tail",
    );
    assert_fails(&ring.exec("--timeout 1 -- hang"), 1, "hung: no output for 1 s");

    assert_fails(&ring.exec("-- bypass"), 1, "for a VTCM destination\n  descriptor at 0x");
    assert_fails(&ring.exec("--vtcm 0:1GiB -- bypass"), 1, ": 00000000 10000100 ");
    ring.assert_prints("--vtcm 0x8000000:4MiB -- bypass", "copied\n");
    ring.assert_prints("--core v73 -- bypass", "copied\n");

    // The engine takes these, and the image finds wrong bytes unless it is prompt and in order.
    for mistake in ["no-order", "no-wait"] {
        ring.assert_prints(&format!("--dma-seed 0 -- {mistake}"), "copied\n");
        let message = "with --dma-seed 1 --core v68, failed: QEMU ended with exit status: 3";
        assert_fails(&ring.exec(&format!("-- {mistake}")), 1, message);
    }
}

#[test]
fn exec_explains_bad_input() {
    assert_fails(&["exec", "no-such-image.elf"], 2, "no-such-image.elf: No such file");
    assert_fails(&["exec", "Cargo.toml"], 2, "not a 32-bit little-endian ELF file");
    let object = UserImage::build("ring.c", &[], &["--relocatable"]);
    assert_fails(&object.exec(""), 2, "not a static executable");
    assert_fails(&object.exec("--core v66"), 2, "give v68, v73 or v75");
    assert_fails(&object.exec("--vtcm 4MiB"), 2, "give BASE:SIZE");
    assert_fails(&object.exec("--vtcm 4MiB:0"), 2, "the size is 0");
    assert_fails(&object.exec("--vtcm 0xFFFF0000:4MiB"), 2, "below 4 GiB");
}

#[test]
fn an_inference_gives_one_output_on_every_target_and_in_any_vtcm() {
    let folder = TempDir::new().unwrap();
    let output = folder.path().join("output");
    let cases: [&[&str]; 4] = [
        &["--target", "host"],
        &[],
        &["--vtcm", "6KiB", "--bypass"],
        &["--target", "cortex-m", "--vtcm", "12KiB"],
    ];
    let outputs = cases.map(|flags| {
        let outcome =
            qemu(&[&["infer", "--json", "--output", output.to_str().unwrap()], flags].concat());
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        let report: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
        let number = |key: &str| report[key].as_u64().unwrap_or(0);
        let is_compulsory =
            number("read_total_bytes") + number("write_total_bytes") == number("compulsory_bytes");
        assert_eq!(is_compulsory, !flags.contains(&"--vtcm"));
        assert_eq!(
            number("library_packets") != 0 && number("kernel_packets") != 0,
            !flags.contains(&"--target")
        );
        std::fs::read(&output).unwrap()
    });
    assert!(
        outputs.iter().all(|it| *it == outputs[0])
            && outputs[0].iter().any(|&it| it != outputs[0][0])
    );
}

#[test]
fn an_inference_waits_as_published() {
    let outcome = qemu(&["infer", "--target", "host", "--json"]);
    let report: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    let number = |key: &str| report[key].as_u64().unwrap();
    let moved = number("read_total_bytes") + number("write_total_bytes");
    let row =
        format!("| `cargo qemu infer --target host` | {moved} | {} |", number("waited_bytes"));
    assert!(include_str!("../../../docs/simulator.md").replace(',', "").contains(&row), "{row}");
}

#[test]
fn infer_names_what_it_cannot_run() {
    let (input, floats) = (
        trace_file("12345"),
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/model/block.tflite"),
    );
    let input = input.path().to_str().unwrap();
    assert_fails(
        &["infer", floats],
        2,
        "operator 0, CONV_2D \"hidden\", has no reference kernel for float32",
    );
    assert_fails(&["infer", "--input", input], 2, "has 5 B, and the model takes 12288 B");
    assert_fails(&["infer", "--input", input, "--output", input], 2, "would overwrite");
    assert_fails(&["infer", "--vtcm", "256"], 1, "does not fit in 256 B: operator");
}
