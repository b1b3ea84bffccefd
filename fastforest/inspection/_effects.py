"""What a causal forest's training rows say of its effects: their trend, calibration and main columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastforest._causal.estimator import CausalForest
from fastforest._causal.findings import centred_rows, figures_of, no_overlap
from fastforest._fit.training import Training
from fastforest._intake import Matrix, Schema, learn_table
from fastforest._intake.choices import column_index
from fastforest._model.effects import Centred, Estimate
from fastforest._model.fitted import FittedModel, fitted_model
from fastforest._model.least_squares import CollinearError
from fastforest._model.wording import spelled
from fastforest._plumbing.checks import require_memory
from fastforest.inspection._arguments import draw_stream
from fastforest.inspection._importance.permutation import Importances
from fastforest.inspection._progress import shows_progress, tracked
from fastforest.inspection._tables import Columns, Tabular

_SHUFFLED_ROWS, _FOLDS = 20_000, 20
_DESIGN_COPIES = 4  # That a regression holds at once.


@dataclass(frozen=True, eq=False)
class Coefficients(Tabular):
    """The result of `best_linear_projection` or `calibration_test`.

    Attributes
    ----------
    names : list of str
    estimates, stderrs, p_values : ndarray of shape (names,)
        The errors are HC3, by cluster if the fit had `groups`.
    """

    names: list[str]
    estimates: np.ndarray
    stderrs: np.ndarray
    p_values: np.ndarray

    def _columns(self) -> Columns:
        return {
            "name": self.names,
            "estimate": self.estimates,
            "stderr": self.stderrs,
            "p_value": self.p_values,
        }


def causal_model(forest: Any, caller: str) -> FittedModel:
    if not isinstance(forest, CausalForest):
        raise TypeError(f"{caller} takes a CausalForest, not a {type(forest).__name__}.")
    return fitted_model(forest)


def scored_rows(model: FittedModel, caller: str) -> tuple[Centred, np.ndarray]:
    """Return the rows whose doubly robust scores may be averaged, and their mask among the training rows."""
    every = centred_rows(model, caller)
    if (rows := every.only(every.is_usable)).lacks_overlap("all"):
        raise no_overlap(model, f"The result of {caller}")
    return rows, every.is_usable


def calibration_test(forest: Any) -> Coefficients:
    """Test whether a causal forest's effects have the right mean, and whether they truly vary.

    Parameters
    ----------
    forest : a fitted CausalForest

    Returns
    -------
    Coefficients
        Of "mean" and "differential". Each is 1 if that part of the out-of-bag effects has the right size.
        The p-values are one-sided, against 0: a small one for "differential" is evidence that effects vary.
    """
    figures = figures_of(causal_model(forest, "calibration_test"), "calibration_test")
    names = ["mean", "differential"]
    found = [each for name in names if (each := Estimate.among(figures, name))]
    if not found:
        raise ValueError(
            "calibration_test needs effects that differ, but the forest gives every row the same."
        )
    columns = np.array([(each.value, each.stderr, each.chance_of_more()) for each in found]).T
    return Coefficients(names, *columns)


def best_linear_projection(forest: Any, X: Any, features: Any = None) -> Coefficients:
    """Find the linear function of some columns that is nearest to the true effects. It is doubly robust.

    Parameters
    ----------
    forest : a fitted CausalForest
    X : table of shape (rows, columns)
        The training rows, in the order of the fit. Its columns need not be the forest's.
    features : names or indices, optional
        The columns of X to use; by default all. A category's levels are compared with its first.

    Returns
    -------
    Coefficients
        With the intercept first, and two-sided p-values.
    """
    caller = "best_linear_projection"
    model = causal_model(forest, caller)
    rows, is_used = scored_rows(model, caller)
    schema, matrix = learn_table(X, "auto", owner=caller)
    if matrix.shape[0] != len(is_used):
        raise ValueError(f"{caller} needs the {len(is_used):,} training rows, but X has {matrix.shape[0]:,}.")
    if (schema.names, schema.n_columns) == (model.schema.names, model.schema.n_columns):
        schema, matrix = model.schema, _training_matrix(model, X, caller)
    chosen = (
        range(schema.n_columns) if features is None else [features] if np.isscalar(features) else features
    )
    columns = list(dict.fromkeys(column_index(each, schema, "features") for each in chosen))
    width = sum(len(schema.levels.get(column, [0])) for column in columns)
    require_memory(_DESIGN_COPIES * width * len(is_used), caller, "Name fewer features.")
    terms = [("intercept", np.ones(is_used.sum()))]
    for column in columns:
        values = matrix[:, column] if isinstance(matrix, np.ndarray) else matrix[:, [column]].toarray()[:, 0]
        terms += _terms(schema, column, values[is_used].astype(np.float64))
    names = [name for name, _ in terms]
    if len(names) >= (n_clusters := len(np.unique(rows.clusters))):
        raise ValueError(
            f"{len(names):,} terms are too many for {n_clusters:,} rows or groups. Name fewer features."
        )
    try:
        fit = rows.regress([values for _, values in terms], rows.scores())
    except CollinearError as error:
        raise ValueError(
            f"{names[error.args[0]]!r} is constant, or follows from the terms before it. Leave its column "
            "out of features."
        ) from None
    sizes = (Estimate(abs(value), stderr, fit.degrees) for value, stderr in zip(*fit[:2], strict=True))
    return Coefficients(
        names, fit.estimates, fit.stderrs, np.array([2 * size.chance_of_more() for size in sizes])
    )


def _terms(schema: Schema, column: int, values: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Return a column's named terms: itself, or an indicator for each level after the first, missing too."""
    label = schema.label(column)
    if column not in schema.levels:
        if not np.isfinite(values).all():
            raise ValueError(
                f"Column {label!r} has missing or infinite values, which a line cannot take. Fill them in, "
                "or leave it out of features."
            )
        return [(label, values)]
    levels = [spelled(level, schema.kind(column)) for level in schema.levels[column].tolist()] + ["(missing)"]
    codes = np.nan_to_num(values, nan=len(levels) - 1).astype(np.intp)
    return [(f"{label}={levels[code]}", codes == code) for code in np.unique(codes)[1:]]


def _training_matrix(model: FittedModel, X: Any, caller: str) -> Matrix:
    matrix = model.read(X)
    found = Training(model.schema, matrix, np.zeros((matrix.shape[0], 1)), model.task).fingerprint(
        model.n_jobs
    )
    assert model.fingerprint is not None
    if any(found[key] != model.fingerprint[key] for key in ("rows", "X")):
        raise ValueError(
            f"{caller} needs the table that the forest was fitted on, in the same order, but X differs."
        )
    return matrix


@shows_progress
def effect_importance(forest: Any, X: Any, *, random_state: Any = 0) -> Importances:
    """Measure how much worse a causal forest's out-of-bag effects are when each column is shuffled.

    The error is the R-loss: the squared gap between a row's centred outcome and its effect times its centred
    treatment. So a column that moves the outcome, but not the effect, gets about 0.

    Parameters
    ----------
    forest : a fitted CausalForest
    X : table of shape (rows, columns)
        What it was fitted on. Up to 20,000 of the rows are used.
    random_state : int, RandomState or None, default=0
        Seeds the shuffles.

    Returns
    -------
    Importances
        With a column of `importances` for each of 20 folds of the rows, so that `importances_stderr` is the
        error that comes from the rows.
    """
    model = causal_model(forest, "effect_importance")
    every, random = centred_rows(model, "effect_importance"), np.random.default_rng(draw_stream(random_state))
    chosen = np.sort(random.permutation(np.flatnonzero(every.is_usable))[:_SHUFFLED_ROWS])
    rows, matrix = every.only(chosen), _training_matrix(model, X, "effect_importance")[chosen]
    if not isinstance(matrix, np.ndarray):
        require_memory(len(chosen) * matrix.shape[1], "effect_importance", "Use feature_importances_.")
        matrix = matrix.toarray(order="C")
    assert model.bags is not None
    in_bag = np.array(
        [np.packbits(model.bags.seen(tree.seed)[chosen], bitorder="little") for tree in model.trees]
    )
    folds = np.unique(rows.clusters, return_inverse=True)[1] % _FOLDS
    shares = rows.weights / rows.weights.sum() * (folds.max() + 1)

    def rises(column: int) -> np.ndarray:
        kept, sums = matrix[:, column].copy(), np.zeros((len(chosen), model.task.n_leaf_cells))
        matrix[:, column] = random.permutation(kept)
        model.ensemble.add(matrix, sums, False, model.n_jobs, in_bag)
        matrix[:, column] = kept
        shuffled = rows._replace(effects=model.task.from_leaves(sums)[:, 0])
        return np.bincount(folds, shares * (shuffled.residuals**2 - rows.residuals**2))

    found = np.array([rises(column) for column in tracked(range(matrix.shape[1]), matrix.shape[1])])
    spread = found.std(axis=1, ddof=1)
    return Importances(
        found, list(model.schema.labels), found.mean(axis=1), spread, spread / found.shape[1] ** 0.5
    )
