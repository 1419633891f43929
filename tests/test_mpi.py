"""Several local ranks give what one process gives, and none waits for one that has failed."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import BINARY, TILE_FILES, darknet
from reference_data import ROOT
from shapes import BLOCK, YOLO, classifier_cfg, detector_cfg, write_boxes, write_classes

import pydarknet

pytest.importorskip("mpi4py")
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
pytestmark = pytest.mark.skipif(not MPIEXEC, reason="MPI is not installed")
MODULE = ("-m", "pydarknet")
PRELUDE = """import os, pickle, signal, sys, pydarknet
from mpi4py import MPI
comm = MPI.COMM_WORLD
"""


def launch(*words, ranks=2, program=sys.executable):
    return subprocess.Popen(
        [MPIEXEC, "-n", str(ranks), program, *map(str, words)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(job, succeeds=True):
    try:
        out, err = job.communicate(timeout=120)
    finally:
        job.terminate()
    assert (job.returncode == 0) == succeeds, out + err
    return out, err


def script(text, ranks=2, succeeds=True):
    Path("ranks.py").write_text(PRELUDE + text)
    return finish(launch("ranks.py", ranks=ranks), succeeds)


def assert_same_weights(cfg, first, second):
    for a, b in zip(*(pydarknet.load(cfg, path).layers for path in (first, second)), strict=True):
        for name, values in a.parameters.items():
            np.testing.assert_allclose(b.parameters[name], values, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("ranks", "net", "head"),
    [(2, "subdivisions=2", YOLO), (3, "subdivisions=4 mosaic=1", f"{YOLO} random=1")],
    ids=["even", "uneven"],
)
def test_ranks_reach_the_weights_of_one_process(ranks, net, head):
    data, cfg = write_boxes(), detector_cfg(net, head)
    # At a kink, a difference of rounding can switch a gradient, and then it grows.
    Path(cfg).write_text(Path(cfg).read_text().replace("leaky", "swish"))
    words = ("detector", "train", data, cfg, "-max_batches", 20, "-map")
    alone = darknet(*words)
    Path("backup").rename("alone")
    out, err = finish(launch(*MODULE, *words, ranks=ranks))
    assert_same_weights(cfg, "alone/net_final.weights", "backup/net_final.weights")
    assert sorted(os.listdir("backup")) == sorted(os.listdir("alone"))
    assert out.count(" avg") == alone.stdout.count(" avg") == 20
    assert err.count("Saving") == alone.stderr.count("Saving")


def test_a_script_trains_evaluates_and_detects():
    data, cfg = write_boxes(), detector_cfg("subdivisions=2")
    script("""
run = pydarknet.train("net.cfg", "shapes.data", max_batches=60, comm=comm)
net = pydarknet.load("net.cfg", run.final_weights)
report = net.evaluate("shapes.data", comm=comm)
found = net.detect([f"images/{i}.ppm" for i in range(5)], 0.01, comm=comm)
found[1 - comm.rank].save(f"{comm.rank}.jpg")
pickle.dump((report, [one.boxes for one in found]), open(f"{comm.rank}.pickle", "wb"))
""")
    net = pydarknet.load(cfg, "backup/net_final.weights")
    for rank in range(2):
        report, boxes = np.load(f"{rank}.pickle", allow_pickle=True)
        assert report == net.evaluate(data) and report.ap50 > 0
        assert len(boxes) == 5 and Path(f"{rank}.jpg").exists()
        for index, own in enumerate(boxes):
            np.testing.assert_allclose(
                own, net.detect(f"images/{index}.ppm", 0.01).boxes, atol=1e-2
            )


def test_ranks_share_a_batch_of_arrays():
    cfg = classifier_cfg("subdivisions=2", f"[dropout] probability=.2 {BLOCK} filters=3 [softmax]")
    steps = """
import numpy as np, pydarknet
trainer = pydarknet.Trainer("net.cfg", comm=comm)
for images in np.random.default_rng(0).random((3, 8, 3, 32, 32)):
    trainer.step(images, np.arange(8) % 3)
trainer.network.save(f"{comm and comm.rank}.weights")
"""
    script(steps)
    exec(steps, {"comm": None})
    assert Path("0.weights").read_bytes() == Path("1.weights").read_bytes()
    assert_same_weights(cfg, "None.weights", "0.weights")


@pytest.mark.parametrize("command", ["detector map", "detector valid", "classifier test"])
def test_commands_over_a_list_give_the_same_output(command):
    detects = command.startswith("detector")
    data, cfg = (write_boxes(), detector_cfg()) if detects else (write_classes(), classifier_cfg())
    weights = pydarknet.train(cfg, data, max_batches=60, progress=False).final_weights
    words = (*command.split(), data, cfg, weights, "-threads", 1)

    def take_results():
        files = {path.name: path.read_text() for path in Path().glob("results/*")}
        shutil.rmtree("results", ignore_errors=True)
        return files

    alone = darknet(*words, program=(sys.executable, *MODULE)).stdout, take_results()
    assert any(alone)
    assert (finish(launch(*MODULE, *words))[0], take_results()) == alone


def ranks_of(pid):
    """The processes at the ends of a job's tree."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [rank for child in children for rank in ranks_of(child)] if children else [int(pid)]


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="cannot find the ranks")
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_dying_rank_ends_the_job_and_it_resumes(number):
    data, cfg = write_boxes(), detector_cfg("subdivisions=2")
    Path(data).write_text(Path(data).read_text() + "savelast=5\n")
    words = (*MODULE, "detector", "train", data, cfg)
    job = launch(*words, "-max_batches", 10**6)
    assert any(line.startswith("6: ") for line in job.stdout)
    os.kill(ranks_of(job.pid)[1], number)
    finish(job, succeeds=False)

    (checkpoint,) = [*Path("backup").glob("net.backup"), *Path("backup").glob("net_last.weights")]
    reached = pydarknet.load(cfg, checkpoint).seen // 8
    out, _ = finish(launch(*words, checkpoint, "-max_batches", reached + 3))
    assert reached >= 5 and 3 <= out.count(" avg") <= 8  # the kill may have cut a save short
    Path("backup").rename("resumed")
    finish(launch(*words, "-max_batches", reached + 3))
    assert_same_weights(cfg, "resumed/net_final.weights", "backup/net_final.weights")


def test_an_exception_in_one_rank_ends_the_job():
    write_boxes(), detector_cfg("subdivisions=2")
    _, err = script(
        """
for step in pydarknet.Trainer("net.cfg", "shapes.data", comm=comm):
    assert comm.rank == 0 or step.iteration < 3, "a fault of the script"
""",
        succeeds=False,
    )
    assert "a fault of the script" in err


def test_every_rank_gets_the_error_of_one():
    write_boxes(), detector_cfg("subdivisions=2"), detector_cfg(name="whole.cfg")
    script("""
def tell(call, *words, **options):
    try:
        call(*words, comm=comm, **options)
    except pydarknet.DarknetError as problem:
        print(type(problem).__name__, problem, file=open(f"{comm.rank}.log", "a"))

tell(pydarknet.Trainer, "net.cfg", None, "absent.weights" if comm.rank else None)
tell(pydarknet.Trainer, "net.cfg", seed=comm.rank)
pydarknet.Network("net.cfg", comm.rank).save(f"{comm.rank}.weights")
tell(pydarknet.Trainer, "net.cfg", None, f"{comm.rank}.weights")
tell(pydarknet.Trainer, "whole.cfg")
tell(pydarknet.Network("net.cfg").detect, ["images/0.ppm", "absent.png"])
""")
    told = ["absent.weights", "start alike", "start alike", "set subdivisions", "absent.png"]
    for rank in range(2):
        lines = Path(f"{rank}.log").read_text().splitlines()
        assert all(part in line for part, line in zip(told, lines, strict=True))
        assert lines[0].startswith("NotFoundError")


def test_the_ray_recipe_finds_what_one_process_finds(tile_net):
    pytest.importorskip("ray")
    Path("ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks the clouds' metadata services
    local = {
        "HOME": os.getcwd(),
        "RAY_ADDRESS": "local",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback only, on Linux too
    }
    pydarknet.Image(np.zeros((64, 64, 3), np.uint8)).save("empty.png")
    paths = [os.path.abspath(name) for name in ["tiles.png", "empty.png", "tiles.png"] * 12]
    done = darknet(
        *TILE_FILES[:2],
        *paths,
        program=(sys.executable, ROOT / "examples/ray_detect.py"),
        env=local,
    )
    rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    assert [row["image"] for row in rows] == paths and len(rows[0]["boxes"]) == 3
    for row, found in zip(rows, tile_net.detect(paths), strict=True):
        assert row["class_ids"] == found.class_ids.tolist()
        np.testing.assert_allclose(np.reshape(row["boxes"], (-1, 4)), found.boxes, atol=1e-2)


def test_the_binary_hands_its_ranks_to_python():
    words = ("detector", "train", write_boxes(), detector_cfg("subdivisions=2 max_batches=2"))
    out, _ = finish(launch(*words, program=BINARY))
    assert [line[:2] for line in out.splitlines() if line.endswith(" images")] == ["1:", "2:"]
