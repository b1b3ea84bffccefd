"""Apply a saved model to a table of any size.

Writes CSV or Parquet, with a row for each row, in order. Columns are found by name.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastforest._cli._common import check_output, share
from fastforest._cli._reading import FORMATS, add_reader_arguments, read_options
from fastforest._reader import ReadOptions

if TYPE_CHECKING:
    from fastforest._estimators.any_model import Subject

_CELLS_AT_ONCE = 2**21  # Rows x classes, or x coefficients. It bounds memory however many those are.
_NEEDS = {"proba": "classes", "by_class": "classes", "coverage": "classes or numbers"}
_NEEDS |= dict.fromkeys(("times", "median", "restricted_mean"), "a survival model")
_NEEDS |= {"quantiles": "--model quantile-forest at the fit"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from fit, batch or model.save")
    add("data", type=Path, metavar="DATA", help=FORMATS)
    add(
        "--out", type=Path, metavar="FILE", help="may end in .tsv, .gz or .parquet (default: standard output)"
    )
    add("--proba", action="store_true", help="add each class's probability")
    add("--calibrated", action="store_true", help="with --proba: calibrate them, even if the model does not")
    add(
        "--coverage",
        type=share,
        metavar="SHARE",
        help="add an interval, or a set of classes, that holds the truth this often, such as 0.9",
    )
    add("--by-class", action="store_true", help="with --coverage: make it hold within each class")
    add(
        "--times",
        type=float,
        action="extend",
        nargs="+",
        default=[],
        metavar="TIME",
        help="for a survival model: add the chance to outlive each of these",
    )
    add("--median", action="store_true", help="for a survival model: add the median time")
    add(
        "--restricted-mean",
        type=float,
        action="extend",
        nargs="+",
        default=[],
        metavar="HORIZON",
        help="for a survival model: add the mean time without the event, up to each of these",
    )
    add(
        "--quantiles",
        type=float,
        action="extend",
        nargs="+",
        default=[],
        metavar="SHARE",
        help="for a quantile forest: add these quantiles, such as 0.05 0.95",
    )
    add(
        "--keep",
        action="append",
        default=[],
        metavar="COL",
        help="copy this column, such as an ID, to the output; may be repeated",
    )
    add_reader_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.out:
        check_output(args.out, [args.model, args.data])
    if args.calibrated and not args.proba:
        raise ValueError("--calibrated changes the probabilities, so it needs --proba.")
    if args.by_class and args.coverage is None:
        raise ValueError("--by-class changes the sets, so it needs --coverage.")
    options = read_options(args)

    from fastforest import load
    from fastforest._command_steps.output import is_parquet, write_tables

    args.is_typed = is_parquet(args.out)  # Labels that are numbers or booleans then stay so.
    write_tables(_tables(load(args.model), args, options), args.out)


def _tables(model: Any, args: argparse.Namespace, options: ReadOptions) -> Iterator[Any]:
    """The output, a bounded part at a time. There is at least one part, for the header."""
    import polars as pl

    from fastforest._command_steps.missing import require_linear_input
    from fastforest._estimators.any_model import Subject
    from fastforest._reader.files import naming_file
    from fastforest._reader.prediction import read_chunks

    subject = Subject.of(model)
    _check_flags(subject, args)
    parts, kept = subject.task.output_columns(model, args), list(dict.fromkeys(args.keep))
    names = [name for own, _ in parts for name in own]
    if (repeated := Counter(names + kept).most_common(1)[0])[1] > 1:
        raise ValueError(f"The output would have two columns named {repeated[0]!r}. Rename yours.")
    is_linear = hasattr(model, "coef_")
    step = max(1, _CELLS_AT_ONCE // (model.coef_.size if is_linear else subject.task.n_cells))
    # The reader matches nameless columns by position, and itself warns of new levels and empty columns.
    warnings.filterwarnings("ignore", "X has ")
    is_empty = True
    for X, carried, places in read_chunks(args.data, subject.schema, options, kept):
        is_empty = False
        if is_linear:
            with naming_file(args.data):
                require_linear_input(model, X, places)
        for start in range(0, len(X), step):
            columns = [column for _, values in parts for column in values(X.slice(start, step))]
            answers = [pl.Series(name, column) for name, column in zip(names, columns, strict=True)]
            yield pl.DataFrame([*answers, *carried.slice(start, step)])
    if is_empty:
        yield pl.DataFrame(schema=names + kept)


def _check_flags(subject: "Subject", args: argparse.Namespace) -> None:
    """Refuse the columns that this model cannot give."""
    from fastforest._command_steps.coverage import CALIBRATED_FOREST, check_coverage, has_calibration

    task, name = subject.task, subject.name
    for flag, needed in _NEEDS.items():
        if getattr(args, flag) and flag not in task.flags:
            hint = f" Use --{task.flags[0]} for more columns." if task.flags else ""
            raise ValueError(f"--{flag.replace('_', '-')} needs {needed}, and this is a {name}.{hint}")
    if args.calibrated and not has_calibration(subject):
        raise ValueError(f"--calibrated needs a forest with {CALIBRATED_FOREST}")
    if args.coverage:
        check_coverage(subject)
