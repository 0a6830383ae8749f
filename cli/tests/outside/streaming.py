"""Plans models with state, and sees that TensorFlow Lite Micro's outputs do not change."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from compare import BUILD
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

sys.path.append(str(Path(__file__).parent.parent))
import offline_plans

RNG = np.random.default_rng(0)


def table(kind: str, **fields: Any) -> Any:
    result = getattr(schema, kind + "T")()
    vars(result).update(fields)
    return result


class Builder:
    def __init__(self) -> None:
        self.model = table("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")])
        self.start_subgraph()

    def start_subgraph(self) -> None:
        self.graph = table("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
        self.model.subgraphs.append(self.graph)

    def tensor(self, shape: list[int], **fields: Any) -> int:
        index = len(self.graph.tensors)
        self.graph.tensors.append(table("Tensor", name=f"t{index}", shape=shape, **fields))
        return index

    def weights(self, *shape: int) -> int:
        return self.constant(RNG.uniform(-0.1, 0.1, shape).astype(np.float32), "FLOAT32")

    def integers(self, *values: int) -> int:
        return self.constant(np.array(values, np.int32), "INT32")

    def constant(self, values: np.ndarray, element: str) -> int:
        self.model.buffers.append(table("Buffer", data=np.frombuffer(values.tobytes(), np.uint8)))
        buffer = len(self.model.buffers) - 1
        return self.tensor(list(values.shape), buffer=buffer, type=getattr(schema.TensorType, element))

    def add(self, name: str, inputs: list[int], outputs: list[int], options: str = "", **fields: Any) -> None:
        code = getattr(schema.BuiltinOperator, name)
        operator = table("Operator", opcodeIndex=len(self.model.operatorCodes), inputs=inputs, outputs=outputs)
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = table(options, **fields)
        self.model.operatorCodes.append(table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127)))
        self.graph.operators.append(operator)

    def result(self, shape: list[int], name: str, inputs: list[int], options: str = "", **fields: Any) -> int:
        output = self.tensor(shape)
        self.add(name, inputs, [output], options, **fields)
        return output

    def handle(self, name: str) -> int:
        handle = self.tensor([], type=schema.TensorType.RESOURCE)
        self.add("VAR_HANDLE", [], [handle], "VarHandleOptions", container="", sharedName=name)
        return handle

    def encode(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def wake_word(computes_first_value: bool) -> bytes:
    """Two layers, each of which keeps its last three frames in a resource variable."""
    model = Builder()
    frame = model.tensor([1, 16])
    model.graph.inputs = [frame]
    model.add("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=1)
    handles = [model.handle(name) for name in "ab"]
    for handle in handles:
        past = model.result([3, 16], "READ_VARIABLE", [handle])
        frames = model.result([4, 16], "CONCATENATION", [past, frame], "ConcatenationOptions")
        kept = model.result([3, 16], "SLICE", [frames, model.integers(1, 0), model.integers(3, 16)])
        model.add("ASSIGN_VARIABLE", [handle, kept], [])
        flat = model.result([1, 64], "RESHAPE", [frames, model.integers(1, 64)])
        layer = [flat, model.weights(16, 64), -1]
        frame = model.result([1, 16], "FULLY_CONNECTED", layer, "FullyConnectedOptions")
        frame = model.result([1, 16], "NEG", [frame])
    model.graph.outputs = [frame]

    model.start_subgraph()
    for name in "ab":
        if computes_first_value:
            # The first of these has the index that the model's input has in the main subgraph.
            value = model.tensor([3, 16])
            model.add("NEG", [model.weights(3, 16)], [value])
        else:
            value = model.weights(3, 16)
        model.add("ASSIGN_VARIABLE", [model.handle(name), value], [])
    return model.encode()


def svdf() -> bytes:
    model = Builder()
    model.graph.inputs = [model.tensor([1, 32])]
    weights = [model.weights(16, 32), model.weights(16, 4), model.weights(16)]
    inputs = [*model.graph.inputs, *weights, model.tensor([1, 64], isVariable=True)]
    filtered = model.result([1, 16], "SVDF", inputs, "SVDFOptions", rank=1)
    model.graph.outputs = [model.result([1, 16], "NEG", [filtered])]
    return model.encode()


if __name__ == "__main__":
    models = {"wake-word": wake_word(False), "computed-start": wake_word(True), "svdf": svdf()}
    with tempfile.TemporaryDirectory() as folder:
        for name, contents in models.items():
            path = Path(folder) / f"{name}.tflite"
            path.write_bytes(contents)
            offline_plans.check(str(BUILD / "vtcm"), path, Path(folder) / "planned.tflite")
