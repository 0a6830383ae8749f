"""Makes the forms in which an ONNX model is deployed, with ONNX Runtime's own tools."""

from collections.abc import Callable, Iterator
from pathlib import Path

import onnx
import onnxruntime
from compare import Feeds
from onnxruntime import quantization
from onnxruntime.quantization.execution_providers import qnn
from onnxruntime.transformers import optimizer

Maker = Callable[[Path, Path, Feeds], None]


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: Feeds) -> None:
        self.batches: Iterator[Feeds] = iter([feeds])

    def get_next(self) -> Feeds | None:
        return next(self.batches, None)


def dynamic(source: Path, target: Path, _: Feeds) -> None:
    quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QUInt8)


def qdq(source: Path, target: Path, feeds: Feeds) -> None:
    quantization.quantize_static(source, target, Calibration(feeds))


def qoperator(source: Path, target: Path, feeds: Feeds) -> None:
    quantization.quantize_static(
        source,
        target,
        Calibration(feeds),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QUInt8,
    )


def for_qnn(activation_type: quantization.QuantType) -> Maker:
    """ONNX Runtime's recipe for Hexagon."""

    def make(source: Path, target: Path, feeds: Feeds) -> None:
        if qnn.qnn_preprocess_model(source, target, fuse_layernorm=True):
            source = target
        config = qnn.get_qnn_qdq_config(source, Calibration(feeds), activation_type=activation_type)
        quantization.quantize(source, target, config)

    return make


def optimised(source: Path, target: Path, _: Feeds) -> None:
    """The highest level adds layouts that suit only the processor that it ran on."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)


def transformer(source: Path, target: Path, _: Feeds) -> None:
    onnx.save(optimizer.optimize_model(str(source), opt_level=0).model, target)


def four_bit(source: Path, target: Path, _: Feeds) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32)
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def then(first: Maker, second: Maker) -> Maker:
    def make(source: Path, target: Path, feeds: Feeds) -> None:
        between = target.with_suffix(".between.onnx")
        first(source, between, feeds)
        second(between, target, feeds)
        between.unlink()

    return make


FORMS: dict[str, Maker] = {
    "dynamic": dynamic,
    "qdq": qdq,
    "qoperator": qoperator,
    "qnn8": for_qnn(quantization.QuantType.QUInt8),
    "qnn16": for_qnn(quantization.QuantType.QUInt16),
    "optimised": optimised,
    "dynamic-optimised": then(dynamic, optimised),
    "qdq-optimised": then(qdq, optimised),
    "four-bit": four_bit,
}
TRANSFORMER_FORMS: dict[str, Maker] = {"fused": transformer}


def each(source: Path, feeds: Feeds, makers: dict[str, Maker]) -> Iterator[tuple[str, Path]]:
    """Writes each form beside `source`."""
    for name, make in makers.items():
        target = source.with_name(f"{source.stem}-{name}.onnx")
        make(source, target, feeds)
        yield name, target
