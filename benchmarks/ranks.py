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
STEPS = {8: 7, 64: 4}  # by batch; the cfg's own is 64


def print_seconds_of_a_step(batch: int) -> None:
    from mpi4py import MPI

    trainer = pydarknet.Trainer(
        CFG,
        settings={"batch": batch, "subdivisions": batch // 4},
        device="cpu",
        comm=MPI.COMM_WORLD,
        threads=1,
    )
    images = np.random.default_rng(0).random((batch, *trainer.input_shape), np.float32)
    seconds = [
        trainer.step(images, [[[0, 0.5, 0.5, 0.2, 0.3]]] * batch).seconds
        for _ in range(STEPS[batch])
    ]
    if MPI.COMM_WORLD.rank == 0:
        print(statistics.median(seconds[1:]))


def seconds_with(ranks: int, batch: int) -> float:
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    return float(
        subprocess.check_output([mpiexec, "-n", str(ranks), sys.executable, __file__, str(batch)])
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        print_seconds_of_a_step(int(sys.argv[1]))
    else:
        rates = {n: [n / seconds_with(ranks, n) for ranks in (1, 2)] for n in STEPS}
        print_table(
            ["Batch", "One rank, images/s", "Two ranks", "Speed-up"],
            [[batch, one, two, two / one] for batch, (one, two) in rates.items()],
        )
