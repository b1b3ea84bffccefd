"""How much memory this process may use: the machine's, or less under a container's or a shell's limit."""

import contextlib
import ctypes
import functools
import math
import os
import re
import sys
from collections.abc import Iterator
from numbers import Real
from pathlib import Path, PurePosixPath
from typing import Any

_SIZE = re.compile(r"\s*(\d{1,20}(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
LEAST_PLANNED_SHARE, _PROCESS_BYTES = 0.58, 400 * 10**6
SIZE_WORDS = 'a positive number of bytes, or text such as "4GB" or "512MiB"'


def read_size(size: Any) -> int | None:
    """Read a size as bytes, or None if it is no size. A GB is 10**9 bytes, and a GiB 2**30."""
    if isinstance(size, str) and (match := _SIZE.fullmatch(size)):
        power = " kmgt".index((match[2] or " ").lower())
        size = float(match[1]) * (1024 if match[3] else 1000) ** power
    is_number = isinstance(size, Real) and not isinstance(size, bool)
    return round(size) if is_number and 1 <= size < math.inf else None


def limit_in_bytes(memory_limit: Any) -> int:
    """Read `memory_limit` as bytes. None is half of what the process may use."""
    if memory_limit is None:
        return usable_memory() // 2
    if (n_bytes := read_size(memory_limit)) is None:
        raise ValueError(f"memory_limit is {memory_limit!r}. It may be: {SIZE_WORDS}; None.")
    return n_bytes


def planned_bytes(limit: int) -> int:
    """What the large arrays may take. The rest is for small ones, the allocator's slack and Python itself."""
    return int(max(LEAST_PLANNED_SHARE * limit, 0.8 * limit - _PROCESS_BYTES))


def size_text(n_bytes: float) -> str:
    """Show a size with three digits, as `read_size` reads it."""
    power = min(int(math.log10(max(n_bytes, 1) * 1.001)) // 3, 4)
    return f"{n_bytes / 1000**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def usable_memory() -> int:
    """The bytes of memory that this process may use, whether they are in use now or not."""
    if sys.platform == "win32":
        return _windows_memory()
    import resource

    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    limits = [] if address_space == resource.RLIM_INFINITY else [address_space]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *limits, *_control_group_limits(Path("/"))])


@functools.cache
def _control_group_limits(root: Path) -> list[int]:
    limits = []
    for path in _limit_files(root):
        with contextlib.suppress(OSError, ValueError):  # No such file, or the word "max".
            limits.append(int(path.read_text()))
    return limits


def _limit_files(root: Path) -> Iterator[Path]:
    """The limit files of the process's control group and those above. A container's own is the top."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, name = membership.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:  # Version 2.
                yield root / "sys/fs/cgroup" / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield root / "sys/fs/cgroup/memory" / folder / "memory.limit_in_bytes"


class _MemoryStatus(ctypes.Structure):
    """Windows' MEMORYSTATUSEX."""

    _fields_ = (
        ("length", ctypes.c_uint32),
        ("load", ctypes.c_uint32),
        ("total_physical", ctypes.c_uint64),
        ("others", 6 * ctypes.c_uint64),
    )


def _windows_memory() -> int:
    status = _MemoryStatus(length=ctypes.sizeof(_MemoryStatus))
    ctypes.windll.kernel32.GlobalMemoryStatusEx(ctypes.byref(status))  # type: ignore[attr-defined]
    return status.total_physical
