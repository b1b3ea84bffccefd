"""Single trees."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from fastforest._estimators.base import (
    Classifier,
    Regressor,
    TreeModel,
    fit_training,
    read_training,
)
from fastforest._fit.training import Training
from fastforest._learners.single import fit_tree, pruning_path
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._model.nodes.structure import Structure
from fastforest._model.printing import as_dot, as_text
from fastforest._model.wording import Wording
from fastforest._plumbing.parameters import describe, with_parameters


@with_parameters
class SingleTree(TreeModel):
    splitter: str = "best"
    max_features: Any = None
    count_constant_features: bool = False
    feature_weights: Any = None
    always_features: Any = None
    categorical_splits: str = "shrunk"
    n_jobs: int | None = None
    verbose: int = 0
    _descriptions = describe(tree_=("object", "The nodes, as read-only arrays with scikit-learn's names."))

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns), or Dataset
            A `Dataset` stands for all the arguments.
        y : of shape (rows,) or (rows, outputs)
        sample_weight : of shape (rows,), optional
            A weight of 2 counts as the row twice, except in `min_samples_split` and `min_samples_leaf`.
        """
        return fit_training(self, read_training(self, X, y, sample_weight))

    def _learn(self, training: Training) -> FittedModel:
        return fit_tree(self, training)

    def cost_complexity_pruning_path(self, X: Any, y: Any = None, sample_weight: Any = None) -> Bunch:
        """Grow a tree without pruning it, and list the subtrees that `ccp_alpha` can give.

        `X`, `y` and `sample_weight` are as for `fit`. The estimator itself is left as it was.

        Returns
        -------
        Bunch of arrays, from the whole tree to its root
            ccp_alphas : the least alpha that gives each subtree. They rise strictly, from 0.
            impurities : the weighted mean impurity of its leaves.
            n_leaves
        """
        return pruning_path(self, read_training(self, X, y, sample_weight))

    @property
    def tree_(self) -> Structure:
        """The tree as scikit-learn's arrays, built when first asked for."""
        return fitted_model(self).structure()

    def apply(self, X: Any) -> np.ndarray:
        """The node of `tree_` that each row ends in."""
        model = fitted_model(self)
        return model.leaves(model.read(X))[:, 0]

    def decision_path(self, X: Any) -> sparse.csr_matrix:
        """Return rows x nodes, with 1 where the row passes through the node."""
        model = fitted_model(self)
        return model.paths(model.read(X))[0]

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return len(fitted_model(self).trees[0].rows)

    def to_text(
        self, *, max_depth: int | None = None, feature_names: Sequence[str] | None = None, digits: int = 4
    ) -> str:
        """The tree as indented text: for each node its test, prediction and distinct training rows.

        Parameters
        ----------
        max_depth : int, optional
            Deeper nodes are left out, and "..." marks where. The text of a tree that is thousands deep, and
            so too large to indent, stops at depth 100; its last line then says what is left out.
        feature_names : list of str, optional
            By default those of the table, or x0, x1, ...
        digits : int, default=4
            Significant digits of the predictions. Thresholds are never rounded.
        """
        return as_text(Wording(fitted_model(self), max_depth, feature_names, digits))

    def to_dot(
        self, *, max_depth: int | None = None, feature_names: Sequence[str] | None = None, digits: int = 4
    ) -> str:
        """The tree in Graphviz's DOT language.

        `max_depth`, `feature_names` and `digits` are as for `to_text`.
        """
        return as_dot(Wording(fitted_model(self), max_depth, feature_names, digits))


@with_parameters
class DecisionTreeClassifier(Classifier, SingleTree):
    """A classification tree with exact splits."""


@with_parameters
class DecisionTreeRegressor(Regressor, SingleTree):
    """A regression tree with exact splits."""


@with_parameters
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree with random cuts, as in `ExtraTreesClassifier`."""

    splitter: str = "random"
    max_features: Any = "sqrt"


@with_parameters
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree with random cuts, as in `ExtraTreesRegressor`."""

    splitter: str = "random"
    max_features: Any = 1.0
