"""Causal forests at matching settings: fastforest's, grf's and EconML's."""

import math
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastforest
from fastforest.bench.datasets.treatments import Trial
from fastforest.bench.engines.base import pickled_size
from fastforest.bench.isolate import run_command, run_isolated


class Case(NamedTuple):
    train: Trial
    X_test: np.ndarray


class Outcome(NamedTuple):
    seconds: float  # Of the fit, with its centring and its out-of-bag effects.
    cpu_seconds: float
    model_bytes: float
    average: float
    average_stderr: float
    p_value: float  # Of the calibration test, for effects that vary.
    effects: np.ndarray
    stderrs: np.ndarray


def _timed(fit: Callable[[], Any]) -> tuple[float, float]:
    start, cpu = time.perf_counter(), time.process_time()
    fit()
    return time.perf_counter() - start, time.process_time() - cpu


def _ours(cases: list[Case], trees: int, jobs: int) -> list[Outcome]:
    fastforest.CausalForest(100, n_jobs=jobs).fit(*cases[0].train[:3])  # Loads the kernels.
    outcomes = []
    for seed, (train, X_test) in enumerate(cases):
        forest = fastforest.CausalForest(trees, n_jobs=jobs, random_state=seed)
        spent, average = _timed(partial(forest.fit, *train[:3])), forest.average_effect()
        figures = average.estimate, average.stderr, fastforest.inspection.calibration_test(forest).p_values[1]
        outcomes.append(Outcome(*spent, pickled_size(forest), *figures, *forest.predict(X_test, True)))
    return outcomes


def _econml(cases: list[Case], trees: int, jobs: int) -> list[Outcome]:
    from econml.dml import CausalForestDML
    from sklearn.ensemble import RandomForestRegressor

    outcomes = []
    for seed, (train, X_test) in enumerate(cases):
        common = {"min_samples_leaf": 5, "n_jobs": jobs, "random_state": seed}
        centring = RandomForestRegressor(max(trees // 8, 1), **common)  # One for each of two folds.
        forest = CausalForestDML(
            model_y=centring,
            model_t=centring,
            n_estimators=trees,
            max_samples=0.5,
            subforest_size=2,
            **common,
        )
        spent = _timed(partial(forest.fit, train.y, train.treatment, X=train.X))
        found, figures = forest.effect_inference(X_test), (float(forest.ate(train.X)), math.nan, math.nan)
        outcomes.append(Outcome(*spent, pickled_size(forest), *figures, found.point_estimate, found.stderr))
    return outcomes


def _grf(cases: list[Case], trees: int, jobs: int) -> list[Outcome]:
    with tempfile.TemporaryDirectory(prefix="fastforest-bench-") as folder:
        for number, (train, X_test) in enumerate(cases):
            parts = {"train": np.column_stack([train.X, train.treatment, train.y]), "test": X_test}
            for name, part in parts.items():
                np.savetxt(Path(folder, f"{name}-{number}.csv"), part, delimiter=",")
        command = [
            "Rscript",
            str(Path(__file__).with_suffix(".R")),
            folder,
            *map(str, (len(cases), trees, jobs)),
        ]
        lines = [np.array(line.split(), float) for line in run_command(command, jobs=jobs).splitlines()]
    return [Outcome._make([*line[:6].tolist(), *line[6:].reshape(2, -1)]) for line in lines]


def _in_own_process(engine: Callable[..., list[Outcome]], cases: list[Case], trees: int, jobs: int) -> Any:
    return run_isolated(engine, cases, trees, jobs, jobs=jobs)


OURS = partial(_in_own_process, _ours)
PEERS: dict[str, Callable[..., Any]] = {"grf": _grf, "econml": partial(_in_own_process, _econml)}
