//! `vtcm compile`.

use std::process::Command;

use serde_json::json;
use vtcm::program::Program;
use vtcm_graph::samples::{self, Onnx, Tflite};

use crate::Folder;

fn with_samples() -> Folder {
    let folder = Folder::with("");
    samples::files().into_iter().for_each(|(name, bytes)| folder.write(name, bytes));
    folder
}

/// The words of generated tables, in either language.
fn words(code: &str) -> Vec<u32> {
    let lines = code.lines().filter(|line| line.starts_with("    ") && line.ends_with(','));
    let numbers = lines
        .filter(|line| !line.contains('/'))
        .flat_map(|line| line.split([' ', ',', 'u']))
        .filter(|it| !it.is_empty());
    numbers
        .map(|it| {
            it.strip_prefix("0x")
                .map_or_else(|| it.parse(), |hex| u32::from_str_radix(hex, 16))
                .unwrap()
        })
        .collect()
}

#[test]
fn the_summary_has_the_totals_the_groups_and_smaller_sizes() {
    insta::assert_snapshot!(with_samples().run("compile network.tflite").exits(0));
}

#[test]
fn both_languages_get_tables_with_the_totals_of_the_json() {
    let folder = with_samples();
    let report = folder
        .run("compile network.tflite --capacity 8KiB --json --rust m.rs --header m.h --svg m.svg")
        .json(0);
    let (tables, file) = (words(&folder.read("m.rs")), samples::residual_network());
    assert_eq!(tables, words(&folder.read("m.h")));
    let program =
        Program::check(&tables, &file, &mut vec![0; Program::scratch_len(&tables).unwrap()])
            .unwrap();
    let totals = ["status", "peak_bytes", "read_total_bytes", "write_total_bytes", "table_bytes"]
        .map(|key| report[key].clone());
    assert_eq!(
        json!(totals),
        json!([
            "fits",
            program.peak(),
            program.ddr_read(),
            program.ddr_written(),
            4 * tables.len()
        ])
    );
    let sum = |key: &str| {
        report["groups"].as_array().unwrap().iter().map(|it| it[key].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!(
        [sum("read_bytes"), sum("write_bytes")],
        [program.ddr_read(), program.ddr_written()]
    );
    assert!(
        program.peak() <= 8192
            && program.ddr_written() > report["compulsory_bytes"].as_u64().unwrap()
    );

    let picture = folder.read("m.svg");
    let picture = roxmltree::Document::parse(&picture).unwrap();
    let titles = Vec::from_iter(
        picture.descendants().filter(|it| it.has_tag_name("title")).filter_map(|it| it.text()),
    );
    assert!(
        [" rows", " B read", " B written"]
            .iter()
            .all(|end| titles.iter().any(|title| title.ends_with(end)))
    );
}

#[test]
fn a_refusal_names_the_operator_and_a_capacity_that_does() {
    let folder = with_samples();
    let report = folder.run("compile network.tflite --capacity 512 --json --rust m.rs").json(1);
    assert!(report["status"] == "does_not_fit" && !folder.has("m.rs"));
    let least = report["failure"]["least_capacity_bytes"].as_u64().unwrap();
    insta::assert_snapshot!(
        folder.run(&format!("compile network.tflite --capacity {}", least - 1)).exits(1)
    );
    folder.run(&format!("compile network.tflite --capacity {least}")).exits(0);
}

#[test]
fn the_kernels_inputs_and_outputs_are_named() {
    let folder = Folder::with("");
    let nodes =
        ["a = MaxPool x kernel_shape=2,2", "b = Elu a", "c = Elu b", "y = GlobalAveragePool c"];
    let model = nodes.into_iter().fold(Onnx::default().input("x", "1,3,8,8"), Onnx::node);
    folder.write("m.onnx", model.output("y").encode());
    let report = folder.run("compile m.onnx --json --header m.h").json(0);
    let kernels = report["kernels"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["kind"] != "transpose" && it["kind"] != "reshape");
    assert_eq!(
        json!(Vec::from_iter(kernels)),
        json!([
            {"kind": "other", "type": "Elu", "operators": [2, 3]},
            {"kind": "max_pool", "type": "MaxPool", "operators": [1]},
            {"kind": "global_average_pool", "type": "GlobalAveragePool", "operators": [4]},
        ])
    );
    assert_eq!(
        report["inputs"],
        json!([{"name": "x", "element": "float32", "shape": [1, 3, 8, 8]}])
    );
    let header = folder.read("m.h");
    assert!(
        header.contains("#define MODEL_OUTPUT_INDEX_Y 0u /* `float32[1, 3, 1, 1]` */"),
        "{header}"
    );
    let halved = folder.run("compile m.onnx --json --float-bytes 2").json(0);
    assert_eq!(halved["outputs"][0]["element"], "float16");
    assert!(header.contains("/* 2, other: Elu b */"), "{header}");
}

#[test]
fn scratch_takes_room_for_the_kinds_that_get_it() {
    let folder = with_samples();
    let least = |flags: &str| {
        folder.run(&format!("compile block.tflite --capacity 0 --json{flags}")).json(1)["failure"]
            .clone()
    };
    assert_eq!(least(" --scratch softmax=1MiB"), least(""));
    assert_eq!(least(" --scratch 1KiB --scratch MAX_POOL=1MiB")["operator"], 3);
    assert!(
        folder
            .run("compile block.tflite --scratch conv=1")
            .stderr
            .contains("none of other, convolution, depthwise_convolution")
    );
}

#[test]
fn what_cannot_be_compiled_is_refused_with_its_cause() {
    let folder = with_samples();
    let wide =
        Onnx::default().input("x", "1,4").node(&format!("y = Concat {}axis=1", "x ".repeat(16)));
    folder.write("wide.onnx", wide.output("y").encode());
    folder.write(
        "huge.onnx",
        Onnx::default().input("x", "65536,65536").node("y = Relu x").output("y").encode(),
    );
    for (arguments, cause) in [
        ("t.csv", "must end in .onnx or .tflite"),
        ("streaming.tflite", "is state"),
        ("residual.onnx", "batch"),
        ("wide.onnx", "Concat \"y\": it has 17 inputs and outputs, and the limit is 16"),
        ("huge.onnx", "\"x\" has 17179869184 B"),
        ("block.tflite --rust block.tflite", "would overwrite"),
        ("block.tflite --weights", "always counts weights"),
    ] {
        let run = folder.run(&format!("compile {arguments}"));
        assert!(run.code == 2 && run.stderr.contains(cause), "{arguments}: {}", run.stderr);
    }
}

#[test]
fn a_constant_that_the_file_lacks_gets_a_place_after_it() {
    let folder = with_samples();
    let report = folder
        .run("compile residual.onnx --dim batch=1 --float-bytes 2 --json --header m.h")
        .json(0);
    assert_eq!(
        report["supplied"],
        json!([{"name": "w", "offset": 384, "size": 288}, {"name": "bias", "offset": 768, "size": 8}])
    );
    assert!(folder.read("m.h").contains("/* Put 8 B at offset 768 of the constants: bias */"));
}

#[test]
fn no_name_breaks_the_generated_code_or_the_picture() {
    let (folder, name) = (Folder::with(""), "*/ <&\u{202e}\n\"??/ \\");
    folder.write(
        "m.tflite",
        Tflite::default()
            .tensor(name, &[8])
            .tensor(name, &[8])
            .operator("RELU", &[0], &[1])
            .ends(&[0], &[1])
            .encode(),
    );
    folder.run("compile m.tflite --rust m.rs --header m.h --svg m.svg").exits(0);
    folder
        .execute(
            Command::new("rustc").args([
                "--crate-type=lib",
                "--emit=metadata",
                "-Dwarnings",
                "m.rs",
            ]),
            b"",
        )
        .exits(0);
    assert!(
        folder
            .read("m.h")
            .lines()
            .all(|line| line.matches("*/").count() <= 1 && !line.contains(['?', '\\']))
    );
    roxmltree::Document::parse(&folder.read("m.svg")).unwrap();
}
