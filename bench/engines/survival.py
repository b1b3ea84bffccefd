"""Survival forests at matching settings: fastforest's, scikit-survival's, ranger's and grf's."""

import math
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastforest
from fastforest.bench.engines.base import pickled_size
from fastforest.bench.engines.ours import without_compiling
from fastforest.bench.isolate import run_command, run_isolated
from fastforest.bench.measure import timed, within_budget
from fastforest.bench.settings import Settings

MIN_LEAF = 3  # The default of both ranger and scikit-survival.
_WARM_UP_ROWS = 50


class Case(NamedTuple):
    X: np.ndarray
    y: np.ndarray  # Structured: event and time.
    X_test: np.ndarray
    trees: int
    settings: Settings

    @property
    def max_features(self) -> int:
        return math.isqrt(self.X.shape[1])

    def parameters(self) -> dict[str, Any]:
        return {
            "n_estimators": self.trees,
            "max_features": self.max_features,
            "min_samples_split": 2 * MIN_LEAF,
            "min_samples_leaf": MIN_LEAF,
            "n_jobs": self.settings.jobs,
            "random_state": 0,
        }


class Outcome(NamedTuple):
    fit_seconds: float
    predict_seconds: float
    model_bytes: int
    leaves: int
    risks: np.ndarray


def _measure_estimator(forest: Any, case: Case) -> Outcome:
    turns = within_budget(case.settings.repeats, case.settings.budget)
    fit_seconds = statistics.median(timed(forest.fit, case.X, case.y)[0] for _ in turns)
    predict_seconds, risks = timed(forest.predict, case.X_test)
    leaves = sum(int(tree.tree_.n_leaves) for tree in forest.estimators_)
    return Outcome(fit_seconds, predict_seconds, pickled_size(forest), leaves, risks)


def _ours(case: Case) -> Outcome:
    forest = fastforest.RandomSurvivalForest(**case.parameters())
    forest.fit(case.X, case.y).predict(case.X_test)
    return without_compiling(_measure_estimator, forest, case)


def _scikit_survival(case: Case) -> Outcome:
    from sksurv.ensemble import RandomSurvivalForest

    forest, first = RandomSurvivalForest(**case.parameters()), np.argsort(~case.y["event"])[:_WARM_UP_ROWS]
    forest.fit(case.X[first], case.y[first]).predict(case.X[first])
    return _measure_estimator(forest, case)


def _in_own_process(measure: Callable[[Case], Outcome], case: Case) -> Outcome:
    return run_isolated(measure, case, jobs=case.settings.jobs)


def _in_r(package: str, case: Case) -> Outcome:
    settings = case.settings
    parts = {"X": case.X, "y": np.column_stack([case.y["event"], case.y["time"]]), "X_test": case.X_test}
    numbers = case.trees, case.max_features, MIN_LEAF, settings.jobs, settings.repeats, settings.budget
    with tempfile.TemporaryDirectory(prefix="fastforest-bench-") as folder:
        for name, part in parts.items():
            np.savetxt(Path(folder, f"{name}.csv"), part, delimiter=",")
        command = ["Rscript", str(Path(__file__).with_suffix(".R")), package, folder, *map(str, numbers)]
        lines = run_command(command, jobs=settings.jobs).splitlines()
    fits, (predict_seconds,), (size,), (leaves,), risks = (np.array(line.split(), float) for line in lines)
    return Outcome(float(np.median(fits)), predict_seconds, int(size), int(leaves), risks)


OURS = partial(_in_own_process, _ours)
PEERS = {"scikit-survival": partial(_in_own_process, _scikit_survival)}
PEERS |= {name: partial(_in_r, name) for name in ("ranger", "grf")}
