"""Compares `cargo qemu infer` with TensorFlow Lite Micro, bit for bit.

    inference.py                          the project's own seeded networks
    inference.py TARGET MODEL=SIZE...     other int8 models, in so much VTCM
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from tflite_micro.python.tflite_micro import runtime

BUILD = Path(os.environ["VTCM_BUILD"])
ARENA_BYTES = 16 << 20
RANDOM_NETWORKS = 150
SIZES = ["3KiB", "5KiB", "12KiB", "1MiB"]


def expected(model: Path, seed: int) -> tuple[bytes, bytes]:
    """Seeded inputs, and TensorFlow Lite Micro's outputs for them."""
    interpreter = runtime.Interpreter.from_file(str(model), arena_size=ARENA_BYTES)
    graph = json.loads(subprocess.check_output([BUILD / "examples/describe", model]))
    random, inputs = np.random.default_rng(seed), b""
    for index in range(len(graph["inputs"])):
        details = interpreter.get_input_details(index)
        values = random.integers(-128, 128, details["shape"]).astype(details["dtype"])
        interpreter.set_input(values, index)
        inputs += values.tobytes()
    interpreter.invoke()
    outputs = [interpreter.get_output(index).tobytes() for index in range(len(graph["outputs"]))]
    return inputs, b"".join(outputs)


def matches(model: Path, size: str, target: str, seed: int, folder: Path) -> str | None:
    """The summary of a run that gave the same outputs, or None if the model does not fit."""
    inputs, outputs = expected(model, seed)
    (folder / "input").write_bytes(inputs)
    flags = ["--vtcm", size, "--target", target, "--input", folder / "input", "--output", folder / "output"]
    run = subprocess.run([BUILD / "vtcm-qemu", "infer", model, *flags], capture_output=True, text=True)
    if "does not fit" in run.stderr:
        return None
    if run.returncode != 0:
        sys.exit(f"{model} in {size}: {run.stderr}")
    if (folder / "output").read_bytes() != outputs:
        sys.exit(f"{model} in {size} on {target}: the outputs differ from TensorFlow Lite Micro's")
    return run.stdout


def own_networks(folder: Path) -> None:
    subprocess.run([BUILD / "examples/samples", folder, str(RANDOM_NETWORKS)], check=True)
    models = [folder / "network.tflite", *sorted(folder.glob("random-*.tflite"))]
    assert len(models) == RANDOM_NETWORKS + 1
    for seed, model in enumerate(models):
        if not any(matches(model, size, "host", seed, folder) for size in SIZES[seed % 3 :]):
            sys.exit(f"{model} fits in none of {SIZES}")
    print(f"{len(models)} networks give TensorFlow Lite Micro's outputs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        if len(sys.argv) == 1:
            own_networks(Path(name))
        for path, size in (case.rsplit("=", 1) for case in sys.argv[2:]):
            summary = matches(Path(path), size, sys.argv[1], 0, Path(name))
            print(summary or sys.exit(f"{path} does not fit in {size}"), "  the outputs are identical", sep="", flush=True)
