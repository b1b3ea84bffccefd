"""Quantile regression forests, beside quantile-forest."""

import statistics
from functools import partial
from typing import Any

import numpy as np

from fastforest import RandomForestQuantileRegressor
from fastforest.bench.datasets import catalogue
from fastforest.bench.engines.base import Task, pickled_size
from fastforest.bench.engines.ours import without_compiling
from fastforest.bench.isolate import run_isolated
from fastforest.bench.measure import median_seconds, ratio, timed, within_budget
from fastforest.bench.report import Column, Row, Section, figure, megabytes, milliseconds, repeats_note, times
from fastforest.bench.settings import Settings

QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]
_BUNDLED = {"diabetes": catalogue.QUICK["diabetes"]}
_PUBLIC = {"carseats": catalogue.SMALL["carseats"], "casp": catalogue.FULL["casp"]}
# quantile-forest's `max_samples_leaf`: how many of a leaf's rows it keeps. Its default is one, at random.
_PEERS = {"quantile-forest": None, "quantile-forest-default": 1}
_WARM_UP_ROWS = 100
_COLUMNS = [
    Column("table", "table"),
    Column("engine", "engine"),
    Column("trees", "trees", "{:,}".format),
    Column("fit_seconds", "fit s", figure),
    Column("fit_ratio", "/ ours", times),
    Column("first_seconds", "first predict ms", milliseconds),
    Column("predict_seconds", "predict ms", milliseconds),
    Column("predict_ratio", "/ ours", times),
    Column("model_bytes", "model MB", megabytes),
    Column("pinball", "pinball loss", "{:.4g}".format),
]


def run(settings: Settings) -> list[Section]:
    section = Section("Quantile regression forests", _COLUMNS)
    isolated = partial(run_isolated, jobs=settings.jobs)
    peers = [name for name in settings.chosen_peers(_PEERS) if section.has("quantile-forest")]
    tables = _BUNDLED | (_PUBLIC if settings.data_dir or settings.tables else {})
    with catalogue.tasks(settings, tables) as tasks:
        for task in tasks:
            if not (ours := section.attempt(f"fastforest on {task.table.name}", isolated, _ours, task)):
                continue
            rows = {"fastforest": ours} | {
                name: section.attempt(f"{name} on {task.table.name}", isolated, _peer, task, name, ours=False)
                for name in peers
            }
            section.rows += [_beside(row, ours) | {"engine": name} for name, row in rows.items() if row]
    section.notes += [
        repeats_note(settings),
        f"The pinball loss is a mean over the quantiles {', '.join(map(str, QUANTILES))}, on held-out rows.",
        "quantile-forest keeps all the rows of a leaf, as fastforest does. At its default it keeps one.",
    ]
    return [section]


def _beside(row: Row, ours: Row) -> Row:
    steps = "fit", "predict"
    return row | {f"{step}_ratio": ratio(row[f"{step}_seconds"], ours[f"{step}_seconds"]) for step in steps}


def _parameters(task: Task) -> dict[str, Any]:
    own = {"n_estimators": task.trees, "n_jobs": task.settings.jobs, "random_state": 0}
    return own | {"max_features": 1 / 3, "min_samples_split": 5, "min_samples_leaf": 1}


def _ours(task: Task) -> Row:
    return without_compiling(_measure, RandomForestQuantileRegressor(**_parameters(task)), task)


def _peer(task: Task, name: str) -> Row:
    import quantile_forest

    forest = quantile_forest.RandomForestQuantileRegressor(max_samples_leaf=_PEERS[name], **_parameters(task))
    return _measure(forest, task)


def _measure(forest: Any, task: Task) -> Row:
    settings, table = task.settings, task.table.load()
    forest.fit(table.X[:_WARM_UP_ROWS], table.y[:_WARM_UP_ROWS]).predict(table.X_test[:1], QUANTILES)
    fits = [timed(forest.fit, table.X, table.y)[0] for _ in within_budget(settings.repeats, settings.budget)]
    predict = partial(forest.predict, table.X_test, QUANTILES)
    first_seconds, found = timed(predict)
    residuals, shares = table.y_test[:, None] - found, np.array(QUANTILES)
    return {
        "table": task.table.name,
        "trees": task.trees,
        "fit_seconds": statistics.median(fits),
        "first_seconds": first_seconds,
        "predict_seconds": median_seconds(predict, settings.repeats, settings.budget),
        "model_bytes": pickled_size(forest),
        "pinball": float(np.maximum(shares * residuals, (shares - 1) * residuals).mean()),
    }
