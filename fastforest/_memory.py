"""How much memory this process may use: the machine's, or less under a container's or a shell's limit."""

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def usable_memory() -> int:
    """In bytes, whether in use now or not."""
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
    """Those of the process's control group and of each above it. A container sees its own as the top one."""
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
