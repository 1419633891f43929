"""Forward passes and training steps on a GPU, beside PyTorch with cuDNN on the same networks.

Inputs and outputs of forward passes stay on the GPU. PyTorch's stop before the heads.
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from measure import training_step, write_model
from timing import milliseconds, print_table
from torch_twin import Twin

import pydarknet

CFGS = Path(__file__).resolve().parent.parent / "cfg"
Row = tuple[object, ...]


def timed(run: Callable[[], object], device: str) -> float:
    def finished() -> None:
        run()
        torch.get_device_module(device).synchronize()

    for _ in range(4):  # chooses algorithms, compiles and captures
        finished()
    return milliseconds(finished)


def forward_rows(name: str, device: str, batches: list[int]) -> Iterator[Row]:
    for precision, dtype in (("fp32", torch.float32), ("fast", torch.float16)):
        net = pydarknet.load("model.cfg", "model.weights", device=device, precision=precision)
        twin = Twin(net, folded=True).eval().to(device, dtype, memory_format=torch.channels_last)
        for batch in batches:
            torch.compiler.reset()
            compiled = torch.compile(twin, mode="reduce-overhead", dynamic=False)
            x = torch.rand(batch, *net.input_shape, device=device)
            theirs = x.to(dtype, memory_format=torch.channels_last)
            ours = timed(partial(net.forward, x), device)
            with torch.inference_mode():
                eager, graphs = (timed(partial(one, theirs), device) for one in (twin, compiled))
            yield name, precision, batch, ours, eager, graphs, eager / ours, graphs / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cfgs", nargs="*", type=Path, default=[CFGS / "yolov4-tiny.cfg", CFGS / "yolov4.cfg"]
    )
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    if args.device != "cpu":
        print(torch.cuda.get_device_name(args.device))

    for cfg in [cfg.resolve() for cfg in args.cfgs]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            shutil.copyfile(cfg, "model.cfg")
            write_model()
            ours, theirs = (
                timed(training_step(engine, args.device), args.device)
                for engine in ("pydarknet", "PyTorch")
            )
            print_table(
                ["Training, ms a step", "pydarknet", "PyTorch", "Speed-up"],
                [(cfg.stem, ours, theirs, theirs / ours)],
            )
            print_table(
                [
                    *("Forward, ms", "Precision", "Batch", "pydarknet"),
                    *("Eager", "Compiled", "Over eager", "Over compiled"),
                ],
                forward_rows(cfg.stem, args.device, args.batches),
            )
            os.chdir(CFGS)


if __name__ == "__main__":
    main()
