"""The flags for reading files, which every command that reads a table has."""

import argparse
from dataclasses import fields
from typing import Any

from fastforest._catalogue import OTHER_ROLES
from fastforest._reader import ReadOptions
from fastforest._reader.options import LISTS

FORMATS = "CSV, TSV (either may be gzipped), Parquet (a file or a folder) or an Excel workbook"


def add_reader_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `read_options` reads."""
    add = parser.add_argument_group("reading files", "What is not ambiguous needs no flag.").add_argument
    add(
        "--separator",
        metavar="CHAR",
        help="between fields: one character, 'tab', or 'space' for any run of spaces",
    )
    add("--decimal", metavar="CHAR", help="the decimal mark: '.' or ','")
    add("--thousands", metavar="CHAR", help="the mark between groups of three digits")
    add("--encoding", default="utf-8", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--missing", action="append", metavar="TEXT", help="a cell that means missing; may be repeated")
    add("--skip-rows", type=int, metavar="N", help="the number of lines above the header")
    add("--no-header", action="store_true", help="the first row is data; columns are column_1 and so on")
    add("--no-quotes", action="store_true", help="a quotation mark is text like any other")
    add("--date-format", metavar="FORMAT", help="for dates that are not ISO 8601, such as %%d/%%m/%%Y")
    add(
        "--category",
        dest="categories",
        action="append",
        metavar="COL",
        help="read this column as a category, whatever it looks like; may be repeated",
    )
    add(
        "--number",
        dest="numbers",
        action="append",
        metavar="COL",
        help="read this column as numbers, though it has leading zeros or is stored as text; may be repeated",
    )
    add(
        "--first-year",
        type=int,
        metavar="YEAR",
        help="the earliest that two digits stand for (default: 1970)",
    )
    add("--ignore-case", action="store_true", help="merge levels that differ only in case or spacing")


def add_roles(parser: argparse.ArgumentParser, is_fitted: bool = False) -> None:
    """Add a flag for each column that some task has beside its target."""
    default = " (default: the name that it had in training)" * is_fitted
    for role, task in OTHER_ROLES.items():
        words = f"for {task.name.replace('_', ' ')}, {task.all_roles[role]}{default}"
        parser.add_argument(f"--{role}", metavar="COL", help=words)
    parser.add_argument(
        "--event-value",
        dest="event_values",
        action="extend",
        nargs="+",
        metavar="TEXT",
        help="the status that means an event, such as 2 or Dead; the column's one other value means censored",
    )
    parser.add_argument(
        "--censored-value",
        dest="censored_values",
        action="extend",
        nargs="+",
        metavar="TEXT",
        help="with --event-value, the statuses that mean censored, if there are several",
    )


def other_columns(args: argparse.Namespace) -> dict[str, str]:
    return {role: name for role in OTHER_ROLES if (name := getattr(args, role)) is not None}


def read_options(args: argparse.Namespace) -> ReadOptions:
    values: dict[str, Any] = {field.name: getattr(args, field.name, None) for field in fields(ReadOptions)}
    lists: dict[str, Any] = {name: tuple(values[name] or ()) for name in LISTS}
    return ReadOptions(**values | lists)
