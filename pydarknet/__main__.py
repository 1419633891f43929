"""`python -m pydarknet` is the darknet command, with OpenCV's image formats, databases and MPI."""

import os
import signal
import sys
import warnings

from pydarknet.commands import main
from pydarknet.errors import DarknetError


def _run_as_rank(arguments: list[str]) -> int:
    """Only the first rank prints results. One that fails ends the job, so that none waits for it."""
    from pydarknet.mpi import Crew, end_job

    try:
        crew = Crew()
    except DarknetError as problem:
        sys.exit(f"darknet: {problem}")
    if crew.rank > 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if status := main(arguments, crew):
        end_job(status)
    return status


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for the C code
    warnings.formatwarning = lambda message, *_: f"darknet: warning: {message}\n"
    ranks = os.environ.get("PMI_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE") or "1"
    sys.exit((main if ranks == "1" else _run_as_rank)(sys.argv[1:]))
