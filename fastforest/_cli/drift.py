"""Compare a table's columns with those that a saved model was fitted on.

Reads a block at a time, and needs no target. The exit status is 1 if a column has drifted.
"""

import argparse
import json
import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from fastforest._cli._common import printable
from fastforest._cli._reading import FORMATS, add_reader_arguments, read_options
from fastforest._plumbing.files import is_dataset
from fastforest._reader import ReadOptions

if TYPE_CHECKING:
    from fastforest.inspection import Drift

DRIFTED = 1
_FIGURES = ("psi", "unseen", "missing", "missing_in_training")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from fit, batch or model.save")
    add("data", type=Path, metavar="DATA", help=f"{FORMATS}; or a dataset from the command prepare")
    add("--json", action="store_true", help="print one object, with the figures of every column")
    add_reader_arguments(parser)


def run(args: argparse.Namespace) -> int:
    found = _measure(args.model, args.data, read_options(args))
    for line in [_as_json(found)] if args.json else map(printable, _as_lines(found, args.data)):
        print(line)
    return DRIFTED if found.drifted.any() else 0


def _measure(model: Path, data: Path, options: ReadOptions) -> "Drift":
    from fastforest import Dataset, load
    from fastforest._estimators.any_model import Subject
    from fastforest._reader.prediction import read_chunks
    from fastforest.inspection._drift import DriftTally

    tally = DriftTally(Subject.of(load(model)), options.ignore_case)
    # The reader matches nameless columns by position, and itself warns of empty columns.
    warnings.filterwarnings("ignore", "X has ")
    if not is_dataset(data):
        for X, _, _ in read_chunks(data, tally.schema, options):
            tally.add(X)
    elif options == ReadOptions():
        tally.add(Dataset.open(data))
    else:
        raise ValueError(f"{data} is a dataset, so the options for reading files do not apply.")
    if not tally.n_rows:
        raise ValueError(f"{data} has no rows to compare.")
    return tally.result()


def _as_json(found: "Drift") -> str:
    columns = []
    for i, name in enumerate(found.feature_names):
        figures = {key: float(getattr(found, key)[i]) for key in _FIGURES}
        known = {key: None if math.isnan(value) else value for key, value in figures.items()}
        columns.append({"name": name, **known, "drifted": bool(found.drifted[i])})
    drifted = [column["name"] for column in columns if column["drifted"]]
    return json.dumps({"rows": found.n_rows, "drifted": drifted, "columns": columns})


def _as_lines(found: "Drift", data: Path) -> list[str]:
    names = found.feature_names
    drifted = sorted(found.drifted.nonzero()[0].tolist(), key=lambda i: -found.psi[i])
    n_compared = sum(not math.isnan(psi) for psi in found.psi)
    lines = [f"Drifted: {len(drifted):,} of {n_compared:,} columns, in {found.n_rows:,} row(s) of {data}."]
    if drifted:
        width = max(len("column"), *(len(names[i]) for i in drifted))
        lines.append(f"  {'column':<{width}}     PSI  unseen  missing  missing in training")
        lines += [
            f"  {names[i]:<{width}}  {found.psi[i]:6.2f}  {found.unseen[i]:6.1%}  {found.missing[i]:7.1%}"
            f"  {found.missing_in_training[i]:19.1%}"
            for i in drifted
        ]
    return lines
