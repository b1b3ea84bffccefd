"""The `fastforest` command.

Each command is a module here, with a docstring, `add_arguments(parser)` and `run(args)`. Those modules
import anything heavy inside `run`, so that `--help` is instant.
"""

import argparse
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NoReturn

from fastforest import __version__
from fastforest._cli._common import say

COMMANDS: tuple[str, ...] = (
    "prepare",
    "fit",
    "predict",
    "score",
    "export",
    "drift",
    "report",
    "batch",
    "warmup",
    "bench",
)

USER_MISTAKE = 2
INTERRUPTED = 130  # As a shell reports SIGINT,
PIPE_CLOSED = 141  # and SIGPIPE.


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a letter of a column's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _unwinding_signals(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = _run(argv)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _flush_or_discard()
        return PIPE_CLOSED
    except MemoryError as error:
        say("error", f"Out of memory. {error}")
        return USER_MISTAKE
    except (ValueError, OSError, ImportError) as error:
        if isinstance(error, OSError) and error.filename is not None:
            say("error", f"{error.filename}: {error.strerror}")
        else:
            say("error", error)
        _flush_or_discard()
        return USER_MISTAKE
    return status


@contextmanager
def _unwinding_signals() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind as Ctrl-C does, so that unfinished files go, and then end the process."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    fatal = [number for number in numbers if is_main and signal.getsignal(number) == signal.SIG_DFL]
    heard: list[int] = []

    def unwind(number: int, _: Any) -> None:
        heard.append(number)
        if len(heard) == 1:  # `timeout` signals twice, and the second must not cut the tidying short.
            raise KeyboardInterrupt

    for number in fatal:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if heard:
            _flush_or_discard()
            signal.raise_signal(heard[0])


def _flush_or_discard() -> None:
    """Flush standard output, or discard it: a failure to flush at exit would change the status."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(argv: Sequence[str] | None) -> int:
    try:
        args = _build_parser().parse_args(argv)
    except SystemExit:  # After --help or --version.
        return 0
    return args.run(args) or 0


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fastforest", description="Exact decision trees and forests.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"fastforest {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _show_warning(message: Warning | str, *details: Any, **named_details: Any) -> None:
    say("warning", message)
