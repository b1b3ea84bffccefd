"""fastforest itself, through its public interface, with compile time kept out of every other figure."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

import fastforest
from fastforest.bench.datasets.table import Table
from fastforest.bench.engines.base import Measurement, PythonEngine, Task
from fastforest.bench.engines.scikit_learn import count_leaves, estimator_class, forest, tree_parameters

Result = TypeVar("Result")


def estimator(task: Task, seed: int = 0) -> Any:
    settings = task.settings
    if settings.model in ("random-forest", "extra-trees"):
        return forest(fastforest, task, seed)
    family = "DecisionTree" if settings.model == "tree" else "BaggedTrees"
    model = estimator_class(fastforest, family, task)(**tree_parameters(task, seed))
    wanted = {"n_estimators": task.trees, "n_jobs": settings.jobs}
    return model.set_params(**{name: wanted[name] for name in wanted.keys() & model.get_params().keys()})


def compiling(function: Callable[..., Result], *args: Any) -> tuple[float, Result]:
    """The seconds that Numba spent compiling during `function(*args)`, and its result."""
    from fastforest.kernels.jit.timing import compile_times

    with compile_times() as spans:
        result = function(*args)
    return sum(spans), result


def without_compiling(function: Callable[..., Result], *args: Any) -> Result:
    """Take a measurement again if it needed a kernel that the warm-up did not."""
    seconds, result = compiling(function, *args)
    return function(*args) if seconds else result


class FastForest(PythonEngine):
    name = package = "fastforest"

    def fit(self, task: Task, X: Any, y: np.ndarray, seed: int) -> Any:
        return estimator(task, seed).fit(X, y)

    def leaves(self, model: Any) -> int:
        return count_leaves(model)

    def warm_up(self, task: Task, table: Table) -> None:
        # Shallow, but on every row: the number of distinct values decides which kernels are loaded.
        shallow = replace(task, trees=min(task.trees, task.settings.jobs), max_depth=2)
        model = self.fit(shallow, table.X, table.y, 0)
        model.predict(table.X_test)
        model.predict(table.X_test[:1])

    def measure_here(self, task: Task) -> Measurement:
        table = task.table.load()
        early, _ = compiling(self.warm_up, task, table)
        late, result = compiling(self.repeat, task, table)
        return replace(self.repeat(task, table) if late else result, compile_seconds=early + late)
