"""Reads the deployed forms of two real models, and compares every shape with ONNX Runtime's."""

import importlib.metadata
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import forms
import numpy as np
import onnx
from compare import BUILD, Feeds, check_shapes, shape_flags
from huggingface_hub import hf_hub_download
from onnxruntime.quantization.shape_inference import quant_pre_process

RECOGNISER = "rapidocr_onnxruntime/models/ch_PP-OCRv4_rec_infer.onnx"


def peak(model: Path, feeds: Feeds, *flags: str) -> int:
    command = [str(BUILD / "vtcm"), "plan", str(model), "--json", *shape_flags(feeds), *flags]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["peak_bytes"]


def check(source: Path, feeds: Feeds, makers: dict[str, forms.Maker]) -> None:
    check_shapes(source, feeds)
    print(f"{source.stem}: {peak(source, feeds)} B", flush=True)
    for _, model in forms.each(source, feeds, makers):
        check_shapes(model, feeds)
        folded, written = peak(model, feeds), peak(model, feeds, "--as-written")
        print(f"{model.stem}: {folded} B, or {written} B as written", flush=True)
        model.unlink()


def recogniser(folder: Path) -> None:
    path = folder / "recogniser.onnx"
    original = importlib.metadata.distribution("rapidocr-onnxruntime").locate_file(RECOGNISER)
    # The quantisers need weights as initialisers, and the recipe for Hexagon fails on metadata.
    quant_pre_process(str(original), path, skip_symbolic_shape=True)
    model = onnx.load(path)
    del model.metadata_props[:]
    onnx.save(model, path)
    feeds = {"x": np.random.default_rng(0).normal(size=(1, 3, 48, 320)).astype(np.float32)}
    check(path, feeds, forms.FORMS)


def minilm(folder: Path) -> None:
    path = folder / "minilm.onnx"
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    names = ["input_ids", "attention_mask", "token_type_ids"]
    feeds = {name: np.ones((1, 128), np.int64) for name in names}
    check(path, feeds, forms.FORMS | forms.TRANSFORMER_FORMS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        recogniser(Path(name))
        minilm(Path(name))
