"""Apply a saved model to a table of any size.

Writes CSV or Parquet, with a row for each row, in order. Columns are found by name.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastforest._cli._common import check_output
from fastforest._cli._reading import FORMATS, add_reader_arguments, read_options
from fastforest._reader import ReadOptions

if TYPE_CHECKING:
    from fastforest._estimators.any_model import Subject

_CELLS_AT_ONCE = 2**21  # Rows x classes, or x coefficients. It bounds memory however many those are.
_OUT_OF_BAG = "out-of-bag results: one fitted with bootstrap=true and oob_score=true, without --no-targets."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from fit, batch or model.save")
    add("data", type=Path, metavar="DATA", help=FORMATS)
    add(
        "--out", type=Path, metavar="FILE", help="may end in .tsv, .gz or .parquet (default: standard output)"
    )
    add("--proba", action="store_true", help="add each class's probability")
    add(
        "--calibrated", action="store_true", help="with --proba: calibrate them on the out-of-bag predictions"
    )
    add(
        "--coverage",
        type=_share,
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

    write_tables(_tables(load(args.model), args, options, is_typed=is_parquet(args.out)), args.out)


def _tables(model: Any, args: argparse.Namespace, options: ReadOptions, is_typed: bool) -> Iterator[Any]:
    """The output, a bounded part at a time. There is at least one part, for the header."""
    import polars as pl

    from fastforest._command_steps.gaps import require_linear_input
    from fastforest._estimators.any_model import Subject
    from fastforest._reader.files import naming_file
    from fastforest._reader.prediction import read_chunks

    subject = Subject.of(model)
    _check_calibration(subject, args)
    names, kept = _header(subject, args.proba, args.coverage), list(dict.fromkeys(args.keep))
    names += _distribution_header(subject, args)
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
            columns = _answers(subject, X.slice(start, step), args, is_typed)
            columns += _distribution_columns(model, X.slice(start, step), args)
            answers = [pl.Series(name, column) for name, column in zip(names, columns, strict=True)]
            yield pl.DataFrame([*answers, *carried.slice(start, step)])
    if is_empty:
        yield pl.DataFrame(schema=names + kept)


def _check_calibration(subject: "Subject", args: argparse.Namespace) -> None:
    if args.by_class and not subject.classes:
        raise ValueError(f"--by-class needs classes, and this {subject.name} has none.")
    if args.calibrated and not hasattr(subject.estimator, "oob_score_"):
        raise ValueError(f"--calibrated needs a forest with {_OUT_OF_BAG}")


def _header(subject: "Subject", has_proba: bool, coverage: float | None) -> list[str]:
    """The names of the columns of `_answers`. Refuses those that this model cannot give."""
    model, classes = subject.estimator, subject.classes
    n_outputs = subject.task.n_outputs
    marks = _marks(subject)
    names = [f"prediction{mark}" for mark in marks]
    if has_proba:
        if not classes:
            raise ValueError(f"--proba needs classes, and this {type(model).__name__} predicts numbers.")
        for mark, labels in zip(marks, classes, strict=True):
            names += [f"probability{mark}_{label}" for label in _spelled(labels)]
    if coverage is not None:
        if hasattr(model, "unique_times_"):
            raise ValueError("--coverage is not for a survival model, whose risk is no time. Use --times.")
        if not hasattr(model, "oob_score_") or n_outputs > 1:
            raise ValueError(f"--coverage needs a forest with one target and {_OUT_OF_BAG}")
        names += ["lower", "upper"] if not classes else [f"in_set_{label}" for label in _spelled(classes[0])]
    return names


def _distribution_header(subject: "Subject", args: argparse.Namespace) -> list[str]:
    """The names of `_distribution_columns`. Refuses those that this model cannot give."""
    from fastforest._model.wording import exact

    if args.times and not hasattr(subject.estimator, "predict_survival_function"):
        raise ValueError(f"--times needs a survival model, and this is a {subject.name}. Fit with --event.")
    if args.quantiles and not hasattr(subject.estimator, "oob_quantiles"):
        raise ValueError(
            f"--quantiles needs --model quantile-forest at the fit, and this is a {subject.name}."
        )
    names = [f"survival_{exact(time)}" for time in args.times]
    return names + [f"quantile{mark}_{exact(share)}" for mark in _marks(subject) for share in args.quantiles]


def _distribution_columns(model: Any, X: Any, args: argparse.Namespace) -> list[Any]:
    if args.times:
        return list(model.predict_survival_function(X, args.times).T)
    return list(model.predict(X, args.quantiles).reshape(len(X), -1).T) if args.quantiles else []


def _marks(subject: "Subject") -> list[str]:
    """What tells each output's columns apart."""
    return ["", *(f"_{output}" for output in range(2, subject.task.n_outputs + 1))]


def _answers(subject: "Subject", X: Any, args: argparse.Namespace, is_typed: bool) -> list[Any]:
    from fastforest._oob.calibration import calibrate_cells

    model, classes, coverage = subject.estimator, subject.classes, args.coverage
    if not classes:
        columns = list(model.predict(X).reshape(len(X), -1).T)
        return columns if coverage is None else [*columns, *model.predict_interval(X, coverage).T]
    fitted = subject.fitted
    shares = model.predict_proba(X) if fitted is None else fitted.predict_cells(fitted.read(X))
    parts = zip(classes, subject.task.by_output(shares), strict=True)
    columns = [_spelled(labels, is_typed).gather(part.argmax(axis=1)) for labels, part in parts]
    if args.calibrated and fitted is not None:
        shares = calibrate_cells(fitted, shares)
    if args.proba:
        columns += list(shares.T)
    return columns if coverage is None else [*columns, *model.predict_set(X, coverage, args.by_class).T]


def _spelled(labels: Any, is_typed: bool = False) -> Any:
    """As text, but for numbers and booleans in a format that has types."""
    import polars as pl

    if is_typed and labels.dtype.kind in "biuf":
        return pl.Series(labels)
    return pl.Series([str(label) for label in labels], dtype=pl.String)


def _share(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number between 0 and 1, such as 0.9")
    return float(text)
