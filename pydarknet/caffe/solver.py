"""A solver.prototxt as keys of [net]."""

import os
from typing import Any

from pydarknet._arguments import PathLike
from pydarknet.caffe.schema import name_of, read_text
from pydarknet.errors import CfgError


def read_solver(path: PathLike) -> dict[str, Any]:
    s, name = read_text(path, "Solver", strict=True), os.fsdecode(path)
    schedules: dict[str, dict[str, Any]] = {
        "fixed": {"policy": "constant"},
        "step": {"policy": "step", "step": s.stepsize, "scale": s.gamma},
        "multistep": {
            "policy": "steps",
            "steps": list(s.stepvalue) or 1,
            "scales": [s.gamma] * len(s.stepvalue) or 1,
        },
        "exp": {"policy": "exp", "gamma": s.gamma},
        "inv": {"policy": "inv", "gamma": s.gamma, "power": s.power},
        "poly": {"policy": "poly", "power": s.power},
        "sigmoid": {"policy": "sigmoid", "gamma": -s.gamma, "step": s.stepsize},
    }
    solver = (s.type or name_of(s, "solver_type")).lower()
    for wrong, problem in (
        (
            solver.upper()
            not in s.DESCRIPTOR.fields_by_name["solver_type"].enum_type.values_by_name,
            f"has the unknown type {s.type!r}",
        ),
        (s.lr_policy == "step" and s.stepsize < 1, "needs a stepsize of 1 or more"),
        (not s.HasField("base_lr"), "has no base_lr"),
        (
            s.lr_policy not in schedules,
            f"has lr_policy {s.lr_policy!r}; the policies are {', '.join(schedules)}",
        ),
        (
            s.regularization_type != "L2",
            "has a regularization_type other than L2, which is not supported",
        ),
        (s.clip_gradients >= 0, "has clip_gradients, which is not supported"),
        (
            s.iter_size != 1,
            "has iter_size; remove it, and multiply the cfg's batch and subdivisions by it",
        ),
    ):
        if wrong:
            raise CfgError(f"{name} {problem}")
    return {
        "solver": solver,
        "learning_rate": s.base_lr,
        "burn_in": 0,
        **schedules[s.lr_policy],
        **({"max_batches": s.max_iter} if s.max_iter else {}),
        **({"B1": s.momentum, "B2": s.momentum2} if solver == "adam" else {"momentum": s.momentum}),
        **({"rms_decay": s.rms_decay} if solver == "rmsprop" else {}),
        "eps": s.delta,
        "decay": s.weight_decay,
    }
