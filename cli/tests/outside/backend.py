"""Reads the backend tests of the `onnx` package, and compares each output with the test's own.

The shapes that a test declares are removed, so that only a rule can give them. An input whose
values set a shape is given as a constant, as exporters give it.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from compare import Feeds, Graph, Refused, check_rows, describe, session
from onnx import numpy_helper

SUITES = ["node", "pytorch-converted", "pytorch-operator", "simple"]
LEAST_RIGHT = 1490
LEAST_ROWS = 5000


def tensors(test: Path, side: str, count: int) -> list[onnx.TensorProto]:
    return [onnx.load_tensor(test / f"test_data_set_0/{side}_{at}.pb") for at in range(count)]


def read(test: Path, scratch: Path) -> tuple[Graph, onnx.ModelProto, Feeds]:
    model = onnx.load(test / "model.onnx")
    if not all(it.type.HasField("tensor_type") for it in [*model.graph.input, *model.graph.output]):
        raise Refused("it takes or gives a sequence or an optional")
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [it for it in model.graph.input if it.name not in weights]
    given = tensors(test, "input", len(inputs))
    for info, tensor in zip(inputs, given, strict=True):
        tensor.name = info.name
        info.type.CopyFrom(onnx.helper.make_tensor_type_proto(tensor.data_type, tensor.dims))

    # First no input is a constant, then all but the first, then all.
    for kept in (len(given), 1, 0):
        attempt = onnx.ModelProto.FromString(model.SerializeToString())
        attempt.graph.initializer.extend(given[kept:])
        onnx.save(attempt, scratch)
        try:
            graph = describe(scratch, "--as-written", "--rows")
            return graph, attempt, {it.name: numpy_helper.to_array(it) for it in given[:kept]}
        except Refused as refusal:
            cause = refusal
    raise cause


def type_name(tensor: onnx.TensorProto) -> str:
    name = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)).name
    return "unsized" if name == "object" else name


def rows_checked(graph: Graph, model: onnx.ModelProto, feeds: Feeds) -> int:
    if len(model.graph.node) != 1 or not any(it["rows"] for it in graph["operators"]):
        return 0
    try:
        runner = session(model)
        runner.run(None, feeds)
    except Exception:  # ONNX Runtime lacks some types and old operator sets.
        return 0
    return check_rows(graph, runner, feeds)


def main(scratch: Path) -> None:
    data = Path(onnx.__file__).parent / "backend/test/data"
    counts: Counter[str] = Counter()
    for test in sorted(test for suite in SUITES for test in (data / suite).iterdir()):
        try:
            graph, model, feeds = read(test, scratch)
        except Refused as refusal:
            counts["refused"] += 1
            if "--verbose" in sys.argv:
                print(f"{test.name}: {refusal}")
            continue
        outputs = [graph["tensors"][index] for index in graph["outputs"]]
        found = [(tensor["type"], tensor["shape"]) for tensor in outputs]
        expected = [(type_name(it), list(it.dims)) for it in tensors(test, "output", len(found))]
        if found != expected:
            print(f"{test.name}: read {found}, not {expected}")
            counts["wrong"] += 1
        # A branch's own declarations are not removed, and must not count.
        elif any("as declared" in note for note in graph["notes"]):
            counts["refused"] += 1
        else:
            counts["right"] += 1
            counts["rows"] += rows_checked(graph, model, feeds)
    print(", ".join(f"{counts[key]} {key}" for key in ("right", "refused", "wrong", "rows")))
    if counts["wrong"] or counts["right"] < LEAST_RIGHT or counts["rows"] < LEAST_ROWS:
        sys.exit(f"none may be wrong, {LEAST_RIGHT} must be right and {LEAST_ROWS} rows checked")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "model.onnx")
