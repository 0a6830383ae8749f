"""Reads a model with vtcm, and compares its graph with what ONNX Runtime runs."""

import json
import logging
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

BUILD = Path(os.environ["VTCM_BUILD"])
Feeds = dict[str, np.ndarray]
Graph = dict[str, Any]

logging.disable(logging.WARNING)
onnxruntime.set_default_logger_severity(4)


class Refused(Exception):
    """vtcm did not read the model."""


def describe(model: Path, *flags: str) -> Graph:
    command = [str(BUILD / "examples/describe"), str(model), *flags]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode == 1:
        raise Refused(" ".join(run.stderr.split()))
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """Runs the operators as they are written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def shape_flags(feeds: Feeds) -> list[str]:
    return [f"--shape={name}={'x'.join(map(str, it.shape))}" for name, it in feeds.items()]


def check_shapes(path: Path, feeds: Feeds) -> Graph:
    """Compares every computed tensor's type and dimensions. Returns the graph as it is folded."""
    graphs = [describe(path, *shape_flags(feeds), *flags) for flags in ([], ["--as-written"])]
    for graph in graphs:
        assert not any("as declared" in note for note in graph["notes"]), (path, graph["notes"])
    tensors = [it for graph in graphs for it in graph["tensors"] if it["origin"] == "Computed"]
    names = sorted({tensor["name"] for tensor in tensors})
    assert names, path

    model = onnx.load(path)
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    results = dict(zip(names, session(model).run(names, feeds), strict=True))
    for tensor in tensors:
        result = results[tensor["name"]]
        expected = (result.dtype.name, list(result.shape))
        assert (tensor["type"], tensor["shape"]) == expected, (path, tensor, expected)
    return graphs[0]


def check_rows(graph: Graph, runner: onnxruntime.InferenceSession, feeds: Feeds) -> int:
    """Changes each input row of a model of one operator, and sees that no output row changes
    unless it is said to read that one. Returns the number of rows tried."""
    [operator] = graph["operators"]
    before = runner.run(None, feeds)[0]
    tried = 0
    for claim in operator["rows"]:
        name = graph["tensors"][claim["input"]]["name"]
        # A tensor that is given twice has a claim for each time.
        is_repeated = operator["inputs"].count(claim["input"]) > 1
        if name not in feeds or feeds[name].dtype.kind != "f" or is_repeated:
            continue
        for row, changed in with_a_row_changed(feeds[name], claim["input_axis"]):
            after = runner.run(None, feeds | {name: changed})[0]
            # Rounding can give a far row a weight that is not quite 0.
            differs = ~np.isclose(before, after, rtol=1e-3, atol=1e-3, equal_nan=True)
            for output_row in np.unique(np.nonzero(differs)[claim["output_axis"]]):
                assert row in range(*claim["reads"][output_row]), (operator, claim, row)
            tried += 1
    return tried


def with_a_row_changed(values: np.ndarray, axis: int) -> Iterator[tuple[int, np.ndarray]]:
    for row in range(min(values.shape[axis], 32)):
        changed = values.copy()
        np.moveaxis(changed, axis, 0)[row] += 10
        yield row, changed
