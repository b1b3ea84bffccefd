"""What the commands share: messages, and checks of their arguments."""

import argparse
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from fastforest._plumbing.files import FileKind
from fastforest._plumbing.memory import read_size


def printable(message: object) -> str:
    """The message as one line, in which a user's text cannot command the terminal."""
    line = " ".join(str(message).splitlines())
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], line)


def say(level: str, message: object) -> None:
    print(f"fastforest: {level}: {printable(message)}", file=sys.stderr)


def count(text: str, least: int = 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)


def share(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number between 0 and 1, such as 0.9")
    return float(text)


def add_memory_argument(parser: argparse.ArgumentParser, default: str) -> None:
    words = f"the most memory to use, such as 4GB; the rest goes to disk (default: {default})"
    parser.add_argument("--memory-limit", type=_size, metavar="SIZE", help=words)


def _size(text: str) -> str:
    if read_size(text) is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size, such as 4GB or 512MiB")
    return text


def check_output(path: Path, taken: Iterable[Path], kind: FileKind | None = None) -> None:
    """Refuse, before any work, a file that cannot be written, that the command uses, or of another kind."""
    for other in taken:
        if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
            raise ValueError(f"Cannot write {path}: this command already uses that file.")
    if not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: it is a folder, or read-only.")
    if kind is not None:
        kind.check_replaces(path)
