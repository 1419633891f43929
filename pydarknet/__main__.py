"""`python -m pydarknet` is the darknet command, with OpenCV's image formats, databases and MPI."""

import os
import signal
import sys
import time
import traceback
import warnings

from pydarknet.commands import main
from pydarknet.errors import DarknetError

_GRACE_SECONDS = 5  # for the first rank to save and to tell what went wrong


def _run_as_rank(arguments: list[str]) -> int:
    """Only the first rank prints results. One that fails ends the job, so that none waits for it."""
    from pydarknet.mpi import Crew

    try:
        crew = Crew()
    except DarknetError as problem:
        sys.exit(f"darknet: {problem}")
    if crew.rank > 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    try:
        status = main(arguments, crew)
    except BaseException:
        traceback.print_exc()
        status = 1
    if status:
        time.sleep(_GRACE_SECONDS if crew.rank else 0.2)
        crew.comm.Abort(status)
    return status


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for the C code
    warnings.formatwarning = lambda message, *_: f"darknet: warning: {message}\n"
    ranks = os.environ.get("PMI_SIZE") or os.environ.get("OMPI_COMM_WORLD_SIZE") or "1"
    sys.exit((main if ranks == "1" else _run_as_rank)(sys.argv[1:]))
