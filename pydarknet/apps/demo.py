"""detector demo, classifier demo and fout, and art."""

import itertools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

import pydarknet
from pydarknet.apps.command import Command, number
from pydarknet.apps.pictures import has_display, input_for, predict, show_frame
from pydarknet.video import Frames


def _open(command: Command, word: int) -> Frames:
    return Frames(
        command.word(word) or command.number("c", 0, 0), step=1 + command.number("s", 0, 0)
    )


def _rates(command: Command) -> Iterator[float]:
    """Give the frames a second so far, until the time is up."""
    start, limit = time.perf_counter(), command.number("time_limit_sec", 0.0, 0)
    for count in itertools.count():
        seconds = time.perf_counter() - start
        if limit and seconds > limit:
            return
        yield count / max(seconds, 1e-9)


def detect_in_video(command: Command, net: pydarknet.Network, word: int, threshold: float) -> None:
    flags = command.flags
    results = net.stream(
        _open(command, word),
        command.number("thresh", threshold),
        command.number("nms", 0.4),
        track="track" in flags,
        tile="tile" in flags,
        tree_threshold=command.number("hier", 0.5),
        across_classes=True,
        save=flags.get("out_filename"),
        jsonl=flags.get("jsonl"),
        progress=False if sys.stdout.isatty() else None,
    )
    with closing(results):
        for rate, found in zip(_rates(command), results, strict=False):
            print(f"\nFPS:{rate:.1f}\nObjects:\n")
            for one in found:
                (label, score, (left, top, right, bottom), _), track = one, one.track_id
                place = f"\t(left_x: {left:4.0f}   top_y: {top:4.0f}   width: {right - left:4.0f}   height: {bottom - top:4.0f})"
                print(
                    f"{label}{f' #{track}' if track else ''}: {score:.0%}{place if 'ext_output' in flags else ''}"
                )
            if "prefix" in flags:
                found.save(f"{flags['prefix']}_{found.frame:08d}.jpg")
            if has_display(command) and not show_frame(command, pydarknet.Image(found.draw())):
                break


def for_each_frame(
    command: Command, word: int, describe: Callable[[pydarknet.Image], pydarknet.Image | None]
) -> None:
    """`describe` prints its findings, and may give a picture to show in the frame's place."""
    frames, flags = _open(command, word), command.flags
    with ExitStack() as stack:
        video = (
            stack.enter_context(closing(frames.writer(flags["out_filename"])))
            if "out_filename" in flags
            else None
        )
        for rate, (index, frame) in zip(_rates(command), frames, strict=False):
            print(f"\nFPS:{rate:.0f}")
            image = pydarknet.Image(frame)
            image = describe(image) or image
            if video:
                video.write(image.to_bgr())
            if "prefix" in flags:
                image.save(f"{flags['prefix']}_{index:08d}.jpg")
            if not show_frame(command, image):
                break


def _detector(command: Command) -> None:
    data, cfg, weights = command.words[:3]
    detect_in_video(command, command.load(cfg, weights, data), 3, 0.5)


def _classifier(command: Command) -> None:
    data, cfg, weights = command.words[:3]
    net = command.load(cfg, weights, data)
    top = command.number("t", 0, 0) or number("top", pydarknet.read_data(data).get("top"), 1, 1)
    for_each_frame(
        command,
        3,
        lambda image: print(
            *(f"{score:.1%}: {label}" for label, score in net.classify(image, top)), sep="\n"
        ),
    )


def _all_outputs(command: Command) -> None:
    net = command.load(*command.words[1:3])
    for path in pydarknet.read_list(command.words[3]):
        print(
            path,
            *(f"{value:g}" for value in predict(net, input_for(net, path, "crop")).ravel()),
            sep="\t",
        )


def _art(command: Command) -> None:
    """The original's joke: the score is the likeliest of three ImageNet classes."""
    net, favourites = command.load(*command.words[:2]), [37, 401, 434]
    if net.classes <= max(favourites):
        raise pydarknet.ArgumentError(
            f"art needs an ImageNet classifier, but this has {net.classes} outputs"
        )

    def appreciate(image: pydarknet.Image) -> None:
        score = float(
            predict(net, input_for(net, image, "stretch")).ravel()[favourites].max().clip(0, 1)
        )
        print(f"Appreciation: {score:10.7%}\n[{'#' * round(30 * score):30}]")

    for_each_frame(command, 2, appreciate)


COMMANDS = {
    "detector demo": _detector,
    "classifier demo": _classifier,
    "classifier fout": _all_outputs,
    "art": _art,
}
