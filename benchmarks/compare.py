"""Time pydarknet beside other engines on the same networks, and print Markdown tables.

usage: compare.py [CFG...]        without any, the six of cfg/ that docs/performance.md lists

It first installs the checkout and the peers into build/benchmarks. Each measurement has a process
of its own, and engines take turns, so that a slow spell of the machine falls on all of them.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE.parent / "build/benchmarks"
PYTHON = ENVIRONMENT / "bin/python"
STANDARD = ("yolov3-tiny", "yolov4-tiny", "yolov7-tiny", "yolov3", "yolov4", "darknet19")
PEERS = ("onnxruntime", "openvino", "ncnn")
ROUNDS = 3

Figures = dict[str, dict[str, float]]  # by engine, then by name


def install() -> None:
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    subprocess.run(
        [PYTHON, "-m", "pip", "install", "--quiet", f"{HERE.parent}[onnx]", *PEERS, "pnnx"],
        check=True,
    )


def run(*words: object) -> dict[str, float]:
    started = time.time()
    printed = subprocess.run(
        [str(PYTHON), str(HERE / "engines.py"), *map(str, words)],
        check=True,
        stdout=subprocess.PIPE,
    ).stdout
    figures: dict[str, float] = json.loads(printed.splitlines()[-1])
    return {**figures, "start": 1000 * (figures.get("first_result", started) - started)}


def measure(cfg: Path) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        run("prepare", folder, cfg)
        rounds = [
            {engine: run(engine, folder) for engine in (*PEERS, "pydarknet")} for _ in range(ROUNDS)
        ]
    return {
        engine: {name: statistics.median(one[engine][name] for one in rounds) for name in figures}
        for engine, figures in rounds[0].items()
    }


def print_table(title: str, name: str, results: dict[str, Figures]) -> None:
    print(
        f"\n| {title} | {' | '.join(PEERS)} | pydarknet | best peer / pydarknet |\n|---|"
        + "--:|" * (len(PEERS) + 2)
    )
    ratios = []
    for model, figures in results.items():
        *peers, own = (figures[engine][name] for engine in (*PEERS, "pydarknet"))
        ratios.append(min(peers) / own)
        print(
            f"| {model} | "
            + " | ".join(
                f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
                for value in (*peers, own)
            )
            + f" | {ratios[-1]:.2f} |"
        )
    print(
        "| geometric mean |"
        + " |" * (len(PEERS) + 1)
        + f" {statistics.geometric_mean(ratios):.2f} |"
    )


if __name__ == "__main__":
    install()
    cfgs = [Path(word) for word in sys.argv[1:]] or [
        HERE.parent / f"cfg/{name}.cfg" for name in STANDARD
    ]
    results = {cfg.stem: measure(cfg) for cfg in cfgs}
    print_table("Forward pass, ms", "forward", results)
    print_table("Process start to first result, ms", "start", results)
    print_table("Peak memory, MB", "memory", results)
    print("\n| Added to `forward` by `detect` or `classify` on a 1080p array | ms |\n|---|--:|")
    for model, figures in results.items():
        print(f"| {model} | {figures['pydarknet']['added']:.2f} |")
