"""One measurement for compare.py, printed as JSON.

usage: engines.py prepare FOLDER CFG | engines.py ENGINE FOLDER
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Pass = Callable[[], object]
THREADS = len(os.sched_getaffinity(0))


def prepare(cfg: Path) -> None:
    """Write seeded weights that see few objects, and the same network for the peers."""
    import pydarknet

    net = pydarknet.Network(shutil.copy(cfg, "model.cfg"), dialect="alexeyab")
    for before, layer in zip(net.layers, net.layers[1:], strict=False):
        if layer.type in ("yolo", "region"):
            before.biases = np.full_like(before.biases, -6)
    net.save("model.weights")
    net.export_onnx("model.onnx", decode=False)
    shape = [1, *net.input_shape]
    np.save("x.npy", np.random.default_rng(0).random(shape, np.float32))
    subprocess.run(
        [
            Path(sys.executable).parent / "pnnx",
            "model.onnx",
            f"inputshape={shape}".replace(" ", ""),
            "fp16=0",
        ],
        capture_output=True,
    )


def onnxruntime(x: Any) -> Pass:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession("model.onnx", options)
    return lambda: session.run(None, {"images": x})


def openvino(x: Any) -> Pass:
    import openvino

    core = openvino.Core()
    model = core.read_model("model.onnx")
    model.reshape(x.shape)
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": THREADS,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer([x], share_inputs=True, share_outputs=True)


def ncnn(x: Any) -> Pass:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = THREADS
    for setting in ("bf16_storage", "fp16_storage", "fp16_packed", "fp16_arithmetic"):
        setattr(net.opt, f"use_{setting}", False)
    if net.load_param("model.ncnn.param") or net.load_model("model.ncnn.bin"):
        sys.exit("pnnx could not convert the network for ncnn")

    def run() -> object:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(x[0]))
            return [extractor.extract(name) for name in net.output_names()]

    return run


def pydarknet(x: Any) -> Pass:
    import pydarknet

    net = pydarknet.load("model.cfg", "model.weights")
    return lambda: net.forward(x)


def milliseconds(run: Pass) -> float:
    start = time.perf_counter()
    run()
    return 1000 * (time.perf_counter() - start)


def median_of(sample: Callable[[], float], seconds: float = 1) -> float:
    samples, end = [], time.perf_counter() + seconds
    while len(samples) < 5 or time.perf_counter() < end:
        samples.append(sample())
    return statistics.median(samples)


def added_by_an_image(x: Any) -> float:
    import pydarknet

    net = pydarknet.load("model.cfg", "model.weights")
    picture = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    whole = net.classify if net.layers[-1].type in ("softmax", "cost") else net.detect
    return median_of(
        lambda: milliseconds(lambda: whole(picture)) - milliseconds(lambda: net.forward(x)), 2
    )


def measure(engine: str) -> dict[str, float]:
    x = np.load("x.npy")
    run = {make.__name__: make for make in (onnxruntime, openvino, ncnn, pydarknet)}[engine](x)
    run()
    figures = {"first_result": time.time(), "forward": median_of(lambda: milliseconds(run))}
    figures["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    if engine == "pydarknet":
        figures["added"] = added_by_an_image(x)
    return figures


if __name__ == "__main__":
    cfg = Path(sys.argv[-1]).resolve()
    os.chdir(sys.argv[2])
    print(json.dumps(prepare(cfg) or {} if sys.argv[1] == "prepare" else measure(sys.argv[1])))
