"""Run and train Darknet models.

net = pydarknet.load("yolov4-tiny.cfg", "yolov4-tiny.weights", "coco.names")
for found in net.detect("dog.jpg"):
    print(found.label, found.score, found.box)
"""

from pydarknet import models
from pydarknet._core import VERSION as _VERSION
from pydarknet.compat import Detector
from pydarknet.detections import Detection, Detections
from pydarknet.errors import (
    ArgumentError,
    ArgumentTypeError,
    CfgError,
    CfgWarning,
    DarknetError,
    DataError,
    DataWarning,
    DeviceError,
    DivergedError,
    FileError,
    ImageError,
    MissingExtraError,
    NotFoundError,
    OutOfMemoryError,
    WeightsError,
)
from pydarknet.evaluation import ClassifierReport, DetectorReport
from pydarknet.gradients import Gradients
from pydarknet.image import Image
from pydarknet.layers import LayerView
from pydarknet.loading import average, load
from pydarknet.network import Network
from pydarknet.project import Project, new
from pydarknet.training import Run, Step, Trainer, train

__version__ = _VERSION

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "CfgError",
    "CfgWarning",
    "ClassifierReport",
    "DarknetError",
    "DataError",
    "DataWarning",
    "Detection",
    "Detections",
    "Detector",
    "DetectorReport",
    "DeviceError",
    "DivergedError",
    "FileError",
    "Gradients",
    "Image",
    "ImageError",
    "LayerView",
    "MissingExtraError",
    "Network",
    "NotFoundError",
    "OutOfMemoryError",
    "Project",
    "Run",
    "Step",
    "Trainer",
    "WeightsError",
    "average",
    "load",
    "models",
    "new",
    "train",
]
