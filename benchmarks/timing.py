"""Medians of wall-clock times, and Markdown tables of them."""

import statistics
import time
from collections.abc import Callable, Iterable


def milliseconds(run: Callable[[], object], seconds: float = 0.7, least: int = 3) -> float:
    """Give the median of as many runs as fit in `seconds`."""
    samples, end = [], time.perf_counter() + seconds
    while len(samples) < least or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        samples.append(1000 * (time.perf_counter() - start))
    return statistics.median(samples)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
    return "" if value is None else str(value)


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    titles = list(header)
    print(f"\n| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)
