"""The random forest modes of LightGBM and XGBoost: at their default size, and at full depth."""

from typing import Any

import numpy as np

from fastforest.bench.engines.base import PythonEngine, Task
from fastforest.bench.machine import version_of

_BAG_SHARE = 0.632  # They draw rows without replacement; a bootstrap sample holds this share of them.
_MOST_LIGHTGBM_LEAVES = 131_072
_LIGHTGBM_HISTOGRAMS_MB = 128  # Unbounded, it keeps a histogram of every column for every leaf.


class _ForestMode(PythonEngine):
    splits = "binned"
    is_deep = False

    def objection(self, task: Task) -> str | None:
        return None if task.bootstrap else "its forest mode is for bagged trees"

    def other_trees(self, task: Task) -> str | None:
        if not self.is_deep:
            return "it keeps its default limit on the size of a tree"
        return "it grows a forest for each class" if task.table.classes > 2 else None

    def _family(self, task: Task) -> str:
        return "Classifier" if task.table.classify else "Regressor"

    def _parameters(self, task: Task, seed: int) -> dict[str, Any]:
        """The parameters that both libraries name alike. The shares round to `max_features` columns."""
        unlimited = {"max_depth": task.max_depth or 0, "min_child_weight": 0}
        return (unlimited if self.is_deep else {}) | {
            "n_estimators": task.trees,
            "subsample": _BAG_SHARE,
            "colsample_bynode": min(1.0, (task.max_features + 0.25) / task.table.columns),
            "n_jobs": task.settings.jobs,
            "random_state": seed,
        }


class LightGBM(_ForestMode):
    name = package = "lightgbm"

    def fit(self, task: Task, X: Any, y: np.ndarray, seed: int) -> Any:
        import lightgbm

        unlimited = {
            "num_leaves": min(len(y), _MOST_LIGHTGBM_LEAVES),
            "min_child_samples": 1,
            "histogram_pool_size": _LIGHTGBM_HISTOGRAMS_MB,
        }
        return getattr(lightgbm, "LGBM" + self._family(task))(
            boosting_type="rf",
            subsample_freq=1,
            verbose=-1,
            **(unlimited if self.is_deep else {}),
            **self._parameters(task, seed),
        ).fit(X, y)

    def leaves(self, model: Any) -> int:
        lines = model.booster_.model_to_string().splitlines()
        return sum(int(line.removeprefix("num_leaves=")) for line in lines if line.startswith("num_leaves="))


class XGBoost(_ForestMode):
    name = package = "xgboost"

    def version(self) -> str | None:
        """The version of XGBoost, whose build for CPUs alone is another distribution."""
        return super().version() or version_of("xgboost-cpu")

    def fit(self, task: Task, X: Any, y: np.ndarray, seed: int) -> Any:
        import xgboost

        # It refuses class codes with gaps, which a sample of a table can have.
        present, codes = np.unique(y, return_inverse=True) if task.table.classify else (None, y)
        model = getattr(xgboost, "XGBRF" + self._family(task))(**self._parameters(task, seed)).fit(X, codes)
        model.present_classes = present
        return model

    def predictor(self, task: Task, model: Any, jobs: int) -> Any:
        predict = super().predictor(task, model, jobs)
        return (lambda X: model.present_classes[predict(X)]) if task.table.classify else predict

    def leaves(self, model: Any) -> int:
        return sum(tree.count("leaf=") for tree in model.get_booster().get_dump())


class DeepLightGBM(LightGBM):
    name = "lightgbm-deep"
    is_deep = only_on_request = True


class DeepXGBoost(XGBoost):
    name = "xgboost-deep"
    is_deep = only_on_request = True
