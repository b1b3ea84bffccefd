"""Isolation forests, beside scikit-learn's."""

import statistics
import time
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.metrics import roc_auc_score

from fastforest import IsolationForest
from fastforest.bench.datasets import catalogue
from fastforest.bench.measure import within_budget
from fastforest.bench.report import Column, Row, Section, milliseconds, times
from fastforest.bench.settings import Settings

_PUBLIC = ("mammography", "kdd04_protein")
_GENERATED_ROWS, _WARM_UP_ROWS = 50_000, 2000
_COLUMNS = [
    Column("table", "table"),
    Column("engine", "engine"),
    Column("fit_seconds", "fit ms", milliseconds),
    Column("score_seconds", "score ms", milliseconds),
    Column("ratio", "both / ours", times),
    Column("cpu_seconds", "both, CPU ms", milliseconds),
    Column("cpu_ratio", "/ ours", times),
    Column("auc", "AUC", "{:.3f}".format),
]


def run(settings: Settings) -> list[Section]:
    section = Section("Isolation forests", _COLUMNS)
    names = ["generated", *(_PUBLIC if settings.data_dir or settings.tables else ())]
    for name in settings.chosen_tables(dict.fromkeys(names)):
        section.rows += [row | {"table": name} for row in _compare(*_load(name, settings), settings)]
    section.notes.append(
        "Each engine fits all the rows at its defaults, and then scores them. They take turns, with a new "
        "seed each time. Times are medians, and the AUC for the rarer class is a mean."
    )
    return [section]


def _load(name: str, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Return a table, and a mask of its odd rows."""
    random = np.random.default_rng(0)
    if name == "generated":
        is_odd = np.arange(settings.rows or _GENERATED_ROWS) % 100 == 0
        return random.normal(size=(len(is_odd), 20)) * (1 + is_odd[:, None] / 2), is_odd
    frame, y = catalogue.read_public(name, settings)
    rows = np.sort(random.permutation(len(y))[: settings.rows])
    return np.ascontiguousarray(catalogue.to_array(frame)[rows]), y[rows] == np.bincount(y).argmin()


def _compare(X: np.ndarray, is_odd: np.ndarray, settings: Settings) -> list[Row]:
    engines = {"fastforest": IsolationForest, "scikit-learn": ensemble.IsolationForest}
    for engine in engines.values():
        engine(n_estimators=2).fit(X[:_WARM_UP_ROWS]).score_samples(X[:_WARM_UP_ROWS])
    turns: dict[str, list[Row]] = {name: [] for name in engines}
    for seed in within_budget(settings.repeats, settings.budget):
        for name, engine in engines.items():
            forest = engine(n_estimators=settings.trees or 100, n_jobs=settings.jobs, random_state=seed)
            turns[name].append(_measure(forest, X, is_odd))
    rows: list[Row] = [
        {key: statistics.median(turn[key] for turn in own) for key in own[0]}
        | {"engine": name, "auc": statistics.mean(turn["auc"] for turn in own)}
        for name, own in turns.items()
    ]
    ours = rows[0]
    return [
        row
        | {"ratio": row["seconds"] / ours["seconds"], "cpu_ratio": row["cpu_seconds"] / ours["cpu_seconds"]}
        for row in rows
    ]


def _measure(forest: Any, X: np.ndarray, is_odd: np.ndarray) -> Row:
    cpu, start = time.process_time(), time.perf_counter()
    forest.fit(X)
    fitted = time.perf_counter()
    scores = forest.score_samples(X)
    end, cpu = time.perf_counter(), time.process_time() - cpu
    seconds = {"fit_seconds": fitted - start, "score_seconds": end - fitted, "seconds": end - start}
    return seconds | {"cpu_seconds": cpu, "auc": float(roc_auc_score(is_odd, -scores))}
