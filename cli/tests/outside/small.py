"""Compares vtcm with ONNX Runtime on small models: the forms that its tools make of one network,
and single operators that those tools write for other networks."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import forms
import numpy as np
import onnx
from compare import Feeds, Refused, check_rows, check_shapes, describe, session
from onnx import helper, numpy_helper, parser

RNG = np.random.default_rng(0)

NETWORK = """
    a = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, float[8,3,3,3], float[8])
    b = Relu (a)
    c = Conv <pads = [1, 1, 1, 1], group = 8> (b, float[8,1,3,3])
    d = LeakyRelu (c)
    e = Add (d, b)
    f = Sigmoid (e)
    g = Mul (f, e)
    h = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (g)
    i = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (g)
    j = Concat <axis = 1> (h, i)
    k = GlobalAveragePool (j)
    l = Flatten (k)
    m = Gemm <transB = 1> (l, float[32,16], float[32])
    n = MatMul (m, float[32,10])
    y = Softmax (n)
"""
SCALED = "float[], uint8[]"
# `ms` is the domain `com.microsoft`. An operand such as `float[2,3]` is made up, and `{1, 2}` is a
# list of integers.
OPERATORS = f"""
y = ms.QLinearWhere (bool[2,1], uint8[3], {SCALED}, uint8[1,3], {SCALED}, {SCALED})
y = ms.QLinearGlobalAveragePool <channels_last = 1> (uint8[1,5,6,3], {SCALED}, {SCALED})
y = ms.QLinearAveragePool <channels_last = 1, kernel_shape = [2, 3]> (uint8[1,5,6,3], {SCALED}, {SCALED})
y = ms.QLinearConv <channels_last = 1> (uint8[1,5,6,3], {SCALED}, uint8[4,3,2,2], {SCALED}, {SCALED})
y = ms.NhwcMaxPool <kernel_shape = [2, 3]> (uint8[1,5,6,3])
y = ms.QGemm <transA = 1> (uint8[3,2], {SCALED}, uint8[3,4], {SCALED})
y = ms.MatMulIntegerToFloat (uint8[2,3], int8[3,4], float[], float[4])
y = ms.FusedConv <activation = "Relu"> (float[1,3,5,6], float[4,3,2,2], float[4], float[1,4,4,5])
y = ms.FusedGemm <activation = "Tanh", transB = 1> (float[2,3], float[4,3], float[4])
y = ms.FusedMatMul <transA = 1, transB = 1> (float[2,3,4], float[5,3])
y = ms.FusedMatMul <transBatchA = 1, transBatchB = 1, transB = 1> (float[2,6,7,4], float[5,6,7,4])
y = ms.FastGelu (float[2,3], float[3])
y = ms.FastGelu (float[2,3])
y = ms.BiasGelu (float[2,3], float[3])
y = ms.QuickGelu (float[2,3])
y = ms.Gelu (float[2,3])
y = ms.GatherBlockQuantized <block_size = 16> (uint8[5,16], {{1, 2}}, float[5,2])
y, h, c = ms.DynamicQuantizeLSTM <hidden_size = 2> (float[5,1,3], uint8[1,3,8], uint8[1,2,8], , , , , , float[1], uint8[1], float[1], uint8[1])
y = ms.Attention <num_heads = 2, qkv_hidden_sizes = [8, 8, 4]> (float[2,5,6], float[6,20], float[20])
y, p = ms.Attention <num_heads = 2> (float[2,5,6], float[6,24], float[24], , float[2,2,2,3,4])
y, p = ms.QAttention <num_heads = 2> (uint8[2,5,6], uint8[6,24], float[24], float[], float[], , , , float[2,2,2,3,4])
y = ms.MultiHeadAttention <num_heads = 2> (float[2,5,8], float[2,7,8], float[2,7,6])
y = ms.MultiHeadAttention <num_heads = 2> (float[2,5,8], float[2,2,7,4], float[2,2,7,4])
y, k, v = ms.MultiHeadAttention <num_heads = 2> (float[2,5,8], float[2,5,8], float[2,5,8], , , , float[2,2,3,4], float[2,2,3,4])
y, k, v = ms.GroupQueryAttention <num_heads = 4, kv_num_heads = 2> (float[1,1,32], float[1,1,16], float[1,1,16], float[1,2,3,8], float[1,2,3,8], int32{{3}}, int32{{4}})
y, k, v = ms.GroupQueryAttention <num_heads = 4, kv_num_heads = 2> (float[1,1,64], , , float[1,2,9,8], float[1,2,9,8], int32{{3}}, int32{{4}})
y = ms.RotaryEmbedding (float[1,2,3,8], {{0}}, float[9,4], float[9,4])
y, , , s = ms.SkipLayerNormalization (float[2,3,4], float[2,3,4], float[4], float[4])
y, , , s = ms.SkipSimplifiedLayerNormalization (float[2,3,4], float[2,3,4], float[4])
y = SimplifiedLayerNormalization (float[2,3,4], float[4])
y, m, s = ms.EmbedLayerNormalization (int32[2,3], , float[9,4], float[9,4], , float[4], float[4], int32[2,3])
y = AveragePool <kernel_shape = [3, 2], strides = [3, 2]> (float[1,8,2,80])
y = MaxPool <kernel_shape = [3, 2], strides = [2, 2], auto_pad = "SAME_LOWER"> (float[1,2,6,7])
y = Conv <group = 2, dilations = [2, 1], strides = [1, 2], pads = [1, 0, 3, 1]> (float[1,2,9,8], float[6,1,3,2])
y = ConvTranspose <strides = [2, 3], auto_pad = "SAME_UPPER"> (float[1,2,4,5], float[2,3,3,4])
y = ConvTranspose <strides = [2, 2], output_shape = [8, 10], group = 2> (float[1,2,4,5], float[2,3,3,3])
y = MaxRoiPool <pooled_shape = [2, 3]> (float[1,2,6,7], float[4,5])
y = Multinomial <sample_size = 3> (float[2,5])
y = RandomNormal <shape = [2, 5]> ()
y = RandomUniformLike <dtype = 11> (float[2,5])
y = Resize <coordinate_transformation_mode = "tf_crop_and_resize"> (float[1,1,4,6], float{{0, 0, 0, 0, 1, 1, 0.5, 0.5}}, float{{1, 1, 2, 2}})
y = Resize <keep_aspect_ratio_policy = "not_larger", axes = [2, 3]> (float[1,1,7,9], , , {{5, 5}})
""".strip().splitlines() + [
    f'y = Resize <{mode}, coordinate_transformation_mode = "{coordinates}"> '
    f"(float[1,1,7,9], , , {{1, 1, 23, 4}})"
    for coordinates in ("asymmetric", "half_pixel", "align_corners")
    for mode in ['mode = "linear"']
    + [f'nearest_mode = "{it}"' for it in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")]
]


def build(nodes: str, path: Path, feeds: Feeds, are_weights: bool) -> onnx.ModelProto:
    """Saves a model. Made-up operands become weights, or else inputs that are added to `feeds`."""
    constants: Feeds = {}

    def operand(match: re.Match[str]) -> str:
        name = f"operand{len(constants) + len(feeds)}"
        element = np.dtype((match[1] or "int64").replace("float", "float32"))
        if match[3]:
            constants[name] = np.array(match[3].split(","), float).astype(element)
            return name
        shape = [int(size) for size in match[2].split(",") if size]
        values = RNG.uniform(-1 if are_weights else 0, 1, shape).astype(element)
        (constants if are_weights or not shape else feeds)[name] = values
        return name

    nodes = re.sub(r"(\w+)?(?:(?<=\w)\[([\d,]*)\]|\{(.*?)\})", operand, nodes)
    graph = parser.parse_graph("g () => () {" + nodes.replace("ms.", "com.microsoft.") + "}")
    graph.initializer.extend(numpy_helper.from_array(it, name) for name, it in constants.items())
    for name, values in feeds.items():
        element = helper.np_dtype_to_tensor_dtype(values.dtype)
        graph.input.append(helper.make_tensor_value_info(name, element, values.shape))
    graph.output.append(onnx.ValueInfoProto(name="y"))
    imports = [helper.make_opsetid("", 19), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=imports, ir_version=9)
    if are_weights:
        model = onnx.shape_inference.infer_shapes(model)
    onnx.save(model, path)
    return model


def check_forms(path: Path) -> None:
    feeds = {"x": RNG.normal(size=(2, 3, 17, 20)).astype(np.float32)}
    build(NETWORK, path, feeds, are_weights=True)
    for name, model in forms.each(path, feeds, forms.FORMS):
        graph = check_shapes(model, feeds)
        if name.startswith("qnn"):
            # This recipe quantises every operator, so no float is left, nor any conversion.
            assert all(it["quantised"] for it in graph["tensors"]), graph["tensors"]
            assert not any("QuantizeLinear" in it["type"] for it in graph["operators"])
    print(f"{len(forms.FORMS)} forms of a network have ONNX Runtime's shapes")


def check_operators(path: Path) -> None:
    rows = 0
    for line in OPERATORS:
        feeds: Feeds = {}
        try:
            model = build(line, path, feeds, are_weights=False)
            check_shapes(path, feeds)
            rows += check_rows(describe(path, "--rows"), session(model), feeds)
        except Exception as error:
            error.add_note(line)
            raise
    assert rows > 0
    print(f"{len(OPERATORS)} operators have its shapes, and {rows} rows its dependences")


def check_advice(path: Path) -> None:
    """The command that a refusal names must make the model readable."""
    operands = "float[5,6], float[6,24], float[24], int32[1,5], int32[2]"
    build(f"t = ms.PackedAttention <num_heads = 2> ({operands}) y = Relu (t)", path, {}, False)
    try:
        describe(path)
    except Refused as refusal:
        [module] = re.findall(r"`python -m (\S+)`", str(refusal))
    else:
        sys.exit("this check needs an operator with no rule")
    subprocess.run([sys.executable, "-m", module, "--input", path, "--output", path], check=True)
    graph = describe(path)
    assert graph["tensors"][graph["outputs"][0]]["shape"] == [5, 8]
    print("the advice for an operator with no rule works")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for check in (check_operators, check_advice, check_forms):
            check(Path(folder) / "model.onnx")
