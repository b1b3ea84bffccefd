"""Single trees."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastforest._trees.base import SHARED_PARAMETERS, Classifier, Regressor, TreeModel
from fastforest._trees.ensemble import Ensemble
from fastforest._trees.growing import grow_tree
from fastforest._trees.parameters import Settings
from fastforest._trees.plan import Plan
from fastforest._trees.structure import Structure
from fastforest._trees.training import Training
from fastforest._trees.weights import row_weights

COLUMN_PARAMETERS = """\
    max_features : int, float, "sqrt", "log2" or None
        How many columns each node draws. A float is a share of them, and None is all.
    count_constant_features : bool
        Whether columns that do not vary in the node count toward `max_features`, as in scikit-learn.
"""
_PARAMETERS = f"""

    Parameters
    ----------
    splitter : "best" or "random"
        The best cut of each drawn column, or one at random.
{COLUMN_PARAMETERS}{SHARED_PARAMETERS}
    Attributes
    ----------
    tree_, feature_importances_, categories_, max_features_, n_outputs_, n_features_in_, feature_names_in_
    classes_, n_classes_ : for classifiers.
"""


@dataclass(repr=False, eq=False)
class SingleTree(TreeModel):
    _: KW_ONLY
    splitter: str = "best"
    max_features: Any = None
    count_constant_features: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
        y : of shape (rows,) or (rows, outputs)
        sample_weight : of shape (rows,), optional
            A weight of 2 counts as the row twice, except in `min_samples_split` and `min_samples_leaf`.
        """
        return self._fit(self._read_training(X, y, sample_weight))

    def _fit(self, training: Training) -> Self:
        settings = Settings.resolve(self, training)
        weights = row_weights(training, vars(self).get("class_weight"))
        tree = grow_tree(Plan.prepare(training, settings, weights, None, n_jobs=1), self._seeds(1)[0])
        self._keep(
            training.schema, training.classes, Ensemble([tree], training.cell_starts, self._has_classes)
        )
        self.max_features_ = settings.max_features
        return self

    @property
    def tree_(self) -> Structure:
        """The tree as scikit-learn's arrays, built when first asked for."""
        views = self._fitted().views
        if "structure" not in views:
            views["structure"] = self._structure(0)
        return views["structure"]

    def apply(self, X: Any) -> np.ndarray:
        """The node of `tree_` that each row ends in."""
        return self._fitted().leaves(self._read(X), n_jobs=1)[:, 0]

    def decision_path(self, X: Any) -> sparse.csr_matrix:
        """Rows x nodes, with 1 where the row passes through the node."""
        return self.tree_._paths(self.apply(X))

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return len(self._fitted().trees[0].rows)


@dataclass(repr=False, eq=False, kw_only=True)
class DecisionTreeClassifier(Classifier, SingleTree):
    __doc__ = "A classification tree with exact splits." + _PARAMETERS


@dataclass(repr=False, eq=False, kw_only=True)
class DecisionTreeRegressor(Regressor, SingleTree):
    __doc__ = "A regression tree with exact splits." + _PARAMETERS


@dataclass(repr=False, eq=False, kw_only=True)
class ExtraTreeClassifier(DecisionTreeClassifier):
    __doc__ = "A classification tree with random cuts, as in `ExtraTreesClassifier`." + _PARAMETERS
    splitter: str = "random"
    max_features: Any = "sqrt"


@dataclass(repr=False, eq=False, kw_only=True)
class ExtraTreeRegressor(DecisionTreeRegressor):
    __doc__ = "A regression tree with random cuts, as in `ExtraTreesRegressor`." + _PARAMETERS
    splitter: str = "random"
    max_features: Any = 1.0
