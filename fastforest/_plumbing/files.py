"""Writing a file so that it is whole or not there, and takes the place only of a file of its own kind."""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

if sys.platform != "win32":
    import fcntl

DATASET_MAGIC = b"\x89FFDATA\n"
_OPENING_BYTES = 1 << 16
_PARTIAL = re.compile(r"\..+\.[0-9a-f]{12}\.part", re.DOTALL)
_RENAME_SECONDS = 60  # Far longer than from closing a file to renaming it.


class FileKind(NamedTuple):
    """One sort of output, and the test of whether a file is of that sort."""

    noun: str
    matches: Callable[[Path], bool]

    @classmethod
    def opening_with(cls, noun: str, pattern: bytes) -> "FileKind":
        def matches(path: Path) -> bool:
            with path.open("rb") as file:
                return re.match(pattern, file.read(_OPENING_BYTES), re.DOTALL) is not None

        return cls(noun, matches)

    def check_replaces(self, path: str | os.PathLike[str]) -> None:
        """Refuse to replace another kind of file. An empty one, as from `mkstemp`, has nothing to lose."""
        if os.path.isfile(path) and os.path.getsize(path) and not self.matches(Path(path)):
            raise FileExistsError(
                f"{path} exists and is not {self.noun}, so it is not replaced. Choose another name, or "
                "remove it first."
            )


DATASET = FileKind.opening_with("a dataset", re.escape(DATASET_MAGIC))
MODEL = FileKind.opening_with("a model file", rb'PK\x03\x04.{26}model\.json\{"format": "fastforest"')
REPORT = FileKind.opening_with("a report of fastforest's", rb"<!doctype html>\n.*described by fastforest")


def is_dataset(path: str | os.PathLike[str]) -> bool:
    """Whether a file begins as a dataset does. A pipe is left unread."""
    return os.path.isfile(path) and DATASET.matches(Path(path))


@contextmanager
def atomic_write(path: str | os.PathLike[str], kind: FileKind | None) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` when the block ends without an error.

    Until then it is ".NAME.RANDOM.part" in the same folder. `kind` is None only where no user chose the name.
    """
    target = Path(path).resolve()  # A link keeps pointing at the file.
    if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe must not be replaced.
        with open(path, "wb") as stream:
            yield stream
        return
    if kind is not None:
        kind.check_replaces(path)
    _tidy_once(target.parent)
    partial = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.part")
    try:
        with ExitStack() as locks:
            with _create_locked(partial, locks) as file:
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


@contextmanager
def scratch_beside(file: BinaryIO) -> Iterator[Path]:
    """Make a private folder that goes when the block ends, or with the abandoned file of `atomic_write`."""
    folder = _scratch_of(Path(file.name))
    try:
        folder.mkdir(0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(folder: Path) -> None:
    """Remove what killed writers left in a folder. The files of living ones stay."""
    for partial in folder.glob(".*.part"):
        if _PARTIAL.fullmatch(partial.name) and partial.is_file():
            with suppress(OSError):  # It is in use, or is another user's.
                _remove_unless_in_use(partial)


_tidy_once = lru_cache(remove_abandoned)  # To list a folder at every write would take quadratic time.


def _scratch_of(partial: Path) -> Path:
    return partial.with_suffix(".scratch")


def _create_locked(partial: Path, locks: ExitStack) -> BinaryIO:
    """Create a file with a lock that tells others of a living writer, and outlasts the file's closing."""
    while True:
        file = partial.open("xb")
        if sys.platform != "win32":
            locks.callback(os.close, holder := os.dup(file.fileno()))
            with suppress(OSError):  # Where a disk has no locks, nothing can be shown to be abandoned.
                fcntl.flock(holder, fcntl.LOCK_EX)
        if partial.exists():  # Just before the lock, another process may have taken it for abandoned.
            return file
        file.close()


def _remove_unless_in_use(partial: Path) -> None:
    if sys.platform == "win32":  # It refuses to remove a file that is open.
        if time.time() - partial.stat().st_mtime > _RENAME_SECONDS:
            partial.unlink()
            shutil.rmtree(_scratch_of(partial), ignore_errors=True)
        return
    with partial.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        shutil.rmtree(_scratch_of(partial), ignore_errors=True)
        partial.unlink()
