"""Apply a saved model to a table of any size.

Writes CSV: a header, then a line for each row, in order. Columns are found by name.
"""

import argparse
import gzip
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastforest._cli._common import check_output
from fastforest._reader import ReadOptions, add_reader_arguments

if TYPE_CHECKING:
    from fastforest._workflow.subject import Subject

_CELLS_AT_ONCE = 2**21  # Rows x classes, or x coefficients. It bounds memory however many those are.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from fit, batch or model.save")
    add("data", type=Path, metavar="DATA", help="CSV, TSV (either may be gzipped) or Parquet")
    add("--out", type=Path, metavar="FILE", help="may end in .tsv or .gz (default: standard output)")
    add("--proba", action="store_true", help="add each class's probability")
    add(
        "--coverage",
        type=_share,
        metavar="SHARE",
        help="add an interval, or a set of classes, that holds the truth this often, such as 0.9",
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
    name = args.out.name.lower() if args.out else ""
    if args.out:
        check_output(args.out, [args.model, args.data])
        if name.endswith((".parquet", ".pq")):
            raise ValueError(f"Cannot write {args.out}: predictions are written as CSV or TSV.")
    options = ReadOptions.from_args(args)

    from tqdm import tqdm

    from fastforest import load
    from fastforest._files import atomic_write
    from fastforest._workflow.sheets import write_csv

    model = load(args.model)
    separator = "\t" if name.removesuffix(".gz").endswith((".tsv", ".tab")) else ","
    with ExitStack() as stack:
        stream: Any = stack.enter_context(atomic_write(args.out)) if args.out else sys.stdout.buffer
        if name.endswith(".gz"):
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        is_quiet = stream.isatty() or not sys.stderr.isatty()
        progress = stack.enter_context(tqdm(unit=" rows", unit_scale=True, leave=False, disable=is_quiet))
        for number, table in enumerate(_tables(model, args, options)):
            write_csv(table, stream, header=number == 0, separator=separator)
            progress.update(len(table))


def _tables(model: Any, args: argparse.Namespace, options: ReadOptions) -> Iterator[Any]:
    """The output, a bounded part at a time. There is at least one part, for the header."""
    import polars as pl

    from fastforest._reader import read_chunks
    from fastforest._workflow.subject import Subject

    subject = Subject.of(model)
    names, kept = _header(subject, args.proba, args.coverage), list(dict.fromkeys(args.keep))
    if (repeated := Counter(names + kept).most_common(1)[0])[1] > 1:
        raise ValueError(f"The output would have two columns named {repeated[0]!r}. Rename yours.")
    is_linear = hasattr(model, "coef_")
    step = max(1, _CELLS_AT_ONCE // (model.coef_.size if is_linear else subject.task.n_cells))
    warnings.filterwarnings("ignore", "X has feature names")  # The reader has matched them by position.
    is_empty = True
    for X, carried in read_chunks(args.data, subject.schema, options, kept, allow_gaps=not is_linear):
        is_empty = False
        for start in range(0, len(X), step):
            columns = _answers(subject, X.slice(start, step), args.proba, args.coverage)
            answers = [pl.Series(name, column) for name, column in zip(names, columns, strict=True)]
            yield pl.DataFrame([*answers, *map(_writable, carried.slice(start, step).iter_columns())])
    if is_empty:
        yield pl.DataFrame(schema=names + kept)


def _header(subject: "Subject", has_proba: bool, coverage: float | None) -> list[str]:
    """The names of the columns of `_answers`. Refuses those that this model cannot give."""
    model, classes = subject.estimator, subject.classes
    n_outputs = subject.task.n_outputs
    marks = ["", *(f"_{output}" for output in range(2, n_outputs + 1))]
    names = [f"prediction{mark}" for mark in marks]
    if has_proba:
        if not classes:
            raise ValueError(f"--proba needs classes, and this {type(model).__name__} predicts numbers.")
        for mark, labels in zip(marks, classes, strict=True):
            names += [f"probability{mark}_{label}" for label in _spelled(labels)]
    if coverage is not None:
        if not hasattr(model, "oob_score_") or n_outputs > 1:
            raise ValueError(
                "--coverage needs a forest with one target and out-of-bag results: "
                "one fitted with bootstrap=true and oob_score=true."
            )
        names += ["lower", "upper"] if not classes else [f"in_set_{label}" for label in _spelled(classes[0])]
    return names


def _answers(subject: "Subject", X: Any, has_proba: bool, coverage: float | None) -> list[Any]:
    model, classes = subject.estimator, subject.classes
    if not classes:
        columns = list(model.predict(X).reshape(len(X), -1).T)
        return columns if coverage is None else [*columns, *model.predict_interval(X, coverage).T]
    fitted = subject.fitted
    assert fitted is not None
    shares = fitted.predict_cells(fitted.read(X))
    parts = zip(classes, fitted.task.by_output(shares), strict=True)
    columns = [_spelled(labels).gather(part.argmax(axis=1)) for labels, part in parts]
    if has_proba:
        columns += list(shares.T)
    return columns if coverage is None else [*columns, *model.predict_set(X, coverage).T]


def _spelled(labels: Any) -> Any:
    import polars as pl

    return pl.Series([str(label) for label in labels], dtype=pl.String)


def _writable(column: Any) -> Any:
    import polars as pl

    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise ValueError(f"--keep {column.name!r} holds {column.dtype}, which CSV cannot.")
    return column.replace("", None) if column.dtype == pl.String else column


def _share(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number between 0 and 1, such as 0.9")
    return float(text)
