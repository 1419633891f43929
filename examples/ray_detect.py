"""Detection over many images on Ray.   usage: ray_detect.py CFG WEIGHTS IMAGE..."""

import json
import sys
from collections.abc import Iterator
from typing import Any

import ray
from ray.util import ActorPool

import pydarknet


@ray.remote(num_cpus=1)
class Detector:
    """The network arrives pickled, once. The images must lie where every node can read them."""

    def __init__(self, net: pydarknet.Network) -> None:
        self.net = net

    def detect(self, paths: list[str]) -> list[dict[str, Any]]:
        return [
            {
                "image": path,
                "boxes": found.boxes.tolist(),
                "scores": found.scores.tolist(),
                "class_ids": found.class_ids.tolist(),
            }
            for path, found in zip(paths, self.net.detect(paths), strict=True)
        ]


def detect_all(net: pydarknet.Network, paths: list[str], chunk: int = 16) -> Iterator[Any]:
    """Give a row for each image, in order, from one actor for each core of the cluster."""
    chunks = [paths[start : start + chunk] for start in range(0, len(paths), chunk)]
    stored, actors = ray.put(net), min(len(chunks), int(ray.cluster_resources()["CPU"]))
    pool = ActorPool([Detector.remote(stored) for _ in range(actors)])
    for rows in pool.map(lambda actor, some: actor.detect.remote(some), chunks):
        yield from rows


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    ray.init(include_dashboard=False)  # joins the cluster of RAY_ADDRESS, if that is set
    for row in detect_all(pydarknet.load(*sys.argv[1:3], threads=1), sys.argv[3:]):
        print(json.dumps(row))
