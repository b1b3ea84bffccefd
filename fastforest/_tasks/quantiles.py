"""Quantiles: regression whose leaves also list their targets, each with its share of the leaf's weight."""

from argparse import Namespace
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel
from fastforest._model.task import Columns, Task
from fastforest._model.wording import exact
from fastforest._storage.checks import array, require
from fastforest._tasks.distributions import out_of_bag_quantiles, predict_quantiles
from fastforest._tasks.regression import Regression


class Quantiles(Regression):
    keeps_oob_leaves, is_exportable = True, False
    flags = ("quantiles", "coverage")

    def __init__(self, targets: np.ndarray) -> None:
        """`targets` are the distinct rows of y, ascending."""
        super().__init__(targets.shape[1])
        self.targets, self.n_places = targets, len(targets)

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        return cls(np.unique(y)[:, None] if y.shape[1] == 1 else np.unique(y, axis=0))

    def row_places(self, y: np.ndarray) -> np.ndarray:
        """Of the y that it was made from."""
        rows = y[:, 0] if self.n_outputs == 1 else y
        return np.unique(rows, axis=0, return_inverse=True)[1].astype(np.int32).ravel()

    def of_one_tree(self) -> Task:
        return Regression(self.n_outputs)

    def traits(self) -> dict[str, object]:
        own = {"their task": "quantile regression", "their distinct targets": self.targets.ravel().tolist()}
        return super().traits() | own

    def output_columns(self, estimator: Any, flags: Namespace) -> list[Columns]:
        names = [f"{stem}_{exact(q)}" for stem in self.column_names("quantile") for q in flags.quantiles]
        own = names, lambda X: estimator.predict(X, flags.quantiles).reshape(len(X), -1).T
        return super().output_columns(estimator, flags) + [own] * bool(names)

    def scored_cells(self, model: FittedModel, X: np.ndarray) -> np.ndarray:
        return predict_quantiles(model, X, 0.5).reshape(len(X), -1)

    def out_of_bag_cells(self, model: FittedModel, record: Any) -> np.ndarray:
        return out_of_bag_quantiles(replace(model, out_of_bag=record), 0.5).reshape(record.means.shape)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"targets": self.targets}

    @classmethod
    def restore(cls, fitted: dict[str, Any]) -> Self:
        targets = array(fitted, "targets", "f8", (None, Regression.restore(fitted).n_outputs))
        require(len(targets) and np.isfinite(targets).all(), "'targets' is empty or not finite")
        require((targets[1:, 0] >= targets[:-1, 0]).all(), "'targets' does not ascend")
        return cls(targets)

    def check_lists(self, sizes: np.ndarray, amounts: np.ndarray) -> None:
        require(sizes.min() > 0, "a leaf lists no target")
        sums = np.add.reduceat(amounts, sizes.cumsum(dtype=np.int64) - sizes)
        require(np.allclose(sums, 1), "a leaf's 'amounts' do not add up to 1")

    def withhold_targets(self, model: FittedModel) -> FittedModel:
        """Let each target that no leaf lists give way to a neighbour that one does."""
        if (is_listed := _listed_targets(model)).all():
            return model
        stand_ins = np.flatnonzero(is_listed)[np.maximum(is_listed.cumsum() - 1, 0)]
        return replace(model, ensemble=Ensemble(model.trees, Quantiles(self.targets[stand_ins])))

    def restore_targets(self, model: FittedModel, task: Any) -> FittedModel:
        if self.targets.shape != task.targets.shape or np.array_equal(self.targets, task.targets):
            return model
        is_listed = _listed_targets(model)
        is_own = np.array_equal(self.targets[is_listed], task.targets[is_listed])
        return replace(model, ensemble=Ensemble(model.trees, task)) if is_own else model


def _listed_targets(model: FittedModel) -> np.ndarray:
    is_listed = np.zeros(model.task.n_places, bool)
    for tree in model.trees:
        assert tree.lists is not None
        is_listed[tree.lists.places] = True
    return is_listed
