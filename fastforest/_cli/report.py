"""Describe a saved model in one HTML page.

With DATA, the page adds errors on that table, importances, one prediction explained and partial dependence.
Each figure is marked as out-of-bag, cross-validated, held-out or training.
"""

import argparse
import os
import sys
from pathlib import Path

from fastforest._cli._common import check_output, printable
from fastforest._cli._reading import add_reader_arguments, add_roles, other_columns, read_options
from fastforest._plumbing.files import REPORT, atomic_write, is_dataset
from fastforest._reader import ReadOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from fit, batch or model.save")
    add(
        "data",
        type=Path,
        nargs="?",
        metavar="DATA",
        help="the training table, or another with its columns; or a dataset",
    )
    add("--out", required=True, type=Path, metavar="FILE", help="the HTML file to write")
    add(
        "--target",
        action="append",
        default=[],
        metavar="COL",
        help="once for each target (default: its name in training, or the one column that could be it)",
    )
    add_roles(parser, is_fitted=True)
    add("--weights", metavar="COL", help="the column of row weights")
    add("--held-out", action="store_true", help="declare that the model saw no row of DATA")
    add_reader_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check_output(args.out, [path for path in (args.model, args.data) if path], REPORT)
    options, others = read_options(args), other_columns(args)
    reads_file = any([args.target, others, args.weights, options != ReadOptions()])
    is_prepared = args.data is not None and is_dataset(args.data)
    if is_prepared and reads_file:
        raise ValueError(
            f"{args.data} is a dataset, so it takes no option that names columns or reads files."
        )
    if args.data is None and (reads_file or args.held_out):
        raise ValueError("--held-out, and the options that name columns or read files, need DATA.")
    os.environ["MPLBACKEND"] = "agg"  # No window is wanted.

    from fastforest import Dataset, load
    from fastforest._command_steps.labelled import name_targets
    from fastforest._estimators.any_model import Subject
    from fastforest._report.given import read_dataset
    from fastforest._report.page import describe_data, render
    from fastforest._report.provenance import trace
    from fastforest._report.reading import read_data

    model, data, source = Subject.of(load(args.model)), None, None
    if is_prepared:
        data = read_dataset(model, Dataset.open(args.data))
    elif args.data is not None:
        data = read_data(args.data, model, name_targets(model, args.target, others), args.weights, options)
    if data is not None:
        source = trace(model, data, args.held_out, "--held-out")
        print(printable(f"{describe_data(data)} Rows: {source.basis}."), file=sys.stderr)
    page = render(model, args.model.name, data, source)
    with atomic_write(args.out, REPORT) as file:
        file.write(page.encode())
