"""Yggdrasil Decision Forests."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastforest.bench.engines.base import PythonEngine, Task


class YDF(PythonEngine):
    name = package = "ydf"

    def objection(self, task: Task) -> str | None:
        return "it has no extra trees" if task.random_cuts else None

    def arrange(self, X: np.ndarray) -> np.ndarray:
        return np.asfortranarray(X, np.float32)  # It works on float32 columns.

    def fit(self, task: Task, X: np.ndarray, y: np.ndarray, seed: int) -> Any:
        import ydf

        learner = ydf.RandomForestLearner(
            label="y",
            task=ydf_task(task.table.classify),
            num_trees=task.trees,
            num_candidate_attributes=task.max_features,
            bootstrap_training_dataset=task.bootstrap,
            max_depth=-1 if task.max_depth is None else task.max_depth + 1,  # It counts the root.
            min_examples=1,
            winner_take_all=False,
            compute_oob_performances=False,
            pure_serving_model=True,
            num_threads=task.settings.jobs,
            random_seed=seed,
        )
        return learner.train({"x": X, "y": y}, verbose=0)

    def leaves(self, model: Any) -> int:
        return (model.num_nodes() + model.num_trees()) // 2

    def predictor(self, task: Task, model: Any, jobs: int) -> Callable[[Any], np.ndarray]:
        predict = ydf_predictor(model, task.table.classify, jobs)
        return lambda X: predict({"x": X})


def ydf_task(classify: bool) -> Any:
    import ydf

    return ydf.Task.CLASSIFICATION if classify else ydf.Task.REGRESSION


def ydf_predictor(model: Any, classify: bool, jobs: int) -> Callable[[dict], np.ndarray]:
    """Make a function from columns by name to numbers, or to class codes."""
    if not classify:
        return lambda columns: model.predict(columns, num_threads=jobs)
    classes = np.array(model.label_classes()).astype(np.int32)

    def predict(columns: dict) -> np.ndarray:
        shares = model.predict(columns, num_threads=jobs)  # Of two classes, only the second's.
        return classes[shares.argmax(axis=1) if shares.ndim == 2 else (shares > 0.5).astype(np.intp)]

    return predict
