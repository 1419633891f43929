"""Frames from files, cameras, URLs, folders and iterables, and videos made of them."""

import itertools
import os
import re
import threading
import warnings
import weakref
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pydarknet._arguments import PathLike
from pydarknet.errors import ArgumentError, ArgumentTypeError, DataWarning, VideoError
from pydarknet.files import read_list
from pydarknet.image import IMAGE_SUFFIXES, Image, ImageLike

Numbered = Generator[tuple[int, ImageLike], None, None]

_TIMEOUT_MS = 10_000
_USUAL_RATE = 25.0
_SPARE_FRAMES = 16
_CODECS = {
    ".mp4": "mp4v",
    ".mov": "mp4v",
    ".mkv": "mp4v",
    ".m4v": "mp4v",
    ".avi": "MJPG",
    ".webm": "VP80",
}


class Frames:
    """Opens a source at once. Iterating gives each frame with its number, and closes it.

    A live source is read without pause on a thread of its own, and only its newest frame is given.
    With a `step`, only every so many count.
    """

    def __init__(self, source: Any, live: bool | None = None, step: int = 1) -> None:
        self._step = step
        self._file: str | None = None
        self.rate, self.live = _USUAL_RATE, False
        self.count: int | None = None
        self._images: Generator[ImageLike, None, None]
        if isinstance(source, str | bytes | os.PathLike):
            source = os.fsdecode(source)
        if isinstance(source, str) and os.path.isdir(source):
            source = _images_in(source)
        elif isinstance(source, str) and source.lower().endswith(".txt") and "://" not in source:
            self._file, source = (
                source,
                read_list(source),
            )  # FFmpeg would make a video of its letters
        if isinstance(source, np.ndarray) and (
            source.ndim < 3 or (source.ndim == 3 and source.shape[2] <= 4)
        ):
            raise ArgumentTypeError("the source is one image; give it to detect, or in a list")
        if isinstance(source, str | int):
            self._images = self._read(self._open(source))
        elif isinstance(source, Iterable):
            self.count = len(source) if hasattr(source, "__len__") else None  # type: ignore[arg-type]
            # An iterable may refill one array, while earlier frames still wait for their turn.
            self._images = (
                image.copy() if isinstance(image, np.ndarray) else image for image in source
            )
        else:
            raise ArgumentTypeError(
                f"a source is a path, a URL, a camera's number or images, not {type(source).__name__}"
            )
        self.live = self.live if live is None else live

    def _open(self, source: str | int) -> cv2.VideoCapture:
        # Messages leave out a URL's password and query.
        self._name = (
            re.sub(r"(?<=://).*@|\?.*", "", str(source)) if "://" in str(source) else str(source)
        )
        if isinstance(source, str) and source.isdecimal() and not os.path.exists(source):
            source = int(source)
        is_camera = isinstance(source, int) or source.startswith("/dev/video")
        is_url = "://" in str(source)
        if not is_camera and not is_url and not os.path.exists(source):
            raise VideoError(f"cannot open {self._name}: there is no such file")
        limits = [
            cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
            _TIMEOUT_MS,
            cv2.CAP_PROP_READ_TIMEOUT_MSEC,
            _TIMEOUT_MS,
        ]
        self._file = None if is_url or is_camera else os.path.abspath(str(source))
        capture = (
            cv2.VideoCapture(source)
            if is_camera
            else cv2.VideoCapture(self._file or str(source), cv2.CAP_FFMPEG, limits)
        )
        if not capture.isOpened():
            reason = (
                "no such camera is free"
                if is_camera
                else "it does not answer with a video"
                if is_url
                else "it is not a video, or it is damaged"
            )
            raise VideoError(f"cannot open {self._name}: {reason}")
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # not the default of every OpenCV
        rate, count = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
        self.rate = rate if 0 < rate < 1000 else _USUAL_RATE
        self.count = int(count) if count > 0 and not is_camera else None
        self.live = is_camera or (is_url and self.count is None)
        return capture

    def _read(self, capture: cv2.VideoCapture) -> Generator[ImageLike, None, None]:
        read = 0
        try:
            for frame in _decoded(capture):
                yield Image(frame)
                read += 1
        finally:
            capture.release()
        if not read:
            raise VideoError(f"{self._name} gave no frame")
        if read < 0.9 * (self.count or 0) - 2:  # a container's count is only an estimate
            warnings.warn(
                f"{self._name} ended after {read} of its {self.count} frames; it may be cut short",
                DataWarning,
                stacklevel=2,
            )

    def __iter__(self) -> Numbered:
        return _newest(self._numbered()) if self.live else self._numbered()

    def _numbered(self) -> Numbered:
        with closing(self._images):
            yield from itertools.islice(enumerate(self._images), 0, None, self._step)

    def check_output(self, path: PathLike) -> None:
        if self._file and os.path.exists(path) and os.path.samefile(self._file, path):
            raise ArgumentError(f"{os.fsdecode(path)} is the source too, and would be lost")

    def writer(self, path: PathLike) -> "VideoWriter":
        self.check_output(path)
        return VideoWriter(path, self.rate)


def _decoded(capture: cv2.VideoCapture) -> Iterator[NDArray[Any]]:
    """A frame's memory is used again once nothing refers to it, which spares the page faults."""
    spare: deque[bytearray] = deque(maxlen=_SPARE_FRAMES)
    frame = capture.read()[1]
    while frame is not None:
        yield frame
        memory = spare.pop() if spare else bytearray()
        if len(memory) != frame.nbytes:
            memory = bytearray(frame.nbytes)
        frame = np.ndarray(frame.shape, frame.dtype, memory)
        weakref.finalize(frame, spare.append, memory)
        has_frame, frame = capture.read(frame)
        if not has_frame:
            return


def _images_in(folder: str) -> list[Path]:
    """In the order of their numbers: 2 comes before 10."""
    paths = [
        path
        for path in Path(folder).iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    ]
    if not paths:
        raise VideoError(f"{folder} holds no images")
    return sorted(
        paths,
        key=lambda path: (
            re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.lower()),
            path,
        ),
    )


def _newest(frames: Numbered) -> Numbered:
    changed, stop = threading.Condition(), threading.Event()
    waiting: list[tuple[int, ImageLike]] = []
    ending: list[BaseException | None] = []

    def read() -> None:
        problem = None
        try:
            for frame in frames:
                if stop.is_set():
                    break
                with changed:
                    waiting[:] = [frame]
                    changed.notify()
            frames.close()
        except BaseException as raised:
            problem = raised
        with changed:
            ending.append(problem)
            changed.notify()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: waiting or ending)
                if not waiting:
                    break
                frame = waiting.pop()
            yield frame
    finally:
        stop.set()
        reader.join(1)
    if ending[0]:
        raise ending[0]


class VideoWriter:
    """Its first frame sets the size. The file is playable once it is closed."""

    def __init__(self, path: PathLike, rate: float) -> None:
        self._path, self._rate = Path(os.fsdecode(path)), rate
        self._writer: cv2.VideoWriter | None = None
        self._count = 0
        if self._path.suffix.lower() not in _CODECS:
            raise ArgumentError(
                f"a video's name must end in one of {', '.join(_CODECS)}, not {self._path.name}"
            )

    def write(self, frame: NDArray[np.uint8]) -> None:
        if self._writer is None:
            self._size = frame.shape[1::-1]
            codec = cv2.VideoWriter.fourcc(*_CODECS[self._path.suffix.lower()])
            self._writer = cv2.VideoWriter(
                str(self._path.absolute()), cv2.CAP_FFMPEG, codec, self._rate, self._size
            )
        if not self._writer.isOpened():
            raise VideoError(f"cannot write {self._path}; check its folder")
        fitted = frame if frame.shape[1::-1] == self._size else cv2.resize(frame, self._size)
        written: object = self._writer.write(fitted)
        if written is False:
            raise self._incomplete()
        self._count += 1

    def close(self) -> None:
        """OpenCV tells of only some failed writes, so look for the video's end."""
        if self._writer is not None:
            self._writer.release()
        count, self._count = self._count, 0
        if count and self._path.is_file():
            capture = cv2.VideoCapture(str(self._path.absolute()), cv2.CAP_FFMPEG)
            if count > 3:
                capture.set(cv2.CAP_PROP_POS_FRAMES, count - 3)
            if not capture.grab():
                raise self._incomplete()

    def _incomplete(self) -> VideoError:
        return VideoError(f"{self._path} is incomplete; the disk may be full")
