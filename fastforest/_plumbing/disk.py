"""Arrays in mapped pages. The system holds those of files in its cache, and drops them when it must."""

import mmap
import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import IO

import numpy as np

from fastforest._plumbing.memory import size_text

_SMALLEST_FILE = 1 << 16  # Bytes. Smaller arrays always stay in memory.
_WORTH_A_MAPPING = 1 << 19  # Bytes. For fewer, the page faults cost more than the memory is worth.
_HUGE_PAGE = 1 << 21  # Such pages fault less often. An array begins with small ones, as it may use little.
_MOUNTS = "/proc/self/mountinfo"
_mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_lock = threading.Lock()
chosen_folder: ContextVar[str | None] = ContextVar("chosen_folder", default=None)
is_crowded: ContextVar[Callable[[], bool] | None] = ContextVar("is_crowded", default=None)


def scratch_folder() -> str:
    """The chosen folder, or else the system's. Many systems keep /tmp in memory, but /var/tmp on a disk."""
    folder = chosen_folder.get() or tempfile.gettempdir()
    return "/var/tmp" if folder == "/tmp" and is_in_memory(folder) else folder


def is_in_memory(folder: str) -> bool:
    """Whether files there take memory, as on Linux's tmpfs."""
    if sys.platform != "linux" or not os.path.exists(_MOUNTS):
        return False
    device = os.stat(folder).st_dev
    with open(_MOUNTS, "rb") as mounts:
        kinds = {line.split()[2]: line.split(b" - ")[1].split()[0] for line in mounts}
    return kinds.get(b"%d:%d" % (os.major(device), os.minor(device))) in (b"tmpfs", b"ramfs")


def check_disk(folder: str | os.PathLike[str], n_bytes: float, purpose: str, cure: str) -> None:
    if n_bytes > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"There is too little disk: {purpose} needs {size_text(n_bytes)} in {os.fspath(folder)}, "
            f"which has {size_text(free)} free. {cure}"
        )


def map_file(file: IO[bytes], is_writable: bool = False) -> np.ndarray:
    """Map all of a file's bytes. They stay good after it is closed, renamed or removed."""
    mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_WRITE if is_writable else mmap.ACCESS_READ)
    with _lock:
        _mappings.add(mapping)
    return np.frombuffer(mapping, np.uint8)


def zeros_on_disk(n_bytes: int) -> np.ndarray:
    """Bytes in a file with no name, which goes when they do, or when the process is killed."""
    with tempfile.TemporaryFile(dir=scratch_folder()) as file:
        if hasattr(os, "posix_fallocate"):  # A full disk is then an error now, and no crash at a later write.
            os.posix_fallocate(file.fileno(), 0, n_bytes)
        else:
            file.truncate(n_bytes)
        return map_file(file, is_writable=True)


def release_pages() -> None:
    """Hand the pages of all these arrays back to the file cache. Nothing in them is lost."""
    with _lock:
        mappings = list(_mappings) if hasattr(mmap, "MADV_DONTNEED") else []
    for mapping in mappings:
        mapping.madvise(mmap.MADV_DONTNEED)


def fresh_pages(n_bytes: int) -> np.ndarray:
    """Zeroed bytes that take memory only where they are touched, and give it back once they are dropped.

    `np.zeros` does neither when the C library serves it from memory that was freed.
    """
    if n_bytes < _WORTH_A_MAPPING:
        return np.zeros(n_bytes, np.uint8)
    try:
        mapping = mmap.mmap(-1, n_bytes, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"Unable to allocate {n_bytes:,} bytes of scratch space.") from error
    if n_bytes > 2 * _HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):  # Linux may be built without them.
            mapping.madvise(mmap.MADV_HUGEPAGE, _HUGE_PAGE)
    return np.frombuffer(mapping, np.uint8)


def relieve_memory() -> None:
    """Release mapped pages between the steps of a pass, where something counts them as memory."""
    if (check := is_crowded.get()) is not None and check():
        release_pages()


class Spill:
    """A source of zeroed bytes: memory while an allowance lasts, and then files."""

    def __init__(self, allowance: float) -> None:
        self._allowance = allowance

    def __call__(self, n_bytes: int) -> np.ndarray:
        with _lock:
            stays = n_bytes <= max(self._allowance, _SMALLEST_FILE)
            self._allowance -= n_bytes * stays
        return np.zeros(n_bytes, np.uint8) if stays else zeros_on_disk(n_bytes)
