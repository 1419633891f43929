"""Files of moves: 96 bytes for a position, the move that was made in it, and who won."""

from pathlib import Path

import numpy as np

from pydarknet import DataError
from pydarknet.apps.go.board import BLACK, WHITE, Board
from pydarknet.apps.pictures import Planes

_SIDE = 19  # a smaller board lies in its top left corner
_RECORD = np.dtype(
    [
        ("player", "u1"),
        ("winner", "u1"),
        ("row", "u1"),
        ("column", "u1"),
        ("bits", "u1", 91),
        ("spare", "u1"),
    ]
)
_DIGITS = {BLACK: ord("1"), WHITE: ord("0")}


def read(path: str) -> Planes:
    contents = Path(path).read_bytes()
    if not contents or len(contents) % _RECORD.itemsize:
        raise DataError(f"{path} is not records of {_RECORD.itemsize} bytes; it may be cut short")
    records = np.frombuffer(contents, _RECORD)
    wrong = np.flatnonzero((records["player"] - ord("0") > 9) | (records["winner"] - ord("0") > 9))
    if len(wrong):
        raise DataError(f"{path}: record {wrong[0]} does not start with two digits")
    return records


def unpack(record: Planes, size: int) -> tuple[Board, int, bool]:
    """Give the position, the move, and whether its player won."""
    player = BLACK if record["player"] == _DIGITS[BLACK] else WHITE
    pairs = np.unpackbits(record["bits"], count=2 * _SIDE**2, bitorder="little").reshape(
        _SIDE, _SIDE, 2
    )[:size, :size]
    board = Board(
        size, (pairs @ np.array([player, BLACK + WHITE - player], np.uint8)).tobytes(), player
    )
    row, column = int(record["row"]), int(record["column"])
    return (
        board,
        row * size + column if max(row, column) < size else board.passing,
        bool(record["player"] == record["winner"]),
    )


def pack(board: Board, move: int, winner: int) -> bytes:
    pairs = np.zeros((_SIDE, _SIDE, 2), bool)
    pairs[: board.size, : board.size] = board.planes(2).transpose(1, 2, 0)
    place = (_SIDE, _SIDE) if move == board.passing else divmod(move, board.size)
    return (
        bytes([_DIGITS[board.player], _DIGITS[winner], *place])
        + np.packbits(pairs, bitorder="little").tobytes()
        + b"\n"
    )
