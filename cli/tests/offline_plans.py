"""Checks `vtcm plan --tflite` with TensorFlow Lite Micro's own interpreter.

    pip install tflite-micro numpy
    python cli/tests/offline_plans.py target/release/vtcm MODEL.tflite...

Each model must give identical outputs with a plan, and with one that shares in place. The
interpreter prints each arena's size as "Arena allocation head".
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from tflite_micro.python.tflite_micro import runtime

ARENA_BYTES = 16 << 20
RUNS = 5


def outputs(model: Path) -> list[bytes]:
    """The first output, for each of several seeded first inputs."""
    interpreter = runtime.Interpreter.from_file(str(model), arena_size=ARENA_BYTES)
    details = interpreter.get_input_details(0)
    results: list[bytes] = []
    for seed in range(RUNS):
        values = np.random.default_rng(seed).integers(-128, 128, details["shape"])
        interpreter.set_input(values.astype(details["dtype"]), 0)
        interpreter.invoke()
        results.append(interpreter.get_output(0).tobytes())
    interpreter.print_allocations()
    return results


def check(command: str, model: Path, planned: Path) -> None:
    expected = outputs(model)
    for flags in ([], ["--in-place"]):
        plan = [command, "plan", str(model), "--align", "16", "--tflite", str(planned), *flags]
        subprocess.run(plan, check=True, stdout=subprocess.DEVNULL)
        if outputs(planned) != expected:
            sys.exit(f"{model}: the outputs differ with the flags {flags}")
    print(f"{model}: identical outputs", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[2:]:
            check(sys.argv[1], Path(name), Path(folder) / "planned.tflite")
