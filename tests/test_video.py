"""Streams of frames, and detector demo."""

import itertools
import json
import signal
import subprocess
import sys
import threading
import weakref
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import BINARY, TILE_FILES, darknet

import pydarknet

DEMO = ("detector", "demo", "tiles.data", *TILE_FILES[:2])


def frame(number):
    """A red tile whose column tells the frame's number."""
    picture = np.full((256, 384, 3), 200, np.uint8)
    picture[64:128, number % 6 * 64 :][:, :64] = (10, 10, 250)
    return picture


def write_video(count=12, name="in.avi"):
    writer = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*"MJPG"), 10, (384, 256))
    for number in range(count):
        writer.write(frame(number))
    writer.release()
    return name


def read_video(name):
    capture, frames = cv2.VideoCapture(name), []
    while (picture := capture.read()[1]) is not None:
        frames.append(picture)
    return frames, capture.get(cv2.CAP_PROP_FPS)


def read_lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def assert_in_order(results, count):
    seen = [(found.frame, found.labels, round(found[0].box[0] / 64)) for found in results]
    assert seen == [(number, ["red"], number % 6) for number in range(count)]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_file(threads, tiles, capfd):
    net = pydarknet.load(*TILE_FILES, threads=threads)
    assert_in_order(net.stream(Path(write_video()), color="rgb"), 12)  # files know their colours
    assert capfd.readouterr() == ("", "")


def test_kept_crops_outlive_their_frames(tile_net):
    crops = [found.crops()[0] for found in tile_net.stream(write_video(120))]
    assert all(crop[32, 32, 0] < 50 for crop in crops)  # a later frame is grey there
    assert not any(np.may_share_memory(*pair) for pair in itertools.combinations(crops, 2))


def test_a_folder_and_a_list(tile_net):
    Path("frames").mkdir()
    for number in range(12):
        cv2.imwrite(f"frames/{number}.png", frame(number))
    Path("frames/0.txt").write_text("0 .5 .5 .1 .1")
    assert_in_order(tile_net.stream("frames", jsonl="out.jsonl"), 12)
    assert read_lines("out.jsonl")[10]["path"].endswith("frames/10.png")
    Path("list.txt").write_bytes(b"\xef\xbb\xbfframes/0.png\r\n\r\nframes/1.png\r\n")
    assert_in_order(tile_net.stream("list.txt"), 2)


def test_an_iterable_that_refills_one_array_and_then_fails(tile_net):
    def frames():
        picture = frame(0)
        for number in range(20):
            picture[:] = frame(number)
            yield picture
        raise ConnectionError

    results = tile_net.stream(frames())
    assert_in_order(itertools.islice(results, 20), 20)
    with pytest.raises(ConnectionError):
        next(results)


def test_an_endless_source_holds_few_frames(tiles):
    alive = weakref.WeakSet()

    def frames():
        for number in itertools.count():
            alive.add(image := pydarknet.Image(frame(number)))
            yield image

    results = pydarknet.load(*TILE_FILES, threads=2).stream(frames(), track=True)
    assert max(len(alive) for _ in itertools.islice(results, 300)) < 150  # GPUs take batches


@pytest.mark.parametrize("name", ["out.mp4", "out.avi", "out.mkv", "out.mov", "out.webm"])
def test_outputs(name, tile_net, capsys):
    results = list(tile_net.stream(write_video(6), save=name, jsonl="out.jsonl", progress=True))
    frames, rate = read_video(name)
    assert (len(frames), rate) == (6, 10)
    drawn, plain = (
        abs(frames[3].astype(int) - one).mean() for one in (results[3].draw(), frame(3))
    )
    assert drawn < plain
    assert read_lines("out.jsonl") == [
        {"frame": found.frame, "detections": json.loads(found.to_json())} for found in results
    ]
    assert "6/6" in capsys.readouterr().err


def test_leaving_the_loop_closes_everything(tile_net):
    before = set(threading.enumerate())
    for found in tile_net.stream(write_video(), save="out.mp4"):
        if found.frame == 4:
            break
    assert len(read_video("out.mp4")[0]) == 5
    assert not [thread for thread in set(threading.enumerate()) - before if not thread.daemon]


def test_a_live_source_drops_stale_frames(tile_net):
    is_busy, has_ended = threading.Event(), threading.Event()

    def camera():
        yield frame(0)
        is_busy.wait(60)
        yield from map(frame, range(1, 10))
        has_ended.set()

    results = tile_net.stream(camera(), live=True, save="out.avi")
    assert next(results).frame == 0
    is_busy.set()
    assert has_ended.wait(60)
    assert [(found.frame, round(found[0].box[0] / 64)) for found in results] == [(9, 3)]
    assert len(read_video("out.avi")[0]) == 10


def test_a_live_source_passes_on_its_failure(tile_net):
    with pytest.raises(ZeroDivisionError):
        list(tile_net.stream((frame(6 // n) for n in (1, 0)), live=True))


def test_a_network_camera(tile_net, monkeypatch):
    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/live" else 404)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
            self.end_headers()
            for number in range(30 if self.path == "/live" else 0):
                jpeg = cv2.imencode(".jpg", frame(number))[1].tobytes()
                head = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                self.wfile.write(head % len(jpeg) + jpeg + b"\r\n")

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        place = f"127.0.0.1:{server.server_port}"
        results = list(tile_net.stream(f"http://{place}/live"))
        with pytest.raises(pydarknet.VideoError, match=f"http://{place}/other: it does not"):
            tile_net.stream(f"http://me:secret@{place}/other?key=secret")
        server.shutdown()
    assert results[-1].frame == 29
    assert all(round(found[0].box[0] / 64) == found.frame % 6 for found in results)


def test_bad_sources(tile_net):
    Path("empty").mkdir()
    Path("text.mp4").write_text("not a video")
    for source, reason in {
        "what?.mp4": r"what\?.mp4: there is no",
        "empty": "no images",
        "text.mp4": "not a video",
    }.items():
        with pytest.raises(pydarknet.VideoError, match=reason):
            tile_net.stream(source)
    for source in (None, frame(0)):
        with pytest.raises(pydarknet.ArgumentTypeError, match="source"):
            tile_net.stream(source)
    whole = Path(write_video(30)).read_bytes()
    Path("cut.avi").write_bytes(whole[: len(whole) // 2])
    with pytest.warns(pydarknet.DataWarning, match="of its 30 frames"):
        assert 5 < len(list(tile_net.stream("cut.avi"))) < 20


def test_bad_outputs(tile_net):
    before = Path(write_video()).read_bytes()
    Path("list.txt").write_text("tiles.png\n")
    for source, options in (
        ("in.avi", {"save": "./in.avi"}),
        ("in.avi", {"jsonl": "in.avi"}),
        ("list.txt", {"jsonl": "list.txt"}),
    ):
        with pytest.raises(pydarknet.ArgumentError, match="source too"):
            tile_net.stream(source, **options)
    with pytest.raises(pydarknet.ArgumentError, match="must end in"):
        tile_net.stream("in.avi", save="out.gif")
    for options in ({"save": "nowhere/out.mp4"}, {"jsonl": "nowhere/out.jsonl"}):
        with pytest.raises(OSError, match="cannot write nowhere"):
            list(tile_net.stream("in.avi", **options))
    assert Path("in.avi").read_bytes() == before


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv"])
def test_a_video_that_does_not_fit_is_an_error(name, tiles):
    limited = ("sh", "-c", 'ulimit -f 40; exec "$@"', "sh", BINARY)
    done = darknet(*DEMO, write_video(200), "-out_filename", name, program=limited, status=1)
    assert f"{name} is incomplete" in done.stderr


def test_demo(tiles):
    done = darknet(
        *DEMO,
        write_video(),
        "-dont_show",
        "-ext_output",
        "-out_filename",
        "out.mp4",
        "-jsonl",
        "out.jsonl",
    )
    assert done.stdout.count("Objects:") == len(read_video("out.mp4")[0]) == 12
    assert "red: 99%\t(left_x:  128   top_y:   64   width:   64   height:   64)" in done.stdout
    assert [line["frame"] for line in read_lines("out.jsonl")] == [*range(12)]

    done = darknet(*DEMO, "in.avi", "-track", "-tile", "-s", 5, "-prefix", "still")
    assert done.stdout.count("red #1: 99%") == 2
    assert sorted(map(str, Path().glob("still*"))) == ["still_00000000.jpg", "still_00000006.jpg"]
    assert "no such file" in darknet(*DEMO, "absent.mp4", status=1).stderr


SCRIPT = f"""
import pydarknet
results = pydarknet.load(*{TILE_FILES}).stream("list.txt", save="out.mp4", jsonl="out.jsonl")
for found in results:
    print(found, "." * 100)
"""
COMMAND = (BINARY, *DEMO, "list.txt", "-out_filename", "out.mp4", "-jsonl", "out.jsonl")


@pytest.mark.parametrize(
    "words, number",
    [
        (COMMAND, signal.SIGINT),
        (COMMAND, signal.SIGTERM),
        ((sys.executable, "-c", SCRIPT), signal.SIGINT),
    ],
    ids=["Ctrl-C", "SIGTERM", "Python"],
)
def test_an_interruption_leaves_a_playable_video(words, number, tiles):
    Path("list.txt").write_text("tiles.png\n" * 5000)  # more lines than a pipe holds
    with subprocess.Popen(
        words,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(itertools.islice((line for line in process.stdout if "red" in line), 5, None))
        process.send_signal(number)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode in (130, -signal.SIGINT)
    assert words[0] != BINARY or "Traceback" not in errors
    lines = len(read_lines("out.jsonl"))
    assert 5 < lines < 5000 and len(read_video("out.mp4")[0]) - lines in (0, 1)
