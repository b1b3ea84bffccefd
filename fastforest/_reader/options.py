"""How a file is spelled, and the flags that say so."""

import argparse
from dataclasses import dataclass, fields
from typing import Self

TASKS = ("classification", "regression")


@dataclass(frozen=True)
class ReadOptions:
    """One field for each flag of `add_reader_arguments`."""

    separator: str | None = None
    decimal: str = "."
    thousands: str | None = None
    encoding: str = "utf-8"
    missing: tuple[str, ...] = ()
    skip_rows: int = 0
    date_format: str | None = None
    categories: tuple[str, ...] = ()
    ignore_case: bool = False

    def __post_init__(self) -> None:
        separator = self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise ValueError(
                f"--separator must be 'tab' or one ASCII character but a quote, not {separator!r}."
            )
        if self.decimal not in (".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.thousands is not None and (len(self.thousands) != 1 or self.thousands.isalnum()):
            raise ValueError(f"--thousands must be one mark, such as ',', not {self.thousands!r}.")
        if self.thousands == self.decimal:
            raise ValueError(f"--thousands and --decimal cannot both be {self.decimal!r}.")
        if self.skip_rows < 0:
            raise ValueError(f"--skip-rows cannot be negative, but is {self.skip_rows}.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"--encoding {self.encoding!r} is not a known text encoding.") from None

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> Self:
        values = {field.name: getattr(args, field.name) for field in fields(cls)}
        values.update(missing=tuple(args.missing), categories=tuple(args.categories))
        return cls(**values)


def add_reader_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `ReadOptions.from_args` reads."""
    add = parser.add_argument_group("reading files").add_argument
    add(
        "--separator",
        type=lambda text: "\t" if text in ("tab", "\\t") else text,
        metavar="CHAR",
        help="between fields: one character, or 'tab' (default: tab for .tsv, otherwise a comma)",
    )
    add("--decimal", default=".", metavar="CHAR", help="the decimal mark: '.' (default) or ','")
    add("--thousands", metavar="CHAR", help="the mark between groups of three digits (default: none)")
    add("--encoding", default="utf-8", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a cell that means missing, as an empty one does; may be repeated",
    )
    add("--skip-rows", type=int, default=0, metavar="N", help="the number of lines above the header")
    add("--date-format", metavar="FORMAT", help="for dates that are not ISO 8601, such as %%d/%%m/%%Y")
    add(
        "--category",
        dest="categories",
        action="append",
        default=[],
        metavar="COL",
        help="read this column as a category, whatever it looks like; may be repeated",
    )
    add("--ignore-case", action="store_true", help="merge levels that differ only in case or spacing")
