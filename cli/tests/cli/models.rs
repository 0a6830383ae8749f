//! Model files in place of a trace.

use vtcm_graph::samples::{branching_tflite, residual_onnx};

use crate::{Folder, KWS, highest_byte};

pub fn with_models() -> Folder {
    let folder = Folder::with(KWS);
    folder.write("m.onnx", residual_onnx().encode());
    folder.write("m.tflite", branching_tflite().encode());
    folder
}

#[test]
fn a_model_gives_a_trace_that_plans_the_same() {
    let folder = with_models();
    let json = folder.run("plan m.onnx --dim batch=2 --float-bytes 1 -o out.csv --json").json(0);
    assert_eq!((&json["tensors"], &json["peak_bytes"]), (&6.into(), &(3 * 2048).into()));
    assert_eq!(json["notes"][0], "weights are left out: --weights counts them");
    let csv = folder.read("out.csv");
    assert!(csv.starts_with("id,lower,upper,size,uses,kind,alias,offset\nx,0,4,2048,0 3,input,,"));
    assert_eq!(highest_byte(&csv), 3 * 2048);
    assert_eq!(folder.run("plan out.csv --json").json(0)["peak_bytes"], 3 * 2048);
    folder.run("replay m.onnx --shape x=1x4x16x16 --capacity 16KiB").exits(0);
    folder.run("replay m.tflite --capacity 512").exits(1);
}

#[test]
fn a_refusal_names_the_file_and_the_remedy() {
    let folder = with_models();
    folder.write("text.onnx", KWS);
    for (args, expected) in [
        (
            "plan m.onnx",
            "m.onnx: the model leaves sizes open (\"x\" is [batch, 4, 16, 16]): give --dim batch=N",
        ),
        ("plan text.onnx", "text.onnx: this is not an ONNX model"),
        ("plan absent.tflite", "absent.tflite: "),
        ("plan t.csv --weights", "are for .onnx and .tflite files"),
        ("plan m.onnx --dim batch=-1", "such as batch_size=1"),
        ("plan m.onnx --tflite out", "--tflite needs a .tflite model"),
        ("plan m.tflite --tflite out --align 8", "a multiple of 16, not 8"),
        ("plan m.tflite --tflite out --float-bytes 1", "cannot be used with"),
        ("plan m.tflite --tflite m.tflite", "m.tflite"),
    ] {
        let run = folder.run(args);
        assert!(run.code == 2 && run.stderr.contains(expected), "{args}: {}", run.stderr);
    }
    assert!(!folder.has("out"));
}

#[test]
fn an_offline_plan_keeps_inputs_from_the_start_and_is_written_only_if_it_fits() {
    let folder = with_models();
    folder.run("plan m.tflite --tflite out.tflite --capacity 768").exits(1);
    assert!(!folder.has("out.tflite"));
    let trace = folder.run("plan m.tflite --tflite out.tflite -o -").exits(0);
    assert!(trace.contains("\nb,0,3,256,2,input,") && trace.contains("\nearly,0,4,256,0,output,"));
    assert_eq!(folder.run("plan out.tflite --tflite again.tflite -o -").exits(0), trace);
}
