"""One measurement for compare.py, in the model's folder, printed as JSON.

usage: measure.py prepare | start ENGINE | run ENGINE | train ENGINE
"""

import json
import resource
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from engines import ENGINES, THREADS
from timing import milliseconds

Figures = dict[str, float]
TRAINING_BATCH = 8


def write_model() -> Any:
    """Write seeded weights for model.cfg that see few objects."""
    import pydarknet

    net = pydarknet.Network("model.cfg", dialect="alexeyab", device="cpu")
    for before, layer in zip(net.layers, net.layers[1:], strict=False):
        if layer.type in ("yolo", "region") and before.biases is not None:
            before.biases = np.full_like(before.biases, -9)
    net.save("model.weights")
    return net


def write_picture(path: str) -> None:
    """Write a 1080p JPEG with the grain of a photograph."""
    import cv2

    picture = cv2.resize(cv2.imread(str(Path(__file__).parent / "../docs/codes.jpg")), (1920, 1080))
    grain = np.random.default_rng(0).integers(0, 12, picture.shape, np.uint8)
    cv2.imwrite(path, cv2.add(picture, grain), [cv2.IMWRITE_JPEG_QUALITY, 85])


def prepare() -> Figures:
    import subprocess

    net = write_model()
    net.export_onnx("model.onnx", decode=False)
    shape = [1, *net.input_shape]
    np.save("x.npy", np.random.default_rng(0).random(shape, np.float32))
    pnnx = Path(sys.executable).parent / "pnnx"
    subprocess.run(
        [pnnx, "model.onnx", f"inputshape={shape}".replace(" ", ""), "fp16=0"], capture_output=True
    )
    write_picture("picture.jpg")
    return {}


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def whole_pictures(engine: str, forward: Any, shape: tuple[int, ...]) -> Figures:
    """A peer resizes with OpenCV and decodes on a second thread. It is spared the boxes."""
    from concurrent.futures import ThreadPoolExecutor

    import cv2

    def blob(picture: Any) -> Any:
        return cv2.dnn.blobFromImage(picture, 1 / 255, shape[:1:-1], swapRB=True)

    picture, paths = cv2.imread("picture.jpg"), ["picture.jpg"] * 4 * THREADS
    pool = ThreadPoolExecutor(THREADS)
    if engine == "pydarknet":
        net = forward.__self__
        detects = net.layers[-1].type not in ("softmax", "cost")
        one = net.detect if detects else net.classify
        many = net.detect if detects else lambda paths: list(pool.map(one, paths))
    else:

        def one(picture: Any) -> object:
            return forward(blob(picture))

        def many(paths: list[str]) -> object:
            return [forward(x) for x in pool.map(lambda path: blob(cv2.imread(path)), paths)]

    return {
        "picture": milliseconds(lambda: one(picture), 0.4, 2),
        "list": milliseconds(lambda: many(paths), 0.4, 1) / len(paths),
    }


def start(engine: str) -> Figures:
    x = np.load("x.npy")
    ENGINES[engine][0](x.shape)(x)
    return {"first_result": time.time()}


def run(engine: str, *extras: str) -> Figures:
    x = np.load("x.npy")
    forward = ENGINES[engine][0](x.shape)
    forward(x)
    figures = {"forward": milliseconds(lambda: forward(x))}
    figures["memory"] = peak_megabytes()
    return figures | (whole_pictures(engine, forward, x.shape) if extras else {})


def training_step(engine: str, device: str = "cpu", batch: int = TRAINING_BATCH) -> Any:
    """PyTorch's loss is a mean square, which is less work than ours."""
    import re

    import pydarknet

    text = re.sub(r"(?m)^(batch|subdivisions|random) *=.*", "", Path("model.cfg").read_text())
    Path("train.cfg").write_text(text.replace("[net]", f"[net]\nbatch={batch}\nsubdivisions=1"))
    net = pydarknet.Network("train.cfg", device="cpu")
    x = np.random.default_rng(0).random((batch, *net.input_shape), np.float32)
    if engine == "pydarknet":
        trainer = pydarknet.Trainer("train.cfg", device=device)
        classifies = net.layers[-1].type in ("softmax", "cost")
        targets = np.zeros(batch, int) if classifies else [[[0, 0.5, 0.5, 0.3, 0.3]]] * batch
        return lambda: trainer.step(x, targets)

    import torch
    from torch_twin import Twin

    twin = Twin(net, folded=False).to(device, memory_format=torch.channels_last)
    solver = torch.optim.SGD(twin.parameters(), 1e-4, 0.9)

    def step() -> float:
        images = torch.from_numpy(x).to(device).contiguous(memory_format=torch.channels_last)
        solver.zero_grad()
        loss = sum(head.square().mean() for head in twin(images))
        loss.backward()
        solver.step()
        return loss.item()

    return step


def train(engine: str) -> Figures:
    step = training_step(engine)
    step()
    return {"training": milliseconds(step) / TRAINING_BATCH, "training memory": peak_megabytes()}


if __name__ == "__main__":
    tasks = {"prepare": prepare, "start": start, "run": run, "train": train}
    print(json.dumps(tasks[sys.argv[1]](*sys.argv[2:])))
