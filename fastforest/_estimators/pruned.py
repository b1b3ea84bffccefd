"""Single trees that choose how far to prune by cross-validation."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from fastforest._estimators.base import SHARED_PARAMETERS, Classifier, Regressor, fit_training, read_training
from fastforest._estimators.single import COLUMN_PARAMETERS, SingleTree
from fastforest._fit.training import Training
from fastforest._learners.pruned import fit_pruned_tree
from fastforest._model.fitted import FittedModel
from fastforest._selection import check_rule

_PRUNE_ON = """\
    prune_on : "impurity" or "misclassification"
        What the sequence of subtrees trades against size: the criterion, or the training error.
"""


def _documented(summary: str, own_parameters: str = "") -> str:
    shared = re.sub(r"    ccp_alpha .*\n.*\n", "", SHARED_PARAMETERS)
    return f"""{summary}

    Parameters
    ----------
    cv : int, splitter, or list of (train, validation) pairs
        A number of folds is shuffled by `random_state`, stratified for classes, and keeps `groups` whole.
        One pair is a validation set. The tree that is kept is always grown on all the rows.
    rule : "min" or "1se"
        The smallest subtree with the least error, or with an error within one standard error of that.
{own_parameters}    n_jobs : int or None
        Threads for the folds, and inside each tree if there are more. It never changes a result.
    verbose : int, default=0
        Above 0, a bar shows how far the trees have grown.
    splitter : "best" or "random"
{COLUMN_PARAMETERS}{shared}
    Attributes
    ----------
    ccp_alpha_ : float
    cv_results_ : dict of arrays, with an element for each subtree from the whole tree to its root
        "ccp_alpha", "n_leaves", "train_error", and the validation error's "mean_error" and "stderr".
    tree_, feature_importances_, categories_, max_features_, n_outputs_, n_features_in_, feature_names_in_
    classes_, n_classes_ : for classifiers.
"""


@dataclass(repr=False, eq=False, kw_only=True)
class PrunedTree(SingleTree):
    cv: Any = 10
    rule: str = "min"
    n_jobs: int | None = -1
    categorical_splits: str = "shrunk"

    # With metadata routing, a search's groups are for its splitter, unless `set_fit_request` asks for them.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow a tree on all the rows, and prune it as far as the folds' trees advise.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns), or Dataset
            A `Dataset` stands for all the arguments.
        y : of shape (rows,) or (rows, outputs)
        sample_weight : of shape (rows,), optional
            With `class_weight`, it weights both growth and the validation error.
        groups : of shape (rows,), optional
            No group is on both sides of a fold.
        """
        return fit_training(self, read_training(self, X, y, sample_weight, groups))

    def _check_parameters(self) -> None:
        check_rule(self.rule)
        prune_on = getattr(self, "prune_on", "impurity")
        if not isinstance(prune_on, str) or prune_on not in ("impurity", "misclassification"):
            raise ValueError(f"prune_on must be 'impurity' or 'misclassification'; got {prune_on!r}.")
        super()._check_parameters()

    def _learn(self, training: Training) -> FittedModel:
        return fit_pruned_tree(self, training)


@dataclass(repr=False, eq=False, kw_only=True)
class PrunedTreeClassifier(Classifier, PrunedTree):
    __doc__ = _documented(
        "A classification tree, pruned to the size with the best validated misclassification rate.", _PRUNE_ON
    )
    prune_on: str = "impurity"
    ccp_alpha: ClassVar[float] = 0.0  # type: ignore[misc]


@dataclass(repr=False, eq=False, kw_only=True)
class PrunedTreeRegressor(Regressor, PrunedTree):
    __doc__ = _documented("A regression tree, pruned to the size with the best validated `criterion`.")
    ccp_alpha: ClassVar[float] = 0.0  # type: ignore[misc]
