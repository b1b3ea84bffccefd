"""Single trees that choose how far to prune by cross-validation."""

import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fastforest._estimators.base import SHARED_PARAMETERS, Classifier, Regressor
from fastforest._estimators.single import COLUMN_PARAMETERS, SingleTree
from fastforest._fit.settings import Settings
from fastforest._fit.training import Training
from fastforest._fit.weights import row_weights
from fastforest._model.ensemble import Ensemble
from fastforest._model.pruning import LEAST_ALPHA, TIE, Subtrees, count_pruned
from fastforest._selection import Fold, check_rule, choose, make_folds, mean_and_stderr
from fastforest._threads import count_threads, in_threads

_WIDEST_SPAN = 1e70  # Of y. The spread of squared errors needs its fourth power.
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
        Threads for the folds. It never changes a result.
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


class _Scored(NamedTuple):
    """One tree's whole sequence, scored on some rows."""

    split_alphas: np.ndarray
    losses: np.ndarray

    def at(self, alphas: np.ndarray) -> np.ndarray:
        """The mean loss and the mean squared loss for each alpha."""
        return self.losses[count_pruned(self.split_alphas, alphas)].T


@dataclass(repr=False, eq=False, kw_only=True)
class PrunedTree(SingleTree):
    cv: Any = 10
    rule: str = "min"
    n_jobs: int | None = -1

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow a tree on all the rows, and prune it as far as the folds' trees advise.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
        y : of shape (rows,) or (rows, outputs)
        sample_weight : of shape (rows,), optional
            With `class_weight`, it weights both growth and the validation error.
        groups : of shape (rows,), optional
            No group is on both sides of a fold.
        """
        return self._fit(self._read_training(X, y, sample_weight, groups))

    def _read_training(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Training:
        check_rule(self.rule)
        prune_on = vars(self).get("prune_on", "impurity")
        if not isinstance(prune_on, str) or prune_on not in ("impurity", "misclassification"):
            raise ValueError(f"prune_on must be 'impurity' or 'misclassification'; got {prune_on!r}.")
        training = super()._read_training(X, y, sample_weight, groups)
        if (span := np.ptp(training.y, axis=0).max()) and not 1 / _WIDEST_SPAN <= span <= _WIDEST_SPAN:
            raise ValueError(
                f"y spans {span:g}; the limits for choosing alpha are {1 / _WIDEST_SPAN:g} and "
                f"{_WIDEST_SPAN:g}. Change its units."
            )
        return training

    def _fit(self, training: Training) -> Self:
        settings, seed = Settings.resolve(self, training), self._seeds(1)[0]
        weights = row_weights(training, vars(self).get("class_weight"))
        weights = np.ones(training.n_rows) if weights is None else weights
        folds = self._folds(training, weights)
        by_row = training.matrix if isinstance(training.matrix, np.ndarray) else training.matrix.tocsr()
        training.ranks(self.n_jobs, self.splitter == "random")  # Once, for all the folds.
        whole: list[Subtrees] = []

        def score(fold: Fold | None) -> _Scored:
            if fold is None:
                whole.append(self._grow_subtrees(training, settings, seed))
                return _Scored(whole[0].split_alphas, whole[0].losses(by_row, training.y, weights))
            subtrees, rows = self._grow_fold(training, fold[0], seed), fold[1]
            losses = subtrees.losses(by_row[rows], training.y[rows], weights[rows])
            return _Scored(subtrees.split_alphas, losses)

        n_threads = count_threads(self.n_jobs, training.n_rows * settings.max_features * len(folds))
        trained, *validated = in_threads(score, [None, *folds], n_threads)
        results = _results(trained, validated, weights[folds[0][1]])
        alpha = float(results["ccp_alpha"][_choose(results, self.rule)])
        pruned = Ensemble([whole[0].tree(alpha)], training.cell_starts, self._has_classes)
        self._keep(training.schema, training.classes, pruned)
        self.ccp_alpha_, self.cv_results_, self.max_features_ = alpha, results, settings.max_features
        return self

    def _folds(self, training: Training, weights: np.ndarray) -> list[Fold]:
        y = training.y[:, 0] if training.y.shape[1] == 1 else training.y
        folds = make_folds(
            self.cv,
            training.matrix,
            y,
            groups=training.groups,
            stratify=self._has_classes,
            random_state=self.random_state,
        )
        folds = [fold for fold in folds if all(weights[rows].any() for rows in fold)]
        if not folds:
            raise ValueError("cv has no fold with a positive weight among both training and validation rows.")
        return folds

    def _grow_fold(self, training: Training, rows: np.ndarray, seed: int) -> Subtrees:
        """The other rows are given no weight, so the table is neither copied nor ranked again."""
        weights = np.bincount(rows, minlength=training.n_rows).astype(np.float64)
        if training.weights is not None:
            weights *= training.weights
        settings = Settings.resolve(self, replace(training, y=training.y[rows]))
        return self._grow_subtrees(replace(training, weights=weights), settings, seed)


def _results(trained: _Scored, validated: list[_Scored], first_weights: np.ndarray) -> dict[str, np.ndarray]:
    alphas = _typical_alphas(trained, validated)
    mean, stderr = mean_and_stderr(np.array([fold.at(alphas)[0] for fold in validated]))
    if len(validated) == 1:  # With no folds to compare, the spread is that of the rows' losses.
        variance = np.maximum(validated[0].at(alphas)[1] - mean**2, 0)
        stderr = np.sqrt(variance * ((first_weights / first_weights.sum()) ** 2).sum())
    return {
        "ccp_alpha": alphas,
        "n_leaves": len(trained.split_alphas) + 1 - count_pruned(trained.split_alphas, alphas),
        "train_error": trained.at(alphas)[0].copy(),
        "mean_error": mean,
        "stderr": stderr,
    }


def _typical_alphas(trained: _Scored, validated: list[_Scored]) -> np.ndarray:
    """For each subtree, the geometric middle of the alphas that give it. The last prunes every fold bare."""
    starts = np.append(0.0, np.unique(trained.split_alphas))
    lows, highs = starts[:-1], starts[1:]
    middles = np.where(lows == LEAST_ALPHA, highs / 2, np.sqrt(lows) * np.sqrt(highs))
    return np.append(middles, max(each.split_alphas.max(initial=0.0) for each in (trained, *validated)))


def _choose(results: dict[str, np.ndarray], rule: str) -> int:
    """Errors that differ only by rounding are tied, and the smaller tree wins."""
    mean = results["mean_error"]
    tied = np.where(mean <= mean.min() * (1 + TIE), mean.min(), mean)[::-1]
    stderr = (results["stderr"] + TIE * mean.min())[::-1]
    return len(mean) - 1 - choose(tied, stderr, -results["n_leaves"][::-1], rule)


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
