"""Detecting in a sequence of frames."""

import json
import math
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from tqdm.auto import tqdm

from pydarknet._arguments import PathLike
from pydarknet.detecting import Search
from pydarknet.detections import Detections
from pydarknet.errors import file_errors
from pydarknet.image import ImageLike
from pydarknet.tracking import WEAK_SCORE, Tracker
from pydarknet.video import Frames, VideoWriter

if TYPE_CHECKING:
    from pydarknet.network import Network


def stream(
    network: "Network",
    source: Any,
    threshold: float = 0.25,
    nms: float = 0.45,
    *,
    track: bool = False,
    save: PathLike | None = None,
    jsonl: PathLike | None = None,
    live: bool | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Generator[Detections, None, None]:
    """Open the source now, and give its results as they are asked for.

    `live` overrides whether stale frames are dropped. The progress bar is shown on a terminal, unless
    `progress` says otherwise. The other options are those of `detect`.
    """
    search = Search(network, min(threshold, WEAK_SCORE) if track else threshold, nms, **options)
    frames = source if isinstance(source, Frames) else Frames(source, live)
    if jsonl:
        frames.check_output(jsonl)
    video = frames.writer(save) if save else None
    return _follow(
        _detect(search, frames),
        frames,
        Tracker(threshold) if track else None,
        video,
        jsonl,
        progress,
    )


def _detect(search: Search, frames: Frames) -> Generator[Detections, None, None]:
    numbers: deque[int] = deque()

    def images() -> Iterator[ImageLike]:
        for number, image in frames:
            numbers.append(number)
            yield image

    for found in map(search.one, images()) if frames.live else search.each(images()):
        found.frame = numbers.popleft()
        yield found


def _follow(
    results: Generator[Detections, None, None],
    frames: Frames,
    tracker: Tracker | None,
    video: VideoWriter | None,
    jsonl: PathLike | None,
    progress: bool | None,
) -> Generator[Detections, None, None]:
    with ExitStack() as stack:
        stack.enter_context(closing(results))
        if video:
            stack.enter_context(closing(video))
        lines = None
        if jsonl:
            with file_errors(f"write {jsonl!s}"):
                lines = stack.enter_context(
                    open(jsonl, "w", buffering=1, encoding="utf-8", errors="backslashreplace")
                )
        bar = stack.enter_context(
            tqdm(
                total=frames.count, unit="frame", disable=None if progress is None else not progress
            )
        )
        previous = -1
        for found in results:
            number = found.frame or 0
            if tracker:
                found = tracker.update(found, number - previous)
            if video:
                picture = found.draw()
                # Dropped frames keep their time.
                for _ in range(min(number - previous, math.ceil(frames.rate))):
                    video.write(picture)
            if lines:
                named = {"path": found.path} if found.path else {}
                print(
                    json.dumps(
                        {"frame": number, **named, "detections": found.to_dicts()},
                        ensure_ascii=False,
                    ),
                    file=lines,
                )
            bar.update(number - previous)
            previous = number
            yield found
