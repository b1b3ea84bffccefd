"""Single trees."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from fastforest._estimators.base import SHARED_PARAMETERS, Classifier, Regressor, TreeModel
from fastforest._fit.growing import grow_tree
from fastforest._fit.plan import Plan
from fastforest._fit.settings import Settings
from fastforest._fit.training import Training
from fastforest._fit.weights import row_weights
from fastforest._model.ensemble import Ensemble
from fastforest._model.printing import as_dot, as_text
from fastforest._model.structure import Structure
from fastforest._model.wording import Wording

if TYPE_CHECKING:
    from fastforest._model.pruning import Subtrees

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
        self._keep(training.schema, training.classes, self._grow(training, settings, self._seeds(1)[0]))
        self.max_features_ = settings.max_features
        return self

    def _grow(self, training: Training, settings: Settings, seed: int) -> Ensemble:
        weights = row_weights(training, vars(self).get("class_weight"))
        tree = grow_tree(Plan.prepare(training, settings, weights, None, n_jobs=1), seed)
        return Ensemble([tree], training.cell_starts, self._has_classes)

    def _grow_subtrees(self, training: Training, settings: Settings, seed: int) -> "Subtrees":
        from fastforest._model.pruning import Subtrees  # A plain fit does without its kernels.

        unpruned = self._grow(training, replace(settings, ccp_alpha=0.0), seed)
        return Subtrees(unpruned, on_errors=vars(self).get("prune_on") == "misclassification")

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow a tree without pruning it, and list the subtrees that `ccp_alpha` can give.

        The arguments are those of `fit`. The estimator itself is left as it was.

        Returns
        -------
        Bunch of arrays, from the whole tree to its root
            ccp_alphas : the least alpha that gives each subtree. They rise strictly, from 0.
            impurities : the weighted mean impurity of its leaves.
            n_leaves
        """
        training = self._read_training(X, y, sample_weight)
        return self._grow_subtrees(training, Settings.resolve(self, training), self._seeds(1)[0]).path()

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

    def to_text(
        self, *, max_depth: int | None = None, feature_names: Sequence[str] | None = None, digits: int = 4
    ) -> str:
        """The tree as indented text: for each node its test, prediction and distinct training rows.

        Parameters
        ----------
        max_depth : int, optional
            Deeper nodes are left out, and "..." marks where.
        feature_names : list of str, optional
            By default those of the table, or x0, x1, ...
        digits : int, default=4
            Significant digits of the predictions. Thresholds are never rounded.
        """
        return as_text(Wording(self, max_depth, feature_names, digits))

    def to_dot(
        self, *, max_depth: int | None = None, feature_names: Sequence[str] | None = None, digits: int = 4
    ) -> str:
        """The tree in Graphviz's DOT language. The parameters are those of `to_text`."""
        return as_dot(Wording(self, max_depth, feature_names, digits))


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
