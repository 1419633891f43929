"""Each engine at its best settings, as a function from an N,C,H,W array to the heads' outputs.

They read the files that measure.py prepares in the working directory.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

Pass = Callable[[Any], Any]
THREADS = len(os.sched_getaffinity(0))


def opencv(shape: tuple[int, ...]) -> Pass:
    import cv2

    net = cv2.dnn.readNetFromDarknet("model.cfg", "model.weights")
    names = net.getUnconnectedOutLayersNames()
    return lambda x: (net.setInput(x), net.forward(names))[1]


def onnxruntime(shape: tuple[int, ...]) -> Pass:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.add_free_dimension_override_by_name("batch", 1)
    session = onnxruntime.InferenceSession("model.onnx", options)
    return lambda x: session.run(None, {"images": x})


def openvino(shape: tuple[int, ...], precision: str = "f32") -> Pass:
    import openvino

    core = openvino.Core()
    model = core.read_model("model.onnx")
    model.reshape(shape)
    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": THREADS,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda x: request.infer([x], share_inputs=True, share_outputs=True)


def ncnn(shape: tuple[int, ...]) -> Pass:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = THREADS
    for setting in ("bf16_storage", "fp16_storage", "fp16_packed", "fp16_arithmetic"):
        setattr(net.opt, f"use_{setting}", False)
    if net.load_param("model.ncnn.param") or net.load_model("model.ncnn.bin"):
        sys.exit("pnnx could not convert the network for ncnn")

    def run(x: Any) -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(x[0]))
            return [extractor.extract(name) for name in net.output_names()]

    return run


def pytorch(shape: tuple[int, ...]) -> Pass:
    import torch
    from torch_twin import Twin

    import pydarknet

    twin = Twin(pydarknet.load("model.cfg", "model.weights"), folded=True)
    twin = twin.to(memory_format=torch.channels_last).eval()
    torch.set_grad_enabled(False)
    return lambda x: twin(torch.from_numpy(x).contiguous(memory_format=torch.channels_last))


def pydarknet(shape: tuple[int, ...], **options: Any) -> Pass:
    import pydarknet

    return pydarknet.load("model.cfg", "model.weights", device="cpu", **options).forward


# Each with what it adds to the environment.
ENGINES: dict[str, tuple[Callable[[tuple[int, ...]], Pass], dict[str, str]]] = {
    "OpenCV 4": (opencv, {}),
    "PyTorch": (pytorch, {}),
    "ONNX Runtime": (onnxruntime, {}),
    "ncnn": (ncnn, {}),
    "OpenVINO": (openvino, {}),
    "OpenVINO bf16": (partial(openvino, precision="bf16"), {}),
    "OpenVINO AVX2": (openvino, {"ONEDNN_MAX_CPU_ISA": "AVX2"}),
    "pydarknet": (pydarknet, {}),
    "pydarknet fast": (partial(pydarknet, precision="fast"), {}),
    "pydarknet AVX2": (pydarknet, {"DARKNET_ISA": "avx2"}),
    "pydarknet, 1 thread": (partial(pydarknet, threads=1), {}),
}
