"""Clocks, repeats and peak memory."""

import contextlib
import ctypes
import gc
import re
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")


def timed(function: Callable[..., Result], *args: Any) -> tuple[float, Result]:
    """Wall-clock seconds of `function(*args)`, and its result."""
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def within_budget(repeats: int, seconds: float) -> Iterator[int]:
    """Count up to `repeats`, but begin no further turn once the loop has run for `seconds`."""
    start = time.perf_counter()
    for turn in range(repeats):
        yield turn
        if time.perf_counter() - start >= seconds:
            return


def median_seconds(function: Callable[[], Any], repeats: int, budget: float) -> float:
    return statistics.median(timed(function)[0] for _ in within_budget(repeats, budget))


def medians_in_turn(functions: Sequence[Callable[[], Any]], repeats: int, budget: float) -> list[float]:
    """The median seconds of each. They alternate, so that the machine's drift touches all alike."""
    turns = [[timed(function)[0] for function in functions] for _ in within_budget(repeats, budget)]
    return [statistics.median(seconds) for seconds in zip(*turns, strict=True)]


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    """The quotient, or `None` where either side was not measured or is zero."""
    return numerator / denominator if numerator and denominator else None


def geometric_mean(values: Iterable[float | None]) -> float | None:
    """The geometric mean, or `None` if any value is: a mean of the rest would pass for a mean of all."""
    every = list(values)
    known = [value for value in every if value]
    return statistics.geometric_mean(known) if known and len(known) == len(every) else None


class PeakMemory:
    """How far resident memory rose inside a `with` block, in `bytes`, and to what, in `process_bytes`.

    `None` except on Linux: elsewhere the high-water mark cannot be reset, and loading the table would set it.
    """

    bytes: int | None = None
    process_bytes: int | None = None

    def __enter__(self) -> "PeakMemory":
        self._start = resident_bytes()
        try:
            Path("/proc/self/clear_refs").write_text("5")
        except OSError:
            self._start = None
        return self

    def __exit__(self, *_: object) -> None:
        peak = status_bytes("VmHWM")
        if self._start is not None and peak is not None:
            self.bytes, self.process_bytes = max(0, peak - self._start), peak


def resident_bytes() -> int | None:
    """The memory in use now. Freed pages are handed back first, or their reuse would look free."""
    gc.collect()
    with contextlib.suppress(AttributeError, OSError, TypeError):  # Only glibc has it.
        ctypes.CDLL(None).malloc_trim(0)
    return status_bytes("VmRSS")


def status_bytes(field: str) -> int | None:
    status = Path("/proc/self/status")
    found = re.search(rf"{field}:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 if found else None


def storage_bytes() -> int | None:
    """What this process has read from disk so far, not counting the file cache. Only Linux tells."""
    counts = Path("/proc/self/io")
    found = re.search(r"^read_bytes: (\d+)", counts.read_text(), re.MULTILINE) if counts.exists() else None
    return int(found[1]) if found else None
