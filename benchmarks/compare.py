"""Time pydarknet beside other engines on the same networks, and print Markdown tables.

It first installs the checkout and the peers into build/benchmarks. Each measurement has a process
of its own, and engines take turns, so that a slow spell of the machine falls on all of them.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections import defaultdict
from functools import partial
from pathlib import Path

from engines import ENGINES
from timing import print_table

HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE.parent / "build/benchmarks"
STANDARD = ("yolov3-tiny", "yolov4-tiny", "yolov7-tiny", "yolov3", "yolov4", "darknet19")
FAST_PEERS = ["ONNX Runtime", "ncnn", "OpenVINO"]
PEERS = ["Darknet", "OpenCV 4", "PyTorch", *FAST_PEERS]
TRAINED_BYTES = 40e6  # larger models take minutes
DEBIAN_DARKNET = "/usr/bin/darknet"

Figures = dict[tuple[str, str], float]  # by engine and name; less is better
TABLES = [
    ("Forward pass, ms", "forward", PEERS, "pydarknet"),
    ("Reduced precision, ms", "forward", ["OpenVINO bf16"], "pydarknet fast"),
    ("Held to AVX2, ms", "forward", ["OpenVINO AVX2"], "pydarknet AVX2"),
    ("Threads, ms", "forward", ["pydarknet, 1 thread"], "pydarknet"),
    ("A 1080p array, ms", "picture", FAST_PEERS, "pydarknet"),
    ("A list of 1080p JPEGs, ms each", "list", FAST_PEERS, "pydarknet"),
    ("Start to first result, ms", "start", FAST_PEERS, "pydarknet"),
    ("The same for the binary, ms", "start", FAST_PEERS, "./darknet"),
    ("Peak memory, MB", "memory", FAST_PEERS, "pydarknet"),
    ("Training, ms an image", "training", ["PyTorch"], "pydarknet"),
    ("Training, MB", "training memory", ["PyTorch"], "pydarknet"),
]


def install() -> None:
    if not ENVIRONMENT.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    peers = ["opencv-python<5", "onnxruntime", "openvino", "ncnn", "pnnx"]
    for packages in (["torch==2.13.0"], [f"{HERE.parent}[onnx,plot]", *peers]):
        subprocess.run([ENVIRONMENT / "bin/pip", "install", "--quiet", *packages], check=True)


def execute(folder: str, *words: object, settings: dict[str, str] | None = None) -> str:
    """Give what the program prints, or nothing if it cannot run this network."""
    done = subprocess.run(
        [*map(str, words)],
        cwd=folder,
        capture_output=True,
        text=True,
        env=os.environ | (settings or {}),
    )
    return "" if done.returncode else done.stdout


def measure(folder: str, task: str, engine: str = "", *extras: str) -> Figures:
    started, words = time.time(), filter(None, (task, engine, *extras))
    printed = execute(
        folder, sys.executable, HERE / "measure.py", *words, settings=engine and ENGINES[engine][1]
    )
    figures = json.loads(printed.splitlines()[-1]) if printed else {}
    if "first_result" in figures:
        figures["start"] = 1000 * (figures["first_result"] - started)
    return {(engine, name): value for name, value in figures.items()}


def time_binary(folder: str) -> Figures:
    """Unlike the others, it also reads a JPEG and writes one."""
    command = "classify" if "[softmax]" in Path(folder, "model.cfg").read_text() else "detect"
    started = time.time()
    ran = execute(
        folder,
        Path(sys.executable).parent / "darknet",
        command,
        "model.cfg",
        "model.weights",
        "picture.jpg",
    )
    return {("./darknet", "start"): 1000 * (time.time() - started)} if ran else {}


def time_starts(folder: str, rounds: int) -> list[Figures]:
    """Each engine's first launch is dropped: it pays for memory that a virtual machine gave back."""
    launches = [partial(measure, folder, "start", one) for one in (*FAST_PEERS, "pydarknet")]
    launches.append(partial(time_binary, folder))
    return [one for launch in launches for one in [launch() for _ in range(rounds + 1)][1:]]


def time_original(folder: str) -> Figures:
    text = Path(folder, "model.cfg").read_text()
    if not os.path.exists(DEBIAN_DARKNET) or any(
        word in text for word in ("mish", "group", "new_coords")
    ):
        return {}  # it would ignore what it does not know
    printed = execute(folder, DEBIAN_DARKNET, "speed", "model.cfg", 1).split()
    return (
        {("Darknet", "forward"): 1000 * float(printed[printed.index("sec/eval") - 1])}
        if "sec/eval" in printed
        else {}
    )


def compare(cfg: Path, rounds: int, forward_only: bool) -> Figures:
    """Take the median of the rounds; what is slow and far behind runs once."""
    main, samples = [*FAST_PEERS, "pydarknet"], defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(cfg, f"{folder}/model.cfg")
        measure(folder, "prepare")
        taken = [measure(folder, "run", "OpenCV 4")]
        for turn in range(rounds):
            extras = [] if forward_only or turn else ["pictures"]
            taken += [measure(folder, "run", engine, *extras) for engine in main]
            if not forward_only:
                others = ENGINES.keys() - {*main, *PEERS}
                taken += [measure(folder, "run", engine) for engine in sorted(others)]
        if not forward_only:
            taken += [measure(folder, "run", "PyTorch"), time_original(folder)]
            taken += time_starts(folder, rounds)
            if os.path.getsize(f"{folder}/model.weights") < TRAINED_BYTES:
                taken += [measure(folder, "train", engine) for engine in ("PyTorch", "pydarknet")]
    for figures in taken:
        for key, value in figures.items():
            samples[key].append(value)
    return {key: statistics.median(values) for key, values in samples.items()}


def report(results: dict[str, Figures], title: str, name: str, peers: list[str], own: str) -> None:
    rows = []
    for model, figures in results.items():
        theirs = [figures.get((peer, name)) for peer in peers]
        if any(theirs) and (own, name) in figures:
            rows.append(
                [model, *theirs, figures[own, name], min(filter(None, theirs)) / figures[own, name]]
            )
    if rows:
        mean = statistics.geometric_mean(row[-1] for row in rows)
        print_table(
            [title, *peers, own, "ratio"],
            [*rows, ["geometric mean", *[None] * (len(peers) + 1), mean]],
        )


def draw_chart(results: dict[str, Figures], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 2.9), layout="constrained")
    axes, engines = figure.subplots(), ["OpenCV 4", *FAST_PEERS, "pydarknet"]
    colours = ["#d0d0d0", "#a8a8a8", "#808080", "#505050", "#e8590c"]
    for place, (engine, colour) in enumerate(zip(engines, colours, strict=True)):
        speeds = [
            min(one.get((peer, "forward"), 1e9) for peer in PEERS)
            / one.get((engine, "forward"), 1e9)
            for one in results.values()
        ]
        bars = axes.bar(
            [n + 0.17 * (place - 2) for n in range(len(speeds))],
            speeds,
            0.17,
            color=colour,
            label=engine,
        )
    axes.bar_label(bars, fmt="%.1f")
    axes.set_xticks(range(len(results)), results, fontsize=9)
    axes.set_ylabel("speed; best other engine = 1")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(engines), frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cfgs", nargs="*", type=Path, default=[HERE.parent / f"cfg/{name}.cfg" for name in STANDARD]
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--forward-only", action="store_true", help="only the first table")
    parser.add_argument("--chart", type=Path, help="draw the first table to this file")
    parser.add_argument("--here", action="store_true", help="use this Python, which has the peers")
    args = parser.parse_args()
    if not args.here:
        install()
        os.execv(ENVIRONMENT / "bin/python", [ENVIRONMENT / "bin/python", *sys.argv, "--here"])
    results = {cfg.stem: compare(cfg, args.rounds, args.forward_only) for cfg in args.cfgs}
    for table in TABLES[: 1 if args.forward_only else None]:
        report(results, *table)
    if args.chart:
        draw_chart(results, args.chart)
    if not args.forward_only:
        sys.stdout.flush()
        subprocess.run([sys.executable, HERE / "interfaces.py"], check=True)


if __name__ == "__main__":
    main()
