"""Whole fits beside another version of fastforest, taking turns on each table."""

import json
import math
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import fastforest
from fastforest.bench.datasets import catalogue
from fastforest.bench.datasets.table import Table, split
from fastforest.bench.isolate import Failed
from fastforest.bench.measure import geometric_mean, ratio, within_budget
from fastforest.bench.other_versions import import_root
from fastforest.bench.report import Column, Row, Section, figure, repeats_note, times
from fastforest.bench.settings import Settings
from fastforest.bench.suites import survival
from fastforest.bench.suites.variants import with_three_outputs

_SCRIPT = Path(__file__).with_name("one_fit.py")
_RATIOS = {"fit": "fit", "predict": "predict", "peak": "peak memory", "error": "test error"}
_COLUMNS = [
    Column("table", "table"),
    Column("fit_seconds", "our fit s", figure),
    *(Column(f"{key}_ratio", heading, times) for key, heading in _RATIOS.items()),
]
_SUMMARIES: dict[str, Callable[[list[float]], float]] = {"error": statistics.mean, "peak": max}
_FOR_NUMBERS = ("casp", "flights")

Fit = Callable[[Path, dict[str, Any]], Row]  # Fits a case with some parameters changed, in one version.


class _Case(NamedTuple):
    estimator: str
    parameters: dict[str, Any]
    table: Table


def _forest(table: Table, family: str = "RandomForest", **parameters: Any) -> _Case:
    return _Case(family + ("Classifier" if table.classify else "Regressor"), parameters, table)


def _large(name: str, settings: Settings, family: str = "RandomForest", **parameters: Any) -> _Case:
    """Make a case with the trees and the columns of the full suite."""
    entry = catalogue.FULL[name]
    table = entry.load(settings)
    n_columns = table.X.shape[1]
    for_numbers = max(n_columns // 3, 1) if family == "RandomForest" else n_columns
    max_features = math.isqrt(n_columns) if table.classify else for_numbers
    return _forest(table, family, n_estimators=entry.trees, max_features=max_features, **parameters)


def _three_outputs(name: str, settings: Settings) -> _Case:
    case = _large(name, settings)
    return case._replace(table=with_three_outputs(case.table))


def _default(name: str, settings: Settings) -> _Case:
    return _forest(catalogue.public_frame(name, settings))


def _survival(name: str, settings: Settings) -> _Case:
    return _Case("RandomSurvivalForest", {}, split(*survival.read_table(settings, name)))


def _variants(settings: Settings) -> dict[str, tuple[Callable[[str, Settings], _Case], list[str]]]:
    """For each variant, what makes its cases, and its tables."""
    large = list(catalogue.FULL)
    return {
        "forests": (_large, large),
        "defaults": (_default, catalogue.suite_tables(settings)),
        "extra-trees": (partial(_large, family="ExtraTrees"), large),
        "entropy": (
            partial(_large, criterion="entropy"),
            [name for name in large if name not in _FOR_NUMBERS],
        ),
        "three-outputs": (_three_outputs, list(_FOR_NUMBERS)),
        "frames": (_default, ["adult", "ames"]),
        "tiny": (_default, ["diabetes", "carseats", "heart", "penguins"]),
        "survival": (_survival, ["gbsg2"]),
    }


def run(settings: Settings) -> list[Section]:
    if len(settings.against) != 1:
        raise ValueError("This suite needs one other version: name its clone or wheel with --against.")
    variants, sections = _variants(settings), []
    chosen = settings.chosen_tables(dict.fromkeys(name for _, names in variants.values() for name in names))
    with tempfile.TemporaryDirectory(prefix="fastforest-bench-") as scratch:
        roots = Path(fastforest.__file__).parents[1], import_root(settings.against[0], Path(scratch))
        with _fitter(roots[0]) as ours, _fitter(roots[1]) as theirs:
            for variant in settings.chosen_variants(variants):
                make, names = variants[variant]
                section = Section(f"{variant}: the other version's figure over ours", _COLUMNS)
                for name in [name for name in names if name in chosen]:
                    path = _store(make(name, settings), Path(scratch, "case"), settings)
                    if row := section.attempt(f"{variant} on {name}", _compare, path, ours, theirs, settings):
                        section.rows.append({"table": name} | row)
                if section.rows or section.notes:
                    sections.append(_with_means(section, settings))
    return sections


def _store(case: _Case, path: Path, settings: Settings) -> Path:
    parameters = case.parameters | {"n_jobs": settings.jobs}
    if settings.trees:
        parameters["n_estimators"] = settings.trees
    path.write_bytes(pickle.dumps((case.estimator, parameters, tuple(case.table))))
    return path


@contextmanager
def _fitter(root: Path) -> Iterator[Fit]:
    """A process that stays, so that only its first fit of each kind loads kernels."""
    command, environment = [sys.executable, "-P", str(_SCRIPT)], os.environ | {"PYTHONPATH": str(root)}
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:

        def fit(path: Path, changes: dict[str, Any]) -> Row:
            assert child.stdin and child.stdout
            if child.poll() is None:
                print(json.dumps([str(path), changes]), file=child.stdin, flush=True)
            if not (line := child.stdout.readline()):
                raise Failed(f"the process of {root} ended with status {child.wait()}")
            return json.loads(line)

        yield fit


def _compare(path: Path, ours: Fit, theirs: Fit, settings: Settings) -> Row:
    for fit in (ours, theirs):
        fit(path, {"n_estimators": 2, "max_depth": 2})
    seeds = within_budget(settings.repeats, settings.budget)
    turns = [[fit(path, {"random_state": seed}) for fit in (ours, theirs)] for seed in seeds]
    row: Row = {"fit_seconds": statistics.median(turn[0]["fit"] for turn in turns)}
    for key in _RATIOS:
        middle = _SUMMARIES.get(key, statistics.median)
        own, other = (
            middle([result[key] or 0 for result in results]) for results in zip(*turns, strict=True)
        )
        row[f"{key}_ratio"] = ratio(other, own)
    return row


def _with_means(section: Section, settings: Settings) -> Section:
    keys = [f"{key}_ratio" for key in _RATIOS]
    means = {key: geometric_mean(row[key] for row in section.rows) for key in keys}
    section.rows.append({"table": "geometric mean", **means})
    section.notes.append(repeats_note(settings))
    return section
