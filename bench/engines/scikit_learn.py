"""scikit-learn, and the parameters of every library that follows its names."""

from typing import Any

import numpy as np
from scipy import sparse

from fastforest.bench.engines.base import PythonEngine, Task


def estimator_class(module: Any, family: str, task: Task) -> Any:
    return getattr(module, family + ("Classifier" if task.table.classify else "Regressor"))


def tree_parameters(task: Task, seed: int) -> dict[str, Any]:
    return {"max_depth": task.max_depth, "min_samples_split": 2, "random_state": seed, **task.parameters}


def forest(module: Any, task: Task, seed: int, **parameters: Any) -> Any:
    """Make a forest of any family: bagging is a random forest that draws every column."""
    return estimator_class(module, "ExtraTrees" if task.random_cuts else "RandomForest", task)(
        n_estimators=task.trees,
        max_features=task.max_features,
        bootstrap=task.bootstrap,
        n_jobs=task.settings.jobs,
        **tree_parameters(task, seed),
        **parameters,
    )


def count_leaves(model: Any) -> int:
    return sum(int(tree.get_n_leaves()) for tree in getattr(model, "estimators_", [model]))


class ScikitLearn(PythonEngine):
    name = package = "scikit-learn"

    def arrange(self, X: Any) -> Any:
        return X.tocsr().astype(np.float32) if sparse.issparse(X) else np.ascontiguousarray(X, np.float32)

    def arrange_for_fit(self, X: Any) -> Any:
        return X.tocsc().astype(np.float32) if sparse.issparse(X) else np.asfortranarray(X, np.float32)

    def leaves(self, model: Any) -> int:
        return count_leaves(model)

    def fit(self, task: Task, X: Any, y: np.ndarray, seed: int) -> Any:
        from sklearn import ensemble, tree

        if task.settings.model == "tree":
            return estimator_class(tree, "DecisionTree", task)(**tree_parameters(task, seed)).fit(X, y)
        return forest(ensemble, task, seed).fit(X, y)
