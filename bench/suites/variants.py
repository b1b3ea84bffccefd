"""Other criteria, several outputs and monotonic constraints, beside scikit-learn."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastforest.bench.comparison import Comparison
from fastforest.bench.datasets import catalogue
from fastforest.bench.datasets.table import Table, store
from fastforest.bench.engines import BASELINE, OURS
from fastforest.bench.engines.base import Task
from fastforest.bench.report import Section
from fastforest.bench.settings import Settings

_ENTRIES = catalogue.FULL | catalogue.TIED
_FEWER_TREES = 4  # Than the full suite's by this factor, as every engine is slower here.
_REGRESSION = ("casp", "flights")


class Variant(NamedTuple):
    tables: tuple[str, ...]
    change: Callable[[Task], Task]


def _with_criterion(criterion: str, task: Task) -> Task:
    return replace(task, parameters={"criterion": criterion})


def _with_table(task: Task, table: Table) -> Task:
    return replace(task, table=store(task.table.name, table, task.table.folder))


def _poisson(task: Task) -> Task:
    """Use the Poisson criterion, with the targets shifted to begin at zero if any is negative."""
    table = task.table.load()
    lowest = min(0, table.y.min(), table.y_test.min())
    shifted = table._replace(y=table.y - lowest, y_test=table.y_test - lowest)
    return _with_criterion("poisson", _with_table(task, shifted))


def _three_outputs(task: Task) -> Task:
    return _with_table(task, with_three_outputs(task.table.load()))


def with_three_outputs(table: Table) -> Table:
    """The two columns with the most distinct values join the target, and all three are standardised."""
    X, y, X_test, y_test = table
    moved = np.argsort([-len(np.unique(column)) for column in X.T], kind="stable")[:2]
    y, y_test = np.column_stack([y, X[:, moved]]), np.column_stack([y_test, X_test[:, moved]])
    X, X_test = np.delete(X, moved, axis=1), np.delete(X_test, moved, axis=1)
    mean, scale = y.mean(axis=0), y.std(axis=0)
    return Table(X, (y - mean) / scale, X_test, (y_test - mean) / scale)


def _monotonic(task: Task) -> Task:
    """The column that is most correlated with the target is constrained, in that direction."""
    table = task.table.load()
    correlations = np.nan_to_num([np.corrcoef(column, table.y)[0, 1] for column in table.X.T])
    strongest = np.abs(correlations).argmax()
    directions = np.zeros(len(correlations), np.int8)
    directions[strongest] = np.sign(correlations[strongest])
    return replace(task, parameters={"monotonic_cst": directions.tolist()})


VARIANTS = {
    "entropy": Variant(
        ("letter", "kdd04_protein", "covertype", "fashion_mnist", "generated"),
        partial(_with_criterion, "entropy"),
    ),
    "poisson": Variant(_REGRESSION, _poisson),
    "three_outputs": Variant(_REGRESSION, _three_outputs),
    "monotonic_cst": Variant((*_REGRESSION, "kdd04_protein", "generated"), _monotonic),
    "absolute_error": Variant(("casp",), partial(_with_criterion, "absolute_error")),
    "absolute_error_tied": Variant(("flights", "counts"), partial(_with_criterion, "absolute_error")),
}


def run(settings: Settings) -> list[Section]:
    engines = [OURS, BASELINE] if settings.chosen_peers([BASELINE.name]) else [OURS]
    variants = {name: VARIANTS[name] for name in settings.chosen_variants(VARIANTS)}
    entries = {
        name: entry._replace(trees=entry.trees // _FEWER_TREES)
        for name, entry in _ENTRIES.items()
        if any(name in variant.tables for variant in variants.values())
    }
    sections = []
    with catalogue.tasks(settings, entries) as tasks:
        for name, variant in variants.items():
            comparison = Comparison(settings, name)
            changed = [variant.change(task) for task in tasks if task.table.name in variant.tables]
            for task in changed:
                for engine in engines:
                    comparison.add(engine, task)
            sections += comparison.sections() if changed else []
    return sections
