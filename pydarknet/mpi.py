"""Sharing work among the ranks of an MPI communicator."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydarknet import _core
from pydarknet._arguments import AUTOMATIC, extra
from pydarknet.detecting import Search
from pydarknet.detections import Detections

_MOST_VALUES = 2**28  # in one call, whose count is an int


class Crew:
    """What the core needs of a communicator. `threads` and `device` are this rank's part of its machine."""

    def __init__(self, comm: Any = None) -> None:
        with extra("mpi", "running on several processes"):
            from mpi4py import MPI
        self._mpi, self.comm = MPI, comm or MPI.COMM_WORLD
        self.rank: int = self.comm.rank
        self.size: int = self.comm.size
        machine, cores = self.comm.Split_type(MPI.COMM_TYPE_SHARED), os.sched_getaffinity(0)
        sharers = sum(bool(cores & theirs) for theirs in machine.allgather(cores))
        gpus = _core.cuda_device_count()
        self.threads = max(1, min(len(cores), _core.available_cores()) // sharers)
        self.device: int = machine.rank % gpus + 1 if gpus else AUTOMATIC
        machine.Free()

    def sum(self, values: NDArray[np.float32]) -> None:
        """The core cannot go on without it, so a failure ends the job."""
        try:
            for start in range(0, len(values), _MOST_VALUES):
                self.comm.Allreduce(self._mpi.IN_PLACE, values[start : start + _MOST_VALUES])
        except self._mpi.Exception:
            self.comm.Abort(1)

    def detect(self, search: Search, sources: Sequence[Any]) -> list[Detections]:
        """Every rank gives the same list. Only boxes travel; a picture is read again if it is asked for."""
        share: list[Detections] | Exception
        try:
            share = search.many(sources[self.rank :: self.size])
            for found in share:
                found._picture = None
        except Exception as problem:
            share = problem
        shares = self.comm.allgather(share)
        for one in shares:
            if isinstance(one, Exception):
                raise one
        results = [shares[index % self.size][index // self.size] for index in range(len(sources))]
        for found, source in zip(results, sources, strict=True):
            found._picture = None if found.path else search.picture(source)
        return results
