//! Reading TFLite models, and writing offline plans into them.

use vtcm_graph::samples::{
    Tflite, branching_tflite, dilated_tflite, residual_onnx, streaming_tflite,
};
use vtcm_graph::{
    Attribute, Data, Element, Filter, Format, Function, Kind, Lifetimes, MAX_ENTRIES, Options,
    Source, Window,
};

use crate::{assert_refused, graph, lines, steps, tensor};

fn read(bytes: Vec<u8>) -> Result<Source, String> {
    crate::read(bytes, Format::Tflite, &Options::default())
}

fn relu(input: &[i32], output: &[i32], code: &str) -> Vec<u8> {
    let model = Tflite::default().tensor("x", input).tensor("y", output);
    model.operator(code, &[0], &[1]).ends(&[0], &[1]).encode()
}

#[test]
fn outputs_live_to_the_end_and_are_never_overwritten() {
    let expected = [
        "a,0,2,256,0 1,input",
        "early,0,4,256,0,output",
        "relu,1,3,256,1 2,,a",
        "b,2,3,256,2,input",
        "sum,2,4,256,2 3,,relu",
        "late,3,4,256,3,output,sum",
    ];
    assert_eq!(lines(&read(branching_tflite().encode()).unwrap()), expected);
}

#[test]
fn constant_operators_absent_operands_variables_and_repeated_names() {
    let model = (Tflite::default().tensor("t", &[4]).constant("w", &[4, 4]).tensor("dq", &[4, 4]))
        .tensor("t", &[4])
        .variable("", &[4])
        .tensor("y", &[4])
        .operator("DEQUANTIZE", &[1], &[2])
        .operator("FULLY_CONNECTED", &[0, 2, -1], &[3])
        .operator("ADD", &[4, 3], &[5])
        .ends(&[0], &[5]);
    let expected =
        ["t,0,1,16,0,input", "t#3,0,2,16,0 1", "#4,0,2,16,1,state", "y,1,2,16,1,output,t#3"];
    assert_eq!(lines(&read(model.encode()).unwrap()), expected);
}

#[test]
fn only_a_batch_may_be_open() {
    let batched = read(relu(&[-1, 8], &[-1, 8], "RELU")).unwrap();
    assert!(batched.notes[0].contains("the batch is open"));
    assert_refused(read(relu(&[1, -1], &[1, -1], "RELU")), "axis 1 of \"x\" is open");
    assert_refused(read(relu(&[1, 8], &[-1, 8], "RELU")), "axis 0 of \"y\" is open");
    assert_refused(read(relu(&[-1, 8], &[-1, 3], "RESHAPE")), "has a placeholder");
}

#[test]
fn an_open_batch_is_followed_through_the_operators_that_change_it() {
    let sizes = read(dilated_tflite().encode()).unwrap();
    assert_eq!(Vec::from_iter(sizes.trace.rows().iter().map(|row| row.size)), [32_768; 5]);

    let with = |line, inputs: &[i32], shape: &[i32]| {
        (Tflite::default()
            .tensor("x", &[-1, 8])
            .integers("list", &[3, 1])
            .integers("pads", &[1, 2, 0, 0]))
        .integers("zero", &[0])
        .integers("one", &[1])
        .constant("w", &[5, 2])
        .tensor("wide", &[-1, 2])
        .tensor("shape", &[2])
        .tensor("batch", &[])
        .tensor("packed", &[2])
        .tensor("y", shape)
        .operator("RESHAPE", &[0], &[6])
        .operator("SHAPE", &[6], &[7])
        .operator("STRIDED_SLICE shrink_axis_mask=1", &[7, 3, 4, 4], &[8])
        .operator("PACK", &[8, 4], &[9])
        .operator(line, inputs, &[10])
        .ends(&[0], &[10])
        .encode()
    };
    for (line, inputs, expected) in [
        ("TANH", &[6][..], [4, 2]),
        ("CONCATENATION axis=0", &[6, 6, 5], [13, 2]),
        ("CONCATENATION axis=1", &[6, 6], [4, 4]),
        ("TILE", &[0, 1], [3, 8]),
        ("PAD", &[0, 2], [4, 8]),
        ("FULLY_CONNECTED", &[0, 5], [4, 5]),
        ("FILL", &[9, 3], [4, 1]),
        ("CUMSUM", &[0, 4], [1, 8]),
    ] {
        let graph = graph(with(line, inputs, &[-1, expected[1] as i32]), Format::Tflite);
        assert_eq!(tensor(&graph, "y").shape, expected, "{line}");
    }
    assert_refused(read(with("RANGE", &[3, 8, 4], &[-1])), "RANGE may change it");
    assert_refused(read(with("SPLIT", &[3, 6], &[-1, 2])), "SPLIT may change it");
    for code in ["CUSTOM", "DILATE", "NON_MAX_SUPPRESSION_V4", "SEGMENT_SUM", "STABLEHLO_PAD"] {
        assert_refused(read(with(code, &[0], &[-1, 8])), &format!("{code} may change it"));
    }
}

#[test]
fn a_resource_variable_is_state_with_the_value_that_call_once_gives() {
    let bytes = streaming_tflite().encode();
    let expected = [
        "total,0,3,256,0 2,state",
        "old,0,2,256,0 1",
        "x,1,2,256,1,input",
        "y,1,3,256,1 2,output,x",
    ];
    let source = read(bytes.clone()).unwrap();
    assert_eq!((lines(&source), source.notes), (expected.map(String::from).into(), Vec::new()));
    let graph = graph(bytes.clone(), Format::Tflite);
    let expected = ["READ_VARIABLE total -> old", "ADD x old -> y", "ASSIGN_VARIABLE y -> total"];
    assert_eq!(steps(&graph), expected);
    let [state] = Vec::from_iter(graph.state())[..] else { panic!() };
    assert_eq!(graph.tensors[state].numbers().read(), Some(vec![2.0; 64]));

    // The runtime keeps the state and the handles, of both subgraphs.
    let arena = Source::parse("m", bytes, Format::Tflite, &Options::default(), Lifetimes::Arena);
    let planned = arena.unwrap().tflite_with_offsets(&[256, 0, 512]).unwrap();
    let words = [1, 2, 6, 0, 256, 512, -1, -1, -1].map(i32::to_le_bytes).concat();
    assert!(planned.windows(words.len()).any(|window| window == words));
}

#[test]
fn a_variable_that_is_listed_as_an_input_is_still_state() {
    let model = Tflite::default().variable("v", &[4]).tensor("a", &[4]).tensor("y", &[4]);
    let model = model.operator("TANH", &[0], &[1]).operator("NEG", &[1], &[2]).ends(&[0], &[2]);
    let expected = ["v,0,2,16,0,state", "a,0,2,16,0 1", "y,1,2,16,1,output,a"];
    assert_eq!(lines(&read(model.encode()).unwrap()), expected);
}

#[test]
fn a_small_file_cannot_ask_for_much_memory() {
    let repeated = |count, name: &str, add: fn(Tflite) -> Tflite| {
        let model = Tflite::default().tensor("x", &[4]).variable(name, &[4]);
        read((0..count).fold(model, |model, _| add(model)).ends(&[0], &[]).encode())
    };
    let update = |model: Tflite| model.operator("NEG", &[0], &[1]);
    assert_refused(repeated(10_000, &"v".repeat(16_000), update), "the limit is 8000000 fields");
    assert_refused(repeated(MAX_ENTRIES + 1, "v", update), "the limit is 500000 operators");
    let unused = |model: Tflite| model.tensor("", &[]);
    assert_refused(repeated(MAX_ENTRIES, "v", unused), "the limit is 500000 tensors");
}

#[test]
fn state_is_refused_unless_its_size_and_its_handle_are_known() {
    let model = || Tflite::default().tensor("x", &[4]).tensor("y", &[8]).handle("v");
    let with = |line, inputs: &[i32], outputs: &[i32]| {
        let model = model().operator("ASSIGN_VARIABLE", &[2, 0], &[]);
        model.operator(line, inputs, outputs).ends(&[0], &[]).encode()
    };
    let unset = graph(with("TANH", &[0], &[1]), Format::Tflite);
    assert_eq!(tensor(&unset, "v").data, Data::Zero);
    assert_refused(
        read(with("READ_VARIABLE", &[2], &[1])),
        "holds 4 of float32, but \"y\" holds 8",
    );
    assert_refused(read(with("READ_VARIABLE", &[0], &[1])), "no earlier VAR_HANDLE");
    assert_refused(read(with("TANH", &[2], &[1])), "takes a variable's handle");
    assert_refused(read(with("CALL_ONCE", &[], &[])), "cannot run subgraph 0");
    let call =
        |model: Tflite| model.operator("CALL_ONCE init_subgraph_index=1", &[], &[]).ends(&[], &[]);
    assert_refused(read(call(model()).encode()), "cannot run subgraph 1");
    assert_refused(read(call(call(model())).encode()), "a CALL_ONCE of its own");
}

#[test]
fn operators_keep_their_options_and_tensors_their_quantisation() {
    let with = |output: &[i32]| {
        (Tflite::default().quantised("x", &[1, 10, 9, 4], 0.5, -3).constant("w", &[6, 3, 2, 2]))
            .tensor("y", output)
            .operator(
                "CONV_2D stride_h=2 stride_w=1 dilation_w_factor=3 fused_activation_function=3",
                &[0, 1, -1],
                &[2],
            )
            .ends(&[0], &[2])
            .encode()
    };
    let bytes = with(&[1, 5, 9, 6]);
    let graph = graph(bytes.clone(), Format::Tflite);
    let windows = vec![
        Window { axis: 1, size: 3, stride: 2, dilation: 1, padding: [0, 1] },
        Window { axis: 2, size: 2, stride: 1, dilation: 3, padding: [1, 2] },
    ];
    let (convolution, filter) = (&graph.operators[0], Filter::OutputSpaceInput);
    assert_eq!(
        convolution.kind,
        Kind::Convolution { windows, groups: 2, filter, transposed: false }
    );
    assert_eq!(convolution.activation, Some(Function::Clamp { min: 0.0, max: 6.0 }));
    assert_eq!(convolution.inputs, [Some(0), Some(1), None]);
    let (input, weights) = (&graph.tensors[0], &graph.tensors[1]);
    let quantisation = input.quantisation.as_ref().unwrap();
    assert_eq!((input.element, quantisation.axis), (Element::Signed(8), None));
    assert_eq!(quantisation.scales.read(), Some(vec![0.5]));
    assert_eq!(quantisation.zero_points.as_ref().unwrap().read(), Some(vec![-3.0]));
    assert_eq!(bytes[graph.location(&weights.data).unwrap()], 2_f32.to_le_bytes().repeat(72));

    // Windows that do not give the stored shape would mislead a tiler.
    let odd = &crate::graph(with(&[1, 6, 9, 6]), Format::Tflite).operators[0];
    assert_eq!(odd.kind, Kind::Other);
    assert!(odd.attributes.contains(&("stride_h".into(), Attribute::Numbers(vec![2.0]))));
}

#[test]
fn control_flow_and_damage_are_refused() {
    assert_refused(read(relu(&[1], &[1], "WHILE")), "operator 0: WHILE is control flow");
    assert_refused(read(residual_onnx().encode()), "not a TFLite model");
    let stray = Tflite::default().tensor("x", &[1]).operator("RELU", &[0], &[7]).ends(&[], &[]);
    assert_refused(read(stray.encode()), "it names tensor 7, but there are 1");
    let whole = branching_tflite().encode();
    // The file ends with a name's terminator and its padding, which are not read.
    (8..whole.len() - 4).for_each(|len| assert_refused(read(whole[..len].into()), "cut short"));
}

#[test]
fn an_offline_plan_has_an_offset_for_every_tensor_and_moves_the_old_file_whole() {
    let old = branching_tflite().encode();
    let source = read(old.clone()).unwrap();
    let new = source.tflite_with_offsets(&[0, 256, 512, 768, 1024, 1280]).unwrap();
    let find = |part: &[u8]| new.windows(part.len()).position(|window| window == part);
    // The buffer's length, then the plan. The rows are in order of first use, and the tensors not.
    let words = [40, 1, 1, 7, 0, 768, 256, 512, 1024, 1280, -1];
    assert!(find(&Vec::from_iter(words.into_iter().flat_map(i32::to_le_bytes))).is_some());
    assert_eq!(find(&old).map(|at| at % 128), Some(0));
    assert_eq!(lines(&read(new).unwrap()), lines(&source));
    assert!(source.tflite_with_offsets(&[8]).is_err());
}
