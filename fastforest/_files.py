"""Writing a file so that it is either whole or not there, and knowing a dataset from any other file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

DATASET_MAGIC = b"\x89FFDATA\n"


def is_dataset(path: str | os.PathLike[str]) -> bool:
    """Whether it begins as one does. A pipe is left unread."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(DATASET_MAGIC)) == DATASET_MAGIC


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` when the block ends without an error.

    Until then it is ".NAME.RANDOM.part" in the same folder, which only a killed process leaves behind.
    """
    target = Path(path).resolve()  # A link keeps pointing at the file.
    if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe must not be replaced.
        with open(path, "wb") as stream:
            yield stream
        return
    partial = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.part")
    try:
        with open(partial, "xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.filename == str(partial):
            error.filename = os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
