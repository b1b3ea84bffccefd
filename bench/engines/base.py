"""What every engine is asked to do, and the one protocol by which they are measured."""

import math
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from fastforest.bench.datasets.table import StoredTable, Table
from fastforest.bench.isolate import run_isolated
from fastforest.bench.machine import version_of
from fastforest.bench.measure import PeakMemory, median_seconds, timed, within_budget
from fastforest.bench.settings import Settings

WARM_UP_ROWS = 500
# At most this many calls, within this many seconds, go into a median.
BATCH_CALLS, BATCH_SECONDS = 7, 0.5
ONE_ROW_CALLS, ONE_ROW_SECONDS = 200, 0.2


@dataclass(frozen=True)
class Task:
    """One model to fit on one table, in terms that every engine can match."""

    table: StoredTable
    settings: Settings
    trees: int
    max_depth: int | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)  # Only for fastforest and scikit-learn.

    @property
    def max_features(self) -> int:
        model, columns = self.settings.model, self.table.columns
        if self.table.classify and model in ("random-forest", "extra-trees"):
            return math.isqrt(columns)
        return max(1, columns // 3) if model == "random-forest" else columns

    @property
    def bootstrap(self) -> bool:
        return self.settings.model in ("random-forest", "bagged-trees")

    @property
    def random_cuts(self) -> bool:
        return self.settings.model == "extra-trees"


@dataclass
class Measurement:
    """One engine on one task. The lists have an entry for each repeat; the rest is of the first model."""

    fits_seconds: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    predict_seconds: float | None = None
    one_row_seconds: float | None = None
    peak_bytes: int | None = None
    process_peak_bytes: int | None = None
    model_bytes: int | None = None
    leaves: int | None = None
    compile_seconds: float | None = None


class Engine(ABC):
    """A library under test."""

    name: str
    package: str
    splits = "exact"
    only_on_request = False  # Too slow to run unless --peers names it.

    def version(self) -> str | None:
        return version_of(self.package)

    def objection(self, task: Task) -> str | None:
        """Say why the engine cannot do the task, or return None if it can."""
        return None

    def other_trees(self, task: Task) -> str | None:
        """How its trees are known to differ from ours on the task, if they do."""
        return None

    @abstractmethod
    def measure(self, task: Task) -> Measurement:
        """Run in a process of its own. Raises `Failed`."""


class PythonEngine(Engine):
    """An adapter gives `fit`, and whichever other steps differ from scikit-learn's.

    It imports its library inside its methods, so that only its own process loads it.
    """

    @abstractmethod
    def fit(self, task: Task, X: Any, y: np.ndarray, seed: int) -> Any: ...

    def arrange(self, X: Any) -> Any:
        """X in the layout that the library predicts fastest from. Not timed."""
        return X

    def arrange_for_fit(self, X: Any) -> Any:
        return self.arrange(X)

    def leaves(self, model: Any) -> int | None:
        """The number of leaves in all the trees, if the library can tell."""
        return None

    def predictor(self, task: Task, model: Any, jobs: int) -> Callable[[Any], np.ndarray]:
        if "n_jobs" in model.get_params(deep=False):
            model.set_params(n_jobs=jobs)
        return model.predict

    def size(self, model: Any) -> int:
        return pickled_size(model)

    def measure(self, task: Task) -> Measurement:
        return run_isolated(self.measure_here, task, jobs=task.settings.jobs)

    def measure_here(self, task: Task) -> Measurement:
        table = task.table.load()
        self.warm_up(task, table)
        return self.repeat(task, table)

    def warm_up(self, task: Task, table: Table) -> None:
        X, y = table.sample(WARM_UP_ROWS)
        model = self.fit(
            replace(task, trees=min(task.trees, task.settings.jobs)), self.arrange_for_fit(X), y, 0
        )
        self.predictor(task, model, task.settings.jobs)(self.arrange(X))

    def repeat(self, task: Task, table: Table) -> Measurement:
        settings, result = task.settings, Measurement()
        X, X_test = self.arrange_for_fit(table.X), self.arrange(table.X_test)
        for seed in within_budget(settings.repeats, settings.budget):
            with PeakMemory() as peak:
                seconds, model = timed(self.fit, task, X, table.y, seed)
            predict = partial(self.predictor(task, model, settings.jobs), X_test)
            result.fits_seconds.append(seconds)
            result.errors.append(table.error(predict()))
            if seed == 0:
                result.peak_bytes, result.process_peak_bytes = peak.bytes, peak.process_bytes
                result.predict_seconds = median_seconds(predict, BATCH_CALLS, BATCH_SECONDS)
                predict = partial(self.predictor(task, model, 1), self.arrange(table.X_test[:1]))
                predict()
                result.one_row_seconds = median_seconds(predict, ONE_ROW_CALLS, ONE_ROW_SECONDS)
                result.model_bytes = self.size(model)
                result.leaves = self.leaves(model)
            del model, predict
        return result


def pickled_size(model: Any) -> int:
    """Count the bytes of a model's pickle as it is written, since a forest's can take gigabytes."""

    class Counter:
        size = 0

        def write(self, data: Any) -> None:
            self.size += memoryview(data).nbytes

    counter = Counter()
    pickle.dump(model, counter, pickle.HIGHEST_PROTOCOL)
    return counter.size
