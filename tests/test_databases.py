"""Classifiers trained and scored from LMDB, LevelDB and HDF5."""

import gc
import os
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from caffe_files import datum, field
from helpers import darknet, write_cfg

import pydarknet
from pydarknet import DataError, Trainer

pytest.importorskip("google.protobuf")
lmdb, plyvel, h5py = map(pytest.importorskip, ("lmdb", "plyvel", "h5py"))

STORES, LABELS = ("lmdb", "leveldb"), [f"digit{digit}" for digit in range(10)]
LENET = (
    "[conv] filters=20 size=5 activation=linear [maxpool] size=2 stride=2 "
    "[conv] filters=50 size=5 activation=linear [maxpool] size=2 stride=2 "
    "[connected] output=500 activation=relu [connected] output=10 activation=linear [softmax]"
)
SMALL = "[connected] output=10 activation=linear [softmax]"


def digits(count, seed=0):
    """Give N,1,28,28 bytes and their classes."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 10
    images = random.integers(0, 60, (count, 1, 28, 28), np.uint8)
    for image, label in zip(images, labels, strict=True):
        corner = (int(random.integers(4, 9)), int(random.integers(20, 25)))
        cv2.putText(image[0], str(label), corner, cv2.FONT_HERSHEY_SIMPLEX, 0.75, 255, 2)
    return images, labels


def write_records(kind, name, records):
    pairs = [(b"%08d" % index, record) for index, record in enumerate(records)]
    if kind == "lmdb":
        with lmdb.open(name, map_size=2**26) as store, store.begin(write=True) as transaction:
            transaction.cursor().putmulti(pairs)
    else:
        store = plyvel.DB(name, create_if_missing=True)
        for pair in pairs:
            store.put(*pair)
        store.compact_range()
        store.close()
    return name


def write(kind, name, images, labels):
    if kind in STORES:
        return write_records(kind, name, map(datum, images, labels))
    if kind == "hdf5":
        with h5py.File(f"{name}.h5", "w") as file:
            file["data"], file["label"] = images, np.asarray(labels, np.float32)[:, None]
        return f"{name}.h5"
    paths = [f"{name}_{index}_{LABELS[label]}.png" for index, label in enumerate(labels)]
    for path, image in zip(paths, images, strict=True):
        cv2.imwrite(path, image.transpose(1, 2, 0))
    Path(f"{name}.txt").write_text("\n".join(paths))
    return f"{name}.txt"


def write_data(train, valid=None):
    Path("labels.txt").write_text("\n".join(LABELS))
    Path("net.data").write_text(
        f"classes=10\nlabels=labels.txt\ntrain={train}\nvalid={valid or train}\n"
    )
    return "net.data"


def cfg(layers=SMALL, channels=1):
    keys = "batch=16 learning_rate=.02 max_batches=100 flip=0 min_crop=28 max_crop=28"
    return write_cfg(layers, (28, 28), channels, net=keys)


def losses(source, channels=1, **options):
    trainer = Trainer(cfg(channels=channels), write_data(source), **options)
    return [trainer.step().loss for _ in range(3)]


def test_lenet_learns_the_same_from_every_source():
    weights, reports = {}, {}
    for kind in ("files", *STORES, "hdf5"):
        valid = write(kind, f"{kind}_valid", *digits(100, seed=1))
        data = write_data(write(kind, f"{kind}_train", *digits(300)), valid)
        run = pydarknet.train(cfg(LENET), data, backup=kind, progress=False)
        net = pydarknet.load("net.cfg", run.final_weights, LABELS)
        weights[kind], reports[kind] = Path(run.final_weights).read_bytes(), net.evaluate(data)
        assert net.evaluate(valid) == reports[kind]
    assert reports["files"].top1 >= 0.95
    assert set(reports.values()) == {reports["files"]}
    assert len(set(weights.values())) == 1


@pytest.mark.parametrize("kind", [*STORES, "hdf5"])
def test_colour_is_bgr_and_floats_run_to_one(kind):
    images = np.random.default_rng(0).integers(0, 256, (10, 3, 28, 30), np.uint8)
    expected = losses(write("files", "files", images, range(10)), 3)
    assert losses(write(kind, "bytes", images, range(10)), 3, threads=3) == expected
    assert losses(write(kind, "floats", images / 255, range(10)), 3) == pytest.approx(
        expected, rel=1e-4
    )


@pytest.mark.parametrize("channels", [1, 3])
def test_encoded_records(channels):
    images, labels = digits(20)
    files = [cv2.imencode(".png", image[0])[1].tobytes() for image in images]
    source = write_records("lmdb", "db", map(datum, files, labels))
    assert losses(source, channels) == losses(write("files", "files", images, labels), channels)


def test_the_command_trains_and_scores():
    data = write_data(write("lmdb", "db", *digits(20)))
    darknet("classifier", "train", data, cfg())
    report = pydarknet.load("net.cfg", "backup/net_final.weights").evaluate(data)
    done = darknet("classifier", "valid", data, "net.cfg", "backup/net_final.weights")
    assert report.top1 > 0.5
    assert f"top 1: {report.top1:f}" in done.stdout


@pytest.mark.parametrize("kind", [*STORES, "hdf5"])
def test_records_are_streamed(kind):
    images = np.zeros((200, 1, 200, 200), np.uint8)
    net = pydarknet.Network(cfg(), threads=2)
    net.evaluate(write(kind, "first", images[:1], [0]))  # for the imports
    source = write(kind, "db", images, [0] * 200)
    tracemalloc.start()
    try:
        assert net.evaluate(source).images == 200
        assert tracemalloc.get_traced_memory()[1] < images.nbytes / 10
    finally:
        tracemalloc.stop()


def test_databases_of_one_name_in_two_folders_stay_apart():
    trainers, expected = [], []
    for seed in range(2):
        os.mkdir("inner")
        os.chdir("inner")
        expected.append(losses(write("leveldb", "db", *digits(20, seed))))
        trainers.append(Trainer("net.cfg", "net.data"))
    assert [[one.step().loss for _ in range(3)] for one in trainers] == expected
    trainers.clear()
    gc.collect()
    plyvel.DB("db").close()  # its lock is free again


PIXELS = np.zeros((1, 28, 28), np.uint8)
GOOD = datum(PIXELS, 1)


@pytest.mark.parametrize("kind", STORES)
@pytest.mark.parametrize(
    ("record", "message"),
    [
        (GOOD[:100], "not a Datum, or it is damaged"),
        (GOOD[:-2], "no label"),
        (GOOD + field(2, 29), r"784 values for an image of \(1, 29, 28\)"),
        (datum(PIXELS, 10), "label is 10, but there are 10 classes"),
        (datum(PIXELS, -1), "label is -1"),
        (datum(b"not a picture", 1), "not an image"),
        (datum(PIXELS + 255.0, 1), "floats from 0 to 1"),
        (datum(PIXELS.repeat(5, 0), 1), "5 channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_record_is_named(kind, record, message):
    data = write_data(write_records(kind, "db", [GOOD, GOOD, record, GOOD]))
    for use in (lambda: Trainer(cfg(), data), lambda: pydarknet.Network(cfg()).evaluate(data)):
        with pytest.raises(DataError, match=rf"db: record 2 \(key '00000002'\): .*{message}"):
            use()


@pytest.mark.parametrize(
    ("pixel", "label", "message"), [(np.nan, 1, "0 to 1"), (0, 1.5, "1.5"), (0, 12, "12")]
)
def test_a_damaged_hdf5_record_is_named(pixel, label, message):
    source = write("hdf5", "db", [PIXELS + 0.0, PIXELS + pixel], [0, label])
    with pytest.raises(DataError, match=rf"db\.h5: record 1: .*{message}"):
        losses(source)


def overwrite_the_middle(path):
    contents = bytearray(path.read_bytes())
    contents[len(contents) // 2 : len(contents) // 2 + 64] = b"\xff" * 64
    path.write_bytes(contents)


def test_a_damaged_hdf5_chunk_is_named():
    with h5py.File("db.h5", "w") as file:
        images, file["label"] = digits(100)
        file.create_dataset("data", data=images, chunks=(1, 1, 28, 28), fletcher32=True)
        chunk = file["data"].id.get_chunk_info(37)
    with open("db.h5", "r+b") as file:
        file.seek(chunk.byte_offset)
        file.write(b"damage")
    with pytest.raises(DataError, match=r"db\.h5: record 37: "):
        losses("db.h5")


def test_a_damaged_leveldb_block_is_an_error_and_leaves_it_closed():
    overwrite_the_middle(next(Path(write("leveldb", "db", *digits(100))).glob("*.ldb")))
    with pytest.raises(DataError, match=r"db: .*after key '000000\d\d'.*Corruption") as caught:
        losses("db")
    plyvel.DB("db").close()
    assert "checksum" in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "pattern"), [("lmdb", "db/data.mdb"), ("leveldb", "db/*.ldb"), ("hdf5", "db.h5")]
)
def test_a_database_that_is_cut_short(kind, pattern):
    source = write(kind, "db", *digits(100))
    path = next(Path().glob(pattern))
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(DataError, match=source):
        losses(source)


def test_what_is_not_a_database():
    os.mkdir("folder")
    h5py.File("bare.h5", "w").close()
    for source, message in [
        ("folder", "neither an LMDB nor a LevelDB"),
        ("bare.h5", "needs a 'data'"),
        (write_records("lmdb", "empty", []), "no records"),
    ]:
        with pytest.raises(DataError, match=rf"{source}.*{message}"):
            losses(source)
    detector = pydarknet.Network(write_cfg("[conv] filters=6 [yolo] classes=1 anchors=2,2"))
    with pytest.raises(DataError, match="text file that lists images"):
        detector.evaluate("empty")
