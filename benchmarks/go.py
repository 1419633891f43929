"""`go valid`, which judges positions one by one, beside Debian's darknet. Start-up is subtracted."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import milliseconds, print_table

import pydarknet
from pydarknet.apps.go import records
from pydarknet.apps.go.board import BLACK, Board

BLOCK = "[convolutional] batch_normalize=1 filters=32 size=3 stride=1 pad=1 activation=leaky "
CFG = (
    f"[net] batch=1 width=19 height=19 channels=3 {BLOCK * 4}"
    "[convolutional] filters=1 size=1 stride=1 activation=linear [reorg] extra=2 stride=1 [softmax]"
)


def milliseconds_a_position(program: list[str], flags: list[str], count: int) -> float:
    def total(positions: int) -> float:
        Path("moves").write_bytes(records.pack(Board.empty(19), 60, BLACK) * positions)
        words = [*program, "go", "valid", "go.cfg", "go.weights", "moves", *flags]
        return milliseconds(lambda: subprocess.run(words, capture_output=True, check=True), 0)

    return (total(count + 1) - total(1)) / count


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("go.cfg").write_text(CFG.replace(" ", "\n"))
        pydarknet.Network("go.cfg").save("go.weights")
        rows = [
            [
                " ".join(["go valid", *flags]),
                milliseconds_a_position(["/usr/bin/darknet"], flags, count // 5),
                milliseconds_a_position([sys.executable, "-m", "pydarknet"], flags, count),
            ]
            for flags, count in (([], 1000), (["-multi"], 200))
        ]
    print_table(["ms a position", "Debian's darknet", "pydarknet"], rows)
