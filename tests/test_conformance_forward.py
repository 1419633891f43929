"""Every layer's output against numbers recorded from the two Darknets."""

import os
from pathlib import Path

import numpy as np
import pytest
import reference_data

import pydarknet

pytestmark = reference_data.needed
TOLERANCE = 1e-3


def check_layers(case, net, indices):
    seeded = reference_data.seeded()
    net.reset_state()
    for step, x in enumerate(seeded.inputs(case)):
        for index, output in zip(indices, net.forward(x[None], layers=indices), strict=True):
            layer = case["layers"][index]
            assert output.shape[1:] == tuple(layer["shape"]), f"layer {index}"
            assert seeded.error(layer, output, step) < TOLERANCE, f"layer {index}, step {step}"


def check_boxes(case, net):
    """Each recorded box must be among the candidates, which no NMS has thinned."""
    x = reference_data.seeded().inputs(case)[-1]
    net.reset_state()
    for earlier in reference_data.seeded().inputs(case)[:-1]:
        net.forward(earlier[None])
    lowest = min(box[1] for box in case["boxes"])
    found = net.detect(
        x.transpose(1, 2, 0), max(0, min(lowest, 1) - 0.01), 0, color="rgb", clip=False
    )
    size = np.array([x.shape[2], x.shape[1]])
    corners = found.boxes.reshape(-1, 2, 2) / size
    ours = np.column_stack(
        [found.class_ids, found.scores, corners.mean(1), corners[:, 1] - corners[:, 0]]
    )
    for box in case["boxes"]:
        assert np.isclose(ours, box, rtol=2e-3, atol=1e-3).all(1).any(), box


@pytest.mark.parametrize("name", reference_data.forward_cases())
def test_recorded_case(name, instruction_sets, monkeypatch):
    seeded, case = reference_data.seeded(), reference_data.recorded(f"forward/{name}")
    cfgs = reference_data.DATA / "cfg"
    Path("case.cfg").write_text(seeded.cfg_text(case, cfgs))
    os.symlink(cfgs / case["dialect"] / "data", "data")
    seeded.write_weights(case, "case.weights")
    recorded = [index for index, layer in enumerate(case["layers"]) if "values" in layer]

    for isa in instruction_sets:
        monkeypatch.setenv("DARKNET_ISA", isa)
        net = pydarknet.load("case.cfg", "case.weights", dialect=case["dialect"])
        assert net.parameter_count == case["floats"]
        check_layers(case, net, recorded)
        if isa == instruction_sets[0]:  # again, with everything fused
            check_layers(case, net, recorded[-1:])
            if case.get("boxes") and case["input"]["mean"] >= case["input"]["spread"]:
                check_boxes(case, net)
    os.remove("case.weights")
