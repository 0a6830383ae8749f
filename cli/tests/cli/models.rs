//! Model files in place of a trace.

use vtcm_graph::samples::{
    Onnx, branching_tflite, dilated_tflite, quantised_onnx, residual_onnx, streaming_tflite,
};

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
    let note = "weights are left out: --weights counts them. The largest is \"w\", of 144 B";
    assert_eq!(json["notes"][0], note);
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
    folder.write("m.lite", branching_tflite().encode());
    folder.write("m.bin", residual_onnx().encode());
    for (args, expected) in [
        (
            "plan m.onnx",
            "m.onnx: the model leaves sizes open (\"x\" is [batch, 4, 16, 16]): give --dim batch=N",
        ),
        ("plan text.onnx", "text.onnx: this is not an ONNX model"),
        ("plan m.lite", "m.lite: this is a TFLite model, which is read only from a file whose"),
        ("plan m.bin --dim batch=1", "m.bin: this is an ONNX model"),
        ("plan t.csv --as-written", "are for .onnx and .tflite files"),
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
    let piped = folder.pipe("plan -", &residual_onnx().encode());
    assert!(piped.stderr.contains("<stdin>: this is an ONNX model"), "{}", piped.stderr);
}

#[test]
fn a_quantised_model_is_planned_in_its_own_types() {
    let folder = with_models();
    folder.write("q.onnx", quantised_onnx().encode());
    let summary = folder.run("plan q.onnx --capacity 192KiB").exits(0);
    assert!(summary.contains("folded quantise and dequantise pairs into 3 operators"), "{summary}");
    assert_eq!(folder.run("plan q.onnx --json").json(0)["peak_bytes"], 196_608);
    assert_eq!(folder.run("plan q.onnx --as-written --json").json(0)["peak_bytes"], 786_432);
}

#[test]
fn an_open_batch_that_grows_inside_the_model_is_counted() {
    let folder = with_models();
    folder.write("d.tflite", dilated_tflite().encode());
    assert_eq!(folder.run("plan d.tflite --capacity 40KiB --json").json(1)["peak_bytes"], 98_304);
}

#[test]
fn state_is_planned_and_written_as_state() {
    let folder = with_models();
    folder.write("s.tflite", streaming_tflite().encode());
    assert!(folder.run("plan s.tflite -o -").exits(0).contains("\ntotal,0,3,256,0 2,state,"));
    // The runtime keeps the state outside the plan.
    assert!(!folder.run("plan s.tflite --tflite out.tflite -o -").exits(0).contains("total"));

    folder.run("plan s.tflite -o s.csv").exits(0);
    for source in ["s.tflite", "s.csv"] {
        let scheduled =
            |flags: &str| folder.run(&format!("plan {source} --spill {flags}")).exits(0);
        let kept = scheduled("--capacity 1K --header -");
        assert!(kept.contains("{0u, VTCM_USE_FILL_UPDATE, 0u, 0u,"), "{kept}");
        assert!(kept.contains("{2u, VTCM_USE_UPDATE_SPILL, 0u, 0u,"), "{kept}");
        let evicted = scheduled("--capacity 768 --rust -");
        assert_eq!(evicted.matches("fill: true, spill: true }").count(), 2, "{evicted}");
        assert!(scheduled("--capacity 768").contains("traffic      512 B"));
    }
}

#[test]
fn an_offline_plan_says_that_scratch_buffers_can_enlarge_the_arena() {
    let summary = with_models().run("plan m.tflite --tflite out.tflite").exits(0);
    assert!(summary.contains("scratch buffers") && summary.contains("may then be larger"));
}

#[test]
fn any_name_is_read_back_from_the_trace() {
    let names = ["a\0b", r"a\0b", "a\rb", "a\nb", "a\r\nb", "\0", "\"q\"", "@a,b;c", "\u{feff}"];
    let mut model = Onnx::default().input(names[0], "4");
    for pair in names.windows(2) {
        model = model.node(&format!("{} = Relu {}", pair[1], pair[0]));
    }
    let folder = with_models();
    folder.write("n.onnx", model.encode());
    let written = folder.run("plan n.onnx --in-place -o -").exits(0);
    assert!(written.contains("\na\\0b,0,") && written.contains("\na\\rb,1,"), "{written}");
    assert_eq!(folder.pipe("plan - --in-place -o -", written.as_bytes()).exits(0), written);
}

#[test]
fn a_last_tensor_that_looks_like_a_row_of_totals_is_read_back() {
    let folder = with_models();
    let model = Onnx::default().input("a", "32").input("b", "32").output("total");
    folder.write("t.onnx", model.node("total = Concat a b axis=0").encode());
    folder.run("plan t.onnx -o plan.csv").exits(0);
    folder.run("plan t.onnx --spill --capacity 1K -o trace.csv --schedule stays.csv").exits(0);
    for written in ["plan.csv", "trace.csv", "stays.csv"] {
        assert_eq!(folder.run(&format!("plan {written} --json")).json(0)["peak_bytes"], 512);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_model_is_planned_in_little_memory() {
    let folder = with_models();
    let name = |layer: usize| format!("/encoder/layer.{layer}/output");
    let first = Onnx::default().input(&name(0), "1,2,8,8").weight("w", &[2, 2, 3, 3]);
    let model = (1..174_000).fold(first, |model, layer| {
        let (input, output) = (name(layer - 1), name(layer));
        let node = match layer % 3 {
            0 => format!("{output} = Conv {input} w pads=1,1,1,1 strides=1,1"),
            _ => format!("{output} = Relu {input}"),
        };
        model.node(&node).declare(&output, "1,2,8,8")
    });
    folder.write("long.onnx", model.encode());
    let json = folder.shell("ulimit -v 250000; vtcm plan long.onnx --json").json(0);
    assert_eq!((&json["tensors"], &json["peak_bytes"]), (&174_000.into(), &1024.into()));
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
