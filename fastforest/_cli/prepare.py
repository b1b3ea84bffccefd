"""Read and rank a table once, into a dataset file for fit and batch.

The table may be in several files, and larger than memory.
"""

import argparse
from dataclasses import asdict
from pathlib import Path

from fastforest._cli._common import add_memory_argument, check_output, printable
from fastforest._cli._reading import add_reader_arguments, add_roles, other_columns, read_options

_KEYWORDS = ("event", "cause", "entry")  # The roles that `Dataset.build` takes by name.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        nargs="+",
        type=Path,
        metavar="DATA",
        help="files with the same columns, or a folder of Parquet",
    )
    add("--target", required=True, metavar="COL", help="the column to predict")
    add_roles(parser)
    add("--out", required=True, type=Path, metavar="DATASET", help="the dataset file to write")
    add("--drop", action="append", default=[], metavar="COL", help="a column to leave out; may be repeated")
    add("--weights", metavar="COL", help="the column of row weights")
    add("--groups", metavar="COL", help="the column whose groups stay whole in each bag or fold")
    add_memory_argument(parser, "half of the machine's")
    add_reader_arguments(parser)


def run(args: argparse.Namespace) -> None:
    check_output(args.out, args.data)
    if args.treatment is not None:
        raise ValueError("A causal forest needs the table itself, and no dataset. Give --treatment to fit.")

    from fastforest._cli._summary import describe_schema
    from fastforest._dataset.dataset import Dataset
    from fastforest._plumbing.memory import size_text

    others = [name for role, name in other_columns(args).items() if role not in _KEYWORDS]
    dataset = Dataset.build(
        args.data,
        [*others[::-1], args.target],
        args.out,
        **{role: getattr(args, role) for role in _KEYWORDS},
        memory_limit=args.memory_limit,
        drop=args.drop,
        weights=args.weights,
        groups=args.groups,
        **asdict(read_options(args)),
    )
    n_rows, n_columns = dataset.shape
    lines = [f"Read {n_rows:,} rows and {n_columns:,} columns."]
    lines += describe_schema(dataset._file.description.schema, dataset.findings)
    for line in *lines, f"Saved {args.out}: {size_text(args.out.stat().st_size)}.":
        print(printable(line))
