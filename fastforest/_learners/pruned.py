"""Fitting a tree that chooses how far to prune by cross-validation."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastforest._evaluation.cross_validation import Fold, choose, make_folds, mean_and_stderr
from fastforest._fit.budget import Budget
from fastforest._fit.copies import find_copies
from fastforest._fit.settings import Settings, is_integer
from fastforest._fit.training import Training
from fastforest._fit.weights import row_weights
from fastforest._growth.routes import Report
from fastforest._learners.progress import tree_progress
from fastforest._learners.seeds import draw_seeds
from fastforest._learners.single import grow_subtrees
from fastforest._model.ensemble import Ensemble
from fastforest._model.fitted import FittedModel, Pruning, Shaping
from fastforest._model.nodes.pruning import LEAST_ALPHA, TIE, Subtrees, count_pruned
from fastforest._plumbing.threads import count_threads, in_threads

_WIDEST_SPAN = 1e70  # Of y. The spread of squared errors needs its fourth power.


class _Scored(NamedTuple):
    """One tree's whole sequence, scored on some rows."""

    split_alphas: np.ndarray
    losses: np.ndarray

    def at(self, alphas: np.ndarray) -> np.ndarray:
        """The mean loss and the mean squared loss for each alpha."""
        return self.losses[count_pruned(self.split_alphas, alphas)].T


def fit_pruned_tree(parameters: Any, training: Training) -> FittedModel:
    _check_span(training.y)
    settings, shaping = Settings.resolve(parameters, training), Shaping.of(parameters)
    if (budget := Budget.of(training, replace(settings, is_pruned=True), True, None)) is not None:
        budget.check()
    training = training.decoded(parameters.n_jobs)
    (seed,) = draw_seeds(parameters.random_state, 1)
    weights = row_weights(training, shaping.class_weight)
    weights = np.ones(training.n_rows) if weights is None else weights
    folds = _folds(parameters, training, weights)
    by_row = training.matrix if isinstance(training.matrix, np.ndarray) else training.matrix.tocsr()
    training.ranks(parameters.n_jobs)  # Once, for all the folds.
    whole: list[Subtrees] = []

    def score(fold: Fold | None) -> _Scored:
        if fold is None:
            whole.append(grow_subtrees(parameters, training, settings, seed, in_each, report))
            return _Scored(whole[0].split_alphas, whole[0].losses(by_row, training.y, weights))
        subtrees, rows = _grow_fold(parameters, training, fold[0], seed, in_each, report), fold[1]
        losses = subtrees.losses(by_row[rows], training.y[rows], weights[rows])
        return _Scored(subtrees.split_alphas, losses)

    n_threads = count_threads(parameters.n_jobs, training.n_rows * settings.max_features * len(folds))
    at_once = min(n_threads, len(folds) + 1, n_threads if budget is None else budget.fits_at_once())
    in_each = math.ceil(n_threads / at_once) if budget is None else 1
    with tree_progress(parameters.verbose, len(folds) + 1) as report:
        trained, *validated = in_threads(score, [None, *folds], at_once)
    results = _results(trained, validated, weights[folds[0][1]])
    alpha = float(results["ccp_alpha"][_choose(results, parameters.rule)])
    pruned = Ensemble([whole[0].tree(alpha)], training.task)
    return FittedModel(
        training.schema, pruned, settings.max_features, shaping, pruning=Pruning(alpha, results)
    )


def _check_span(y: np.ndarray) -> None:
    if (span := np.ptp(y, axis=0).max()) and not 1 / _WIDEST_SPAN <= span <= _WIDEST_SPAN:
        raise ValueError(
            f"y spans {span:g}; the limits for choosing alpha are {1 / _WIDEST_SPAN:g} and "
            f"{_WIDEST_SPAN:g}. Change its units."
        )


def _folds(parameters: Any, training: Training, weights: np.ndarray) -> list[Fold]:
    y = training.y[:, 0] if training.y.shape[1] == 1 else training.y
    options: dict[str, Any] = {
        "stratify": bool(training.task.classes),
        "random_state": parameters.random_state,
    }
    copies = find_copies(training) if is_integer(parameters.cv) and training.groups is None else None
    if copies is None or copies.n_units < parameters.cv:
        folds = make_folds(parameters.cv, training.matrix, y, groups=training.groups, **options)
    else:  # A row that is validated against its own copy would reward the largest tree.
        firsts = np.unique(copies.units, return_index=True)[1][: copies.n_units]
        folds = [
            (np.flatnonzero(np.isin(copies.units, train)), np.flatnonzero(np.isin(copies.units, validation)))
            for train, validation in make_folds(parameters.cv, firsts, y[firsts], **options)
        ]
    folds = [fold for fold in folds if all(weights[rows].any() for rows in fold)]
    if not folds:
        raise ValueError("cv has no fold with a positive weight among both training and validation rows.")
    return folds


def _grow_fold(
    parameters: Any, training: Training, rows: np.ndarray, seed: int, n_jobs: int, report: Report
) -> Subtrees:
    """Grow a fold's tree. The other rows get no weight, so the table is not copied or ranked again."""
    weights = np.bincount(rows, minlength=training.n_rows).astype(np.float64)
    if training.weights is not None:
        weights *= training.weights
    settings = Settings.resolve(parameters, replace(training, y=training.y[rows]))
    return grow_subtrees(parameters, replace(training, weights=weights), settings, seed, n_jobs, report)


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
    """Choose a subtree. Errors that differ only by rounding are tied, and the smaller tree wins."""
    mean = results["mean_error"]
    tied = np.where(mean <= mean.min() * (1 + TIE), mean.min(), mean)[::-1]
    stderr = (results["stderr"] + TIE * mean.min())[::-1]
    return len(mean) - 1 - choose(tied, stderr, -results["n_leaves"][::-1], rule)
