"""Training yolov4-tiny on one rank and on two, with one thread each."""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
from timing import print_table

import pydarknet

CFG = Path(__file__).parent.parent / "cfg/yolov4-tiny.cfg"
BATCH, STEPS = 8, 5


def print_seconds_of_a_step() -> None:
    from mpi4py import MPI

    trainer = pydarknet.Trainer(
        CFG,
        settings={"batch": BATCH, "subdivisions": 2},
        device="cpu",
        comm=MPI.COMM_WORLD,
        threads=1,
    )
    images = np.random.default_rng(0).random((BATCH, *trainer.input_shape), np.float32)
    seconds = [
        trainer.step(images, [[[0, 0.5, 0.5, 0.2, 0.3]]] * BATCH).seconds for _ in range(STEPS)
    ]
    if MPI.COMM_WORLD.rank == 0:
        print(statistics.median(seconds[1:]))


def seconds_with(ranks: int) -> float:
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    return float(
        subprocess.check_output([mpiexec, "-n", str(ranks), sys.executable, __file__, "rank"])
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["rank"]:
        print_seconds_of_a_step()
    else:
        seconds = {ranks: seconds_with(ranks) for ranks in (1, 2)}
        print_table(
            ["Ranks", f"ms for a batch of {BATCH}", "Images/s", "Speed-up"],
            [[ranks, 1000 * own, BATCH / own, seconds[1] / own] for ranks, own in seconds.items()],
        )
