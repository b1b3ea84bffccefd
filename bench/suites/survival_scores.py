"""The part of the survival suite that times the Brier score and the time-dependent AUC."""

import numpy as np

from fastforest import RandomSurvivalForest, inspection
from fastforest.bench.datasets import generate
from fastforest.bench.engines.ours import without_compiling
from fastforest.bench.measure import PeakMemory, timed
from fastforest.bench.report import Column, Row, Section, figure, megabytes
from fastforest.bench.settings import Settings

_TIMES, _TREES, _TRAINING_ROWS = 100, 100, 10_000
_COLUMNS = [
    Column("rows", "rows", "{:,}".format),
    Column("curve_seconds", "curves alone s", figure),
    Column("brier_seconds", "Brier s", figure),
    Column("auc_seconds", "AUC s", figure),
    Column("peak_bytes", "peak MB", megabytes),
]


def time_scores(settings: Settings, largest: int) -> Section:
    section = Section(f"Scores of survival curves at {_TIMES} times, on held-out rows", _COLUMNS)
    for n_rows in largest // 10, largest:
        section.measure(f"{n_rows:,} rows", settings.jobs, _score_generated, n_rows, settings)
    section.notes.append(
        f"One call each, on a forest of {settings.trees or _TREES} trees and {_TRAINING_ROWS:,} rows. "
        "A score's time includes predicting its curves. Peak memory is beyond the input."
    )
    return section


def _score_generated(n_rows: int, settings: Settings) -> Row:
    X, y = generate.lifetimes(_TRAINING_ROWS + n_rows)
    forest = RandomSurvivalForest(settings.trees or _TREES, n_jobs=settings.jobs, random_state=0)
    forest.fit(X[n_rows:], y[n_rows:]).predict_survival_function(X[:2], 1)
    X, y = X[:n_rows], y[:n_rows]
    times = np.quantile(y["time"], np.linspace(0.1, 0.8, _TIMES))
    row: Row = {"rows": n_rows}
    with PeakMemory() as peak:
        row["curve_seconds"] = without_compiling(timed, forest.predict_survival_function, X, times)[0]
        row["brier_seconds"] = without_compiling(timed, inspection.brier_score, forest, X, y, times)[0]
        row["auc_seconds"] = without_compiling(timed, inspection.time_dependent_auc, forest, X, y, times)[0]
    return row | {"peak_bytes": peak.bytes}
